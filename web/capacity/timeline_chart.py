"""Draws a timeline as stacked steps under a line for the pool's size."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import altair as alt
import numpy as np

from planner.capacity.levels import Floats, Level
from planner.capacity.terms import moment
from planner.moments import now, written
from web.charts import INK, MUTED, SERIES, rows


class Band(NamedTuple):
    label: str
    colour: str
    is_booked: bool = True
    """What is only asked for is pale, inside a dashed outline."""


TEAM_COLOURS, OTHER_TEAMS = SERIES[:7], Band("Other teams", SERIES[7])
WAITING = Band("Waiting", "var(--waiting)", is_booked=False)
THIS = Band("This request", "var(--this-request)", is_booked=False)

TIME = alt.X(
    "time:T",
    title=None,
    scale=alt.Scale(type="utc"),
    axis=alt.Axis(format="%-d %b", grid=False, tickCount=7, labelOverlap=True, labelSeparation=10),
)
GPUS = alt.Y("gpus:Q", title="GPUs", stack=None)


@dataclass(frozen=True)
class Steps:
    """GPUs from each bound until the next."""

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


def draw_timeline(steps: Steps, used: Level | None = None) -> alt.LayerChart:
    layers = [*_bands(steps), _line(steps.bounds_s, steps.size, "Pool size", steps.bounds_s[0])]
    if used is not None and len(used.edges_s) > 2:
        layers.append(_line(used.edges_s[1:], used.gpus[1:-1], "Used", used.edges_s[1]))
    if steps.bounds_s[0] < now().timestamp() < steps.bounds_s[-1]:
        today = alt.Chart(rows([{"time": 1000 * now().timestamp()}])).encode(TIME)
        layers += [today.mark_rule(color=MUTED), today.mark_text(text="Now", color=MUTED, y=-7)]
    figures = [alt.Tooltip(f"{name}:Q", format=",") for name in ("Size", "Booked", "Asked for", "Free")]
    hover = alt.Chart(rows(steps.records())).mark_rect(opacity=0)
    return alt.LayerChart(layer=[*layers, hover.encode(TIME, x2="until:T", tooltip=["From:N", "To:N", *figures])])


def _bands(steps: Steps) -> list[alt.Chart]:
    floor, areas, outlines = np.zeros_like(steps.size), [], []
    for band, gpus in steps.bands.items():
        top = floor + gpus
        areas += _points(steps.bounds_s, band.label, gpus=top, floor=floor)
        if not band.is_booked:
            outlines += _outline(steps.bounds_s, band.label, floor, top)
        floor = top
    if not areas:
        return []
    scale = alt.Scale(domain=[band.label for band in steps.bands], range=[band.colour for band in steps.bands])
    colour = alt.Color("name:N", title=None, scale=scale, legend=alt.Legend(symbolType="square"))
    filled = alt.Chart(rows(areas)).mark_area(interpolate="step-after", opacity=0.8)
    dashed = alt.Chart(rows(outlines)).mark_line(
        interpolate="step-after", color=MUTED, strokeWidth=1, strokeDash=[3, 3]
    )
    layers = [filled.encode(TIME, GPUS, colour, y2="floor:Q")]
    return [*layers, dashed.encode(TIME, GPUS, detail="name:N", order="place:Q")] if outlines else layers


def _outline(bounds_s: Floats, name: str, floor: Floats, top: Floats) -> list[dict[str, Any]]:
    """Up the side, along the top and down again, for each stretch in which the band has any GPUs."""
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


def _line(bounds_s: Floats, gpus: Floats, name: str, label_s: float) -> alt.LayerChart:
    line = alt.Chart(rows(_points(bounds_s, name, gpus=gpus))).encode(TIME, GPUS)
    label = alt.Chart(rows([{"time": 1000 * label_s, "gpus": gpus[0]}])).encode(TIME, GPUS)
    dash = [1, 0] if name == "Pool size" else [2, 2]
    return alt.LayerChart(
        layer=[
            line.mark_line(interpolate="step-after", color=INK, strokeWidth=1.5, strokeDash=dash),
            label.mark_text(text=name, align="left", dx=4, dy=-8, fontWeight=600),
        ]
    )


def _points(bounds_s: Floats, name: str, **series: Floats) -> list[dict[str, Any]]:
    """The last step is repeated at its end, so that it is drawn."""
    return [
        {"name": name, "time": 1000 * time_s} | {key: gpus[min(step, len(gpus) - 1)] for key, gpus in series.items()}
        for step, time_s in enumerate(bounds_s)
    ]
