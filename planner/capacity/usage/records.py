"""A pool's usage records. Each job is kept once, however many exports hold it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

import pandas as pd
from django.db import connection, transaction
from django.db.models import Max, Min, QuerySet

from costmodel.core.units import HOUR_S
from planner.accounts.access import require_admin
from planner.accounts.models import User
from planner.capacity.models import Pool, UsageRecord, UsageSpan
from planner.capacity.usage.days import DayChanges
from planner.capacity.usage.jobs import STORED

_BATCH = 5000
# Making a model of each row would take most of an import's time.
_UPSERT = f"""
    INSERT INTO {UsageRecord._meta.db_table} (pool_id, {", ".join(STORED)}) VALUES (%s{", %s" * len(STORED)})
    ON CONFLICT (pool_id, key) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in STORED[1:])}
"""


class UsageWriter:
    """Writes a pool's usage records and their daily sums together."""

    def __init__(self, pool: Pool) -> None:
        self.pool, self.days = pool, DayChanges(pool)
        self.records = UsageRecord.objects.filter(pool=pool)

    def upsert(self, jobs: pd.DataFrame) -> pd.DataFrame:
        """Saves jobs with distinct keys, and returns them with `is_new`, `is_changed` and `added_gpu_seconds`."""
        jobs = jobs.set_index("key", drop=False)
        keys = jobs["key"].tolist()
        batches = [self.records.filter(key__in=keys[i : i + _BATCH]) for i in range(0, len(keys), _BATCH)]
        old = pd.concat([_frame(batch) for batch in batches]).set_index("key", drop=False).reindex(jobs.index)
        # An earlier export, sent again, shows as still running a job that has since run on.
        outdated = jobs["running"] & (jobs["end_s"] <= old["end_s"])
        is_new, written = old["key"].isna(), (jobs[STORED] != old[STORED]).any(axis=1) & ~outdated
        with connection.cursor() as cursor:
            cursor.executemany(_UPSERT, [(self.pool.pk, *row) for row in jobs.loc[written, STORED].to_numpy(object)])
        self.days.add(jobs[written])
        self.days.add(old[written & ~is_new], -1)
        added = (jobs["gpu_seconds"] - old["gpu_seconds"].astype(float).fillna(0)).where(written, 0)
        return jobs.assign(is_new=is_new, is_changed=written & ~is_new, added_gpu_seconds=added)

    def remove(self, records: QuerySet[UsageRecord]) -> float:
        """Deletes these records, and returns their GPU-seconds."""
        gpu_seconds, last_id = 0.0, 0
        while ids := list(records.filter(pk__gt=last_id).order_by("pk").values_list("pk", flat=True)[:_BATCH]):
            jobs, last_id = _frame(UsageRecord.objects.filter(pk__in=ids)), ids[-1]
            self.days.add(jobs, -1)
            gpu_seconds += jobs["gpu_seconds"].sum()
        records.delete()
        return float(gpu_seconds)


@contextmanager
def usage_writer(pool: Pool, *, dry_run: bool = False) -> Iterator[UsageWriter]:
    """Yields a writer of the pool's usage, in a transaction that locks out the pool's other imports."""
    with transaction.atomic():
        span, _ = UsageSpan.objects.select_for_update().get_or_create(pool=pool)
        writer = UsageWriter(pool)
        yield writer
        writer.days.save()
        span.start_s, span.end_s = writer.records.aggregate(Min("start_s"), Max("end_s")).values()
        span.save()
        transaction.set_rollback(dry_run)


def clear_usage(*, user: User, pool: Pool, start: datetime, end: datetime) -> float:
    """Deletes the jobs that began in the window, as after an import in the wrong time zone. Returns their GPU-hours."""
    require_admin(user)
    with usage_writer(pool) as writer:
        began = writer.records.filter(start_s__gte=start.timestamp(), start_s__lt=end.timestamp())
        return writer.remove(began) / HOUR_S


def _frame(records: QuerySet[UsageRecord]) -> pd.DataFrame:
    frame = pd.DataFrame(list(records.values_list(*STORED)), columns=STORED)
    return frame.astype({"key": "str", "account": "str", "start_s": float, "end_s": float, "gpu_seconds": float})
