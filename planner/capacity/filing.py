"""Filing, editing, deleting and amending a request. An existing one comes from `access_request(to_change=True)`."""

from collections.abc import Mapping

from django.db import transaction
from pydantic import StrictBool

from costmodel.core.documents import folded_keys
from planner.accounts.access import require_writer
from planner.accounts.models import User
from planner.capacity.drafts import RequestFields, fill_in
from planner.capacity.hardware import pool_hardware
from planner.capacity.life_cycle import record, require_action
from planner.capacity.models import UNDECIDED, Request
from planner.capacity.terms import Terms
from planner.capacity.workload.on_pool import JobOnPool, is_for_other_hardware
from planner.catalog.tables import current_catalog
from planner.core.errors import Conflict
from planner.scenarios.models import Plan
from planner.scenarios.services import ScenarioFields, create_scenario


class Filing(RequestFields):
    """A request to file. With a plan, all the other fields can be left out."""

    submit: StrictBool = False
    """Whether to submit it at once, rather than keep it as a draft."""
    replan: StrictBool = False
    """If the plan is for another accelerator, save a copy of its scenario on the pool's, and file with that."""


def file_request(*, user: User, fields: Filing) -> Request:
    require_writer(user)
    return _save(user, Request(author=user), fields, "file")


def edit_request(*, user: User, request: Request, fields: Filing) -> Request:
    require_action(user, request, "edit")
    return _save(user, request, fields, "edit")


def delete_request(*, user: User, request: Request) -> None:
    """Deletes a request. Only a draft can be deleted, since no reviewer has seen it."""
    require_action(user, request, "delete")
    request.delete()


def amend_request(*, user: User, request: Request, changes: Mapping[str, object]) -> Request:
    """Files an amendment: a request on the booking's terms with `changes`. The old terms hold until it is approved."""
    require_action(user, request, "amend")
    booking = request.booking
    if other := booking.amendments.filter(status__in=UNDECIDED).first():
        raise Conflict(f"Request {other} already amends this booking. Edit or withdraw that one.")
    kept = {
        name: getattr(request, name) for name in ("purpose", "priority", "runs", "whole_run", "contingency", "kind")
    }
    kept |= {"plan": request.plan_id, "team": request.team.slug, "pool": request.pool.slug} | vars(Terms.of(booking))
    return _save(user, Request(author=user, amends=booking), Filing.parse(kept | folded_keys(changes)), "file")


def _save(user: User, request: Request, fields: Filing, action: str) -> Request:
    fill_in(user=user, request=request, fields=fields, any_hardware=fields.replan)
    with transaction.atomic():
        if request.plan and is_for_other_hardware(request.plan, request.pool):
            request.plan = _plan_on_pool(user, request, request.plan)
        record(user, request, action, note=f"{Terms.of(request)} in {request.pool}.")
        if fields.submit:
            record(user, request, "submit")
    return request


def _plan_on_pool(user: User, request: Request, plan: Plan) -> Plan | None:
    """Saves a copy of the plan's scenario on the request's pool, with its layout left to be searched again."""
    job = JobOnPool(plan, request.pool, current_catalog())
    spec = {name: value for name, value in job.spec.items() if name != "layout"}
    spec["hardware"] = pool_hardware(request.pool)
    if job.planned.get("percentile") is None:
        spec["gpus"] = request.gpus - (request.workload["spare_gpus"] or 0)
    name = f"{plan.scenario.name[:90]} on {request.pool}"
    fields = ScenarioFields.parse({"name": name, "spec": spec, "team": request.team.slug})
    return create_scenario(user=user, fields=fields).plan
