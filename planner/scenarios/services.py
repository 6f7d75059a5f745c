"""Making, changing and deleting scenarios. One that exists comes from `access_scenario(to_change=True)`."""

from typing import Annotated, Any

from django.db import transaction
from django.db.models import Q
from pydantic import PlainValidator

from costmodel.documents import Document, Reference
from costmodel.spec import Spec
from planner.accounts.access import require_writer, team_to_act_for
from planner.accounts.models import User
from planner.jobs.models import Job
from planner.names import Title
from planner.scenarios.models import Replay, Scenario
from planner.scenarios.plans import queue_plan
from planner.storage import storable


class ScenarioFields(Document):
    name: Title
    # Validated when a plan is queued, so that an old spec does not stand in the way of a new name.
    spec: Annotated[Any, PlainValidator(lambda spec: storable(spec), json_schema_input_type=Spec)]
    team: Reference | None = None
    """The slug of the team whose members may change it."""


def create_scenario(*, user: User, fields: ScenarioFields) -> Scenario:
    require_writer(user)
    return update_scenario(user=user, scenario=Scenario(author=user), fields=fields)


@transaction.atomic
def update_scenario(*, user: User, scenario: Scenario, fields: ScenarioFields) -> Scenario:
    """A changed spec queues a new plan."""
    scenario.name = fields.name
    scenario.team = team_to_act_for(user, fields.team) if fields.team else None
    if fields.spec == scenario.spec:
        scenario.save()
    else:
        scenario.spec = fields.spec
        queue_plan(scenario=scenario)
    return scenario


@transaction.atomic
def delete_scenario(*, scenario: Scenario) -> None:
    """Its plans, their replays and all their jobs go with it."""
    # A finishing worker locks its job and then its plan. Taking them in that order here too avoids a deadlock.
    replays = Replay.objects.filter(plan__scenario=scenario)
    jobs = Job.objects.filter(
        Q(pk__in=scenario.plans.values("job")) | Q(pk__in=replays.values("job"))
    ).select_for_update()
    job_ids = list(jobs.values_list("id", flat=True))
    scenario.delete()
    Job.objects.filter(pk__in=job_ids).delete()
