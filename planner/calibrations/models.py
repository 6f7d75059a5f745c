from django.db import models

from costmodel.catalog import calibration as stored
from costmodel.catalog.corrections import refit_warnings
from hardware_catalog.models import Cluster
from planner.accounts.models import User
from planner.calibrations.words import describe_job
from planner.core.storage import ExactJSONField
from planner.jobs.models import Job

KINDS = ("training", "inference", "collective")


class MeasuredRun(models.Model):
    """A job that really ran on a cluster, as the spec that describes it and the figures that were measured."""

    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="measured_runs")
    accelerator = models.CharField(max_length=100, help_text="The cluster's, when this was recorded.")
    kind = models.CharField(max_length=40)
    spec = ExactJSONField(help_text="Without `hardware`, which is the cluster.")
    measured = ExactJSONField(help_text="By the name of the result's field.")
    hf_config = ExactJSONField(null=True, help_text="Of the catalog's model, which may later be edited or deleted.")
    schema_version = models.PositiveIntegerField()
    fingerprint = models.CharField(max_length=64)
    file = models.CharField(max_length=200, blank=True, help_text="The name of the file that it came from.")
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ("-id",)
        constraints = (models.UniqueConstraint(fields=["cluster", "fingerprint"], name="run_recorded_once"),)

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def description(self) -> str:
        return describe_job(self.spec)


class Calibration(models.Model):
    """One fit of a cluster's corrections. What it found is written once, and only `active` changes after that."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="calibrations")
    version = models.PositiveIntegerField(help_text="Counts from 1 for each cluster.")
    job = models.OneToOneField(Job, models.PROTECT, related_name="calibration")
    active = models.BooleanField(default=False, help_text="Whether new plans on the cluster use it.")
    fitted = ExactJSONField(null=True, help_text="The cost model's `Calibration`, which plans copy.")
    result = ExactJSONField(null=True, help_text="The errors before and after, and the factors.")
    cost_model_version = models.CharField(max_length=40)
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ("-id",)
        constraints = (
            models.UniqueConstraint(fields=["cluster", "version"], name="calibration_version_once"),
            models.UniqueConstraint(fields=["cluster"], condition=models.Q(active=True), name="one_active_calibration"),
        )

    def __str__(self) -> str:
        return f"{self.version} of {self.cluster_id}"

    @property
    def refit_warnings(self) -> list[str]:
        return refit_warnings(stored.Calibration.model_validate(self.fitted)) if self.fitted else []
