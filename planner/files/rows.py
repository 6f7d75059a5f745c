"""A chunk of a table's rows, whose columns are read as text, numbers or times."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from typing import Final, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from costmodel.core.errors import SpecError, quoted
from planner.files.conventions import Convention, Sample, Value
from planner.files.headers import Header

_TIME: Final = "datetime64[us]"
_PLAIN_TIME = r"(?:19|20)[0-9]{2}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,9})?"


@dataclass(frozen=True, eq=False)
class Rows:
    """A chunk of rows. Every Series that it returns is indexed by the row's number in the file."""

    cells: pd.DataFrame
    header: Header
    field: str
    decimal_mark: Convention[float]
    date_order: Convention[datetime]

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, name: str) -> bool:
        return name in self.header.places

    @property
    def lines(self) -> "pd.Series[int]":
        return pd.Series(self.cells.index, index=self.cells.index)

    def where(self, mask: ArrayLike) -> Self:
        return replace(self, cells=self.cells[np.asarray(mask, dtype=bool)])

    def text(self, name: str) -> "pd.Series[str]":
        """A column as stripped text. It is empty where the cell is blank or the file has no such column."""
        cells = [cell.strip() for cell in self.cells[name].to_numpy()] if name in self else ""
        return pd.Series(cells, index=self.cells.index, dtype="str")

    def numbers(self, name: str, blank: Sequence[str] = ()) -> "pd.Series[float]":
        """A column as numbers, with NaN where the cell is blank or one of the `blank` words."""
        text = self._filled(name, blank)
        return text.map(self._read(name, text, self.decimal_mark)).astype(float).reindex(self.cells.index)

    def times(
        self,
        name: str,
        zone: tzinfo,
        blank: Sequence[str] = (),
        repeated: Literal["refuse", "earlier", "later"] = "refuse",
    ) -> "pd.Series[pd.Timestamp]":
        """A column as times in UTC, with NaT where the cell is blank or one of the `blank` words.

        A time with no offset is in `zone`. `repeated` says what to do in the hour that passes twice as clocks go back.
        """
        text = self._filled(name, blank)
        plain = text[text.str.fullmatch(_PLAIN_TIME)]
        local = pd.to_datetime(plain, format="ISO8601", errors="coerce").dropna().astype(_TIME)
        others = text.drop(local.index)
        read = self._read(name, others, self.date_order)
        zoned = {cell: time.astimezone(UTC).replace(tzinfo=None) for cell, time in read.items() if time.tzinfo}
        has_zone = others.isin(zoned)
        local = pd.concat([local, _looked_up(others[~has_zone], read)]).sort_index()
        in_utc = _looked_up(others[has_zone], zoned).dt.tz_localize(UTC)
        return pd.concat([self._in_utc(name, local, zone, repeated), in_utc]).reindex(self.cells.index)

    def refuse(self, mask: ArrayLike, name: str, cause: str) -> None:
        """Raises `SpecError` for the first row where `mask` is true, if there is one."""
        lines = self.cells.index[np.asarray(mask, dtype=bool)]
        if len(lines):
            raise self.refusal(lines[0], name, cause)

    def refusal(self, line: int, name: str, cause: str) -> SpecError:
        return SpecError.at(self.field, f"{self.place(line, name)}: {cause}")

    def place(self, line: int, name: str) -> str:
        """A cell's row, column and value, for a message."""
        cell = str(self.cells.at[line, name]).strip() if name in self else None
        value = "not in the file" if cell is None else quoted(cell) if cell else "blank"
        return f"Row {line:,}, column {self.header.title(name)} ({value})"

    def _filled(self, name: str, blank: Sequence[str]) -> "pd.Series[str]":
        text = self.text(name)
        return text[~(text.str.lower() if blank else text).isin(["", *map(str.lower, blank)])]

    def _read(self, name: str, text: "pd.Series[str]", convention: Convention[Value]) -> dict[str, Value]:
        values = {}
        for cell in samples(text):
            try:
                values[cell.text] = convention.read(cell)
            except ValueError as cause:
                raise self.refusal(cell.line, name, str(cause)) from None
        return values

    def _in_utc(
        self, name: str, local: "pd.Series[pd.Timestamp]", zone: tzinfo, repeated: str
    ) -> "pd.Series[pd.Timestamp]":
        one, other = (
            local.dt.tz_localize(zone, ambiguous=np.full(len(local), summer), nonexistent="NaT").dt.tz_convert(UTC)
            for summer in (True, False)
        )
        if len(skipped := local.index[one.isna()]):
            raise self.refusal(skipped[0], name, f"This time does not exist in {zone}: the clocks went forward.")
        if repeated == "refuse" and len(twice := local.index[one != other]):
            cause = f"This time passed twice in {zone}, as the clocks went back. Add its offset, or give times in UTC."
            raise self.refusal(twice[0], name, cause)
        return one.where(one >= other if repeated == "later" else one <= other, other)


def samples(text: "pd.Series[str]") -> list[Sample]:
    """Each distinct cell, with the row in which it first appears."""
    first = text.drop_duplicates()
    return list(map(Sample, first.index.tolist(), first.tolist()))


def _looked_up(text: "pd.Series[str]", times: dict[str, datetime]) -> "pd.Series[pd.Timestamp]":
    return pd.Series([times[cell] for cell in text.tolist()], index=text.index, dtype=_TIME)
