"""A spec's values in words. Unlike results they are not rounded, since two inputs may differ in the last digit."""

from collections.abc import Mapping, Sequence

from costmodel.core.quantities import DECIMAL

LEFT_OUT = "auto"
LONGEST = 80
MAX_LISTED = 12


def describe_value(value: object) -> str:
    text = _words(value)
    return text if len(text) <= LONGEST else f"{text[: LONGEST - 1]}…"


def describe_values(values: Mapping[str, object]) -> str:
    return ", ".join(f"{path} {describe_value(value)}" for path, value in values.items())


def describe_list(values: Sequence[object]) -> str:
    """A list as text, with a long one cut to its ends and its length.

    Semicolons separate the values if any has a comma, as thousands do.
    """
    is_long = len(values) > MAX_LISTED
    named = [describe_value(value) for value in ([*values[:4], "…", values[-1]] if is_long else values)]
    text = ("; " if any("," in name for name in named) else ", ").join(named)
    return f"{text} ({len(values):,} values)" if is_long else text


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
