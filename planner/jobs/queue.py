"""Queues, publishes and cancels jobs."""

import logging
from collections.abc import Iterable

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from kombu.exceptions import OperationalError
from redis import RedisError

from planner.celery import RUN_NEXT_JOB, app
from planner.core.errors import Conflict
from planner.jobs.models import UNFINISHED, Job, Status

logger = logging.getLogger(__name__)

# With Celery's defaults, publishing to a frozen Redis hangs for over 45 s.
_SHORT_TIMEOUTS = {"socket_timeout": 1, "socket_connect_timeout": 1, "max_retries": 0}


def enqueue(*, kind: str) -> Job:
    """Queues one job. Call it in the transaction that saves what the job works on."""
    return enqueue_ranked(kind=kind, ranks=[0])[0]


def enqueue_ranked(*, kind: str, ranks: Iterable[int]) -> list[Job]:
    """Queues a job at each rank. Lower ranks run first, and work that someone is waiting for has rank 0."""
    jobs = Job.objects.bulk_create(Job(kind=kind, rank=rank) for rank in ranks)
    publish_on_commit([job.pk for job in jobs])
    return jobs


def waiting() -> QuerySet[Job]:
    """The queued jobs, in the order in which they are to run."""
    return Job.objects.filter(status=Status.QUEUED).order_by("rank", "id")


def publish_on_commit(job_ids: list[int]) -> None:
    # Not a partial: Django logs a failed callback by its __qualname__, and would raise for the lack of one.
    transaction.on_commit(lambda: publish(job_ids), robust=True)


def publish(job_ids: list[int]) -> None:
    """Sends Celery one message for each job. A failure loses nothing, since the sweeper tries again."""
    if not (settings.REDIS_URL and job_ids):
        return
    try:
        with app.connection_for_write(settings.REDIS_URL, transport_options=_SHORT_TIMEOUTS) as broker:
            for _ in job_ids:
                app.send_task(RUN_NEXT_JOB, connection=broker, ignore_result=True)
    except (OperationalError, RedisError, OSError) as error:
        logger.warning("Job %s is saved, but Redis could not be told: %s", job_ids[0], error)
        return
    for job_id in job_ids:  # One row at a time, so that this cannot deadlock with whoever cancels several.
        Job.objects.filter(pk=job_id).update(published_at=Now())


def owe_message() -> None:
    """Has the sweeper send one more message. A job that ran without one of its own has used up another job's."""
    if settings.REDIS_URL:
        last = waiting().exclude(published_at=None).reverse().values("pk")[:1]
        Job.objects.filter(pk__in=last).update(published_at=None)


def cancel(*, job: Job) -> None:
    """Cancels an unfinished job. A worker that is already on it loses its claim, and its result is dropped."""
    changed = cancel_unfinished(jobs=Job.objects.filter(pk=job.pk))
    job.refresh_from_db()
    if not changed:
        raise Conflict(f"This is already {job.status}, so it cannot be cancelled.")


def cancel_unfinished(*, jobs: QuerySet[Job]) -> int:
    """Cancels those of the jobs that are queued or running, and returns their number."""
    return jobs.filter(status__in=UNFINISHED).update(status=Status.CANCELLED, finished_at=Now())
