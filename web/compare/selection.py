"""What is compared. It is all in the page's address, so the address can be shared."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

from django.http import QueryDict
from django.urls import reverse
from django.utils.http import urlencode

from costmodel.core.errors import SpecError
from planner.comparisons.comparison import Comparison, compare
from planner.scenarios.models import Plan, Scenario
from web.ids import ids_in

MAX_COMPARED = 20


@dataclass(frozen=True)
class Selection:
    by: str
    """`scenarios` or `plans`: what the ids name."""
    ids: list[int]
    baseline_ids: list[int]

    @classmethod
    def read(cls, query: QueryDict) -> Self:
        scenarios, plans = ids_in(query, "scenarios"), ids_in(query, "plans")
        if scenarios and plans:
            raise SpecError.at("", "Give either scenarios or plans, not both.")
        if len(scenarios or plans) > MAX_COMPARED:
            raise SpecError.at("", f"That is {len(scenarios or plans)}, and at most {MAX_COMPARED} fit side by side.")
        return cls("plans" if plans else "scenarios", scenarios or plans, ids_in(query, "baseline"))

    def existing(self) -> Self:
        """The same without those that have been deleted."""
        table = Plan.objects if self.by == "plans" else Scenario.objects
        found = set(table.filter(pk__in=self.ids).values_list("pk", flat=True))
        return self._without(set(self.ids) - found)

    def compare(self) -> Comparison:
        scenario_ids, plan_ids = ([], self.ids) if self.by == "plans" else (self.ids, [])
        return compare(scenario_ids=scenario_ids, plan_ids=plan_ids, baseline_ids=self.baseline_ids)

    def id_of(self, plan: Plan) -> int:
        return plan.pk if self.by == "plans" else plan.scenario_id

    def against(self, plan: Plan) -> Self:
        return replace(self, baseline_ids=[self.id_of(plan)])

    def without(self, plan: Plan) -> Self:
        return self._without({self.id_of(plan)})

    def after(self, newer: Mapping[int, int]) -> Self:
        """The same with plans that were run again in the place of the old ones. Scenarios follow by themselves."""
        if self.by != "plans":
            return self
        ids, baseline_ids = ([newer.get(each, each) for each in ids] for ids in (self.ids, self.baseline_ids))
        return replace(self, ids=ids, baseline_ids=baseline_ids)

    def pinned(self, plans: Collection[Plan]) -> Self:
        """The same comparison by plan, which later edits to the scenarios do not change."""
        baseline_ids = [plan.pk for plan in plans if self.id_of(plan) in self.baseline_ids]
        return replace(self, by="plans", ids=[plan.pk for plan in plans], baseline_ids=baseline_ids)

    @property
    def parameters(self) -> list[tuple[str, str]]:
        named = ((self.by, self.ids), ("baseline", self.baseline_ids))
        return [(name, ",".join(map(str, ids))) for name, ids in named if ids]

    def _without(self, gone: set[int]) -> Self:
        ids, baseline_ids = ([each for each in ids if each not in gone] for ids in (self.ids, self.baseline_ids))
        return replace(self, ids=ids, baseline_ids=baseline_ids)

    def url(self, route: str = "compare") -> str:
        return f"{reverse(route)}?{urlencode(self.parameters).replace('%2C', ',')}"
