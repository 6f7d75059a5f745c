"""What teams report of their runs."""

from django.db import models

from planner.accounts.models import User
from planner.capacity.models.requests import Request
from planner.core import moments
from planner.core.storage import ExactJSONField


class Progress(models.Model):
    """One report of how far a run has come, with what followed from it then. Reports are only ever added."""

    request = models.ForeignKey(Request, models.CASCADE, related_name="progress")
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    at = models.DateTimeField(help_text="When the run stood there.")
    projected_end = models.DateTimeField()
    figures = ExactJSONField(help_text="The rest of the projection.")
    run = ExactJSONField(null=True, help_text="Its spec and its speed, if a cluster can be calibrated on such a run.")
    created_at = models.DateTimeField(default=moments.now)

    class Meta:
        ordering = ("-id",)
        verbose_name_plural = "progress"

    def __str__(self) -> str:
        return f"progress of request {self.request_id}"
