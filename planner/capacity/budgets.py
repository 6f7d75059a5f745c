"""A team's hours and dollars against its budgets. A budget informs the reviewer, and never refuses a request."""

from collections.abc import Iterable
from datetime import datetime

import numpy as np
from typing_extensions import TypedDict

from planner.accounts.models import Team
from planner.capacity.access import named_pools
from planner.capacity.buckets import Buckets
from planner.capacity.ledger.entries import ledger_entries
from planner.capacity.levels import Floats, Level
from planner.capacity.series import Ends
from planner.capacity.terms import Terms, moment
from planner.core.moments import DAY, written
from planner.presentation import words

OPEN_ENDED = 365 * DAY
"""How much of a request with no end is counted against the budget."""
Priced = tuple[Terms, float | None]
"""Terms, and their dollars a GPU-hour."""


class BudgetPeriod(TypedDict):
    start: datetime
    end: datetime
    budget_gpu_hours: float | None
    booked_gpu_hours: float
    unbooked_gpu_hours: float
    """Used outside the team's bookings."""
    asked_gpu_hours: float
    left_gpu_hours: float | None
    """After this request. Negative where it goes over."""
    budget_usd: float | None
    charged_usd: float
    """For the booked and the unbooked hours."""
    asked_usd: float
    left_usd: float | None


def left_of(budget: float | None, *drawn: float) -> float | None:
    return None if budget is None else round(budget - sum(drawn), 6)


def budget_periods(team: Team, wanted: Iterable[Priced], *, ends: Ends) -> list[BudgetPeriod]:
    """The team's budgets in each period that the wanted terms span, once some bookings have the given `ends`.

    It is empty if the team has no budget.
    """
    lasting = [(terms, rate) for terms, rate in wanted if terms.duration_s]
    if (team.budget_gpu_hours is None and team.budget_usd is None) or not lasting:
        return []
    until = max(terms.end or terms.start + OPEN_ENDED for terms, _ in lasting)
    bounds_s = Buckets.over(min(terms.start for terms, _ in lasting), until, team.budget_period).whole_s
    entries = ledger_entries(named_pools([]), {team.pk}, bounds_s)
    spent = entries.groupby("period").sum().reindex(range(len(bounds_s) - 1), fill_value=0)
    booked, charged = spent["booked_gpu_hours"].to_numpy(), spent["charged_usd"].to_numpy()
    for booking, end in ends.items():
        added = _gpu_hours(Terms(booking.gpus, booking.start, end), bounds_s) - _gpu_hours(Terms.of(booking), bounds_s)
        booked, charged = booked + added, charged + added * (booking.usd_per_gpu_hour or 0)
    asked = np.array([_gpu_hours(terms, bounds_s) for terms, _ in lasting])
    cost = np.array([rate or 0 for _, rate in lasting]) @ asked
    figures = np.column_stack(
        [booked.round(6), spent["unbooked_gpu_hours"], asked.sum(axis=0), *np.round([charged, cost], 2)]
    )
    return [
        {
            "start": moment(bounds_s[index]),
            "end": moment(bounds_s[index + 1]),
            "budget_gpu_hours": team.budget_gpu_hours,
            "booked_gpu_hours": booked_hours,
            "unbooked_gpu_hours": unbooked_hours,
            "asked_gpu_hours": asked_hours,
            "left_gpu_hours": left_of(team.budget_gpu_hours, booked_hours, unbooked_hours, asked_hours),
            "budget_usd": team.budget_usd,
            "charged_usd": charged_usd,
            "asked_usd": asked_usd,
            "left_usd": left_of(team.budget_usd, charged_usd, asked_usd),
        }
        for index, (booked_hours, unbooked_hours, asked_hours, charged_usd, asked_usd) in enumerate(figures.tolist())
    ]


def over_budget(team: Team, budget: list[BudgetPeriod]) -> list[str]:
    """For each of the team's budgets, a sentence on the first period in which it is overdrawn."""
    hours = [
        (each, f"{words.exact_hours(-left)} GPU-hours") for each in budget if (left := each["left_gpu_hours"] or 0) < 0
    ]
    dollars = [(each, words.exact_usd(-left)) for each in budget if (left := each["left_usd"] or 0) < 0]
    return [
        f"It puts the team {amount} over budget in the {team.budget_period} from {written(period['start'])}."
        for period, amount in hours[:1] + dollars[:1]
    ]


def _gpu_hours(terms: Terms, bounds_s: Floats) -> Floats:
    return Level.of([terms.interval]).gpu_hours(bounds_s)
