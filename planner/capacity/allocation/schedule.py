"""Conservative backfill, in the order of priority and weighted fair share. Times are seconds since 1970.

Each request in turn takes the earliest end that the bookings and the earlier grants leave it, and is never moved
again. So a later one may fill a gap, and delays nobody. As in Kueue, the teams are ranked again after each grant.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from costmodel.core.units import HOUR_S
from planner.capacity.budgets import OPEN_ENDED
from planner.capacity.levels import Interval, Level
from planner.core.moments import LATEST


class Size(NamedTuple):
    gpus: int
    duration_s: float


@dataclass(frozen=True)
class Amendment:
    """What granting an amendment as it was asked does to its series of bookings."""

    before: list[Interval]
    after: list[Interval]
    needs: list[Interval]
    """Those of `after` for which there must be room, with the series' own GPUs counted as free."""

    @property
    def added(self) -> list[Interval]:
        return [*self.after, *((start_s, end_s, -gpus) for start_s, end_s, gpus in self.before)]

    @property
    def only_gives_back(self) -> bool:
        return not (Level.of(self.added).gpus > 0).any()


@dataclass(frozen=True, eq=False)
class Ask:
    """A waiting request."""

    request: int
    team: int
    priority: int
    """Higher goes first."""
    start_s: float
    """The earliest that it may start."""
    sizes: Sequence[Size]
    """As asked, and then the smaller ones that would do."""
    after: Sequence[int] = ()
    """The requests in the queue that must end first."""
    end_by_s: float = math.inf
    project: int | None = None
    amendment: Amendment | None = None
    barred: str = ""
    """Why it is not to be placed, if it is not."""


@dataclass(frozen=True)
class Standing:
    """What is settled before the queue is placed."""

    free: Level
    shares: Mapping[int, float]
    """Each team's GPU-hours."""
    weights: Mapping[int, float]
    headroom: Mapping[int, Level] = field(default_factory=dict)
    """For a project with `max_gpus`, what its bookings leave of that."""


class Slot(NamedTuple):
    start_s: float
    end_s: float
    gpus: int


@dataclass(frozen=True)
class Placed:
    """What became of an ask, with all that it takes to say why."""

    ask: Ask
    priority: int
    """Its own, or that of a later stage that waits for it."""
    shares: Mapping[int, float]
    """Each team's share over its weight, when its turn came."""
    slot: Slot | None = None
    ready_s: float = math.inf
    """When it could start, if there were room."""
    waits_for: int | None = None
    """The request before it in its project that sets `ready_s`, or that was left out."""
    as_asked: Slot | None = None
    """The earliest slot of the size that it asked for."""
    is_capped: bool = False
    """Whether its project's `max_gpus`, not the pool, keeps that size waiting."""

    @property
    def added(self) -> list[Interval]:
        if self.slot is None:
            return []
        return self.ask.amendment.added if self.ask.amendment else [self.slot]


def schedule(asks: Sequence[Ask], standing: Standing) -> list[Placed]:
    """Each ask's outcome, in the order of their turns. A full tie goes to the one that is first in `asks`."""
    free, headroom, shares = standing.free, dict(standing.headroom), defaultdict(float, standing.shares)
    priorities, placed = _inherited_priorities(asks), dict[int, Placed]()
    # An amendment that only gives GPUs back costs nobody anything, and makes room for the rest.
    tiers = {ask: (not (ask.amendment and ask.amendment.only_gives_back), -priorities[ask.request]) for ask in asks}
    waiting = list(asks)
    while waiting:
        over_weight = {team: round(shares[team] / weight, 6) for team, weight in standing.weights.items()}
        ready = (ask for ask in waiting if all(each in placed for each in ask.after))
        ask = min(ready, key=lambda ask: (tiers[ask], over_weight[ask.team], -standing.weights[ask.team]))
        waiting.remove(ask)
        turn = Placed(ask, priorities[ask.request], over_weight)
        outcome = placed[ask.request] = _place(turn, [placed[each] for each in ask.after], free, headroom)
        taken = Level.of(outcome.added)
        free -= taken
        if ask.project in headroom:
            headroom[ask.project] -= taken
        shares[ask.team] += max(share_gpu_hours(outcome.added), 0)
    return list(placed.values())


def share_gpu_hours(held: Iterable[Interval]) -> float:
    """What some GPUs add to their team's share. Those with no end count for a year."""
    lengths_s = ((gpus, end_s - start_s) for start_s, end_s, gpus in held)
    return sum(gpus * (OPEN_ENDED.total_seconds() if each == math.inf else each) for gpus, each in lengths_s) / HOUR_S


def _inherited_priorities(asks: Sequence[Ask]) -> dict[int, int]:
    """A stage is as urgent as any that waits for it."""
    by_request, priorities = {ask.request: ask for ask in asks}, {ask.request: ask.priority for ask in asks}
    raised = [ask for ask in asks if not ask.barred]
    while raised:
        ask = raised.pop()
        for earlier in ask.after:
            if priorities[earlier] < priorities[ask.request]:
                priorities[earlier] = priorities[ask.request]
                raised.append(by_request[earlier])
    return priorities


def _place(turn: Placed, earlier: list[Placed], free: Level, headroom: Mapping[int, Level]) -> Placed:
    ask = turn.ask
    # A stage whose amendment is left out still has its booking, whose end is in `start_s`.
    ends = [
        (each.slot.end_s if each.slot else math.inf, each) for each in earlier if each.slot or not each.ask.amendment
    ]
    last_s, last = max(ends, key=lambda end: end[0], default=(-math.inf, None))
    ready_s, waits_for = (last_s, last.ask.request) if last and last_s > ask.start_s else (ask.start_s, None)
    turn = replace(turn, ready_s=ready_s, waits_for=waits_for)
    if ask.barred or ready_s == math.inf:
        return turn
    if ask.amendment:
        as_asked = _amended(ask, ask.amendment, free)
        fits = as_asked and waits_for is None and as_asked.end_s <= ask.end_by_s
        return replace(turn, as_asked=as_asked, slot=as_asked if fits else None)
    room = free.at_most(cap) if (cap := headroom.get(ask.project or 0)) else free
    as_asked = _earliest(room, ask.sizes[0], ready_s)
    slots = [as_asked]
    if as_asked is None or as_asked.start_s > ready_s:
        slots += [_earliest(room, size, ready_s) for size in ask.sizes[1:]]
    in_time = (slot for slot in slots if slot and slot.end_s <= ask.end_by_s)
    return replace(
        turn,
        slot=min(in_time, key=lambda slot: (slot.end_s, -slot.gpus), default=None),
        as_asked=as_asked,
        is_capped=room is not free and as_asked != _earliest(free, ask.sizes[0], ready_s),
    )


def _earliest(room: Level, size: Size, since_s: float) -> Slot | None:
    start_s = room.earliest_start(size.gpus, size.duration_s, since_s)
    if start_s is None or LATEST.timestamp() <= start_s + size.duration_s < math.inf:
        return None
    return Slot(start_s, start_s + size.duration_s, size.gpus)


def _amended(ask: Ask, amendment: Amendment, free: Level) -> Slot | None:
    """An amendment is never moved, since its team would then lose the hours that it has."""
    room = free + Level.of(amendment.before)
    if any(room.least(start_s, end_s) < gpus for start_s, end_s, gpus in amendment.needs):
        return None
    return Slot(ask.start_s, ask.start_s + ask.sizes[0].duration_s, ask.sizes[0].gpus)
