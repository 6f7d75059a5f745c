"""Looking up webhooks and deliveries. They hold secrets and people's addresses, so only admins may."""

from django.db.models import QuerySet

from planner.accounts.access import require_admin
from planner.accounts.models import User
from planner.core.errors import NotFound
from planner.notifications.models import Delivery, Webhook


def readable_webhooks(user: User) -> QuerySet[Webhook]:
    require_admin(user)
    return Webhook.objects.select_related("team")


def access_webhook(user: User, webhook_id: int, *, to_change: bool = False) -> Webhook:
    """`to_change` needs a transaction, and locks the row until that ends."""
    hooks = readable_webhooks(user).filter(pk=webhook_id)
    hook = (hooks.select_for_update(of=["self"]) if to_change else hooks).first()
    if hook is None:
        raise NotFound(f"There is no webhook {webhook_id}.")
    return hook


def readable_deliveries(user: User) -> QuerySet[Delivery]:
    require_admin(user)
    return Delivery.objects.select_related("notification", "webhook")


def access_delivery(user: User, delivery_id: int) -> Delivery:
    delivery = readable_deliveries(user).filter(pk=delivery_id).first()
    if delivery is None:
        raise NotFound(f"There is no delivery {delivery_id}.")
    return delivery
