"""Doing a POST's work once, however often it is sent. The API's retries and the pages' forms both use this.

The first attempt holds a key on a lease, and no lock, while its view runs. A twin waits for its answer, and takes the
key over if the lease runs out.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta

from django.db import InterfaceError, OperationalError, models
from django.db.models import Expression, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from planner.accounts.models import User
from planner.core.slots import wait_as_retry
from planner.core.storage import ExactJSONField
from planner.jobs.claims import renewing

logger = logging.getLogger(__name__)

KEPT_FOR = timedelta(hours=24)
LEASE_S = 4.0
"""Shorter than a twin waits, so that the first retry after a crash goes through."""


class IdempotencyRecord(models.Model):
    """The response to a POST, kept to be replayed if the POST is sent again. Its status is 0 until there is one."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+", db_index=False)
    key = models.CharField(max_length=255)
    fingerprint = models.CharField(max_length=64, help_text="Of the request's address and body.")
    status = models.PositiveSmallIntegerField(default=0)
    lease_expires_at = models.DateTimeField(null=True, help_text="Until when the request counts as under way.")
    headers = ExactJSONField(default=dict)
    body = models.BinaryField()
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        app_label = "api"  # Released migrations and backups know the table by that app.
        db_table = "api_answer"
        constraints = (models.UniqueConstraint(fields=["user", "key"], name="one_answer_a_key"),)

    def __str__(self) -> str:
        return self.key


class Attempt:
    """One request's try at a key. Every write is conditional on its record still being there, and unanswered."""

    def __init__(self, user: User, key: str) -> None:
        """Takes the key, or waits until `record` has an earlier attempt's answer. Raises `Busy` if that takes long."""
        self.user, self.key, self.is_owner = user, key, False
        self.record: IdempotencyRecord
        IdempotencyRecord.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()
        wait_as_retry(self._claim)

    def _claim(self) -> bool:
        self.record, self.is_owner = IdempotencyRecord.objects.get_or_create(
            user=self.user, key=self.key, defaults={"lease_expires_at": _lease_end()}
        )
        if self.is_owner or self.record.status:
            return True
        if (lapsed := self._unanswered().filter(lease_expires_at__lt=Now())).exists():
            lapsed.delete()
        return False

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Holds the key for the block, and then frees it unless an answer was kept."""
        try:
            with renewing(self, lease_s=LEASE_S):
                yield
        finally:
            with left_to_lapse():
                if self.is_open():
                    self._unanswered().delete()

    def is_open(self) -> bool:
        return self._unanswered().exists()

    def renew(self) -> bool:
        return bool(self._unanswered().update(lease_expires_at=_lease_end()))

    def keep(self, status: int, headers: Mapping[str, str], body: bytes = b"", fingerprint: str = "") -> bool:
        answer = {"status": status, "headers": headers, "body": body, "fingerprint": fingerprint}
        return bool(self._unanswered().update(lease_expires_at=None, **answer))

    def _unanswered(self) -> QuerySet[IdempotencyRecord]:
        return IdempotencyRecord.objects.filter(pk=self.record.pk, status=0)


@contextmanager
def left_to_lapse() -> Iterator[None]:
    """For settling a key once the view has answered. If the database fails then, the view's answer still stands."""
    try:
        yield
    except (OperationalError, InterfaceError) as error:
        logger.warning("An idempotency key is left until its lease runs out: %s", error)


def _lease_end() -> Expression:
    return Now() + timedelta(seconds=LEASE_S)
