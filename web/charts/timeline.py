"""A project's timeline: a table whose rows hold bars on one scale, so that it reads aloud and prints on one page."""

import math
from dataclasses import dataclass

from costmodel.core.wording import time_unit
from costmodel.projects.result import ProjectResult, StageResult
from costmodel.projects.schedule import gpus_held
from planner.presentation.kinds import words_for
from planner.presentation.kinds.project import in_order_of_start, stage_gpus, stage_terms
from planner.presentation.words import number

MOST_TICKS = 6
LEAST_SHARE = 0.005
"""The narrowest bar, so that a stage of seconds shows beside one of months."""


@dataclass(frozen=True)
class Bar:
    """Both are percentages of the scale, as SVG takes them."""

    left: str
    width: str


@dataclass(frozen=True)
class TimelineRow:
    stage: StageResult
    note: str
    gpus: str
    is_critical: bool
    cost_share: float | None
    steady: Bar
    whole_run: Bar


@dataclass(frozen=True)
class Timeline:
    unit: str
    ticks: list[tuple[str, str]]
    """Each one's place and label."""
    rows: list[TimelineRow]
    held_outline: str
    """The GPUs held over time, as a polygon's points in a square of 100 whose top is the peak."""


def timeline(plan: ProjectResult) -> Timeline:
    scale_days = max(plan["days"], plan["whole_run_days"])
    unit, per_day = time_unit(scale_days)

    def bar(start_day: float, end_day: float) -> Bar:
        width = max((end_day - start_day) / scale_days, LEAST_SHARE)
        return Bar(f"{min(start_day / scale_days, 1 - width):.2%}", f"{width:.2%}")

    def note(stage: StageResult) -> str:
        hardware = f" on {stage['plan']['hardware']['name']}" * (len(plan["by_hardware"]) > 1)
        return ", ".join(filter(None, (words_for(stage["kind"]).label + hardware, stage_terms(stage))))

    rows = [
        TimelineRow(
            stage=stage,
            note=note(stage),
            gpus=stage_gpus(stage),
            is_critical=stage["name"] in plan["critical_path"],
            cost_share=(stage["cost_usd"] or 0) / plan["cost_usd"] if plan["cost_usd"] else None,
            steady=bar(stage["start_day"], stage["end_day"]),
            whole_run=bar(stage["whole_run_start_day"], stage["whole_run_end_day"]),
        )
        for stage in in_order_of_start(plan)
    ]
    length = scale_days * per_day
    ticks = [(f"{tick / length:.2%}", number(tick)) for tick in _ticks(length)]
    return Timeline(unit, ticks, rows, _held_outline(plan, scale_days))


def _ticks(length: float) -> list[float]:
    """Round numbers from zero. One at the very end is left out, since its label would not fit."""
    power = 10.0 ** math.floor(math.log10(length / MOST_TICKS))
    step = next(each * power for each in (1, 2, 5, 10) if length / (each * power) <= MOST_TICKS)
    return [place * step for place in range(MOST_TICKS) if place * step < 0.93 * length]


def _held_outline(plan: ProjectResult, scale_days: float) -> str:
    points, height = [], 0.0
    for day, gpus in gpus_held((stage["start_day"], stage["end_day"], stage["gpus"]) for stage in plan["stages"]):
        before, height = height, gpus / plan["peak_gpus"]
        points += [f"{100 * day / scale_days:.2f},{100 * (1 - each):.2f}" for each in (before, height)]
    return " ".join(points)
