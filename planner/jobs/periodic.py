"""Work that recurs. Each kind has one job, which goes back in the queue some time after it has finished.

So it runs on whichever workers there are, never twice at once, and once however many sweepers there are.
"""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q
from django.db.models.functions import Now

from planner.jobs.models import UNFINISHED, Job, Status
from planner.jobs.queue import publish

PERIODIC_RANK = 1
"""After the work that someone is waiting for."""


def queue_periodic_jobs() -> None:
    """Queues those of `PERIODIC_JOBS` that are due. A new one first runs a whole period from now."""
    known = set(Job.objects.filter(is_periodic=True).values_list("kind", flat=True))
    new = [
        Job(kind=kind, is_periodic=True, rank=PERIODIC_RANK, status=Status.DONE, finished_at=Now())
        for kind in settings.PERIODIC_JOBS
        if kind not in known
    ]
    Job.objects.bulk_create(new, ignore_conflicts=True)
    for kind, every_s in settings.PERIODIC_JOBS.items():
        _queue_again(Q(kind=kind, finished_at__lte=Now() - timedelta(seconds=every_s)))


def run_soon(kind: str) -> None:
    """Brings a periodic job's next run forward, once the transaction commits."""
    transaction.on_commit(lambda: _queue_again(Q(kind=kind)), robust=True)


def _queue_again(which: Q) -> None:
    finished = Job.objects.filter(which, is_periodic=True).exclude(status__in=UNFINISHED)
    job_ids = list(finished.values_list("pk", flat=True))
    afresh = {"saved_attempt": F("attempt"), "progress": 0, "error": "", "published_at": None, "finished_at": None}
    if job_ids and finished.update(status=Status.QUEUED, created_at=Now(), **afresh):
        publish(job_ids)
