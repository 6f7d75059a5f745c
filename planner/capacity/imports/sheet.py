"""Reads a company's spreadsheet of bookings."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from typing import IO, NamedTuple, TypeVar

import pandas as pd

from costmodel.core.errors import SpecError, quoted, suggestion
from costmodel.hardware.datasheet import MAX_GPUS
from planner.accounts.models import Team
from planner.accounts.teams import teams_by_any_name
from planner.capacity.access import named_pools
from planner.capacity.models import Pool
from planner.capacity.terms import Terms
from planner.capacity.usage.jobs import NO_TIME, seconds
from planner.core.names import folded
from planner.files.tables import Rows, UnreadColumns, read_table, refusing_unreadable, rereadable

MAX_BYTES, MAX_ROWS = 20 * 2**20, 100_000
# Each column's own name comes first, so that Team beats Account, and GPUs a column of GPU types.
COLUMNS = {
    "team": ["team", "account"],
    "pool": ["pool"],
    "gpus": ["gpus", "gpu count", "gpu"],
    "start": ["start", "start date", "from"],
    "end": ["end", "end date", "to", "until"],
    "start_time": ["start time", "from time"],
    "end_time": ["end time", "to time", "until time"],
    "purpose": ["purpose", "description", "notes", "project"],
    "id": ["booking id", "id"],
    "status": ["status", "state"],
}
REQUIRED = ("team", "pool", "gpus", "start", "end")
BOOKED = {
    *("", "approved", "booked", "confirmed", "granted", "reserved", "scheduled", "upcoming"),
    *("active", "running", "in progress", "ended", "done", "complete", "completed", "finished", "expired"),
}
NOT_BOOKED = {
    *("cancelled", "canceled", "rejected", "declined", "denied", "withdrawn", "void", "voided", "deleted"),
    *("draft", "requested", "submitted", "pending", "proposed", "tentative"),
}

Named = TypeVar("Named")


class Row(NamedTuple):
    line: int
    team: Team
    pool: Pool
    asked: Terms
    purpose: str | None
    """None if the sheet has no such column."""
    sheet_id: str


@dataclass
class Sheet:
    zone: tzinfo
    rows: list[Row] = field(default_factory=list)
    left_out_lines: list[int] = field(default_factory=list)
    """The rows whose status says that they are not booked."""
    left_out: list[Row] = field(default_factory=list)
    """Those of them that could be read."""
    unread: UnreadColumns = field(default_factory=UnreadColumns)


def read_sheet(source: bytes | IO[bytes], zone: tzinfo, progress: Callable[[float], None]) -> Sheet:
    sheet, free_text = Sheet(zone), ["team", "pool", "purpose", "id", "status"]
    with refusing_unreadable(""), rereadable(source, MAX_BYTES) as file:
        data = file.read()
    lines = data.count(b"\n") + 1
    for rows in read_table(
        data, COLUMNS, required=REQUIRED, free_text=free_text, field="", most_bytes=MAX_BYTES, most_rows=MAX_ROWS
    ):
        sheet.unread.note(rows)
        status = rows.text("status").str.lower()
        advice = "Write approved for a row to book or cancelled for one to leave out, or rename this column."
        rows.refuse(~status.isin(BOOKED | NOT_BOOKED), "status", advice)
        sheet.rows += _read(rows.where(status.isin(BOOKED)), zone)
        left_out = rows.where(status.isin(NOT_BOOKED))
        sheet.left_out_lines += left_out.lines.tolist()
        with suppress(SpecError):  # Nothing is made from these rows, so they need not be whole.
            sheet.left_out += _read(left_out, zone)
        progress(min(rows.lines.max() / lines, 1))
    if not (sheet.rows or sheet.left_out_lines):
        raise SpecError.at("", "The file has a header and no rows.")
    _require_distinct_ids(sheet.rows)
    return sheet


def _read(rows: Rows, zone: tzinfo) -> list[Row]:
    if not len(rows):
        return []
    pools = named_pools([])
    teams = _looked_up(rows, "team", teams_by_any_name())
    homes = _looked_up(rows, "pool", {folded(getattr(pool, key)): pool for key in ("name", "slug") for pool in pools})
    gpus = rows.numbers("gpus")
    start_s, end_s = (seconds(_with_time_of_day(rows, name), name, zone) for name in ("start", "end"))
    rows.refuse(~gpus.between(1, MAX_GPUS) | (gpus % 1 > 0), "gpus", f"Give a whole number from 1 to {MAX_GPUS:,}.")
    rows.refuse(start_s.isna(), "start", "Give the time at which it starts.")
    rows.refuse(end_s <= start_s, "end", "This must come after the start. A booking ends as its end date begins.")
    rows.refuse(rows.text("purpose").str.len() > 4000, "purpose", "Give at most 4,000 characters.")
    ids = rows.text("id").map(_plain_id).astype("str")
    rows.refuse(ids.str.len() > 200, "id", "Give at most 200 characters.")
    terms = map(Terms.lasting, gpus.astype(int), start_s, (end_s - start_s).fillna(math.inf))
    purposes = rows.text("purpose").tolist() if "purpose" in rows else [None] * len(rows)
    return list(map(Row, rows.lines, teams, homes, terms, purposes, ids))


def _looked_up(rows: Rows, name: str, known: Mapping[str, Named]) -> list[Named]:
    text: pd.Series[str] = rows.text(name).map(folded)
    if len(unknown := text[~text.isin(known)]):
        raise rows.refusal(unknown.index[0], name, f"There is no such {name}. {suggestion(unknown.iloc[0], known)}")
    return [known[each] for each in text]


def _with_time_of_day(rows: Rows, name: str) -> Rows:
    """The rows with each date joined to the time of day that stands in a column of its own."""
    column = f"{name}_time"
    timed = rows.where(rows.text(column) != "")
    if not len(timed):
        return rows
    days, clocks = timed.times(name, UTC, NO_TIME), timed.text(column)
    timed.refuse(days.isna(), column, "This time has no date.")
    timed.refuse(days != days.dt.normalize(), column, "The date has a time of day too. Keep one.")
    timed.refuse(~clocks.str.match(r"[0-9]{1,2}:[0-9]{2}"), column, "Write a time of day like 18:30.")
    cells = rows.cells.copy()
    cells.loc[days.index, name] = days.dt.strftime("%Y-%m-%d ") + clocks
    return replace(rows, cells=cells)


def _plain_id(text: str) -> str:
    """An id without what a spreadsheet may do to it: 007, 7 and 7.0 are one."""
    number = re.fullmatch(r"0*([0-9]+)(?:[.,]0)?", text[:300])
    return number[1] if number else folded(text)


def _require_distinct_ids(rows: list[Row]) -> None:
    lines: dict[tuple[int, str], int] = {}
    for row in rows:
        if row.sheet_id and (first := lines.setdefault((row.pool.pk, row.sheet_id), row.line)) != row.line:
            raise SpecError.at(
                "",
                f"Row {row.line:,}: the id {quoted(row.sheet_id)} is also row {first:,}'s. "
                "Give each booking its own, or rename this column.",
            )
