"""Reads a trace of requests: a table with Azure's columns, or Mooncake's JSON Lines."""

import json
import re
from collections.abc import Iterator
from datetime import UTC
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from costmodel.catalog.spec import MAX_TOKENS
from costmodel.core.errors import SpecError, quoted
from costmodel.core.quantities import parse_quantity
from costmodel.core.units import MEGA, MILLI
from costmodel.inference.simulation import Requests
from planner.files.tables import LINES_PER_ROW, Rows, read_table, refusing_unreadable, rereadable
from planner.files.text import decode, text_lines

MAX_TRACE_BYTES = 200_000_000
MAX_REQUESTS = 1_000_000

COLUMNS = {"arrival": ["TIMESTAMP"], "input": ["ContextTokens"], "output": ["GeneratedTokens"]}
JSON_KEYS = ("timestamp", "input_length", "output_length")
_WHOLE_TOKENS = f"Give a whole number of tokens, up to {MAX_TOKENS:,}."
_MINUTE_US = 60_000_000
_SNIFFED_BYTES = 4096


def read_trace(source: bytes | IO[bytes]) -> Requests:
    """A trace's requests, sorted by arrival from time 0. Raises `SpecError` with the place of the first bad row."""
    with refusing_unreadable("trace"), rereadable(source, MAX_TRACE_BYTES) as file:
        is_json = decode(file.read(_SNIFFED_BYTES)).lstrip().startswith("{")
        file.seek(0)
        requests = np.fromiter(_json_requests(file), dtype=(float, 3)) if is_json else _table_requests(file)
    if not len(requests):
        raise SpecError.at("trace", "The trace holds no requests.")
    arrival_s, inputs, outputs = requests[np.argsort(requests[:, 0], kind="stable")].T
    # Even an empty prompt or answer takes a step.
    return Requests(arrival_s - arrival_s[0], np.maximum(inputs, 1), np.maximum(outputs, 1))


def _table_requests(file: IO[bytes]) -> NDArray[np.float64]:
    table = read_table(
        file, COLUMNS, required=list(COLUMNS), field="trace", most_bytes=MAX_TRACE_BYTES, most_rows=MAX_REQUESTS
    )
    chunks = [np.column_stack([_arrivals_us(rows), _tokens(rows, "input"), _tokens(rows, "output")]) for rows in table]
    if not chunks:
        return np.empty((0, 3))
    requests = np.concatenate(chunks)
    arrival_us = requests[:, 0]
    if not (arrival_us % _MINUTE_US).any() and len(np.unique(arrival_us)) < len(arrival_us):
        message = "No TIMESTAMP has seconds, so requests would arrive in false bursts. A spreadsheet may have cut them."
        raise SpecError.at("trace", f"{message} Write times like 2023-11-16 18:15:46.680.")
    requests[:, 0] = (arrival_us - arrival_us.min()) / MEGA
    return requests


def _arrivals_us(rows: Rows) -> "pd.Series[int]":
    times = rows.times("arrival", UTC)
    rows.refuse(times.isna(), "arrival", "Give the time when the request arrived.")
    return times.dt.as_unit("us").astype("int64")


def _tokens(rows: Rows, name: str) -> "pd.Series[float]":
    tokens = rows.numbers(name)
    rows.refuse(~tokens.between(0, MAX_TOKENS) | (tokens % 1 != 0), name, _WHOLE_TOKENS)
    return tokens


def _refusal(line: int, problem: str) -> SpecError:
    return SpecError.at("trace", f"Line {line:,}: {problem}")


def _json_requests(file: IO[bytes]) -> Iterator[tuple[float, float, float]]:
    lines = enumerate(text_lines(file, most_lines=LINES_PER_ROW * MAX_REQUESTS), start=1)
    for count, (line, text) in enumerate(((line, text) for line, text in lines if text.strip()), start=1):
        if count > MAX_REQUESTS:
            raise SpecError.at("trace", f"A trace can hold at most {MAX_REQUESTS:,} requests. Send a part of it.")
        try:
            row: dict[str, Any] = {key.lower(): value for key, value in json.loads(text).items()}
        except (ValueError, AttributeError, RecursionError):
            raise _refusal(line, "this is not a JSON object. Write one request on each line.") from None
        if missing := [key for key in JSON_KEYS if key not in row]:
            raise _refusal(line, f"{missing[0]} is missing. Each request needs {', '.join(JSON_KEYS)}.")
        if not re.fullmatch(r"\d{1,16}(\.\d+)?", str(row["timestamp"]), re.ASCII):
            raise _refusal(line, f"timestamp is {quoted(row['timestamp'])}. Give it in milliseconds.")
        inputs, outputs = (_json_tokens(line, key, row[key]) for key in JSON_KEYS[1:])
        yield float(row["timestamp"]) * MILLI, inputs, outputs


def _json_tokens(line: int, key: str, value: object) -> float:
    try:
        tokens = value if type(value) is int else float(parse_quantity(value, {"": 1}))
    except ValueError:
        tokens = np.nan
    if not 0 <= tokens <= MAX_TOKENS or tokens % 1:
        raise _refusal(line, f"{key} is {quoted(value)}. {_WHOLE_TOKENS}")
    return tokens
