"""Putting jobs in the queue, and taking them out unfinished."""

import logging
from functools import partial

from django.conf import settings
from django.db import transaction
from django.db.models.functions import Now
from kombu.exceptions import OperationalError
from redis import RedisError

from planner.celery import RUN_JOB, app
from planner.errors import Conflict
from planner.jobs.models import UNFINISHED, Job, Status

logger = logging.getLogger(__name__)

# With Celery's defaults, publishing to a frozen Redis hangs for over 45 s.
_IMPATIENT = {"socket_timeout": 1, "socket_connect_timeout": 1, "max_retries": 0}


def enqueue(*, kind: str) -> Job:
    """Call it in the transaction that saves what the job works on."""
    job = Job.objects.create(kind=kind)
    transaction.on_commit(partial(publish, job.pk), robust=True)
    return job


def publish(job_id: int) -> bool:
    """Tells Celery's workers to look, if there are any. A failure loses nothing: the sweeper tries again."""
    if not settings.REDIS_URL:
        return False
    try:
        with app.connection_for_write(settings.REDIS_URL, transport_options=_IMPATIENT) as broker:
            app.send_task(RUN_JOB, [job_id], connection=broker, ignore_result=True)
    except (OperationalError, RedisError, OSError) as error:
        logger.warning("Job %s is saved, but Redis could not be told: %s", job_id, error)
        return False
    Job.objects.filter(pk=job_id).update(published_at=Now())
    return True


def cancel(*, job: Job) -> None:
    """A worker that is already on it finds its claim gone, and its result is dropped."""
    changed = Job.objects.filter(pk=job.pk, status__in=UNFINISHED).update(status=Status.CANCELLED, finished_at=Now())
    job.refresh_from_db()
    if not changed:
        raise Conflict(f"This is already {job.status}, so it cannot be cancelled.")
