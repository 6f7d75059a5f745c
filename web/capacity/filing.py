"""Filing, editing and amending a request, with its check worked out as it is typed."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from costmodel.core.errors import SpecError
from planner.accounts.access import require_writer, teams_to_act_for
from planner.accounts.models import User
from planner.capacity.access import access_request, access_stage, named_pools
from planner.capacity.check import check_request
from planner.capacity.contingency import covering_contingency
from planner.capacity.drafts import fill_in
from planner.capacity.filing import (
    Filing,
    file_request,
    prepare_amendment,
    prepare_edit,
    prepare_refiling,
    require_refiler,
)
from planner.capacity.life_cycle import require_action
from planner.capacity.models import Request, Status
from planner.capacity.stage_order import stages_of
from planner.capacity.terms import Terms
from planner.capacity.workload.kinds import has_stages
from planner.capacity.workload.planned import requested_job
from planner.core.editing import require_version, until_current, version_of
from planner.core.errors import Conflict
from planner.scenarios.access import access_plan
from web.capacity.fields import id_in_query
from web.capacity.following_end import filled, has_new_gpus, is_end_untouched
from web.capacity.request_form import RequestForm, from_plan, from_request, from_stage
from web.pages import page, posted

Save = Callable[[dict[str, Any], str], Request]
"""Saves a request, given the form's values and the version that the form showed."""
_PREFILLED_FROM_QUERY = (
    "team",
    "purpose",
    "priority",
    "pool",
    "gpus",
    "start",
    "end",
    "runs",
    "whole_run",
    "contingency",
)


@page
def new_request(request: HttpRequest, user: User) -> HttpResponse:
    require_writer(user)
    plan_id, pools = id_in_query(request, "plan"), named_pools([])
    plan = None if plan_id is None else access_plan(user, plan_id)
    if plan and has_stages(plan.kind):
        return redirect(reverse("capacity-options", query={"plan": plan.pk}))
    if not (pools and teams_to_act_for(user).exists()):
        return render(request, "web/capacity/not_yet.html", {"has_pools": bool(pools)})
    try:
        initial = from_plan(user, plan, pools) | _prefilled(request)
    except SpecError as refusal:
        raise Conflict(refusal.errors[0]["message"]) from None

    def save(given: dict[str, Any], _: str) -> Request:
        return file_request(user=user, fields=Filing.parse(given))

    return _form_page(request, user, "Request GPUs", Request(author=user, plan=plan), initial, save)


@page
def refile(request: HttpRequest, user: User, stage_id: str) -> HttpResponse:
    stage = access_stage(user, int(stage_id))
    require_refiler(user, stage)
    try:
        initial = from_stage(user, stage, named_pools([]))
    except SpecError as refusal:
        raise Conflict(refusal.errors[0]["message"]) from None

    def save(given: dict[str, Any], _: str) -> Request:
        return until_current(lambda: prepare_refiling(user=user, stage=stage, fields=Filing.parse(given))())

    base = Request(author=user, plan_id=initial.get("plan"), kind=initial.get("kind", ""), stage=stage)
    return _form_page(request, user, f"File the stage “{stage}” again", base, initial, save)


@page
def edit(request: HttpRequest, user: User, request_id: str) -> HttpResponse:
    asked = access_request(user, int(request_id))
    require_action(user, asked, "edit")

    def save(given: dict[str, Any], version: str) -> Request:
        fields = Filing.parse(given)
        return until_current(lambda: prepare_edit(user=user, request=_as_shown(user, asked, version), fields=fields)())

    initial = from_request(asked, asked) | {"version": version_of(asked)}
    return _form_page(request, user, f"Edit request {asked}", asked, initial, save)


@page
def amend(request: HttpRequest, user: User, request_id: str) -> HttpResponse:
    asked = access_request(user, int(request_id))
    require_action(user, asked, "amend")

    def save(given: dict[str, Any], version: str) -> Request:
        return until_current(
            lambda: prepare_amendment(user=user, request=_as_shown(user, asked, version), changes=given)()
        )

    initial = from_request(asked, asked.booking) | _prefilled(request) | {"version": version_of(asked)}
    amendment = Request(author=user, plan=asked.plan, kind=asked.kind, stage=asked.stage, amends=asked.booking)
    return _form_page(request, user, f"Amend request {asked}", amendment, initial, save)


def _prefilled(request: HttpRequest) -> dict[str, Any]:
    return {name: request.GET[name] for name in _PREFILLED_FROM_QUERY if name in request.GET}


def filed(request: HttpRequest, asked: Request) -> HttpResponse:
    is_submitted = asked.status == Status.SUBMITTED
    messages.success(request, f"Request {asked} is {'with the reviewers' if is_submitted else 'saved, not submitted'}.")
    return redirect("request", asked.pk)


def _as_shown(user: User, asked: Request, version: str) -> Request:
    """Reads the request again, and raises if it is no longer at the version that the form showed."""
    current = access_request(user, asked.pk)
    require_version(current, version)
    return current


def _form_page(
    request: HttpRequest, user: User, title: str, base: Request, initial: dict[str, Any], save: Save
) -> HttpResponse:
    """Renders the request form with its preview. A POST saves only if it comes from a button named `save`."""
    data = _with_suggested_contingency(posted(request))
    form = RequestForm(user, data, initial, base)
    is_refilled = form.is_bound and _refill_end(user, base, form)
    if "HX-Request" in request.headers:
        preview = _preview(user, base, form) | {"form": form, "is_refilled": is_refilled}
        return render(request, "web/capacity/preview.html", preview)
    if "save" in request.POST and form.is_valid():
        given = form.filing() | {"submit": request.POST["save"] == "submit"}
        try:
            return filed(request, save(given, form.cleaned_data["version"]))
        except (SpecError, Conflict) as refusal:
            form.refuse(refusal)
    preview = _preview(user, base, RequestForm(user, form.data if form.is_bound else initial, initial, base))
    context = {"title": title, "form": form, "base": base, **preview}
    return render(request, "web/capacity/form.html", context, status=form.http_status)


def _with_suggested_contingency(data: Any) -> Any:
    """Applies the preview's suggested contingency to the posted data, and clears the field that is derived from it."""
    if data is None or "cover" not in data:
        return data
    percent, _, follows = data["cover"].partition(" ")
    return data.dict() | {"contingency": percent, "gpus" if follows == "gpus" else "end": ""}


def _refill_end(user: User, base: Request, form: RequestForm) -> bool:
    """Gives a run the end that its plan needs on the GPUs that were typed, in place of the one for its former GPUs."""
    data = dict(form.data.items())
    if not (data.get("end") and is_end_untouched(data) and has_new_gpus(data) and form.is_for_a_run()):
        return False
    open_ended = RequestForm(user, data | {"end": ""}, {}, base)
    with suppress(SpecError, Conflict):  # The preview then says what is wrong.
        if open_ended.is_valid():
            form.data = data | filled(data["gpus"], _draft(user, base, open_ended).end)
            return True
    return False


def _draft(user: User, base: Request, form: RequestForm) -> Request:
    return fill_in(user=user, request=copy(base), fields=Filing.parse(form.filing()), any_hardware=True)


def _preview(user: User, base: Request, form: RequestForm) -> dict[str, Any]:
    if form.is_valid():
        try:
            draft = _draft(user, base, form)
            check, cover = check_request(draft), covering_contingency(draft.workload)
        except (SpecError, Conflict) as refusal:
            form.refuse(refusal)
        else:
            job, stage = requested_job(draft), stages_of([draft]).get(draft.stage_id or 0)
            return {
                "draft": draft,
                "job": job,
                "out_of_order": stage and stage.fault_of(draft),
                "check": check,
                "days": Terms(check["gpus"], check["start"], check["end"]).days,
                "cover_percent": round(100 * cover) if cover and cover > draft.contingency else None,
                "is_replanned": job is not None and job.is_for_other_hardware(draft.pool),
            }
    return {"lacking": [*form.non_field_errors(), *(f"{each.label}: {each.errors[0]}" for each in form if each.errors)]}
