from datetime import datetime

import httpx2
from django.db import models
from django.db.models.functions import Now

from planner.accounts.models import Team
from planner.core import moments
from planner.core.storage import ExactJSONField


class EventType(models.TextChoices):
    REQUEST_SUBMITTED = "request.submitted", "A request is submitted"
    REQUEST_APPROVED = "request.approved", "A request is approved"
    REQUEST_CHANGES_REQUESTED = "request.changes_requested", "A request is sent back"
    REQUEST_REJECTED = "request.rejected", "A request is rejected"
    REQUEST_WITHDRAWN = "request.withdrawn", "A request is withdrawn"
    REQUEST_CANCELLED = "request.cancelled", "A booking is cancelled, released or voided"
    REQUEST_AMENDED = "request.amended", "A booking is replaced by its amendment"
    BOOKING_STARTING = "booking.starting", "A booking starts within a day"
    BOOKING_ENDING = "booking.ending", "A booking ends within a day"
    BOOKING_IDLE = "booking.idle", "A booking is idle"
    BOOKING_OVERRUN = "booking.overrun", "A run is projected to overrun its booking"
    BUDGET_CROSSED = "budget.crossed", "A team goes over its budget"
    PLAN_DONE = "plan.done", "A plan is done"


class Webhook(models.Model):
    """An address to which events are posted."""

    class Format(models.TextChoices):
        STANDARD = "standard", "Signed JSON (Standard Webhooks)"
        SLACK = "slack", "Slack messages"

    url = models.CharField(max_length=2000)
    events = ExactJSONField(default=list, help_text="Empty for all, those of later releases too.")
    format = models.CharField(max_length=20, choices=Format, default=Format.STANDARD)
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="+", help_text="Null for every team.")
    secret = models.CharField(max_length=100, help_text="Signs the messages.")
    is_active = models.BooleanField(default=True)
    ready_at = models.DateTimeField(db_default=Now(), help_text="Nothing more is sent to it until then.")
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        """Not the whole address, whose path is the secret of a Slack hook."""
        return f"{self.pk} at {self.host}"

    @property
    def host(self) -> str:
        return httpx2.URL(self.url).host


class Notification(models.Model):
    """An event in the outbox, as it was when it happened."""

    message_id = models.CharField(max_length=40, help_text="The same for every receiver and every attempt.")
    event = models.CharField(max_length=40)
    key = models.CharField(max_length=200, blank=True, db_index=True, help_text="Of one that must not be told twice.")
    subject = models.TextField()
    body = models.TextField()
    path = models.CharField(max_length=200, help_text="Of its page on the site.")
    data = ExactJSONField(help_text="Its facts, for programs.")
    created_at = models.DateTimeField(default=moments.now, db_index=True)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["key"], condition=~models.Q(key=""), name="event_told_once"),)

    def __str__(self) -> str:
        return self.subject


class Delivery(models.Model):
    """A notification on its way to one webhook or, with none, by mail. It is due by the database's clock."""

    class Status(models.TextChoices):
        PENDING = "pending"
        DELIVERED = "delivered"
        FAILED = "failed"

    notification = models.ForeignKey(Notification, models.CASCADE, related_name="deliveries")
    webhook = models.ForeignKey(Webhook, models.CASCADE, null=True, related_name="deliveries")
    recipients = ExactJSONField(default=list, help_text="The addresses of a mail.")
    status = models.CharField(max_length=20, choices=Status, default=Status.PENDING)
    due_at = models.DateTimeField(db_default=Now(), help_text="Of the next attempt, while it is pending.")
    claims = models.PositiveIntegerField(default=0, help_text="Raised by each claim. Only its holder may write.")
    failures = models.PositiveIntegerField(default=0, help_text="Since it was queued, or an admin sent it again.")
    attempts = ExactJSONField(default=list, help_text="The log, oldest first.")

    class Meta:
        ordering = ("-id",)
        indexes = (models.Index(fields=["status", "due_at"], name="deliveries_by_due_time"),)
        verbose_name_plural = "deliveries"

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def next_attempt_at(self) -> datetime | None:
        """None unless it is pending, and its webhook is on."""
        if self.status != self.Status.PENDING or (self.webhook and not self.webhook.is_active):
            return None
        return max(self.due_at, self.webhook.ready_at if self.webhook else self.due_at).replace(microsecond=0)
