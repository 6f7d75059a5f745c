"""A chargeback statement as a workbook that can be sent on as it is."""

import io
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side
from openpyxl.utils import get_column_letter

from planner.core.moments import now
from planner.files.writing import xlsx_cell
from planner.reports.chargeback_statement import DOLLAR_NAMES, DOLLARS, HOUR_NAMES, HOURS, HOW_HOURS_ADD_UP, Statement

_FORMATS = {"text": "General", "month": "mmm yyyy", "hours": "#,##0.00", "usd": '"$"#,##0.00'}
_TEXT_WIDTH, _FIGURE_WIDTH = 28, 17
_HEADER_ROW = 5


def as_statement_workbook(statement: Statement) -> bytes:
    book = Workbook(write_only=True)
    for style in _styles():
        book.add_named_style(style)
    _by_month(book, statement, "Summary", {"team_name": "Team", "team": "Team id", "cost_centre": "Cost centre"})
    _by_month(book, statement, "Cost centres", {"cost_centre": "Cost centre"})
    _detail(book, statement)
    _notes(book, statement)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


class _Sheet:
    """A sheet under a title, written a row at a time. Each column has a kind, which is a key of `_FORMATS`."""

    def __init__(self, book: Workbook, name: str, kinds: Sequence[str], widths: Sequence[int]) -> None:
        self.sheet: Any = book.create_sheet(name)
        self.kinds = kinds
        for number, width in enumerate(widths, 1):
            self.sheet.column_dimensions[get_column_letter(number)].width = width
        self.sheet.sheet_view.showGridLines = False
        self.sheet.sheet_properties.pageSetUpPr.fitToPage = True
        self.sheet.page_setup.orientation, self.sheet.page_setup.fitToHeight = "landscape", 0

    def head(self, statement: Statement, title: str, labels: Sequence[str], *, frozen_columns: int) -> None:
        self.sheet.freeze_panes = f"{get_column_letter(frozen_columns + 1)}{_HEADER_ROW + 1}"
        self.sheet.print_title_rows = f"{_HEADER_ROW}:{_HEADER_ROW}"
        self.sheet.row_dimensions[_HEADER_ROW].height = 32
        self.line(f"{title}, {statement.period}", "title")
        self.line(f"{statement.scope}. In US dollars, by calendar month in UTC.", "note")
        self.line(f"From Ridgeline's ledger as it stood on {now():%Y-%m-%d at %H:%M} UTC.", "note")
        self.line("")
        self.row(labels, "header")

    def line(self, text: str, style: str = "text") -> None:
        self.sheet.append([self.cell(text, style)])

    def row(self, values: Iterable[object], role: str = "") -> None:
        cells = zip(values, self.kinds, strict=True)
        self.sheet.append([self.cell(value, f"{kind} {role}".strip()) for value, kind in cells])

    def cell(self, value: Any, style: str) -> Any:
        cell = WriteOnlyCell(self.sheet, None if value == "" or pd.isna(value) else xlsx_cell(value))
        if isinstance(cell.value, str):
            cell.data_type = "s"  # Or openpyxl would take a name that starts with = for a formula.
        cell.style = style
        return cell


def _by_month(book: Workbook, statement: Statement, name: str, labels: dict[str, str]) -> None:
    months = [*(f"{month:%b %Y}" for month in statement.months), "Total"]
    widths = [_TEXT_WIDTH, *[20] * (len(labels) - 1), *[_FIGURE_WIDTH] * len(months)]
    sheet = _Sheet(book, name, ["text"] * len(labels) + ["usd"] * len(months), widths)
    by = next(iter(labels.values())).lower()
    sheet.head(statement, f"GPU chargeback by {by}", [*labels.values(), *months], frozen_columns=1)
    for (first, *others), charged in statement.charged_by_month(*labels):
        sheet.row([first or "(none)", *others, *charged])
    sheet.row(["Total", *[""] * (len(labels) - 1), *statement.charged_in_all()], "total")
    for caveat in statement.caveats():
        sheet.line("")
        sheet.line(caveat.title, "warning")
        sheet.line(caveat.text, "note")


def _detail(book: Workbook, statement: Statement) -> None:
    keys = {"time": "Month", "team_name": "Team", "team": "Team id", "cost_centre": "Cost centre"}
    keys |= {"pool_name": "Pool", "accelerator": "Accelerator"}
    kinds = ["month", *["text"] * (len(keys) - 1), *["hours"] * len(HOURS), *["usd"] * len(DOLLARS)]
    sheet = _Sheet(book, "Detail", kinds, [12, _TEXT_WIDTH, 20, 16, 22, 22, *[_FIGURE_WIDTH] * len(_meanings())])
    sheet.head(statement, "GPU chargeback by team and pool", [*keys.values(), *_meanings()], frozen_columns=2)
    sheet.sheet.auto_filter.ref = f"A{_HEADER_ROW}:{get_column_letter(len(kinds))}{_HEADER_ROW + len(statement.rows)}"
    for row in statement.rows[[*keys, *HOUR_NAMES, *DOLLAR_NAMES]].itertuples(index=False, name=None):
        sheet.row(row)
    sheet.line("")  # The gap keeps the totals out of a sort or a filter.
    for accelerator, *figures in statement.sums("accelerator").itertuples(index=False, name=None):
        sheet.row(["Subtotal", *[""] * (len(keys) - 2), accelerator, *figures])
    sheet.row(["Total", *[""] * (len(keys) - 1 + len(HOURS)), *statement.total.values()], "total")


def _notes(book: Workbook, statement: Statement) -> None:
    sheet = _Sheet(book, "Notes", ["text", "text"], [_TEXT_WIDTH, 100])
    sheet.head(statement, "Notes on the GPU chargeback", ["Column", "Meaning"], frozen_columns=0)
    for row in _meanings().items():
        sheet.row(row)
    sheet.row(["Cost centre", "The team's at present, for every month."])
    sheet.line("")
    sheet.line("The first two sheets show what is charged. Dollars are blank in a pool with no price.", "note")
    sheet.line(HOW_HOURS_ADD_UP, "note")


def _meanings() -> dict[str, str]:
    hours = {f"{column.label} GPU-hours": column.meaning for column in HOURS}
    return hours | {f"{column.label}, USD": column.meaning for column in DOLLARS}


def _styles() -> list[NamedStyle]:
    font = partial(Font, name="Calibri", size=11)
    styles = [
        NamedStyle("title", font(size=15, bold=True)),
        NamedStyle("note", font(color="595959")),
        NamedStyle("warning", font(bold=True, color="9C5700")),
    ]
    for kind, number_format in _FORMATS.items():
        side = "right" if kind in ("hours", "usd") else "left"
        shared: dict[str, Any] = {"number_format": number_format, "alignment": Alignment(side)}
        styles += [
            NamedStyle(kind, font(), **shared),
            NamedStyle(f"{kind} total", font(bold=True), border=Border(top=Side("thin")), **shared),
            NamedStyle(
                f"{kind} header",
                font(bold=True, color="FFFFFF"),
                PatternFill("solid", "0F5F57"),
                alignment=Alignment(side, "center", wrap_text=True),
            ),
        ]
    return styles
