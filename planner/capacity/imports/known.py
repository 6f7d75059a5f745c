"""The bookings that Ridgeline already has, as a sheet's rows are compared with them."""

from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import Exists, OuterRef, QuerySet

from planner.capacity.models import Booking, Event, ImportedRow, Status
from planner.capacity.terms import Terms

FIRST_RELEASE_SHEET = 0
"""The first release kept no record of its imports, so their bookings count as one sheet."""


@dataclass(frozen=True)
class Entry:
    """All that a sheet sets of a booking."""

    team_id: int
    asked: Terms
    booked_gpus: int
    purpose: str
    sheet_id: str

    @property
    def terms(self) -> Terms:
        return Terms(self.booked_gpus, self.asked.start, self.asked.end)

    def as_json(self) -> dict[str, Any]:
        start, end = self.asked.start, self.asked.end
        return vars(self) | {"asked": [self.asked.gpus, start.isoformat(), end and end.isoformat()]}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Entry":
        gpus, start, end = stored["asked"]
        asked = Terms(gpus, datetime.fromisoformat(start), end and datetime.fromisoformat(end))
        return cls(stored["team_id"], asked, stored["booked_gpus"], stored["purpose"], stored["sheet_id"])


@dataclass(frozen=True, eq=False)
class Known:
    """A booking on the terms that it was granted or last corrected to."""

    request_id: int
    pool_id: int
    entry: Entry
    sheet: int | None
    """The sheet that it came from, or None if it was approved in Ridgeline."""
    zone: tzinfo | None
    """In which that sheet was read, if that was recorded."""
    fate: str
    """`amended`, `released`, `cancelled` or `voided`. Empty while it stands as it was granted."""
    released_at: datetime | None


def standing_rows() -> QuerySet[ImportedRow]:
    return ImportedRow.objects.filter(record__undone_at=None)


def known_bookings(bookings: QuerySet[Booking]) -> list[Known]:
    """These bookings, oldest first, but for those of an import that was undone."""
    undone = ImportedRow.objects.filter(request=OuterRef("request"), before__isnull=True).exclude(
        record__undone_at=None
    )
    events = Event.objects.filter(request=OuterRef("request"))
    last_rows = {
        request_id: (sheet, sheet_id, ZoneInfo(zone) if zone else None)
        for request_id, sheet, sheet_id, zone in standing_rows()
        .filter(request__in=bookings.values("request"))
        .values_list("request", "sheet", "sheet_id", "record__time_zone")
    }
    rows = (
        bookings.exclude(Exists(undone))
        .annotate(is_imported=Exists(events.filter(action="import")), is_voided=Exists(events.filter(action="void")))
        .order_by("request_id")
        .values_list(
            *("request_id", "pool_id", "team_id", "gpus", "start", "end", "granted_end", "is_imported", "is_voided"),
            *("request__gpus", "request__purpose", "request__status"),
            named=True,
        )
    )
    known = []
    for row in rows:
        sheet, sheet_id, zone = last_rows.get(row.request_id) or (FIRST_RELEASE_SHEET, "", None)
        asked = Terms(row.request__gpus, row.start, row.granted_end)
        entry = Entry(row.team_id, asked, row.gpus, row.request__purpose, sheet_id)
        came_with = sheet if row.is_imported else None
        fate = _fate(row)
        released_at = row.end if fate == "released" else None
        known.append(Known(row.request_id, row.pool_id, entry, came_with, zone, fate, released_at))
    return known


def _fate(row: Any) -> str:
    if row.is_voided:
        return "voided"
    if row.request__status == Status.CANCELLED:
        return "cancelled" if row.end == row.start else "released"
    return "" if row.request__status == Status.APPROVED and row.end == row.granted_end else "amended"
