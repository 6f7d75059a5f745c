"""What to book for a plan on its own hardware: the terms with which a request for it starts."""

import math
from dataclasses import dataclass
from typing import Any

from costmodel.catalog import Catalog
from costmodel.catalog.resolve import HardwareFacts
from costmodel.core.results import Range
from costmodel.core.units import DAY_S, HOUR_S
from costmodel.kinds import KINDS
from costmodel.kinds.base import Figures, RunDemand, ServiceDemand, StageJob


def whole_nodes(gpus: int, gpus_per_node: int) -> int:
    """Rounds a job that spans nodes up to whole nodes. A smaller job shares one, and is not rounded."""
    return gpus if gpus <= gpus_per_node else -(-gpus // gpus_per_node) * gpus_per_node


def booking_s(days: float, contingency: float) -> float:
    """The length of a booking in seconds: the days plus the contingency, rounded up to whole hours."""
    return math.ceil(days * (1 + contingency) * DAY_S / HOUR_S) * HOUR_S


@dataclass(frozen=True)
class Booking:
    hardware: HardwareFacts
    working_gpus: int
    spare_gpus: int = 0
    work_days: float | None = None
    """With any contingency. None for a service with no end."""
    days_range: Range | None = None
    gpus_range: Range | None = None
    """A run's doubt is in its time, and a sized service's in its GPUs."""

    @property
    def gpus(self) -> int:
        return self._in_nodes(self.working_gpus + self.spare_gpus)

    @property
    def nodes(self) -> int:
        return math.ceil(self.gpus / self.hardware["gpus_per_node"])

    @property
    def days(self) -> float | None:
        return self.work_days and booking_s(self.work_days, 0) / DAY_S

    def gpus_at(self, end: str | None) -> int:
        """At the `low` or the `high` end of the range, or else at the estimate."""
        return self._in_nodes(math.ceil(_at(self.gpus_range, end, self.gpus))) if self.gpus_range else self.gpus

    def gpu_hours(self, end: str | None = None) -> float:
        """Of the whole booking, or of one hour if it has no end."""
        hours = booking_s(_at(self.days_range, end, self.work_days), 0) / HOUR_S if self.work_days else 1
        return self.gpus_at(end) * hours

    def cost_usd(self, end: str | None = None) -> float | None:
        price = self.hardware["usd_per_gpu_hour"]
        return None if price is None else price * self.gpu_hours(end)

    def _in_nodes(self, gpus: int) -> int:
        return whole_nodes(gpus, self.hardware["gpus_per_node"])


def bookings_for(plan: Figures, spec: Figures, catalog: Catalog | None) -> list[Booking]:
    """One for a job that fits, or one for each of its stages in the order of their starts, which takes its spec.

    A run is booked whole, with its spare nodes, and a service for its busiest hour.
    """
    if stages := KINDS[plan["kind"]].stages:
        return [stage_booking(each, plan["max_gpus"], catalog) for each in stages(dict(spec), plan)] if spec else []
    return [_for_runs(plan, plan.get("spare_gpus", 0)) if plan.get("days") else _for_a_service(plan)]


def stage_booking(stage: StageJob, max_gpus: int | None, catalog: Catalog | None) -> Booking:
    """Runs that go side by side share their spares. Without the catalog to size those, they get one run's.

    Spares that would pass the project's cap are left out.
    """
    plan, demand = stage.result, KINDS[stage.kind].demand(stage.spec)
    if not isinstance(demand, RunDemand):
        return _for_a_service(plan, stage.days, stage.contingency)
    gpus, spare_gpus = stage.runs_at_once * plan["gpus"], plan.get("spare_gpus", 0)
    if catalog is not None and stage.runs_at_once > 1:
        spec = {name: value for name, value in stage.spec.items() if name.lower() not in demand.targets}
        spare_gpus = demand.spare_gpus(spec, catalog)(gpus)
    if max_gpus:
        spare_gpus = max(min(spare_gpus, max_gpus - max_gpus % plan["hardware"]["gpus_per_node"] - gpus), 0)
    return _for_runs(plan, spare_gpus, stage.runs, stage.runs_at_once, stage.contingency)


def _for_runs(plan: Figures, spare_gpus: int, runs: int = 1, at_once: int = 1, contingency: float = 0) -> Booking:
    gpus, turns = at_once * plan["gpus"], float(math.ceil(runs / at_once))
    if servers := plan["launch"].get("servers") if "launch" in plan else None:
        # An offline job starts more servers on the rest of its last node, and so ends sooner.
        step = plan["gpus"] // math.gcd(*(pool["count"] for pool in servers))
        gpus = whole_nodes(gpus, plan["hardware"]["gpus_per_node"]) // step * step
        turns = min(turns, runs * plan["gpus"] / gpus)
    name, stretch = "whole_run_days" if "whole_run_days" in plan else "days", turns * (1 + contingency)
    return Booking(
        plan["hardware"], gpus, spare_gpus, stretch * plan[name], scaled_range(plan["ranges"][name], stretch)
    )


def _for_a_service(plan: Figures, days: float | None = None, contingency: float = 0) -> Booking:
    demand = next(each for each in KINDS[plan["kind"]].demands if isinstance(each, ServiceDemand))
    gpus = math.ceil(round(demand.peak_gpus(plan, (days or math.inf) * DAY_S) * (1 + contingency), 6))
    spread = plan["ranges"].get("gpus")
    return Booking(
        plan["hardware"], gpus, work_days=days, gpus_range=spread and scaled_range(spread, gpus / plan["gpus"])
    )


def _at(spread: Any, end: str | None, estimate: float) -> float:
    return float(spread[end]) if spread and end else estimate


def scaled_range(spread: Range, factor: float) -> Range:
    return {"low": spread["low"] * factor, "high": spread["high"] * factor}
