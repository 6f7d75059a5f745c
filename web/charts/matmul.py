"""The charts of one matmul."""

from itertools import pairwise

import altair as alt

from costmodel.catalog import Catalog
from costmodel.catalog.resolve import resolve_hardware
from costmodel.core.constants import builtin_constants
from costmodel.core.units import MICRO, TERA
from costmodel.hardware.device import Device, Kernels, Roof
from costmodel.kinds.matmul import MatmulResult, MatmulSpec, matmul_of, wave_staircase
from planner.presentation.summary import Row, Section
from planner.presentation.words import number, whole
from web.charts.chart import Chart, rows
from web.charts.marks import chosen, short_axis, tooltip
from web.charts.roofline import roof_lines


def matmul_charts(spec: MatmulSpec, result: MatmulResult, catalog: Catalog) -> list[Chart]:
    device = Device(resolve_hardware(spec.hardware, catalog).sheet, builtin_constants(), Kernels(sparse=spec.sparse))
    return [_roofline(result, Roof.of(device, spec.precision)), _staircase(spec, result, device)]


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


def _staircase(spec: MatmulSpec, result: MatmulResult, device: Device) -> Chart:
    tile = (result["tile"][0], result["tile"][1])
    points = [
        {"m": s.m, "us": s.time_s / MICRO, "Rows": whole(s.m), "Waves": whole(s.waves), "µs": number(s.time_s / MICRO)}
        for s in wave_staircase(matmul_of(spec), tile, device)
    ]
    own, columns = next(point for point in points if point["m"] == spec.m), ["Rows", "Waves", "µs"]
    x = alt.X("m:Q", axis=alt.Axis(title="Rows, m", format=",~f"), scale=alt.Scale(zero=False, nice=False, padding=12))
    base = alt.Chart(rows(points)).encode(x=x, y=alt.Y("us:Q", axis=short_axis("µs"), scale=alt.Scale(zero=False)))
    hover = base.mark_point(opacity=0, size=150).encode(tooltip=tooltip(*columns))
    # The last size before each further wave.
    edges = [point for point, after in pairwise(points) if after["Waves"] != point["Waves"]]
    title = "Wave quantization"
    table = Section(title, columns, [Row([str(point[column]) for column in columns]) for point in edges])
    description = (
        f"One GPU's kernel, held to tiles of {tile[0]}×{tile[1]} in waves of {device.compute_units}. "
        "One tile too many costs a whole wave. A library that picks its own tile wins some of that back."
    )
    drawing = alt.layer(base.mark_line(), hover, *chosen(own, "m", "us", "This shape", below=True))
    return Chart(title, description, drawing, table if edges else None, height=280)
