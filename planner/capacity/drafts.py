"""Completes a request from the fields that a user gave, with defaults from its plan and the pool's calendar."""

import math
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StrictBool

from costmodel.catalog.spec import Contingency, RunCount
from costmodel.core.documents import CaseFolded, Document, Reference, Text
from costmodel.core.errors import SpecError, listed
from costmodel.core.quantities import Whole
from costmodel.core.units import HOUR_S
from costmodel.hardware.datasheet import Devices
from costmodel.kinds import kind_name
from costmodel.kinds.base import ServiceDemand
from costmodel.kinds.booking import booking_s, whole_nodes
from planner.accounts.access import team_to_act_for, teams_to_act_for
from planner.accounts.models import Team, User
from planner.capacity.access import named_pools
from planner.capacity.calendar import capacity, free
from planner.capacity.models import Pool, Request
from planner.capacity.stage_order import stages_of
from planner.capacity.terms import Terms, moment, require_order
from planner.capacity.workload import check_workload
from planner.capacity.workload.kinds import (
    DEFAULT_RUN_KIND,
    REQUESTABLE,
    RUNS_IN_WORDS,
    WHOLE_RUNS_IN_WORDS,
    has_whole_run,
    is_run,
    is_service,
)
from planner.capacity.workload.on_pool import JobOnPool
from planner.capacity.workload.planned import PlannedJob, requested_job
from planner.capacity.workload.runs import Runs
from planner.capacity.workload.services import gpus_to_serve
from planner.catalog.tables import current_catalog
from planner.core.moments import Moment, next_hour, now
from planner.scenarios.access import readable_plans
from planner.scenarios.models import Plan

PriorityName = Annotated[Literal["low", "normal", "high", "urgent"], CaseFolded]


class RequestFields(Document):
    """The fields of a request that a team can write. With a plan, all the rest can be left out."""

    plan: Annotated[Whole, Field(ge=1, lt=2**63)] | None = None
    team: Reference | None = None
    """By default the plan's team, or your only one."""
    pool: Reference | None = None
    """By default the only pool with the plan's accelerator."""
    gpus: Devices | None = None
    start: Moment | None = None
    """By default the first whole hour at which there is room."""
    end: Moment | None = None
    """By default, when the plan's runs and the contingency are over. Serving may have none."""
    purpose: Text = ""
    priority: PriorityName = "normal"
    runs: RunCount = 1
    """How many times the plan is run, as for ablations."""
    whole_run: StrictBool = False
    """Whether it is for the plan's whole run, not only steady training. `gpus` then includes the spare nodes."""
    contingency: Contingency = 0
    """The margin added to the plan's time or, in serving, to its GPUs, as a fraction."""
    kind: Annotated[Literal[tuple(REQUESTABLE)], BeforeValidator(kind_name)] | None = None  # type: ignore[valid-type]
    """By default the plan's, or else training."""


def fill_in(*, user: User, request: Request, fields: RequestFields, any_hardware: bool = False) -> Request:
    """Validates the fields and sets them on the request, without saving it."""
    plan = request.plan = _plan(fields.plan)
    planned = requested_job(request)
    request.kind = planned.kind if planned else fields.kind or DEFAULT_RUN_KIND
    if fields.kind not in (None, request.kind):
        raise SpecError.at("kind", f"Plan {fields.plan} is for {request.kind}. Leave kind out.")
    spec = planned.spec if planned else {}
    if not is_run(request.kind, spec) and fields.runs != 1:
        raise SpecError.at("runs", f"Only {RUNS_IN_WORDS} has runs. Leave this out.")
    if not is_run(request.kind, spec) and fields.whole_run:
        raise SpecError.at("whole_run", f"Only {WHOLE_RUNS_IN_WORDS} has a whole run. Leave this out.")
    request.team, request.pool = team_for(user, fields.team, plan), _pool(fields.pool, planned)
    if planned and not any_hardware:
        _require_same_accelerator(planned, request.pool)
    if request.amends and (request.amends.pool_id, request.amends.team_id) != (request.pool_id, request.team_id):
        raise SpecError.at("pool", "An amendment keeps its booking's pool and team. File a new request instead.")
    request.purpose, request.priority = fields.purpose, fields.priority
    request.runs, request.contingency = fields.runs, fields.contingency
    request.whole_run = fields.whole_run and has_whole_run(request.kind, spec)
    terms = _terms(request, planned, fields)
    request.gpus, request.start, request.end = terms.gpus, terms.start, terms.end
    request.workload, request.scaling = check_workload(request), None
    return request


def _require_same_accelerator(planned: PlannedJob, pool: Pool) -> None:
    if planned.is_for_other_hardware(pool):
        cause = f"Plan {planned.plan.pk} is for {planned.accelerator}, and the pool {pool} has {pool.accelerator_id}."
        raise SpecError.at("plan", f"{cause} Choose another pool, or give replan: true to plan the job on this one.")


def _plan(plan_id: int | None) -> Plan | None:
    if plan_id is None:
        return None
    plan = readable_plans().filter(pk=plan_id).first()
    if plan is None:
        raise SpecError.at("plan", f"There is no plan {plan_id}.")
    return plan


def team_for(user: User, slug: str | None, plan: Plan | None) -> Team:
    if slug:
        return team_to_act_for(user, slug)
    teams = list(teams_to_act_for(user))
    if plan and plan.scenario.team and plan.scenario.team in teams:
        return plan.scenario.team
    if len(teams) != 1:
        choices = listed(teams, most=20)
        raise SpecError.at("team", f"Choose from {choices}." if teams else "Ask an admin to add you to a team.")
    return teams[0]


def _pool(slug: str | None, planned: PlannedJob | None) -> Pool:
    if slug:
        return named_pools([slug])[0]
    pools = [pool for pool in named_pools([]) if not (planned and planned.is_for_other_hardware(pool))]
    if len(pools) != 1:
        choices = listed(pools, most=20)
        raise SpecError.at("pool", f"Choose from {choices}." if pools else "No pool has these GPUs. Name one.")
    return pools[0]


def _terms(request: Request, planned: PlannedJob | None, fields: RequestFields) -> Terms:
    job = JobOnPool(planned, request.pool, current_catalog()) if planned else None
    gpus, start, end = fields.gpus or _planned_gpus(job, fields), fields.start, fields.end
    if end is not None:
        start = start or _ready_at(request)
        require_order(start, end)
        return Terms(gpus, start, end)
    duration_s = _planned_s(job, gpus, request)
    return Terms.lasting(gpus, (start or _earliest_start(request, gpus, duration_s)).timestamp(), duration_s)


def _planned_gpus(job: JobOnPool | None, fields: RequestFields) -> int:
    if job is None:
        raise SpecError.at("gpus", "Give the number of GPUs, or a plan to take it from.")
    gpus: int = job.planned["gpus"]
    if isinstance(job.demand, ServiceDemand):
        duration_s = (fields.end - (fields.start or now())).total_seconds() if fields.end else _service_s(job)
        gpus = gpus_to_serve(job, job.demand, duration_s, fields.contingency)
    elif fields.whole_run:
        largest = int(capacity(job.pool).peak((fields.start or now()).timestamp(), math.inf))
        gpus = job.spares.booked_within(gpus, largest)
    return whole_nodes(gpus, job.pool.gpus_per_node)


def _service_s(job: JobOnPool | None) -> float:
    """A service has no end, unless it is a project's stage."""
    return booking_s(job.planned_job.days, 0) if job and job.planned_job.days else math.inf


def _planned_s(job: JobOnPool | None, gpus: int, request: Request) -> float:
    if is_service(request.kind, job.planned_job.spec if job else {}):
        return _service_s(job)
    if job is None:
        raise SpecError.at(
            "end", "Give an end, or a plan to take it from. Only serving (kind: inference) may have none."
        )
    runs = Runs.on(job, whole_nodes(gpus, job.pool.gpus_per_node), request.runs, keeps_spares=request.whole_run)
    return booking_s(runs.days_to_book(whole_run=request.whole_run), request.contingency)


def _ready_at(request: Request) -> datetime:
    """The next whole hour or, for a stage, the first one after those that it waits for."""
    stage = stages_of([request]).get(request.stage_id or 0)
    return next_hour(max(now(), (stage and stage.ready_at) or now()))


def _earliest_start(request: Request, gpus: int, duration_s: float) -> datetime:
    """The first whole hour at which the pool has room.

    If it never has, the request starts as soon as it may, and shows as demand that the pool cannot meet.
    """
    pool, since = request.pool, _ready_at(request)
    gpus = whole_nodes(gpus, pool.gpus_per_node)
    start_s = free(pool, since).earliest_window(gpus, duration_s, since.timestamp(), HOUR_S)
    return since if start_s is None else moment(start_s)
