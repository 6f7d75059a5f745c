"""All that a reviewer needs to decide a request: its workload, its cost, the team's record and the pool's room."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple, cast

from typing_extensions import TypedDict

from costmodel.core.errors import SpecError
from planner.capacity.budgets import BudgetPeriod, budget_periods, over_budget
from planner.capacity.calendar import MAX_NAMED, HeldGpus, Room, as_held, no_room_in_words, pending_requests, room_for
from planner.capacity.contingency import covering_contingency
from planner.capacity.decisions import Grant, granted_terms, no_room_to_go_on, terms_to_book
from planner.capacity.ledger.by_booking import BookingUsage, usage_by_booking
from planner.capacity.models import UNDECIDED, Request
from planner.capacity.rates import cost_usd, rate_to_grant
from planner.capacity.series import Ends, Series
from planner.capacity.stage_order import overtaken, stages_of
from planner.capacity.standing import GRANTED, measured_finding
from planner.capacity.terms import Terms, overlapping
from planner.capacity.workload import check_workload
from planner.capacity.workload.findings import UNCHECKED, WorkloadCheck
from planner.core.moments import DAY, HOUR, now, written
from planner.presentation import words

TRACK_RECORD = 365 * DAY
CONTINGENCY_SLACK = 0.1
"""A contingency this far beyond the one that covers the range is only a round number."""


class TrackRecord(TypedDict):
    """The team's bookings of the last year, over the hours for which usage has been imported."""

    booked_gpu_hours: float
    used_gpu_hours: float
    used_share: float | None


class RequestCheck(WorkloadCheck):
    gpus: int
    """The GPUs, rounded up to whole nodes as they would be booked."""
    start: datetime
    end: datetime | None
    asked_gpu_hours: float | None
    cost_usd: float | None
    """Once it has a booking, of the hours that this really holds."""
    usd_per_hour: float | None
    budget: list[BudgetPeriod]
    track_record: TrackRecord
    room: Room
    competing: list[HeldGpus]
    """The other requests that wait for this pool over any of the same time."""
    concerns: list[str]
    """Reasons to hesitate other than the workload's verdict, as sentences."""


class _Charge(NamedTuple):
    """What a request would add to its team's ledger, and the ends that bookings would have without it."""

    terms: Terms
    usd_per_gpu_hour: float | None
    ends: Ends


def check_request(request: Request, grant: Grant | None = None) -> RequestCheck:
    """Checks a request for its reviewer. With a `grant`, or once it has had one, it is checked on those terms."""
    pool, grant, booked = request.pool, grant or Grant(), _terms_granted(request)
    terms = booked if booked and grant == Grant() else granted_terms(request, grant)
    as_asked = terms == Terms.of(request).in_whole_nodes(pool)
    stored = request.workload if as_asked else request.workload.get(GRANTED) if terms == booked else None
    workload = _completed(stored) if stored else check_workload(request, terms)
    if measured := measured_finding(request, terms):
        workload = workload | {"verdict": measured.verdict, "summary": measured.summary}
    replacing = getattr(request, "booking", request.amends)
    if request.status in UNDECIDED and (terms.end is None or terms.end > now()):
        terms = terms_to_book(request, terms)
    room, charge = room_for(pool, terms, replacing=replacing), _charge(request, terms)
    budget = budget_periods(request.team, [(charge.terms, charge.usd_per_gpu_hour)], ends=charge.ends)
    past = request.team.bookings.filter(overlapping(now() - TRACK_RECORD, now()))
    record = sum(usage_by_booking(list(past)).values(), BookingUsage())
    others = pending_requests([pool]).filter(overlapping(terms.start, terms.end)).exclude(pk=request.pk)

    concerns = [no_room_in_words(pool, terms, room)] if room["shortfall_gpus"] else []
    if request.amends and request.status in UNDECIDED and (no_way := no_room_to_go_on(request.amends, terms.start)):
        concerns.append(str(no_way))
    concerns += over_budget(request.team, budget)
    if request.status in UNDECIDED and terms.start < now() - HOUR:
        concerns.append(f"Its start, {written(terms.start)}, has passed. Grant a later one, or that time is lost.")
    if request.contingency > 1:
        concerns.append(f"Its contingency, {request.contingency:.0%}, is more than the whole of its plan.")
    elif (
        request.whole_run
        and (cover := covering_contingency(workload))
        and request.contingency > cover + CONTINGENCY_SLACK
    ):
        concerns.append(
            f"Its contingency, {request.contingency:.0%}, is on top of a whole run, which already allows for delays. "
            f"{cover:.0%} covers the slow end."
        )
    if record.is_idle:
        concerns.append(f"The team used {words.percent(record.used_share or 0)} of its past bookings.")
    stages, warnings = stages_of([request]), workload["warnings"]
    if stage := stages.get(request.stage_id or 0):
        if fault := stage.fault_of(request, terms):
            warnings = [fault, *warnings]
        if request.status in UNDECIDED and (knock_on := overtaken(stages.values(), stage, terms)):
            concerns.append(knock_on)
    return {
        **workload,
        "warnings": warnings,
        "gpus": terms.gpus,
        "start": terms.start,
        "end": terms.end,
        "asked_gpu_hours": terms.gpu_hours,
        "cost_usd": cost_usd(charge.terms.gpu_hours, charge.usd_per_gpu_hour),
        "usd_per_hour": cost_usd(charge.terms.gpus, charge.usd_per_gpu_hour),
        "budget": budget,
        "track_record": {
            "booked_gpu_hours": record.measured_gpu_hours,
            "used_gpu_hours": record.used_gpu_hours,
            "used_share": record.used_share,
        },
        "room": room,
        "competing": [as_held(other.pk, other) for other in others.select_related("team").order_by("id")[:MAX_NAMED]],
        "concerns": concerns,
    }


def _terms_granted(request: Request) -> Terms | None:
    """An amendment books only the rest of a run, so it is checked from the start that it asked for."""
    if booking := getattr(request, "booking", None):
        start = None if request.amends else booking.start
        with suppress(SpecError):  # The pool's nodes may have changed since.
            return granted_terms(request, Grant(gpus=booking.gpus, start=start, end=booking.granted_end))
    return None


def _completed(stored: Mapping[str, Any]) -> WorkloadCheck:
    """A check that the first release stored lacks the figures of a whole run."""
    return cast(WorkloadCheck, {name: stored.get(name, absent) for name, absent in UNCHECKED.items()})


def _charge(request: Request, terms: Terms) -> _Charge:
    if booking := getattr(request, "booking", None):
        return _Charge(Terms.of(booking), booking.usd_per_gpu_hour, {booking: booking.start})
    ends = Series.of(request.amends).continued_from(terms.start) if request.amends else {}
    return _Charge(terms, rate_to_grant(request.pool, terms.start), ends)
