"""What an import of usage answers, and how it is counted from the merge."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from typing_extensions import TypedDict

from costmodel.core.units import DAY_S, HOUR_S
from costmodel.core.wording import exact
from planner.capacity.calendar import capacity
from planner.capacity.models import UsageDay
from planner.capacity.terms import moment
from planner.capacity.usage.accounts import UNASSIGNED
from planner.capacity.usage.changes import UsageChanges
from planner.capacity.usage.days import HOURS, days_within, hourly_cells
from planner.capacity.usage.jobs import NO_JOBS, Jobs, Keys, key
from planner.capacity.usage.merging import Merged
from planner.capacity.usage.usage_file import UsageFile
from planner.core.moments import iso, written

MAX_CHANGES = 100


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
    dry_run: bool
    start: str | None
    """Of the window that counts as measured. Null if the file shows none."""
    end: str | None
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


def empty_summary(window_s: tuple[int, int] | None) -> UsageImport:
    return {
        "id": None,
        "dry_run": False,
        "start": _iso(window_s[0]) if window_s else None,
        "end": _iso(window_s[1]) if window_s else None,
        "gpu_hours": 0,
        "added_gpu_hours": 0,
        "jobs": 0,
        "new_jobs": 0,
        "changed_jobs": 0,
        "removed_jobs": 0,
        "changes": [],
        "gpu_hours_by_team": {},
        "unread_columns": [],
        "warnings": [],
    }


@dataclass
class _RowCount:
    """How many of a file's rows something is true of, and the first of them."""

    count: int = 0
    first: int = 0

    def add(self, jobs: Jobs) -> None:
        if len(jobs):
            first = int(jobs["row"].min())
            self.count, self.first = self.count + len(jobs), min(self.first or first, first)

    def warnings(self, what: str, advice: str) -> list[str]:
        return [f"{what}: {self.count:,}, from row {self.first:,}. {advice}"] if self.count else []


@dataclass
class SummaryBuilder:
    """Counts what a file's merge does."""

    file: UsageFile
    changes: UsageChanges
    _new: int = 0
    _changed: int = 0
    _removed: int = 0
    _before: Jobs = field(default_factory=NO_JOBS.copy)
    _after: Jobs = field(default_factory=NO_JOBS.copy)
    _older: _RowCount = field(default_factory=_RowCount)
    _reassigned: _RowCount = field(default_factory=_RowCount)
    _lookalikes: _RowCount = field(default_factory=_RowCount)

    def add(self, merged: Merged) -> None:
        before, after = merged.before, merged.after
        removed = after["gpu_seconds"] == 0
        differs = _figures_key(before) != _figures_key(after)
        self._new += len(merged.added)
        self._removed += int(removed.sum())
        self._changed += int((differs & ~removed).sum())
        before, after = np.append(self._before, before[differs]), np.append(self._after, after[differs])
        first = np.argsort(after["row"], kind="stable")[:MAX_CHANGES]
        self._before, self._after = before[first], after[first]
        self._older.add(merged.older)
        self._reassigned.add(merged.after[(merged.before["team"] != merged.after["team"]) & ~removed])
        no_id = merged.added[merged.added["job"] == 0]
        new, stored = (key(jobs["team"], jobs["start_s"] // 60) for jobs in (no_id, merged.untouched))
        self._lookalikes.add(no_id[np.isin(new, stored)])

    def summary(self) -> UsageImport:
        """The answer of a dry run."""
        file, summary = self.file, empty_summary(self.file.window_s)
        by_team: dict[str, float] = defaultdict(float)
        for account, hours in sorted(file.gpu_hours_by_account.items()):
            by_team[team.slug if (team := file.accounts.teams.get(account)) else UNASSIGNED] += hours
        advice = "Check the pool's size and partitions, and that no job is in two files under different ids."
        overuse = overuse_warnings(self.changes, file.span_s, advice) if file.span_s and file.job_count else []
        ids = file.ids.at(self._after["row"].tolist())
        return summary | {
            "dry_run": True,
            "gpu_hours": round(sum(by_team.values()), 6),
            "added_gpu_hours": round(self.changes.added_gpu_seconds / HOUR_S, 6) + 0,
            "jobs": file.job_count,
            "new_jobs": self._new,
            "changed_jobs": self._changed,
            "removed_jobs": self._removed,
            "changes": [
                {
                    "line": int(after["row"]),
                    "job": ids[after["row"]],
                    "before": self._figures(before),
                    "after": self._figures(after) if after["gpu_seconds"] else None,
                }
                for before, after in zip(self._before, self._after, strict=True)
            ],
            "gpu_hours_by_team": {team: round(hours, 6) for team, hours in by_team.items()},
            "unread_columns": file.unread_columns,
            "warnings": [*self._warnings(), *overuse, *file.warnings],
        }

    def _figures(self, job: np.void) -> JobFigures:
        return {
            "account": self.file.accounts.names[job["account"]],
            "start": _iso(job["start_s"]),
            "end": _iso(job["end_s"]),
            "gpu_hours": round(float(job["gpu_seconds"]) / HOUR_S, 6),
        }

    def _warnings(self) -> list[str]:
        undo = "undo the import that brought them"
        return [
            *self._older.warnings(
                "Jobs that an earlier import shows running for longer were left as they are",
                f"To shorten them, {undo}.",
            ),
            *self._reassigned.warnings(
                "Jobs move to another team", "If they are separate jobs, give each an id of its own."
            ),
            *self._lookalikes.warnings(
                "Rows with no id start with a stored job of their team, but differ from it, so both count",
                f"If they correct those jobs, first {undo}.",
            ),
        ]


def overuse_warnings(changes: UsageChanges, span_s: tuple[int, int], advice: str) -> list[str]:
    """Flags the hours of this time in which the pool, with the change made, uses more GPUs than it has."""
    first_s, last_s = span_s[0] // DAY_S * DAY_S, span_s[1]
    bounds_s = np.arange(first_s, (last_s // DAY_S + 1) * DAY_S + 1, HOUR_S)
    used = np.zeros((len(bounds_s) // HOURS, HOURS))
    stored = days_within(UsageDay.objects.filter(pool=changes.pool), first_s, last_s)
    for day_s, cells in stored.values_list("start_s", "hourly_gpu_seconds").iterator():
        used[int((day_s - first_s) // DAY_S)] += hourly_cells(cells)
    for day_s, hourly in changes.days.added_gpu_seconds.items():
        if first_s <= day_s < last_s:
            used[int((day_s - first_s) // DAY_S)] += hourly
    gpus, size = used.ravel() / HOUR_S, capacity(changes.pool).gpu_hours(bounds_s)
    over = (gpus > size + 0.01) & (bounds_s[1:] > span_s[0]) & (bounds_s[:-1] < last_s)
    if not over.any():
        return []
    worst = np.argmax(np.where(over, gpus - size, 0))
    in_use, pool_size = (exact(round(float(each[worst]), 2)) for each in (gpus, size))
    return [
        f"More GPUs are in use than the pool has, in {over.sum():,} of these hours: {in_use} against "
        f"{pool_size} at {written(moment(bounds_s[worst]))}. {advice}"
    ]


def _figures_key(jobs: Jobs) -> Keys:
    return key(jobs["team"], jobs["start_s"], jobs["end_s"], jobs["gpu_seconds"])


def _iso(time_s: float) -> str:
    return iso(moment(float(time_s)))
