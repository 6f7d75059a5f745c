"""Usage summed by account and day: the updates that keep `UsageDay` in step with the records, and its queries."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from django.db.models import QuerySet, Sum

from costmodel.core.units import DAY_S, HOUR_S
from planner.capacity.levels import Floats, Level
from planner.capacity.models import Pool, UsageDay
from planner.capacity.usage.bulk import delete_rows, insert_rows
from planner.capacity.usage.jobs import JOB, Accounts, Jobs
from planner.capacity.usage.packing import PackedJobs

HOURS = 24
_CELL = "<f8"
_DECIMALS = 5
_PARTS = 64


class DayChanges:
    """What a change of jobs does to a pool's days. `prepare` only reads, and leaves `save` little to do."""

    def __init__(self, pool: Pool, accounts: Accounts) -> None:
        self.pool, self._accounts = pool, accounts
        self._jobs = PackedJobs(lambda jobs: jobs["account"] % _PARTS)
        self._replaced_ids: list[int] = []
        self._saved: list[tuple[str, list[int], bytes]] = []
        self.added_gpu_seconds: dict[int, Floats] = {}
        """To each hour of the pool's days, over all accounts."""

    def add(self, jobs: Jobs, sign: int = 1) -> None:
        """Adds these jobs or, with a `sign` of -1, subtracts them."""
        signed = np.zeros(len(jobs), JOB)
        for name in ("account", "start_s", "end_s"):
            signed[name] = jobs[name]
        signed["gpu_seconds"] = sign * jobs["gpu_seconds"]
        self._jobs.add(signed)

    def prepare(self) -> None:
        for part in self._jobs.sizes:
            changes: dict[int, dict[int, Floats]] = defaultdict(dict)
            for jobs in self._jobs.chunks([part]):
                for account in np.unique(jobs["account"]).tolist():
                    for day_s, hourly in _hourly_gpu_seconds(jobs[jobs["account"] == account]):
                        changes[account][day_s] = hourly + changes[account].get(day_s, 0)
            for account, days in changes.items():
                self._prepare_account(self._accounts.names[account], days)

    def save(self) -> None:
        delete_rows(UsageDay, self._replaced_ids)
        for account, days_s, cells in self._saved:
            hourly = np.frombuffer(zlib.decompress(cells), _CELL).reshape(-1, HOURS)
            rows = zip(days_s, hourly.sum(axis=1).tolist(), map(bytes, hourly), strict=True)
            columns = ["pool_id", "account", "start_s", "gpu_seconds", "hourly_gpu_seconds"]
            insert_rows(UsageDay, columns, [(self.pool.pk, account, *row) for row in rows])

    def _prepare_account(self, account: str, days: dict[int, Floats]) -> None:
        for day_s, hourly in days.items():
            self.added_gpu_seconds[day_s] = hourly + self.added_gpu_seconds.get(day_s, 0)
        stored = UsageDay.objects.filter(pool=self.pool, account=account, start_s__range=(min(days), max(days)))
        for row_id, day_s, cells in stored.values_list("pk", "start_s", "hourly_gpu_seconds"):
            if day_s in days:
                days[day_s] = days[day_s] + hourly_cells(cells)
                self._replaced_ids.append(row_id)
        hourly = np.array(list(days.values())).round(_DECIMALS)
        # Taking a job out again can leave a rounding error behind, which is far below this.
        hourly = np.where(hourly > 0.05, hourly, 0).astype(_CELL)
        used = hourly.any(axis=1)
        self._saved.append((account, np.array(list(days))[used].tolist(), zlib.compress(hourly[used].tobytes(), 1)))


def _hourly_gpu_seconds(jobs: Jobs) -> Iterator[tuple[int, Floats]]:
    """Each day on which these ran, with its hours. A job's GPU time is spread evenly over its run."""
    start_s, end_s = jobs["start_s"], np.maximum(jobs["end_s"], jobs["start_s"] + 1)
    level = Level.of(np.column_stack([start_s, end_s, jobs["gpu_seconds"] / (end_s - start_s)]))
    bounds_s = np.arange(start_s.min() // DAY_S * DAY_S, np.ceil(end_s.max() / DAY_S) * DAY_S + 1, HOUR_S)
    hourly = (level.gpu_hours(bounds_s) * HOUR_S).round(_DECIMALS).reshape(-1, HOURS)
    for index in np.flatnonzero(hourly.any(axis=1)):
        yield int(bounds_s[index * HOURS]), hourly[index]


def hourly_cells(cells: bytes | bytearray | memoryview) -> Floats:
    """The GPU-seconds of each hour in a day's `hourly_gpu_seconds`."""
    return np.frombuffer(cells, _CELL)


def days_within(days: QuerySet[Any], start_s: float, end_s: float) -> QuerySet[Any]:
    return days.filter(start_s__gt=start_s - DAY_S, start_s__lt=end_s)


def hourly_gpus(days: Iterable[tuple[int, bytes | memoryview]]) -> Floats:
    """An interval for each hour of these days, with its mean GPUs."""
    rows = list(days)
    starts_s = (np.array([day_s for day_s, _ in rows], float)[:, None] + HOUR_S * np.arange(HOURS)).ravel()
    gpus = hourly_cells(b"".join(cells for _, cells in rows)) / HOUR_S
    return np.column_stack([starts_s, starts_s + HOUR_S, gpus])


def used_gpu_hours(days: QuerySet[UsageDay], bounds_s: Floats, by: str) -> dict[object, Floats]:
    """The GPU-hours used between each bound and the next, by `pool` or by `account`.

    The hourly figures are read only for the days that a bound splits.
    """
    days = days_within(days, bounds_s[0], bounds_s[-1])
    split_s = np.unique(bounds_s[bounds_s % DAY_S > 0] // DAY_S * DAY_S).astype(int).tolist()
    whole, split = defaultdict(list), defaultdict(list)
    for key, day_s, total in days.exclude(start_s__in=split_s).values_list(by, "start_s").annotate(Sum("gpu_seconds")):
        whole[key].append((day_s, day_s + DAY_S, total / DAY_S))
    for key, day_s, cells in days.filter(start_s__in=split_s).values_list(by, "start_s", "hourly_gpu_seconds"):
        split[key].append((day_s, cells))
    return {
        key: Level.of(whole[key]).gpu_hours(bounds_s) + Level.of(hourly_gpus(split[key])).gpu_hours(bounds_s)
        for key in {*whole, *split}
    }
