"""What the tables of comparisons and of sweeps share: the price column, and their figures for a spreadsheet."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from planner.presentation.kinds.base import Column, Scale
from planner.presentation.words import usd

PRICE = Column("usd_per_gpu_hour", "A GPU-hour", usd)
_VARIANTS = {"{}": "", "{}_low": ", low", "{}_high": ", high", "whole_run_{}": ", whole run"}
"""The figures that go with a column's own, each with the end of its heading."""


def scales_of(columns: Iterable[Column], results: list[Mapping[str, Any]]) -> dict[Column, Scale]:
    """The unit of each column that suits these results."""
    return {
        column: column.scale(value for result in results if (value := column.value(result)) is not None)
        for column in columns
    }


def spreadsheet_cells(scales: Mapping[Column, Scale], result: Mapping[str, Any]) -> dict[str, object]:
    """A result's figures as numbers, under headings that give their units. Those that it lacks are None."""
    cells = {}
    for column, scale in scales.items():
        for name, ending in _VARIANTS.items():
            value = replace(column, name=name.format(column.name)).value(result)
            heading = column.label + ending + (f" ({scale.unit})" if scale.unit else "")
            cells[heading] = value * scale.factor if isinstance(value, float) else value
    return cells
