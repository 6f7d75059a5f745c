"""A spec's values in words. Unlike results they are not rounded, since two inputs may differ in the last digit."""

from collections.abc import Mapping

from costmodel.quantities import DECIMAL

LEFT_OUT = "auto"
LONGEST = 80


def describe_value(value: object) -> str:
    text = _words(value)
    return text if len(text) <= LONGEST else f"{text[: LONGEST - 1]}…"


def describe_values(values: Mapping[str, object]) -> str:
    return ", ".join(f"{path} {describe_value(value)}" for path, value in values.items())


def _words(value: object) -> str:
    if value is None:
        return LEFT_OUT
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return _number(value)
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_words(item)}" for key, item in value.items())
    if isinstance(value, list):
        return f"[{', '.join(map(_words, value))}]"
    return str(value)


def _number(value: float) -> str:
    for suffix in "tbm":
        scale = DECIMAL[suffix]
        if scale <= value < 1e18 and value % (scale // 100) == 0:
            return f"{value / scale:,.10g}{suffix.upper()}"
    return f"{value:,.15g}" if abs(value) >= 10_000 else f"{value:.15g}"
