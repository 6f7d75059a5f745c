"""Submitting, approving, rejecting and cancelling a request, which comes from `access_request(to_change=True)`."""

from datetime import datetime

from django.db import transaction

from costmodel.core.documents import Document, Text
from costmodel.core.errors import SpecError
from costmodel.hardware.datasheet import Devices
from planner.accounts.models import User
from planner.capacity.access import locked_pools
from planner.capacity.calendar import require_room
from planner.capacity.life_cycle import is_own, record, require_action
from planner.capacity.models import UNDECIDED, Booking, Request, Status
from planner.capacity.terms import Terms, overlapping, require_order
from planner.core.errors import Conflict
from planner.core.moments import Moment, now, written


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
    """The terms that a reviewer's grant gives. They may be smaller, shorter or later than asked for, never more."""
    asked = Terms.of(request).in_whole_nodes(request.pool)
    gpus, start = grant.gpus or asked.gpus, grant.start or asked.start
    if gpus > asked.gpus:
        raise SpecError.at("gpus", f"Grant at most the {asked.gpus:,} that were asked for.")
    if start < asked.start:
        raise SpecError.at("start", f"Grant it no earlier than it was asked for, {written(asked.start)}.")
    require_order(start, grant.end)
    terms = Terms(gpus, start, grant.end) if grant.end else Terms.lasting(gpus, start.timestamp(), asked.duration_s)
    if terms.duration_s > asked.duration_s:
        raise SpecError.at("end", "Grant it for no longer than was asked for.")
    return terms.in_whole_nodes(request.pool)


def terms_to_book(request: Request, terms: Terms) -> Terms:
    """The part of the terms to book. Amending a booking that has begun cannot change its past, so starts from now."""
    if request.amends is None or not _has_begun(request.amends.series):
        return terms
    if terms.end is not None and terms.end <= now():
        raise Conflict(f"This amendment ended on {written(terms.end)}. To stop a booking now, release it.")
    return Terms(terms.gpus, max(terms.start, now()), terms.end)


def booking_for(request: Request, terms: Terms) -> Booking:
    series = request.amends.series if request.amends else request.pk
    holder = {"pool_id": request.pool_id, "team_id": request.team_id}
    return Booking(request=request, series=series, granted_end=terms.end, **holder, **vars(terms))


@transaction.atomic
def approve(*, user: User, request: Request, approval: Approval) -> Request:
    require_action(user, request, "approve")
    request.pool = locked_pools().get(pk=request.pool_id)
    terms = terms_to_book(request, granted_terms(request, approval))
    require_room(request.pool, terms, replacing=request.amends)
    if old := request.amends:
        _end_series(old.series, terms.start if _has_begun(old.series) else None)
        record(user, old.request, "replace", to=Status.AMENDED, note=f"Request {request} replaces it.")
    booking_for(request, terms).save()
    own = " An admin approved their own request." if is_own(user, request) else ""
    record(user, request, "approve", reason=approval.reason, note=f"Granted {terms}.{own}")
    return request


@transaction.atomic
def cancel(*, user: User, request: Request, reason: str = "") -> Request:
    """Cancels an approved request. Its booking ends now, and its past hours stay."""
    require_action(user, request, "cancel")
    booking = request.booking
    note = "Released early." if _has_begun(booking.series) else "Cancelled before it began."
    _end_series(booking.series, now())
    booking.refresh_from_db(fields=["end"])
    record(user, request, "cancel", reason=reason, note=note)
    for amendment in booking.amendments.filter(status__in=UNDECIDED):
        record(user, amendment, "withdraw", note="The booking that it amends was cancelled.")
    return request


def _has_begun(series: int) -> bool:
    return Booking.objects.filter(overlapping(None), series=series, start__lte=now()).exists()


def _end_series(series: int, at: datetime | None) -> None:
    """Ends a series of bookings at `at`. With None, each ends at its own start, and so holds nothing."""
    for booking in Booking.objects.filter(overlapping(at), series=series):
        booking.end = max(booking.start, at or booking.start)
        booking.save(update_fields=["end"])
