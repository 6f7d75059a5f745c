"""A report as JSON, CSV or XLSX. In each, numbers stay numbers and text stays text."""

import io
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any

import pandas as pd
from pydantic_core import to_json

# Text that already starts with apostrophes gets one more, so that taking one off always gives it back.
_FORMULA = re.compile("'*[-=+@\t\r]")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def as_json(table: pd.DataFrame) -> bytes:
    """A table as a JSON array of objects. `DataFrame.to_json` is not used, since it would round small numbers."""
    names, rows = list(table), zip(*_columns(table, _json_cell), strict=True)
    return to_json([dict(zip(names, row, strict=True)) for row in rows], inf_nan_mode="null")


def as_csv(table: pd.DataFrame) -> bytes:
    return _cells(table, _csv_cell).to_csv(index=False, lineterminator="\r\n").encode()


def unescape_formula(cell: str) -> str:
    """A CSV cell without the apostrophe that `as_csv` puts before what looks like a formula."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def as_xlsx(table: pd.DataFrame) -> bytes:
    return as_workbook({"Report": table})


def as_workbook(sheets: Mapping[str, pd.DataFrame]) -> bytes:
    file = io.BytesIO()
    with pd.ExcelWriter(file, engine="openpyxl") as writer:
        for name, table in sheets.items():
            _cells(table, xlsx_cell).to_excel(writer, sheet_name=name, index=False, freeze_panes=(1, 0))
            for column in writer.sheets[name].columns:
                column[0].parent.column_dimensions[column[0].column_letter].width = max(20, len(column[0].value) + 2)
                for cell in column:
                    _preserve_value(cell)
    return file.getvalue()


def _preserve_value(cell: Any) -> None:
    if cell.data_type in ("f", "e"):  # openpyxl took this text for a formula or an error code.
        cell.data_type = "s"
    elif isinstance(cell.value, float):  # It would write 16 digits, and some numbers need 17.
        cell.value = repr(float(cell.value))
        cell.data_type = "n"


@dataclass(frozen=True)
class Format:
    media_type: str
    write: Callable[[pd.DataFrame], bytes]


FORMATS = {
    "json": Format("application/json", as_json),
    "csv": Format("text/csv; charset=utf-8", as_csv),
    "xlsx": Format("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", as_xlsx),
}


def _cells(table: pd.DataFrame, convert: Callable[[Any], object]) -> pd.DataFrame:
    """The table with its cells converted.

    `DataFrame.map` would infer types again, and turn a column of whole numbers and nulls into floats.
    """
    return pd.DataFrame(dict(zip(table, _columns(table, convert), strict=True)), dtype=object)


def _columns(table: pd.DataFrame, convert: Callable[[Any], object]) -> Iterator[list[object]]:
    """Each column as a list, with None for nulls. Only text and times are converted, each distinct value once."""
    converted = cache(convert)
    for _, column in table.items():
        cells = column.astype(object).where(column.notna(), None).tolist()
        is_numeric = pd.api.types.is_numeric_dtype(column)
        yield cells if is_numeric else [converted(cell) if isinstance(cell, str | datetime) else cell for cell in cells]


def _json_cell(cell: object) -> object:
    return f"{cell.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if isinstance(cell, datetime) else cell


def _csv_cell(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else _json_cell(cell)


def xlsx_cell(cell: object) -> object:
    if isinstance(cell, datetime):
        return cell.astimezone(UTC).replace(tzinfo=None, microsecond=0)
    return _NOT_XML.sub("\ufffd", cell) if isinstance(cell, str) else cell
