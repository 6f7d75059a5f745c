"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5 and 1.2E+03."""

import math
import re
from contextlib import suppress

_GROUPING = {".": ",", ",": "."}
_SPACES = re.compile(r"[\s'’]")


def _pattern(mark: str) -> re.Pattern[str]:
    point, group = re.escape(mark), re.escape(_GROUPING[mark])
    # Indian grouping, as in 12,34,567, goes with the decimal point.
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else ""
    whole = rf"\d+|[1-9]\d{{0,2}}(?:(?:{group}\d{{3}})+|(?: \d{{3}})+){lakhs}"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d{{1,3}})?", re.ASCII)


_PATTERNS = {mark: _pattern(mark) for mark in _GROUPING}


def number_readings(text: str) -> dict[str, float]:
    """The value under each decimal mark that makes sense of the text. 1,234 has two, and they differ."""
    bare = _SPACES.sub(" ", text.replace("−", "-")).strip().removeprefix("$").removesuffix("$").strip()
    readings = {}
    for mark, pattern in _PATTERNS.items():
        if pattern.fullmatch(bare):
            with suppress(ValueError):
                readings[mark] = float(bare.replace(" ", "").replace(_GROUPING[mark], "").replace(mark, "."))
    return {mark: value for mark, value in readings.items() if math.isfinite(value)}


def unambiguous_text(value: float) -> str:
    """The shortest text that can only be read as this value.

    1.234 gets a trailing zero, so that it cannot be read as 1234.
    """
    text = repr(value).removesuffix(".0")
    return f"{text}0" if len(set(number_readings(text).values())) > 1 else text
