"""How a worker claims a delivery and records its attempt, and when it is tried again."""

import logging
from collections.abc import Collection
from datetime import timedelta
from http import HTTPStatus

from django.conf import settings
from django.db import transaction
from django.db.models import Expression, Min, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from costmodel.core.units import DAY_S, HOUR_S
from planner.core.moments import iso, now
from planner.notifications.channels import Outcome
from planner.notifications.models import Delivery, Webhook

logger = logging.getLogger(__name__)

RETRY_AFTER_S = (5, 15, 60, 300, 1800, 2 * HOUR_S, 5 * HOUR_S, 10 * HOUR_S, DAY_S, DAY_S, DAY_S)
"""The wait after each failure. After one more the delivery has failed, and waits for an admin."""
SLACK_PAUSE_S = 1
LOGGED_ATTEMPTS = 50
UNDELIVERED = Q(failures__gt=0) & ~Q(status=Delivery.Status.DELIVERED)
"""A filter for those that have failed, for good or so far."""


def claim_due(*, busy: Collection[int | None] = ()) -> list[Delivery]:
    """Claims the oldest delivery that is due for each webhook, and for mail, which is None among the `busy`."""
    ready = _due().filter(Q(webhook=None) | Q(webhook__is_active=True, webhook__ready_at__lte=Now()))
    oldest = ready.order_by().values_list("webhook").annotate(Min("pk"))
    wanted = [delivery_id for webhook_id, delivery_id in oldest if webhook_id not in busy]
    return list(filter(_claim, Delivery.objects.filter(pk__in=wanted).select_related("notification", "webhook")))


def _due() -> QuerySet[Delivery]:
    return Delivery.objects.filter(status=Delivery.Status.PENDING, due_at__lte=Now())


def _in(seconds: float) -> Expression:
    """SQLite compares times as text, in which a sum of nothing has more digits than now, and so comes after it."""
    return Now() + timedelta(seconds=seconds) if seconds else Now()


@transaction.atomic
def _claim(delivery: Delivery) -> bool:
    """Takes a lease on the delivery and on its webhook, so that all the workers together send it one at a time."""
    lease_end, hook = _in(settings.DELIVERY_LEASE_S), Webhook.objects.filter(pk=delivery.webhook_id or 0)
    if delivery.webhook and not hook.filter(ready_at__lte=Now()).update(ready_at=lease_end):
        return False
    delivery.claims += 1
    if _due().filter(pk=delivery.pk, claims=delivery.claims - 1).update(claims=delivery.claims, due_at=lease_end):
        return True
    transaction.set_rollback(True)
    return False


@transaction.atomic
def record_attempt(delivery: Delivery, outcome: Outcome) -> None:
    """Logs the attempt, unless its lease ran out and another worker has claimed the delivery since."""
    hook = Webhook.objects.filter(pk=delivery.webhook_id or 0)
    list(hook.select_for_update(no_key=True))  # Before the delivery, as in a claim.
    attempt = {"at": iso(now()), "http_status": outcome.http_status, "error": outcome.error}
    held = Delivery.objects.filter(pk=delivery.pk, claims=delivery.claims)
    if not held.update(attempts=[*delivery.attempts, attempt][-LOGGED_ATTEMPTS:], **_next(delivery, outcome)):
        return
    if outcome.error:
        logger.warning("Delivery %s was not made: %s", delivery, outcome.error)
    is_slack = delivery.webhook is not None and delivery.webhook.format == Webhook.Format.SLACK
    hook.update(ready_at=_in(max(outcome.retry_after_s, SLACK_PAUSE_S * is_slack)))
    if delivery.webhook and outcome.http_status == HTTPStatus.GONE:
        hook.filter(url=delivery.webhook.url).update(is_active=False, updated_at=timezone.now())


def _next(delivery: Delivery, outcome: Outcome) -> dict[str, object]:
    if not outcome.error:
        return {"status": Delivery.Status.DELIVERED}
    if delivery.failures >= len(RETRY_AFTER_S):
        return {"status": Delivery.Status.FAILED}
    wait_s = max(RETRY_AFTER_S[delivery.failures], outcome.retry_after_s)
    return {"failures": delivery.failures + 1, "due_at": _in(wait_s)}


def retry(deliveries: QuerySet[Delivery]) -> int:
    """Makes the `UNDELIVERED` ones due now and with all their retries. Returns their number."""
    return deliveries.filter(UNDELIVERED).update(status=Delivery.Status.PENDING, failures=0, due_at=Now())
