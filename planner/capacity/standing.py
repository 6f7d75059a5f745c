"""A request's verdict as it stands.

Once it is approved, that is the verdict of what was granted. Once its run has reported, the measured speed counts for
more than the plan's.
"""

from datetime import datetime
from typing import NamedTuple

from planner.capacity.models import UNDECIDED, Progress, Request, Status
from planner.capacity.terms import Terms, gpus_in_words
from planner.capacity.workload.findings import Verdict, WorkloadCheck
from planner.capacity.workload.scaling import smaller_sizes
from planner.core.moments import DAY, written
from planner.presentation import words

GRANTED = "granted"
"""The key in a request's `workload` that holds the check of its grant, where that is not what was asked for."""


class Finding(NamedTuple):
    verdict: Verdict
    summary: str
    is_measured: bool = False
    is_of_other_terms: bool = False
    """Whether it judges a grant that is not what was asked for."""


def finding(request: Request) -> Finding:
    as_asked = Finding(request.workload["verdict"], request.workload["summary"])
    return measured_finding(request) or _grant_finding(request) or as_asked


def stored_check(request: Request) -> WorkloadCheck:
    """The check of the grant, if one was stored, or else of what was asked for."""
    check: WorkloadCheck = request.workload.get(GRANTED, request.workload)
    return check


def is_resized(request: Request, terms: Terms) -> bool:
    """Whether these terms would have another verdict than the request's own. A later start alone changes nothing."""
    is_run = request.workload["planned_days"] is not None
    has_other_length = is_run and terms.duration_s != Terms.of(request).duration_s
    return request.plan_id is not None and (terms.gpus < request.gpus or has_other_length)


def _grant_finding(request: Request) -> Finding | None:
    """For a request that was granted other terms. It needs no search, since lists show it."""
    if request.status in UNDECIDED or not hasattr(request, "booking"):
        return None
    booking, check = request.booking, request.workload.get(GRANTED)
    lead = f"Granted {gpus_in_words(booking.gpus)}, on other terms than were asked for."
    if check:
        return Finding(check["verdict"], f"{lead} {check['summary']}", is_of_other_terms=True)
    # An amendment books only the rest of its window.
    granted = Terms(booking.gpus, booking.start, booking.granted_end)
    if not is_resized(request, Terms(booking.gpus, request.start, request.end) if request.amends_id else granted):
        return None
    if smaller_sizes(request).get(granted.gpus) == granted.duration_s:  # As the allocation of a queue grants them.
        summary = f"{lead} It has as long on them as keeps the margin over its plan that it asked for."
        return Finding(request.workload["verdict"], summary, is_of_other_terms=True)
    return Finding("unchecked", f"{lead} Its own page checks them.", is_of_other_terms=True)


def measured_finding(request: Request, terms: Terms | None = None) -> Finding | None:
    """For a booking whose run has reported, and for an amendment that only moves such a booking's end.

    `terms`, if given, replace the amendment's own.
    """
    if request.status == Status.APPROVED and (progress := request.booking.progress):
        end, is_slow = request.booking.end, progress.figures["is_slow"]
        on_track: Verdict = "matches" if request.plan_id else "unchecked"
        verdict: Verdict = "too_little" if overruns(progress, end) else "tight" if is_slow else on_track
        return Finding(verdict, in_words(progress, end), is_measured=True)
    terms = terms or Terms.of(request)
    progress = request.amends.progress if request.amends and request.status in UNDECIDED else None
    if progress is None or terms.end is None or not goes_on_with_the_run(request, terms):
        return None
    has_too_long = terms.end - progress.projected_end > max(progress.projected_end - progress.at, DAY)
    verdict = "too_little" if overruns(progress, terms.end) else "too_much" if has_too_long else "matches"
    return Finding(verdict, in_words(progress, terms.end, "this amendment"), is_measured=True)


def goes_on_with_the_run(amendment: Request, terms: Terms) -> bool:
    """Whether it keeps its booking's GPUs and plan, so that what the run has reported still holds."""
    old = amendment.amends
    return old is not None and (old.gpus, old.request.plan_id) == (terms.gpus, amendment.plan_id)


def overruns(progress: Progress, end: datetime | None) -> bool:
    return end is not None and progress.projected_end > end


def in_words(progress: Progress, end: datetime | None, booking: str = "its booking") -> str:
    speed, ends = progress.figures["speed"], f"should end on {written(progress.projected_end)}"
    if progress.figures["done_share"] == 1 and progress.projected_end <= progress.at:
        ends = f"was done by {written(progress.projected_end)}"
    if end is not None:
        side = "after" if overruns(progress, end) else "before"
        ends += f", {words.days(abs(end - progress.projected_end) / DAY)} {side} {booking} does"
    return f"The run {ends}." if speed is None else f"The run goes at {speed:.0%} of its planned speed, and {ends}."
