"""A request's verdict as it stands. Once its run has reported, the measured speed counts for more than the plan's."""

from datetime import datetime
from typing import NamedTuple

from planner.capacity.models import UNDECIDED, Progress, Request, Status
from planner.capacity.terms import Terms
from planner.capacity.workload.findings import Verdict
from planner.core.moments import DAY, written
from planner.presentation import words


class Finding(NamedTuple):
    verdict: Verdict
    summary: str
    is_measured: bool = False


def finding(request: Request) -> Finding:
    return measured_finding(request) or Finding(request.workload["verdict"], request.workload["summary"])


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
