"""A pool over time: what each team has booked, what is asked for on top, and the pool's size."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from costmodel.core.units import DAY_S, HOUR_S
from planner.accounts.access import named_teams
from planner.capacity.calendar import (
    added_gpus,
    booked_by_holder,
    capacity,
    pending_by_holder,
    pending_requests,
    summed,
)
from planner.capacity.levels import ZERO_GPUS, Floats, Level
from planner.capacity.models import UNDECIDED, Booking, Pool, Request
from planner.capacity.terms import Terms, overlapping
from planner.core.moments import DAY, midnight, now
from planner.presentation import words
from planner.presentation.summary import Row, Section
from web.capacity.timeline_chart import OTHER_TEAMS, PROPOSED, TEAM_COLOURS, THIS, WAITING, Band, Steps, draw_timeline
from web.charts import Chart

MAX_STEPS = 400
"""Beyond this many changes, the chart shows averages over equal steps."""
REQUEST_MARGIN, OPEN_ENDED_SPAN = 14 * DAY, 90 * DAY


@dataclass(frozen=True)
class Timeline:
    start: datetime
    end: datetime
    size: Level
    booked: dict[Band, Level]
    asked: dict[Band, Level]

    def steps(self) -> Steps:
        levels, start_s, end_s = self.booked | self.asked, self.start.timestamp(), self.end.timestamp()
        edges_s = np.concatenate([level.edges_s for level in (self.size, *levels.values())])
        bounds_s = np.unique(np.append(edges_s, end_s).clip(start_s, end_s))
        if len(bounds_s) > MAX_STEPS:
            bounds_s = np.linspace(start_s, end_s, MAX_STEPS).round()

        def mean(level: Level) -> Floats:
            return (level.gpu_hours(bounds_s) * HOUR_S / np.diff(bounds_s)).round()

        bands = {band: gpus for band, level in levels.items() if (gpus := mean(level)).any()}
        booked, asked = (mean(sum(part.values(), ZERO_GPUS)) for part in (self.booked, self.asked))
        return Steps(bounds_s, bands, mean(self.size), booked, asked)

    def chart(self, title: str, description: str, *, height: int = 300, used: Sequence[Level] = ()) -> Chart:
        steps = self.steps()
        columns = ["From", "Size", "Booked", "Asked for", "Free"]
        rows = [Row([each["From"], *(words.whole(each[name]) for name in columns[1:])]) for each in steps.records()]
        return Chart(title, description, draw_timeline(steps, used), Section(title, columns, rows), height)


def timelines(pools: Sequence[Pool], start: datetime, end: datetime, *, exclude_id: int = 0) -> list[Timeline]:
    """A timeline for each pool. The request whose id is `exclude_id` does not count as waiting."""
    window = overlapping(start, end)
    booked = booked_by_holder(Booking.objects.filter(window, pool__in=pools))
    pending = pending_by_holder(pending_requests(pools).filter(window).exclude(pk=exclude_id))
    hours = Counter[int]()
    for holder, intervals in booked.items():
        hours[holder.team_id] += int(Level.of(intervals).gpu_hours(np.array([start.timestamp(), end.timestamp()]))[0])
    bands = _team_bands(hours)
    return [
        Timeline(
            start,
            end,
            capacity(pool),
            {band: summed(booked, {pool.pk}, team_ids) for band, team_ids in bands.items()},
            {WAITING: summed(pending, {pool.pk})},
        )
        for pool in pools
    ]


def _team_bands(hours: Counter[int]) -> dict[Band, set[int]]:
    """The chart's bands with their teams' ids. A team keeps its colour on every page, unless there are too few colours.

    Then the teams with the most hours get them, and the rest share a band.
    """
    teams = named_teams([])
    if len(teams) > len(TEAM_COLOURS):
        largest = {team_id for team_id, _ in hours.most_common(len(TEAM_COLOURS))}
        teams = [team for team in teams if team.pk in largest]
    names = Counter([*(team.name for team in teams), OTHER_TEAMS.label, WAITING.label, THIS.label, PROPOSED.label])
    bands = {
        Band(team.name if names[team.name] == 1 else f"{team.name} ({team.slug})", colour): {team.pk}
        for team, colour in zip(teams, TEAM_COLOURS, strict=False)
    }
    return bands | {OTHER_TEAMS: set(hours) - {team.pk for team in teams}}


def request_timeline(asked: Request, terms: Terms) -> Chart:
    """The chart of a request's pool. An undecided request is stacked on the bookings, to show whether it fits."""
    start = midnight(terms.start - REQUEST_MARGIN)
    end = midnight((terms.end or max(terms.start, now()) + OPEN_ENDED_SPAN) + 2 * REQUEST_MARGIN)
    (timeline,) = timelines([asked.pool], start, end, exclude_id=asked.pk)
    if asked.status not in UNDECIDED:
        return timeline.chart(f"{asked.pool.name} around that time", "GPUs booked by each team, and the pool’s size.")
    added = added_gpus(asked, terms)
    description = "This request on top of the bookings. Whatever rises above the pool’s size does not fit."
    return replace(timeline, asked={THIS: added} | timeline.asked).chart("On the calendar", description, height=290)


def daily(times: Sequence[datetime], gpu_hours: Sequence[float]) -> Level:
    """The mean GPUs of each day."""
    days = zip(times, gpu_hours, strict=True)
    return Level.of((day.timestamp(), day.timestamp() + DAY_S, hours * HOUR_S / DAY_S) for day, hours in days)
