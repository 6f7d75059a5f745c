"""A page's table as a file for a spreadsheet. The API's reports are for programs, and keep their own columns."""

import codecs
from collections.abc import Callable, Iterable, Mapping

import pandas as pd
from django.http import HttpRequest, HttpResponse

from planner.core.slots import acquire_slot
from planner.files.writing import FORMATS


def download(
    request: HttpRequest, filename: str, rows: Callable[[], Iterable[Mapping[str, object]]]
) -> HttpResponse | None:
    """The file that the address asks for with `format`, or None if it asks for the page. Empty columns are left out."""
    if (name := request.GET.get("format")) not in ("csv", "xlsx"):
        return None
    if name == "xlsx":
        acquire_slot()
    table = pd.DataFrame(list(rows()), dtype=object).dropna(axis="columns", how="all")
    if table.empty:
        return None
    # Without the mark, Excel reads a CSV file in the system's own encoding.
    content = (codecs.BOM_UTF8 if name == "csv" else b"") + FORMATS[name].write(table)
    disposition = {"Content-Disposition": f'attachment; filename="{filename}.{name}"'}
    return HttpResponse(content, content_type=FORMATS[name].media_type, headers=disposition)
