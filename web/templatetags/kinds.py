"""Filters that ask a kind how it holds GPUs."""

from django import template

from costmodel.kinds import KINDS

register = template.Library()


@register.filter
def is_run(kind: str) -> bool:
    return KINDS[kind].is_run


@register.filter
def is_service(kind: str) -> bool:
    return KINDS[kind].is_service
