"""Imports a scheduler's export into a pool's usage, and undoes an import."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import IO

from costmodel.core.errors import SpecError
from planner.accounts.access import require_admin
from planner.accounts.models import User
from planner.capacity.models import Import, Pool, UsageBatch
from planner.capacity.terms import moment
from planner.capacity.usage.batches import drop_batches, new_batches, save_batches
from planner.capacity.usage.changes import UsageChanges
from planner.capacity.usage.coverage import covered_windows
from planner.capacity.usage.identity import MAX_ZONE_SHIFT_S
from planner.capacity.usage.jobs import stored_key
from planner.capacity.usage.merging import by_id, merge
from planner.capacity.usage.packing import PackedJobs
from planner.capacity.usage.replay import changes_without
from planner.capacity.usage.summary import SummaryBuilder, UsageImport
from planner.capacity.usage.usage_file import MAX_BYTES, UsageFile, read_usage
from planner.core.editing import until_current
from planner.core.errors import Conflict
from planner.core.moments import EARLIEST, LATEST, OUT_OF_RANGE, now, written

__all__ = [
    "MAX_BYTES",
    "PreparedUsage",
    "UsageImport",
    "apply_usage",
    "erase_usage",
    "import_usage",
    "prepare_usage",
    "undo_usage",
]

_READING_SHARE = 0.7
"""Of the time that preparing takes, for the progress that is shown."""


@dataclass
class PreparedUsage:
    """A file that has been read and compared with the pool's usage. Nothing has been written."""

    summary: UsageImport
    """The answer of a dry run."""
    record: Import
    file: UsageFile
    batches: list[UsageBatch]
    changes: UsageChanges
    fingerprint: str
    """Blank unless the window was inferred from jobs."""


def import_usage(
    *,
    user: User,
    pool: Pool,
    source: bytes | IO[bytes],
    zone: tzinfo = UTC,
    dry_run: bool = False,
    file_name: str = "",
    start: datetime | None = None,
    end: datetime | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> UsageImport:
    """Imports a `sacct` export or a plain table. `start` and `end` say what it covers, where its jobs do not."""
    prepared = prepare_usage(
        user=user, pool=pool, source=source, zone=zone, file_name=file_name, start=start, end=end, progress=progress
    )
    return prepared.summary if dry_run else apply_usage(prepared)


def prepare_usage(
    *,
    user: User,
    pool: Pool,
    source: bytes | IO[bytes],
    zone: tzinfo = UTC,
    file_name: str = "",
    start: datetime | None = None,
    end: datetime | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> PreparedUsage:
    """Reads a file and compares it with what is stored, in no transaction. `progress` is told the share done."""
    require_admin(user)
    if any(edge and not EARLIEST <= edge < LATEST for edge in (start, end)):
        raise SpecError.at("", f"The window is out of range. {OUT_OF_RANGE}")
    if start and end and end.replace(microsecond=0) <= start:
        raise SpecError.at("", "The window must end after it starts.")
    file = read_usage(
        pool, source, zone=zone, start=start, end=end, progress=lambda share: progress(_READING_SHARE * share)
    )
    record = Import(kind=Import.Kind.USAGE, pool=pool, author=user, file_name=file_name[:255], time_zone=str(zone))
    if file.window_s:
        record.start, record.end = map(moment, file.window_s)
    batches = new_batches(pool, file.jobs, file.accounts)
    progress((1 + _READING_SHARE) / 2)
    changes, summary = _compared(pool, file)
    progress(1)
    fingerprint = f"{file.fingerprint:x}" if file.fingerprint and not (start or end) else ""
    return PreparedUsage(summary, record, file, batches, changes, fingerprint)


def apply_usage(prepared: PreparedUsage) -> UsageImport:
    """Writes a prepared import and its `Import` row, all or nothing.

    If the pool's usage has changed since, the file is first compared with it again.
    """
    record = prepared.record

    def attempt() -> UsageImport:
        changes, summary = prepared.changes, prepared.summary
        if changes.is_outdated():
            changes, summary = _compared(changes.pool, prepared.file)
        with changes.saving():
            record.created_at = now()
            record.save()  # Under the lock, so that the imports' ids are in the order of their merges.
            record.summary = summary = summary | {"id": record.pk, "dry_run": False}
            record.save(update_fields=["summary"])
            save_batches(record, prepared.batches)
            if window_s := prepared.file.window_s:
                record.usage_windows.create(start_s=window_s[0], end_s=window_s[1], fingerprint=prepared.fingerprint)
        return summary

    return until_current(attempt)


def undo_usage(*, user: User, record: Import) -> None:
    """Leaves the pool's usage as its other imports would have. It sets `undone_by` and `undone_at`."""
    require_admin(user)

    def mark_undone() -> None:
        if not Import.objects.filter(pk=record.pk, undone_at=None).update(undone_by=user, undone_at=now()):
            raise Conflict("This import has already been undone.")

    _undo(record, mark_undone)
    record.refresh_from_db(fields=["undone_by", "undone_at"])


def erase_usage(*, record: Import) -> None:
    """Undoes an import and deletes its record. Removing the demo uses this."""
    _undo(record, Import.objects.filter(pk=record.pk).delete)


def _undo(record: Import, update_record: Callable[[], object]) -> None:
    def attempt() -> None:
        assert record.pool is not None
        with changes_without(record.pool, record).saving():
            drop_batches(record)
            update_record()

    until_current(attempt)


def _refuse_hours_from_prometheus(pool: Pool, file: UsageFile) -> None:
    hourly = covered_windows([pool.pk], only_hourly=True).get(pool.pk, [])
    if not (hourly and file.span_s and file.job_count):
        return
    first_s, last_s = file.span_s
    if shared := [
        (max(start_s, first_s), min(end_s, last_s)) for start_s, end_s in hourly if start_s < last_s and end_s > first_s
    ]:
        window = f"{written(moment(shared[0][0]))} to {written(moment(shared[-1][1]))}"
        cause = f"Prometheus has measured hours from {window}, which this file's jobs would count twice."
        raise SpecError.at("", f"{cause} Leave those jobs out, or first clear the pool's usage in those hours.")


def _compared(pool: Pool, file: UsageFile) -> tuple[UsageChanges, UsageImport]:
    changes = UsageChanges(pool, file.accounts)
    _refuse_hours_from_prometheus(pool, file)
    builder = SummaryBuilder(file, changes)
    if file.span_s:
        near = changes.stored(
            start_s__lte=file.span_s[1] + MAX_ZONE_SHIFT_S, end_s__gte=file.span_s[0] - MAX_ZONE_SHIFT_S
        )
        for merged in merge(PackedJobs(by_id, near), file.jobs):
            builder.add(merged)
            differs = stored_key(merged.before) != stored_key(merged.after)
            changes.remove(merged.before[differs])
            changes.add(merged.after[differs & (merged.after["gpu_seconds"] > 0)])
            changes.add(merged.added)
    changes.days.prepare()
    return changes, builder.summary()
