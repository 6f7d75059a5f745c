"""Recovers from dead workers and lost messages. It runs outside the broker, so it outlives the broker's faults."""

from datetime import timedelta

from django.conf import settings
from django.db.models import F, Q
from django.db.models.functions import Now

from planner.jobs.models import Job, Status
from planner.jobs.queue import publish, waiting

# Workers take from the head, so repeating a long queue's tail would only fill Redis with duplicates.
REPUBLISHED_HEAD = 200


def sweep() -> None:
    """Requeues or fails jobs whose lease expired, and resends lost messages. Several processes may run it at once."""
    expired = Job.objects.filter(status=Status.RUNNING, lease_expires_at__lt=Now())
    expired = expired.alias(lost=F("attempt") - F("saved_attempt"))
    attempts = settings.JOB_MAX_ATTEMPTS
    expired.filter(lost__gte=attempts).update(
        status=Status.FAILED,
        error=f"Its worker stopped on each of {attempts} attempts, perhaps for lack of memory.",
        finished_at=Now(),
    )
    expired.filter(lost__lt=attempts).update(status=Status.QUEUED, progress=0, published_at=None)

    queued = waiting()
    stale = Q(published_at__lt=Now() - timedelta(seconds=settings.JOB_REPUBLISH_S), pk__in=queued[:REPUBLISHED_HEAD])
    publish(list(queued.filter(Q(published_at=None) | stale).values_list("id", flat=True)[:REPUBLISHED_HEAD]))
