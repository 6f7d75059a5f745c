"""Charts: built with Altair here, and drawn in the browser by `static/web/charts.js`."""

from web.charts.chart import Chart, rows
from web.charts.theme import BAD, CARD, GOOD, INK, LINE, MUTED, SERIES, WARN

__all__ = ["BAD", "CARD", "GOOD", "INK", "LINE", "MUTED", "SERIES", "WARN", "Chart", "rows"]
