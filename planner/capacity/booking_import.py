"""Imports a company's existing bookings from its spreadsheet, in one transaction: all rows or none."""

import math
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo
from typing import IO, NamedTuple, TypeVar

import pandas as pd
from django.db import transaction
from typing_extensions import TypedDict

from costmodel.core.errors import SpecError, listed, suggestion
from costmodel.hardware.datasheet import MAX_GPUS
from planner.accounts.access import require_admin
from planner.accounts.models import Team, User
from planner.accounts.teams import teams_by_any_name
from planner.capacity.access import locked_pools, named_pools
from planner.capacity.calendar import booked, capacity
from planner.capacity.decisions import booking_for
from planner.capacity.levels import Level
from planner.capacity.models import Booking, Event, Pool, Request, Status
from planner.capacity.rates import rate_at
from planner.capacity.terms import Terms, moment
from planner.capacity.usage.jobs import seconds
from planner.capacity.workload.findings import UNCHECKED
from planner.capacity.workload.kinds import DEFAULT_RUN_KIND, DEFAULT_SERVICE_KIND
from planner.core.errors import Conflict
from planner.core.moments import written
from planner.core.names import folded
from planner.files.tables import Rows, read_table

MAX_BYTES, MAX_ROWS = 20 * 2**20, 100_000
COLUMNS = {
    "team": ["account"],
    "pool": [],
    "gpus": ["gpu", "gpu count"],
    "start": ["from", "start date"],
    "end": ["to", "until", "end date"],
    "purpose": ["description", "notes", "project"],
}

_BATCH = 1000

Named = TypeVar("Named")


class BookingImport(TypedDict):
    dry_run: bool
    added: int
    unchanged: int
    """Rows that were already booked."""
    added_gpu_hours: float
    warnings: list[str]


class _Row(NamedTuple):
    line: int
    team: Team
    pool: Pool
    asked: Terms
    purpose: str

    @property
    def terms(self) -> Terms:
        return self.asked.in_whole_nodes(self.pool)


def import_bookings(
    *, user: User, source: bytes | IO[bytes], zone: tzinfo = UTC, dry_run: bool = False
) -> BookingImport:
    """Imports each row as an approved, unchecked request. A row that is already booked is skipped."""
    require_admin(user)
    required = [name for name in COLUMNS if name != "purpose"]
    chunks = read_table(
        source, COLUMNS, required=required, free_text=["purpose"], field="", most_bytes=MAX_BYTES, most_rows=MAX_ROWS
    )
    rows = [row for chunk in chunks for row in _read(chunk, zone)]
    if not rows:
        raise SpecError.at("", "The file has a header and no rows.")
    with transaction.atomic():
        pools = list(locked_pools().filter(pk__in={row.pool.pk for row in rows}).order_by("pk"))
        new = _not_yet_booked(rows, pools)
        for pool in pools:
            _require_room(pool, [row for row in new if row.pool == pool])
        for first in range(0, 0 if dry_run else len(new), _BATCH):
            _book(user, new[first : first + _BATCH])
    counts = {
        "rounded up to whole nodes": sum(row.terms != row.asked for row in new),
        "booked with no end": sum(row.asked.end is None for row in new),
    }
    return {
        "dry_run": dry_run,
        "added": len(new),
        "unchanged": len(rows) - len(new),
        "added_gpu_hours": sum(row.terms.gpu_hours or 0 for row in new),
        "warnings": [f"Rows {what}: {count:,}." for what, count in counts.items() if count],
    }


def _read(rows: Rows, zone: tzinfo) -> list[_Row]:
    pools = named_pools([])
    teams = _looked_up(rows, "team", teams_by_any_name())
    homes = _looked_up(rows, "pool", {folded(getattr(pool, key)): pool for key in ("name", "slug") for pool in pools})
    gpus, start_s, end_s = rows.numbers("gpus"), seconds(rows, "start", zone), seconds(rows, "end", zone)
    rows.refuse(~gpus.between(1, MAX_GPUS) | (gpus % 1 > 0), "gpus", f"Give a whole number from 1 to {MAX_GPUS:,}.")
    rows.refuse(start_s.isna(), "start", "Give the time at which it starts.")
    rows.refuse(end_s <= start_s, "end", "This must come after the start. A booking ends as its end date begins.")
    rows.refuse(rows.text("purpose").str.len() > 4000, "purpose", "Give at most 4,000 characters.")
    terms = map(Terms.lasting, gpus.astype(int), start_s, (end_s - start_s).fillna(math.inf))
    return list(map(_Row, rows.lines, teams, homes, terms, rows.text("purpose")))


def _looked_up(rows: Rows, name: str, known: Mapping[str, Named]) -> list[Named]:
    text: pd.Series[str] = rows.text(name).map(folded)
    if len(unknown := text[~text.isin(known)]):
        raise rows.refusal(unknown.index[0], name, f"There is no such {name}. {suggestion(unknown.iloc[0], known)}")
    return [known[each] for each in text]


def _not_yet_booked(rows: list[_Row], pools: list[Pool]) -> list[_Row]:
    """The rows that match no booking. Granted terms are compared, so a booking since released does not come back."""
    granted = Booking.objects.filter(pool__in=pools).values_list("team", "pool", "gpus", "start", "granted_end")
    known: Counter[tuple[int, int, int, datetime, datetime | None]] = Counter(granted)
    new = []
    for row in rows:
        key = (row.team.pk, row.pool.pk, row.terms.gpus, row.terms.start, row.terms.end)
        known[key] -= 1
        if known[key] < 0:
            new.append(row)
    return new


def _require_room(pool: Pool, rows: list[_Row]) -> None:
    added = Level.of(row.terms.interval for row in rows)
    left = capacity(pool) - booked(pool.bookings.all()) - added
    for time_s in left.edges_s[(left.gpus < 0) & (added.at(left.edges_s) > 0)][:1]:
        lines = [f"{row.line:,}" for row in rows if row.terms.interval[0] <= time_s < row.terms.interval[1]]
        raise Conflict(
            f"The pool {pool} would be short by {-left.at(time_s):,.0f} GPUs on {written(moment(time_s))}. "
            f"Rows that hold it then: {listed(lines, most=10)}."
        )


def _book(user: User, rows: list[_Row]) -> None:
    requests = [
        Request(
            team=row.team,
            pool=row.pool,
            author=user,
            status=Status.APPROVED,
            kind=DEFAULT_RUN_KIND if row.asked.end else DEFAULT_SERVICE_KIND,
            purpose=row.purpose,
            workload=UNCHECKED,
            **vars(row.asked),
        )
        for row in rows
    ]
    Request.objects.bulk_create(requests)
    pairs = list(zip(requests, (row.terms for row in rows), strict=True))
    Booking.objects.bulk_create(
        (booking_for(request, terms, rate_at(request.pool, terms.start)) for request, terms in pairs)
    )
    events = (
        Event(request=request, actor=user, action="import", to_status=Status.APPROVED, note=f"Imported as {terms}.")
        for request, terms in pairs
    )
    Event.objects.bulk_create(events)
