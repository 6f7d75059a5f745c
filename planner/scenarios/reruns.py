"""Running out-of-date plans again, several at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

from costmodel.core.errors import SpecError
from planner.accounts.access import require_writer
from planner.accounts.models import User
from planner.core.editing import until_current
from planner.scenarios.access import access_scenario, changeable, listed_plans
from planner.scenarios.models import Plan
from planner.scenarios.services import prepare_rerun
from planner.scenarios.staleness import out_of_date


@dataclass(frozen=True)
class Reruns:
    newer: dict[int, int] = field(default_factory=dict)
    """The id of each plan that was run again, with that of the new one."""
    refused: list[tuple[str, SpecError]] = field(default_factory=list)
    """The name of each scenario that needs an edit first, and why."""


def rerunnable(user: User, plans: Iterable[Plan]) -> list[int]:
    """The ids of the plans that are the newest of a scenario that the user may change."""
    newest = {plan.scenario: plan.pk for plan in plans if plan.scenario.plan_id == plan.pk}
    return [newest[scenario] for scenario in changeable(user, newest)]


def rerun_out_of_date(*, user: User, plan_ids: Iterable[int]) -> Reruns:
    """Queues a new plan for each of these that is out of date and `rerunnable`. Asking twice changes nothing more."""
    require_writer(user)
    plans, reruns = listed_plans().in_bulk(list(out_of_date(plan_ids))), Reruns()
    for plan_id in sorted(rerunnable(user, plans.values())):
        try:
            reruns.newer[plan_id] = until_current(partial(_rerun, user, plans[plan_id]))
        except SpecError as refusal:
            reruns.refused.append((plans[plan_id].scenario.name, refusal))
    return reruns


def _rerun(user: User, plan: Plan) -> int:
    """The id of the scenario's newest plan, which is a new one unless someone else has just made it."""
    scenario = access_scenario(user, plan.scenario_id)
    if scenario.plan_id == plan.pk:
        scenario = prepare_rerun(scenario=scenario)()
    assert scenario.plan_id is not None
    return scenario.plan_id
