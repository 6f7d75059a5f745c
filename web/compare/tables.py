"""One group of compared plans, laid out for the page."""

import math
from dataclasses import dataclass

from planner.comparisons.changes import time_parts
from planner.comparisons.comparison import Group
from planner.comparisons.inputs import Input
from planner.presentation import words
from planner.presentation.figures import shortfall
from planner.presentation.inputs import describe_value
from planner.presentation.kinds import words_for
from planner.presentation.kinds.base import Column
from planner.presentation.summary import Row, Section
from planner.scenarios.models import Plan
from web.charts import Chart
from web.compare.chart import time_against_cost
from web.compare.selection import Selection
from web.compare.stages import StageRow, stage_rows
from web.compare.verdicts import UNCERTAIN_SIGN, Labels, answer, brief_change, budget, verdict

TIME_DIGITS = 4
"""Significant digits of the total time. Its parts get the same decimals, so that they line up and add up."""


@dataclass(frozen=True)
class InputRow:
    path: str
    cells: list[tuple[str, bool]]
    """Each plan's value, and whether it differs from the baseline's."""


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
    letter: str
    name: str
    badges: list[tuple[str, str]]
    verdict: str
    cells: list[Cell]
    baseline_url: str
    removal_url: str


@dataclass(frozen=True)
class GroupPage:
    title: str
    answer: str
    budget: str
    columns: tuple[Column, ...]
    rows: list[PlanRow]
    inputs: list[InputRow]
    stages: list[StageRow]
    time: Section
    chart: Chart | None

    @property
    def has_uncertain_change(self) -> bool:
        return any(UNCERTAIN_SIGN in cell.note for row in self.rows for cell in row.cells)


def lay_out(group: Group, labels: Labels, selection: Selection) -> GroupPage:
    kind = group.baseline.kind
    columns = words_for(kind).columns_for([plan.headline for plan in group.plans])
    rows = [
        PlanRow(
            plan=plan,
            letter=labels.letter(plan),
            name=labels.name(plan),
            badges=_badges(group, plan),
            verdict=verdict(group, plan, labels),
            cells=[_cell(group, plan, column) for column in columns],
            baseline_url="" if plan == group.baseline else selection.against(plan).url(),
            removal_url=selection.without(plan).url() if len(selection.ids) > 2 else "",
        )
        for plan in group.plans
    ]
    return GroupPage(
        title=words_for(kind).label,
        answer=answer(group, labels),
        budget=budget(group, labels),
        columns=columns,
        rows=rows,
        inputs=[_input(group, each) for each in group.inputs],
        stages=stage_rows(group),
        time=_time(group, labels),
        chart=time_against_cost(group, labels),
    )


def _badges(group: Group, plan: Plan) -> list[tuple[str, str]]:
    possible = [
        (plan == group.baseline and len(group.plans) > 1, "Baseline", ""),
        (not plan.headline, plan.job.status, ""),
        (bool(shortfall(plan.headline)), shortfall(plan.headline), "bad"),
        (group.dominance(plan) is not None, "Slower and dearer", "warn"),
    ]
    return [(text, tone) for applies, text, tone in possible if applies]


def _cell(group: Group, plan: Plan, column: Column) -> Cell:
    value = column.value(plan.headline)
    if value is None or (plan.headline.get("fits") is False and column != words_for(plan.kind).gpus):
        return Cell(column.label, words.ABSENT)
    has_base = plan != group.baseline and column.value(group.baseline.headline) is not None
    note = brief_change(group.change(plan, column.name)) if has_base else ""
    return Cell(column.label, column.write(value), note, column.whole_run_note(plan.headline))


def _input(group: Group, each: Input) -> InputRow:
    base = each.values[group.plans.index(group.baseline)]
    cells = [
        (describe_value(value) if each.in_spec or value is not None else words.ABSENT, value != base)
        for value in each.values
    ]
    return InputRow(each.path, cells)


def _time(group: Group, labels: Labels) -> Section:
    """A table of the parts of the baseline's time, and what each other plan adds to them."""
    baseline = group.baseline
    changes = {plan: found for plan in group.plans if plan != baseline and (found := group.time_changes(plan))}
    if not changes:
        return Section("", [], [])
    traded = group.tradeoff_words
    title = f"Where the time differs, in {traded.parts_unit}"
    parts, letter = time_parts(baseline.headline), labels.letter(baseline)
    decimals = max(0, TIME_DIGITS - 1 - math.floor(math.log10(sum(parts.values()))))

    def row(label: str, base: float, added: list[float], *, marked: bool = False) -> Row:
        cells = [_fixed(base, decimals), *(_fixed(amount, decimals, plus="+") for amount in added)]
        return Row([label, *cells], marked=marked)

    rows = [
        row(traded.part_label(part), parts.get(part, 0), [found.get(part, 0) for found in changes.values()])
        for part in dict.fromkeys(part for found in changes.values() for part in found)
        if any(round(amounts.get(part, 0), decimals) for amounts in (parts, *changes.values()))
    ]
    total = row("Total", sum(parts.values()), [sum(found.values()) for found in changes.values()], marked=True)
    return Section(title, ["", letter, *(f"{labels.letter(plan)} − {letter}" for plan in changes)], [*rows, total])


def _fixed(amount: float, decimals: int, *, plus: str = "") -> str:
    rounded = round(amount, decimals)
    return f"{'−' if rounded < 0 else plus if rounded else ''}{abs(rounded):,.{decimals}f}"
