"""A scatter plot of the compared plans' time against their cost."""

from typing import Any

import altair as alt

from planner.comparisons.comparison import Group
from web.charts import MUTED, SERIES, Chart, rows
from web.compare.axes import scale_and_axis
from web.compare.verdicts import Labels

_STANDINGS = ["Unbeaten", "Slower and dearer"]


def time_against_cost(group: Group, labels: Labels) -> Chart | None:
    if len(group.positions) < 2:
        return None
    traded = group.tradeoff_words
    columns = {"time": traded.time, "cost": traded.cost}
    points: list[dict[str, Any]] = []
    for plan in group.positions:
        result = plan.headline
        point: dict[str, Any] = {"letter": labels.letter(plan), "Scenario": labels.name(plan)}
        point["standing"] = _STANDINGS[group.dominance(plan) is not None]
        for axis, column in columns.items():
            name = column.name
            ends = result["ranges"].get(name, {})
            point |= {axis: result[name], axis.capitalize(): column.write(result[name])}
            point |= {f"{axis}_{end}": ends.get(end, result[name]) for end in ("low", "high")}
        points.append(point)

    time_title, cost_title = traded.time_axis, traded.cost_axis
    across, up = (
        scale_and_axis([point[f"{axis}_{end}"] for point in points for end in ("low", "high")], money=axis == "cost")
        for axis in columns
    )
    base = alt.Chart(rows(points)).encode(
        x=alt.X("time:Q", title=time_title, **across), y=alt.Y("cost:Q", title=cost_title, **up)
    )
    whiskers = base.mark_rule(opacity=0.45)
    drawing = alt.layer(
        whiskers.encode(x=alt.X("time_low:Q", title=time_title, **across), x2="time_high:Q"),
        whiskers.encode(y=alt.Y("cost_low:Q", title=cost_title, **up), y2="cost_high:Q"),
        base.mark_point(size=110).encode(
            color=alt.Color("standing:N", title=None, scale=alt.Scale(domain=_STANDINGS, range=[SERIES[0], MUTED])),
            shape=alt.Shape("standing:N", title=None, scale=alt.Scale(domain=_STANDINGS, range=["circle", "triangle"])),
            tooltip=["Scenario:N", "Time:N", "Cost:N"],
        ),
        base.mark_text(dx=11, dy=-10, fontSize=13, fontWeight=700).encode(text="letter:N"),
    )
    description = "Down and to the left is better. The whiskers span 80% of real runs."
    return Chart("Time against cost", description, drawing, height=340)
