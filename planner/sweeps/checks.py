"""Finding out before a sweep starts which of its values and points would be refused."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from costmodel.catalog import Catalog, look_up
from costmodel.catalog.names import find
from costmodel.core.errors import SpecError
from costmodel.kinds import prepare
from planner.core.slots import acquire_slot
from planner.presentation.inputs import entries_named_by
from planner.sweeps.grid import Grid, field_at, sample, size
from planner.sweeps.variation import spec_at

MAX_TRIED = 150
"""Trying a point takes a few milliseconds, and the form tries them as it is typed into."""
BUILT_IN_DRAFTERS = ("mtp", "eagle")


@dataclass(frozen=True)
class Trial:
    tried: int
    refused: int
    reasons: list[str]
    """The first refusal for each field that had one."""


def checked_value(kind: str, path: str, value: Any, catalog: Catalog) -> Any:
    """The value, with a name turned into its catalog key. Raises `SpecError` if no point could take it."""
    if field := field_at(kind, path):
        field.check(value)
    if not isinstance(value, str) or (path.endswith("drafter") and value in BUILT_IN_DRAFTERS):
        return value
    if path == "hardware.price":
        look_up(catalog.prices, value, field="", noun="price")
    if entries := entries_named_by(path, catalog):
        return find(entries, value, field="", noun="hardware" if path.startswith("hardware") else "model").entry.key
    return value


def try_points(kind: str, spec: Mapping[str, Any], grid: Grid, catalog: Catalog) -> Trial:
    """Checks each point's spec as a worker will, without planning it. Of a large grid it checks a sample."""
    numbers, refusals = sample(range(1, size(grid) + 1), MAX_TRIED), []
    for number in numbers:
        acquire_slot()
        try:
            prepare(spec_at(kind, spec, grid, number, catalog), catalog)
        except SpecError as error:
            refusals.append(error)
    by_field = {error.errors[0]["field"]: str(error) for error in reversed(refusals)}
    return Trial(len(numbers), len(refusals), list(by_field.values()))
