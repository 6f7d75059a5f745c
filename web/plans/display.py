"""What a finished plan's page shows: its summary, with its kind's charts and formulas.

The stored result gives most of it. The rest is worked out from the plan's own spec and catalog entries, and only by
the version of the cost model that made the plan, so that a page never mixes two versions' figures.
"""

from dataclasses import dataclass, replace

import costmodel
from costmodel.catalog import Catalog
from costmodel.kinds.base import Figures, StageJob
from costmodel.kinds.booking import stage_booking
from planner.presentation.basis import with_names
from planner.presentation.kinds import summarise, words_for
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
    catalog = inputs.catalog if inputs else None
    summary = _for_the_page(summarise(job.result, job.spec, catalog), Catalog.from_stored(plan.catalog))
    if stage and summary.to_book and (to_book := words_for(stage.kind).to_book):
        booking = stage_booking(stage, plan.headline["max_gpus"], catalog)
        summary = replace(summary, to_book=to_book(stage.result, [booking]))
    return PlanDisplay(job.result, page.template, summary, page.exhibits(job.result, inputs), _neighbours(job, inputs))


def _for_the_page(summary: Summary, catalog: Catalog) -> Summary:
    """The caveat is said once, at the top, and the catalog's entries go by their names."""

    def others(*sentences: str | None) -> list[str]:
        return [with_names(each, catalog) for each in sentences if each and each != summary.caveat]

    return replace(
        summary,
        caveat=summary.caveat and with_names(summary.caveat, catalog),
        problem=" ".join(others(summary.problem)),
        overrun=" ".join(others(summary.overrun)),
        warnings=others(*summary.warnings),
        basis=others(*summary.basis),
        assumptions=others(*summary.assumptions),
    )


def neighbour_charts(plan: Plan, stage: StageJob | None = None) -> list[Chart]:
    neighbours = _neighbours(stage or plan, _inputs(plan, stage or plan))
    return neighbours.charts() if neighbours else []


def _neighbours(job: Plan | StageJob, inputs: PlanInputs | None) -> Neighbours | None:
    return page_for(job.kind).neighbours(job.result, inputs) if job.result and inputs else None


def _inputs(plan: Plan, job: Plan | StageJob) -> PlanInputs | None:
    is_current = plan.cost_model_version == costmodel.__version__
    return PlanInputs(job.spec, Catalog.from_stored(plan.catalog)) if is_current else None
