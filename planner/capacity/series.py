"""A series: a booking and the amendments that continue it. Only its last booking can be one that has not begun."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from planner.capacity.models import Booking
from planner.capacity.terms import Terms, overlapping
from planner.core.moments import now

Ends = Mapping[Booking, datetime | None]
"""New ends for some bookings. One that ends at its own start holds nothing."""


@dataclass(frozen=True)
class Series:
    """The bookings of a series that hold any hours, as they stand at one instant."""

    bookings: list[Booking]
    at: datetime

    @classmethod
    def of(cls, booking: Booking) -> "Series":
        return cls(list(Booking.objects.filter(overlapping(None), series=booking.series)), now())

    @property
    def has_begun(self) -> bool:
        return any(booking.start <= self.at for booking in self.bookings)

    @property
    def running(self) -> Booking | None:
        return self._in_phase("active")

    @property
    def scheduled(self) -> Booking | None:
        return self._in_phase("scheduled")

    def continued_from(self, start: datetime | None) -> Ends:
        """The ends when an amendment takes over at `start` or, with None, when none does.

        A booking that has not begun goes whole. The running one keeps the terms that it was granted until then.
        """
        ends: dict[Booking, datetime | None] = {
            booking: booking.start for booking in self.bookings if booking.start > self.at
        }
        if running := self.running:
            ends[running] = min(filter(None, (running.granted_end, start)), default=None)
        return ends

    def released(self) -> Ends:
        return self.continued_from(self.at)

    def regained(self, ends: Ends) -> Terms | None:
        """The hours that the running booking had given up to an amendment, and that these ends give back."""
        running = self.running
        if running is None or running.end is None or ((end := ends[running]) is not None and end <= running.end):
            return None
        return Terms(running.gpus, running.end, end)

    def _in_phase(self, phase: str) -> Booking | None:
        return next((booking for booking in self.bookings[::-1] if booking.phase_at(self.at) == phase), None)


def save_ends(ends: Ends) -> None:
    for booking, end in ends.items():
        booking.end = end
        booking.save(update_fields=["end"])
