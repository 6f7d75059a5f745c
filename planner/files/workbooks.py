"""Reads a sheet of an XLSX workbook as rows of text. Formulas are never worked out, and links never followed."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import date, time
from itertools import islice, repeat
from typing import IO, Any
from xml.parsers import expat
from zipfile import ZipFile

from openpyxl import load_workbook

from planner.files.headers import MAX_TITLE_LINES, ExpectedColumns, Record, Unreadable
from planner.files.numbers import unambiguous_text

ZIP_MARK = b"PK\x03\x04"
OLD_EXCEL_MARK = b"\xd0\xcf\x11\xe0"
MAX_PARTS = 1_000
MAX_SHEET_ROWS = 1_048_576
MAX_COLUMNS = 1_000
UNPACKED_PER_BYTE = 10
MAX_UNPACKED_BYTES = 100_000_000
MAX_HELD_BYTES = 30_000_000
"""The limit on the parts other than sheets. Sheets are streamed, but shared text and styles are held in memory."""
MAX_HELD_ELEMENTS = 200_000


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except Exception:  # openpyxl lets through whatever its zip and XML parsers raise.
        raise Unreadable("This is not an XLSX workbook, or it is damaged. Save it again as XLSX or CSV.") from None


def _refuse_entities(*_: object) -> None:
    raise Unreadable("The workbook declares XML entities, which no spreadsheet writes. Save it again.")


class _Scan:
    """A streaming pass over a workbook's XML that bounds its size and detects formulas.

    It builds nothing, whereas openpyxl holds each row whole, and all else at once.
    """

    def __init__(self) -> None:
        self.has_formulas = False
        self._rows = self._held = 0

    def part(self, file: IO[bytes]) -> None:
        parser = expat.ParserCreate()
        parser.StartDoctypeDeclHandler = _refuse_entities
        parser.StartElementHandler = self._element
        with suppress(expat.ExpatError):  # Not every part is XML: some are pictures.
            parser.ParseFile(file)

    def _element(self, name: str, _: object) -> None:
        name = name.rpartition(":")[2]
        self._held += 1
        if name in ("row", "si"):
            self._rows, self._held = self._rows + 1, 0
        elif name == "f":
            self.has_formulas = True
        if self._held > MAX_HELD_ELEMENTS or self._rows > 2 * MAX_SHEET_ROWS:
            raise Unreadable("The workbook is too intricate to read. Save the table as CSV.")


def _inspect(file: IO[bytes], most_bytes: int) -> bool:
    """Refuses a workbook that is too large once unpacked, and returns whether it has formulas.

    The sizes that a zip file declares can be trusted, because `zipfile` reads no further.
    """
    most = min(UNPACKED_PER_BYTE * most_bytes, MAX_UNPACKED_BYTES)
    with ZipFile(file) as archive:
        parts = archive.infolist()
        sheets = [part for part in parts if "worksheets/" in part.filename]
        unpacked = sum(part.file_size for part in parts)
        held = unpacked - sum(part.file_size for part in sheets)
        if len(parts) > MAX_PARTS or unpacked > most or held > MAX_HELD_BYTES:
            raise Unreadable(f"The workbook is too large once unpacked ({unpacked:,} bytes). Save the table as CSV.")
        scan = _Scan()
        for part in parts:
            scan.part(archive.open(part))
        return scan.has_formulas


def _text(value: object) -> str:
    if isinstance(value, float):
        return unambiguous_text(value)
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00")
    return "" if value is None else str(value)


def _open(file: IO[bytes], *, values: bool) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return load_workbook(file, read_only=True, data_only=values, keep_links=False)


def _rows(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # Some programs declare too few rows.
    for line, row in enumerate(sheet.iter_rows(), start=1):
        if line > MAX_SHEET_ROWS or len(row) > MAX_COLUMNS:
            raise Unreadable(f"A sheet can have at most {MAX_SHEET_ROWS:,} rows and {MAX_COLUMNS:,} columns.")
        yield row


def _records(sheet: Any, formulas: Any = None) -> Iterator[Record]:
    written = repeat(()) if formulas is None else _rows(formulas)
    for line, (row, sources) in enumerate(zip(_rows(sheet), written, strict=False), start=1):
        for cell, source in zip(row, sources, strict=False):
            if source.data_type == "f" and cell.value is None and cell.data_type == "n":
                raise Unreadable(
                    f"Row {line:,}, column {source.column_letter}: the formula was saved without its value. "
                    "Open the workbook in a spreadsheet and save it again."
                )
        yield line, [_text(cell.value) for cell in row]


def sheet_names(file: IO[bytes], *, most_bytes: int) -> list[str]:
    with _refusing_damage():
        _inspect(file, most_bytes)
        with closing(_open(file, values=True)) as book:
            return [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]


class Sheet:
    """The sheet of that name, or else the one visible sheet that has the expected columns."""

    ragged = True
    default_decimal_mark = None

    def __init__(self, file: IO[bytes], expected: ExpectedColumns, *, most_bytes: int, name: str | None) -> None:
        with _refusing_damage():
            has_formulas = _inspect(file, most_bytes)
            book = _open(file, values=True)
            sheets = [book[name]] if name else [each for each in book.worksheets if each.sheet_state == "visible"]
            tops = {sheet.title: list(islice(_records(sheet), MAX_TITLE_LINES)) for sheet in sheets}
            found = [title for title, top in tops.items() if expected.first_header(top)]
            if not found:
                raise expected.not_found(record for top in tops.values() for record in top)
            if len(found) > 1:
                raise Unreadable(f"The sheets {found[0]!r} and {found[1]!r} both hold such a table. Keep one.")
            self._sheet = book[found[0]]
            self._formulas = _open(file, values=False)[found[0]] if has_formulas else None

    def records(self) -> Iterator[Record]:
        with _refusing_damage():
            yield from _records(self._sheet, self._formulas)
