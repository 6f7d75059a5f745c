"""The few figures by which results of each kind are set side by side, and how each is written."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from planner.presentation.words import ABSENT, count, days, in_unit, number, percent, size, usd, whole


@dataclass(frozen=True)
class Column:
    name: str
    label: str
    writer: Callable[[Any], str]

    def write(self, value: object) -> str:
        return ABSENT if value is None else self.writer(value)


_GPUS = Column("gpus", "GPUs", whole)
_MICROSECONDS = Column("time_us", "Time", in_unit("µs"))
COLUMNS = {
    "training": (
        _GPUS,
        Column("days", "Time", days),
        Column("cost_usd", "Cost", usd),
        Column("gpu_hours", "GPU-hours", count),
        Column("mfu", "MFU", percent),
    ),
    "inference": (
        _GPUS,
        Column("ttft_ms", "First token", in_unit("ms")),
        Column("tpot_ms", "Each token", in_unit("ms")),
        Column("output_tokens_per_s", "Tokens/s", number),
        Column("usd_per_million_output_tokens", "A million tokens", usd),
    ),
    "model": (
        Column("params_total", "Parameters", count),
        Column("params_active", "Active", count),
        Column("kv_bytes", "KV cache", size),
        Column("forward_flops", "Forward FLOPs", number),
    ),
    "matmul": (_MICROSECONDS, Column("intensity", "FLOPs a byte", number), Column("waves", "Waves", whole)),
    "chain": (
        Column("best_multiplications", "Fewest multiplications", count),
        Column("worst_multiplications", "Most", count),
    ),
    "collective": (_MICROSECONDS, Column("bus_gb_s", "Bus bandwidth", in_unit("GB/s"))),
    "precision": (
        Column("sum", "Sum", "{:.8g}".format),
        Column("overflows", "Overflows", whole),
        Column("underflows", "Underflows", whole),
    ),
}
# The titles of a chart's axes, for the time and the cost that are traded.
TRADEOFF_AXES = {
    "training": ("Days", "Cost (USD)"),
    "inference": ("Milliseconds a token", "USD a million tokens"),
}


def column(kind: str, name: str) -> Column:
    return next(each for each in COLUMNS[kind] if each.name == name)


def describe_position(kind: str, time: float | None, cost_usd: float | None) -> tuple[str, str]:
    """The time and the cost that are traded, each with what it is for."""
    if kind == "training":
        return column(kind, "days").write(time), usd(cost_usd)
    return f"{column(kind, 'tpot_ms').write(time)} a token", f"{usd(cost_usd)} a million tokens"


def kind_label(kind: str) -> str:
    return "Serving" if kind == "inference" else kind.capitalize()


def shortfall(figures: Any) -> str:
    """Why a result is no option, if it is not."""
    if figures.get("fits") is False:
        return "Does not fit"
    return "Misses its target" if figures.get("meets_target") is False else ""
