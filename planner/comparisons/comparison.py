"""Sets plans against a baseline. Only plans of one kind can be compared, so each kind forms a group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from costmodel.core.errors import SpecError
from costmodel.kinds.base import Figures, Tradeoff
from planner.comparisons.changes import Change, change, time_changes
from planner.comparisons.inputs import Input, differing_inputs
from planner.comparisons.stages import is_within_the_stages_uncertainty, stages_by_name
from planner.presentation.kinds import Traded, traded_among
from planner.presentation.kinds.base import TradeoffWords
from planner.scenarios.access import readable_plans
from planner.scenarios.models import Plan, Scenario


@dataclass(frozen=True)
class Dominance:
    """Pareto dominance: another of the plans, `by`, is both faster and cheaper."""

    by: Plan
    within_uncertainty: bool
    same_work: bool


@dataclass(frozen=True)
class Group:
    plans: list[Plan]
    baseline: Plan

    @property
    def tradeoff(self) -> Tradeoff:
        """The time and the cost that this kind trades off. Only for a group that has `positions`."""
        assert self._traded is not None
        return self._traded.tradeoff

    @property
    def tradeoff_words(self) -> TradeoffWords:
        assert self._traded is not None
        return self._traded.words

    @cached_property
    def _traded(self) -> Traded | None:
        return traded_among(self.baseline.kind, [plan.headline for plan in self.plans if plan.headline])

    @cached_property
    def inputs(self) -> list[Input]:
        return differing_inputs(self.plans)

    @cached_property
    def stages(self) -> dict[str, list[Figures | None]]:
        return stages_by_name(self.plans)

    def changed_inputs(self, plan: Plan, other: Plan) -> list[Input]:
        ours, theirs = self.plans.index(plan), self.plans.index(other)
        return [
            each
            for each in self.inputs
            if each.values[ours] != each.values[theirs]
            and (each.in_spec or None not in (each.values[ours], each.values[theirs]))
        ]

    def is_comparable(self, plan: Plan) -> bool:
        """Whether the plan and the baseline both have results and fit.

        The figures of a job that does not fit describe no run that could happen.
        """
        return all(each.headline and each.headline.get("fits") is not False for each in (plan, self.baseline))

    def change(self, plan: Plan, name: str) -> Change | None:
        return self.change_from(self.baseline, plan, name) if self.is_comparable(plan) else None

    def change_from(self, other: Plan, plan: Plan, name: str) -> Change | None:
        found = change(name, plan.headline, other.headline)
        if found and found.within_uncertainty and self.stages and plan.result and other.result:
            return Change(found.ratio, is_within_the_stages_uncertainty(name, plan.result, other.result))
        return found

    def time_changes(self, plan: Plan) -> dict[str, float]:
        has_parts = self.is_comparable(plan) and self._traded and self.tradeoff.time_parts(plan.headline)
        return time_changes(plan.headline, self.baseline.headline) if has_parts else {}

    def do_the_same_work(self, plan: Plan, other: Plan) -> bool:
        return not any(each.is_work or self.tradeoff.is_work(each.path) for each in self.changed_inputs(plan, other))

    def dominance(self, plan: Plan) -> Dominance | None:
        """The plan that dominates this one, if any does.

        Among several, it prefers one that does the same work, then one that wins beyond the uncertainty, then the
        cheapest.
        """
        ours = self.positions.get(plan)
        if ours is None:
            return None
        winners = [other for other, theirs in self.positions.items() if theirs[0] < ours[0] and theirs[1] < ours[1]]
        return min(
            (self._dominance(plan, winner) for winner in winners),
            key=lambda each: (not each.same_work, each.within_uncertainty, self.positions[each.by][1]),
            default=None,
        )

    @cached_property
    def positions(self) -> dict[Plan, tuple[float, float]]:
        """The time and cost of each plan that fits, meets its target and has a price."""
        tradeoff = self._traded.tradeoff if self._traded else None
        return {plan: place for plan in self.plans if tradeoff and (place := tradeoff.position(plan.headline))}

    def _dominance(self, plan: Plan, winner: Plan) -> Dominance:
        changes = [self.change_from(winner, plan, name) for name in (self.tradeoff.time, self.tradeoff.cost)]
        return Dominance(
            by=winner,
            within_uncertainty=any(each and each.within_uncertainty for each in changes),
            same_work=self.do_the_same_work(plan, winner),
        )


@dataclass(frozen=True)
class Comparison:
    plans: list[Plan]
    """The plans, in the order asked for."""
    groups: dict[str, Group]


def compare(*, scenario_ids: Sequence[int], plan_ids: Sequence[int], baseline_ids: Sequence[int]) -> Comparison:
    """Compares plans, or the newest plans of scenarios. The baseline is one of the ids given.

    A group without the baseline takes its first plan that has finished and fits.
    """
    if bool(scenario_ids) == bool(plan_ids):
        raise SpecError.at("scenarios", "Give ids of either scenarios or plans, like scenarios=1,2 or plans=1,2.")
    plans = _by_scenario(scenario_ids) if scenario_ids else _by_id(plan_ids)
    if len(baseline_ids) > 1 or not set(baseline_ids) <= plans.keys():
        raise SpecError.at("baseline", "Give one id, from among those that are compared.")
    chosen = [plans[wanted] for wanted in baseline_ids]
    groups = {}
    for kind in dict.fromkeys(plan.kind for plan in plans.values()):
        members = [plan for plan in plans.values() if plan.kind == kind]
        usable = [plan for plan in members if plan.headline and plan.headline.get("fits") is not False]
        groups[kind] = Group(members, next(plan for plan in [*chosen, *usable, *members] if plan.kind == kind))
    return Comparison(list(plans.values()), groups)


def _by_scenario(scenario_ids: Sequence[int]) -> dict[int, Plan]:
    newest = Scenario.objects.filter(pk__in=scenario_ids).values("plan")
    found = {plan.scenario_id: plan for plan in readable_plans().defer("result").filter(pk__in=newest)}
    return _in_order(found, scenario_ids, "scenario")


def _by_id(plan_ids: Sequence[int]) -> dict[int, Plan]:
    return _in_order(readable_plans().defer("result").in_bulk(plan_ids), plan_ids, "plan")


def _in_order(found: dict[int, Plan], ids: Sequence[int], noun: str) -> dict[int, Plan]:
    if missing := [str(wanted) for wanted in ids if wanted not in found]:
        raise SpecError.at(f"{noun}s", f"There is no {noun} {', '.join(missing)}. It may have been deleted.")
    return {wanted: found[wanted] for wanted in ids}
