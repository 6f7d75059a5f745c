"""The grid: which fields vary, over which values, and the values at each numbered point."""

import json
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, Self, TypeAlias, TypeVar

from pydantic import StrictFloat, StrictInt, field_validator, model_validator

from costmodel.core.documents import Document, folded_keys
from costmodel.core.errors import SpecError, quoted, suggestion
from costmodel.core.quantities import DECIMAL, parse_quantity
from planner.core.slots import acquire_slot
from planner.scenarios.fields import SpecField, fields_of, plain_number

MAX_POINTS = 10_000
MAX_FIELDS = 8
MAX_TABLE_CHARACTERS = 20_000_000
"""The limit on the characters of the inputs in a sweep's table, where every row repeats them."""
CONFIG_PREFIX = "model.hf_config."
NOT_VARIED = ("compare_hardware",)
GOLDEN = (math.sqrt(5) - 1) / 2

Item = TypeVar("Item")
Grid: TypeAlias = dict[str, list[Any]]
Quantity: TypeAlias = StrictInt | StrictFloat | str


class GridSteps(Document):
    """Numbers from `first` up to `last`, by adding `step` or by multiplying by `factor`."""

    first: Quantity
    last: Quantity
    step: Quantity | None = None
    factor: Quantity | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _is_one_value(cls, value: object) -> object:
        if isinstance(value, bool) or not isinstance(value, int | float | str):
            raise ValueError(f"Give a number, not {quoted(value)}.")
        return value

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if (self.step is None) == (self.factor is None):
            raise ValueError("Give either a step to add or a factor to multiply by.")
        return self


def variable_fields(kind: str) -> dict[str, SpecField]:
    return {path: field for path, field in fields_of(kind).items() if path not in NOT_VARIED}


def read_grid(kind: str, vary: Mapping[str, Any]) -> Grid:
    """Parses `vary` into a grid.

    It checks the paths and the size, but not the values: a wrong value is an error only at its own points.
    """
    if not 1 <= len(vary) <= MAX_FIELDS:
        raise SpecError.at("", f"Vary from 1 to {MAX_FIELDS} fields.")
    grid: Grid = {}
    for path, values in folded_keys(vary).items():
        try:
            grid[path] = read_values(kind, path, values)
        except SpecError as error:
            raise error.under(path[:100]) from None
    if size(grid) > MAX_POINTS:
        shape = " × ".join(f"{len(values):,}" for values in grid.values())
        raise SpecError.at("", f"This grid has {shape} = {size(grid):,} points. Cut it to {MAX_POINTS:,} or fewer.")
    if sum(len(json.dumps(values)) * size(grid) / len(values) for values in grid.values()) > MAX_TABLE_CHARACTERS:
        raise SpecError.at("", "These values are too long for so many points. Name catalog entries by their keys.")
    return grid


def read_values(kind: str, path: str, given: object) -> list[Any]:
    """One field's values, each once and in the order given."""
    field = field_at(kind, path)
    if isinstance(given, Mapping):
        values: list[Any] = _stepped(GridSteps.parse(given), field)
    elif isinstance(given, list) and given:
        if len(given) > MAX_POINTS:  # Only repeats could bring so many within the limit.
            acquire_slot()
        values = [field.plain(value) for value in given] if field else given
    else:
        raise SpecError.at("", "Give a list of one or more values, or first and last with a step or a factor.")
    return list({json.dumps(value): value for value in values}.values())


def size(grid: Grid) -> int:
    return math.prod(len(values) for values in grid.values())


def values_at(grid: Grid, number: int) -> dict[str, Any]:
    """The varied fields' values at one point. Points are numbered from 1, and the last field changes fastest."""
    rest, places = number - 1, {}
    for path in reversed(grid):
        rest, places[path] = divmod(rest, len(grid[path]))
    return {path: values[places[path]] for path, values in grid.items()}


def sample(points: Sequence[Item], most: int) -> list[Item]:
    """At most so many of a grid's points, in their order, chosen by the golden ratio.

    Taking every nth would fall in step with the grid and miss whole values of a field.
    """
    kept = sorted(range(len(points)), key=lambda place: place * GOLDEN % 1)[:most]
    return [points[place] for place in sorted(kept)]


def field_at(kind: str, path: str) -> SpecField | None:
    """The spec's field at a path. It is None for a key of a `config.json`, which may have any keys."""
    known = variable_fields(kind)
    if path in known:
        return known[path]
    if path.startswith(CONFIG_PREFIX) and "model" in known and path.count(".") <= 4 and all(path.split(".")):
        return None
    no_deeper = [each for each in known if each.count(".") <= max(path.count("."), 1)]
    raise SpecError.at("", f"This {kind} spec has no such field to vary. {suggestion(path, no_deeper)}")


def _stepped(steps: GridSteps, field: SpecField | None) -> list[int | float]:
    suffixes = field.suffixes if field else DECIMAL
    if suffixes is None:
        raise SpecError.at("", "This field is not a number, so list its values.")
    number, last = _quantity(steps, "first", suffixes), _quantity(steps, "last", suffixes)
    step = Decimal(0) if steps.step is None else _quantity(steps, "step", suffixes)
    factor = Decimal(1) if steps.factor is None else _quantity(steps, "factor", DECIMAL)
    if last < number:
        raise SpecError.at("last", "Give a last value that is no less than the first.")
    if steps.step is not None and step <= 0:
        raise SpecError.at("step", "Give a step above 0.")
    if steps.factor is not None and (factor <= 1 or number <= 0):
        raise SpecError.at("factor", "Give a factor above 1, and a first value above 0.")
    values: list[int | float] = []
    while number <= last:
        if len(values) == MAX_POINTS:
            raise SpecError.at("", f"This gives over {MAX_POINTS:,} values. Take larger steps.")
        values.append(round(number) if field and field.is_whole else plain_number(number))
        number = number * factor + step
    return values


def _quantity(steps: GridSteps, name: str, suffixes: Mapping[str, int | Fraction]) -> Decimal:
    try:
        return parse_quantity(getattr(steps, name), suffixes)
    except ValueError as error:
        raise SpecError.at(name, str(error)) from None
