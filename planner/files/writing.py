"""A report as JSON, CSV or XLSX. In each, numbers stay numbers and text stays text."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from itertools import chain
from typing import Any

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils import get_column_letter
from pydantic_core import to_json

# Text that already starts with apostrophes gets one more, so that taking one off always gives it back.
_FORMULA = re.compile("'*[-=+@\t\r]")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_CONVERTED = (str, datetime)


def as_json(table: pd.DataFrame) -> bytes:
    """A table as a JSON array of objects. `DataFrame.to_json` is not used, since it would round small numbers."""
    names, rows = list(table), _rows(table, _json_cell)
    return b"[%b]" % b",".join(to_json(dict(zip(names, row, strict=True)), inf_nan_mode="null") for row in rows)


def as_csv(table: pd.DataFrame) -> bytes:
    file = io.StringIO()
    csv.writer(file).writerows(chain([table.columns], _rows(table, _csv_cell)))
    return file.getvalue().encode()


def unescape_formula(cell: str) -> str:
    """A CSV cell without the apostrophe that `as_csv` puts before what looks like a formula."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def as_xlsx(table: pd.DataFrame) -> bytes:
    return as_workbook({"Report": table})


def as_workbook(sheets: Mapping[str, pd.DataFrame]) -> bytes:
    """A sheet for each table. Rows are streamed, since openpyxl would otherwise hold an object for every cell."""
    book = Workbook(write_only=True)
    for name, table in sheets.items():
        sheet: Any = book.create_sheet(name)
        sheet.freeze_panes = "A2"
        letters = [get_column_letter(number) for number in range(1, len(table.columns) + 1)]
        for letter, heading in zip(letters, table.columns, strict=True):
            sheet.column_dimensions[letter].width = max(20, len(heading) + 2)
        # A streamed sheet does not state its size, without which some readers drop the empty cells that end a row.
        sheet.calculate_dimension = partial(str, f"A1:{letters[-1]}{len(table) + 1}")
        for row in chain([map(xlsx_cell, table.columns)], _rows(table, xlsx_cell)):
            sheet.append([_preserved(sheet, value) for value in row])
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _preserved(sheet: Any, value: Any) -> object:
    """The value or, where openpyxl would change it, a cell that holds it as it is."""
    if isinstance(value, str) and value.startswith(("=", "#")):  # It would become a formula or an error code.
        text, data_type = value, "s"
    elif isinstance(value, float) and math.isinf(value):
        text, data_type = str(value), "s"
    elif isinstance(value, float) and float(f"{value:.16g}") != value:  # It would lose its 17th digit.
        text, data_type = repr(float(value)), "n"
    else:
        return None if value == "" else value
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = data_type
    return cell


@dataclass(frozen=True)
class Format:
    media_type: str
    write: Callable[[pd.DataFrame], bytes]


FORMATS = {
    "json": Format("application/json", as_json),
    "csv": Format("text/csv; charset=utf-8", as_csv),
    "xlsx": Format("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", as_xlsx),
}


def _rows(table: pd.DataFrame, convert: Callable[[Any], object]) -> Iterator[tuple[object, ...]]:
    """Each row, with None for nulls. Only text and times are converted, each distinct value once."""
    converted, columns = cache(convert), []
    for _, column in table.items():
        cells = column.astype(object).where(column.notna(), None).tolist()
        if not pd.api.types.is_numeric_dtype(column):
            cells = [converted(cell) if isinstance(cell, _CONVERTED) else cell for cell in cells]
        columns.append(cells)
    return zip(*columns, strict=True)


def _json_cell(cell: object) -> object:
    return f"{cell.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if isinstance(cell, datetime) else cell


def _csv_cell(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else _json_cell(cell)


def xlsx_cell(cell: object) -> Any:
    if isinstance(cell, datetime):
        return cell.astimezone(UTC).replace(tzinfo=None, microsecond=0)
    return _NOT_XML.sub("\ufffd", cell) if isinstance(cell, str) else cell
