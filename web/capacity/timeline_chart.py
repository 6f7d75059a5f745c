"""Draws a timeline as stacked steps under a line for the pool's size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final, NamedTuple

import altair as alt
import numpy as np

from costmodel.core.units import DAY_S
from planner.capacity.levels import Floats, Level
from planner.capacity.terms import moment
from planner.core.moments import now, written
from web.charts import INK, MUTED, SERIES, rows


class Band(NamedTuple):
    label: str
    colour: str
    is_booked: bool = True
    """False for GPUs that are only requested, which are drawn pale inside a dashed outline."""


TEAM_COLOURS, OTHER_TEAMS = SERIES[:6], Band("Other teams", SERIES[7])
WAITING = Band("Waiting", "var(--waiting)", is_booked=False)
THIS = Band("This request", "var(--this-request)", is_booked=False)
PROPOSED = THIS._replace(label="Proposed")

STEPS: Final = "step-after"
HEADROOM = 1.12
"""The top of the y axis over the highest line, which leaves room for the labels."""


@dataclass(frozen=True)
class Steps:
    """A timeline sampled for drawing: each series holds the GPUs from one bound until the next."""

    bounds_s: Floats
    bands: dict[Band, Floats]
    size: Floats
    booked: Floats
    asked: Floats

    def records(self) -> list[dict[str, Any]]:
        figures = zip(self.bounds_s, self.bounds_s[1:], self.size, self.booked, self.asked, strict=False)
        return [
            {"time": 1000 * start_s, "until": 1000 * end_s}
            | {"From": written(moment(start_s)), "To": written(moment(end_s))}
            | {"Size": size, "Booked": booked, "Asked for": asked, "Free": max(size - booked, 0)}
            for start_s, end_s, size, booked, asked in figures
        ]


def time_axis(length_s: float) -> alt.X:
    labels = "%-d %b" if length_s < 366 * DAY_S else "%b %Y"
    axis = alt.Axis(format=labels, grid=False, tickCount=7, labelOverlap=True, labelSeparation=10)
    return alt.X("time:T", title=None, scale=alt.Scale(type="utc"), axis=axis)


def draw_timeline(steps: Steps, used: Sequence[Level] = ()) -> alt.LayerChart:
    start_s, end_s = steps.bounds_s[0], steps.bounds_s[-1]
    most = max(steps.size.max(), (steps.booked + steps.asked).max(), *(run.gpus.max() for run in used), 1)
    time = time_axis(end_s - start_s)
    gpus = alt.Y("gpus:Q", title="GPUs", stack=None, scale=alt.Scale(domain=[0, HEADROOM * most], nice=False))

    def placed(points: list[dict[str, Any]]) -> alt.Chart:
        return alt.Chart(rows(points)).encode(time, gpus)

    areas, outlines = _stacked(steps)
    scale = alt.Scale(domain=[band.label for band in steps.bands], range=[band.colour for band in steps.bands])
    legend = alt.Legend(symbolType="square", symbolStrokeColor=MUTED, symbolStrokeWidth=0.5, rowPadding=4)
    colour = alt.Color("name:N", title=None, scale=scale, legend=legend)
    dashed = placed(outlines).mark_line(interpolate=STEPS, color=MUTED, strokeWidth=1, strokeDash=[3, 3])
    size_label = placed([{"time": 1000 * end_s, "gpus": steps.size[-1]}])
    layers = [
        *([placed(areas).mark_area(interpolate=STEPS, opacity=0.8).encode(colour, y2="floor:Q")] if areas else []),
        *([dashed.encode(detail="name:N", order="place:Q")] if outlines else []),
        placed(_points(steps.bounds_s, gpus=steps.size)).mark_line(interpolate=STEPS, color=INK, strokeWidth=1.5),
        size_label.mark_text(text="Pool size", align="right", dy=-8, fontWeight=600),
    ]
    if used:
        runs = enumerate(_points(run.edges_s[1:], gpus=run.gpus[1:-1]) for run in used)
        line = placed([point | {"run": number} for number, points in runs for point in points]).encode(detail="run:N")
        layers.append(line.mark_line(interpolate=STEPS, color=INK, strokeWidth=1.5, strokeDash=[2, 2]))
    if start_s < now().timestamp() < end_s:
        today = alt.Chart(rows([{"time": 1000 * now().timestamp()}])).encode(time)
        layers += [today.mark_rule(color=MUTED), today.mark_text(text="Now", color=MUTED, align="left", dx=4, y=5)]
    figures = [alt.Tooltip(f"{name}:Q", format=",") for name in ("Size", "Booked", "Asked for", "Free")]
    hover = alt.Chart(rows(steps.records())).mark_rect(opacity=0)
    return alt.LayerChart(layer=[*layers, hover.encode(time, x2="until:T", tooltip=["From:N", "To:N", *figures])])


def _stacked(steps: Steps) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The points of every band, each on top of the last, and of the outlines of those that are only asked for."""
    floor, areas, outlines = np.zeros_like(steps.size), [], []
    for band, gpus in steps.bands.items():
        top = floor + gpus
        areas += [point | {"name": band.label} for point in _points(steps.bounds_s, gpus=top, floor=floor)]
        if not band.is_booked:
            outlines += _outline(steps.bounds_s, band.label, floor, top)
        floor = top
    return areas, outlines


def _outline(bounds_s: Floats, name: str, floor: Floats, top: Floats) -> list[dict[str, Any]]:
    """The points of a band's outline: up, along the top and down again, for each stretch in which it has GPUs."""
    turns = np.flatnonzero(np.diff(np.concatenate([[False], top > floor, [False]])))
    points = []
    for first, last in zip(turns[::2], turns[1::2], strict=True):
        times_s = [bounds_s[first], *bounds_s[first : last + 1]]
        heights = [floor[first], *top[first:last], floor[last - 1]]
        points += [
            {"name": f"{name} {first}", "place": place, "time": 1000 * time_s, "gpus": gpus}
            for place, (time_s, gpus) in enumerate(zip(times_s, heights, strict=True))
        ]
    return points


def _points(bounds_s: Floats, **series: Floats) -> list[dict[str, Any]]:
    """The chart's points for these step series. The last step is repeated at its end, so that it is drawn."""
    return [
        {"time": 1000 * time_s} | {key: gpus[min(step, len(gpus) - 1)] for key, gpus in series.items()}
        for step, time_s in enumerate(bounds_s)
    ]
