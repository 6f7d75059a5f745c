"""Figures as people read them, rounded to the three digits that the model can stand behind."""

import math
from collections.abc import Callable, Mapping

from costmodel.results import Range
from planner.presentation.summary import Row, Section

ABSENT = "–"


def number(value: float | None) -> str:
    if value is None:
        return ABSENT
    rounded = float(f"{value:.3g}")
    if rounded and not 1e-4 <= abs(rounded) < 1e9:
        return f"{rounded:.3g}".replace("e+", "e")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


def _scaled(value: float, base: int, units: list[str]) -> str:
    power = min(int(math.log(max(float(f"{value:.3g}"), 1), base) + 1e-9), len(units) - 1)
    return number(value / base**power) + units[power]


def count(value: float) -> str:
    return number(value) if value < 1e6 else _scaled(value, 1000, ["", "k", "M", "B", "T"])


def size(value_bytes: float) -> str:
    return _scaled(value_bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB"])


def usd(value: float | None) -> str:
    if value is None:
        return "no price"
    return f"${value:.2f}" if 0.1 <= value < 100 else f"${count(value)}"


def days(value: float) -> str:
    amount, unit = next(
        (value * per_day, unit)
        for unit, per_day, least in (("day", 1, 2), ("hour", 24, 2), ("minute", 1440, 2), ("second", 86400, 0))
        if value * per_day >= least
    )
    return f"{number(amount)} {unit}s"


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < abs(share) < 0.1 else f"{share:.0%}"


def in_unit(unit: str) -> Callable[[float | None], str]:
    return lambda value: ABSENT if value is None else f"{number(value)} {unit}"


def gpus(number_of: int, name: str) -> str:
    return f"{number_of:,} × {name}"


def span(ranges: Mapping[str, Range], name: str, write: Callable[[float], str] = number) -> str:
    return f"{write(ranges[name]['low'])} to {write(ranges[name]['high'])}" if name in ranges else ""


def breakdown(title: str, unit: str, parts: Mapping[str, float], labels: Mapping[str, str]) -> Section:
    """Parts with their shares and their total. Those too small to matter are left out."""
    total = sum(parts.values())
    rows = [
        Row([labels[name], number(part), percent(part / total)], share=min(max(part / total, 0), 1))
        for name, part in parts.items()
        if abs(part) >= 0.0005 * total
    ]
    return Section(title, ["", unit, "Share"], [*rows, Row(["Total", number(total), ""], marked=True)])
