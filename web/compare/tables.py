"""One group of compared plans, laid out for the page."""

from dataclasses import dataclass

from planner.comparisons.candidate import Candidate
from planner.comparisons.comparison import Comparison
from planner.comparisons.group import Group
from planner.comparisons.summary import GroupSummary, columns_of, summarise_group
from planner.comparisons.verdicts import UNCERTAIN_SIGN, brief_change, verdict
from planner.presentation.figures import shortfall
from planner.presentation.kinds.base import Column
from planner.presentation.labels import in_words
from planner.presentation.side_by_side import shown_value
from planner.scenarios.models import Plan
from web.charts import Chart
from web.compare.chart import time_against_cost
from web.compare.differences import ByPlan, tables_by_plan
from web.compare.selection import Selection


@dataclass(frozen=True)
class Cell:
    label: str
    value: str
    note: str = ""
    """The change from the baseline."""
    whole_run: str = ""


@dataclass(frozen=True)
class PlanRow:
    plan: Plan
    name: str
    badges: list[tuple[str, str]]
    verdict: str
    cells: list[Cell]
    baseline_url: str
    removal_url: str


@dataclass(frozen=True)
class GroupPage:
    summary: GroupSummary
    is_out_of_date: bool
    columns: tuple[Column, ...]
    rows: list[PlanRow]
    tables: list[ByPlan]
    chart: Chart | None

    @property
    def has_uncertain_change(self) -> bool:
        return any(UNCERTAIN_SIGN in cell.note for row in self.rows for cell in row.cells)


def lay_out(group: Group, compared: Comparison, selection: Selection) -> GroupPage:
    columns, stored = columns_of(group), compared.plans
    rows = [
        PlanRow(
            plan=stored[plan],
            name=plan.name,
            badges=badges(group, plan, stored[plan]),
            verdict=explanation(group, plan, stored[plan]),
            cells=[_cell(group, plan, column) for column in columns],
            baseline_url="" if plan is group.baseline else selection.against(stored[plan]).url(),
            removal_url=selection.without(stored[plan]).url() if len(selection.ids) > 2 else "",
        )
        for plan in group.plans
    ]
    return GroupPage(
        summary=summarise_group(group),
        is_out_of_date=any(plan.changes for plan in group.plans),
        columns=columns,
        rows=rows,
        tables=tables_by_plan(group),
        chart=time_against_cost(group),
    )


def badges(group: Group, plan: Candidate, stored: Plan) -> list[tuple[str, str]]:
    """The text and the tone of each badge that applies."""
    possible = [
        (plan is group.baseline and len(group.plans) > 1, "Baseline", ""),
        (not plan.result, stored.job.status.capitalize(), ""),
        (bool(plan.changes), "Out of date", "warn"),
        (bool(shortfall(plan.result)), shortfall(plan.result), "bad"),
        (group.dominance(plan) is not None, "Slower and dearer", "warn"),
    ]
    return [(text, tone) for applies, text, tone in possible if applies]


def explanation(group: Group, plan: Candidate, stored: Plan) -> str:
    """What sets the plan apart, or why it has no figures."""
    if not plan.result:
        return in_words(stored.job.error)
    return f"{in_words(plan.result.get('reason') or '')} {verdict(group, plan)}".strip()


def _cell(group: Group, plan: Candidate, column: Column) -> Cell:
    value = shown_value(column, plan.result)
    if value is None or not plan.fits:
        return Cell(column.label, column.write(value))
    has_base = plan is not group.baseline and column.value(group.baseline.result) is not None
    note = brief_change(group.change(plan, column.name)) if has_base else ""
    return Cell(column.label, column.write(value), note, column.whole_run_note(plan.result))
