"""What a pool's GPU-hour has cost over time.

A pool's price is its own, its cluster's or the catalog's. Each time that changes, a dated rate is added, so that
the past keeps its own.
"""

import math
from contextlib import suppress
from datetime import datetime

import numpy as np
from django.db import transaction

from costmodel.catalog import Catalog
from costmodel.core.errors import SpecError
from planner.accounts.models import User
from planner.capacity.access import locked_pools
from planner.capacity.hardware import pool_hardware, resolved
from planner.capacity.levels import Floats
from planner.capacity.models import Booking, Pool, PoolRate, UsageDay
from planner.capacity.terms import Terms, overlapping
from planner.catalog.tables import current_catalog
from planner.core.moments import now


def rate_at(pool: Pool, at: datetime) -> float | None:
    """The pool's dollars a GPU-hour at an instant, or None if it has never had a price."""
    return float(rates_at(pool, np.array(at.timestamp()))) if pool.rates.all() else None


def rates_at(pool: Pool, times_s: Floats) -> Floats:
    """The same for many instants, with zero for no price."""
    rates = pool.rates.all()
    starts_s = [rate.start.timestamp() if rate.start else -math.inf for rate in rates]
    usd = np.array([0, *(rate.usd_per_gpu_hour for rate in rates)], float)
    return np.asarray(usd[np.searchsorted(starts_s, times_s, side="right")])


def rate_to_grant(pool: Pool, start: datetime) -> float | None:
    """The rate of a booking that is granted now: today's, or one already announced for its start."""
    return rate_at(pool, max(start, now()))


def cost_usd(gpu_hours: float | None, usd_per_gpu_hour: float | None) -> float | None:
    return None if gpu_hours is None or usd_per_gpu_hour is None else gpu_hours * usd_per_gpu_hour


def booking_cost_usd(booking: Booking) -> float | None:
    """The hours that a booking really holds, at the rate that it was granted. None if it has no end or no rate."""
    return cost_usd(Terms.of(booking).gpu_hours, booking.usd_per_gpu_hour)


def record_rate(pool: Pool, catalog: Catalog, *, start: datetime | None = None, author: User | None = None) -> None:
    """Makes the pool's present price its rate from `start`, by default now. Call it under the pool's lock.

    A first price applies to all time, as does one that is set before anything was booked or used. A pool whose
    price is gone from the catalog keeps its last rate.
    """
    price = resolved(pool_hardware(pool), catalog).usd_per_gpu_hour
    rates = PoolRate.objects.filter(pool=pool)
    last = rates.last()
    if price is None or (last and last.usd_per_gpu_hour == price and start is None):
        return
    if last is None or (start is None and last.start is None and not _has_record(pool)):
        rates.delete()
        start = None
        pool.bookings.filter(usd_per_gpu_hour=None).update(usd_per_gpu_hour=price)
    else:
        # A change in the catalog does not bring forward a price that an admin has dated.
        start = start or max(now(), (author is None and last.start) or now())
        rates.filter(start__gte=start).delete()
    if (before := rates.last()) is None or before.usd_per_gpu_hour != price:
        PoolRate.objects.create(pool=pool, start=start, usd_per_gpu_hour=price, author=author)


@transaction.atomic
def follow_catalog(**_: object) -> None:
    """Records the new rate of each pool whose price comes from the catalog. It receives `prices_changed`."""
    pools = list(locked_pools().filter(usd_per_gpu_hour=None).order_by("pk"))
    catalog = current_catalog() if pools else Catalog()
    for pool in pools:
        # Halfway through an import, a pool's price and its cluster may be for different GPUs.
        with suppress(SpecError):
            record_rate(pool, catalog)


def _has_record(pool: Pool) -> bool:
    return pool.bookings.filter(overlapping(None)).exists() or UsageDay.objects.filter(pool=pool).exists()
