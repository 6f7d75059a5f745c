"""What a finished plan's page shows: its summary, with its kind's charts and formulas.

The stored result gives most of it. The rest is worked out from the plan's own spec and catalog entries, and only by
the version of the cost model that made the plan, so that a page never mixes two versions' figures.
"""

from dataclasses import dataclass

import costmodel
from costmodel.catalog import Catalog
from planner.presentation.kinds import summarise
from planner.presentation.summary import Section, Summary
from planner.scenarios.models import Plan
from web.charts import Chart
from web.kinds import page_for
from web.kinds.base import Exhibits, Neighbours, PlanInputs


@dataclass(frozen=True)
class PlanDisplay:
    summary: Summary
    exhibits: Exhibits
    neighbours: Neighbours | None

    @property
    def tables(self) -> list[Section]:
        """The summary's tables that no chart already shows."""
        charted = {chart.table.title for chart in self.exhibits.charts if chart.table}
        return [section for section in self.summary.sections if section.title not in charted]


def plan_display(plan: Plan) -> PlanDisplay:
    assert plan.result is not None
    inputs = _inputs(plan)
    return PlanDisplay(
        summarise(plan.result, plan.spec), page_for(plan.kind).exhibits(plan.result, inputs), _neighbours(plan, inputs)
    )


def neighbour_charts(plan: Plan) -> list[Chart]:
    neighbours = _neighbours(plan, _inputs(plan))
    return neighbours.charts() if neighbours else []


def _neighbours(plan: Plan, inputs: PlanInputs | None) -> Neighbours | None:
    return page_for(plan.kind).neighbours(plan.result, inputs) if plan.result and inputs else None


def _inputs(plan: Plan) -> PlanInputs | None:
    is_current = plan.cost_model_version == costmodel.__version__
    return PlanInputs(plan.spec, Catalog.from_stored(plan.catalog)) if is_current else None
