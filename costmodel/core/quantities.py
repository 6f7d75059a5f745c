"""Numbers as people type them: `15T`, `70B`, `1.4e12`, `15,000,000`, and `8k` for a length in tokens."""

import re
from collections.abc import Mapping
from decimal import Decimal
from functools import partial
from numbers import Integral, Real
from typing import Annotated

from pydantic import BeforeValidator

from costmodel.core.errors import quoted

DECIMAL = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9, "t": 10**12}
TOKEN_LENGTH = {"": 1, "k": 2**10, "m": 2**20}
BYTES = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
LARGEST = Decimal("1e300")

_QUANTITY = re.compile(
    r"(?P<digits>[+-]?(?:[1-9]\d{0,2}(?:[,_ ]\d{3})+|\d+|(?=\.\d))(?:\.\d*)?(?:e[+-]?\d{1,3})?) ?(?P<suffix>[a-z]*)",
    re.ASCII,
)


def parse_quantity(value: object, suffixes: Mapping[str, int] = DECIMAL) -> Decimal:
    """Decimal arithmetic keeps `8.2B` exactly 8,200,000,000."""
    if isinstance(value, bool) or not isinstance(value, str | Real | Decimal):
        raise ValueError(f"Give a number, not {quoted(value)}.")
    if isinstance(value, str):
        number = _parse_text(value, suffixes)
    else:
        number = Decimal(int(value)) if isinstance(value, Integral) else Decimal(str(value))
    if not number.is_finite() or abs(number) > LARGEST:
        raise ValueError(f"Give a finite number below {LARGEST:.0e}.")
    return number


def _parse_text(text: str, suffixes: Mapping[str, int]) -> Decimal:
    match = _QUANTITY.fullmatch(" ".join(text.lower().split())) if len(text) <= 60 else None
    if match is None:
        raise ValueError(f"Cannot read {quoted(text)} as a number. Write it like 4096, 15,000, 1.4e12 or 1.5M.")
    if match["suffix"] not in suffixes:
        known = ", ".join(suffix.upper() for suffix in suffixes if suffix)
        raise ValueError(f"Cannot read the unit in {quoted(text)}. Write a plain number, or end it with {known}.")
    return Decimal(re.sub("[,_ ]", "", match["digits"])) * suffixes[match["suffix"]]


def _whole(value: object, suffixes: Mapping[str, int]) -> int:
    number = parse_quantity(value, suffixes)
    if number != number.to_integral_value():
        raise ValueError(f"Give a whole number, not {quoted(value)}.")
    return int(number)


def _real(value: object) -> float:
    return float(parse_quantity(value))


Whole = Annotated[int, BeforeValidator(partial(_whole, suffixes=DECIMAL), json_schema_input_type=int | str)]
Length = Annotated[int, BeforeValidator(partial(_whole, suffixes=TOKEN_LENGTH), json_schema_input_type=int | str)]
ByteCount = Annotated[int, BeforeValidator(partial(_whole, suffixes=BYTES), json_schema_input_type=int | str)]
Number = Annotated[float, BeforeValidator(_real, json_schema_input_type=float | str)]
