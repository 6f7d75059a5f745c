from django.db import models

from planner.accounts.models import User
from planner.core.storage import ExactJSONField
from planner.jobs.models import Job


class Upload(models.Model):
    """A file that awaits confirmation. It is kept in the database, since the next request may reach another host."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    name = models.CharField(max_length=200)
    data = models.BinaryField()
    expires_at = models.DateTimeField()

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return self.name


class StagedFile(models.Model):
    """A file that a job reads, first to preview it and then to import it. Its bytes are in `StagedChunk`."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    subject = models.CharField(max_length=20, help_text="What it is a file of.")
    name = models.CharField(max_length=255)
    size_bytes = models.PositiveBigIntegerField()
    options = ExactJSONField(default=dict, help_text="How it is to be read.")
    job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="+", help_text="The latest.")
    is_confirmed = models.BooleanField(default=False, help_text="Whether that job is to import it.")
    outcome = ExactJSONField(null=True, help_text="The preview, and then what was imported.")
    expires_at = models.DateTimeField()

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return self.name


class StagedChunk(models.Model):
    file = models.ForeignKey(StagedFile, models.CASCADE, related_name="chunks")
    data = models.BinaryField()

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return f"chunk {self.pk}"
