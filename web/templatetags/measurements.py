"""Filters for the pages of imports and calibrations."""

from django import template

from planner.calibrations.words import describe_figures
from planner.presentation.words import ABSENT

register = template.Library()
register.filter(describe_figures)


@register.filter
def as_written(value: object) -> str:
    """A value from a file, unrounded, so that the smallest change shows."""
    return ABSENT if value is None else str(value)
