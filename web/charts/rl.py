"""The charts of an RL plan."""

import altair as alt

from costmodel.core.wording import time_unit
from costmodel.rl.result import RlResult
from planner.presentation.kinds import rl
from planner.presentation.words import days, seconds, usd, whole
from web.charts.chart import Chart, rows
from web.charts.marks import chosen, log_x, short_axis, tooltip, vertical_rule
from web.charts.theme import SERIES
from web.charts.waterfall import waterfall


def step_chart(plan: RlResult) -> Chart:
    table, parts = rl.step_section(plan), plan["step_breakdown_s"]
    description = (
        f"A step takes {seconds(plan['step_time_s'])}, and sampling {seconds(parts['rollout'])}. "
        "The whiskers are the 80% range."
    )
    scale = rl.step_scale(plan)
    drawing = waterfall(
        parts,
        rl.PHASES,
        scale.title,
        factor=scale.factor,
        total_label="Step",
        span=plan["ranges"]["step_time_s"],
        least_rows=9,
    )
    return Chart(table.title, description, drawing, table)


def scaling_chart(plan: RlResult) -> Chart:
    """A line for each placement, each with its best layouts and split."""
    table, sizes, (unit, per_day) = rl.scaling_section(plan), rl.sizes(plan), time_unit(plan["days"])
    points = [
        {"gpus": size["gpus"], "time": size["days"] * per_day, "line": rl.PLACEMENTS[size["placement"]]}
        | {"Placement": rl.placed(size), "GPUs": whole(size["gpus"])}
        | {"Time": days(size["days"]), "Cost": usd(size["cost_usd"])}
        for size in plan["scaling"]
    ]
    names = list(rl.PLACEMENTS.values())
    legend = alt.Legend(title=None, orient="top", symbolType="stroke")
    lines = (
        alt.Chart(rows(points))
        .mark_line(point=alt.OverlayMarkDef(size=30))
        .encode(
            x=log_x("gpus", "GPUs", [size["gpus"] for size in sizes]),
            y=alt.Y("time:Q", axis=short_axis(unit.capitalize())),
            color=alt.Color("line:N", scale=alt.Scale(domain=names, range=[SERIES[0], SERIES[2]]), legend=legend),
            strokeDash=alt.StrokeDash("line:N", scale=alt.Scale(domain=names, range=[[1, 0], [5, 3]]), legend=legend),
            tooltip=tooltip("Placement", "GPUs", "Time", "Cost"),
        )
    )
    most = plan["most_useful_gpus"]
    rule = vertical_rule("gpus", most, "Little gain beyond", before=False) if most else []
    own = chosen({"gpus": plan["gpus"], "time": plan["days"] * per_day}, "gpus", "time")
    description = "No step ends before its longest answer, so the time levels off however many GPUs there are."
    return Chart(table.title, description, alt.layer(lines, *rule, *own), table)
