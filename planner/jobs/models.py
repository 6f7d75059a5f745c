from django.db import models
from django.db.models.functions import Now


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (Status.QUEUED, Status.RUNNING)


class Job(models.Model):
    """One piece of background work. Its subject has a foreign key to it, and `kind` picks one of `JOB_HANDLERS`.

    Its times come from the database's clock, so workers' clocks need not agree.
    """

    kind = models.CharField(max_length=40)
    status = models.CharField(max_length=20, choices=Status, default=Status.QUEUED)
    attempt = models.PositiveIntegerField(default=0, help_text="Raised by each claim. Only its holder may write.")
    # An attempt that is known to have kept its worker counts as saved too, since only lost workers fail a job.
    saved_attempt = models.PositiveIntegerField(default=0, help_text="The last one that paused with its work saved.")
    rank = models.PositiveIntegerField(default=0, help_text="Lower ranks run first, and equal ones oldest first.")
    is_periodic = models.BooleanField(default=False, help_text="It is queued again after each run.")
    progress = models.FloatField(default=0, help_text="From 0 to 1.")
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(db_default=Now())
    published_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    lease_expires_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = (models.Index(fields=["status", "rank", "id"], name="jobs_by_status"),)
        constraints = (
            models.CheckConstraint(
                condition=~models.Q(status="running") | models.Q(lease_expires_at__isnull=False),
                name="running_job_has_a_lease",
            ),
            models.UniqueConstraint(fields=["kind"], condition=models.Q(is_periodic=True), name="one_periodic_job"),
        )

    def __str__(self) -> str:
        return f"{self.kind} job {self.pk}"

    @property
    def is_finished(self) -> bool:
        return self.status not in UNFINISHED
