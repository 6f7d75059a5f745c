"""Filters that say whether a kind of job is a run or a service."""

from django import template

from costmodel.kinds import KINDS

register = template.Library()


@register.filter
def is_run(kind: str) -> bool:
    return KINDS[kind].is_run


@register.filter
def is_service(kind: str) -> bool:
    return KINDS[kind].is_service
