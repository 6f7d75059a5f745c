"""A project that was filed, and the order of its stages. Their terms and statuses are those of their requests."""

from django.db import models

from planner.scenarios.models import Plan


class Project(models.Model):
    """One filing of a plan that has stages. It lasts as long as any of its requests does."""

    name = models.CharField(max_length=200, help_text="Its scenario's, when it was filed.")
    plan = models.ForeignKey(Plan, models.SET_NULL, null=True, related_name="projects")
    max_gpus = models.PositiveIntegerField(null=True, help_text="The most that its stages are placed to hold at once.")

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return self.name


class Stage(models.Model):
    """A place in a project's order. Its requests are the one that was filed, its amendments, and any filed again."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="stages")
    name = models.CharField(max_length=200)
    after = models.ManyToManyField(
        "self", symmetrical=False, related_name="before", help_text="Those that must end first. Each has a lower id."
    )

    class Meta:
        ordering = ("id",)
        constraints = (models.UniqueConstraint(fields=["project", "name"], name="project_has_a_stage_once"),)

    def __str__(self) -> str:
        return self.name
