"""Writes catalog entries in the order of their keys and fields, so that a change to one is a small diff."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from planner.catalog.files.contents import SCHEMA_VERSION, HardwareEntry, columns
from planner.files import writing
from planner.files.documents import write_yaml

Tables = Mapping[str, Sequence[HardwareEntry]]


def plain(value: object) -> Any:
    """Turns a whole float into an int, so that it is written as 80 and not 80.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _rows(table: str, entries: Sequence[HardwareEntry]) -> list[dict[str, Any]]:
    names = columns(table)
    return [{name: plain(getattr(entry, name)) for name in names} for entry in sorted(entries, key=lambda e: e.key)]


def _frame(table: str, entries: Sequence[HardwareEntry]) -> pd.DataFrame:
    return pd.DataFrame(_rows(table, entries), columns=columns(table), dtype=object)


def _document(tables: Tables) -> dict[str, Any]:
    lists = {
        table: [
            {name: value for name, value in row.items() if value not in (None, "")} for row in _rows(table, entries)
        ]
        for table, entries in tables.items()
    }
    return {"schema_version": SCHEMA_VERSION, **lists}


def _as_yaml(tables: Tables) -> bytes:
    return write_yaml(_document(tables)).encode()


def _as_json(tables: Tables) -> bytes:
    return f"{json.dumps(_document(tables), indent=2, ensure_ascii=False, default=str)}\n".encode()


def _as_csv(tables: Tables) -> bytes:
    [(table, entries)] = tables.items()
    return writing.as_csv(_frame(table, entries))


def _as_xlsx(tables: Tables) -> bytes:
    return writing.as_workbook({table: _frame(table, entries) for table, entries in tables.items()})


@dataclass(frozen=True)
class Writer:
    media_type: str
    write: Callable[[Tables], bytes]


WRITERS = {
    "yaml": Writer("application/yaml", _as_yaml),
    "json": Writer(writing.FORMATS["json"].media_type, _as_json),
    "csv": Writer(writing.FORMATS["csv"].media_type, _as_csv),
    "xlsx": Writer(writing.FORMATS["xlsx"].media_type, _as_xlsx),
}
