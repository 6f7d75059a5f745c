"""A sweep's chart: its frontier or, where time is not traded for cost, its main figure."""

from typing import Any

import altair as alt

from planner.presentation.inputs import value_in_words, values_in_words
from planner.presentation.kinds import words_for
from planner.presentation.kinds.base import TradeoffWords
from planner.presentation.labels import label, mid_sentence
from planner.sweeps.grid import sample, values_at
from planner.sweeps.models import Sweep
from planner.sweeps.tradeoff import traded_in
from web.charts import INK, SERIES, Chart, rows
from web.compare.axes import scale_and_axis

MAX_MARKS = 1000
"""The most marks in a layer. Browsers slow down with many more, and the eye gains nothing."""
MAX_SERIES = 6


def sweep_chart(sweep: Sweep, frontiers: list[list[int]]) -> Chart | None:
    traded = traded_in(sweep)
    if not (traded and frontiers):
        return _figure_chart(
            sweep, " There is no frontier, since none has a price and meets its target." * bool(traded)
        )
    has_one_cost = len(set(sweep.points.exclude(time=None).values_list("cost_usd", flat=True))) == 1
    of_time = _figure_chart(sweep, " Those that meet their target all cost the same.") if has_one_cost else None
    return of_time or _frontier_chart(sweep, traded.words, frontiers)


def _frontier_chart(sweep: Sweep, traded: TradeoffWords, frontiers: list[list[int]]) -> Chart | None:
    workloads = {number: place for place, frontier in enumerate(frontiers) for number in frontier}
    options = list(sweep.points.exclude(time=None).values_list("number", "time", "cost_usd"))
    if len(options) < 2:
        return None
    series, times = _series_field(sweep), [time or 0 for _, time, _ in options]
    scale = traded.time.scale(times)
    layers = [
        sample([each for each in options if (each[0] in workloads) is wanted], MAX_MARKS) for wanted in (False, True)
    ]
    others, best = (
        [
            _mark(sweep, number, series)
            | {"Time": traded.write_time(time), "Cost": traded.write_cost(cost)}
            | {"time": (time or 0) * scale.factor, "cost": cost, "workload": workloads.get(number)}
            for number, time, cost in layer
        ]
        for layer in layers
    )
    costs = [cost or 0 for _, _, cost in options]
    place = {
        "x": alt.X("time:Q", **scale_and_axis([time * scale.factor for time in times], scale.title)),
        "y": alt.Y("cost:Q", **scale_and_axis(costs, traded.cost.scale(costs).title, money=True)),
    }
    marks = place | _series_channels(sweep, series) | {"tooltip": ["Point:N", "Inputs:N", "Time:N", "Cost:N"]}
    drawing = alt.layer(
        alt.Chart(rows(others)).mark_point(size=50, opacity=0.6).encode(**marks),
        alt.Chart(rows(best)).mark_line(color=INK, strokeWidth=1.25).encode(**place, detail="workload:N"),
        alt.Chart(rows(best)).mark_point(size=110, stroke=INK, strokeWidth=1).encode(**marks),
    )
    notes = [
        "The line joins the points that no other beats on both time and cost.",
        "Those near it may be as good in a real run.",
        "Only points that do the same work compete, so each workload has its own." if len(frontiers) > 1 else "",
        f"Of the {len(options):,} that fit and meet their target, {len(others + best):,} are drawn."
        if len(others + best) < len(options)
        else "",
    ]
    return Chart("The frontier", " ".join(filter(None, notes)), drawing, height=420)


def _figure_chart(sweep: Sweep, note: str) -> Chart | None:
    """The first figure that is not itself an input, against the numeric field with the most values."""
    numeric = [path for path, values in sweep.vary.items() if all(type(value) in (int, float) for value in values)]
    if not numeric:
        return None
    across = max(numeric, key=lambda path: len(sweep.vary[path]))
    series = _series_field(sweep, besides=across)
    numbers = sample(list(sweep.points.filter(error="").values_list("number", flat=True)), MAX_MARKS)
    points = list(sweep.points.filter(number__in=numbers))
    columns = words_for(sweep.kind).columns_for([point.figures for point in points])
    figure = next(each for each in columns if each != words_for(sweep.kind).gpus)
    marks: list[dict[str, Any]] = [
        _mark(sweep, point.number, series)
        | {"x": values_at(sweep.vary, point.number)[across], "y": value, "Result": figure.write(value)}
        for point in points
        if (value := point.figures.get(figure.name)) is not None and point.figures.get("fits") is not False
    ]
    if len(marks) < 2:
        return None
    scale = figure.scale(mark["y"] for mark in marks)
    marks = [mark | {"y": mark["y"] * scale.factor} for mark in marks]
    drawing = (
        alt.Chart(rows(marks))
        .mark_point(size=40)
        .encode(
            x=alt.X("x:Q", **scale_and_axis([mark["x"] for mark in marks], label(across))),
            y=alt.Y("y:Q", **scale_and_axis([mark["y"] for mark in marks], scale.title)),
            tooltip=["Point:N", "Inputs:N", "Result:N"],
            **_series_channels(sweep, series),
        )
    )
    description = f"{len(marks):,} of the sweep’s points.{note}"
    return Chart(f"{figure.label} against {mid_sentence(label(across))}", description, drawing, height=320)


def _mark(sweep: Sweep, number: int, series: str | None) -> dict[str, Any]:
    values = values_at(sweep.vary, number)
    return {
        "Point": number,
        "Inputs": values_in_words(values, sweep.entries),
        "series": series and _series_name(sweep, series, values[series]),
    }


def _series_field(sweep: Sweep, besides: str = "") -> str | None:
    """The field that colours the marks: one with few values, and by preference one whose values are names."""
    few = [path for path, values in sweep.vary.items() if 1 < len(values) <= MAX_SERIES and path != besides]
    return min(few, key=lambda path: not isinstance(sweep.vary[path][0], str | dict), default=None)


def _series_name(sweep: Sweep, path: str, value: object) -> str:
    is_a_name = isinstance(value, str | dict)
    return value_in_words(path, value, sweep.entries) if is_a_name else values_in_words({path: value}, sweep.entries)


def _series_channels(sweep: Sweep, series: str | None) -> dict[str, Any]:
    if series is None:
        return {"color": alt.value(SERIES[0])}
    order = alt.EncodingSortField("Point", op="min")
    legend = alt.Legend(title=None, columns=1, labelLimit=205)  # Names are long, and phones are narrow.
    return {
        "color": alt.Color("series:N", legend=legend, sort=order),
        "shape": alt.Shape("series:N", legend=legend, sort=order),
    }
