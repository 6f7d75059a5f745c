"""The record of each file of usage or bookings that was imported."""

from django.db import models

from planner.accounts.models import User
from planner.capacity.models.pools import Pool
from planner.core import moments
from planner.core.storage import ExactJSONField


class Import(models.Model):
    """One file that was imported. Undoing it keeps this row."""

    class Kind(models.TextChoices):
        USAGE = "usage"
        BOOKINGS = "bookings"

    kind = models.CharField(max_length=20, choices=Kind)
    pool = models.ForeignKey(Pool, models.CASCADE, null=True, related_name="imports", help_text="Of usage alone.")
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", help_text="Null if never recorded.")
    file_name = models.CharField(max_length=255, blank=True)
    time_zone = models.CharField(max_length=100, default="UTC", help_text="Of the file's times that name none.")
    start = models.DateTimeField(null=True, help_text="Of the window that it covers.")
    end = models.DateTimeField(null=True)
    summary = ExactJSONField(default=dict, help_text="What it changed, as the API answered.")
    created_at = models.DateTimeField(default=moments.now)
    undone_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    undone_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return str(self.pk)
