"""From a spec to its result: at once and unsaved, or as a plan that a job computes."""

from datetime import timedelta
from functools import partial
from typing import Any

from django.db.models import Q

import costmodel
from costmodel.catalog import Catalog
from costmodel.core.errors import SpecError
from costmodel.kinds import SCHEMA_VERSION, parse_spec, prepare
from planner.catalog.tables import current_catalog
from planner.core.moments import now
from planner.jobs.claims import Claim
from planner.jobs.queue import enqueue
from planner.jobs.runner import Save
from planner.notifications.models import EventType
from planner.notifications.outbox import NOBODY, Message, notify
from planner.presentation.kinds import words_for
from planner.scenarios.models import Plan, Scenario

WORTH_A_MAIL = timedelta(minutes=5)
"""The author of a quicker plan is likely still looking at it."""


def estimate(*, spec: object) -> dict[str, Any]:
    return dict(prepare(spec, current_catalog()).run())


def entries_for(spec: object) -> Catalog:
    """Checks a scenario's spec against today's catalog, and gives the entries that it uses. Call it under no lock."""
    try:
        return prepare(spec, current_catalog()).entries
    except SpecError as error:
        raise error.under("spec") from None


def queue_plan(*, scenario: Scenario, entries: Catalog) -> Plan:
    """Saves the scenario with a new plan, on the `entries_for` its spec. Call it in a transaction."""
    scenario.kind, scenario.schema_version = parse_spec(scenario.spec).kind, SCHEMA_VERSION
    if scenario.pk is None:
        scenario.save()
    scenario.plan = Plan.objects.create(
        scenario=scenario,
        job=enqueue(kind="plan"),
        kind=scenario.kind,
        spec=scenario.spec,
        catalog=entries.model_dump(mode="json"),
        schema_version=SCHEMA_VERSION,
        cost_model_version=costmodel.__version__,
    )
    scenario.save()
    return scenario.plan


def compute_plan(claim: Claim) -> Save:
    """The job handler that computes a plan.

    The version is recorded again, since an upgrade may have come between the queue and the worker.
    """
    plans = Plan.objects.filter(job=claim.job_id)
    plan = plans.get()
    result = prepare(plan.spec, Catalog.from_stored(plan.catalog)).run()
    headline = {name: value for name, value in result.items() if not isinstance(value, list)}

    def save() -> None:
        if plans.update(result=result, headline=headline, cost_model_version=costmodel.__version__):
            scenario, took_long = plan.scenario, now() - plan.created_at > WORTH_A_MAIL
            mail_to = Q(pk=scenario.author_id) if took_long else NOBODY
            notify(EventType.PLAN_DONE, partial(_done_message, plan, result), team_id=scenario.team_id, mail_to=mail_to)

    return save


def _done_message(plan: Plan, result: dict[str, Any]) -> Message:
    scenario, summary = plan.scenario, words_for(plan.kind).summarise(result)
    return Message(
        f"The plan of {scenario.name} is done",
        [summary.answer, summary.budget or "", summary.problem or ""],
        f"/plans/{plan.pk}/",
        {"plan": plan.pk, "scenario": scenario.pk, "name": scenario.name, "kind": plan.kind}
        | {"team": scenario.team and scenario.team.slug},
    )
