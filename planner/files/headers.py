"""Finds a table's header, and the rows below it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from costmodel.core.errors import quoted

MAX_TITLE_LINES = 50

Record = tuple[int, list[str]]
"""A row's number in the file, and its cells."""


class Unreadable(Exception):
    """Why a file cannot be read, written for the user. `read_table` turns it into a `SpecError` on its field."""


class NoHeader(Unreadable):
    """The file may hold a table, but not the one that was wanted."""


def bare_title(title: str) -> str:
    return re.sub(r"[\W_]", "", title.casefold())


@dataclass(frozen=True)
class Header:
    cells: list[str]
    places: dict[str, int]
    """The index of each expected column that the file has."""

    def title(self, name: str) -> str:
        return self.cells[self.places[name]].strip(" \t") if name in self.places else name

    @property
    def others(self) -> list[str]:
        """The titles of the columns that are not read."""
        taken = set(self.places.values())
        return [cell.strip() for place, cell in enumerate(self.cells) if place not in taken and cell.strip()]


class ExpectedColumns:
    """The columns that a reader expects. Where a file has two spellings of one column, the earlier alias is taken."""

    def __init__(self, columns: Mapping[str, Sequence[str]], required: Sequence[str], advice: str = "") -> None:
        self._spellings = {name: [bare_title(title) for title in (*aliases, name)] for name, aliases in columns.items()}
        self._titles = {name: next(iter(aliases), name) for name, aliases in columns.items()}
        self.required, self._advice = required, advice

    def places(self, cells: list[str]) -> dict[str, int]:
        titles = [bare_title(cell) for cell in cells]
        found = {name: [each for each in spellings if each in titles] for name, spellings in self._spellings.items()}
        return {name: titles.index(spellings[0]) for name, spellings in found.items() if spellings}

    def header(self, line: int, cells: list[str]) -> Header | None:
        """These cells as a header, if they name every required column."""
        places = self.places(cells)
        if not places or any(name not in places for name in self.required):
            return None
        titles = [bare_title(cell) for cell in cells]
        for place in places.values():
            if titles.count(titles[place]) > 1:
                raise Unreadable(f"Row {line:,}: the column {quoted(cells[place].strip())} is there twice. Keep one.")
        return Header(cells, places)

    def first_header(self, records: Iterable[Record]) -> Header | None:
        headers = (self.header(*record) for record in islice(records, MAX_TITLE_LINES))
        return next(filter(None, headers), None)

    def not_found(self, tried: Iterable[Record]) -> NoHeader:
        """The error for a missing header. It names the columns that the likeliest row lacks."""
        line, places = max(
            ((line, self.places(cells)) for line, cells in tried), key=lambda row: len(row[1]), default=(0, {})
        )
        needed = ", ".join(self._titles[name] for name in self.required)
        if not places:
            advice = self._advice or f"Start the table with a row that names the columns {needed}."
            return NoHeader(f"No header was found. {advice}")
        missing = " or ".join(self._titles[name] for name in self.required if name not in places)
        return NoHeader(f"Row {line:,}: the header has no column {missing}. {self._advice or f'It needs {needed}.'}")


def _is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def _looks_like_data(cells: list[str], header: Header) -> bool:
    if len(cells) != len(header.cells) or sum(bool(cell.strip()) for cell in cells) < max(3, len(cells) / 2):
        return False
    return any(cell.strip()[:1].isdigit() for cell in cells)


def find_header(records: Iterator[Record], expected: ExpectedColumns) -> tuple[Header, list[list[str]]]:
    """Finds the header, and returns it with the title rows above it."""
    above: list[Record] = []
    for line, cells in islice(records, MAX_TITLE_LINES):
        if header := expected.header(line, cells):
            if lost := [number for number, row in above if _looks_like_data(row, header)]:
                raise Unreadable(f"Row {lost[0]:,} looks like data, but lies above the header. Move the header up.")
            return header, [row for _, row in above]
        if not _is_blank(cells):
            above.append((line, cells))
    raise expected.not_found(above)


def _non_data_first_cells(header: Header, titles: list[list[str]]) -> set[str]:
    """First cells that may start something other than data. Only those rows get a closer look, for speed."""
    cells = {*header.cells, *(title[0] for title in titles), ""}
    return {form for cell in cells for form in (cell, cell.lower(), cell.upper(), cell.strip())}


def body(
    records: Iterator[Record], expected: ExpectedColumns, *, ragged: bool
) -> Iterator[tuple[Header, int, list[str]]]:
    """Each row of data under its header. Exports joined end to end repeat the header, maybe in another order.

    A sheet's rows are `ragged`: its cells have places, so a short row is only one whose last cells are blank.
    """
    header, titles = find_header(records, expected)
    width, first_cells = len(header.cells), _non_data_first_cells(header, titles)
    for line, cells in records:
        if ragged:
            cells = cells + [""] * (width - len(cells))
        if len(cells) != width or cells[0].strip() in first_cells:
            if _is_blank(cells) or any("".join(cells) == "".join(title) for title in titles):
                continue
            # One cell that spells a title does not make a header.
            if 2 * len(expected.places(cells)) > len(header.places) and (again := expected.header(line, cells)):
                header, width, first_cells = again, len(again.cells), _non_data_first_cells(again, titles)
                continue
            if len(cells) != width and not ragged:
                raise Unreadable(
                    f"Row {line:,}: the header has {width:,} cells, but this row has {len(cells):,}. "
                    + ("A value may hold the delimiter." if len(cells) > width else "The row may be cut short.")
                )
        yield header, line, cells
