"""A backup is gzipped JSON Lines: a header, then for each table a line that names its columns and a line a row.

The header names the migrations that the tables were at. A later release loads them in that shape and then migrates,
so an old backup opens wherever an old database would.
"""

import base64
from collections.abc import Callable
from datetime import date
from typing import Any

from django.apps.registry import Apps
from django.db import models

from planner.ops.database import DISPOSABLE_APPS

MARK, VERSION = "ridgeline-backup", 1
END = {"end": True}


def stored_tables(apps: Apps) -> dict[str, type[models.Model]]:
    tables = apps.get_models(include_auto_created=True)
    return {table._meta.label_lower: table for table in tables if table._meta.app_label not in DISPOSABLE_APPS}


def as_json(value: object) -> str:
    """Encodes the dates and bytes that JSON lacks. Django's own encoder would cut times to the millisecond."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    raise TypeError(f"A backup cannot hold {type(value).__name__}.")


def reader_of(column: "models.Field[Any, Any]") -> Callable[[Any], Any]:
    return column.to_python if isinstance(column, models.DateField | models.BinaryField) else lambda value: value
