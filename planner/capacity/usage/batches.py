"""Keeps what each import said, in batches that imports share, so that any of them can be undone."""

import hashlib
from collections.abc import Iterator

from django.db.models import QuerySet

from costmodel.core.units import DAY_S
from planner.capacity.models import Import, Pool, UsageBatch
from planner.capacity.usage.bulk import insert_rows
from planner.capacity.usage.jobs import Accounts, Jobs, has_ambiguous_ids, in_order
from planner.capacity.usage.packing import PackedJobs, packed, unpacked

_LINK = UsageBatch.imports.through
_DIGESTS_AT_ONCE = 500


def new_batches(pool: Pool, file: PackedJobs, accounts: Accounts) -> list[UsageBatch]:
    """A file's jobs as batches that are not yet saved."""
    days = PackedJobs(lambda jobs: jobs["start_s"] // int(DAY_S) * int(DAY_S), file.chunks())
    batches: dict[str, UsageBatch] = {}
    for day_s in sorted(days.sizes):
        for number, jobs in enumerate(map(in_order, days.chunks([day_s]))):
            jobs["team"] = jobs["row"] = 0
            # A busy day has several batches, which the number tells apart even if their jobs are alike.
            digest = hashlib.sha256(jobs.tobytes() + str(number).encode()).hexdigest()
            batches[digest] = UsageBatch(
                pool=pool,
                digest=digest,
                day_s=day_s,
                accounts=accounts.of(jobs),
                has_ambiguous_ids=has_ambiguous_ids(jobs),
                jobs=packed(jobs),
            )
    return list(batches.values())


def save_batches(record: Import, batches: list[UsageBatch]) -> None:
    """Gives these batches to an import, and saves those that the pool lacks."""
    for first in range(0, len(batches), _DIGESTS_AT_ONCE):
        some = {batch.digest: batch for batch in batches[first : first + _DIGESTS_AT_ONCE]}
        ids = dict(UsageBatch.objects.filter(pool=record.pool, digest__in=some).values_list("digest", "pk"))
        made = UsageBatch.objects.bulk_create([batch for digest, batch in some.items() if digest not in ids], 50)
        links = [(record.pk, batch_id) for batch_id in [*ids.values(), *(batch.pk for batch in made)]]
        insert_rows(_LINK, ["import_id", "usagebatch_id"], links)


def drop_batches(record: Import) -> None:
    """Takes an import's batches from it, and deletes those that no other import has."""
    _LINK.objects.filter(import_id=record.pk).delete()
    UsageBatch.objects.filter(pool=record.pool, imports=None).only("pk").delete()


def batch_jobs(batches: QuerySet[UsageBatch], accounts: Accounts) -> Iterator[tuple[int, Jobs]]:
    """Each batch's id and jobs."""
    for batch_id, names, data in batches.values_list("pk", "accounts", "jobs").iterator(20):
        accounts.learn(names)
        yield batch_id, accounts.with_teams(unpacked(data))
