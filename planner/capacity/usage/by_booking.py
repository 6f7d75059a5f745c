"""How much of a booking its team really used."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from costmodel.core.units import DAY_S, HOUR_S
from planner.capacity.calendar import Holder, booked_by_holder
from planner.capacity.levels import Level
from planner.capacity.models import Booking, UsageDay, UsageSpan
from planner.capacity.terms import Terms, moment, overlapping
from planner.capacity.usage.accounts import accounts_of
from planner.capacity.usage.days import days_within, hourly_gpus

IDLE_BELOW = 0.5
"""A booking is idle if less than this share of it was used, once a day of it has been measured."""


@dataclass(frozen=True)
class BookingUsage:
    """A booking's booked and used GPU-hours, over the time for which its pool's usage has been imported."""

    measured_s: float = 0
    measured_gpu_hours: float = 0
    used_gpu_hours: float = 0

    def __add__(self, other: "BookingUsage") -> "BookingUsage":
        return BookingUsage(
            *(ours + theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def used_share(self) -> float | None:
        return self.used_gpu_hours / self.measured_gpu_hours if self.measured_gpu_hours else None

    @property
    def is_idle(self) -> bool:
        return self.measured_s >= DAY_S and self.used_gpu_hours < IDLE_BELOW * self.measured_gpu_hours


def usage_by_booking(bookings: Sequence[Booking]) -> dict[int, BookingUsage]:
    """How much of each booking was used, by booking id. Those with no measured hours are left out.

    In each hour, what a team ran in a pool is shared between its bookings there by their size, up to that size.
    """
    spans_s = {span.pool_id: (span.start_s or 0, span.end_s or 0) for span in UsageSpan.objects.all()}
    measured: dict[Holder, dict[int, tuple[float, float, float]]] = defaultdict(dict)
    for booking in bookings:
        if span_s := spans_s.get(booking.pool_id):
            start_s, end_s, gpus = Terms.of(booking).interval
            start_s, end_s = max(start_s, span_s[0]), min(end_s, span_s[1])
            if start_s < end_s:
                measured[Holder(booking.pool_id, booking.team_id)][booking.pk] = start_s, end_s, gpus
    if not measured:
        return {}
    windows = [window for own in measured.values() for window in own.values()]
    since_s, until_s = min(window[0] for window in windows), max(window[1] for window in windows)
    pools, teams = {holder.pool_id for holder in measured}, {holder.team_id for holder in measured}
    neighbours = Booking.objects.filter(overlapping(moment(since_s - HOUR_S), moment(until_s + HOUR_S)))
    held, accounts = booked_by_holder(neighbours.filter(pool__in=pools, team__in=teams)), accounts_of(teams)
    days = defaultdict(list)
    stored = days_within(UsageDay.objects.filter(pool__in=pools, account__in=accounts), since_s, until_s)
    for pool_id, account, day_s, cells in stored.values_list("pool", "account", "start_s", "hourly_gpu_seconds"):
        days[Holder(pool_id, accounts[account])].append((day_s, cells))

    usages = {}
    for holder, own in measured.items():
        known = np.array(held[holder]).reshape(-1, 3)
        known[:, :2] = known[:, :2].clip(*spans_s[holder.pool_id])
        used_share = _used_share(Level.of(known), Level.of(hourly_gpus(days[holder])))
        for booking_id, (start_s, end_s, gpus) in own.items():
            used = gpus * float(used_share.gpu_hours(np.array([start_s, end_s]))[0])
            usages[booking_id] = BookingUsage(end_s - start_s, gpus * (end_s - start_s) / HOUR_S, round(used, 3))
    return usages


def _used_share(booked: Level, used: Level) -> Level:
    """Used over booked GPU-hours in each hour, capped at 1. `used` must step by the hour and end at zero."""
    hours_s = used.edges_s[1:]
    if not len(hours_s):
        return used
    used_hours, booked_hours = used.gpu_hours(hours_s), booked.gpu_hours(hours_s)
    shares = np.divide(used_hours, booked_hours, out=np.zeros_like(used_hours), where=booked_hours > 0)
    return Level(used.edges_s, np.concatenate([[0], shares.clip(0, 1), [0]]))
