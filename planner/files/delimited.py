"""Splits text into rows of cells, finding the delimiter from the header."""

import csv
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import IO

from planner.files.headers import MAX_TITLE_LINES, ExpectedColumns, Record, Unreadable
from planner.files.text import text_lines

DELIMITERS = ",;\t|"


def _split(lines: Iterable[str], delimiter: str, *, quoting: bool, first: int = 1) -> Iterator[Record]:
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line = first
    try:
        for cells in reader:
            yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        cause = "a cell is too long, or " if "limit" in str(error) else ""
        raise Unreadable(f"Row {line:,}: {cause}a quotation mark does not close at the end of its cell.") from None


def _split_each_line(lines: list[str], delimiter: str) -> list[Record]:
    """Splits each line by itself, since a title above the header need not be valid CSV."""
    short = (line[: csv.field_size_limit()] for line in lines)
    return [
        (number, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
        for number, line in enumerate(short, start=1)
    ]


class Delimited:
    """A text table. Excel's `sep=;` line reads as a title, since the header shows the delimiter too."""

    ragged = False

    def __init__(self, file: IO[bytes], expected: ExpectedColumns, *, most_lines: int) -> None:
        self._lines = partial(text_lines, file, most_lines=most_lines)
        top = list(islice(self._lines(), MAX_TITLE_LINES))
        tried = {delimiter: _split_each_line(top, delimiter) for delimiter in DELIMITERS}
        headers = [
            (line, -len(cells), delimiter)
            for delimiter, records in tried.items()
            for line, cells in records
            if expected.header(line, cells)
        ]
        if not headers:
            raise expected.not_found(record for records in tried.values() for record in records)
        header_line, _, self._delimiter = min(headers, key=lambda found: found[:2])
        self._titles = tried[self._delimiter][: header_line - 1]
        # Slurm quotes nothing, and a job's name may start with a quotation mark.
        self._quoting = self._delimiter != "|" or '"' in top[header_line - 1]
        # Where the comma is the decimal mark, spreadsheets save with semicolons or tabs.
        self.default_decimal_mark = "." if self._delimiter in ",|" else None

    def records(self) -> Iterator[Record]:
        yield from self._titles
        rest = islice(self._lines(), len(self._titles), None)
        yield from _split(rest, self._delimiter, quoting=self._quoting, first=len(self._titles) + 1)
