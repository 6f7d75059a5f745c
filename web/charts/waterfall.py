"""A waterfall chart: parts that add up to a total, each starting where the one before it ends."""

from collections.abc import Mapping

import altair as alt

from costmodel.core.results import Range
from planner.presentation.words import number, significant_parts
from web.charts.chart import rows
from web.charts.marks import CHOSEN, DASHED, bar_scale, labelled, short_axis, tooltip
from web.charts.theme import INK, MUTED, SERIES

ROW_PX = 23


def waterfall(
    parts: Mapping[str, float],
    labels: Mapping[str, str],
    unit: str,
    *,
    factor: float = 1,
    total_label: str = "Total",
    span: Range | None = None,
    against: tuple[str, float] | None = None,
    least_rows: int = 7,
) -> alt.LayerChart:
    """Draws the parts and their total.

    `span` is drawn as whiskers on the total, and `against` as a labelled rule. It is at least `least_rows` tall.
    All figures are multiplied by `factor`, which puts them in the unit.
    """
    parts = {name: part * factor for name, part in parts.items()}
    span = span and {"low": span["low"] * factor, "high": span["high"] * factor}
    against = against and (against[0], against[1] * factor)
    bars: list[dict[str, str | float]] = []
    reached = 0.0
    for name, part in significant_parts(parts).items():
        sign = "" if not bars else "+" if part > 0 else "−"
        bars.append(_bar(labels[name], reached, reached + part, sign + number(abs(part)), SERIES[0]))
        reached += part
    total = sum(parts.values())
    if span:  # A figure beyond the whiskers would be read as their end.
        total_label = f"{total_label}: {number(total)}"
        bars.append(_bar(total_label, 0, total, f"to {number(span['high'])}", CHOSEN) | {"right": span["high"]})
    else:
        bars.append(_bar(total_label, 0, total, number(total), CHOSEN))

    furthest = max(*(float(bar["right"]) for bar in bars), against[1] if against else 0)
    x = alt.X("start:Q", axis=short_axis(unit), scale=bar_scale(furthest))
    y = alt.Y("Part:N", sort=None, axis=alt.Axis(title=None, labelLimit=170, labelFontSize=12, labelColor=INK))
    base = alt.Chart(rows(bars)).encode(y=y, tooltip=tooltip("Part", "Amount"))
    layers: list[alt.Chart] = [
        base.mark_bar(height=14, cornerRadius=2).encode(
            x=x, x2=alt.X2("end:Q"), color=alt.Color("colour:N", scale=None)
        ),
        *labelled(base.encode(x=alt.X("right:Q")), "Amount", align="left", dx=5),
    ]
    if span:
        whiskers = alt.Chart(rows([{"Part": total_label, **span}])).encode(y=y)
        layers.append(whiskers.mark_rule(color=INK, strokeWidth=1.5).encode(x=alt.X("low:Q"), x2=alt.X2("high:Q")))
        layers += [
            whiskers.mark_tick(color=INK, size=8, opacity=1).encode(x=alt.X(f"{end}:Q")) for end in ("low", "high")
        ]
    if against:
        rule = alt.Chart(rows([{"label": against[0], "at": against[1]}])).encode(x=alt.X("at:Q"))
        align = "right" if against[1] > furthest / 2 else "left"
        layers.insert(0, rule.mark_rule(strokeDash=DASHED, color=MUTED))
        layers += labelled(rule, y=-8, align=align, color=MUTED)
    return alt.LayerChart(layer=layers, height=ROW_PX * max(len(bars), least_rows))


def _bar(label: str, start: float, end: float, amount: str, colour: str) -> dict[str, str | float]:
    return {"Part": label, "start": start, "end": end, "right": max(start, end), "Amount": amount, "colour": colour}
