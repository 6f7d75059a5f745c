"""Sets plans against a baseline. Only plans of one kind can be compared, so each kind forms a group."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from costmodel.kinds.base import Figures, Tradeoff
from planner.comparisons.candidate import Candidate
from planner.comparisons.changes import Change, change, time_changes
from planner.comparisons.inputs import Input, differing_inputs
from planner.comparisons.stages import is_within_the_stages_uncertainty, stages_by_name
from planner.presentation.kinds import Traded, traded_among
from planner.presentation.kinds.base import TradeoffWords


@dataclass(frozen=True)
class Dominance:
    """Pareto dominance: another of the plans, `by`, is both faster and cheaper."""

    by: Candidate
    within_uncertainty: bool
    same_work: bool


@dataclass(frozen=True)
class Group:
    plans: list[Candidate]
    baseline: Candidate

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
        return traded_among(self.baseline.kind, [plan.result for plan in self.plans if plan.result])

    @cached_property
    def inputs(self) -> list[Input]:
        return differing_inputs(self.plans)

    @cached_property
    def stages(self) -> dict[str, list[Figures | None]]:
        return stages_by_name(self.plans)

    def changed_inputs(self, plan: Candidate, other: Candidate) -> list[Input]:
        ours, theirs = self.plans.index(plan), self.plans.index(other)
        return [
            each
            for each in self.inputs
            if each.values[ours] != each.values[theirs]
            and (each.in_spec or None not in (each.values[ours], each.values[theirs]))
        ]

    def is_comparable(self, plan: Candidate) -> bool:
        return plan.fits and self.baseline.fits

    def change(self, plan: Candidate, name: str) -> Change | None:
        return self.change_from(self.baseline, plan, name) if self.is_comparable(plan) else None

    def change_from(self, other: Candidate, plan: Candidate, name: str) -> Change | None:
        found = change(name, plan.result, other.result)
        if found and found.within_uncertainty and self.stages:
            return Change(found.ratio, is_within_the_stages_uncertainty(name, plan.result, other.result))
        return found

    def time_changes(self, plan: Candidate) -> dict[str, float]:
        has_parts = self.is_comparable(plan) and self._traded and self.tradeoff.time_parts(plan.result)
        return time_changes(plan.result, self.baseline.result) if has_parts else {}

    def do_the_same_work(self, plan: Candidate, other: Candidate) -> bool:
        return not any(each.is_work or self.tradeoff.is_work(each.path) for each in self.changed_inputs(plan, other))

    def dominance(self, plan: Candidate) -> Dominance | None:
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
    def positions(self) -> dict[Candidate, tuple[float, float]]:
        """The time and cost of each plan that fits, meets its target and has a price."""
        tradeoff = self._traded.tradeoff if self._traded else None
        return {plan: place for plan in self.plans if tradeoff and (place := tradeoff.position(plan.result))}

    @property
    def fastest(self) -> Candidate:
        """Of the plans that have `positions`. The cheaper wins a tie."""
        return min(self.positions, key=self.positions.__getitem__)

    @property
    def by_cost(self) -> list[Candidate]:
        """The plans that have `positions`, cheapest first. The faster wins a tie."""
        return sorted(self.positions, key=lambda plan: self.positions[plan][::-1])

    def _dominance(self, plan: Candidate, winner: Candidate) -> Dominance:
        changes = [self.change_from(winner, plan, name) for name in (self.tradeoff.time, self.tradeoff.cost)]
        return Dominance(
            by=winner,
            within_uncertainty=any(each and each.within_uncertainty for each in changes),
            same_work=self.do_the_same_work(plan, winner),
        )


def grouped(plans: Sequence[Candidate], baselines: Collection[Candidate] = ()) -> dict[str, Group]:
    """A group for each kind. One that holds none of the `baselines` takes its first plan that has finished and fits."""
    groups = {}
    for kind in dict.fromkeys(plan.kind for plan in plans):
        members = [plan for plan in plans if plan.kind == kind]
        groups[kind] = Group(members, min(members, key=lambda plan: (plan not in baselines, not plan.fits)))
    return groups
