"""The charts of the chain, precision and hardware pages."""

import math
from collections.abc import Mapping, Sequence

import altair as alt

from costmodel.kinds.chain import ChainResult
from costmodel.kinds.precision import PrecisionResult
from planner.presentation.words import count, usd
from web.charts.chart import Chart, rows
from web.charts.marks import CHOSEN, bar_scale, labelled, short_axis
from web.charts.theme import INK, SERIES

CHEAPEST = 10
MAX_VALUES = 200


def chain_chart(chain: ChainResult) -> Chart:
    orders = [("Best", chain["best_multiplications"]), ("Worst", chain["worst_multiplications"])]
    drawing = _bars([(name, float(total), count(total)) for name, total in orders], short_axis("Multiplications"))
    return Chart("The best order against the worst", "Every order gives the same matrix, at its own cost.", drawing)


def cheapest_chart(title: str, description: str, usd_by_name: Sequence[tuple[str, float]]) -> Chart:
    cheapest = sorted(usd_by_name, key=lambda pair: pair[1])[:CHEAPEST]
    bars = [(name, price, usd(price)) for name, price in cheapest]
    return Chart(title, description, _bars(bars, short_axis("Dollars", in_usd=True)))


def formats_chart(results: list[PrecisionResult], own: PrecisionResult) -> Chart:
    """The range of each number format. It is drawn in powers of ten, since the formats span 80 of them."""
    spans = [_span(result) for result in results]
    sizes = sorted({round(math.log10(abs(value)), 1) for value in own["values"] if value})
    y = alt.Y("format:N", sort=None, axis=alt.Axis(title=None, labelFontSize=12, labelColor=INK))
    x = alt.X("least:Q", axis=alt.Axis(title="Magnitude", labelExpr="datum.value ? '1e' + datum.value : '1'"))
    base = alt.Chart(rows(spans)).encode(y=y)
    layers = [
        base.mark_bar(height=5, color=SERIES[7]).encode(x=x, x2=alt.X2("normal:Q")),
        base.mark_bar(height=14, cornerRadius=2).encode(x=alt.X("normal:Q"), x2=alt.X2("most:Q")),
        alt.Chart(rows({"size": size} for size in sizes[:: len(sizes) // MAX_VALUES + 1]))
        .mark_rule(color=CHOSEN)
        .encode(x=alt.X("size:Q")),
    ]
    description = "Thick bars are normal numbers, and thin ones subnormal. The upright lines are your values."
    return Chart("What each format can hold", description, alt.LayerChart(layer=layers, height=28 * len(spans)))


def _span(result: PrecisionResult) -> Mapping[str, object]:
    limits = {"least": result["smallest_subnormal"], "normal": result["smallest_normal"], "most": result["largest"]}
    return {"format": result["precision"], **{name: math.log10(limit) for name, limit in limits.items()}}


def _bars(bars: list[tuple[str, float, str]], axis: alt.Axis) -> alt.LayerChart:
    """A horizontal bar chart. Each bar is a name, a length and a label for that length."""
    scale = bar_scale(max((length for _, length, _ in bars), default=0))
    base = alt.Chart(rows({"name": name, "length": length, "label": label} for name, length, label in bars)).encode(
        x=alt.X("length:Q", axis=axis, scale=scale, stack=None),
        y=alt.Y("name:N", sort=None, axis=alt.Axis(title=None, labelLimit=170, labelFontSize=12, labelColor=INK)),
    )
    layers = [base.mark_bar(height=14, cornerRadius=2), *labelled(base, align="left", dx=5)]
    return alt.LayerChart(layer=layers, height=24 * len(bars) + 20)
