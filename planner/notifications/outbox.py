"""Writes events to the outbox, and clears out the old ones."""

import json
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.db import transaction
from django.db.models import Q

from planner.accounts.models import Role, User
from planner.core.moments import DAY, now
from planner.jobs.claims import Claim
from planner.jobs.runner import Save
from planner.notifications.models import Delivery, EventType, Notification, Webhook

KEPT_FOR = 90 * DAY
NOBODY = Q(pk__in=[])


@dataclass(frozen=True)
class Message:
    subject: str
    paragraphs: list[str]
    """Plain text. Blank ones are left out."""
    path: str
    data: Mapping[str, object]


def notify(event: EventType, message: Callable[[], Message], *, team_id: int | None, mail_to: Q, key: str = "") -> None:
    """Queues an event for its webhooks and for the users in `mail_to`. Call it in the event's own transaction.

    `message` is called only if there is a receiver. An event with a `key` is queued once, however often it is found.
    """
    hooks = Webhook.objects.filter(Q(team=None) | Q(team=team_id), is_active=True)
    deliveries = [Delivery(webhook=hook) for hook in hooks if not hook.events or event in hook.events]
    if settings.EMAIL_URL:
        people = User.objects.filter(mail_to, is_active=True).exclude(email="")
        if recipients := sorted(set(people.values_list("email", flat=True))):
            deliveries.append(Delivery(recipients=recipients))
    if deliveries and not (key and Notification.objects.filter(key=key).exists()):
        queue(event, message(), deliveries, key=key)


@transaction.atomic(savepoint=False)
def queue(event: str, message: Message, deliveries: list[Delivery], *, key: str = "") -> None:
    notification = Notification.objects.create(
        message_id=f"msg_{uuid.uuid4().hex}",
        event=event,
        key=key,
        subject=" ".join(message.subject.split()),
        body="\n\n".join(filter(None, message.paragraphs)),
        path=message.path,
        data=json.loads(json.dumps(message.data, cls=DjangoJSONEncoder)),
    )
    for delivery in deliveries:
        delivery.notification = notification
    Delivery.objects.bulk_create(deliveries)


def has_receivers() -> bool:
    return bool(settings.EMAIL_URL) or Webhook.objects.filter(is_active=True).exists()


def reviewers() -> Q:
    """A filter for the users who decide requests: the admins only where there is no reviewer."""
    return Q(role=Role.REVIEWER if User.objects.filter(role=Role.REVIEWER, is_active=True).exists() else Role.ADMIN)


def prune_outbox(claim: Claim) -> Save:
    """The periodic job that deletes old delivered messages. One with a key stays, or its event would be told again."""

    def delete() -> None:
        before = now() - KEPT_FOR
        Delivery.objects.filter(status=Delivery.Status.DELIVERED, notification__created_at__lt=before).delete()
        Notification.objects.filter(created_at__lt=before, key="", deliveries=None).delete()

    return delete
