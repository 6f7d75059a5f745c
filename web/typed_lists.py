"""Lists as people type them into a form."""

import re
from contextlib import suppress

from costmodel.core.errors import SpecError
from costmodel.core.quantities import TOKEN_LENGTH, parse_quantity
from planner.files.lists import THOUSANDS, doubt_in_words, doubtful_piece, is_padded

_SPACED_THOUSANDS = re.compile(r"\d{1,3}\s0\d\d(?!\d)")
_RUN_OF_THOUSANDS = re.compile(r"\d{1,2},\d{3}(,\d{1,2},\d{3})+")
_MAY_LACK_A_SPACE = re.compile(r"\d{2,3},[1-9]\d\d")


def split_list(text: str, *, field: str = "") -> list[str]:
    """Splits a list at spaces, semicolons and commas. `128,256` alone is two values.

    A comma marks thousands where something else parts the list, as in `8,192, 16,384`, or before a padding 0.
    Whatever could be read in two ways is refused.
    """
    pieces = [piece.strip(",") for piece in re.split(r"[\s;]+", text) if piece.strip(",")]
    doubtful = _doubtful_thousands(text, pieces)
    if len(pieces) > 1 or is_padded(text):
        pieces = [piece.replace(",", "") if THOUSANDS.fullmatch(piece) else piece for piece in pieces]
    if doubtful := doubtful or doubtful_piece(pieces, has_spaced_commas=", " in text):
        raise SpecError.at(field, doubt_in_words(doubtful))
    return [word for piece in pieces for word in piece.split(",") if word]


def _doubtful_thousands(text: str, pieces: list[str]) -> str | None:
    """Finds `1 024`, `8,192,16,384`, or the `64,128` of `32, 64,128`, where no other number has a separator."""
    if spaced := _SPACED_THOUSANDS.search(text):
        return spaced[0]
    match [piece for piece in pieces if "," in piece]:
        case [only] if _RUN_OF_THOUSANDS.fullmatch(only) or (", " in text and _MAY_LACK_A_SPACE.fullmatch(only)):
            return only
    return None


def split_edges(text: str, *, field: str = "") -> list[str]:
    """The edges of a product of matrices, typed as `10 100 5`, as `10x100x5`, or as its matrices, `10x100, 100x5`."""
    parts = [part.strip() for part in re.split("[×xX]", re.sub(r"[\[\]()]", " ", text))]
    if len(parts) == 1:
        return split_list(parts[0], field=field)
    first, *joints, last = (_between_signs(part, field) for part in parts)
    if all(len(joint) <= 1 for joint in joints):
        return [edge for edges in (first, *joints, last) for edge in edges]
    if {len(first), len(last)} != {1} or any(len(joint) != 2 for joint in joints):
        raise SpecError.at(field, "Write the edges, like 10 100 5, or each matrix, like 10x100, 100x5.")
    for number, (columns, rows) in enumerate(joints, start=1):
        if _length(columns) != _length(rows):
            cause = f"Matrix {number} has {columns[:20]} columns, but matrix {number + 1} has {rows[:20]} rows."
            raise SpecError.at(field, f"{cause} Make them equal.")
    return [*first, *(columns for columns, _ in joints), *last]


def _between_signs(text: str, field: str) -> list[str]:
    """The edges beside a multiplication sign. `8,192` is one, but `100,100` ends a matrix and starts the next."""
    if THOUSANDS.fullmatch(text) and len(set(text.split(","))) > 1:
        return [text.replace(",", "")]
    return split_list(text, field=field)


def _length(edge: str) -> object:
    with suppress(ValueError):
        return parse_quantity(edge, TOKEN_LENGTH)
    return edge
