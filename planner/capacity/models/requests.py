"""Requests, their history and their bookings. Windows are half-open and in UTC, and a null end is no end."""

from datetime import datetime

from django.db import models
from django.db.models import F, Q

from planner.accounts.models import Team, User
from planner.capacity.models.pools import Pool
from planner.capacity.models.projects import Stage
from planner.core import moments
from planner.core.storage import ExactJSONField
from planner.jobs.models import Job
from planner.scenarios.models import Plan


class Status(models.TextChoices):
    DRAFT = "draft"
    SUBMITTED = "submitted"
    CHANGES_REQUESTED = "changes_requested"
    APPROVED = "approved"
    REJECTED = "rejected"
    WITHDRAWN = "withdrawn"
    CANCELLED = "cancelled"
    AMENDED = "amended"


EDITABLE = (Status.DRAFT, Status.CHANGES_REQUESTED)
UNDECIDED = (*EDITABLE, Status.SUBMITTED)


class Priority(models.TextChoices):
    """A request's urgency, lowest first. It orders the review queue, and never takes GPUs from a booking."""

    LOW = "low"
    NORMAL = "normal"
    HIGH = "high"
    URGENT = "urgent"


class Request(models.Model):
    """A team's request for GPUs in a pool. Approving it creates a `Booking`."""

    team = models.ForeignKey(Team, models.PROTECT, related_name="requests")
    pool = models.ForeignKey(Pool, models.PROTECT, related_name="requests")
    author = models.ForeignKey(User, models.PROTECT, related_name="requests")
    plan = models.ForeignKey(Plan, models.PROTECT, null=True, related_name="requests")
    stage = models.ForeignKey(Stage, models.PROTECT, null=True, related_name="requests")
    amends = models.ForeignKey("Booking", models.RESTRICT, null=True, related_name="amendments")
    status = models.CharField(max_length=20, choices=Status, default=Status.DRAFT, db_index=True)
    kind = models.CharField(max_length=40)
    purpose = models.TextField(blank=True)
    priority = models.CharField(max_length=20, choices=Priority, default=Priority.NORMAL)
    gpus = models.PositiveIntegerField()
    start = models.DateTimeField()
    end = models.DateTimeField(null=True)
    runs = models.PositiveIntegerField(default=1)
    whole_run = models.BooleanField(default=False, help_text="For the whole run and its spares, not steady training.")
    contingency = models.FloatField(default=0, help_text="Beyond the plan's time or, in serving, its GPUs. A fraction.")
    workload = ExactJSONField(help_text="The terms against the plan, worked out when they were last saved.")
    scaling = ExactJSONField(null=True, help_text="Pairs of fewer GPUs and how many times as long it takes on them.")
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ("-id",)
        constraints = (
            models.CheckConstraint(condition=Q(end__gt=F("start")), name="request_ends_after_it_starts"),
            models.UniqueConstraint(fields=["amends"], condition=Q(status__in=UNDECIDED), name="one_open_amendment"),
        )

    def __str__(self) -> str:
        return str(self.pk)


class Event(models.Model):
    """An entry in a request's audit log. Events are only ever added."""

    request = models.ForeignKey(Request, models.CASCADE, related_name="events")
    actor = models.ForeignKey(User, models.PROTECT, related_name="+")
    action = models.CharField(max_length=20)
    from_status = models.CharField(max_length=20, blank=True)
    to_status = models.CharField(max_length=20)
    reason = models.TextField(blank=True, help_text="In the actor's words.")
    note = models.TextField(blank=True, help_text="What Ridgeline adds, such as the terms granted.")
    mail = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="event")  # From before the outbox.
    at = models.DateTimeField(default=moments.now)

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return f"{self.action} request {self.request_id}"


class Booking(models.Model):
    """GPUs that a team holds. An amendment cuts it short, and continues its series with another booking."""

    request = models.OneToOneField(Request, models.CASCADE, related_name="booking")
    series = models.PositiveBigIntegerField(db_index=True, help_text="The id of the request that began it.")
    pool = models.ForeignKey(Pool, models.PROTECT, related_name="bookings")
    team = models.ForeignKey(Team, models.PROTECT, related_name="bookings")
    gpus = models.PositiveIntegerField()
    start = models.DateTimeField()
    end = models.DateTimeField(null=True, help_text="Equal to the start, if it was given up before it began.")
    granted_end = models.DateTimeField(null=True, help_text="The end before any release or amendment.")
    usd_per_gpu_hour = models.FloatField(null=True, help_text="The rate at which it was granted.")
    progress = models.ForeignKey("Progress", models.SET_NULL, null=True, related_name="+", help_text="The latest.")

    class Meta:
        ordering = ("start", "id")
        indexes = (models.Index(fields=["pool", "end"], name="bookings_by_end"),)
        constraints = (models.CheckConstraint(condition=Q(end__gte=F("start")), name="booking_runs_forward"),)

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def phase(self) -> str:
        return self.phase_at(moments.now())

    def phase_at(self, moment: datetime) -> str:
        if self.end == self.start:
            return "void"
        if moment < self.start:
            return "scheduled"
        return "active" if self.end is None or moment < self.end else "ended"
