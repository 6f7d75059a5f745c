"""Pools, and how their size and rate change over time."""

from django.db import models

from hardware_catalog.models import Accelerator, Cluster, Price
from planner.accounts.models import User
from planner.core import moments
from planner.core.storage import ExactJSONField


class Pool(models.Model):
    """GPUs of one type on one fabric."""

    slug = models.CharField(max_length=100, unique=True)
    name = models.CharField(max_length=200)
    accelerator = models.ForeignKey(Accelerator, models.PROTECT, related_name="pools")
    cluster = models.ForeignKey(Cluster, models.PROTECT, null=True, related_name="pools")
    gpus = models.PositiveIntegerField(help_text="Before any of the size changes.")
    gpus_per_node = models.PositiveIntegerField()
    node_network_gbit_per_gpu = models.FloatField()
    price = models.ForeignKey(Price, models.PROTECT, null=True, related_name="pools")
    usd_per_gpu_hour = models.FloatField(null=True)
    partitions = ExactJSONField(default=list, help_text="Slurm's names for it.")
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ("slug",)

    def __str__(self) -> str:
        return self.slug


class SizeChange(models.Model):
    """A delivery, a maintenance window, a lease's end or lost hardware."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="size_changes")
    gpus = models.IntegerField(help_text="Added or, if negative, taken away.")
    start = models.DateTimeField()
    end = models.DateTimeField(null=True)
    reason = models.CharField(max_length=200, blank=True)

    class Meta:
        ordering = ("start", "id")

    def __str__(self) -> str:
        return f"{self.gpus:+} GPUs from {self.start}"


class PoolRate(models.Model):
    """What a GPU-hour of a pool costs from `start` until its next rate."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="rates")
    start = models.DateTimeField(null=True, help_text="Null for the first, which applies to all earlier time.")
    usd_per_gpu_hour = models.FloatField()
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", help_text="Null for the catalog.")
    recorded_at = models.DateTimeField(default=moments.now)

    class Meta:
        ordering = (models.F("start").asc(nulls_first=True), "id")

    def __str__(self) -> str:
        return f"${self.usd_per_gpu_hour} from {self.start}"
