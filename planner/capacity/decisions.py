"""Deciding, cancelling and voiding a request, which comes from `access_request(to_change=True)`."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from django.db import transaction

from costmodel.core.documents import Document, Text
from costmodel.core.errors import SpecError
from costmodel.core.units import HOUR_S
from costmodel.core.wording import exact
from costmodel.hardware.datasheet import Devices
from planner.accounts.access import can_review
from planner.accounts.models import User
from planner.capacity.access import locked_pools
from planner.capacity.calendar import no_room_in_words, require_room, room_for
from planner.capacity.life_cycle import ACTIONS, is_own, record, require_action
from planner.capacity.models import UNDECIDED, Booking, Request, Status
from planner.capacity.rates import rate_to_grant
from planner.capacity.series import Series, save_ends
from planner.capacity.standing import GRANTED, goes_on_with_the_run, is_resized
from planner.capacity.terms import Terms, gpus_in_words, require_order
from planner.capacity.workload import check_workload
from planner.capacity.workload.kinds import is_run
from planner.capacity.workload.scaling import smaller_sizes, stretched_s
from planner.core.errors import Conflict
from planner.core.moments import Moment, now, written
from planner.core.slots import mark_as_save


class Reason(Document):
    reason: Text = ""


class Grant(Document):
    """The terms to grant, by default those asked for. A later start alone keeps the length."""

    gpus: Devices | None = None
    start: Moment | None = None
    end: Moment | None = None


class Approval(Grant, Reason):
    """The terms to grant and the reason. By default they are as asked for. A later start alone keeps the length."""


@transaction.atomic
def move(*, user: User, request: Request, action: str, reason: str = "") -> Request:
    """Takes an action that changes only the request's status: `submit`, `withdraw`, `send_back` or `reject`."""
    require_action(user, request, action)
    record(user, request, action, reason=reason)
    return request


def granted_terms(request: Request, grant: Grant) -> Terms:
    """The terms that a reviewer's grant gives. They may be smaller, shorter or later than asked for, never more.

    Fewer GPUs may be granted for longer: for the GPU-hours that were asked for, or as long as the plan needs on them.
    """
    asked = Terms.of(request).in_whole_nodes(request.pool)
    gpus, start = grant.gpus or asked.gpus, grant.start or asked.start
    if gpus > asked.gpus:
        raise SpecError.at("gpus", f"Grant at most the {asked.gpus:,} that were asked for.")
    if start < asked.start:
        raise SpecError.at("start", f"Grant it no earlier than it was asked for, {written(asked.start)}.")
    require_order(start, grant.end)
    terms = Terms(gpus, start, grant.end) if grant.end else Terms.lasting(gpus, start.timestamp(), asked.duration_s)
    terms = terms.in_whole_nodes(request.pool)
    if terms.duration_s <= asked.duration_s:
        return terms
    longest_s = _longest_s(request, terms.gpus)
    if terms.duration_s > longest_s:
        fewer = f"On {gpus_in_words(terms.gpus)}, grant it for at most {exact(round(longest_s / HOUR_S, 2))} hours."
        raise SpecError.at("end", fewer if terms.gpus < asked.gpus else "Grant it for no longer than was asked for.")
    return terms


def _longest_s(request: Request, gpus: int) -> float:
    """The longest grant on these GPUs. A size that the scaling lacks needs no longer than the next one below it."""
    asked, sizes = Terms.of(request).in_whole_nodes(request.pool), smaller_sizes(request)
    at_most = max((each for each in sizes if each <= gpus < asked.gpus), default=0)
    return max(asked.duration_s * asked.gpus / gpus, sizes.get(at_most, 0))


def end_on_fewer_gpus(request: Request, grant: Grant) -> datetime | None:
    """The end that gives a run as long as its plan needs on the grant's GPUs, or else the GPU-hours that it asked for.

    It may search. None where more time does not make up for fewer GPUs, as in a service.
    """
    asked, terms = Terms.of(request).in_whole_nodes(request.pool), granted_terms(request, grant)
    planned_days = request.workload["planned_days"]
    if terms.gpus == asked.gpus or asked.end is None or not (planned_days or is_run(request.kind, {})):
        return None
    duration_s = 60 * (_longest_s(request, terms.gpus) // 60)  # An end is typed to the minute.
    if planned_days and (days := check_workload(request, terms)["planned_days"]):
        duration_s = min(duration_s, stretched_s(request, max(days / planned_days, 1)))
    return Terms.lasting(terms.gpus, terms.start.timestamp(), duration_s).end


def terms_to_book(request: Request, terms: Terms) -> Terms:
    """The part of the terms to book. Amending a booking that has begun cannot change its past, so starts from now."""
    if request.amends is None or not Series.of(request.amends).has_begun:
        return terms
    if terms.end is not None and terms.end <= now():
        raise Conflict(f"This amendment ended on {written(terms.end)}. To stop a booking now, release it.")
    return Terms(terms.gpus, max(terms.start, now()), terms.end)


def booking_for(request: Request, terms: Terms, usd_per_gpu_hour: float | None) -> Booking:
    return Booking(
        request=request,
        series=request.amends.series if request.amends else request.pk,
        pool_id=request.pool_id,
        team_id=request.team_id,
        granted_end=terms.end,
        usd_per_gpu_hour=usd_per_gpu_hour,
        **vars(terms),
    )


def prepare_approval(*, user: User, request: Request, approval: Approval) -> Callable[[Request], Request]:
    """Checks a grant of other terms against the plan, which may search, so call it under no lock.

    The function that it returns takes the locked request, approves it and stores that check with it.
    """
    mark_as_save()
    check = None
    with suppress(SpecError):  # Approving gives the same refusal, once it has checked who may.
        terms = granted_terms(request, approval)
        if can_review(user) and request.status == Status.SUBMITTED and is_resized(request, terms):
            check = check_workload(request, terms)

    def write(locked: Request) -> Request:
        if check and locked.updated_at == request.updated_at:
            locked.workload = locked.workload | {GRANTED: check}
        return approve(user=user, request=locked, approval=approval)

    return write


@transaction.atomic
def approve(*, user: User, request: Request, approval: Approval, note: str = "") -> Request:
    require_action(user, request, "approve")
    request.pool = locked_pools().get(pk=request.pool_id)
    terms = terms_to_book(request, granted_terms(request, approval))
    require_room(request.pool, terms, replacing=request.amends)
    if old := request.amends:
        _continue_series(old, terms.start)
        record(user, old.request, "replace", to=Status.AMENDED, note=f"Request {request} replaces it.")
    booking = booking_for(request, terms, rate_to_grant(request.pool, terms.start))
    if old and goes_on_with_the_run(request, terms):
        booking.progress_id = old.progress_id
    booking.save()
    own = " An admin approved their own request." if is_own(user, request) else ""
    record(user, request, "approve", reason=approval.reason, note=f"Granted {terms}.{own} {note}".rstrip())
    return request


@transaction.atomic
def cancel(*, user: User, request: Request, reason: str = "") -> Request:
    """Ends a running booking now, with any amendment that was to follow it, or calls off one that has not begun."""
    require_action(user, request, "cancel")
    if request.booking.phase == "scheduled":
        _close(user, request, "cancel", reason, f"Cancelled before it began.{_call_off(user, request)}")
        return request
    series = Series.of(request.booking)
    following = series.scheduled
    save_ends(series.released())
    if following:
        _close(user, following.request, "cancel", "", f"Request {request}, which it was to follow, was released.")
    _close(user, request, "cancel", reason, "Released early.")
    return request


@transaction.atomic
def void(*, user: User, request: Request, reason: str) -> Request:
    """Takes a mistaken booking out of the ledger, past hours too. The history keeps what it held, and why it went."""
    require_action(user, request, "void")
    if not reason.strip():
        raise SpecError.at("reason", "Say why this booking was a mistake.")
    booking = request.booking
    note = f"Voided {Terms.of(booking)}."
    if booking.phase == "scheduled":
        note += _call_off(user, request)
    else:
        save_ends({booking: booking.start})
    _close(user, request, "void", reason, note)
    return request


def _call_off(user: User, request: Request) -> str:
    """Drops a booking that has not begun. If it was to follow a running one, that goes on, and this says so."""
    running = _continue_series(request.booking, None).running
    if running is None:
        return ""
    note = f"Request {request} was called off, so these terms go on: {Terms.of(running)}."
    record(user, running.request, "resume", to=Status.APPROVED, note=note)
    return f" The terms of request {running.request} go on."


def _continue_series(booking: Booking, start: datetime | None) -> Series:
    """Makes way for an amendment from `start`, or for none."""
    if refusal := no_room_to_go_on(booking, start):
        raise refusal
    series = Series.of(booking)
    save_ends(series.continued_from(start))
    return series


def no_room_to_go_on(booking: Booking, until: datetime | None) -> Conflict | None:
    """Why the series' running booking cannot get back the hours that it gave up to an amendment, if it cannot."""
    series = Series.of(booking)
    regained = series.regained(series.continued_from(until))
    if regained is None or series.running is None:
        return None
    room = room_for(booking.pool, regained, replacing=booking)
    if not room["shortfall_gpus"]:
        return None
    cause = f"Request {series.running.request_id} would go on as it was granted, and those GPUs are no longer free."
    return Conflict(f"{cause} {no_room_in_words(booking.pool, regained, room)} Ask for fewer, or release it.", room)


def _close(user: User, request: Request, action: str, reason: str, note: str) -> None:
    request.booking.refresh_from_db(fields=["end"])
    record(user, request, action, reason=reason, note=note)
    for amendment in request.booking.amendments.filter(status__in=UNDECIDED):
        record(user, amendment, "withdraw", note=f"The booking that it amends was {ACTIONS[action].done}.")
