"""Axes for charts whose figures may span a few percent or several powers of ten."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

import altair as alt

LOG_SPAN = 20
DECADES_WITH_STEPS = 3


def scale_and_axis(values: Sequence[float], title: str, *, money: bool = False) -> dict[str, Any]:
    """The title, the scale and the axis of a channel that shows these values."""
    least, most = min(values), max(values)
    axis = _dollars(least) if money else {}
    is_bunched_low = statistics.median(values) < most / 4
    if least <= 0 or most / least <= LOG_SPAN or not is_bunched_low:
        return {"title": title, "scale": alt.Scale(zero=False, nice=False, padding=16), "axis": alt.Axis(**axis)}
    powers = range(math.floor(math.log10(least)), math.ceil(math.log10(most)) + 1)
    steps = (1, 2, 5) if math.log10(most / least) <= DECADES_WITH_STEPS else (1,)
    ticks = [step * 10.0**power for power in powers for step in steps]
    labels: dict[str, Any] = {"format": ",~r" if most < 1e7 else "~s"} | axis
    return {
        "title": title,
        "scale": alt.Scale(type="log", nice=False, padding=16),
        "axis": alt.Axis(values=ticks, tickCount=100, **labels),
    }


def _dollars(least: float) -> dict[str, Any]:
    if least >= 100:
        return {"format": "$~s", "labelExpr": "replace(datum.label, 'G', 'B')"}
    return {"format": "$,.2f" if least >= 0.1 else "$,.2~r"}
