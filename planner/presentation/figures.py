"""A result's figures by flat column names, as reports and sweeps list them."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from costmodel.inference.forecast import HOURS_PER_MONTH

_NESTED = {
    "model": ("model", "name"),
    "params_total": ("model", "params_total"),
    **{name: ("hardware", name) for name in ("accelerator", "usd_per_gpu_hour", "price", "price_as_of")},
    **{name: ("layout", name) for name in ("tp", "pp", "cp", "ep")},
    "stack": ("stack", "name"),
    **{f"{name}_gpus": (name, "gpus") for name in ("prefill", "separate_pools", "one_pool")},
    **{f"speculation_{name}": ("speculation", name) for name in ("speedup", "break_even_batch")},
}


def figure(result: Mapping[str, Any], column: str) -> Any:
    """A column's value in a result or in a sweep's point, or None if it has none. `days_low` is an end of a range."""
    if column.startswith("usd_per_month") and "usd_per_month" not in result:  # Earlier releases gave only an hour's.
        hour_usd = figure(result, column.replace("month", "hour"))
        return hour_usd and hour_usd * HOURS_PER_MONTH
    if (path := _path(column)) is None:
        return result.get(column)
    value = _at(result, path)
    return result.get(column) if value is None and not isinstance(result.get(column), dict) else value


@cache
def _path(column: str) -> tuple[str, ...] | None:
    name, _, end = column.rpartition("_")
    return ("ranges", name, end) if end in ("low", "high") else _NESTED.get(column)


def _at(value: Any, path: tuple[str, ...]) -> object:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def shortfall(figures: Mapping[str, Any]) -> str:
    """A label for a result that does not fit or misses its target. It is empty for any other."""
    if figures.get("fits") is False:
        return "Does not fit"
    return "Misses its target" if figures.get("meets_target") is False else ""
