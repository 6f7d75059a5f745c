"""A team's hours and dollars against its budgets. A budget informs the reviewer, and never refuses a request."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from django.db.models import Max
from typing_extensions import TypedDict

from planner.accounts.models import Team
from planner.capacity.access import named_pools
from planner.capacity.buckets import Buckets
from planner.capacity.ledger.entries import ledger_entries
from planner.capacity.levels import Floats, Interval, Level
from planner.capacity.models import Booking
from planner.capacity.series import Ends
from planner.capacity.terms import Terms, moment
from planner.core.moments import DAY, LATEST, written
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


@dataclass(frozen=True)
class Overdraft:
    team: Team
    start: datetime
    """Of the period."""
    unit: str
    """`gpu_hours` or `usd`."""
    budget: float
    drawn: float
    added: float
    """The part of `drawn` that is not yet booked."""

    def __str__(self) -> str:
        write = words.exact_usd if self.unit == "usd" else lambda hours: f"{words.exact_hours(hours)} GPU-hours"
        period = f"the {self.team.budget_period} from {written(self.start)}"
        return (
            f"{self.team.name} is {write(self.drawn - self.budget)} over its budget of {write(self.budget)} in {period}"
        )


def overdrafts(
    teams: Collection[Team], since: datetime, added: Mapping[Team, Sequence[tuple[Interval, float]]] = {}
) -> Iterator[Overdraft]:
    """Each period from that of `since` on in which a team is over a budget, with the ledger read once for them all.

    `added` has GPUs that are not yet booked, each with its dollars a GPU-hour.
    """
    teams = [team for team in teams if (team.budget_gpu_hours, team.budget_usd) != (None, None)]
    if not teams:
        return
    edges = [since, *filter(None, Booking.objects.filter(team__in=teams).aggregate(Max("start"), Max("end")).values())]
    edges += [moment(edge) for own in added.values() for held, _ in own for edge in held[:2] if edge < math.inf]
    until = min(max(edges) + OPEN_ENDED, LATEST)
    periods_s = {name: Buckets.over(since, until, name).whole_s for name in {team.budget_period for team in teams}}
    all_bounds_s = np.unique(np.concatenate(list(periods_s.values())))
    entries = ledger_entries(named_pools([]), [team.pk for team in teams], all_bounds_s).fillna(0)
    entries["gpu_hours"] = entries["booked_gpu_hours"] + entries["unbooked_gpu_hours"]
    for team in teams:
        own, bounds_s = entries[entries["team_id"] == team.pk], periods_s[team.budget_period]
        in_usd = [(start_s, end_s, gpus * usd) for (start_s, end_s, gpus), usd in added.get(team, ())]
        for unit, budget, column, more in (
            ("gpu_hours", team.budget_gpu_hours, "gpu_hours", [held for held, _ in added.get(team, ())]),
            ("usd", team.budget_usd, "charged_usd", in_usd),
        ):
            # A second into each entry, since a histogram's last bin also takes what starts at its end.
            spent = np.histogram(all_bounds_s[own["period"]] + 1, bounds_s, weights=own[column])[0]
            for start_s, before, extra in zip(bounds_s, spent, Level.of(more).gpu_hours(bounds_s), strict=False):
                if budget is not None and (left_of(budget, before, extra) or 0) < 0:
                    yield Overdraft(team, moment(start_s), unit, budget, round(before + extra, 2), round(extra, 2))


def _gpu_hours(terms: Terms, bounds_s: Floats) -> Floats:
    return Level.of([terms.interval]).gpu_hours(bounds_s)
