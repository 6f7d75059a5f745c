"""The tables that have a column for each compared plan: its stages, its inputs and the parts of its time."""

import math
from dataclasses import dataclass

from costmodel.kinds.base import Figures
from planner.comparisons.changes import time_parts
from planner.comparisons.group import Group
from planner.presentation.kinds.project import stage_gpus
from planner.presentation.words import ABSENT, days, usd

TIME_DIGITS = 4
"""Significant digits of the total time. Its parts get the same decimals, so that they line up and add up."""


@dataclass(frozen=True)
class PlanCell:
    name: str
    """The plan's, since a phone shows no column headings."""
    value: str
    note: str = ""
    differs: bool = False


@dataclass(frozen=True)
class Line:
    label: str
    cells: list[PlanCell]
    is_total: bool = False


@dataclass(frozen=True)
class ByPlan:
    title: str
    rows: list[Line]
    hint: str

    @property
    def names(self) -> list[str]:
        return [cell.name for cell in self.rows[0].cells]


def tables_by_plan(group: Group) -> list[ByPlan]:
    return [table for table in (_stages(group), _inputs(group), _time(group)) if table]


def _stages(group: Group) -> ByPlan | None:
    rows = []
    for name, stages in group.stages.items():
        shown = [_stage(stage) for stage in stages]
        base = shown[group.plans.index(group.baseline)]
        cells = [PlanCell(plan.name, *each, each != base) for plan, each in zip(group.plans, shown, strict=True)]
        rows.append(Line(name, cells))
    hint = "Steady time and cost, for stages of the same name. Bold ones differ from the baseline’s."
    return ByPlan("Stage by stage", rows, hint) if rows else None


def _stage(stage: Figures | None) -> tuple[str, str]:
    if stage is None:
        return ABSENT, ""
    if not stage["fits"]:
        return "Does not fit", ""
    hardware = stage["plan"]["hardware"]["name"]
    return f"{days(stage['days'])}, {usd(stage['cost_usd'])}", f"on {stage_gpus(stage)} {hardware}"


def _inputs(group: Group) -> ByPlan:
    base = group.plans.index(group.baseline)
    rows = [
        Line(
            each.label,
            [
                PlanCell(plan.name, each.in_words(place, plan.catalog), differs=each.values[place] != each.values[base])
                for place, plan in enumerate(group.plans)
            ],
        )
        for each in group.inputs
    ]
    same = "None. The specs, the catalog figures and the cost model are the same."
    return ByPlan("Inputs that differ", rows, "Bold values differ from the baseline’s." if rows else same)


def _time(group: Group) -> ByPlan | None:
    """The parts of the baseline's time, and what each other plan adds to them."""
    baseline = group.baseline
    changes = {plan: found for plan in group.plans if plan is not baseline and (found := group.time_changes(plan))}
    if not any(any(found.values()) for found in changes.values()):
        return None
    traded, amounts = group.tradeoff_words, {baseline: time_parts(baseline.result), **changes}
    total = sum(amounts[baseline].values())
    scale = traded.time_scale([total])
    decimals = max(0, TIME_DIGITS - 1 - math.floor(math.log10(total * scale.factor)))

    def cells(parts: list[str]) -> list[PlanCell]:
        sums = {plan: scale.factor * sum(own.get(part, 0) for part in parts) for plan, own in amounts.items()}
        return [PlanCell(plan.name, _fixed(sums[plan], decimals, signed=plan is not baseline)) for plan in sums]

    parts = list(dict.fromkeys(part for found in changes.values() for part in found))
    rows = [
        Line(traded.part_label(part), cells([part]))
        for part in parts
        if any(round(own.get(part, 0) * scale.factor, decimals) for own in amounts.values())
    ]
    hint = f"The parts of the time of {baseline}, and what each other plan adds to them or saves."
    return ByPlan(f"Where the time differs, in {scale.unit}", [*rows, Line("Total", cells(parts), is_total=True)], hint)


def _fixed(amount: float, decimals: int, *, signed: bool) -> str:
    rounded = round(amount, decimals)
    return f"{'−' if rounded < 0 else '+' if rounded and signed else ''}{abs(rounded):,.{decimals}f}"
