"""Filing, editing, deleting and amending a request."""

from collections.abc import Callable, Mapping
from functools import partial

from django.db import transaction
from pydantic import StrictBool

from costmodel.core.documents import folded_keys
from costmodel.core.errors import quoted
from planner.accounts.access import require_writer
from planner.accounts.models import User
from planner.capacity.access import access_project, access_request, lock_pools, require_requester
from planner.capacity.drafts import RequestFields, fill_in
from planner.capacity.hardware import pool_hardware
from planner.capacity.life_cycle import record, require_action
from planner.capacity.models import UNDECIDED, Project, Request, Stage
from planner.capacity.stage_order import filed_stages
from planner.capacity.terms import Terms
from planner.capacity.workload.on_pool import JobOnPool
from planner.capacity.workload.planned import PlannedJob, requested_job
from planner.capacity.workload.scaling import request_scaling
from planner.catalog.tables import current_catalog
from planner.core.editing import Write, lock_unchanged, until_current
from planner.core.errors import Conflict, Outdated
from planner.scenarios.models import Plan, Scenario
from planner.scenarios.names import title_of
from planner.scenarios.services import ScenarioFields, prepare_new_scenario


class Filing(RequestFields):
    """A request to file. With a plan, all the other fields can be left out."""

    submit: StrictBool = False
    """Whether to submit it at once, rather than keep it as a draft."""
    replan: StrictBool = False
    """If the plan is for another accelerator, save a copy of its scenario on the pool's, and file with that."""


def file_request(*, user: User, fields: Filing) -> Request:
    return until_current(lambda: prepare_filing(user=user, fields=fields)())


def prepare_filing(*, user: User, fields: Filing) -> Write[Request]:
    require_writer(user)
    return _prepare(user, Request(author=user), fields, "file")


def prepare_refiling(*, user: User, stage: Stage, fields: Filing) -> Write[Request]:
    """A new request in the place of a stage's last, which was refused or given up."""
    require_refiler(user, stage)

    def verify() -> None:
        # Two requests for one stage may be for different pools, whose locks would not keep them apart.
        list(Stage.objects.filter(pk=stage.pk).select_for_update(no_key=True))
        require_refiler(user, stage)

    return _prepare(user, Request(author=user, stage=stage), fields, "file", verify=verify)


def require_refiler(user: User, stage: Stage) -> None:
    """Raises unless the stage has stopped, and the user acts for its team or, if it has no request, another stage's."""
    require_writer(user)
    stages = filed_stages([access_project(user, stage.project_id).pk])
    filed = stages[stage.pk]
    require_requester(user, next(each.request for each in (filed, *stages.values()) if each.request))
    if not filed.stopped:
        raise Conflict(f"Request {filed.request} stands for the stage {quoted(stage.name)}. Edit or amend that one.")


def prepare_edit(*, user: User, request: Request, fields: Filing) -> Write[Request]:
    require_action(user, request, "edit")
    return _prepare(user, request, fields, "edit", verify=partial(lock_unchanged, request))


def delete_request(*, user: User, request: Request) -> None:
    """Deletes a draft, which no reviewer has seen. It comes from `access_request(to_change=True)`."""
    require_action(user, request, "delete")
    erase_request(request)


def erase_request(request: Request) -> None:
    """Deletes a request, and its project if that has no other. Call it in a transaction."""
    stage = request.stage
    request.delete()
    if stage is None:
        return
    # Without the lock, two who delete its last two requests would each still see the other's.
    project = Project.objects.select_for_update().get(pk=stage.project_id)
    if not Request.objects.filter(stage__project=project).exists():
        project.delete()


def prepare_amendment(*, user: User, request: Request, changes: Mapping[str, object]) -> Write[Request]:
    """An amendment is a request on the booking's terms with `changes`. The old terms hold until it is approved."""
    kept = _to_amend(user, request)

    def verify() -> None:
        lock_unchanged(request)
        if _to_amend(user, access_request(user, request.pk)) != kept:
            raise Outdated

    amendment = Request(author=user, amends=request.booking, stage=request.stage)
    return _prepare(user, amendment, Filing.parse(kept | folded_keys(changes)), "file", verify=verify)


def _to_amend(user: User, request: Request) -> dict[str, object]:
    """The fields that an amendment starts from. Raises if the user cannot amend this request now."""
    require_action(user, request, "amend")
    booking = request.booking
    if other := booking.amendments.filter(status__in=UNDECIDED).first():
        raise Conflict(f"Request {other} already amends this booking. Edit or withdraw that one.")
    kept = {
        name: getattr(request, name) for name in ("purpose", "priority", "runs", "whole_run", "contingency", "kind")
    }
    named = {"plan": request.plan_id, "team": request.team.slug, "pool": request.pool.slug}
    return kept | named | vars(Terms.of(booking))


def _prepare(
    user: User, request: Request, fields: Filing, action: str, *, verify: Callable[[], None] = lambda: None
) -> Write[Request]:
    """Fills in the request, which searches for layouts. `verify` runs later, under the pool's lock."""
    former_pool_id = request.pool_id
    fill_in(user=user, request=request, fields=fields, any_hardware=fields.replan)
    request.scaling = request_scaling(request)
    plan, planned = request.plan, requested_job(request)
    replan = (
        _prepare_on_pool(user, request, planned) if planned and planned.is_for_other_hardware(request.pool) else None
    )

    @transaction.atomic
    def write() -> Request:
        lock_pools([former_pool_id, request.pool_id])
        lock_unchanged(request.pool)
        verify()
        if plan and not Plan.objects.filter(pk=plan.pk).exists():
            raise Outdated
        if replan:
            request.plan = replan().plan
        record_filing(user, request, action, submit=fields.submit)
        return request

    return write


def record_filing(user: User, request: Request, action: str, *, submit: bool) -> None:
    record(user, request, action, note=f"{Terms.of(request)} in {request.pool.name}.")
    if submit:
        record(user, request, "submit")


def _prepare_on_pool(user: User, request: Request, planned: PlannedJob) -> Write[Scenario]:
    """A scenario of the same job on the request's pool, with its layout left to be searched again."""
    job = JobOnPool(planned, request.pool, current_catalog())
    spec = job.demand.unpinned(job.spec) | {"hardware": pool_hardware(request.pool)}
    if job.planned.get("percentile") is None:
        spec = job.demand.on_gpus(spec, job.planned, request.gpus - (request.workload["spare_gpus"] or 0))
    source = title_of(planned.plan) if request.stage is None else f"{request.stage.project}: {request.stage}"
    name = f"{source[:90]} on {request.pool}"
    fields = ScenarioFields.parse({"name": name, "spec": spec, "team": request.team.slug})
    return prepare_new_scenario(user=user, fields=fields)
