"""The `webhooks/` and `deliveries/` routes, which are for admins."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from api.authentication import current_user
from api.filters import ID, AnyOf, Filters, one_of
from api.resources import ID_PATTERN, ReadOnlyResourceViewSet, ResourceViewSet, create_with
from planner.accounts.access import require_admin
from planner.accounts.models import User
from planner.notifications.access import access_delivery, access_webhook, readable_deliveries, readable_webhooks
from planner.notifications.deliveries import retry
from planner.notifications.models import Delivery, Webhook
from planner.notifications.webhooks import WebhookFields, create_webhook, send_test, update_webhook


class WebhookSerializer(serializers.ModelSerializer[Webhook]):
    events = serializers.ListField(child=serializers.CharField(), help_text="Empty for all.")
    team = serializers.CharField(source="team.slug", allow_null=True)
    secret = serializers.SerializerMethodField(help_text="Signs the messages. Only the answer that made it has this.")

    class Meta:
        model = Webhook
        fields = ("id", "url", "events", "format", "team", "is_active", "secret", "updated_at")

    def get_secret(self, hook: Webhook) -> str | None:
        return hook.secret if self.context["view"].action == "create" else None


class AttemptSerializer(serializers.Serializer[Any]):
    at = serializers.CharField()
    http_status = serializers.IntegerField(allow_null=True)
    error = serializers.CharField(allow_blank=True, help_text="Empty if it was delivered.")


class DeliverySerializer(serializers.ModelSerializer[Delivery]):
    event = serializers.CharField(source="notification.event")
    subject = serializers.CharField(source="notification.subject")
    created_at = serializers.DateTimeField(source="notification.created_at")
    recipients = serializers.ListField(child=serializers.CharField(), help_text="Of a mail, which has no webhook.")
    status = serializers.CharField(help_text="pending, delivered or failed.")
    next_attempt_at = serializers.SerializerMethodField()
    attempts = AttemptSerializer(many=True)

    class Meta:
        model = Delivery
        fields = (
            "id",
            "event",
            "subject",
            "created_at",
            "webhook",
            "recipients",
            "status",
            "next_attempt_at",
            "attempts",
        )

    @extend_schema_field(serializers.DateTimeField(allow_null=True))
    def get_next_attempt_at(self, delivery: Delivery) -> Any:
        return delivery.next_attempt_at


class Webhooks(ResourceViewSet):
    """Addresses to which events are posted, as signed JSON or as Slack messages. For admins."""

    document = WebhookFields
    serializer_class = WebhookSerializer
    queryset = Webhook.objects.none()
    lookup_field = "id"
    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> QuerySet[Webhook]:
        return readable_webhooks(current_user(self.request))

    def find(self, user: User, key: str, *, to_change: bool) -> Webhook:
        return access_webhook(user, int(key), to_change=to_change)

    def require_creator(self, user: User) -> None:
        require_admin(user)

    def add(self, user: User, fields: WebhookFields) -> Webhook:
        return create_webhook(user=user, fields=fields)

    def change(self, user: User, row: Webhook, fields: WebhookFields) -> Webhook:
        return update_webhook(webhook=row, fields=fields)

    @extend_schema(request=None, responses={201: DeliverySerializer})
    @action(detail=True, methods=["post"])
    def test(self, request: Request, **_: str) -> Response:
        """Queue a `webhook.test` event for this webhook alone. Its delivery shows what the receiver answered."""
        user, hook = current_user(request), self.get_url_object()
        return create_with(request, "delivery", lambda: send_test(user=user, webhook=hook), DeliverySerializer)


class DeliveryFilters(Filters):
    webhook = AnyOf("webhook", ID)
    status = AnyOf("status", one_of(Delivery.Status.values))
    event = AnyOf("notification__event")


class Deliveries(ReadOnlyResourceViewSet):
    """The log of mail and of webhooks' messages, newest first. For admins."""

    serializer_class = DeliverySerializer
    filterset_class = DeliveryFilters
    queryset = Delivery.objects.none()
    lookup_field = "id"
    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> QuerySet[Delivery]:
        return readable_deliveries(current_user(self.request))

    def find(self, user: User, key: str, *, to_change: bool) -> Delivery:
        return access_delivery(user, int(key))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, **_: str) -> Response:
        """Send one that has failed, for good or so far, again now. Any other is left as it is."""
        retry(Delivery.objects.filter(pk=self.get_url_object().pk))
        return self.object_response(self.get_url_object())
