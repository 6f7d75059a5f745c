"""Lists of numbers, where a comma may part two values or lie within one."""

import re
from collections.abc import Sequence

from costmodel.core.errors import quoted

THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")

_ADVICE = "Write numbers without thousands separators and with a decimal point, and put a space between values."
_DECIMAL_COMMA = re.compile(r"[+-]?\d+(\.\d{3})*,\d+(e[+-]?\d+|[a-z%]*)", re.IGNORECASE)
_GROUP = re.compile(r"\d,\d{3}(?!\d)")
_PADDED = re.compile(r"\d,0\d")


def is_padded(text: str) -> bool:
    """Whether a comma comes before a padding 0, as in `1,024`. No value starts so, so that comma parts none."""
    return bool(_PADDED.search(text))


def doubtful_piece(pieces: Sequence[str], *, has_spaced_commas: bool) -> str | None:
    """The first piece whose commas may not all part values. The pieces are a list cut at its spaces and semicolons.

    Where commas alone part the list, as in `128,256`, only a padding 0 casts doubt.
    """
    if len(pieces) == 1:
        return pieces[0] if is_padded(pieces[0]) else None
    if grouped := [piece for piece in pieces if is_padded(piece) or _GROUP.search(piece)]:
        return grouped[0]
    fractions = [piece for piece in pieces if _DECIMAL_COMMA.fullmatch(piece)]
    lacks_one_space = len(fractions) == 1 and has_spaced_commas  # As in `8, 16,32`.
    return fractions[0] if fractions and not lacks_one_space else None


def doubt_in_words(piece: str) -> str:
    readings = "read in several ways" if piece.count(",") > 1 else "one number or two"
    return f"{quoted(piece)} could be {readings}. {_ADVICE}"
