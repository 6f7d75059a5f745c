"""Files a request for each of a project's stages, all or none."""

import hashlib
from collections import defaultdict

from django.db import transaction
from pydantic import StrictBool

from costmodel.core.documents import Document, Reference
from costmodel.core.errors import SpecError, quoted
from planner.accounts.access import require_writer
from planner.accounts.models import Team, User
from planner.capacity.access import lock_pools
from planner.capacity.announcements import announced_together
from planner.capacity.calendar import free
from planner.capacity.drafts import PriorityName, team_for
from planner.capacity.filing import record_filing
from planner.capacity.levels import Level
from planner.capacity.models import Project, Request, Stage
from planner.capacity.options import first_hour
from planner.capacity.projects.placing import PlacedStage, Placement, place_project
from planner.capacity.workload.planned import plan_stages
from planner.capacity.workload.scaling import job_scaling
from planner.core.editing import Write, lock_unchanged
from planner.core.errors import Conflict, Outdated
from planner.core.moments import Moment
from planner.scenarios.models import Plan
from planner.scenarios.names import title_of


class ProjectFiling(Document):
    """How to file a project. Every field can be left out."""

    team: Reference | None = None
    """By default the plan's team, or your only one."""
    start: Moment | None = None
    """The earliest that any stage may start. By default, and at the soonest, the next whole hour."""
    submit: StrictBool = False
    """Whether to submit the requests at once, rather than keep them as drafts."""
    whole_run: StrictBool = True
    """Whether to book whole runs and their spare nodes, not only steady training."""
    priority: PriorityName = "normal"


def prepare_project(*, user: User, plan: Plan, fields: ProjectFiling, shown: str = "") -> Write[list[Request]]:
    """Places the stages. With `shown`, the `digest` of a placement that the user saw, it files no other."""
    require_writer(user)
    plan_stages(plan)
    team = team_for(user, fields.team, plan)
    placement = place_project(plan, since=first_hour(fields.start), whole_run=fields.whole_run)
    if unplaced := placement.unplaced.items():
        raise SpecError([{"field": "plan", "message": f"Stage {quoted(name)}: {why}"} for name, why in unplaced])
    if shown and shown != digest(placement):
        raise Conflict("The dates have changed since you opened this page. These are the new ones.")
    requests = [_request(user, team, plan, each, fields.priority) for each in placement.stages]

    @transaction.atomic
    @announced_together()
    def write() -> list[Request]:
        _lock_as_placed(plan, placement)
        project = Project.objects.create(name=title_of(plan), plan=plan, max_gpus=placement.max_gpus)
        stages: dict[str, Stage] = {}
        for placed, request in zip(placement.stages, requests, strict=True):
            request.stage = stages[placed.stage.name] = project.stages.create(name=placed.stage.name)
            request.stage.after.add(*(stages[name] for name in placed.stage.after))
            record_filing(user, request, "file", submit=fields.submit)
        return requests

    return write


def digest(placement: Placement) -> str:
    places = [(each.stage.name, each.job.planned_job.plan.pk, each.pool.pk, each.terms) for each in placement.stages]
    return hashlib.sha256(repr(places).encode()).hexdigest()


def stage_purpose(project_name: str, stage_name: str) -> str:
    """The stage comes first, since lists cut a purpose short."""
    return f"{stage_name} ({project_name})"


def _request(user: User, team: Team, plan: Plan, placed: PlacedStage, priority: str) -> Request:
    stage = placed.stage
    request = Request(
        author=user,
        team=team,
        pool=placed.pool,
        plan=plan,
        kind=stage.kind,
        purpose=stage_purpose(title_of(plan), stage.name),
        priority=priority,
        runs=stage.runs,
        whole_run=placed.whole_run,
        contingency=stage.contingency,
        workload=placed.check,
        **vars(placed.terms),
    )
    request.scaling = job_scaling(placed.job, request)
    return request


def _lock_as_placed(plan: Plan, placement: Placement) -> None:
    """Locks the pools. Raises `Outdated` if one has changed or no longer has the room, or if the plan is gone."""
    wanted = defaultdict(list)
    for placed in placement.stages:
        wanted[placed.pool].append(placed.terms)
    lock_pools([pool.pk for pool in wanted])
    for pool, all_terms in wanted.items():
        lock_unchanged(pool)
        lack = Level.of(terms.interval for terms in all_terms) - free(pool, all_terms[0].start)
        if any(lack.peak(*terms.interval[:2]) > 0 for terms in all_terms):
            raise Outdated
    if not Plan.objects.filter(pk=plan.pk).exists():
        raise Outdated
