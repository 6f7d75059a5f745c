"""What the tables of scenarios, comparisons and sweeps share, on the page and in a spreadsheet."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from planner.presentation.kinds.base import Column, Scale
from planner.presentation.words import usd

PRICE = Column("usd_per_gpu_hour", "A GPU-hour", usd)
DIGITS = 8
"""Significant digits in a spreadsheet: enough to calculate with, and too few to show floating-point noise."""
_VARIANTS = {"{}": "", "{}_low": ", low", "{}_high": ", high", "whole_run_{}": ", whole run"}
"""The figures that go with a column's own, each with the end of its heading."""


def shown_value(column: Column, result: Mapping[str, Any]) -> Any:
    """A job that does not fit has only its GPUs to show, since its other figures describe no run that could happen."""
    if result.get("fits") is False and not column.name.endswith("gpus"):
        return None
    if column == PRICE and "stage_count" in result:  # The stages have prices of their own, and this is their mean.
        return result["cost_usd"] and result["cost_usd"] / result["gpu_hours"]
    return column.value(result)


def scales_of(columns: Iterable[Column], results: Sequence[Mapping[str, Any]]) -> dict[Column, Scale]:
    """The unit of each column that suits these results."""
    return {
        column: column.scale(value for result in results if (value := shown_value(column, result)) is not None)
        for column in columns
    }


def spreadsheet_cells(scales: Mapping[Column, Scale], result: Mapping[str, Any]) -> dict[str, object]:
    """A result's figures as numbers, under headings that give their units. Those that it lacks are None."""
    cells = {}
    for column, scale in scales.items():
        for name, ending in _VARIANTS.items():
            value = shown_value(replace(column, name=name.format(column.name)), result)
            heading = column.label + ending + (f" ({scale.unit})" if scale.unit else "")
            cells[heading] = float(f"{value * scale.factor:.{DIGITS}g}") if isinstance(value, float) else value
    return cells
