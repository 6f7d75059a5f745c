"""Imports a scheduler's export into a pool's usage, in one transaction."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import partial
from itertools import chain
from typing import IO

import pandas as pd
from django.db import transaction
from typing_extensions import TypedDict

from costmodel.core.errors import SpecError, listed, quoted
from costmodel.core.units import HOUR_S
from planner.accounts.access import require_admin
from planner.accounts.models import User
from planner.accounts.teams import teams_by_any_name
from planner.capacity.models import Import, Pool
from planner.capacity.usage.accounts import UNASSIGNED
from planner.capacity.usage.key_counter import KeyCounter
from planner.capacity.usage.plain import PlainReader
from planner.capacity.usage.records import usage_writer
from planner.capacity.usage.sacct import SacctReader
from planner.core.errors import Conflict
from planner.core.moments import now
from planner.files.tables import read_table, refusing_unreadable, rereadable
from planner.presentation import words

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
}


class JobFigures(TypedDict):
    account: str
    start: str
    end: str
    gpu_hours: float


class JobChange(TypedDict):
    line: int
    job: str
    before: JobFigures
    after: JobFigures | None
    """Null if the job is taken out."""


class UsageImport(TypedDict):
    id: int | None
    """Of the import, by which it can be undone. Null in a dry run."""
    start: str | None
    """Of the window that counts as measured. Null if the file shows none."""
    end: str | None
    dry_run: bool
    gpu_hours: float
    """Of the file's jobs in this pool, whether or not they were known."""
    added_gpu_hours: float
    jobs: int
    new_jobs: int
    changed_jobs: int
    removed_jobs: int
    changes: list[JobChange]
    """The first of the changed and removed jobs."""
    gpu_hours_by_team: dict[str, float]
    unread_columns: list[str]
    warnings: list[str]


@dataclass
class PreparedUsage:
    """A file that has been read and compared with the pool's usage. Nothing has been written."""

    summary: UsageImport
    """The answer of a dry run."""
    record: Import
    write: Callable[[], UsageImport]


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
    """Reads a file and compares it with what is stored. `progress` is told the share done, from 0 to 1."""
    require_admin(user)
    with refusing_unreadable(""), rereadable(source, MAX_BYTES) as file:
        data = file.read()
    record = Import(
        kind=Import.Kind.USAGE, pool=pool, author=user, file_name=file_name, time_zone=str(zone), start=start, end=end
    )
    run = partial(_import, user=user, pool=pool, source=data, zone=zone)
    summary = run(dry_run=True)
    progress(1)
    return PreparedUsage(summary, record, run)


@transaction.atomic
def apply_usage(prepared: PreparedUsage) -> UsageImport:
    """Writes a prepared import and its `Import` row, all or nothing."""
    summary, record = prepared.write(), prepared.record
    record.save()
    summary["id"] = record.pk
    record.summary = summary
    record.save()
    return summary


def undo_usage(*, user: User, record: Import) -> None:
    """Leaves the pool's usage as its other imports would have. It sets `undone_by` and `undone_at`."""
    require_admin(user)
    if record.undone_at:
        raise Conflict("This import has already been undone.")
    record.undone_by, record.undone_at = user, now()
    record.save()


def _import(
    *, user: User, pool: Pool, source: bytes | IO[bytes], zone: tzinfo = UTC, dry_run: bool = False
) -> UsageImport:
    """Imports a `sacct` export, which is recognised by its AllocTRES column, or a plain table of jobs."""
    require_admin(user)
    chunks = read_table(
        source, COLUMNS, required=["start"], free_text=["job"], field="", most_bytes=MAX_BYTES, most_rows=MAX_ROWS
    )
    first = next(chunks, None)  # The whole upload has arrived before the transaction begins.
    sacct, plain = SacctReader(zone, pool.partitions), PlainReader(zone)
    totals = _Totals()
    with usage_writer(pool, dry_run=dry_run) as writer:
        for rows in chain([first] if first else [], chunks):
            jobs = sacct.jobs(rows) if "tres" in rows else plain.jobs(rows)
            if jobs.empty:
                continue
            jobs = writer.upsert(jobs.sort_values(["end_s"], kind="stable").drop_duplicates("key", keep="last"))
            totals.add(jobs)
    teams = teams_by_any_name()
    by_team: dict[str, float] = defaultdict(float)
    for account, hours in sorted(totals.gpu_hours_by_account.items()):
        by_team[teams[account].slug if account in teams else UNASSIGNED] += hours
    return {
        "id": None,
        "start": None,
        "end": None,
        "removed_jobs": 0,
        "changes": [],
        "unread_columns": [],
        "dry_run": dry_run,
        "gpu_hours": round(sum(by_team.values()), 6),
        "added_gpu_hours": round(totals.added_gpu_hours, 6),
        "jobs": totals.jobs["all"],
        "new_jobs": totals.jobs["new"],
        "changed_jobs": totals.jobs["changed"],
        "gpu_hours_by_team": {team: round(hours, 6) for team, hours in by_team.items()},
        "warnings": _warnings(pool, sacct, totals.gpu_hours_by_account.keys(), teams.keys()),
    }


class _Totals:
    """An import's running totals. A job that the file holds twice, as when exports are joined, counts once."""

    def __init__(self) -> None:
        self.gpu_hours_by_account: dict[str, float] = defaultdict(float)
        self.added_gpu_hours, self.jobs, self._keys = 0.0, Counter[str](), KeyCounter()

    def add(self, jobs: pd.DataFrame) -> None:
        is_first = self._keys.times_before(jobs["key"]) == 0
        taken = jobs["gpu_seconds"].where(is_first, jobs["added_gpu_seconds"])
        for account, gpu_seconds in taken.groupby(jobs["account"]).sum().items():
            self.gpu_hours_by_account[str(account)] += gpu_seconds / HOUR_S
        if len(self.gpu_hours_by_account) > MAX_ACCOUNTS:
            raise SpecError.at("", f"The file can name at most {MAX_ACCOUNTS:,} accounts.")
        self.added_gpu_hours += float(jobs["added_gpu_seconds"].sum()) / HOUR_S
        counted = {"all": is_first, "new": jobs["is_new"], "changed": jobs["is_changed"] & is_first}
        self.jobs.update({name: int(mask.sum()) for name, mask in counted.items()})


def _warnings(pool: Pool, sacct: SacctReader, accounts: Set[str], assigned: Set[str]) -> list[str]:
    warnings = []
    if sacct.other_partitions:
        warnings.append(f"GPU jobs in other partitions were left out: {_listed(sacct.other_partitions)}.")
    elif not accounts:
        warnings.append("The file shows no GPUs at all. In Slurm, AccountingStorageTRES must include gres/gpu.")
    if unassigned := accounts - assigned:
        warnings.append(f"No team has the account {_listed(unassigned)}. Those hours are kept as unassigned.")
    chip = pool.accelerator_id.partition("-")[0]
    others = {
        kind: hours for kind, hours in sacct.gpu_hours_by_type.items() if chip not in re.sub("[^a-z0-9]", "", kind)
    }
    if hours := sum(others.values()):
        warnings.append(
            f"{words.number(hours)} GPU-hours ran on other GPU types than {pool.accelerator_id}, and were counted: "
            f"{_listed(others)}. List the pool's partitions to take only its own jobs."
        )
    return warnings


def _listed(names: Iterable[str]) -> str:
    return listed([quoted(name) for name in sorted(names)], most=10)
