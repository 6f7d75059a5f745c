"""How much of a booking its team really used."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from costmodel.core.units import DAY_S, HOUR_S
from planner.capacity.ledger.hours import PoolHours, on_axis, pool_hours
from planner.capacity.levels import Floats
from planner.capacity.models import Booking
from planner.core.moments import LATEST, midnight, next_hour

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
    """How much of each booking was used, by booking id. Those with no measured hours are left out."""
    if not bookings:
        return {}
    start, end = midnight(min(each.start for each in bookings)), next_hour(max(each.end or LATEST for each in bookings))
    pools, teams = {each.pool_id for each in bookings}, {each.team_id for each in bookings}
    usages: dict[int, BookingUsage] = {}
    for hours in pool_hours(pools, teams, start.timestamp(), end.timestamp()):
        usages |= _usages(hours)
    return {booking.pk: usages[booking.pk] for booking in bookings if booking.pk in usages}


def _usages(hours: PoolHours) -> dict[int, BookingUsage]:
    parts = hours.measured
    ids, booking = np.unique(parts["id"], return_inverse=True)
    before_s, after_s = (_used_s(hours, on_axis(parts["team"], parts[edge])) for edge in ("start_s", "end_s"))
    measured_s = parts["end_s"] - parts["start_s"]
    figures = (measured_s, parts["gpus"] * measured_s / HOUR_S, parts["gpus"] * (after_s - before_s) / HOUR_S)
    totals = np.column_stack([np.bincount(booking, each, len(ids)) for each in figures]).round(6)
    return {int(pk): BookingUsage(*row) for pk, row in zip(ids, totals.tolist(), strict=True)}


def _used_s(hours: PoolHours, until_s: Floats) -> Floats:
    """For how long a GPU that was booked all along the axis has been in use, up to each of these times."""
    hours_s, shares = np.append(-HOUR_S, hours.hours_s), np.append(0, hours.used_share)
    hour = np.searchsorted(hours_s, until_s, side="right") - 1
    return np.asarray(shares.cumsum()[hour] * HOUR_S - shares[hour] * np.maximum(hours_s[hour] + HOUR_S - until_s, 0))
