"""The one reader of tables: delimited text or XLSX, a chunk of rows at a time."""

import io
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from tempfile import TemporaryFile
from typing import IO

import pandas as pd

from costmodel.core.errors import SpecError, listed, quoted
from planner.files.conventions import Convention, Sample
from planner.files.delimited import Delimited
from planner.files.headers import ExpectedColumns, Header, NoHeader, Unreadable, bare_title, body, find_header
from planner.files.numbers import number_readings
from planner.files.rows import Rows, samples
from planner.files.times import default_date_order, time_readings
from planner.files.workbooks import OLD_EXCEL_MARK, ZIP_MARK, Sheet

__all__ = ["LINES_PER_ROW", "Rows", "UnreadColumns", "header_of", "read_table", "refusing_unreadable", "rereadable"]

CHUNK_ROWS = 20_000
LINES_PER_ROW = 4
"""Lines allowed per row. Blank lines must count, or a file of nothing else would take minutes to refuse."""
_BLOCK_BYTES = 1 << 20


def read_table(
    source: bytes | IO[bytes],
    columns: Mapping[str, Sequence[str]],
    *,
    required: Sequence[str],
    field: str,
    most_bytes: int,
    most_rows: int,
    sheet: str | None = None,
    free_text: Sequence[str] = (),
    header_advice: str = "",
    progress: Callable[[float], None] = lambda share: None,
) -> Iterator[Rows]:
    """The table's rows, in chunks that are never empty. Any fault is a `SpecError` on `field`.

    `columns` maps our name for a column to its titles in files, best first, which match whatever their case, spaces
    and punctuation. Our name is a title too. Read a chunk's numbers and times while iterating: a cell like 03/04/2026
    sends the reader through the rest of the file for one that settles it, passing over the `free_text` columns.
    `header_advice` says which columns to give, where `required` holds only those that all forms of the file share.
    `progress` is told the share of the file's bytes that have been read, after each chunk.
    """
    with refusing_unreadable(field), rereadable(source, most_bytes) as file:
        size = file.seek(0, io.SEEK_END)
        table = _Table(file, ExpectedColumns(columns, required, header_advice), most_bytes, most_rows, sheet)
        form, survey = table.form(), partial(table.survey, free_text)
        decimal_mark = Convention(
            number_readings,
            default=lambda _: form.default_decimal_mark,
            survey=survey,
            subject="decimal marks",
            unreadable="This is not a number. Write it like 1234.5.",
            ambiguous="The mark could be a decimal mark or set off thousands, and no other number settles it. "
            "Write it like 1234, or like 1.2340.",
        )
        date_order = Convention(
            time_readings,
            default=default_date_order,
            survey=survey,
            subject="orders of day and month",
            unreadable="This is not a date or time. Write it like 2026-03-04 18:30:00.",
            ambiguous="Either the day or the month could come first, and no other date settles it. "
            "Write it like 2026-03-04.",
        )
        for header, cells in table.chunks(form):
            yield Rows(cells, header, field, decimal_mark, date_order)
            progress(file.tell() / size)


class UnreadColumns:
    """The titles of a file's columns that its reader does not take. Call `note` with each chunk."""

    MOST, LONGEST_TITLE = 200, 100

    def __init__(self) -> None:
        self.titles: list[str] = []

    def note(self, rows: Rows, unused: Collection[str] = ()) -> None:
        """`unused` are our names for columns that the reader knows, but has no use for in this kind of file."""
        known = [rows.header.title(name) for name in unused if name in rows]
        titles = [title[: self.LONGEST_TITLE] for title in rows.header.others + known]
        self.titles = list(dict.fromkeys(self.titles + titles))[: self.MOST]

    def warnings(self, harmless: Collection[str] = ()) -> list[str]:
        """A sentence that names them, unless all are `harmless`."""
        passed = set(map(bare_title, harmless))
        named = [quoted(title) for title in self.titles if bare_title(title) not in passed]
        return [f"These columns were not read: {listed(named, most=10)}."] if named else []


def header_of(
    data: bytes, expected: ExpectedColumns, *, field: str, most_bytes: int, sheet: str | None = None
) -> Header | None:
    """The header that has the expected columns, if there is one. It tells one kind of table from another."""
    with refusing_unreadable(field), rereadable(data, most_bytes) as file:
        try:
            return find_header(_Table(file, expected, most_bytes, 0, sheet).form().records(), expected)[0]
        except NoHeader:
            return None


@contextmanager
def refusing_unreadable(field: str) -> Iterator[None]:
    try:
        yield
    except Unreadable as cause:
        raise SpecError.at(field, str(cause)) from None


@contextmanager
def rereadable(source: bytes | IO[bytes], most_bytes: int) -> Iterator[IO[bytes]]:
    """The source as a seekable file.

    A stream is copied to a temporary file, so that one too large is refused before any row is read.
    """
    too_large = Unreadable(f"The file can be at most {most_bytes:,} bytes. Send a part of it.")
    if isinstance(source, bytes):
        if len(source) > most_bytes:
            raise too_large
        yield io.BytesIO(source)
        return
    with TemporaryFile() as file:
        while block := source.read(_BLOCK_BYTES):
            file.write(block)
            if file.tell() > most_bytes:
                raise too_large
        file.seek(0)
        yield file


@dataclass(frozen=True)
class _Table:
    file: IO[bytes]
    expected: ExpectedColumns
    most_bytes: int
    most_rows: int
    sheet: str | None

    def form(self) -> Delimited | Sheet:
        self.file.seek(0)
        mark = self.file.read(len(ZIP_MARK))
        if not mark:
            raise Unreadable("The file is empty.")
        if mark == OLD_EXCEL_MARK:
            raise Unreadable("This is an XLS workbook, or one with a password. Save it as plain XLSX or CSV.")
        if mark == ZIP_MARK:
            return Sheet(self.file, self.expected, most_bytes=self.most_bytes, name=self.sheet)
        return Delimited(self.file, self.expected, most_lines=LINES_PER_ROW * self.most_rows + CHUNK_ROWS)

    def chunks(self, form: Delimited | Sheet) -> Iterator[tuple[Header, pd.DataFrame]]:
        count = 0
        for header, rows in groupby(body(form.records(), self.expected, ragged=form.ragged), key=itemgetter(0)):
            ours = itemgetter(*header.places.values())
            while chunk := {line: ours(cells) for _, line, cells in islice(rows, CHUNK_ROWS)}:
                count += len(chunk)
                if count > self.most_rows:
                    raise Unreadable(f"The file can hold at most {self.most_rows:,} rows. Send a part of it.")
                yield header, pd.DataFrame(list(chunk.values()), list(chunk), list(header.places), dtype=object)

    def survey(self, free_text: Sequence[str]) -> Iterator[tuple[str, list[Sample]]]:
        """Yields the distinct cells of each column of the whole file, then restores the file's position."""
        place = self.file.tell()
        try:
            for _, cells in self.chunks(self.form()):
                for name in cells.columns.difference(list(free_text)):
                    yield name, samples(cells[name].str.strip())
        finally:
            self.file.seek(place)
