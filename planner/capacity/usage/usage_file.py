"""Reads a whole usage file into its jobs and its window. It reads only the teams from the database."""

import zlib
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import IO

import numpy as np
import pandas as pd

from costmodel.core.errors import SpecError, listed, quoted
from costmodel.core.units import DAY_S, HOUR_S
from planner.capacity.models import Pool
from planner.capacity.terms import moment
from planner.capacity.usage import plain, sacct
from planner.capacity.usage.identity import deduplicated
from planner.capacity.usage.jobs import Accounts, Jobs, key
from planner.capacity.usage.merging import by_id
from planner.capacity.usage.packing import PackedJobs, zip_parts
from planner.capacity.usage.reader import JobReader
from planner.capacity.usage.window import JobTimes
from planner.core.moments import written
from planner.files.headers import NoHeader
from planner.files.tables import Rows, UnreadColumns, read_table

MAX_BYTES, MAX_ROWS, MAX_ACCOUNTS = 2**30, 5_000_000, 10_000
COLUMNS = {
    "cluster": [],
    "job": ["JobIDRaw", "JobID", "id", "uid", "pod"],
    "account": ["team", "namespace"],
    "partition": [],
    "submit": [],
    "start": ["start time", "started"],
    "end": ["end time", "ended", "finished"],
    "elapsed": [],
    "tres": ["AllocTRES"],
    "gpus": ["gpu", "gpu count"],
    "timezone": ["tz"],
}
_SILENCE_S = 7 * DAY_S


class JobIds:
    """The ids as the file wrote them, by line. They are kept compressed, since only a few are ever shown."""

    def __init__(self) -> None:
        self._first_lines: list[int] = []
        self._chunks: list[bytes] = []

    def add(self, rows: Rows) -> None:
        cells = map("{}\0{}".format, rows.lines.tolist(), rows.text("job").tolist())
        self._first_lines.append(rows.lines.iloc[0])
        self._chunks.append(zlib.compress("\0".join(cells).encode(), 1))

    def at(self, lines: list[int]) -> dict[int, str]:
        ids: dict[int, str] = {}
        for chunk in {bisect_right(self._first_lines, line) - 1 for line in lines}:
            cells = zlib.decompress(self._chunks[chunk]).decode().split("\0")
            own = dict(zip(map(int, cells[::2]), cells[1::2], strict=True))
            ids |= {line: own[line] for line in lines if line in own}
        return ids


@dataclass
class UsageFile:
    accounts: Accounts = field(default_factory=Accounts)
    jobs: PackedJobs = field(default_factory=lambda: PackedJobs(by_id))
    """Each once, with those that it takes out of the pool."""
    ids: JobIds = field(default_factory=JobIds)
    span_s: tuple[int, int] | None = None
    """From its first start to its last end."""
    window_s: tuple[int, int] | None = None
    fingerprint: int = 0
    """A sum over its ids and times as written, which is the same in whatever time zone it is read."""
    job_count: int = 0
    gpu_hours_by_account: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    unread_columns: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, jobs: Jobs) -> None:
        self.jobs.add(jobs)
        as_written = key(jobs["job"], jobs["start_s"] + jobs["start_offset_s"], jobs["end_s"] + jobs["end_offset_s"])
        self.fingerprint = (self.fingerprint + int(as_written.sum())) % 2**64
        counted = jobs[jobs["gpu_seconds"] > 0]
        self.job_count += len(counted)
        for account, gpu_seconds in pd.Series(counted["gpu_seconds"]).groupby(counted["account"]).sum().items():
            self.gpu_hours_by_account[self.accounts.names[int(str(account))]] += gpu_seconds / HOUR_S


def _read_rows(source: bytes | IO[bytes], progress: Callable[[float], None]) -> Iterator[Rows]:
    """The header is found by its `start` column alone, so the table reader's own advice would name only that."""
    try:
        yield from read_table(
            source,
            COLUMNS,
            required=["start"],
            header_advice=plain.NEEDED_COLUMNS,
            free_text=["job"],
            field="",
            most_bytes=MAX_BYTES,
            most_rows=MAX_ROWS,
            progress=progress,
        )
    except SpecError as error:
        if isinstance(error.__context__, NoHeader):
            raise SpecError.at("", f"No header with a start column was found. {plain.NEEDED_COLUMNS}") from None
        raise


def read_usage(
    pool: Pool,
    source: bytes | IO[bytes],
    *,
    zone: tzinfo,
    start: datetime | None,
    end: datetime | None,
    progress: Callable[[float], None],
) -> UsageFile:
    """Reads a `sacct` export, which is recognised by its AllocTRES column, or a plain table of jobs."""
    file, all_rows, unread, is_sacct = UsageFile(), PackedJobs(by_id), UnreadColumns(), False
    reader = JobReader(zone, pool.partitions, file.accounts)
    slurm = sacct.SacctReader(reader, pool.accelerator_id)
    for rows in _read_rows(source, progress):
        is_sacct = "tres" in rows
        all_rows.add(slurm.jobs(rows) if is_sacct else plain.plain_jobs(reader, rows))
        unread.note(rows, unused=["gpus"] if is_sacct else plain.UNUSED_COLUMNS)
        file.ids.add(rows)
        if len(file.accounts.names) > MAX_ACCOUNTS:
            raise SpecError.at("", f"The file can name at most {MAX_ACCOUNTS:,} accounts.")
    slurm.require_jobs()
    repeated = [np.zeros(0, int)]
    for (jobs,) in zip_parts(all_rows):
        file.add(distinct := deduplicated(jobs))
        repeated.append(np.setdiff1d(jobs["row"], distinct["row"], assume_unique=True))
    file.span_s, file.unread_columns = reader.times.span_s(), unread.titles
    file.window_s = _window_s(reader.times, is_sacct, start, end)
    file.warnings = [
        *_account_warnings(file, reader),
        *([] if is_sacct else _repeat_warnings(np.concatenate(repeated).tolist())),
        *_window_warnings(file, reader.times, inferred=not (start and end)),
        *unread.warnings(sacct.HARMLESS_COLUMNS if is_sacct else ()),
        *slurm.warnings(),
    ]
    return file


def _window_s(times: JobTimes, is_sacct: bool, start: datetime | None, end: datetime | None) -> tuple[int, int] | None:
    if start and end:
        return int(start.timestamp()), int(end.timestamp())
    if (span_s := times.span_s()) is None:
        return None
    start_s = int(start.timestamp()) if start else times.sacct_start_s() if is_sacct else span_s[0]
    end_s = int(end.timestamp()) if end else span_s[1]
    if start_s < end_s:
        return start_s, end_s
    if start or end:
        cause = f"The window would run from {written(moment(start_s))} to {written(moment(end_s))}. Give both its ends."
        raise SpecError.at("", cause)
    return None


def _account_warnings(file: UsageFile, reader: JobReader) -> list[str]:
    warnings = []
    if reader.other_partitions:
        warnings.append(f"GPU jobs in other partitions were left out: {_listed(reader.other_partitions)}.")
    elif not file.job_count:
        warnings.append("The file shows no GPUs at all. In Slurm, AccountingStorageTRES must include gres/gpu.")
    if unassigned := file.gpu_hours_by_account.keys() - file.accounts.teams.keys():
        warnings.append(f"No team has the account {_listed(unassigned)}. Those hours are kept as unassigned.")
    return warnings


def _repeat_warnings(lines: list[int]) -> list[str]:
    if not lines:
        return []
    return [
        f"Rows with the same id, team and start count once, by the one that ends last. Left out: {len(lines):,}, "
        f"from row {min(lines):,}. If they are separate jobs, give each an id of its own."
    ]


def _window_warnings(file: UsageFile, times: JobTimes, *, inferred: bool) -> list[str]:
    if not (file.span_s and file.window_s):
        return []
    warnings, (start, end) = [], (written(moment(time_s)) for time_s in file.window_s)
    if file.span_s[0] < file.window_s[0] or file.span_s[1] > file.window_s[1]:
        warnings.append(
            f"Only {start} to {end} counts as measured, though some jobs ran outside it and count in full."
            + (" If the export covers more, give its window." if inferred else "")
        )
    from_s, until_s = np.clip(times.longest_silence_s(), *file.window_s).tolist()
    if inferred and until_s - from_s >= _SILENCE_S:
        warnings.append(
            f"No job ran from {written(moment(from_s))} to {written(moment(until_s))}, so bookings count as idle then. "
            "If the file joins separate exports, send them one by one."
        )
    return warnings


def _listed(names: set[str]) -> str:
    return listed([quoted(name) for name in sorted(names)], most=10)
