"""What the plans of runs share in words: their steady figures, and those of the whole run."""

from collections.abc import Mapping
from typing import Any

from costmodel.core.documents import folded_keys
from costmodel.core.quantities import DAYS, USD, parse_quantity
from planner.presentation.figures import figure
from planner.presentation.formulas import FormulaRow, RunTime
from planner.presentation.kinds.base import Column, TradeoffWords
from planner.presentation.summary import Figure
from planner.presentation.words import count, days, gpus, number, span, usd

TIME, COST = Column("days", "Time", days), Column("cost_usd", "Cost", usd)
HOURS = Column("gpu_hours", "GPU-hours", count)
WHOLE_RUN_FIGURES = tuple(
    each.for_whole_run.name + end for each in (TIME, HOURS, COST) for end in ("", "_low", "_high")
)
GOODPUT_NOTE = "Goodput is the share of the time that is left after checkpoints, failures and restarts."


def tradeoff_words(parts: Mapping[str, str]) -> TradeoffWords:
    return TradeoffWords(TIME, COST, parts)


def answer(job: str, plan: Mapping[str, Any]) -> str:
    hardware = gpus(plan["gpus"], plan["hardware"]["name"])
    if not plan["fits"]:
        return f"{job} does not fit on {hardware}."
    cost = "" if plan["cost_usd"] is None else f" and costs {usd(plan['cost_usd'])}"
    return f"{job} takes {days(plan['days'])} (80% range: {span(plan['ranges'], 'days', days)}) on {hardware}{cost}."


def budget(plan: Mapping[str, Any]) -> str | None:
    if not (plan["fits"] and (whole_run := tradeoff_words({}).write_whole_run(plan))):
        return None
    return f"That is steady training. Budget for the whole run: {whole_run}."


def target_in(spec: Mapping[str, Any], key: str) -> float | None:
    """The deadline or the budget of a spec as it was written, which may be text such as "6 weeks"."""
    given = folded_keys(spec).get(key)
    return None if given is None else float(parse_quantity(given, USD if key == "budget_usd" else DAYS))


def overrun(plan: Mapping[str, Any], spec: Mapping[str, Any]) -> str | None:
    targets = [
        f"the {noun} of {column.write(target)}"
        for noun, key, column in (("deadline", "deadline_days", TIME), ("budget", "budget_usd", COST))
        if (target := target_in(spec, key)) is not None and (whole_run := figure(plan, column.for_whole_run.name))
        if figure(plan, column.name) <= target < whole_run
    ]
    if not (plan["fits"] and targets):
        return None
    return f"Steady training meets {' and '.join(targets)}, but a whole run likely will not."


def totals(plan: Mapping[str, Any]) -> list[Figure]:
    """Each steady figure, with the whole run's beside it. The first release's plans have only the steady ones."""

    def total(label: str, column: Column, *, leads: bool = True) -> Figure:
        value, spread = column.writer(figure(plan, column.name)), span(plan["ranges"], column.name, column.writer)
        return Figure(label, value, spread, leads=leads and plan["fits"])

    if "whole_run_days" not in plan:
        return [total(column.label, column) for column in (TIME, HOURS, COST)]
    return [
        total("Steady GPU-hours", HOURS, leads=False),
        total("Whole-run GPU-hours", HOURS.for_whole_run),
        total("Steady time", TIME),
        total("Whole-run time", TIME.for_whole_run),
        total("Steady cost", COST),
        total("Whole-run cost", COST.for_whole_run),
    ]


def total_formulas(plan: Mapping[str, Any]) -> list[FormulaRow]:
    """Rows for `written_out`."""
    return [
        (
            "GPU-hours",
            number(plan["gpu_hours"]),
            plan["gpu_hours"],
            RunTime(plan["days"]).gpu_hours_rule(),
            "Spare GPUs are not counted.",
        ),
        (
            "Cost",
            usd(plan["cost_usd"]),
            plan["cost_usd"],
            "{GPU-hours} × {price of a GPU-hour}",
            "For steady training, on the GPUs that compute. Spares, storage and trial runs come on top.",
        ),
    ]
