"""What a pool has, what is booked and what is asked for, and whether there is room for more."""

import math
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import FloatField, Func, QuerySet
from typing_extensions import TypedDict

from costmodel.core.errors import listed
from planner.capacity.access import readable_pools
from planner.capacity.levels import Interval, Level
from planner.capacity.models import Booking, Pool, Request, Status
from planner.capacity.terms import Terms, gpus_in_words, moment, overlapping
from planner.core.errors import Conflict
from planner.core.moments import LATEST, now, written

MAX_NAMED = 50


class Holder(NamedTuple):
    """The pool and team that a booking or request belongs to."""

    pool_id: int
    team_id: int


class HeldGpus(TypedDict):
    """A booking, or a request that waits for a decision."""

    request: int
    team: str
    gpus: int
    start: datetime
    end: datetime | None


class FreeWindow(TypedDict):
    start: datetime
    end: datetime | None


class Room(TypedDict):
    free_gpus: int
    """The fewest that are free at any time in the window."""
    shortfall_gpus: int
    short_from: datetime | None
    in_the_way: list[HeldGpus]
    """The bookings that run while the pool is short, largest first."""
    earliest_fit: FreeWindow | None
    """If there is a shortfall, the first window of that size and length that is free."""


class EpochSeconds(Func):
    """A datetime column as Unix seconds. The database computes these far quicker than Python makes datetimes."""

    template = "date_part('epoch', %(expressions)s)"
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, template="round((julianday(%(expressions)s) - 2440587.5) * 86400)")


def capacity(pool: Pool) -> Level:
    """The pool's size over time, with its size changes."""
    changes = [Terms.of(change).interval for change in pool.size_changes.all()]
    return Level.of([(-math.inf, math.inf, pool.gpus), *changes])


def booked(bookings: QuerySet[Booking]) -> Level:
    return summed(booked_by_holder(bookings), None)


def booked_by_holder(bookings: QuerySet[Booking]) -> dict[Holder, list[Interval]]:
    held = defaultdict(list)
    rows = bookings.order_by().values_list("pool", "team", EpochSeconds("start"), EpochSeconds("end"), "gpus")
    for pool_id, team_id, start_s, end_s, gpus in rows:
        held[Holder(pool_id, team_id)].append((start_s, end_s or math.inf, gpus))
    return held


def summed(held: dict[Holder, list[Interval]], pool_ids: set[int] | None, team_ids: set[int] | None = None) -> Level:
    """The total GPUs over time of the given pools and teams. None selects all of them."""
    return Level.of(
        each
        for holder, intervals in held.items()
        if (pool_ids is None or holder.pool_id in pool_ids) and (team_ids is None or holder.team_id in team_ids)
        for each in intervals
    )


def shortfalls(bookings: Collection[Booking]) -> dict[int, int]:
    """By booking id, the most GPUs that its pool lacks in the rest of it, which happens only if the pool shrinks."""
    pools, at_s = list(readable_pools()), now().timestamp()
    held = booked_by_holder(Booking.objects.filter(overlapping(now()), pool__in={each.pool_id for each in bookings}))
    lack = {pool.pk: (summed(held, {pool.pk}) - capacity(pool)).at_least(0) for pool in pools}
    short = dict.fromkeys((booking.pk for booking in bookings), 0)
    for booking in bookings:
        start_s, end_s, _ = Terms.of(booking).interval
        if max(start_s, at_s) < end_s and lack[booking.pool_id].gpus.any():
            short[booking.pk] = int(lack[booking.pool_id].peak(max(start_s, at_s), end_s))
    return short


def pending_requests(pools: Collection[Pool]) -> QuerySet[Request]:
    return Request.objects.filter(pool__in=pools, status=Status.SUBMITTED)


def pending_by_holder(requests: QuerySet[Request]) -> dict[Holder, list[Interval]]:
    """The GPUs that these requests would add to the bookings, by pool and team."""
    rows = list(requests.select_related("pool", "amends").defer("workload"))
    series = _held_by_series(requests)
    wanted: dict[Holder, list[Interval]] = defaultdict(list)
    for request in rows:
        terms = Terms.of(request).in_whole_nodes(request.pool)
        held = series[request.amends.series] if request.amends else []
        wanted[Holder(request.pool_id, request.team_id)] += _added_intervals(terms, held)
    return wanted


def unmet_demand(pool: Pool, held: dict[Holder, list[Interval]], pending: dict[Holder, list[Interval]]) -> Level:
    """The GPUs by which the bookings and the waiting requests exceed the pool."""
    return (summed(held, {pool.pk}) + summed(pending, {pool.pk}) - capacity(pool)).at_least(0)


def added_gpus(request: Request, terms: Terms) -> Level:
    """The GPUs that granting the request on these terms would add to the bookings."""
    series = Booking.objects.filter(series=request.amends.series) if request.amends else ()
    return Level.of(_added_intervals(terms, [Terms.of(booking).interval for booking in series]))


def _added_intervals(terms: Terms, held: list[Interval]) -> list[Interval]:
    """An amendment adds only what its series of bookings, `held`, lacks: the terms, less each overlap with it."""
    start_s, end_s, gpus = terms.interval
    overlaps = [(max(start_s, since_s), min(end_s, until_s), -min(gpus, has)) for since_s, until_s, has in held]
    return [terms.interval, *(overlap for overlap in overlaps if overlap[0] < overlap[1])]


def free(pool: Pool, since: datetime, *, replacing: Booking | None = None) -> Level:
    """The pool's unbooked GPUs over time. Only the part from `since` on is valid."""
    return capacity(pool) - booked(_other_bookings(pool, replacing).filter(overlapping(since)))


def free_by_pool(pools: Collection[Pool], since: datetime) -> dict[Pool, Level]:
    """The same for many pools, in one query."""
    held = booked_by_holder(Booking.objects.filter(overlapping(since), pool__in=pools))
    return {pool: capacity(pool) - summed(held, {pool.pk}) for pool in pools}


def room_for(pool: Pool, terms: Terms, *, replacing: Booking | None = None) -> Room:
    """Whether the terms fit in the pool and, if not, what is in the way and when they would.

    It tests the peak: summing all that overlaps would refuse good requests, and comparing hours would admit bad ones.
    """
    level = free(pool, terms.start, replacing=replacing)
    start_s, end_s, gpus = terms.interval
    free_gpus = _least(level, terms)
    room: Room = {
        "free_gpus": max(free_gpus, 0),
        "shortfall_gpus": max(terms.gpus - free_gpus, 0),
        "short_from": None,
        "in_the_way": [],
        "earliest_fit": None,
    }
    if not room["shortfall_gpus"]:
        return room
    room["short_from"] = moment(level.first_below(gpus, start_s) or start_s)
    for booking in _other_bookings(pool, replacing).filter(overlapping(terms.start, terms.end)).select_related("team"):
        since_s, until_s, _ = Terms.of(booking).interval
        short_s = level.first_below(gpus, max(since_s, start_s))
        if short_s is not None and short_s < min(until_s, end_s):
            room["in_the_way"].append(as_held(booking.request_id, booking))
    room["in_the_way"] = sorted(room["in_the_way"], key=lambda held: -held["gpus"])[:MAX_NAMED]
    fit_s = level.earliest_window(gpus, terms.duration_s, max(start_s, now().timestamp()))
    if fit_s is not None and (terms.end is None or fit_s + terms.duration_s < LATEST.timestamp()):
        fit = Terms.lasting(terms.gpus, fit_s, terms.duration_s)
        room["earliest_fit"] = {"start": fit.start, "end": fit.end}
    return room


def shortfalls_if_granted(requests: Collection[Request]) -> dict[int, int]:
    """By request id, the most GPUs that its pool lacks for the rest of its window. One that is over is left out."""
    at = now()
    pools = readable_pools().filter(pk__in={request.pool_id for request in requests})
    levels = {pool.pk: level for pool, level in free_by_pool(list(pools), at).items()}
    replaced = _held_by_series(Request.objects.filter(pk__in=[each.pk for each in requests]))
    short = {}
    for request in requests:
        if request.end is None or request.end > at:
            terms = Terms(request.gpus, max(request.start, at), request.end).in_whole_nodes(request.pool)
            level = levels[request.pool_id] + Level.of(replaced[request.amends.series] if request.amends else [])
            short[request.pk] = max(terms.gpus - _least(level, terms), 0)
    return short


def _least(level: Level, terms: Terms) -> int:
    return int(level.least(*terms.interval[:2]))


def _held_by_series(requests: QuerySet[Request]) -> dict[int, list[Interval]]:
    """What each series that these requests amend holds."""
    held = defaultdict(list)
    for booking in Booking.objects.filter(series__in=requests.values("amends__series")):
        held[booking.series].append(Terms.of(booking).interval)
    return held


def require_room(pool: Pool, terms: Terms, *, replacing: Booking | None = None) -> None:
    """Raises `Conflict` if the terms do not fit. Call it under the pool's lock."""
    room = room_for(pool, terms, replacing=replacing)
    if room["shortfall_gpus"]:
        raise Conflict(no_room_in_words(pool, terms, room), room)


def no_room_in_words(pool: Pool, terms: Terms, room: Room) -> str:
    since, fit = written(room["short_from"] or terms.start), room["earliest_fit"]
    named = [
        f"request {held['request']} ({held['team']}, {gpus_in_words(held['gpus'])})" for held in room["in_the_way"]
    ]
    sentences = [
        f"The pool {pool} is short of the {terms.gpus:,} GPUs by up to {room['shortfall_gpus']:,}, from {since}.",
        f"In the way: {listed(named, most=5)}." if named else "",
        f"The earliest fit starts {written(fit['start'])}." if fit else "No later window fits either.",
    ]
    return " ".join(filter(None, sentences))


def as_held(request_id: int, row: Booking | Request) -> HeldGpus:
    return {"request": request_id, "team": row.team.slug, "gpus": row.gpus, "start": row.start, "end": row.end}


def _other_bookings(pool: Pool, replacing: Booking | None) -> QuerySet[Booking]:
    """The pool's bookings, less the whole series of the one that an amendment would replace."""
    return pool.bookings.exclude(series=replacing.series) if replacing else pool.bookings.all()
