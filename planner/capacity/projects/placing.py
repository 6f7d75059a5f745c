"""Places a project's stages on the pools' calendars: in the plan's order, each where it ends soonest."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from costmodel.core.errors import SpecError, quoted
from costmodel.core.units import DAY_S
from costmodel.kinds.base import ServiceDemand, StageJob
from costmodel.kinds.booking import booking_s, whole_nodes
from planner.capacity.access import named_pools
from planner.capacity.models import Pool
from planner.capacity.projects.calendars import Calendars
from planner.capacity.rates import cost_usd, rate_to_grant
from planner.capacity.terms import Terms, gpus_in_words
from planner.capacity.workload import check_job
from planner.capacity.workload.findings import WorkloadCheck
from planner.capacity.workload.kinds import has_whole_run
from planner.capacity.workload.on_pool import JobOnPool
from planner.capacity.workload.planned import PlannedJob, plan_result, plan_stages
from planner.capacity.workload.runs import Runs
from planner.capacity.workload.services import gpus_to_serve
from planner.catalog.tables import current_catalog
from planner.core.moments import DAY, written
from planner.presentation import words
from planner.scenarios.models import Plan


@dataclass(frozen=True)
class PlacedStage:
    stage: StageJob
    job: JobOnPool
    whole_run: bool
    terms: Terms
    bare_gpus: int
    """Its GPUs in whole nodes, before any spare nodes."""
    ready: datetime
    """When it could start, if there were room."""

    @property
    def waits_days(self) -> float:
        return (self.terms.start - self.ready) / DAY

    @property
    def pool(self) -> Pool:
        return self.job.pool

    @property
    def check(self) -> WorkloadCheck:
        return check_job(self.job, self.terms, self.stage.runs, self.stage.contingency, whole_run=self.whole_run)

    @property
    def cost_usd(self) -> float | None:
        return cost_usd(self.terms.gpu_hours, rate_to_grant(self.pool, self.terms.start))

    @property
    def by_end(self) -> tuple[float, float]:
        return self.terms.interval[1], math.inf if self.cost_usd is None else self.cost_usd


@dataclass(frozen=True)
class Placement:
    stages: list[PlacedStage]
    """In the order of their starts."""
    unplaced: dict[str, str]
    """By a stage's name, why it has no place."""
    max_gpus: int | None


def place_project(plan: Plan, *, since: datetime, until: datetime | None = None, whole_run: bool) -> Placement:
    """No stage overbooks a pool, with the bookings or the other stages. Waiting requests hold nothing."""
    stages, max_gpus = plan_stages(plan), plan_result(plan).get("max_gpus")
    pools, catalog = named_pools([]), current_catalog()
    calendars = Calendars(pools, since, max_gpus)
    jobs: dict[str, list[JobOnPool]] = {}  # Stages with the same spec share their searches.
    placed: dict[str, PlacedStage] = {}
    unplaced = {}
    for stage in stages:
        planned = PlannedJob.of_stage(plan, stage)
        on_pools = [JobOnPool(planned, pool, catalog) for pool in pools if not planned.is_for_other_hardware(pool)]
        ready = max([since, *(placed[name].terms.end or since for name in stage.after if name in placed)])
        search = _Search(stage, calendars, ready, until, whole_run and has_whole_run(stage.kind, stage.spec))
        try:
            best = search.among(jobs.setdefault(repr(stage.spec), on_pools), planned)
        except SpecError as refusal:
            unplaced[stage.name] = str(refusal)
            continue
        if missing := [name for name in stage.after if name not in placed]:
            unplaced[stage.name] = f"It is after {quoted(missing[0])}, which has no place."
            continue
        placed[stage.name] = best
        calendars.take(best.pool, best.terms)
        calendars.count(replace(best.terms, gpus=best.bare_gpus))
    in_order = sorted(placed.values(), key=lambda each: each.terms.start)
    return Placement([_within_the_cap(each, calendars) for each in in_order], unplaced, max_gpus)


def _within_the_cap(placed: PlacedStage, calendars: Calendars) -> PlacedStage:
    """Spare nodes take what the stages leave of `max_gpus`, so that they never put off a stage that it allows."""
    spare_gpus = int(min(placed.terms.gpus - placed.bare_gpus, calendars.under_the_cap(placed.terms)))
    gpus = placed.bare_gpus + spare_gpus
    gpus = max(placed.bare_gpus, gpus - gpus % placed.pool.gpus_per_node)
    calendars.count(replace(placed.terms, gpus=gpus - placed.bare_gpus))
    return replace(placed, terms=replace(placed.terms, gpus=gpus))


@dataclass(frozen=True)
class _Search:
    """The search for one stage's place. Its methods raise `SpecError` with the reason that there is none."""

    stage: StageJob
    calendars: Calendars
    ready: datetime
    until: datetime | None
    whole_run: bool

    def among(self, jobs: list[JobOnPool], planned: PlannedJob) -> PlacedStage:
        if not planned.result["fits"]:
            raise SpecError.at("", f"It does not fit. {planned.result['reason']}")
        if not jobs:
            raise SpecError.at("", f"No pool has {planned.accelerator}. Give the stage a pool's hardware.")
        found, reasons = [], []
        for job in jobs:
            try:
                found.append(self._in_pool(job))
            except SpecError as refusal:
                reasons.append(f"In the pool {job.pool}: {refusal.errors[0]['message']}")
        if not found:
            raise SpecError.at("", " ".join(reasons))
        return min(found, key=lambda each: each.by_end)

    def _in_pool(self, job: JobOnPool) -> PlacedStage:
        if isinstance(job.demand, ServiceDemand):
            duration_s = booking_s(self.stage.days or 0, 0)
            gpus = gpus_to_serve(job, job.demand, duration_s, self.stage.contingency)
            placed = self._first_window(job, whole_nodes(gpus, job.pool.gpus_per_node), duration_s)
        else:
            placed = self._runs_in_pool(job)
        if placed.check["fits"] is False:
            raise SpecError.at("", placed.check["summary"])
        return placed

    def _runs_in_pool(self, job: JobOnPool) -> PlacedStage:
        """As many runs go at once as in the plan, or fewer if they then end sooner.

        Only a number that may be chosen is planned in full. One that leaves too much idle in its last turn is passed
        over, since the reviewer's check would object to it.
        """
        timed = []
        for rough in sorted(self._rough_places(job), key=lambda each: each.by_end):
            try:
                timed.append(self._timed(job, rough.bare_gpus))
            except SpecError:
                continue
            if timed[-1].check["verdict"] == "matches":
                return timed[-1]
        return timed[0] if timed else self._timed(job, whole_nodes(job.planned["gpus"], job.pool.gpus_per_node))

    def _rough_places(self, job: JobOnPool) -> Iterator[PlacedStage]:
        """For each number of turns, the fewest GPUs that take no more, timed by one run on the plan's GPUs."""
        stage, gpus = self.stage, job.planned["gpus"]
        days = Runs.on(job, gpus, 1, keeps_spares=False).days_to_book(whole_run=self.whole_run)
        for turns in sorted({math.ceil(stage.runs / at_once) for at_once in range(1, stage.runs_at_once + 1)}):
            booked = whole_nodes(math.ceil(stage.runs / turns) * gpus, job.pool.gpus_per_node)
            try:
                yield self._first_window(job, booked, booking_s(turns * days, stage.contingency))
            except SpecError:
                continue

    def _timed(self, job: JobOnPool, gpus: int) -> PlacedStage:
        """The runs on these GPUs, for as long as the reviewer's check will find that they take."""
        runs = Runs.on(job, gpus, self.stage.runs, keeps_spares=self.whole_run)
        duration_s = booking_s(runs.days_to_book(whole_run=self.whole_run), self.stage.contingency)
        return self._first_window(job, gpus, duration_s)

    def _first_window(self, job: JobOnPool, gpus: int, duration_s: float) -> PlacedStage:
        """It waits for room for its spare nodes too, and goes without only if that never comes."""
        calendars, most = self.calendars, self.calendars.most_free(job.pool, self.ready)
        needs = f"It needs {gpus_in_words(gpus)} at once"
        if gpus > calendars.max_gpus:
            raise SpecError.at("", f"{needs}, in whole nodes, and the GPU cap is {calendars.max_gpus:,}.")
        if gpus > most:
            raise SpecError.at("", f"{needs}, and at most {most:,} are ever free from {written(self.ready)}.")
        for spare_gpus in dict.fromkeys([self._spare_gpus(job, gpus, int(min(most, calendars.max_gpus))), 0]):
            terms = calendars.earliest(job.pool, gpus, duration_s, self.ready, spare_gpus=spare_gpus)
            if terms and terms.end and terms.end <= (self.until or terms.end):
                return PlacedStage(self.stage, job, self.whole_run, terms, gpus, self.ready)
        if terms and terms.end:
            raise SpecError.at("", f"It cannot end before {written(terms.end)}, which is too late.")
        days = words.days(duration_s / DAY_S)
        raise SpecError.at("", f"{needs} for {days}, and from {written(self.ready)} they are never free for so long.")

    def _spare_gpus(self, job: JobOnPool, gpus: int, most_gpus: int) -> int:
        """None where the check would take them for one more run's GPUs."""
        if not self.whole_run:
            return 0
        computing = job.spares.computing_in(gpus, self.stage.runs)
        booked = max(gpus, job.spares.booked_within(computing, most_gpus))
        return booked - gpus if job.spares.computing_in(booked, self.stage.runs) == computing else 0
