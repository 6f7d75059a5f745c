"""Figures as people read them, rounded to the three digits that the model can stand behind."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from costmodel.catalog.job import RankedHardware
from costmodel.core import wording
from costmodel.core.results import Range
from planner.presentation.summary import Row, Section

ABSENT = "–"


def number(value: float | None) -> str:
    return ABSENT if value is None else wording.number(value)


def _or_absent(write: Callable[[float], str]) -> Callable[[float | None], str]:
    return lambda value: ABSENT if value is None else write(value)


# Each is given a time in the unit of its name, and writes it in the unit that suits it.
days = _or_absent(wording.days)
seconds = _or_absent(wording.seconds)
ms = _or_absent(wording.milliseconds)
us = _or_absent(wording.microseconds)


def whole(value: float) -> str:
    """An unrounded whole number, for what is counted exactly, such as GPUs."""
    return f"{value:,.0f}"


def count(value: float) -> str:
    rounded = abs(float(f"{value:.3g}"))
    scale, suffix = next(pair for pair in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1, "")) if max(rounded, 1) >= pair[0])
    return number(value / scale) + suffix


def size(value_bytes: float) -> str:
    power = min(max(int(value_bytes).bit_length() - 1, 0) // 10, 4)
    return f"{number(value_bytes / 1024**power)} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def usd(value: float | None) -> str:
    if value is None:
        return "no price"
    if value < 0:
        return f"−{usd(-value)}"
    return f"${value:.2f}" if 0.1 <= value < 100 else f"${count(value)}"


def exact_hours(gpu_hours: float) -> str:
    """GPU-hours from the ledger, which are no estimate: in full, and to the hundredth unless they are whole."""
    return f"{round(gpu_hours, 2) + 0:,.2f}".removesuffix(".00")


def exact_usd(value: float) -> str:
    """Dollars from the ledger, to the cent. Half a cent rounds up, as it does there."""
    return f"{'−' if value <= -0.005 else ''}${abs(value) + 1e-6:,.2f}"


def rate(usd_per_gpu_hour: float) -> str:
    """A price with all its digits, so that hours times it give the cost beside it."""
    return re.sub(r"0{1,6}$", "", f"${usd_per_gpu_hour:,.8f}")


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < abs(share) < 0.1 else f"{share:.0%}"


def in_unit(unit: str) -> Callable[[float | None], str]:
    return lambda value: ABSENT if value is None else f"{number(value)} {unit}"


def pool_split(prefill_gpus: int, all_gpus: int) -> str:
    return f"{prefill_gpus:,} for prefill and {all_gpus - prefill_gpus:,} for decode"


def gpus(number_of: int, name: str) -> str:
    return f"{number_of:,} × {name}"


def span(ranges: Mapping[str, Range], name: str, write: Callable[[float], str] = number) -> str:
    return f"{write(ranges[name]['low'])} to {write(ranges[name]['high'])}" if name in ranges else ""


def significant_parts(parts: Mapping[str, float]) -> dict[str, float]:
    """The parts that are at least 0.05% of the total."""
    total = sum(parts.values())
    return {name: part for name, part in parts.items() if abs(part) >= 0.0005 * total}


def breakdown(title: str, unit: str, parts: Mapping[str, float], labels: Mapping[str, str]) -> Section:
    """A table of parts, with their shares and their total."""
    total = sum(parts.values())
    rows = [
        Row([labels[name], number(part), percent(part / total)], share=min(max(part / total, 0), 1))
        for name, part in significant_parts(parts).items()
    ]
    return Section(title, ["", unit, "Share"], [*rows, Row(["Total", number(total), ""], marked=True)])


def ranking(ranked: list[RankedHardware], cost_heading: str) -> Section:
    rows = [
        Row(
            [
                f"{row['hardware']['name']}{'' if row['feasible'] else ' (falls short)'}",
                f"{row['gpus']:,}",
                usd(row["cost_usd"]),
            ]
        )
        for row in ranked
    ]
    return Section("Hardware, cheapest first", ["", "GPUs", cost_heading], rows)


def on_gpus(spec: Mapping[str, Any]) -> str:
    """A measured run's GPUs, and the parallel sizes above 1."""
    layout = spec.get("layout", {})
    sizes = "".join(f", {name} {size}" for name in ("tp", "pp", "cp", "ep") if (size := layout.get(name, 1)) > 1)
    return f"on {wording.counted(spec['gpus'], 'GPU')}{sizes}"


def model_on_gpus(spec: Mapping[str, Any]) -> str:
    return f"{spec['model'] if isinstance(spec['model'], str) else 'a custom model'} {on_gpus(spec)}"
