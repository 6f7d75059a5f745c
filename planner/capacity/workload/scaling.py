"""How long a run takes on other numbers of a pool's GPUs."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from costmodel.core.errors import SpecError
from costmodel.core.units import DAY_S
from costmodel.kinds.base import RunDemand
from costmodel.kinds.booking import booking_s, whole_nodes
from planner.capacity.models import UNDECIDED, Request
from planner.capacity.terms import Terms
from planner.capacity.workload.on_pool import JobOnPool
from planner.capacity.workload.planned import requested_job
from planner.capacity.workload.runs import Runs
from planner.catalog.tables import current_catalog
from planner.jobs.claims import Claim
from planner.jobs.runner import Pause, Save

Scaling = list[list[float]]
"""Pairs of fewer GPUs and how many times as long the runs take on them, the most GPUs first."""

LONGEST_RUN_S = 365 * DAY_S
"""The fewest GPUs nearly always cost least, and nobody wants to wait longer than this for them."""
MOST_SIZES, MOST_PLANNED_SIZES = 32, 8


def days_by_gpus(job: JobOnPool, most_gpus: int) -> dict[int, float]:
    """The steady days of one run, by the number of GPUs that compute.

    It covers whole nodes with the layout left open, the plan's own number, and parts of a node if one node holds the
    job.
    """
    node = job.pool.gpus_per_node
    days = dict(job.days_by_nodes(max(most_gpus, node)))
    parts = [2**power for power in range((node - 1).bit_length())] if node in days else []
    for gpus in {*parts, job.planned["gpus"]}:
        with suppress(SpecError):
            if gpus <= most_gpus and (result := job.on(gpus))["fits"]:
                days[gpus] = result["days"]
    return dict(sorted(days.items()))


def request_scaling(request: Request) -> Scaling:
    """Empty but for a run whose `workload` has been checked and fits. An amendment is granted only as asked."""
    if request.amends or not request.workload["planned_days"] or (planned := requested_job(request)) is None:
        return []
    return job_scaling(JobOnPool(planned, request.pool, current_catalog()), request)


def job_scaling(job: JobOnPool, request: Request) -> Scaling:
    planned_days, gpus = request.workload["planned_days"], Terms.of(request).in_whole_nodes(job.pool).gpus
    if not (planned_days and isinstance(job.demand, RunDemand)):
        return []
    try:
        days = _days_by_booked_gpus(job, request, below=gpus)
    except SpecError:
        return []
    return [[each, max(round(days[each] / planned_days, 6), 1)] for each in sorted(days, reverse=True)]


def _days_by_booked_gpus(job: JobOnPool, request: Request, *, below: int) -> dict[int, float]:
    """The steady days of all the request's runs on each smaller booking, from one search where that will do."""
    node, runs, planned_gpus = job.pool.gpus_per_node, request.runs, job.planned["gpus"]
    one_run = days_by_gpus(job, below - 1) if below <= 2 * node else job.days_by_nodes(below - 1)
    ways = [(gpus, runs * days) for gpus, days in one_run.items()]
    if planned_gpus < below and (each := job.on(planned_gpus))["fits"]:
        side_by_side = range(1, min(runs, below // planned_gpus) + 1)
        ways += [(at_once * planned_gpus, math.ceil(runs / at_once) * each["days"]) for at_once in side_by_side]
    if request.whole_run:
        # A booking that the check would divide otherwise, between spares and the rest, would not take these days.
        with_spares = ((job.spares.booked_for(gpus), gpus, days) for gpus, days in ways)
        ways = [(total, days) for total, gpus, days in with_spares if job.spares.computing_in(total, runs) == gpus]
    booked: dict[int, float] = {}
    for gpus, days in sorted((whole_nodes(gpus, node), days) for gpus, days in ways):
        if gpus < below and days < min(booked.values(), default=math.inf):
            booked[gpus] = days
    if job.demand.unpinned(job.spec) == job.spec:
        return {gpus: booked[gpus] for gpus in _thinned(list(booked), MOST_SIZES)}
    # The search leaves the layout open, and the reviewer's check keeps the plan's own wherever that can run.
    sizes = _thinned(list(booked), MOST_PLANNED_SIZES)
    planned = {gpus: Runs.on(job, gpus, runs, keeps_spares=request.whole_run) for gpus in sizes}
    return {gpus: each.days for gpus, each in planned.items() if each.each["fits"]}


def _thinned(sizes: Sequence[int], most: int) -> list[int]:
    """At most so many of these ascending sizes, evenly spread in ratio, and none under a sixteenth of the largest."""
    sizes = [each for each in sizes if 16 * each >= sizes[-1]]
    if len(sizes) <= most:
        return sizes
    wanted = np.geomspace(sizes[0], sizes[-1], most).round()
    return sorted({sizes[index] for index in np.searchsorted(sizes, wanted, side="right") - 1})


def smaller_sizes(request: Request) -> dict[int, float]:
    """By fewer GPUs, the seconds to book, for the sizes in the request's scaling."""
    if not (request.scaling and request.end):
        return {}
    sizes = {int(gpus): stretched_s(request, stretch) for gpus, stretch in request.scaling}
    return {gpus: duration_s for gpus, duration_s in sizes.items() if duration_s <= LONGEST_RUN_S}


def stretched_s(request: Request, stretch: float) -> float:
    """The seconds to book for runs that take so many times as long, keeping the margin that was asked for."""
    days = Terms.of(request).duration_s / DAY_S
    needed = request.workload["whole_run_days" if request.whole_run else "planned_days"] * (1 + request.contingency)
    if needed <= days <= booking_s(needed, 0) / DAY_S:
        days = needed  # Filling out the last hour is no margin to keep.
    return booking_s(days * stretch, 0)


def fill_in_scaling(claim: Claim) -> Save | Pause:
    """The job handler for the requests that were filed before any had a scaling. It takes one in each turn."""
    lacking = Request.objects.filter(status__in=UNDECIDED, scaling__isnull=True, plan__isnull=False)
    if (request := lacking.first()) is None:
        return lambda: None
    scaling: Scaling = []
    with suppress(SpecError):
        scaling = request_scaling(request)
    return Pause(lambda: lacking.filter(pk=request.pk).update(scaling=scaling), rank=claim.rank)
