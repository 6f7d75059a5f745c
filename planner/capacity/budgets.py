"""A team's GPU-hours against its budget. A budget informs the reviewer, and never refuses a request."""

from datetime import datetime

from typing_extensions import TypedDict

from planner.accounts.models import Team
from planner.capacity.buckets import Buckets
from planner.capacity.calendar import booked
from planner.capacity.levels import Level
from planner.capacity.models import Booking
from planner.capacity.terms import Terms, moment, overlapping
from planner.core.moments import DAY

OPEN_ENDED = 365 * DAY
"""How much of a request with no end is counted against the budget."""


class BudgetPeriod(TypedDict):
    start: datetime
    end: datetime
    budget_gpu_hours: float
    booked_gpu_hours: float
    asked_gpu_hours: float
    left_gpu_hours: float
    """After this request. Negative where it goes over."""


def budget_periods(team: Team, terms: Terms, *, replacing: Booking | None = None) -> list[BudgetPeriod]:
    """The team's budget in each period that the terms overlap. Empty if the team has no budget."""
    if team.budget_gpu_hours is None:
        return []
    bounds_s = Buckets.over(terms.start, terms.end or terms.start + OPEN_ENDED, team.budget_period).whole_s
    bookings = team.bookings.filter(overlapping(moment(bounds_s[0]), moment(bounds_s[-1])))
    held = booked(bookings)
    if replacing:
        series = [Terms.of(booking).interval for booking in bookings.filter(series=replacing.series)]
        since_s = terms.start.timestamp() if replacing.phase != "scheduled" else bounds_s[0]
        held -= Level.of((max(start_s, since_s), max(end_s, since_s), gpus) for start_s, end_s, gpus in series)
    figures = zip(
        held.gpu_hours(bounds_s).tolist(), Level.of([terms.interval]).gpu_hours(bounds_s).tolist(), strict=True
    )
    return [
        {
            "start": moment(bounds_s[index]),
            "end": moment(bounds_s[index + 1]),
            "budget_gpu_hours": team.budget_gpu_hours,
            "booked_gpu_hours": booked_hours,
            "asked_gpu_hours": asked_hours,
            "left_gpu_hours": team.budget_gpu_hours - booked_hours - asked_hours,
        }
        for index, (booked_hours, asked_hours) in enumerate(figures)
    ]
