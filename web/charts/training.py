"""The charts of a training plan."""

from typing import Any

import altair as alt

from costmodel.core.wording import counted, time_unit
from costmodel.training.result import TrainingOption, TrainingResult
from planner.presentation.kinds import training
from planner.presentation.summary import Row, Section
from planner.presentation.words import count, days, number, percent, usd, whole
from web.charts.chart import Chart, rows
from web.charts.marks import chosen, horizontal_rule, log_x, short_axis, tooltip
from web.charts.waterfall import waterfall

COLUMNS = ("GPUs", "Time", "GPU-hours", "Cost")


def days_chart(plan: TrainingResult) -> Chart:
    table, napkin, (unit, per_day) = training.days_section(plan), plan["napkin"], time_unit(plan["days"])
    description = (
        f"At the datasheet's peak, 6ND takes {days(plan['days_breakdown']['6nd_at_peak'])}. "
        f"The rest brings it to {days(plan['days'])}. The whiskers are the 80% range."
    )
    drawing = waterfall(
        plan["days_breakdown"],
        training.PARTS,
        unit.capitalize(),
        factor=per_day,
        total_label="Planned",
        span=plan["ranges"]["days"],
        against=(f"Napkin, at {percent(napkin['mfu'])} MFU", napkin["days"]),
    )
    return Chart(table.title, description, drawing, table)


def memory_chart(plan: TrainingResult) -> Chart:
    table, capacity = training.memory_section(plan), plan["hardware"]["memory_gib"]
    description = f"At its peak it needs {number(plan['memory_gib'])} GiB, and the GPU has {number(capacity)}."
    drawing = waterfall(
        plan["memory_breakdown_gib"],
        training.MEMORY,
        "GiB",
        total_label="Peak",
        span=plan["ranges"].get("memory_gib"),
        against=(f"Capacity {number(capacity)}", capacity),
        least_rows=len(training.days_section(plan).rows),  # As tall as the chart beside it.
    )
    return Chart(table.title, description, drawing, table)


def scaling_charts(plan: TrainingResult, sizes: list[TrainingOption], deadline_days: float | None) -> list[Chart]:
    """Steady time, and cost, against GPUs. Without a price, GPU-hours stand for the cost."""
    sizes = sorted([plan, *(size for size in sizes if size["gpus"] != plan["gpus"])], key=lambda size: size["gpus"])
    table = Section("Time and cost against GPUs", list(COLUMNS), [Row(_words(s), marked=s is plan) for s in sizes])
    unit, per_day = time_unit(plan["days"])
    own, time_label = _place(plan, per_day), unit.capitalize()
    points = [_place(size, per_day) | dict(zip(COLUMNS, _words(size), strict=True)) for size in sizes]
    curve = (
        alt.Chart(rows(points))
        .mark_line(point=alt.OverlayMarkDef(size=30))
        .encode(x=log_x("gpus", "GPUs", [size["gpus"] for size in sizes]), tooltip=tooltip(*COLUMNS))
    )
    time = [curve.encode(y=alt.Y("time:Q", axis=short_axis(time_label))), *chosen(own, "gpus", "time")]
    if deadline_days and deadline_days <= 1.5 * sizes[0]["days"]:
        time += horizontal_rule("time", deadline_days * per_day, "Deadline")
    field, noun = ("gpu_hours", "GPU-hours") if plan["cost_usd"] is None else ("cost_usd", "Cost")
    axis = short_axis(noun, in_usd=plan["cost_usd"] is not None)
    cost = alt.layer(curve.encode(y=alt.Y(f"{field}:Q", axis=axis)), *chosen(own, "gpus", field))
    fewest, most = points[0], points[-1]
    ends = f"on {counted(sizes[0]['gpus'], 'GPU')} to"
    return [
        Chart(
            f"{time_label} against GPUs",
            f"From {fewest['Time']} {ends} {most['Time']} on {most['GPUs']}.",
            alt.layer(*time),
            table,
        ),
        Chart(
            f"{noun} against GPUs",
            f"From {fewest[noun]} {ends} {most[noun]} on {most['GPUs']}, each with its fastest layout.",
            cost,
            table,
        ),
    ]


def _place(size: TrainingOption, per_day: float) -> dict[str, Any]:
    return {
        "gpus": size["gpus"],
        "time": size["days"] * per_day,
        "gpu_hours": size["gpu_hours"],
        "cost_usd": size["cost_usd"],
    }


def _words(size: TrainingOption) -> list[str]:
    return [whole(size["gpus"]), days(size["days"]), count(size["gpu_hours"]), usd(size["cost_usd"])]
