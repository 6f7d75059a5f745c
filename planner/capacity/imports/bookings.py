"""Imports a company's bookings from its spreadsheet: all rows or none. Only the write holds a lock."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import IO

from django.db import transaction
from django.db.models import Count, Max, QuerySet
from typing_extensions import TypedDict

from planner.accounts.access import require_admin
from planner.accounts.models import Team, User
from planner.capacity.access import locked_pools
from planner.capacity.imports import writing
from planner.capacity.imports.comparison import Comparison, compare
from planner.capacity.imports.known import Entry
from planner.capacity.imports.sheet import Sheet, read_sheet
from planner.capacity.models import Event, Import, ImportedRow, Pool
from planner.core.errors import Conflict
from planner.core.moments import iso

MAX_CHANGES_NAMED = 200


class BookingFigures(TypedDict):
    team: str
    gpus: int
    """As booked, in whole nodes."""
    start: str
    end: str | None
    purpose: str
    id: str
    """In the sheet."""


class BookingChange(TypedDict):
    line: int
    request: int | None
    before: BookingFigures
    after: BookingFigures


class BookingImport(TypedDict):
    id: int | None
    """Of the import, by which it can be undone. Null in a dry run, and if nothing changed."""
    dry_run: bool
    added: int
    changed: int
    """Rows that correct a booking."""
    unchanged: int
    """Rows that were already booked."""
    added_gpu_hours: float
    """Of the new bookings."""
    changed_gpu_hours: float
    """What the corrections add or, if negative, take away. Neither figure counts a booking with no end."""
    changes: list[BookingChange]
    """The first 200 corrections."""
    unread_columns: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class PreparedBookings:
    """A sheet that has been read and compared with the bookings. Nothing has been written."""

    user: User
    file_name: str
    sheet: Sheet
    comparison: Comparison
    ledger_version: object
    summary: BookingImport
    """The answer of a dry run."""


def import_bookings(
    *, user: User, source: bytes | IO[bytes], zone: tzinfo = UTC, dry_run: bool = False, file_name: str = ""
) -> BookingImport:
    """Books each new row as an approved, unchecked request, and corrects the bookings whose rows have changed."""
    prepared = prepare_bookings(user=user, source=source, zone=zone, file_name=file_name)
    return prepared.summary if dry_run else apply_bookings(prepared)


def prepare_bookings(
    *,
    user: User,
    source: bytes | IO[bytes],
    zone: tzinfo = UTC,
    file_name: str = "",
    progress: Callable[[float], None] = lambda share: None,
) -> PreparedBookings:
    """Reads a sheet and compares it with what is stored. `progress` is told the share done, from 0 to 1."""
    require_admin(user)
    sheet = read_sheet(source, zone, lambda share: progress(share / 2))
    version = _ledger_version()
    comparison = compare(sheet, _pools_of(sheet, Pool.objects.all()))
    progress(1)
    return PreparedBookings(user, file_name, sheet, comparison, version, _summary(sheet, comparison))


def apply_bookings(prepared: PreparedBookings) -> BookingImport:
    """Writes a prepared import and its `Import` row. It is compared again only if the ledger has moved meanwhile."""
    user, sheet, comparison = prepared.user, prepared.sheet, prepared.comparison
    with transaction.atomic():
        pools = _pools_of(sheet, locked_pools())
        if _ledger_version() != prepared.ledger_version:
            comparison = compare(sheet, pools)
        summary = _summary(sheet, comparison)
        summary["dry_run"] = False
        if comparison.added or comparison.changed:
            ends = [row.asked.end for row in sheet.rows]
            record = Import.objects.create(
                kind=Import.Kind.BOOKINGS,
                author=user,
                file_name=prepared.file_name,
                time_zone=str(sheet.zone),
                start=min(row.asked.start for row in sheet.rows),
                end=max(filter(None, ends)) if all(ends) else None,
            )
            _write(user, record, comparison, pools)
            summary["id"], record.summary = record.pk, summary
            record.save()
    return summary


def _ledger_version() -> object:
    """Differs after any change to a booking, since each adds an event, or to a pool."""
    return Event.objects.aggregate(Count("id"), Max("id")), list(Pool.objects.values_list("pk", "updated_at"))


def _pools_of(sheet: Sheet, pools: QuerySet[Pool]) -> dict[int, Pool]:
    named = {row.pool.pk: row.pool for row in sheet.rows}
    found = {
        pool.pk: pool for pool in pools.filter(pk__in=named).order_by("pk").prefetch_related("rates", "size_changes")
    }
    if gone := named.keys() - found.keys():
        raise Conflict(f"The pool {named[min(gone)]} was deleted while the file was being read.")
    return found


def _write(user: User, record: Import, comparison: Comparison, pools: Mapping[int, Pool]) -> None:
    source = f"Import {record}"
    edits: list[tuple[int, writing.Edit]] = []
    for batch in writing.batches(comparison.changed):
        writing.correct(user, batch, source)
        edits += [(edit.request_id, edit) for edit in batch if edit.request_id]
    for batch in writing.batches(comparison.added):
        edits += zip(writing.book(user, batch, pools, source), batch, strict=True)
    for written in writing.batches(edits):
        ImportedRow.objects.bulk_create(
            ImportedRow(
                record=record,
                request_id=request_id,
                line=edit.line,
                sheet=record.pk if comparison.sheet is None else comparison.sheet,
                sheet_id=edit.after.sheet_id,
                before=edit.before and edit.before.as_json(),
            )
            for request_id, edit in written
        )


def _summary(sheet: Sheet, comparison: Comparison) -> BookingImport:
    added, slugs = comparison.added, dict(Team.objects.values_list("pk", "slug"))
    changed = [(edit, edit.before) for edit in comparison.changed if edit.before]

    def figures(entry: Entry) -> BookingFigures:
        return {
            "team": slugs[entry.team_id],
            "gpus": entry.booked_gpus,
            "start": iso(entry.asked.start),
            "end": iso(entry.asked.end) if entry.asked.end else None,
            "purpose": entry.purpose,
            "id": entry.sheet_id,
        }

    return {
        "id": None,
        "dry_run": True,
        "added": len(added),
        "changed": len(changed),
        "unchanged": len(sheet.rows) - len(added) - len(changed),
        "added_gpu_hours": sum(edit.after.terms.gpu_hours or 0 for edit in added),
        "changed_gpu_hours": sum(
            (edit.after.terms.gpu_hours or 0) - (old.terms.gpu_hours or 0) for edit, old in changed
        ),
        "changes": [
            {"line": edit.line, "request": edit.request_id, "before": figures(old), "after": figures(edit.after)}
            for edit, old in changed[:MAX_CHANGES_NAMED]
        ],
        "unread_columns": sheet.unread.titles,
        "warnings": comparison.warnings,
    }
