"""Loads stored plans to compare them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from costmodel.catalog import Catalog
from costmodel.core.errors import SpecError
from costmodel.kinds import KINDS
from planner.comparisons.candidate import Candidate
from planner.comparisons.group import Group, grouped
from planner.scenarios.access import plans_to_title, readable_plans
from planner.scenarios.models import Plan, Scenario
from planner.scenarios.names import title_of
from planner.scenarios.staleness import out_of_date


@dataclass(frozen=True)
class Comparison:
    plans: dict[Candidate, Plan]
    """The stored plan behind each candidate, in the order asked for."""
    groups: dict[str, Group]


def compare(*, scenario_ids: Sequence[int], plan_ids: Sequence[int], baseline_ids: Sequence[int]) -> Comparison:
    """Compares plans, or the newest plans of scenarios. The baseline is one of the ids given."""
    if bool(scenario_ids) == bool(plan_ids):
        raise SpecError.at("scenarios", "Give ids of either scenarios or plans, like scenarios=1,2 or plans=1,2.")
    plans = _by_scenario(scenario_ids) if scenario_ids else _by_id(plan_ids)
    if len(baseline_ids) > 1 or not set(baseline_ids) <= plans.keys():
        raise SpecError.at("baseline", "Give one id, from among those that are compared.")
    candidates = dict(zip(plans, _candidates(list(plans.values())), strict=True))
    groups = grouped(list(candidates.values()), [candidates[wanted] for wanted in baseline_ids])
    return Comparison({candidates[key]: plan for key, plan in plans.items()}, groups)


def _candidates(plans: list[Plan]) -> list[Candidate]:
    """Plans that would have the same name are told apart by their numbers."""
    titles, stale = [title_of(plan) for plan in plans], out_of_date(plan.pk for plan in plans)
    uses = Counter(titles)
    with_stages = Plan.objects.filter(pk__in=[plan.pk for plan in plans if KINDS[plan.kind].stages])
    results = dict(with_stages.values_list("pk", "result"))
    return [
        Candidate(
            name=title if uses[title] == 1 else f"{title}, plan {plan.pk}",
            kind=plan.kind,
            spec=plan.spec,
            result=results.get(plan.pk, plan.headline) or {},
            catalog=Catalog.from_stored(plan.catalog),
            cost_model_version=plan.cost_model_version,
            changes=stale.get(plan.pk, ()),
        )
        for plan, title in zip(plans, titles, strict=True)
    ]


def _by_scenario(scenario_ids: Sequence[int]) -> dict[int, Plan]:
    newest = Scenario.objects.filter(pk__in=scenario_ids).values("plan")
    found = {plan.scenario_id: plan for plan in readable_plans().defer("result").filter(pk__in=newest)}
    return _in_order(found, scenario_ids, "scenario")


def _by_id(plan_ids: Sequence[int]) -> dict[int, Plan]:
    return _in_order(plans_to_title().defer("result").in_bulk(plan_ids), plan_ids, "plan")


def _in_order(found: dict[int, Plan], ids: Sequence[int], noun: str) -> dict[int, Plan]:
    if missing := [str(wanted) for wanted in ids if wanted not in found]:
        raise SpecError.at(f"{noun}s", f"There is no {noun} {', '.join(missing)}. It may have been deleted.")
    return {wanted: found[wanted] for wanted in ids}
