"""The stages of compared plans, side by side."""

from dataclasses import dataclass

from costmodel.kinds.base import Figures
from planner.comparisons.comparison import Group
from planner.presentation.kinds.project import stage_gpus
from planner.presentation.words import ABSENT, days, usd


@dataclass(frozen=True)
class StageRow:
    name: str
    cells: list[tuple[str, str, bool]]
    """In each plan: the stage's time and cost, a note, and whether they differ from the baseline's."""


def stage_rows(group: Group) -> list[StageRow]:
    rows = []
    for name, stages in group.stages.items():
        cells = [_cell(stage) for stage in stages]
        base = cells[group.plans.index(group.baseline)]
        rows.append(StageRow(name, [(*cell, cell != base) for cell in cells]))
    return rows


def _cell(stage: Figures | None) -> tuple[str, str]:
    if stage is None:
        return ABSENT, ""
    if not stage["fits"]:
        return "Does not fit", ""
    return (
        f"{days(stage['days'])}, {usd(stage['cost_usd'])}",
        f"on {stage_gpus(stage)} {stage['plan']['hardware']['name']}",
    )
