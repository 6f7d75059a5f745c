"""Reads a pool's queue and calendar as the schedule takes them, in a fixed number of queries."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from planner.capacity.access import review_queue
from planner.capacity.allocation.schedule import Amendment, Ask, Size, Standing, share_gpu_hours
from planner.capacity.calendar import capacity
from planner.capacity.levels import Level
from planner.capacity.models import Booking, Pool, Priority, Request, Status
from planner.capacity.series import Series
from planner.capacity.stage_order import FiledStage, stages_of
from planner.capacity.terms import Terms, interval, overlapping
from planner.capacity.workload.scaling import smaller_sizes
from planner.core.moments import DAY, midnight, next_hour, now

RECENT = 30 * DAY
"""A team's share is all that it has booked in the pool from this long ago on."""
BY_CHOICE = "Left out by the reviewer."


@dataclass(frozen=True)
class Queue:
    pool: Pool
    at: datetime
    requests: dict[int, Request]
    """By id, in the order of the review queue."""
    bookings: list[Booking]
    stages: dict[int, FiledStage]

    @classmethod
    def of(cls, pool: Pool) -> "Queue":
        at, requests = now(), {request.pk: request for request in review_queue().filter(pool=pool)}
        bookings = list(pool.bookings.filter(overlapping(midnight(at) - RECENT)))
        return cls(pool, at, requests, bookings, stages_of(requests.values()))

    @property
    def standing(self) -> Standing:
        shares, since = defaultdict[int, float](float), midnight(self.at) - RECENT
        for each in self.bookings:
            shares[each.team_id] += share_gpu_hours([interval(max(each.start, since), each.end, each.gpus)])
        free = capacity(self.pool) - Level.of(Terms.of(each).interval for each in self.bookings)
        weights = {request.team_id: request.team.weight for request in self.requests.values()}
        return Standing(free, shares, weights, _headroom(self.stages))

    def asks(self, leave_out: Collection[int]) -> list[Ask]:
        asks = map(self._ask, self.requests.values())
        return [replace(ask, barred=BY_CHOICE) if ask.request in leave_out else ask for ask in asks]

    def _ask(self, request: Request) -> Ask:
        terms = Terms.of(request).in_whole_nodes(self.pool)
        start = terms.start if request.amends or terms.start >= self.at else next_hour(self.at)
        sizes = [Size(terms.gpus, terms.duration_s), *(Size(*each) for each in smaller_sizes(request).items())]
        ask = Ask(request.pk, request.team_id, Priority.values.index(request.priority), start.timestamp(), sizes)
        if request.workload["verdict"] == "does_not_fit":
            return replace(ask, barred=request.workload["summary"])
        if request.amends:
            if terms.end and terms.end <= self.at:
                return replace(ask, barred="This amendment's end has passed.")
            ask = replace(ask, amendment=_amendment(Series(self._series[request.amends.series], self.at), terms))
        return self._in_its_project(ask, self.stages[request.stage_id]) if request.stage_id else ask

    @cached_property
    def _series(self) -> dict[int, list[Booking]]:
        series = defaultdict(list)
        for booking in self.bookings:
            series[booking.series].append(booking)
        return series

    def _in_its_project(self, ask: Ask, stage: FiledStage) -> Ask:
        booked_next = (each.bookings[0] for each in self.stages.values() if stage in each.after and each.bookings)
        end_by_s = min((each.start.timestamp() for each in booked_next if each.start > self.at), default=math.inf)
        ask = replace(ask, project=stage.stage.project_id, end_by_s=end_by_s)
        if stage.bookings and stage.bookings[0].start <= self.at:
            return ask
        for before in stage.after:
            if obstacle := self._obstacle(before):
                return replace(ask, barred=f"It must follow the stage {before}, which {obstacle}.")
            ask = replace(ask, after=[*ask.after, *(each.pk for each in before.requests if each.pk in self.requests)])
            if before.bookings and before.terms and (end_s := before.terms.interval[1]) > ask.start_s:
                if ask.amendment:
                    return replace(ask, barred=f"It would start before the stage {before} ends.")
                ask = replace(ask, start_s=end_s)
        return ask

    def _obstacle(self, before: FiledStage) -> str | None:
        """Why no start can yet be given to what follows this stage."""
        if before.stopped or before.request is None or before.terms is None:
            return before.stopped
        if before.terms.end is None:
            return "has no end"
        if before.bookings or before.request.pk in self.requests:
            return None
        if before.request.status == Status.SUBMITTED:
            return f"waits in the pool {before.request.pool}. Decide that one first"
        return "is not submitted"


def _amendment(series: Series, terms: Terms) -> Amendment:
    if series.has_begun:
        terms = replace(terms, start=max(terms.start, series.at))
    ends = series.continued_from(terms.start)
    kept = [interval(each.start, ends.get(each, each.end), each.gpus) for each in series.bookings]
    needs = [each.interval for each in (terms, series.regained(ends)) if each]
    return Amendment([Terms.of(each).interval for each in series.bookings], [*kept, terms.interval], needs)


def _headroom(stages: Mapping[int, FiledStage]) -> dict[int, Level]:
    headroom: dict[int, Level] = {}
    for each in stages.values():
        if cap := each.stage.project.max_gpus:
            left = headroom.get(each.stage.project_id) or Level.of([(-math.inf, math.inf, cap)])
            headroom[each.stage.project_id] = left - Level.of(Terms.of(booking).interval for booking in each.bookings)
    return headroom
