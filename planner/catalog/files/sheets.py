"""Reads catalog entries from CSV or XLSX: a row an entry, and a sheet a table."""

import io
from collections.abc import Callable, Iterator
from datetime import UTC
from difflib import get_close_matches
from functools import cache, partial
from typing import Any

import pandas as pd

from costmodel.core.errors import SpecError, quoted
from planner.catalog.files.contents import (
    DOCUMENTS,
    FIELD,
    MAX_CATALOG_BYTES,
    MAX_ENTRIES,
    NOT_READ,
    Contents,
    Draft,
    columns,
    fields_of_type,
    require_few_enough,
    table_with,
)
from planner.files.headers import ExpectedColumns, Header, bare_title
from planner.files.tables import Rows, header_of, read_table, refusing_unreadable
from planner.files.workbooks import ZIP_MARK, sheet_names
from planner.files.writing import unescape_formula

MAX_SHEETS = 20
NO_VALUE = ("-", "n/a", "na", "none", "null")
TOTALS = ("total", "totals", "sum", "average")
BOOLEANS = {
    **dict.fromkeys(("true", "yes", "y", "1", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "no", "n", "0", "falsch", "faux", "falso"), False),
}
# How like a field's name an unknown title must be, to count as a typing error.
MISTYPED = 0.75

_ANY_COLUMN: dict[str, list[str]] = {name: [] for table in DOCUMENTS for name in columns(table)}
_ANY_TABLE = ExpectedColumns(_ANY_COLUMN, required=["key"])


def read_sheets(data: bytes, table: str | None) -> Contents | None:
    """The entries in a CSV file or a workbook, or None if it has no header with a key column."""
    headers = {
        sheet: header_of(data, _ANY_TABLE, field=FIELD, most_bytes=MAX_CATALOG_BYTES, sheet=sheet)
        for sheet in _sheets(data)
    }
    if not any(headers.values()):
        return None
    contents = Contents()
    for sheet, header in headers.items():
        if header is None:
            if bare_title(sheet or "") in DOCUMENTS:
                raise SpecError.at(FIELD, f"The sheet {quoted(sheet)} has no header with a key column.")
            contents.warnings.append(f"The sheet {quoted(sheet)} was not read: it has no key column.")
            continue
        try:
            _read_sheet(data, sheet, bare_title(sheet) if sheet and bare_title(sheet) in DOCUMENTS else table, contents)
        except SpecError as error:
            raise SpecError([{**each, "message": _on(sheet) + each["message"]} for each in error.errors]) from None
        require_few_enough(len(contents.drafts))
    return contents


def _sheets(data: bytes) -> list[str | None]:
    if not data.startswith(ZIP_MARK):
        return [None]
    with refusing_unreadable(FIELD):
        names = sheet_names(io.BytesIO(data), most_bytes=MAX_CATALOG_BYTES)
    if len(names) > MAX_SHEETS:
        raise SpecError.at(FIELD, f"A workbook can have at most {MAX_SHEETS} sheets.")
    return [*names]


def _on(sheet: str | None) -> str:
    return f"Sheet {quoted(sheet)}: " if sheet else ""


def _unread_columns(header: Header, table: str) -> list[str]:
    """A warning for each unknown column. One that is nearly a field's name is refused as a typing error."""
    names = {bare_title(name): name for name in _readers(table)}
    known = {*names, *map(bare_title, NOT_READ)}
    others = [title.strip() for title in header.cells if bare_title(title) and bare_title(title) not in known]
    for title in others:
        if near := get_close_matches(bare_title(title)[:100], names, n=1, cutoff=MISTYPED):
            raise SpecError.at(FIELD, f"Unknown column {quoted(title)}. Did you mean {names[near[0]]!r}?")
    return [f"The column {quoted(title)} was not read: {table} have no such field." for title in others]


def _read_sheet(data: bytes, sheet: str | None, table: str | None, contents: Contents) -> None:
    """Adds a sheet's entries. It may hold one table below another, each under its own header."""
    for rows in read_table(
        data,
        _ANY_COLUMN,
        required=["key"],
        field=FIELD,
        most_bytes=MAX_CATALOG_BYTES,
        most_rows=MAX_ENTRIES,
        sheet=sheet,
        free_text=[name for each in DOCUMENTS for name in fields_of_type(each, "string")],
    ):
        held = table or table_with(rows.header.places)
        contents.warnings += [each for each in _unread_columns(rows.header, held) if each not in contents.warnings]
        contents.drafts += _drafts(rows, sheet, held)


@cache
def _readers(table: str, *, is_csv: bool = False) -> dict[str, Callable[[Rows, str], list[Any]]]:
    """How each column of a table is read. A row of clusters may also have the columns of its price."""
    return (_readers("prices", is_csv=is_csv) if table == "clusters" else {}) | {
        **dict.fromkeys(fields_of_type(table, "string"), _csv_texts if is_csv else _texts),
        **dict.fromkeys(fields_of_type(table, "number", "integer"), _numbers),
        **dict.fromkeys(fields_of_type(table, "boolean"), _booleans),
        **dict.fromkeys(fields_of_type(table, "date"), _dates),
    }


def _drafts(rows: Rows, sheet: str | None, table: str) -> Iterator[Draft]:
    rows.refuse(rows.text("key").str.lower().isin(TOTALS), "key", "This looks like a row of totals. Delete it.")
    cells = {name: read(rows, name) for name, read in _readers(table, is_csv=not sheet).items() if name in rows}
    for line, *values in zip(rows.lines, *cells.values(), strict=True):
        filled = {name: None if pd.isna(value) else value for name, value in zip(cells, values, strict=True)}
        yield Draft(table, filled, partial(_place, rows, sheet, line), is_whole=False)


def _place(rows: Rows, sheet: str | None, line: int, name: str) -> str:
    return _on(sheet) + rows.place(line, name)


def _texts(rows: Rows, name: str) -> list[Any]:
    return [text or None for text in rows.text(name)]


def _csv_texts(rows: Rows, name: str) -> list[Any]:
    return [text and unescape_formula(text) for text in _texts(rows, name)]


def _numbers(rows: Rows, name: str) -> list[Any]:
    return rows.numbers(name, NO_VALUE).tolist()


def _booleans(rows: Rows, name: str) -> list[Any]:
    words = rows.text(name).str.lower()
    rows.refuse(~words.isin(["", *BOOLEANS]), name, "Give true or false.")
    return [BOOLEANS.get(word) for word in words]


def _dates(rows: Rows, name: str) -> list[Any]:
    return rows.times(name, UTC, NO_VALUE).dt.date.tolist()
