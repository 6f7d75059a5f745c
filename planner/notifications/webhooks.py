"""Making, changing and trying webhooks. One that exists comes from `access_webhook`."""

import base64
import secrets
from typing import Annotated, Literal, TypeAlias

import httpx2
from django.conf import settings
from pydantic import BeforeValidator, Field, StrictBool

from costmodel.core.documents import CaseFolded, Document, Reference, one_or_more
from costmodel.core.errors import SpecError
from planner.accounts.access import named_teams, require_admin
from planner.accounts.models import User
from planner.core.addresses import WebAddress, is_allowed, literal_address
from planner.core.errors import Conflict
from planner.notifications.channels import SECRET_PREFIX
from planner.notifications.models import Delivery, EventType, Webhook
from planner.notifications.outbox import Message, queue

TEST_EVENT = "webhook.test"
EventName: TypeAlias = Annotated[Literal[tuple(EventType.values)], CaseFolded]  # type: ignore[valid-type]


class WebhookFields(Document):
    url: WebAddress
    events: Annotated[list[EventName], Field(max_length=100), BeforeValidator(one_or_more)] = Field(
        default_factory=list
    )
    """By default, all."""
    format: Annotated[Literal["standard", "slack"], CaseFolded] = "standard"
    team: Reference | None = None
    """Only this team's events. By default, everyone's."""
    is_active: StrictBool = True
    """While it is off it hears of no events, and what it had yet to get waits."""


def create_webhook(*, user: User, fields: WebhookFields) -> Webhook:
    require_admin(user)
    secret = SECRET_PREFIX + base64.b64encode(secrets.token_bytes(24)).decode()
    return update_webhook(webhook=Webhook(secret=secret), fields=fields)


def update_webhook(*, webhook: Webhook, fields: WebhookFields) -> Webhook:
    if fields.url != webhook.url:
        _require_allowed(httpx2.URL(fields.url))
    webhook.url, webhook.format, webhook.is_active = fields.url, fields.format, fields.is_active
    webhook.events = list(dict.fromkeys(fields.events))
    webhook.team = named_teams([fields.team])[0] if fields.team else None
    webhook.save()
    return webhook


def _require_allowed(url: httpx2.URL) -> None:
    """A name is looked up and checked each time that something is sent, since its address can change."""
    address = literal_address(url.host)
    if address and not is_allowed(address, allow_private=settings.ALLOW_PRIVATE_WEBHOOKS):
        advice = " An operator can allow those with RIDGELINE_ALLOW_PRIVATE_WEBHOOKS."
        raise SpecError.at("url", "This is a private address." + advice * is_allowed(address, allow_private=True))


def send_test(*, user: User, webhook: Webhook) -> Delivery:
    if not webhook.is_active:
        raise Conflict("This webhook is switched off. Switch it on first.")
    delivery = Delivery(webhook=webhook)
    message = Message("A test from Ridgeline", [f"{user} sent this to try the webhook."], "/account/webhooks/", {})
    queue(TEST_EVENT, message, [delivery])
    return delivery
