"""The charts of one matmul."""

from itertools import pairwise
from typing import Any

import altair as alt

from costmodel.catalog import Catalog
from costmodel.catalog.resolve import resolve_hardware
from costmodel.core.constants import builtin_constants
from costmodel.core.units import MICRO, TERA
from costmodel.hardware.device import Device, Roof
from costmodel.kinds.matmul import Edge, MatmulResult, MatmulSpec, device_of, matmul_of, wave_staircase
from planner.presentation.kinds.matmul import EDGES, edge_that_matters, tile_of
from planner.presentation.summary import Row, Section
from planner.presentation.words import number, us, whole
from web.charts.chart import Chart, rows
from web.charts.marks import chosen, short_axis, tooltip
from web.charts.roofline import roof_lines


def matmul_charts(spec: MatmulSpec, result: MatmulResult, catalog: Catalog) -> list[Chart]:
    """The staircase along the edge that matters, the one along the other edge, and the roofline."""
    device = device_of(spec, resolve_hardware(spec.hardware, catalog), builtin_constants())
    edges: list[Edge] = ["m", "n"] if edge_that_matters(result) == "m" else ["n", "m"]
    stairs = [_staircase(spec, result, edge, device) for edge in edges]
    return [*stairs, _roofline(result, Roof.of(device, spec.precision))]


def _roofline(result: MatmulResult, roof: Roof) -> Chart:
    intensity, expected = result["intensity"], result["flops_per_gpu"] / (result["time_us"] * MICRO)
    measured = (result["achieved_tflops"] or 0) * TERA
    is_slower = 0 < measured < expected
    layers = roof_lines(roof, [intensity], [expected, measured or expected])
    layers += chosen({"x": intensity, "y": expected / TERA}, "x", "y", "Expected", below=not is_slower)
    if measured:
        mark = alt.Chart(rows([{"x": intensity, "y": measured / TERA}])).encode(x=alt.X("x:Q"), y=alt.Y("y:Q"))
        layers += [mark.mark_point(size=70), mark.mark_text(text="Measured", dy=14 if is_slower else -12)]
    description = (
        f"At {number(intensity)} FLOPs a byte the roof is {number(roof.at(intensity) / TERA)} TFLOP/s, "
        f"and {number(expected / TERA)} are expected."
    )
    return Chart("Roofline", description, alt.layer(*layers), height=280)


def _staircase(spec: MatmulSpec, result: MatmulResult, edge: Edge, device: Device) -> Chart:
    noun = f"{EDGES[edge].capitalize()}s"
    columns = [noun, "Tiles", "Waves", "Time"]
    points: list[dict[str, Any]] = [
        {"size": stair.size, "us": stair.time_s / MICRO}
        | dict(
            zip(columns, [*map(whole, (stair.size, stair.tiles, stair.waves)), us(stair.time_s / MICRO)], strict=True)
        )
        for stair in wave_staircase(matmul_of(spec), edge, device)
    ]
    own = next(point for point in points if point["size"] == result[edge])
    across = alt.Scale(zero=False, nice=False, padding=12)
    base = alt.Chart(rows(points)).encode(
        x=alt.X("size:Q", axis=alt.Axis(title=f"{noun}, {edge}", format=",~f"), scale=across),
        y=alt.Y("us:Q", axis=short_axis("µs"), scale=alt.Scale(zero=False)),
    )
    hover = base.mark_point(opacity=0, size=150).encode(tooltip=tooltip(*columns))
    # The last size before each further wave.
    ends = [point for point, after in pairwise(points) if after["Waves"] != point["Waves"]]
    title = f"Wave quantization along {edge}"
    table = Section(title, columns, [Row([point[column] for column in columns]) for point in ends])
    description = (
        f"One GPU's kernel with more and fewer {noun.lower()}, held to tiles of {tile_of(result)} in waves of "
        f"{device.compute_units}. Each tall step is an extra wave."
    )
    drawing = alt.layer(base.mark_line(), hover, *chosen(own, "size", "us", "This shape"))
    return Chart(title, description, drawing, table if ends else None, height=280)
