"""What a finished plan's page shows: its summary, with its kind's charts and formulas.

The stored result gives most of it. The rest is worked out from the plan's own spec and catalog entries, and only by
the version of the cost model that made the plan, so that a page never mixes two versions' figures.
"""

from dataclasses import dataclass

import costmodel
from costmodel.catalog import Catalog
from costmodel.kinds.base import Figures, StageJob
from planner.presentation.kinds import summarise
from planner.presentation.summary import Section, Summary
from planner.scenarios.models import Plan
from web.charts import Chart
from web.kinds import page_for
from web.kinds.base import Exhibits, Neighbours, PlanInputs


@dataclass(frozen=True)
class PlanDisplay:
    result: Figures
    template: str
    summary: Summary
    exhibits: Exhibits
    neighbours: Neighbours | None

    @property
    def tables(self) -> list[Section]:
        """The summary's tables that no chart already shows."""
        charted = {chart.table.title for chart in self.exhibits.charts if chart.table} | {*self.exhibits.shown_tables}
        return [section for section in self.summary.sections if section.title not in charted]


def plan_display(plan: Plan, stage: StageJob | None = None) -> PlanDisplay:
    """Of the whole plan, or of one of its stages."""
    job = stage or plan
    assert job.result is not None
    inputs, page = _inputs(plan, job), page_for(job.kind)
    summary, exhibits = summarise(job.result, job.spec), page.exhibits(job.result, inputs)
    return PlanDisplay(job.result, page.template, summary, exhibits, _neighbours(job, inputs))


def neighbour_charts(plan: Plan, stage: StageJob | None = None) -> list[Chart]:
    neighbours = _neighbours(stage or plan, _inputs(plan, stage or plan))
    return neighbours.charts() if neighbours else []


def _neighbours(job: Plan | StageJob, inputs: PlanInputs | None) -> Neighbours | None:
    return page_for(job.kind).neighbours(job.result, inputs) if job.result and inputs else None


def _inputs(plan: Plan, job: Plan | StageJob) -> PlanInputs | None:
    is_current = plan.cost_model_version == costmodel.__version__
    return PlanInputs(job.spec, Catalog.from_stored(plan.catalog)) if is_current else None
