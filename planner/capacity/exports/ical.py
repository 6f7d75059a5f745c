"""Bookings as an iCalendar feed. A booking and its amendments are one event."""

from itertools import groupby

from django.db.models import QuerySet
from icalendar import Calendar, Event

from planner.capacity.models import Booking, Status
from planner.capacity.terms import Terms
from planner.core.moments import DAY, midnight, now

OPEN_ENDED = 365 * DAY
"""How far ahead a booking with no end is shown."""


def ical_feed(bookings: QuerySet[Booking], site_url: str) -> bytes:
    calendar = Calendar()
    for name, value in (("version", "2.0"), ("prodid", "-//Ridgeline//Bookings//EN"), ("x-wr-calname", "GPU bookings")):
        calendar.add(name, value)
    ordered = bookings.select_related("pool", "team", "request").defer("request__workload").order_by("series", "id")
    for _, series in groupby(ordered, key=lambda booking: booking.series):
        calendar.add_component(_event(list(series), site_url))
    return bytes(calendar.to_ical())


def _event(series: list[Booking], site_url: str) -> Event:
    """One event for a series of bookings. A cancelled one is marked so, since calendars keep events that vanish."""
    newest, held = series[-1], [booking for booking in series if booking.end != booking.start]
    request, cancelled = newest.request, newest.request.status == Status.CANCELLED
    start, end = (held[0].start, held[-1].end) if held else (newest.start, newest.granted_end)
    fields = {
        "uid": f"booking-{newest.series:04}-{series[0].request.created_at:%Y%m%d%H%M%S}@ridgeline",
        "dtstamp": request.updated_at,
        "sequence": len(series) - 1 + cancelled,
        "dtstart": start,
        "dtend": end or midnight(max(start, now())) + OPEN_ENDED,
        "summary": f"{newest.team}: {newest.gpus:,} × {newest.pool.name}, request {request}",
        "description": "\n".join([*(str(Terms.of(booking)) for booking in held), request.purpose]).strip(),
        "status": "CANCELLED" if cancelled else "CONFIRMED",
        "transp": "TRANSPARENT",
        "url": f"{site_url}/requests/{request}/",
    }
    event = Event()
    for name, value in fields.items():
        event.add(name, value)
    return event
