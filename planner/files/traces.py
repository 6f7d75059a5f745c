"""Reads a trace of requests: a table with Azure's or BurstGPT's columns, or Mooncake's JSON Lines."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import IO, Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field
from typing_extensions import TypedDict

from costmodel.catalog.spec import MAX_TOKENS
from costmodel.core.documents import CaseFolded, Document
from costmodel.core.errors import SpecError, quoted
from costmodel.core.quantities import Seconds, parse_quantity
from costmodel.inference.replay import ReplayResult
from costmodel.inference.simulation import Requests
from planner.files.headers import bare_title
from planner.files.numbers import number_readings
from planner.files.tables import CHUNK_ROWS, LINES_PER_ROW, Rows, read_table, refusing_unreadable, rereadable
from planner.files.text import decode, text_lines
from planner.files.times import time_readings
from planner.files.trace_times import TITLES, Layout, TimeColumn, TimeUnit, UnitTaken, in_seconds, unit_of
from planner.files.trace_windows import Block, Spool, busiest_start_s, window

MAX_TRACE_BYTES = 2_000_000_000
MAX_TRACE_ROWS = 50_000_000
MAX_REQUESTS = 1_000_000
"""The most that are replayed. A longer trace gives a window."""

COLUMNS = {
    "arrival": list(TITLES),
    "input": ["ContextTokens", "Request tokens"],
    "output": ["GeneratedTokens", "Response tokens"],
}
JSON_LENGTHS = ("input_length", "output_length")
_WHOLE_TOKENS = f"Give a whole number of tokens, up to {MAX_TOKENS:,}."
_SNIFFED_BYTES = 4096
_JSON = re.compile(r"\s*(?:\[\s*)?\{")
_LATEST_TIME = 1e19
_COMPACT_TIME = r"(?:19|20)[0-9]{12}"
_ROUNDED_UNIX_TIME = r"[0-9](?:[.,][0-9]{0,8})?[eE]\+?(?:0?9|1[0-9])"


class TraceOptions(Document):
    time_unit: Annotated[TimeUnit, CaseFolded] | None = None
    """The unit of times that are plain numbers."""
    start_s: Annotated[Seconds, Field(ge=0, le=1e12)] | None = None
    """Where the replay starts, in seconds after the trace's first request. By default, where it is busiest."""
    duration_s: Annotated[Seconds, Field(ge=0.001, le=1e12)] | None = None
    """How many seconds of the trace to replay. By default, as many as fit."""


class Notes(TypedDict):
    """What the reader took a trace to mean, and what it left out."""

    assumptions: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class Trace:
    requests: Requests
    """Sorted by arrival, from time 0."""
    notes: Notes = field(default_factory=lambda: Notes(assumptions=[], warnings=[]))

    def noted_in(self, result: ReplayResult) -> ReplayResult:
        noted = result.copy()
        noted["assumptions"] = result["assumptions"] + self.notes["assumptions"]
        noted["warnings"] = self.notes["warnings"] + result["warnings"]
        return noted


def read_trace(source: bytes | IO[bytes], options: TraceOptions | None = None) -> Trace:
    """Raises `SpecError` with the place of the first bad row, or on the option that would settle a doubt."""
    options, notes = options or TraceOptions(), Notes(assumptions=[], warnings=[])
    with refusing_unreadable("trace"), rereadable(source, MAX_TRACE_BYTES) as file, TemporaryFile() as scratch:
        is_json = bool(_JSON.match(decode(file.read(_SNIFFED_BYTES))))
        file.seek(0)
        spool = Spool(scratch)
        column = _fill(spool, _json_blocks(file) if is_json else _table_blocks(file), notes)
        taken = unit_of(column, spool.times, options.time_unit)
        if taken.note:
            (notes["warnings"] if taken.is_doubtful else notes["assumptions"]).append(taken.note)
        arrival_s, inputs, outputs = _chosen(spool, taken, options, notes).T
    if not np.diff(arrival_s).all():
        if taken.is_calendar and not is_json and not ((arrival_s + taken.seconds(spool.times.first)) % 60).any():
            message = "No TIMESTAMP has seconds, so requests would arrive in false bursts. A spreadsheet may have cut"
            raise SpecError.at("trace", f"{message} them. Write times like 2023-11-16 18:15:46.680.")
        if not (arrival_s % 1).any():
            notes["warnings"].append("Times are whole seconds, so requests arrive in bunches, which raises TTFT.")
    # Even an empty prompt or answer takes a step.
    return Trace(Requests(arrival_s - arrival_s[0], np.maximum(inputs, 1), np.maximum(outputs, 1)), notes)


def _fill(spool: Spool, blocks: Iterator[tuple[TimeColumn, Block]], notes: Notes) -> TimeColumn:
    first, failed = None, 0
    for column, block in blocks:
        first = first or column
        if (column.layout, column.named_unit) != (first.layout, first.named_unit):
            raise SpecError.at("trace", "The file joins traces whose times may differ in unit. Send one at a time.")
        has_failed = (block[:, 2] == 0) & (column.layout == "BurstGPT")
        failed += int(has_failed.sum())
        spool.add(block[~has_failed])
    if not first or not spool.times.count:
        raise SpecError.at("trace", "The trace holds no requests" + (" but failed ones." if failed else "."))
    if failed:
        share = f"{failed:,} of the file's {failed + spool.times.count:,}"
        notes["warnings"].append(f"Requests with 0 response tokens failed, and are left out: {share}.")
    return first


def _chosen(spool: Spool, taken: UnitTaken, options: TraceOptions, notes: Notes) -> Block:
    """The requests that are replayed."""
    total, start_s, duration_s = spool.times.count, options.start_s, options.duration_s or math.inf
    if start_s is None:
        start_s = busiest_start_s(spool.blocks(taken.seconds), total, duration_s=duration_s, most=MAX_REQUESTS)
    kept, count = window(spool.blocks(taken.seconds), start_s=start_s, duration_s=duration_s, most=MAX_REQUESTS)
    whole = in_seconds(taken.seconds(spool.times.span))
    if not count:
        advice = f"Give another start_s: it counts from the first request, and the last comes {whole} later."
        raise SpecError.at("start_s", f"No request arrives in this window. {advice}")
    if len(kept) < total:
        which = "The trace's busiest stretch" if options.start_s is None else "A window of the trace"
        notes["assumptions"].append(
            f"{which} is replayed: {len(kept):,} of its {total:,} requests, from {in_seconds(start_s)} to "
            f"{in_seconds(kept[-1, 0])} of its {whole}. start_s and duration_s choose another."
        )
    if len(kept) < count and (options.start_s is not None or options.duration_s):
        notes["warnings"].append(f"The window is cut short, since a replay holds at most {MAX_REQUESTS:,} requests.")
    return kept


def _table_blocks(file: IO[bytes]) -> Iterator[tuple[TimeColumn, Block]]:
    has_dates = None
    for rows in read_table(
        file, COLUMNS, required=list(COLUMNS), field="trace", most_bytes=MAX_TRACE_BYTES, most_rows=MAX_TRACE_ROWS
    ):
        text = rows.text("arrival")
        rows.refuse(text == "", "arrival", "Give the time when the request arrived.")
        if has_dates is None:
            has_dates = any(map(_is_date, text))
        times = _dates_us(rows, text) if has_dates else _plain_times(rows, text)
        layout: Layout = "BurstGPT" if bare_title(rows.header.title("output")) == "responsetokens" else "Azure"
        column = TimeColumn(rows.header.title("arrival"), layout, has_dates)
        yield column, np.column_stack([times, _tokens(rows, "input"), _tokens(rows, "output")])


def _is_date(cell: str) -> bool:
    return bool(re.fullmatch(_COMPACT_TIME, cell) or (not number_readings(cell) and time_readings(cell)))


def _dates_us(rows: Rows, text: "pd.Series[str]") -> "pd.Series[int]":
    cause = "Other rows have dates, and this number could be days or seconds. Write it as a date too."
    rows.refuse(text.str.fullmatch("[0-9]{1,9}"), "arrival", cause)
    return rows.times("arrival", UTC).dt.as_unit("us").astype("int64")


def _plain_times(rows: Rows, text: "pd.Series[str]") -> "pd.Series[float]":
    cause = "A spreadsheet has rounded this time, so requests would arrive in false bursts. Save all its digits."
    rows.refuse(text.str.fullmatch(_ROUNDED_UNIX_TIME), "arrival", cause)
    times = _numbers(rows, "arrival")
    rows.refuse(times.abs() >= _LATEST_TIME, "arrival", "This is too large for a time in any unit.")
    return times


def _numbers(rows: Rows, name: str) -> "pd.Series[float]":
    """Bare digits read the same under any decimal mark, and so can be read all at once."""
    text = rows.text(name)
    return text.astype(float) if text.str.fullmatch("[0-9]{1,19}").all() else rows.numbers(name)


def _tokens(rows: Rows, name: str) -> "pd.Series[float]":
    tokens = _numbers(rows, name)
    rows.refuse(~tokens.between(0, MAX_TOKENS) | (tokens % 1 != 0), name, _WHOLE_TOKENS)
    return tokens


def _refusal(line: int, problem: str) -> SpecError:
    return SpecError.at("trace", f"Line {line:,}: {problem}")


def _json_blocks(file: IO[bytes]) -> Iterator[tuple[TimeColumn, Block]]:
    objects = _json_objects(file)
    first = next(objects)
    key = next((title.lower() for title in TITLES if title.lower() in first[1]), "timestamp")
    requests = (_json_request(line, row, key) for line, row in chain([first], objects))
    while len(block := np.fromiter(islice(requests, CHUNK_ROWS), dtype=(float, 3))):
        yield TimeColumn(key, "Mooncake"), block


def _json_objects(file: IO[bytes]) -> Iterator[tuple[int, dict[str, Any]]]:
    lines = enumerate(text_lines(file, most_lines=LINES_PER_ROW * MAX_TRACE_ROWS), start=1)
    for count, (line, text) in enumerate(((line, text) for line, text in lines if text.strip()), start=1):
        if count > MAX_TRACE_ROWS:
            raise SpecError.at("trace", f"A trace can hold at most {MAX_TRACE_ROWS:,} requests. Send a part of it.")
        try:
            row = {key.lower(): value for key, value in json.loads(text).items()}
        except (ValueError, AttributeError, RecursionError):
            raise _refusal(line, "this is not a JSON object. Write one request on each line.") from None
        yield line, row


def _json_request(line: int, row: dict[str, Any], time_key: str) -> tuple[float, float, float]:
    keys = (time_key, *JSON_LENGTHS)
    if missing := [key for key in keys if key not in row]:
        raise _refusal(line, f"{missing[0]} is missing. Each request needs {', '.join(keys)}.")
    if not re.fullmatch(r"\d{1,19}(\.\d+)?(e-\d+)?", str(row[time_key]), re.ASCII):
        raise _refusal(line, f"{time_key} is {quoted(row[time_key])}. Give it as a plain number, such as 1500.")
    inputs, outputs = (_json_tokens(line, key, row[key]) for key in JSON_LENGTHS)
    return float(row[time_key]), inputs, outputs


def _json_tokens(line: int, key: str, value: object) -> float:
    try:
        tokens = value if type(value) is int else float(parse_quantity(value, {"": 1}))
    except ValueError:
        tokens = np.nan
    if not 0 <= tokens <= MAX_TOKENS or tokens % 1:
        raise _refusal(line, f"{key} is {quoted(value)}. {_WHOLE_TOKENS}")
    return tokens
