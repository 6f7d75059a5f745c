"""Bookings as an iCalendar feed. A booking and its amendments are one event."""

from itertools import groupby, pairwise

from django.db.models import Count, Q, QuerySet
from icalendar import Calendar, Event

from planner.capacity.models import Booking, Status
from planner.capacity.terms import Terms
from planner.core.moments import DAY, midnight, now

OPEN_ENDED = 365 * DAY
"""How far ahead a booking with no end is shown."""
_SINCE_THE_GRANT = Q(request__events__from_status__in=(Status.APPROVED, Status.AMENDED, Status.CANCELLED))


def ical_feed(bookings: QuerySet[Booking], site_url: str) -> bytes:
    calendar = Calendar()
    for name, value in (("version", "2.0"), ("prodid", "-//Ridgeline//Bookings//EN"), ("x-wr-calname", "GPU bookings")):
        calendar.add(name, value)
    changes = dict(
        bookings.filter(_SINCE_THE_GRANT).order_by().values_list("series").annotate(Count("request__events"))
    )
    ordered = bookings.select_related("pool", "team", "request").defer("request__workload").order_by("series", "id")
    for number, series in groupby(ordered, key=lambda booking: booking.series):
        calendar.add_component(_event(list(series), changes.get(number, 0), site_url))
    return bytes(calendar.to_ical())


def _event(series: list[Booking], changes: int, site_url: str) -> Event:
    """One event for the hours that a series holds. With none it is cancelled, as calendars keep events that vanish."""
    held = [booking for booking in series if booking.end != booking.start]
    last = (held or series)[-1]
    start, end = (held[0].start, last.end) if held else (last.start, last.granted_end)
    fields = {
        "uid": f"booking-{last.series:04}-{series[0].request.created_at:%Y%m%d%H%M%S}@ridgeline",
        "dtstamp": max(booking.request.updated_at for booking in series),
        "sequence": changes,
        "dtstart": start,
        "dtend": end or midnight(max(last.start, now())) + OPEN_ENDED,
        "summary": f"{last.team}: {_sizes(held or [last])} × {last.pool.name}, request {last.request}",
        "description": "\n".join([*(str(Terms.of(booking)) for booking in held), last.request.purpose]).strip(),
        "status": "CONFIRMED" if held else "CANCELLED",
        "transp": "TRANSPARENT",
        "url": f"{site_url}/requests/{last.request}/",
    }
    event = Event()
    for name, value in fields.items():
        event.add(name, value)
    return event


def _sizes(held: list[Booking]) -> str:
    """The GPUs in turn, with 0 for a gap between two bookings: "32, then 0, then 64"."""
    sizes = [held[0].gpus]
    for before, booking in pairwise(held):
        sizes += [booking.gpus] if booking.start == before.end else [0, booking.gpus]
    return ", then ".join(f"{gpus:,}" for gpus, _ in groupby(sizes))
