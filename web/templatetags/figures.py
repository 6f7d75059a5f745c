"""Filters that write figures as the terminal does. A figure that is absent becomes a dash."""

from collections.abc import Callable

from django import template

from costmodel.core import wording
from planner.presentation import words
from planner.presentation.basis import price_name

register = template.Library()

WRITERS: dict[str, Callable[[float], str]] = {
    "number": words.number,
    "whole": words.whole,
    "count": words.count,
    "usd": words.usd,
    "hours": words.exact_hours,
    "dollars": words.exact_usd,
    "rate": words.rate,
    "days": words.days,
    "seconds": words.seconds,
    "exact": wording.exact,
    "percent": words.percent,
    "size": words.size,
}


def _or_dash(write: Callable[[float], str]) -> Callable[[float | str | None], str]:
    return lambda value: words.ABSENT if value is None or value == "" else write(float(value))


for _name, _write in WRITERS.items():
    register.filter(_name, _or_dash(_write))


@register.filter
def unit(value: float | str | None, name: str) -> str:
    return _or_dash(words.in_unit(name))(value)


register.filter("price_name", price_name)


@register.filter
def sources(listed: str) -> str:
    """Puts a space after each semicolon in a catalog entry's sources, so that the line can wrap."""
    return "; ".join(source.strip() for source in listed.split(";"))
