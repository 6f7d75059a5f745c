"""A field's values as people type them: `8, 16, 32`, `128-4096`, `1T to 15T by 2T`, `$2, $2.50` or `H100, H200`."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from fractions import Fraction
from typing import Any

from costmodel.core.errors import SpecError
from costmodel.core.quantities import DECIMAL, parse_quantity
from planner.files.documents import read_spec
from planner.presentation.inputs import LEFT_OUT, describe_value
from planner.scenarios.fields import SpecField, plain_number
from web.typed_lists import split_list

MAX_COUNTED = 12
"""The widest range of whole numbers that is taken to mean every one of them."""
SUGGESTED_STEPS, MAX_SUGGESTED = 4, 20

_STEPS = re.compile(
    r"(?:from )?(?P<first>\S+?)(?: to | ?(?:(?<!\de)-|–|—|\.{2,3}|…) ?)(?P<last>[^\s×*]+?)"
    r"(?:,? (?:by|step) (?P<step>[\d.]\S*)|,? ?(?:by )?(?:[x×*]|times) ?(?P<factor>\S+))?",
    re.IGNORECASE,
)
_SPACED_UNIT = re.compile(r"(?<=\d) ([^\s\d,;]+)")
_WORDS = {LEFT_OUT: None, "null": None, "none": None, "true": True, "yes": True, "false": False, "no": False}


class UnclearRange(SpecError):
    """A range with no step, where none is the obvious one."""

    readings: list[str]


def read_typed(
    text: str, field: SpecField | None = None, is_a_name: Callable[[str], bool] = lambda _text: False
) -> Any:
    """Parses typed text into a list of values, or steps, in the form that the API takes.

    With no field, the values are those of a number in a `config.json`.
    """
    text, suffixes = " ".join(text.split()), field.suffixes if field else DECIMAL
    if text.startswith("["):
        return read_spec(text)
    choices = field.choices if field else []
    if suffixes is None:
        return [_value(word, choices) for word in split_names(text, is_a_name)]
    text = _SPACED_UNIT.sub(lambda unit: unit[1] if unit[1].lower() in suffixes else unit[0], text)
    if "$" in suffixes:
        text = text.replace("$", "")
    if steps := _STEPS.fullmatch(text):
        given = {name: part for name, part in steps.groupdict().items() if part}
        given["first"] = _with_shared_unit(given["first"], given["last"], has_factor="factor" in given)
        is_whole = field is None or field.is_whole
        return given if len(given) > 2 else given | _obvious_step(given["first"], given["last"], suffixes, is_whole)
    if "to" in text.lower().split():
        raise SpecError.at("", "Write steps like 1T to 15T by 2T, or like 8 to 512 x2.")
    return [_value(word, choices) for word in split_list(text)]


def split_names(text: str, is_a_name: Callable[[str], bool]) -> list[str]:
    """Commas part names, which may hold spaces. Spaces part them too where only that makes sense, as in `t4 l4`."""
    names = []
    for piece in filter(None, map(str.strip, re.split("[,;]", text))):
        is_several = not is_a_name(piece) and all(map(is_a_name, piece.split()))
        names += piece.split() if is_several else [piece]
    return names


def _with_shared_unit(first: str, last: str, *, has_factor: bool) -> str:
    """In `1-15T` or `2 to 6 weeks` one unit serves both ends. In `512-8k` and `8 to 16k x2` it does not."""
    ends = re.fullmatch(r"(\d+(?:\.\d+)?) (\d+(?:\.\d+)?)(\D+)", f"{first} {last}")
    is_shared = ends and float(ends[1]) < float(ends[2]) and not (has_factor and ends[3].lower() == "k")
    return first + ends[3] if ends and is_shared else first


def _obvious_step(first: str, last: str, suffixes: Mapping[str, int | Fraction], is_whole: bool) -> dict[str, int]:
    """Whole numbers double if that lands on the last one, as in `128-4096`, and a short range of them is counted."""
    try:
        least, most = parse_quantity(first, suffixes), parse_quantity(last, suffixes)
    except ValueError as error:
        raise SpecError.at("", str(error)) from None
    ratio = Fraction(most) / Fraction(least) if least > 0 else Fraction(0)
    if is_whole and ratio.denominator == ratio.numerator.bit_count() == 1:
        return {"factor": 2}
    if most <= least or (is_whole and most - least <= MAX_COUNTED):
        return {"step": 1}
    unclear = UnclearRange.at("", f"Say how to get from {first} to {last}: by a step, or by a factor such as x2.")
    is_a_multiple = ratio.denominator == 1 and 0 < ratio <= MAX_SUGGESTED
    step = first if is_a_multiple else describe_value(plain_number((most - least) / SUGGESTED_STEPS))
    unclear.readings = [f"{first} to {last} by {step}", *([f"{first} to {last} x2"] if ratio >= 2 else [])]
    raise unclear


def _value(word: str, choices: list[object]) -> object:
    if word.lower() in choices:
        return word.lower()
    if word.isascii() and word.isdecimal():
        with suppress(ValueError):
            return int(word)
    if re.fullmatch(r"[0-9]{1,30}\.[0-9]+", word):
        return float(word)
    return _WORDS.get(word.lower(), word)
