"""The only way to a scenario, a plan or a replay, for pages and API alike. Everyone signed in may read them all."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

from django.db.models import QuerySet

from planner.accounts.access import can_write, is_admin, require_team, require_writer, teams_to_act_for
from planner.accounts.models import Team, User
from planner.core.errors import Forbidden, NotFound
from planner.scenarios.models import Plan, Replay, Scenario


class Owned(Protocol):
    """An object that its team may change or, if it has no team, its author."""

    @property
    def author(self) -> User: ...

    @property
    def team(self) -> Team | None: ...


AnyOwned = TypeVar("AnyOwned", bound=Owned)


def readable_scenarios() -> QuerySet[Scenario]:
    scenarios = Scenario.objects.select_related("author", "team", "plan__job").prefetch_related("tags")
    return scenarios.defer("plan__spec", "plan__catalog", "plan__result")


def readable_plans() -> QuerySet[Plan]:
    return Plan.objects.select_related("job", "scenario__author", "scenario__team").defer("scenario__spec")


def plans_to_title() -> QuerySet[Plan]:
    """Plans with all that `title_of` reads for an earlier one: its scenario's spec and newest plan."""
    plans = Plan.objects.select_related("job", "scenario__author", "scenario__team", "scenario__plan")
    return plans.defer("scenario__plan__result")


def listed_plans() -> QuerySet[Plan]:
    """Plans for a list, with the large columns deferred."""
    return readable_plans().defer("spec", "catalog", "result")


def plan_states() -> QuerySet[Plan]:
    """Plans with their job's status, without loading their results or owners."""
    return Plan.objects.select_related("job").defer("spec", "catalog", "result", "headline")


def readable_replays() -> QuerySet[Replay]:
    return Replay.objects.select_related("job").defer("trace")


def access_scenario(user: User, scenario_id: int, *, to_change: bool = False) -> Scenario:
    """Looks up a scenario and checks the user's permission.

    With `to_change`, call it in a transaction: the row stays locked until that ends.
    """
    scenarios = Scenario.objects.select_for_update() if to_change else readable_scenarios()
    scenario = scenarios.filter(pk=scenario_id).first()
    if scenario is None:
        raise NotFound(f"There is no scenario {scenario_id}.")
    if to_change:
        require_editor(user, scenario)
    return scenario


def access_plan(user: User, plan_id: int, *, to_change: bool = False) -> Plan:
    plan = readable_plans().filter(pk=plan_id).first()
    if plan is None:
        raise NotFound(f"There is no plan {plan_id}.")
    if to_change:
        require_editor(user, plan.scenario)
    return plan


def newest_plan(user: User, scenario_id: int) -> Plan:
    plan_id = access_scenario(user, scenario_id).plan_id
    assert plan_id is not None
    return access_plan(user, plan_id)


def access_replay(user: User, replay_id: int, *, to_change: bool = False) -> Replay:
    replay = readable_replays().filter(pk=replay_id).first()
    if replay is None:
        raise NotFound(f"There is no replay {replay_id}.")
    if to_change:
        require_editor(user, replay.plan.scenario)
    return replay


def require_editor(user: User, owned: Owned) -> None:
    require_writer(user)
    if owned.team is not None:
        require_team(user, owned.team)
    elif not can_change(user, owned):
        raise Forbidden("This has no team, so only its author can change it. Save a copy instead.")


def can_change(user: User, owned: Owned) -> bool:
    return bool(changeable(user, [owned]))


def changeable(user: User, owned: Iterable[AnyOwned]) -> list[AnyOwned]:
    """Those that the user may change, found with one query at most."""
    if not can_write(user):
        return []
    teams = teams_to_act_for(user)
    return [each for each in owned if (each.team in teams if each.team else each.author == user or is_admin(user))]
