"""The record of each file of usage or bookings that was imported."""

from django.db import models

from planner.accounts.models import User
from planner.capacity.models.pools import Pool
from planner.capacity.models.requests import Request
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
    is_hourly = models.BooleanField(default=False, help_text="Whether it is a day's hours from Prometheus, not a file.")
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


class ImportedRow(models.Model):
    """A row of a sheet that made a booking or corrected one. Later sheets are matched by it, and undoing reads it."""

    record = models.ForeignKey(Import, models.CASCADE, related_name="rows")
    request = models.ForeignKey(Request, models.CASCADE, related_name="+")
    line = models.PositiveIntegerField()
    sheet = models.PositiveBigIntegerField(help_text="The id of the import that first brought this sheet.")
    sheet_id = models.CharField(max_length=200, blank=True, help_text="The booking's id in the sheet.")
    before = ExactJSONField(null=True, help_text="What a correction replaced. Null if the row made the booking.")

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return f"row {self.line} of import {self.record_id}"
