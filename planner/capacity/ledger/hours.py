"""Sets a pool's usage against its bookings, hour by hour.

In each hour, what a team ran is set against all that it held. Use up to that is shared between its bookings by
their size, and the rest is unbooked. So idle hours never go below zero, and no hour pays for another.

All of a pool's teams are worked out at once, by laying their calendars end to end on one axis of time.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from costmodel.core.units import DAY_S, HOUR_S
from planner.capacity.calendar import EpochSeconds
from planner.capacity.levels import Floats, Level
from planner.capacity.models import Booking
from planner.capacity.terms import moment, overlapping
from planner.capacity.usage.accounts import Owners
from planner.capacity.usage.coverage import covered_windows
from planner.capacity.usage.days import HOURS, days_within, hourly_cells
from planner.core.bulk_rows import bulk_rows

NO_TEAM = 0
"""The id under which the usage of accounts that no team has is kept."""
LANE_S = 2.0**33
"""The length of each team's part of the axis, which is longer than any time that can be stored."""

_HELD = np.dtype([(name, float) for name in ("id", "team", "start_s", "end_s", "gpus", "usd_per_gpu_hour")])
Held = NDArray[np.void]
"""Bookings, or parts of them, as a `_HELD` table."""


@dataclass(frozen=True)
class PoolHours:
    """A pool's bookings and usage within a window. The hours are those of the days on which a team ran anything."""

    pool_id: int
    booked: Held
    measured: Held
    """The parts of the bookings that imports cover."""
    days_s: Floats
    """Where each of those days starts on the axis, ascending."""
    used_gpu_hours: Floats

    @cached_property
    def hours_s(self) -> Floats:
        return hours_of(self.days_s)

    @cached_property
    def measured_gpu_hours(self) -> Floats:
        return self.in_each_hour(level(self.measured))

    @cached_property
    def used_share(self) -> Floats:
        """How much of what the team held in each measured hour it used, from 0 to 1."""
        return np.minimum(self.used_gpu_hours / np.maximum(self.measured_gpu_hours, 1e-9), 1)

    @cached_property
    def unbooked_gpu_hours(self) -> Floats:
        return np.maximum(self.used_gpu_hours - self.in_each_hour(level(self.booked)), 0)

    def in_each_hour(self, held: Level) -> Floats:
        return held.gpu_hours_from(self.hours_s, HOUR_S)


def hours_of(days_s: Floats) -> Floats:
    return (days_s[:, None] + HOUR_S * np.arange(HOURS)).ravel()


def on_axis(team_ids: Floats, times_s: Floats) -> Floats:
    return team_ids * LANE_S + times_s


def level(held: Held, *, in_usd: bool = False) -> Level:
    """The GPUs held over the axis or, `in_usd`, what they cost an hour."""
    height = held["gpus"] * held["usd_per_gpu_hour"] if in_usd else held["gpus"]
    return Level.of(np.column_stack([*(on_axis(held["team"], held[edge]) for edge in ("start_s", "end_s")), height]))


def pool_hours(
    pool_ids: Collection[int], team_ids: Collection[int] | None, start_s: float, end_s: float
) -> Iterator[PoolHours]:
    """The hours of each pool that has any, for these teams or for all, in a fixed number of queries."""
    booked, covered = _booked(pool_ids, team_ids, start_s, end_s), covered_windows(pool_ids)
    used = _used(pool_ids, team_ids, start_s, end_s)
    for pool_id in sorted({*booked, *used}):
        held = _within(np.array(booked[pool_id], _HELD), [(start_s, end_s)])
        measured = _within(held, covered.get(pool_id, []))
        yield PoolHours(pool_id, held, measured, *_summed(*used[pool_id], start_s, end_s))


def _booked(
    pool_ids: Collection[int], team_ids: Collection[int] | None, start_s: float, end_s: float
) -> dict[int, list[tuple[float, ...]]]:
    bookings = Booking.objects.filter(overlapping(moment(start_s), moment(end_s)), pool__in=pool_ids).order_by()
    if team_ids is not None:
        bookings = bookings.filter(team__in=team_ids)
    booked: dict[int, list[tuple[float, ...]]] = defaultdict(list)
    for pool_id, pk, team_id, since_s, until_s, gpus, usd in bookings.values_list(
        "pool", "pk", "team", EpochSeconds("start"), EpochSeconds("end"), "gpus", "usd_per_gpu_hour"
    ):
        booked[pool_id].append((pk, team_id, since_s, until_s or math.inf, gpus, usd or 0))
    return booked


def _used(
    pool_ids: Collection[int], team_ids: Collection[int] | None, start_s: float, end_s: float
) -> dict[int, tuple[list[float], bytearray]]:
    """Each pool's stored days: their places on the axis, and their hourly GPU-seconds."""
    owners = Owners()
    lanes_s = {name: team.pk * LANE_S for name, team in owners.teams.items()}
    days = days_within(owners.days(team_ids).filter(pool__in=pool_ids), start_s, end_s)
    used: dict[int, tuple[list[float], bytearray]] = defaultdict(lambda: ([], bytearray()))
    for pool_id, owner, day_s, hourly in bulk_rows(days.values_list("pool", "owner", "start_s", "hourly_gpu_seconds")):
        days_s, cells = used[pool_id]
        days_s.append(lanes_s.get(owner, NO_TEAM * LANE_S) + day_s)
        cells += hourly
    return used


def _summed(each_s: list[float], cells: bytearray, start_s: float, end_s: float) -> tuple[Floats, Floats]:
    """The hourly GPU-hours of each team's days, over all its accounts, and cut to the window."""
    gpu_seconds = hourly_cells(cells).reshape(-1, HOURS)
    days_s, first, day = np.unique(np.array(each_s, float), return_index=True, return_inverse=True)
    gpu_hours, others = gpu_seconds[first] / HOUR_S, first[day] != np.arange(len(day))
    np.add.at(gpu_hours, day[others], gpu_seconds[others] / HOUR_S)
    cut = (days_s % LANE_S < start_s) | (days_s % LANE_S + DAY_S > end_s)
    bounds_s = days_s[cut, None] % LANE_S + HOUR_S * np.arange(HOURS + 1)
    gpu_hours[cut] *= np.diff(bounds_s.clip(start_s, end_s)) / HOUR_S
    return days_s, gpu_hours.ravel()


def _within(held: Held, windows: Sequence[tuple[float, float]]) -> Held:
    """The parts of these bookings that lie in the windows, which are in order and apart."""
    opens_s, closes_s = np.array(windows, float).reshape(-1, 2).T
    firsts = np.searchsorted(closes_s, held["start_s"], side="right")
    counts = np.searchsorted(opens_s, held["end_s"]) - firsts
    parts = held.repeat(counts)
    window = np.arange(len(parts)) + (firsts - (counts.cumsum() - counts)).repeat(counts)
    parts["start_s"] = np.maximum(parts["start_s"], opens_s[window])
    parts["end_s"] = np.minimum(parts["end_s"], closes_s[window])
    return parts
