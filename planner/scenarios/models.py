from django.db import models

from planner.accounts.models import Team, User
from planner.core.storage import ExactJSONField
from planner.jobs.models import Job


class Scenario(models.Model):
    """A named, editable spec. It is its team's to change or, with no team, its author's."""

    name = models.CharField(max_length=200)
    kind = models.CharField(max_length=40)
    spec = ExactJSONField(help_text="As it was written.")
    schema_version = models.PositiveIntegerField()
    author = models.ForeignKey(User, models.PROTECT, related_name="scenarios")
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="scenarios")
    # Null only inside the transaction that makes the scenario and its first plan.
    plan = models.OneToOneField("Plan", models.SET_NULL, null=True, related_name="+", help_text="The newest.")
    archived = models.BooleanField(default=False, help_text="Out of the way in lists, and otherwise like any other.")
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return self.name


class Tag(models.Model):
    """A lower-case label by which a scenario is found."""

    scenario = models.ForeignKey(Scenario, models.CASCADE, related_name="tags")
    name = models.CharField(max_length=40)

    class Meta:
        ordering = ("name",)
        constraints = (models.UniqueConstraint(fields=["name", "scenario"], name="scenario_has_a_tag_once"),)

    def __str__(self) -> str:
        return self.name


class Plan(models.Model):
    """One run of a scenario. Its inputs are frozen when it is queued, and its result is written once."""

    scenario = models.ForeignKey(Scenario, models.CASCADE, related_name="plans")
    job = models.OneToOneField(Job, models.PROTECT, related_name="plan")
    kind = models.CharField(max_length=40)
    spec = ExactJSONField()
    catalog = ExactJSONField(help_text="The entries that the spec resolved to.")
    schema_version = models.PositiveIntegerField()
    cost_model_version = models.CharField(max_length=40)
    result = ExactJSONField(null=True)
    headline = ExactJSONField(default=dict, help_text="The result without its lists, so that tables read little.")
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return f"plan {self.pk}"


class Replay(models.Model):
    """A trace of real requests, simulated on the spec and the catalog entries that a plan froze."""

    plan = models.ForeignKey(Plan, models.CASCADE, related_name="replays")
    job = models.OneToOneField(Job, models.PROTECT, related_name="replay")
    trace = models.BinaryField(help_text="Arrival seconds, then input tokens, then output tokens, as float64.")
    cost_model_version = models.CharField(max_length=40)
    result = ExactJSONField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return f"replay {self.pk}"
