"""The procurement report: for each pool, the cheapest way to meet the demand that it cannot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import pandas as pd

from costmodel.catalog import Catalog
from costmodel.catalog.entries import UsdPerHour
from costmodel.catalog.prices import list_rate
from costmodel.core.documents import Document
from planner.capacity.calendar import booked_by_holder, pending_by_holder, pending_requests, unmet_demand
from planner.capacity.models import Booking, Pool
from planner.capacity.procurement import Shortage
from planner.capacity.rates import rate_to_grant
from planner.capacity.terms import overlapping
from planner.catalog.tables import current_catalog
from planner.core.moments import DAY, midnight, now, written
from planner.reports.limits import check_window

USUAL_TERM = 90 * DAY
COLUMNS = (
    *("pool", "accelerator", "start", "end", "peak_short_gpus", "short_gpu_hours", "reserved_usd", "on_demand_usd"),
    *("break_even_share", "break_even_hours", "reserve_gpus", "on_demand_gpu_hours"),
    *("cost_usd", "all_on_demand_usd", "saving_usd", "note"),
)


class Prices(Document):
    reserved_usd: UsdPerHour | None = None
    """Of a reserved GPU-hour. By default the catalog's reserved price, or else the pool's own rate."""
    on_demand_usd: UsdPerHour | None = None
    """Of a GPU-hour on demand. By default the catalog's."""


@dataclass(frozen=True)
class Purchase:
    """What to buy for one pool. A figure that needs a price is None without it."""

    pool: Pool
    start: datetime
    end: datetime
    shortage: Shortage
    reserved_usd: float | None
    on_demand_usd: float | None
    notes: list[str]

    @property
    def peak_short_gpus(self) -> int:
        return self.shortage.peak_gpus

    @property
    def short_gpu_hours(self) -> float:
        return round(self.shortage.on_demand_gpu_hours(0), 6)

    @property
    def break_even_share(self) -> float | None:
        return self.reserved_usd / self.on_demand_usd if self.reserved_usd is not None and self.on_demand_usd else None

    @property
    def break_even_hours(self) -> float | None:
        return self.break_even_share and round(self.break_even_share * self.shortage.window_hours, 6)

    @cached_property
    def reserve_gpus(self) -> int | None:
        if self.reserved_usd is None or self.on_demand_usd is None:
            return None if self.peak_short_gpus else 0
        return self.shortage.gpus_to_reserve(self.reserved_usd, self.on_demand_usd)

    @property
    def on_demand_gpu_hours(self) -> float | None:
        return None if self.reserve_gpus is None else round(self.shortage.on_demand_gpu_hours(self.reserve_gpus), 6)

    def cost_with(self, reserve_gpus: float) -> float:
        return round(self.shortage.cost_usd(reserve_gpus, self.reserved_usd or 0, self.on_demand_usd or 0), 2)

    @property
    def cost_usd(self) -> float | None:
        return None if self.reserve_gpus is None else self.cost_with(self.reserve_gpus)

    @property
    def all_on_demand_usd(self) -> float | None:
        return None if self.on_demand_usd is None and self.peak_short_gpus else self.cost_with(0)

    @property
    def saving_usd(self) -> float | None:
        return None if self.cost_usd is None else round(self.cost_with(0) - self.cost_usd, 2)

    @property
    def note(self) -> str | None:
        return " ".join(self.notes) or None


def purchases(*, pools: Sequence[Pool], start: datetime | None, end: datetime | None, prices: Prices) -> list[Purchase]:
    """The demand is the bookings, and the waiting requests on the dates that they ask for."""
    start = start or midnight(now())
    check_window(start, end)
    end, catalog = end or start + USUAL_TERM, current_catalog()
    booked = booked_by_holder(Booking.objects.filter(overlapping(start), pool__in=pools))
    pending = pending_by_holder(pending_requests(pools).filter(overlapping(start)))
    found = []
    for pool in pools:
        unmet = unmet_demand(pool, booked, pending)
        shortage = Shortage.of(unmet, start, end)
        reserved_usd, on_demand_usd, notes = _prices(pool, start, prices, catalog)
        notes = notes if shortage.peak_gpus else []
        if later_gpus := unmet.peak(end.timestamp(), math.inf):
            notes.append(f"After {written(end)} the pool is short by up to {later_gpus:,.0f}, which is not counted.")
        found.append(Purchase(pool, start, end, shortage, reserved_usd, on_demand_usd, notes))
    return found


def _prices(
    pool: Pool, start: datetime, given: Prices, catalog: Catalog
) -> tuple[float | None, float | None, list[str]]:
    """The reserved and the on-demand price, and what is doubtful about them."""
    reserved_usd, on_demand_usd, notes = given.reserved_usd, given.on_demand_usd, []
    if on_demand_usd is None:
        on_demand_usd = list_rate(pool.accelerator_id, catalog).usd_per_gpu_hour
    if on_demand_usd is None:
        notes.append("The catalog has no on-demand price for these GPUs. Give one.")
    if reserved_usd is None:
        reserved_usd = list_rate(pool.accelerator_id, catalog, "reserved").usd_per_gpu_hour
    if reserved_usd is None:
        reserved_usd = rate_to_grant(pool, start)
        stands_in = "" if reserved_usd is None else ", so the pool's own rate stands in"
        notes.append(f"The catalog has no reserved price for these GPUs{stands_in}. Give the one that you are quoted.")
    return reserved_usd, on_demand_usd, notes


def procurement_report(found: Sequence[Purchase]) -> pd.DataFrame:
    rows = [
        [each.pool.slug, each.pool.accelerator_id, *(getattr(each, name) for name in COLUMNS[2:])] for each in found
    ]
    return pd.DataFrame(rows, columns=COLUMNS, dtype=object)
