"""Finds the soonest and cheapest ways to book a run, over every pool and number of GPUs."""

import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from typing_extensions import TypedDict

from costmodel.catalog.spec import Contingency, RunCount
from costmodel.core.documents import Document
from costmodel.core.errors import SpecError
from costmodel.core.pareto import pareto_front
from costmodel.core.results import Range
from costmodel.core.units import HOUR_S
from costmodel.kinds import KINDS
from costmodel.kinds.base import RunDemand
from costmodel.kinds.booking import booking_s
from planner.capacity.access import named_pools
from planner.capacity.calendar import free_by_pool
from planner.capacity.hardware import pool_nodes
from planner.capacity.levels import Level
from planner.capacity.rates import cost_usd, rate_to_grant
from planner.capacity.terms import Terms, moment
from planner.capacity.workload.kinds import RUNS_IN_WORDS
from planner.capacity.workload.on_pool import JobOnPool
from planner.capacity.workload.planned import PlannedJob
from planner.capacity.workload.runs import Runs
from planner.capacity.workload.scaling import LONGEST_RUN_S, days_by_gpus
from planner.catalog.tables import current_catalog
from planner.core.moments import DAY, LATEST, Moment, next_hour, now
from planner.scenarios.models import Scenario

LISTED, LISTED_OF_A_POOL = 5, 3


class OptionsQuery(Document):
    runs: RunCount = 1
    whole_run: bool = False
    """Whether to book the whole run and its spare nodes, not only steady training."""
    contingency: Contingency = 0
    start: Moment | None = None
    """The earliest that it may start."""
    end: Moment | None = None
    """The latest that it may end."""


class CapacityOption(TypedDict):
    pool: str
    accelerator: str
    gpus: int
    spare_gpus: int
    """Those of `gpus` that stand by."""
    start: datetime
    end: datetime
    days: float
    """The steady training of all the runs, without the contingency."""
    days_range: Range
    whole_run_days: float
    """For an offline job, the same as `days`."""
    whole_run_days_range: Range
    gpu_hours: float
    cost_usd: float | None
    """The cost of the whole booking."""
    request: dict[str, Any]
    """The API body that files this option as a request."""


class CapacityOptions(TypedDict):
    soonest: list[CapacityOption]
    cheapest: list[CapacityOption]
    unavailable: dict[str, str]
    """The reason that a pool has no option, by the pool's slug."""


@dataclass(frozen=True, eq=False)
class _Slot:
    """A number of GPUs in a pool, at the first time that they are free for long enough."""

    job: JobOnPool
    free: Level
    gpus: int
    start_s: float = 0
    duration_s: float = 0

    def placed(self, duration_s: float, query: OptionsQuery) -> "_Slot | None":
        start_s = self.free.earliest_window(self.gpus, duration_s, first_hour(query.start).timestamp(), HOUR_S)
        if start_s is None or start_s + duration_s > (query.end or LATEST - DAY).timestamp():
            return None
        return replace(self, start_s=start_s, duration_s=duration_s)

    @cached_property
    def usd_per_gpu_hour(self) -> float | None:
        return rate_to_grant(self.job.pool, moment(self.start_s))

    @property
    def by_end(self) -> tuple[float, float]:
        cost = cost_usd(self.gpus * self.duration_s / HOUR_S, self.usd_per_gpu_hour)
        return self.start_s + self.duration_s, math.inf if cost is None else cost

    @property
    def by_cost(self) -> tuple[float, float]:
        return self.by_end[::-1]


def options_for_scenario(scenario: Scenario, query: OptionsQuery) -> CapacityOptions:
    """The soonest and the cheapest options for a scenario's run.

    All the numbers of GPUs are timed by one search for each kind of node. Only the options that are listed are then
    planned in full.
    """
    plan = scenario.plan
    if plan is None or not isinstance(demand := KINDS[plan.kind].demand(plan.spec), RunDemand):
        raise SpecError.at("", f"Only a {RUNS_IN_WORDS} job finishes sooner on more GPUs. File this one from its plan.")
    planned_job = PlannedJob.of(plan)
    query = query.model_copy(update={"whole_run": query.whole_run and demand.has_whole_run})
    catalog, since = current_catalog(), first_hour(query.start)
    calendars = [
        (JobOnPool(planned_job, pool, catalog), level) for pool, level in free_by_pool(named_pools([]), since).items()
    ]
    most_gpus = int(max((level.peak(since.timestamp(), math.inf) for _, level in calendars), default=0))
    timings: dict[str, dict[int, float]] = {}
    slots: list[_Slot] = []
    unavailable = {}
    for job, level in calendars:
        nodes = json.dumps(pool_nodes(job.pool))
        try:
            if nodes not in timings:
                timings[nodes] = _days_to_book(job, most_gpus, whole_run=query.whole_run)
            slots += _pareto_optimal(_slots(job, level, timings[nodes], query))
        except SpecError as error:
            unavailable[job.pool.slug] = error.errors[0]["message"]
    slots = [slot for slot in slots if slot.duration_s <= LONGEST_RUN_S] or _best(slots, lambda slot: slot.by_end)
    priced = [slot for slot in slots if slot.usd_per_gpu_hour is not None]
    lists = _best(slots, lambda slot: slot.by_end), _best(priced, lambda slot: slot.by_cost)
    planned = {slot: _option(slot, query) for slot in {*lists[0], *lists[1]}}
    soonest, cheapest = ([option for slot in part if (option := planned[slot])] for part in lists)
    return {
        "soonest": sorted(soonest, key=lambda option: option["end"]),
        "cheapest": sorted(cheapest, key=lambda option: option["cost_usd"] or 0),
        "unavailable": unavailable,
    }


def first_hour(start: datetime | None) -> datetime:
    """The first whole hour that is neither past nor before `start`."""
    return next_hour(max(now(), start or now()))


def _days_to_book(job: JobOnPool, most_gpus: int, *, whole_run: bool) -> dict[int, float]:
    """The days to book for one run, by the number of GPUs that compute."""
    days = days_by_gpus(job, most_gpus)
    overrun = 1.0
    if whole_run and days:
        result = job.on(min(days))
        overrun = result["whole_run_days"] / result["days"]
    return {gpus: each * overrun for gpus, each in days.items()}


def _slots(job: JobOnPool, level: Level, days: dict[int, float], query: OptionsQuery) -> list[_Slot]:
    node, free_gpus = job.pool.gpus_per_node, level.values_since(first_hour(query.start).timestamp())
    if not days or min(days) > free_gpus.max():
        needs = f"needs {min(days):,} GPUs to fit in memory, and" if days else "does not fit in memory, as"
        raise SpecError.at("", f"The job {needs} at most {max(free_gpus.max(), 0):,.0f} are ever free.")
    days = {gpus: each for gpus, each in days.items() if gpus <= node or gpus % node == 0}
    if query.whole_run:
        days = _with_spares(job, days, int(free_gpus.max()), query.runs)
    slots = [
        slot
        for gpus, each in days.items()
        if (slot := _Slot(job, level, gpus).placed(booking_s(each * query.runs, query.contingency), query))
    ]
    if not slots:
        raise SpecError.at("", "No number of its GPUs is free for long enough to finish in time.")
    return slots


def _with_spares(job: JobOnPool, days: dict[int, float], most_gpus: int, runs: int) -> dict[int, float]:
    """The same days by the GPUs to book. Only the plan's own number and the fewest may go short of spares."""
    booked = {gpus: job.spares.booked_within(gpus, most_gpus) for gpus in sorted(days)}
    return {
        total: days[gpus]
        for gpus, total in booked.items()
        if job.spares.computing_in(total, runs) == gpus or gpus == min(days)
    }


def _pareto_optimal(slots: list[_Slot]) -> list[_Slot]:
    """The Pareto front of one pool's slots: those that take fewer GPU-hours than all that end sooner."""
    ends_s, gpu_s = zip(*((slot.start_s + slot.duration_s, slot.gpus * slot.duration_s) for slot in slots), strict=True)
    return [slots[row] for row in pareto_front(ends_s, gpu_s)]


def _best(slots: Iterable[_Slot], rank: Callable[[_Slot], tuple[float, float]]) -> list[_Slot]:
    best: list[_Slot] = []
    for slot in sorted(slots, key=rank):
        if sum(other.job is slot.job for other in best) < LISTED_OF_A_POOL:
            best.append(slot)
    return best[:LISTED]


def _option(rough: _Slot, query: OptionsQuery) -> CapacityOption | None:
    """A slot planned in full and timed as the reviewer's check will time it. None if it no longer fits."""
    job = rough.job
    runs = Runs.on(job, rough.gpus, query.runs, keeps_spares=query.whole_run)
    slot = rough.placed(booking_s(runs.days_to_book(whole_run=query.whole_run), query.contingency), query)
    if slot is None or not runs.each["fits"]:
        return None
    terms = Terms.lasting(slot.gpus, slot.start_s, slot.duration_s)
    request = {
        "plan": job.planned_job.plan.pk,
        "pool": job.pool.slug,
        **vars(terms),
        "runs": query.runs,
        "whole_run": query.whole_run,
    }
    request |= {"contingency": query.contingency, "replan": job.planned_job.is_for_other_hardware(job.pool)}
    return {
        "pool": job.pool.slug,
        "accelerator": job.pool.accelerator_id,
        "gpus": slot.gpus,
        "spare_gpus": runs.spare_gpus,
        "start": terms.start,
        "end": terms.end or LATEST,
        "days": runs.days,
        "days_range": runs.days_range("days"),
        "whole_run_days": runs.whole_run_days,
        "whole_run_days_range": runs.days_range("whole_run_days"),
        "gpu_hours": terms.gpu_hours or 0,
        "cost_usd": cost_usd(terms.gpu_hours, slot.usd_per_gpu_hour),
        "request": request,
    }
