"""What can be stored as JSON, and a column that gives it back unchanged."""

import json
import math
from datetime import date
from typing import Any

from django.db import models

from costmodel.core.documents import storable_text
from costmodel.core.errors import SpecError, quoted

MAX_DEPTH = 32
MAX_MAGNITUDE = 10**300
TOO_DEEP = f"Nest lists and objects at most {MAX_DEPTH} deep."


class ExactJSONField(models.JSONField):
    """JSON kept as text. PostgreSQL's jsonb would reorder the keys and return 6.3e24 as an integer."""

    def get_internal_type(self) -> str:
        return "TextField"

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> str | None:
        return None if value is None else json.dumps(value, allow_nan=False, separators=(",", ":"))


def storable(value: object, path: tuple[str, ...] = ()) -> Any:
    """`value` as strict JSON, or a `SpecError` at the part that cannot be."""
    if len(path) > MAX_DEPTH:
        raise SpecError.at(path[0], TOO_DEEP)
    if isinstance(value, dict):
        return {_text(str(key), path): storable(item, (*path, str(key))) for key, item in value.items()}
    if isinstance(value, list):
        return [storable(item, (*path, str(index))) for index, item in enumerate(value)]
    if isinstance(value, str | date):
        return _text(str(value), path)
    if isinstance(value, int | float):
        return _number(value, path)
    if value is not None:
        raise SpecError.at(".".join(path), f"Give text, a number, a list or an object, not {quoted(value)}.")
    return None


def _text(text: str, path: tuple[str, ...]) -> str:
    try:
        return storable_text(text)
    except ValueError as cause:
        raise SpecError.at(".".join(path), str(cause)) from None


def _number(number: float, path: tuple[str, ...]) -> float | str:
    # Published configs hold a bare Infinity. As text it is harmless in an unused key, and refused in the others.
    if "hf_config" in path and isinstance(number, float) and not math.isfinite(number):
        return json.dumps(number)
    if not abs(number) <= MAX_MAGNITUDE:
        raise SpecError.at(".".join(path), f"Give a finite number below {MAX_MAGNITUDE:.0e}.")
    return number
