"""How a worker claims a job, renews its lease and records the outcome."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from datetime import timedelta
from typing import Protocol

from django.conf import settings
from django.db import Error, connection, transaction
from django.db.models import Expression, QuerySet
from django.db.models.functions import Now

from planner.jobs.models import Job, Status
from planner.jobs.queue import owe_message, publish_on_commit

logger = logging.getLogger(__name__)

RENEWALS_PER_LEASE = 5


@dataclass(frozen=True)
class Claim:
    """One attempt at a job. Every write is conditional on the attempt still being the current one."""

    job_id: int
    kind: str
    attempt: int
    rank: int = 0

    def _held(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.job_id, status=Status.RUNNING, attempt=self.attempt)

    def renew(self) -> bool:
        return self._update(lease_expires_at=_lease_end())

    def excuse(self) -> None:
        """Records that this attempt's worker is alive, so that the attempt does not count towards failing the job."""
        Job.objects.filter(pk=self.job_id, saved_attempt__lt=self.attempt).update(saved_attempt=self.attempt)

    def _update(self, **changes: object) -> bool:
        """False if the claim is lost. A worker that lives to find that out was only kept from renewing its lease."""
        if self._held().update(**changes):
            return True
        self.excuse()
        return False

    def report(self, progress: float) -> None:
        self._held().update(progress=progress)

    @transaction.atomic
    def finish(self, save: Callable[[], object]) -> None:
        if self._update(status=Status.DONE, progress=1, finished_at=Now()):
            save()

    @transaction.atomic
    def pause(self, save: Callable[[], object], *, rank: int) -> None:
        """Saves the work so far, and puts the job back in the queue."""
        if self._update(status=Status.QUEUED, rank=rank, saved_attempt=self.attempt, published_at=None):
            save()
            publish_on_commit([self.job_id])

    def fail(self, message: str) -> None:
        self._update(status=Status.FAILED, error=message, finished_at=Now())


def claim_job(job_id: int) -> Claim | None:
    """Claims a queued job with one conditional UPDATE. None if another worker got it, as with a duplicate message."""
    queued = Job.objects.filter(pk=job_id, status=Status.QUEUED)
    job = queued.first()
    if job is None:
        return None
    claim = Claim(job_id, job.kind, job.attempt + 1, job.rank)
    won = queued.filter(attempt=job.attempt).update(
        status=Status.RUNNING, attempt=claim.attempt, started_at=Now(), lease_expires_at=_lease_end()
    )
    if won and job.published_at is None:
        owe_message()
    return claim if won else None


class Leased(Protocol):
    def renew(self) -> bool:
        """Extends the lease, and says whether it was still held."""


@contextmanager
def renewing(claim: Leased, *, lease_s: float | None = None) -> Iterator[None]:
    """Keeps a lease alive from a thread, which dies with the process. By default it is as long as a job's."""
    done = threading.Event()

    def keep_alive() -> None:
        while not done.wait((lease_s or settings.JOB_LEASE_S) / RENEWALS_PER_LEASE):
            try:
                if not claim.renew():
                    return
            except Error as error:
                logger.warning("A lease could not be renewed: %s", error)
            finally:
                connection.close()

    thread = threading.Thread(target=copy_context().run, args=[keep_alive], daemon=True)  # Its logs name the job.
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _lease_end() -> Expression:
    return Now() + timedelta(seconds=settings.JOB_LEASE_S)
