"""Every fitted number lives in `data/constants.json`, with its meaning and its physical bounds."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from costmodel.units import Array

DATA = Path(__file__).parent.parent / "data"
CONSTANTS_FILE = DATA / "constants.json"
UNSEEN_FILE = DATA / "constants_without_source.json"
"""For each table and source, the table's constants as fitted without that source. No prediction reads it."""

Constants: TypeAlias = Mapping[str, Array]
"""Values by name. The fit passes columns of values, and so prices many settings in one pass."""


def read_constants_file() -> dict[str, Any]:
    document: dict[str, Any] = json.loads(CONSTANTS_FILE.read_text(encoding="utf-8"))
    return document


@cache
def builtin_constants() -> Constants:
    tables = read_constants_file()
    return {name: entry["value"] for table in tables.values() for name, entry in table.items()}


def by_vintage(constants: Constants, name: str, maturity: float) -> Array:
    """Between a constant's value for early software, at maturity 0, and for recent software, at 1."""
    early, recent = constants[f"{name}_early"], constants[f"{name}_recent"]
    return early + maturity * (recent - early)
