"""Completes a request from the fields that a user gave, with defaults from its plan and the pool's calendar."""

import math
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StrictBool

from costmodel.core.documents import CaseFolded, Document, Reference, Text
from costmodel.core.errors import SpecError, listed
from costmodel.core.quantities import Number, Whole
from costmodel.core.units import HOUR_S
from costmodel.hardware.datasheet import Devices
from costmodel.kinds import kind_name
from costmodel.kinds.base import ServiceDemand
from planner.accounts.access import team_to_act_for, teams_to_act_for
from planner.accounts.models import Team, User
from planner.capacity.access import named_pools
from planner.capacity.calendar import capacity, free
from planner.capacity.models import Pool, Request
from planner.capacity.terms import Terms, moment, require_order, whole_nodes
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
from planner.capacity.workload.on_pool import JobOnPool, is_for_other_hardware, plan_result
from planner.capacity.workload.runs import Runs, booking_s
from planner.capacity.workload.services import gpus_to_serve
from planner.catalog.tables import current_catalog
from planner.core.moments import Moment, next_hour, now
from planner.scenarios.access import readable_plans
from planner.scenarios.models import Plan

RunCount = Annotated[Whole, Field(ge=1, le=10_000)]
Contingency = Annotated[Number, Field(ge=0, le=5)]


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
    priority: Annotated[Literal["low", "normal", "high", "urgent"], CaseFolded] = "normal"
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
    request.kind = plan.kind if plan else fields.kind or DEFAULT_RUN_KIND
    if fields.kind not in (None, request.kind):
        raise SpecError.at("kind", f"Plan {fields.plan} is for {request.kind}. Leave kind out.")
    spec = plan.spec if plan else {}
    if not is_run(request.kind, spec) and fields.runs != 1:
        raise SpecError.at("runs", f"Only {RUNS_IN_WORDS} has runs. Leave this out.")
    if not is_run(request.kind, spec) and fields.whole_run:
        raise SpecError.at("whole_run", f"Only {WHOLE_RUNS_IN_WORDS} has a whole run. Leave this out.")
    request.team, request.pool = _team(user, fields.team, plan), _pool(fields.pool, plan)
    if plan and not any_hardware:
        _require_same_accelerator(plan, request.pool)
    if request.amends and (request.amends.pool_id, request.amends.team_id) != (request.pool_id, request.team_id):
        raise SpecError.at("pool", "An amendment keeps its booking's pool and team. File a new request instead.")
    request.purpose, request.priority = fields.purpose, fields.priority
    request.runs, request.contingency = fields.runs, fields.contingency
    request.whole_run = fields.whole_run and has_whole_run(request.kind, spec)
    terms = _terms(request, fields)
    request.gpus, request.start, request.end = terms.gpus, terms.start, terms.end
    request.workload = check_workload(request)
    return request


def _require_same_accelerator(plan: Plan, pool: Pool) -> None:
    if is_for_other_hardware(plan, pool):
        planned = plan_result(plan)["hardware"]["accelerator"]
        cause = f"Plan {plan.pk} is for {planned}, and the pool {pool} has {pool.accelerator_id}."
        raise SpecError.at("plan", f"{cause} Choose another pool, or give replan: true to plan the job on this one.")


def _plan(plan_id: int | None) -> Plan | None:
    if plan_id is None:
        return None
    plan = readable_plans().filter(pk=plan_id).first()
    if plan is None:
        raise SpecError.at("plan", f"There is no plan {plan_id}.")
    plan_result(plan)
    return plan


def _team(user: User, slug: str | None, plan: Plan | None) -> Team:
    if slug:
        return team_to_act_for(user, slug)
    teams = list(teams_to_act_for(user))
    if plan and plan.scenario.team and plan.scenario.team in teams:
        return plan.scenario.team
    if len(teams) != 1:
        choices = listed(teams, most=20)
        raise SpecError.at("team", f"Choose from {choices}." if teams else "Ask an admin to add you to a team.")
    return teams[0]


def _pool(slug: str | None, plan: Plan | None) -> Pool:
    if slug:
        return named_pools([slug])[0]
    pools = [pool for pool in named_pools([]) if not (plan and is_for_other_hardware(plan, pool))]
    if len(pools) != 1:
        choices = listed(pools, most=20)
        raise SpecError.at("pool", f"Choose from {choices}." if pools else "No pool has these GPUs. Name one.")
    return pools[0]


def _terms(request: Request, fields: RequestFields) -> Terms:
    job = JobOnPool(request.plan, request.pool, current_catalog()) if request.plan else None
    gpus, start, end = fields.gpus or _planned_gpus(job, fields), fields.start, fields.end
    if end is not None:
        start = start or next_hour(now())
        require_order(start, end)
        return Terms(gpus, start, end)
    duration_s = _planned_s(job, gpus, request)
    return Terms.lasting(gpus, (start or _earliest_start(request.pool, gpus, duration_s)).timestamp(), duration_s)


def _planned_gpus(job: JobOnPool | None, fields: RequestFields) -> int:
    if job is None:
        raise SpecError.at("gpus", "Give the number of GPUs, or a plan to take it from.")
    gpus: int = job.planned["gpus"]
    if isinstance(job.demand, ServiceDemand):
        duration_s = (fields.end - (fields.start or now())).total_seconds() if fields.end else math.inf
        gpus = math.ceil(round(gpus_to_serve(job, job.demand, duration_s) * (1 + fields.contingency), 6))
    elif fields.whole_run:
        # Spares that the pool could never hold would only stop the run from being booked at all.
        largest = int(capacity(job.pool).peak((fields.start or now()).timestamp(), math.inf))
        gpus = max(gpus, min(job.spares.booked_for(gpus), largest - largest % job.pool.gpus_per_node))
    return whole_nodes(gpus, job.pool.gpus_per_node)


def _planned_s(job: JobOnPool | None, gpus: int, request: Request) -> float:
    if is_service(request.kind, job.plan.spec if job else {}):
        return math.inf
    if job is None:
        raise SpecError.at(
            "end", "Give an end, or a plan to take it from. Only serving (kind: inference) may have none."
        )
    runs = Runs.on(job, whole_nodes(gpus, job.pool.gpus_per_node), request.runs, keeps_spares=request.whole_run)
    return booking_s(runs.days_to_book(whole_run=request.whole_run), request.contingency)


def _earliest_start(pool: Pool, gpus: int, duration_s: float) -> datetime:
    """The first whole hour at which the pool has room.

    If it never has, the request starts now, and shows as demand that the pool cannot meet.
    """
    since = next_hour(now())
    gpus = whole_nodes(gpus, pool.gpus_per_node)
    start_s = free(pool, since).earliest_window(gpus, duration_s, since.timestamp(), HOUR_S)
    return since if start_s is None else moment(start_s)
