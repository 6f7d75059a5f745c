"""The price and the calibration that a plan rests on."""

from collections.abc import Mapping
from typing import Any

from planner.presentation.words import usd


def basis(plan: Mapping[str, Any]) -> list[str]:
    return [_price(plan["hardware"]), _calibration(plan.get("calibration"))]


def _price(hardware: Mapping[str, Any]) -> str:
    if hardware["usd_per_gpu_hour"] is None:
        return "Price: none is listed for this hardware."
    as_of = hardware.get("price_as_of")
    source = ", ".join(part for part in (hardware.get("price"), as_of and f"as of {as_of}") if part)
    return f"Price: {usd(hardware['usd_per_gpu_hour'])} a GPU-hour{f' ({source})' if source else ''}."


def _calibration(used: Mapping[str, Any] | None) -> str:
    if used is None:
        return "Calibration: built in, from published runs."
    runs = f"{used['runs']:,} measured run{'' if used['runs'] == 1 else 's'}"
    return f"Calibration: version {used['version']} of {used['cluster']}, from {runs}."
