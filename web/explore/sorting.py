"""Sorts a table by the column that the `sort` query parameter names."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

Item = TypeVar("Item")


@dataclass(frozen=True)
class Heading:
    label: str
    unit: str
    state: str
    """The value of aria-sort, if the table is sorted by this column."""
    next_sort: str


Columns = Mapping[str, tuple[str, str, Callable[[Item], Any]]]
"""By its name in the address: a column's label, its unit, and how to get its value."""


def sorted_by(items: Iterable[Item], columns: Columns[Item], sort: str) -> tuple[list[Item], list[Heading]]:
    """Sorts by the named column, or else the first, and makes the headings. `-name` descends. Blanks come last."""
    name, descends = sort.removeprefix("-"), sort.startswith("-")
    if name not in columns:
        name, descends = next(iter(columns)), False
    value, rows = columns[name][2], list(items)
    known = sorted((row for row in rows if value(row) is not None), key=value, reverse=descends)
    state = "descending" if descends else "ascending"
    headings = [
        Heading(label, unit, state if key == name else "", f"-{key}" if key == name and not descends else key)
        for key, (label, unit, _) in columns.items()
    ]
    return known + [row for row in rows if value(row) is None], headings
