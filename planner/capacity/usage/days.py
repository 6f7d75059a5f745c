"""Usage summed by account and day: the updates that keep `UsageDay` in step with the records, and its queries."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd
from django.db.models import QuerySet, Sum

from costmodel.core.units import DAY_S, HOUR_S
from planner.capacity.levels import Floats, Level
from planner.capacity.models import Pool, UsageDay

HOURS = 24
_CELL = "<f8"
_MAX_DAYS_HELD = 100_000


class DayChanges:
    """What an import adds to a pool's days and takes from them. Call `save` at the end."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self._hourly: dict[str, dict[int, Floats]] = defaultdict(dict)

    def add(self, jobs: pd.DataFrame, sign: int = 1) -> None:
        """Adds these jobs or, with a `sign` of -1, subtracts them. A job's GPU time is spread evenly over its run."""
        for account, own in jobs.groupby("account"):
            start_s, end_s, gpu_seconds = own[["start_s", "end_s", "gpu_seconds"]].to_numpy(float).T
            end_s = np.maximum(end_s, start_s + 1)
            level = Level.of(np.column_stack([start_s, end_s, sign * gpu_seconds / (end_s - start_s)]))
            bounds_s = np.arange(start_s.min() // DAY_S * DAY_S, np.ceil(end_s.max() / DAY_S) * DAY_S + 1, HOUR_S)
            hourly, days = (level.gpu_hours(bounds_s) * HOUR_S).round(3).reshape(-1, HOURS), self._hourly[str(account)]
            for index in np.flatnonzero(hourly.any(axis=1)):
                day_s = int(bounds_s[index * HOURS])
                days[day_s] = hourly[index] + days.get(day_s, 0)
            if sum(map(len, self._hourly.values())) > _MAX_DAYS_HELD:
                self.save()

    def save(self) -> None:
        for account, days in self._hourly.items():
            if not days:
                continue
            stored = UsageDay.objects.filter(pool=self.pool, account=account, start_s__range=(min(days), max(days)))
            for day_s, cells in stored.values_list("start_s", "hourly_gpu_seconds"):
                days[day_s] = np.frombuffer(cells, _CELL) + days.get(day_s, 0)
            stored.delete()
            # Taking a job out again can leave a rounding error behind, which is far below this.
            kept = {day_s: np.where(hourly > 0.05, hourly, 0).astype(_CELL) for day_s, hourly in days.items()}
            UsageDay.objects.bulk_create(
                UsageDay(
                    pool=self.pool,
                    account=account,
                    start_s=day_s,
                    gpu_seconds=hourly.sum(),
                    hourly_gpu_seconds=hourly.tobytes(),
                )
                for day_s, hourly in kept.items()
                if hourly.any()
            )
        self._hourly.clear()


def days_within(days: QuerySet[UsageDay], start_s: float, end_s: float) -> QuerySet[UsageDay]:
    return days.filter(start_s__gt=start_s - DAY_S, start_s__lt=end_s)


def hourly_gpus(days: Iterable[tuple[int, bytes | memoryview]]) -> Floats:
    """An interval for each hour of these days, with its mean GPUs."""
    rows = list(days)
    starts_s = (np.array([day_s for day_s, _ in rows], float)[:, None] + HOUR_S * np.arange(HOURS)).ravel()
    gpus = np.frombuffer(b"".join(cells for _, cells in rows), _CELL) / HOUR_S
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
