"""A change to a pool's usage records and days: worked out with no lock held, and then saved in one transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice, repeat

import pandas as pd
from django.db import transaction

from planner.capacity.models import Pool, UsageRecord, UsageVersion
from planner.capacity.usage.bulk import delete_rows, insert_rows
from planner.capacity.usage.days import DayChanges
from planner.capacity.usage.jobs import STORED, Accounts, Jobs
from planner.capacity.usage.packing import PackedJobs
from planner.core.errors import NotFound, Outdated

_READ_ROWS = 20_000


class UsageChanges:
    """The jobs to add and remove. It notes the usage's version, so make it before reading what they depend on."""

    def __init__(self, pool: Pool, accounts: Accounts) -> None:
        self.pool, self.accounts, self.days = pool, accounts, DayChanges(pool, accounts)
        self._version = _version(pool)
        self._added, self._removed = PackedJobs(), PackedJobs()
        self.added_gpu_seconds = 0.0

    def is_outdated(self) -> bool:
        return self._version != _version(self.pool)

    def stored(self, **filters: float) -> Iterator[Jobs]:
        """The pool's jobs that pass these filters, a chunk at a time."""
        records = UsageRecord.objects.filter(pool=self.pool, **filters).values_list("pk", *STORED)
        rows = records.iterator(_READ_ROWS)
        while chunk := list(islice(rows, _READ_ROWS)):
            yield self.accounts.jobs(pd.DataFrame(chunk, columns=["row", *STORED]))

    def add(self, jobs: Jobs) -> None:
        self._added.add(jobs)
        self.days.add(jobs)
        self.added_gpu_seconds += float(jobs["gpu_seconds"].sum())

    def remove(self, jobs: Jobs) -> None:
        """Removes jobs that came from `stored`."""
        self._removed.add(jobs)
        self.days.add(jobs, -1)
        self.added_gpu_seconds -= float(jobs["gpu_seconds"].sum())

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Saves the change, with whatever the block writes, or raises `Outdated`. Call `days.prepare` first.

        On PostgreSQL it holds up only the pool's other changes of usage.
        """
        with transaction.atomic():
            if not Pool.objects.filter(pk=self.pool.pk).exists():
                raise NotFound(f"The pool {self.pool} has been deleted.")
            UsageVersion.objects.get_or_create(pool=self.pool)
            if not UsageVersion.objects.filter(pool=self.pool, number=self._version).update(number=self._version + 1):
                raise Outdated
            for jobs in self._removed.chunks():
                delete_rows(UsageRecord, sorted(jobs["row"].tolist()))
            for jobs in self._added.chunks():
                columns = {name: jobs[name].tolist() for name in STORED}
                columns["account"] = [self.accounts.names[number] for number in columns["account"]]
                insert_rows(UsageRecord, ["pool_id", *columns], list(zip(repeat(self.pool.pk), *columns.values())))
            self.days.save()
            yield


def _version(pool: Pool) -> int:
    return UsageVersion.objects.filter(pool=pool).values_list("number", flat=True).first() or 0
