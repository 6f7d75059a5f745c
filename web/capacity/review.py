"""A request's page: its check, its place on the calendar, its history and what this user can do with it."""

from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from costmodel.core.errors import SpecError
from planner.accounts.models import User
from planner.capacity.access import access_request, review_queue, with_voided
from planner.capacity.check import check_request
from planner.capacity.life_cycle import ACTIONS, actions_open_to
from planner.capacity.models import UNDECIDED, Booking, Request, Status
from planner.capacity.rates import cost_usd
from planner.capacity.stage_order import stages_of
from planner.capacity.terms import Terms
from planner.core.editing import require_version, version_of
from planner.core.errors import Conflict
from planner.core.moments import next_hour, now
from planner.reports.requests import bookings_report
from web.capacity.actions import ActionForm, GrantForm, VoidForm, cancelling, take_action, with_end_refilled
from web.capacity.findings import against_plan, check_figures
from web.capacity.progress import progress_context
from web.capacity.timeline import REQUEST_MARGIN, request_timeline
from web.pages import page


@page
def request_detail(request: HttpRequest, user: User, request_id: str) -> HttpResponse:
    asked = access_request(user, int(request_id))
    # A button that grants other terms has them in its address, and they take the place of those in the form.
    data = with_end_refilled(asked, request.POST.dict()) | request.GET.dict() if request.method == "POST" else None
    is_voiding = data is not None and data.get("action") == "void"
    form, void_form = ActionForm(None if is_voiding else data), VoidForm(data if is_voiding else None)
    sent = void_form if is_voiding else form
    if sent.is_valid():
        try:
            take_action(user, asked, sent)
        except (SpecError, Conflict) as refusal:
            sent.refuse(refusal)
            asked = access_request(user, asked.pk)
        else:
            action = sent.cleaned_data["action"]
            messages.success(request, f"Request {asked} is {ACTIONS[action].done}.")
            return redirect("requests") if action == "delete" else redirect("request", asked.pk)
    form.initial = vars(Terms.of(asked).in_whole_nodes(asked.pool)) | {"end": None}
    if form.is_bound and form.data.get("version") != version_of(asked):  # Its terms were for a version that is gone.
        form.data = form.initial | {"reason": form.data.get("reason")}
    events = list(asked.events.all())
    context = {
        "form": form,
        "void_form": void_form,
        "sent": sent,
        "events": events,
        "voiding": next((event for event in events if event.action == "void"), None),
        "next_in_queue": review_queue().exclude(pk=asked.pk).first(),
        **_project(asked),
        **_booking(user, asked),
        **_check_context(user, asked, GrantForm(form.data if form.is_bound else {})),
    }
    return render(request, "web/capacity/request.html", context, status=sent.http_status)


@page
def recheck(request: HttpRequest, user: User, request_id: str) -> HttpResponse:
    """Renders only the check, for the terms that a reviewer is typing."""
    asked = access_request(user, int(request_id))
    require_version(asked, request.GET.get("version", ""))
    typed = with_end_refilled(asked, request.GET.dict())
    context = {"form": GrantForm(typed), "is_refilled": typed.get("end") != request.GET.get("end")}
    return render(request, "web/capacity/recheck.html", context | _check_context(user, asked, GrantForm(typed)))


def _project(asked: Request) -> dict[str, Any]:
    stages = stages_of([asked])
    stage = stages.get(asked.stage_id or 0)
    return {"stages": stages.values(), "out_of_order": stage.fault_of(asked)} if stage else {}


def _booking(user: User, asked: Request) -> dict[str, Any]:
    if not hasattr(asked, "booking"):
        return {}
    (booking,) = bookings_report(bookings=Booking.objects.filter(request=asked)).to_dict("records")
    context = {"booking": booking, "window_start": asked.booking.start - REQUEST_MARGIN}
    if asked.booking.phase == "active":
        held_gpu_hours = Terms(asked.booking.gpus, asked.booking.start, now()).gpu_hours
        context["so_far"] = {
            "gpu_hours": held_gpu_hours,
            "usd": cost_usd(held_gpu_hours, asked.booking.usd_per_gpu_hour),
        }
    amendments = with_voided(asked.booking.amendments.all())
    context["is_being_amended"] = any(each.status in UNDECIDED for each in amendments)
    return context | {
        "amendments": amendments,
        "cancelling": cancelling(asked.booking),
        **progress_context(user, asked),
    }


def _check_context(user: User, asked: Request, form: GrantForm) -> dict[str, Any]:
    """The template context of a request's check: of the typed terms if they can be granted, else of its own."""
    check = None
    if asked.status == Status.SUBMITTED and form.is_valid():
        try:
            check = check_request(asked, form.grant())
        except SpecError as refusal:
            form.refuse(refusal)
    check, is_open = check or check_request(asked), asked.status in UNDECIDED
    terms, wanted = Terms(check["gpus"], check["start"], check["end"]), Terms.of(asked).in_whole_nodes(asked.pool)
    return {
        "asked": asked,
        "version": version_of(asked),
        "actions": actions_open_to(user, asked),
        "is_open": is_open,
        "check": check,
        "terms": terms,
        "is_as_asked": terms == (replace(wanted, start=terms.start) if asked.amends else wanted),
        "ungrantable": [f"{field.label}: {field.errors[0]}" for field in form if field.errors],
        "postponed": _postponed(terms) if is_open and not asked.amends else None,
        # A shortfall is the first concern, and the page tells of it beside the calendar.
        "concerns": check["concerns"][1:] if check["room"]["shortfall_gpus"] else check["concerns"],
        "figures": check_figures(asked, check),
        "against_plan": against_plan(asked, check),
        "timeline": request_timeline(asked, terms),
    }


def _postponed(terms: Terms) -> Terms | None:
    """The same terms moved to the next hour, or None if their start has not passed."""
    return Terms.lasting(terms.gpus, next_hour(now()).timestamp(), terms.duration_s) if terms.start < now() else None
