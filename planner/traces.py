"""Reads a trace of requests: Azure's CSV, or Mooncake's JSON Lines."""

import csv
import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from costmodel.errors import SpecError, quoted
from costmodel.inference.simulation import Requests
from costmodel.spec.common import MOST_TOKENS
from costmodel.units import MILLI
from planner.spec_files import decode

MAX_TRACE_BYTES = 200_000_000
MAX_REQUESTS = 1_000_000
TITLE_LINES = 20

CSV_COLUMNS = ("TIMESTAMP", "ContextTokens", "GeneratedTokens")
JSON_KEYS = ("timestamp", "input_length", "output_length")
# "1.234" could be a fraction or a thousand, so only a decimal part that cannot be a group of three is taken.
_COUNT = re.compile(r"(\d{1,9}|\d{1,3}(?:[, \u00a0\u202f']\d{3}){1,2})(?:[.,]00?)?", re.ASCII)
_SCIENTIFIC = re.compile(r"\d(\.\d+)?[eE]\+?\d\d?", re.ASCII)


class _Request(NamedTuple):
    arrival_s: float
    input_tokens: int
    output_tokens: int


def _refusal(line: int, problem: str) -> SpecError:
    return SpecError.at("trace", f"Line {line:,}: {problem}")


def read_trace(data: bytes) -> Requests:
    """Sorted by arrival, from time 0. Raises `SpecError` with the line of the first bad row."""
    if len(data) > MAX_TRACE_BYTES:
        raise SpecError.at("trace", f"A trace can be at most {MAX_TRACE_BYTES:,} bytes.")
    lines = re.split("\r\n|\r|\n", decode(data).rstrip("\x1a"))
    is_json = next((line for line in lines if line.strip()), "").lstrip().startswith("{")
    rows = []
    for request in (_json_requests if is_json else _csv_requests)(lines):
        rows.append(request)
        if len(rows) > MAX_REQUESTS:
            raise SpecError.at("trace", f"A trace can hold at most {MAX_REQUESTS:,} requests. Send a part of it.")
    if not rows:
        raise SpecError.at("trace", "The trace holds no requests.")
    arrival_s, inputs, outputs = np.array(sorted(rows, key=lambda row: row.arrival_s), dtype=float).T
    # Even an empty prompt or answer takes a step.
    return Requests(arrival_s - arrival_s[0], np.maximum(inputs, 1), np.maximum(outputs, 1))


def _tokens(line: int, column: str, value: object) -> int:
    text = str(value).strip()
    match = _COUNT.fullmatch(f"{float(text):.2f}" if _SCIENTIFIC.fullmatch(text) else text)
    if match is None or (tokens := int(re.sub(r"\D", "", match[1]))) > MOST_TOKENS:
        raise _refusal(line, f"{column} is {quoted(value)}. Give a whole number of tokens, up to {MOST_TOKENS:,}.")
    return tokens


def _json_requests(lines: list[str]) -> Iterator[_Request]:
    for line, text in enumerate(lines, start=1):
        if not text.strip():
            continue
        try:
            row: dict[str, Any] = {key.lower(): value for key, value in json.loads(text).items()}
        except (ValueError, AttributeError, RecursionError):
            raise _refusal(line, "this is not a JSON object. Write one request on each line.") from None
        if missing := [key for key in JSON_KEYS if key not in row]:
            raise _refusal(line, f"{missing[0]} is missing. Each request needs {', '.join(JSON_KEYS)}.")
        if not re.fullmatch(r"\d{1,16}(\.\d+)?", str(row["timestamp"]), re.ASCII):
            raise _refusal(line, f"timestamp is {quoted(row['timestamp'])}. Give it in milliseconds.")
        yield _Request(float(row["timestamp"]) * MILLI, *(_tokens(line, key, row[key]) for key in JSON_KEYS[1:]))


def _header(lines: list[str]) -> tuple[int, str, list[int], int]:
    """The header's line, which may lie below a title, with its delimiter, the places of our columns, and its width."""
    wanted = [name.lower() for name in CSV_COLUMNS]
    for line, text in enumerate(lines[:TITLE_LINES], start=1):
        for delimiter in ",;\t|":
            names = [re.sub("[^a-z]", "", cell.lower()) for cell in text.split(delimiter)]
            if all(names.count(name) == 1 for name in wanted):
                return line, delimiter, [names.index(name) for name in wanted], len(names)
    forms = f"a CSV with the columns {', '.join(CSV_COLUMNS)}, or JSON Lines with {', '.join(JSON_KEYS)}"
    raise SpecError.at("trace", f"No header was found. Give {forms}.")


def _csv_requests(lines: list[str]) -> Iterator[_Request]:
    header_line, delimiter, places, width = _header(lines)
    reader = csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=delimiter != "\t")
    try:
        for cells in reader:
            line = header_line + reader.line_num
            if not "".join(cells).strip():
                continue
            if len(cells) <= max(places) or "".join(cells[width:]).strip():
                raise _refusal(line, f"the row has {len(cells)} cells where the header has {width}.")
            time, *counts = (cells[place] for place in places)
            tokens = (_tokens(line, name, count) for name, count in zip(CSV_COLUMNS[1:], counts, strict=True))
            yield _Request(_seconds(line, time), *tokens)
    except csv.Error as error:
        raise _refusal(header_line + reader.line_num, f"{error}.") from None


def _seconds(line: int, text: str) -> float:
    """Only dates with the year first are read, since 01/02 could be either month."""
    written = text.strip().removesuffix(" UTC").replace("/", "-")
    try:
        if not re.search(r"\d:\d\d:\d\d", written):
            raise ValueError
        time = datetime.fromisoformat(written)
    except ValueError:
        raise _refusal(line, f"TIMESTAMP is {quoted(text)}. Write it like 2023-11-16 18:15:46.680.") from None
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
