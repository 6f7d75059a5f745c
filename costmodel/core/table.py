"""Layouts as a table of NumPy columns, so that one layout and a million run the same code."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from costmodel.core.errors import SpecError
from costmodel.core.units import Array

Column = NDArray[np.float64]


@dataclass(frozen=True)
class Table:
    """Subclasses list the columns as fields. Indexing selects rows, as in NumPy."""

    @classmethod
    def one(cls, **values: float) -> Self:
        """One row, with 1 in every column that is not given."""
        return cls(**{column.name: np.array([float(values.get(column.name, 1))]) for column in fields(cls)})

    @classmethod
    def stacked(cls, tables: list[Self]) -> Self:
        return cls(**{name: np.concatenate([vars(table)[name] for table in tables]) for name in vars(tables[0])})

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    def chunks(self, rows: int) -> Iterator[Self]:
        return (self[start : start + rows] for start in range(0, len(self), rows))

    def cross(self, name: str, values: Iterable[float]) -> Self:
        """The Cartesian product: every row, once with each of these values in the column `name`."""
        options = np.array(list(values), dtype=float)
        repeated = self[np.repeat(np.arange(len(self)), len(options))]
        return replace(repeated, **{name: np.tile(options, len(self))})


Rows = TypeVar("Rows", bound=Table)


def require_rows(table: Rows, allowed: NDArray[np.bool_], field: str, advice: str) -> Rows:
    """The allowed rows, or a `SpecError` if there are none. So one rule both prunes a search and refuses a layout."""
    if not allowed.any():
        raise SpecError.at(field, advice)
    return table[allowed]


def given_or(given: int | None, searched: Iterable[int]) -> list[int]:
    """The values to try for a layout field: only the user's, if they gave one."""
    return sorted(searched) if given is None else [given]


def divides(factor: Array, number: Array) -> NDArray[np.bool_]:
    """Several times quicker than `%` on floats."""
    quotient = number / factor
    return np.asarray(quotient == np.floor(quotient))


def divisors(number: int) -> list[int]:
    small = [factor for factor in range(1, math.isqrt(number) + 1) if number % factor == 0]
    return sorted({*small, *(number // factor for factor in small)})
