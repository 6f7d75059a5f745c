from datetime import datetime
from functools import cached_property

from django.db import models

from costmodel.catalog import Catalog
from planner.accounts.models import Team, User
from planner.core.storage import ExactJSONField
from planner.jobs.models import UNFINISHED, Job
from planner.scenarios.models import Scenario


class Sweep(models.Model):
    """A scenario's spec varied over a grid. Its inputs are frozen, so it outlives edits and the scenario itself."""

    name = models.CharField(max_length=200)
    scenario = models.ForeignKey(Scenario, models.SET_NULL, null=True, related_name="sweeps")
    author = models.ForeignKey(User, models.PROTECT, related_name="sweeps")
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="sweeps")
    kind = models.CharField(max_length=40)
    spec = ExactJSONField()
    vary = ExactJSONField(help_text="Each varied field's dotted path, with all its values.")
    catalog = ExactJSONField(help_text="The whole catalog, as it stood.")
    schema_version = models.PositiveIntegerField()
    points_total = models.PositiveIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)

    # `readable_sweeps` works these out from the chunks.
    status: str
    points_done: int
    points_failed: int
    error: str
    finished_at: datetime | None

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return self.name

    @cached_property
    def entries(self) -> Catalog:
        return Catalog.from_stored(self.catalog)

    @property
    def progress(self) -> float:
        return self.points_done / self.points_total

    @property
    def is_finished(self) -> bool:
        return self.status not in UNFINISHED


class Chunk(models.Model):
    """Every `stride`th point from `first`, so that slow corners of a grid are shared out among the workers."""

    sweep = models.ForeignKey(Sweep, models.CASCADE, related_name="chunks")
    job = models.OneToOneField(Job, models.PROTECT, related_name="chunk")
    first = models.PositiveIntegerField()
    stride = models.PositiveIntegerField()
    done = models.PositiveIntegerField(default=0, help_text="Points saved so far.")
    failed = models.PositiveIntegerField(default=0, help_text="Those of them that have an error.")

    def __str__(self) -> str:
        return f"chunk {self.first} of sweep {self.sweep_id}"


class Point(models.Model):
    """The result at one place in the grid, or why there is none. Its inputs follow from its number."""

    sweep = models.ForeignKey(Sweep, models.CASCADE, related_name="points", db_index=False)
    number = models.PositiveIntegerField(help_text="From 1. The last varied field changes fastest.")
    figures = ExactJSONField(default=dict)
    error = models.TextField(blank=True)
    cost_model_version = models.CharField(max_length=40)
    # Null unless the point fits, meets its target and has a price: only such points compete for the frontier.
    time = models.FloatField(null=True, help_text="Days, or in serving milliseconds a token.")
    cost_usd = models.FloatField(null=True, help_text="For the run, or in serving for a million output tokens.")

    class Meta:
        ordering = ("number",)
        constraints = (models.UniqueConstraint(fields=["sweep", "number"], name="sweep_has_a_point_once"),)

    def __str__(self) -> str:
        return f"point {self.number} of sweep {self.sweep_id}"
