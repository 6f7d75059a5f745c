"""Where a pool's usage is read from without uploads."""

from django.db import models

from planner.capacity.models.pools import Pool
from planner.core import moments


class PrometheusSource(models.Model):
    """A Prometheus, what to ask it, and how far the asking has come."""

    pool = models.OneToOneField(Pool, models.CASCADE, related_name="prometheus")
    url = models.CharField(max_length=2000, help_text="With no user or password.")
    authorization = models.TextField(blank=True, help_text="The header's value. It is never shown or logged.")
    query = models.TextField(blank=True, help_text="Blank for the default.")
    heartbeat = models.TextField(blank=True, help_text="Blank for the default.")
    team_label = models.CharField(max_length=200)
    since = models.DateTimeField(help_text="No earlier hour is imported.")
    cursor = models.DateTimeField(help_text="The next hour to look at.")
    due_at = models.DateTimeField(default=moments.now)
    checked_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True, help_text="What went wrong in the last pass.")
    updated_at = models.DateTimeField(auto_now=True, help_text="Of the settings alone.")

    def __str__(self) -> str:
        return f"the Prometheus of {self.pool}"
