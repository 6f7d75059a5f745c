"""Lists as people type them, where a comma may part two values or lie within one."""

import re

from costmodel.core.errors import SpecError, quoted

_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+(\.\d{3})*,\d+(e[+-]?\d+|[a-z%]*)", re.IGNORECASE)


def split_list(text: str, *, field: str = "") -> list[str]:
    """Splits a list at spaces, semicolons and commas. `128,256` alone is two values.

    A comma may lie within a number where something else parts the list, as in `8,192, 16,384`, or before a padding 0.
    It then marks thousands, and what may be a decimal comma is refused.
    """
    pieces = [piece.strip(",") for piece in re.split(r"[\s;]+", text) if piece.strip(",")]
    if len(pieces) > 1 or re.search(r",0\d", text):
        pieces = [piece.replace(",", "") if _THOUSANDS.fullmatch(piece) else piece for piece in pieces]
        doubtful = [piece for piece in pieces if _DECIMAL_COMMA.fullmatch(piece)]
        lacks_one_space = len(doubtful) == 1 and ", " in text  # As in `8, 16,32`.
        if doubtful and not lacks_one_space:
            advice = "Write a decimal point, or put a space after the comma."
            raise SpecError.at(field, f"{quoted(doubtful[0])} could be one number or two. {advice}")
    return [word for piece in pieces for word in piece.split(",") if word]
