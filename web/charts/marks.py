"""Axes and annotations that several charts use.

An annotation is a list of layers, since Altair copies nested layers again at every depth. Channels are objects like
`alt.X("days:Q")`, since it reads its whole schema for each one that is given as a bare string.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import altair as alt

from web.charts.chart import rows
from web.charts.theme import CARD, INK, MUTED, SERIES

DASHED = [4, 3]
MAX_TICKS = 24
LABEL_PX = 50
CHOSEN = SERIES[1]
# Vega writes a billion as G, where money and counts have B.
_SHORT = "abs(datum.value) < 1e4 ? format(datum.value, ',~r') : replace(format(datum.value, '~s'), 'G', 'B')"
_WITH_CENTS = f"datum.value >= 0.1 && datum.value % 1 ? format(datum.value, '.2f') : ({_SHORT})"


def short_axis(title: str, *, in_usd: bool = False, values: Iterable[float] | None = None) -> alt.Axis:
    """An axis with short labels, like 0.5, 2,048, 20k and 1.5B."""
    ticks: Any = alt.Undefined if values is None else list(values)
    label = f"'$' + ({_WITH_CENTS})" if in_usd else _SHORT
    return alt.Axis(title=title, labelExpr=label, values=ticks, tickCount=MAX_TICKS if values else 5)


def bar_scale(longest: float) -> alt.Scale:
    """A scale from zero that leaves room for a label beyond the longest bar at any width."""
    return alt.Scale(domain=[0, longest or 1], range=[0, alt.ExprRef(f"width - {LABEL_PX}")], nice=False)


def labelled(marks: alt.Chart, field: str = "label", **options: Any) -> list[alt.Chart]:
    """Text over a halo, so that it can be read where it crosses a line."""
    halo = marks.mark_text(stroke=CARD, strokeWidth=4, strokeJoin="round", **options)
    return [text.encode(text=alt.Text(f"{field}:N")) for text in (halo, marks.mark_text(**options))]


def powers(base: int, values: Iterable[float]) -> list[float]:
    """Ticks for a logarithmic axis over these values."""
    known = list(values)
    return [float(base) ** power for power in range(-40, 80) if min(known) <= float(base) ** power <= max(known)]


def log_x(field: str, title: str, values: Iterable[float]) -> alt.X:
    """A base-2 logarithmic x axis, for counts that double, such as GPUs and batches."""
    axis = alt.Axis(title=title, format=",~f", values=powers(2, values), tickCount=MAX_TICKS)
    return alt.X(f"{field}:Q", scale=alt.Scale(type="log", base=2, nice=False, padding=12), axis=axis)


def tooltip(*columns: str) -> list[alt.Tooltip]:
    """A tooltip of columns that already hold formatted text."""
    return [alt.Tooltip(field=column, type="nominal") for column in columns]


def vertical_rule(field: str, value: float, label: str, *, line: int = 0, before: bool = True) -> list[alt.Chart]:
    """A dashed vertical rule with its label. `line` moves the label down, and `before` puts it on the left."""
    base = alt.Chart(rows([{field: value, "label": label}])).encode(x=alt.X(f"{field}:Q"))
    text = labelled(
        base, align="right" if before else "left", baseline="top", dx=-5 if before else 5, y=2 + 14 * line, color=MUTED
    )
    return [base.mark_rule(strokeDash=DASHED, color=MUTED), *text]


def chosen(row: Mapping[str, Any], x: str, y: str, label: str = "This plan", *, below: bool = False) -> list[alt.Chart]:
    """Marks the chosen point with a labelled diamond, so that colour alone does not mark it."""
    base = alt.Chart(rows([{**row, "label": label}])).encode(x=alt.X(f"{x}:Q"), y=alt.Y(f"{y}:Q"))
    diamond = base.mark_point(shape="diamond", size=190, color=CHOSEN, stroke=CARD, strokeWidth=1.5)
    return [diamond, *labelled(base, dy=17 if below else -16, fontWeight=600, color=INK)]


def horizontal_rule(field: str, value: float, label: str) -> list[alt.Chart]:
    """A dashed horizontal rule, with its label at the right."""
    base = alt.Chart(rows([{field: value, "label": label}])).encode(y=alt.Y(f"{field}:Q"))
    text = labelled(base, align="right", x="width", dy=-8, color=MUTED)
    return [base.mark_rule(strokeDash=DASHED, color=MUTED), *text]
