"""How charts look. Colours are the stylesheet's variables, so they follow light, dark and print."""

from typing import Any

SERIES = [f"var(--series-{place})" for place in range(1, 9)]
INK, MUTED, LINE, CARD = "var(--text)", "var(--muted)", "var(--line)", "var(--card)"
GOOD, WARN, BAD = "var(--good)", "var(--warn)", "var(--bad)"

_GUIDE = {
    "labelColor": MUTED,
    "labelFontSize": 11,
    "titleColor": MUTED,
    "titleFontSize": 12,
    "titleFontWeight": 500,
}
THEME: dict[str, Any] = {
    "aria": False,  # The figure has one text alternative, in place of a label on every mark.
    "background": "transparent",
    "padding": 4,
    "view": {"stroke": None},
    "axis": _GUIDE | {"domainColor": "var(--edge)", "gridColor": LINE, "tickColor": LINE, "titlePadding": 8},
    "axisQuantitative": {"tickCount": 5, "labelOverlap": "greedy", "labelSeparation": 6},
    "axisX": {"labelAngle": 0},
    "axisY": {"domain": False, "ticks": False, "labelPadding": 6},
    "legend": _GUIDE | {"orient": "top", "labelFontSize": 12, "labelLimit": 130, "offset": 10, "columnPadding": 14},
    "header": _GUIDE,
    "title": {"color": INK},
    "range": {"category": SERIES},
    "mark": {"color": SERIES[0]},
    "line": {"strokeWidth": 2},
    "point": {"filled": True, "size": 55, "opacity": 1},
    "rule": {"color": MUTED},
    "text": {"color": INK, "fontSize": 11},
}
