"""The catalog that ships with Ridgeline, read from `data/`."""

import csv
import json
from functools import cache
from typing import Any

from costmodel.catalog import Catalog
from costmodel.core.constants import DATA


@cache
def builtin_catalog() -> Catalog:
    tables = {name: _rows(name) for name in ("accelerators", "clusters", "prices")}
    tables["models"] = json.loads((DATA / "models.json").read_text(encoding="utf-8"))
    return Catalog.from_stored({name: {row["key"]: row for row in rows} for name, rows in tables.items()})


def _rows(name: str) -> list[dict[str, Any]]:
    with (DATA / f"{name}.csv").open(encoding="utf-8", newline="") as table:
        return [
            {column: {"true": True, "false": False}.get(cell, cell) for column, cell in row.items() if cell}
            for row in csv.DictReader(table)
        ]
