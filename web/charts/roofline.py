"""The roofline: FLOP/s against FLOPs a byte, both logarithmic."""

from collections.abc import Sequence
from typing import Any

import altair as alt

from costmodel.core.units import TERA
from costmodel.hardware.device import Roof
from costmodel.models.roofline import OperatorPoint
from costmodel.models.work import Phase
from planner.presentation.summary import Row, Section
from planner.presentation.words import number, percent
from web.charts.chart import Chart, rows
from web.charts.marks import DASHED, powers, short_axis, tooltip
from web.charts.theme import INK, MUTED, SERIES

SHAPES = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross")
COLUMNS = ("FLOPs a byte", "TFLOP/s", "Share of time")
PASSES = {Phase.TRAINING: "forward", Phase.PREFILL: "prefill", Phase.DECODE: "decode"}


def roof_lines(roof: Roof, intensities: Sequence[float], rates: Sequence[float]) -> list[alt.Chart]:
    """The roof, wide and tall enough for points at these FLOPs a byte and FLOP/s. They need fields `x` and `y`."""
    across = [min(*intensities, roof.ridge_point / 10) / 2, max(*intensities, roof.ridge_point * 5) * 2]
    up = [min(*rates, roof.at(across[0])) / TERA / 1.3, max(*rates, roof.flops_per_s) / TERA * 2.2]
    x = alt.X(
        "x:Q",
        scale=alt.Scale(type="log", domain=across, nice=False),
        axis=short_axis("FLOPs a byte", values=powers(10, across)),
    )
    y = alt.Y(
        "y:Q", scale=alt.Scale(type="log", domain=up, nice=False), axis=short_axis("TFLOP/s", values=powers(10, up))
    )
    corners = [{"x": at, "y": roof.at(at) / TERA} for at in (across[0], roof.ridge_point, across[1])]
    ridge = alt.Chart(rows([corners[1] | {"floor": up[0], "label": f"Ridge point {number(roof.ridge_point)}"}]))
    peak = alt.Chart(rows([corners[2] | {"label": f"Peak {number(roof.flops_per_s / TERA)}"}]))
    return [
        alt.Chart(rows(corners)).mark_line(color=INK, strokeWidth=1.5).encode(x=x, y=y),
        ridge.mark_rule(strokeDash=DASHED, color=MUTED).encode(x=x, y=y, y2=alt.Y2("floor:Q")),
        ridge.mark_text(align="right", dx=-5, dy=-8, color=MUTED).encode(
            x=x, y=alt.Y("floor:Q"), text=alt.Text("label:N")
        ),
        peak.mark_text(align="right", dy=-8, color=MUTED).encode(x=x, y=y, text=alt.Text("label:N")),
    ]


def operators_chart(roof: Roof, points: Sequence[OperatorPoint], subject: str) -> Chart:
    """The operators that take most time, on the roofline. The table lists them all, and decode marks are hollow."""
    longest_first = sorted(points, key=lambda point: -point.time_share)
    names = list(dict.fromkeys(point.name for point in longest_first))[: len(SHAPES)]
    drawn = [point for point in points if point.name in names]
    labels = [_label(name) for name in names]
    encoding: dict[str, Any] = {
        "x": alt.X("x:Q"),
        "y": alt.Y("y:Q"),
        "color": alt.Color("Operator:N", title=None, scale=alt.Scale(domain=labels, range=SERIES)),
        "shape": alt.Shape("Operator:N", title=None, scale=alt.Scale(domain=labels, range=SHAPES)),
        "tooltip": tooltip("Operator", "Pass", *COLUMNS),
    }
    layers = roof_lines(roof, [point.intensity for point in drawn], [point.flops_per_s for point in drawn])
    for phase in dict.fromkeys(point.phase for point in drawn):
        marks = alt.Chart(rows(_row(point) for point in drawn if point.phase == phase))
        layers.append(marks.mark_point(size=85, filled=phase is not Phase.DECODE, opacity=0.9).encode(**encoding))
    title = "Operators on the roofline"
    table = [Row([f"{_label(point.name)}, {PASSES[point.phase]}", *_figures(point)]) for point in points]
    description = f"{subject} Left of the ridge point, an operator waits for memory."
    return Chart(title, description, alt.layer(*layers), Section(title, ["", *COLUMNS], table), height=300)


def _label(name: str) -> str:
    first, *rest = (word.upper() if word in ("mlp", "qkv", "kv") else word for word in name.split())
    return " ".join([first[0].upper() + first[1:], *rest])


def _figures(point: OperatorPoint) -> list[str]:
    return [number(point.intensity), number(point.flops_per_s / TERA), percent(point.time_share)]


def _row(point: OperatorPoint) -> dict[str, object]:
    place = {
        "x": point.intensity,
        "y": point.flops_per_s / TERA,
        "Operator": _label(point.name),
        "Pass": PASSES[point.phase],
    }
    return place | dict(zip(COLUMNS, _figures(point), strict=True))
