"""A scatter plot of the compared plans' time against their cost."""

from itertools import takewhile
from statistics import mean
from typing import Any

import altair as alt

from planner.comparisons.candidate import Candidate
from planner.comparisons.group import Group
from planner.presentation.figures import figure
from web.charts import MUTED, SERIES, WARN, Chart, rows
from web.compare.axes import scale_and_axis

_LOOKS = {"Unbeaten": (SERIES[0], "circle"), "Slower and dearer": (MUTED, "triangle"), "Out of date": (WARN, "diamond")}
"""The colour and the shape of each standing."""
_ENDS = ("_low", "_high")


def time_against_cost(group: Group) -> Chart | None:
    plans = list(group.positions)
    if len(plans) < 2:
        return None
    traded = group.tradeoff_words
    columns = {"time": traded.time, "cost": traded.cost}
    scales = {axis: column.scale(plan.result[column.name] for plan in plans) for axis, column in columns.items()}
    points: list[dict[str, Any]] = []
    for plan, short_name in zip(plans, _short_names([plan.name for plan in plans]), strict=True):
        point: dict[str, Any] = {"label": short_name, "Scenario": plan.name, "standing": _standing(group, plan)}
        for axis, column in columns.items():
            value = plan.result[column.name]
            point[axis.capitalize()] = column.write(value)
            for end in ("", *_ENDS):
                point[axis + end] = (figure(plan.result, column.name + end) or value) * scales[axis].factor
        points.append(point)

    across, up = (
        scale_and_axis(
            [point[axis + end] for point in points for end in _ENDS], scales[axis].title, money=axis == "cost"
        )
        for axis in columns
    )
    standings = [each for each in _LOOKS if any(point["standing"] == each for point in points)]
    colours, shapes = zip(*(_LOOKS[each] for each in standings), strict=True)
    base = alt.Chart(rows(points)).encode(x=alt.X("time:Q", **across), y=alt.Y("cost:Q", **up))
    whiskers = base.mark_rule(opacity=0.45)
    # A name is written on the side of its point that has the more room.
    is_left = alt.datum.time <= mean(point["time"] for point in points)
    names: dict[str, Any] = {"dy": -11, "fontSize": 12, "fontWeight": 600, "limit": 150}
    drawing = alt.layer(
        whiskers.encode(x=alt.X("time_low:Q", **across), x2="time_high:Q"),
        whiskers.encode(y=alt.Y("cost_low:Q", **up), y2="cost_high:Q"),
        base.mark_point(size=110).encode(
            color=alt.Color("standing:N", title=None, scale=alt.Scale(domain=standings, range=list(colours))),
            shape=alt.Shape("standing:N", title=None, scale=alt.Scale(domain=standings, range=list(shapes))),
            tooltip=["Scenario:N", "Time:N", "Cost:N"],
        ),
        base.mark_text(align="left", dx=8, **names).encode(text="label:N").transform_filter(is_left),
        base.mark_text(align="right", dx=-8, **names).encode(text="label:N").transform_filter(~is_left),
    )
    description = "Down and to the left is better. The whiskers span 80% of real runs."
    return Chart("Time against cost", description, drawing, height=340)


def _standing(group: Group, plan: Candidate) -> str:
    if plan.changes:
        return "Out of date"
    return "Slower and dearer" if group.dominance(plan) else "Unbeaten"


def _short_names(names: list[str]) -> list[str]:
    """The names without the words that all of them start with, which would crowd out those that differ."""
    split = [name.split() for name in names]
    leading = zip(*(words[:-1] for words in split), strict=False)
    shared = len(list(takewhile(lambda words: len(set(words)) == 1, leading)))
    return [f"… {' '.join(words[shared:])}" for words in split] if shared > 1 else names
