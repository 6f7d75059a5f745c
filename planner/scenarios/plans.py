"""From a spec to its result: at once and unsaved, or as a plan that a job computes."""

from functools import partial
from typing import Any

import costmodel
from costmodel.catalog import Catalog
from costmodel.core.errors import SpecError
from costmodel.kinds import SCHEMA_VERSION, parse_spec, prepare
from planner.catalog.tables import current_catalog
from planner.jobs.claims import Claim
from planner.jobs.queue import enqueue
from planner.jobs.runner import Save
from planner.scenarios.models import Plan, Scenario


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
    return partial(plans.update, result=result, headline=headline, cost_model_version=costmodel.__version__)
