"""Making, changing and deleting scenarios.

The caller has checked the user's right to change one. Only the `prepare_` functions take one that is not locked.
"""

from typing import Annotated, Any

from django.db import transaction
from django.db.models import Q
from pydantic import PlainValidator, StrictBool

from costmodel.core.documents import Document, Reference
from costmodel.kinds import ANY_SPEC
from planner.accounts.access import require_writer, team_to_act_for, teams_to_act_for
from planner.accounts.models import Team, User
from planner.core.editing import Write, lock_unchanged
from planner.core.names import Title
from planner.core.storage import storable
from planner.jobs.models import Job
from planner.scenarios.models import Plan, Replay, Scenario
from planner.scenarios.names import name_after_change, title_of, with_suffix
from planner.scenarios.plans import entries_for, queue_plan
from planner.scenarios.tags import TagFields, Tags, set_tags


class ScenarioFields(Document):
    name: Title
    # Validated when a plan is queued, so that an old spec does not stand in the way of a new name.
    spec: Annotated[Any, PlainValidator(lambda spec: storable(spec), json_schema_input_type=ANY_SPEC)]
    team: Reference | None = None
    """The slug of the team whose members may change it."""
    tags: Tags | None = None
    """The whole list of tags. If it is left out, the tags stay as they are."""
    archived: StrictBool | None = None
    """Whether the scenario is archived. If it is left out, that stays as it is."""


class CopyFields(Document):
    name: Title | None = None
    """The copy's name. By default, one is made from the original's."""


def create_scenario(*, user: User, fields: ScenarioFields) -> Scenario:
    return prepare_new_scenario(user=user, fields=fields)()


def prepare_new_scenario(*, user: User, fields: ScenarioFields) -> Write[Scenario]:
    require_writer(user)
    return prepare_update(user=user, scenario=Scenario(author=user), fields=fields)


def prepare_update(*, user: User, scenario: Scenario, fields: ScenarioFields) -> Write[Scenario]:
    """The write saves a scenario's fields, and queues a new plan if the spec has changed."""
    team = team_to_act_for(user, fields.team) if fields.team else None
    entries = None if fields.spec == scenario.spec else entries_for(fields.spec)
    name = fields.name
    if entries is not None and name == scenario.name:
        name = name_after_change(scenario, fields.spec, entries)

    @transaction.atomic
    def write() -> Scenario:
        if scenario.pk:
            lock_unchanged(scenario)
        scenario.name, scenario.team = name, team
        if fields.archived is not None:
            scenario.archived = fields.archived
        if entries is None:
            scenario.save()
        else:
            scenario.spec = fields.spec
            queue_plan(scenario=scenario, entries=entries)
        if fields.tags is not None:
            set_tags(scenario=scenario, tags=fields.tags)
        return scenario

    return write


def prepare_rerun(*, scenario: Scenario) -> Write[Scenario]:
    """The write queues a new plan of the same spec, with today's catalog."""
    entries = entries_for(scenario.spec)

    @transaction.atomic
    def write() -> Scenario:
        lock_unchanged(scenario)
        queue_plan(scenario=scenario, entries=entries)
        return scenario

    return write


def prepare_clone(*, user: User, scenario: Scenario, fields: CopyFields, plan: Plan | None = None) -> Write[Scenario]:
    """The user's own copy of the tags and the spec, or that of an earlier `plan`, planned with today's catalog."""
    team = inherited_team(user, scenario.team)
    copy = ScenarioFields(
        name=fields.name or with_suffix(title_of(plan) if plan else scenario.name, " (copy)"),
        spec=(plan or scenario).spec,
        team=team.slug if team else None,
        tags=[tag.name for tag in scenario.tags.all()],
    )
    return prepare_new_scenario(user=user, fields=copy)


def archive_scenario(*, scenario: Scenario, archived: bool) -> None:
    scenario.archived = archived
    scenario.save()


@transaction.atomic
def tag_scenario(*, scenario: Scenario, tags: list[str]) -> None:
    set_tags(scenario=scenario, tags=TagFields.parse({"tags": tags}).tags)
    scenario.save()


def inherited_team(user: User, team: Team | None) -> Team | None:
    """The team of a copy or a sweep: the original's, if the user may act for it, or else none."""
    return team if team and teams_to_act_for(user).contains(team) else None


@transaction.atomic
def delete_scenario(*, scenario: Scenario) -> None:
    """Deletes a scenario with its plans, their replays and all their jobs."""
    # A finishing worker locks its job and then its plan. Taking them in that order here too avoids a deadlock.
    replays = Replay.objects.filter(plan__scenario=scenario)
    jobs = Job.objects.filter(
        Q(pk__in=scenario.plans.values("job")) | Q(pk__in=replays.values("job"))
    ).select_for_update()
    job_ids = list(jobs.values_list("id", flat=True))
    scenario.delete()
    Job.objects.filter(pk__in=job_ids).delete()
