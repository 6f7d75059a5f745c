"""A field's values as people type them: `8, 16, 32`, `1T to 15T by 2T` or `8 to 512 x2`."""

import re
from contextlib import suppress
from typing import Any

from costmodel.core.errors import SpecError
from planner.files.documents import read_spec
from planner.presentation.inputs import LEFT_OUT
from web.typed_lists import split_list

_STEPS = re.compile(
    r"(?:from )?(?P<first>\S+) to (?P<last>[^\s×*]+?)"
    r"(?:,? (?:by|step) (?P<step>[\d.]\S*)|,? ?(?:by )?(?:[x×*]|times) ?(?P<factor>\S+))?"
)
_SPACED_UNIT = re.compile(r"(?<=\d) ([kmbgt]|[kmg]i?b)(?=[,; ]|$)", re.IGNORECASE)
_WORDS = {LEFT_OUT: None, "null": None, "true": True, "false": False}


def read_typed(text: str) -> Any:
    """Parses typed text into a list of values, or steps, in the form that the API takes."""
    text = " ".join(text.split())
    if text.startswith("["):
        return read_spec(text)
    text = _SPACED_UNIT.sub(r"\1", text)
    if steps := _STEPS.fullmatch(text.lower()):
        return {name: part for name, part in steps.groupdict().items() if part}
    if "to" in text.lower().split():
        raise SpecError.at("", "Write steps like 1T to 15T by 2T, or like 8 to 512 x2.")
    return [_value(word) for word in split_list(text)]


def _value(word: str) -> object:
    if word.isascii() and word.isdecimal():
        with suppress(ValueError):
            return int(word)
    if re.fullmatch(r"[0-9]{1,30}\.[0-9]+", word):
        return float(word)
    return _WORDS.get(word.lower(), word)
