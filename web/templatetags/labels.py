"""Filters that call a spec's fields by their labels."""

from django import template

from planner.presentation import labels

register = template.Library()
register.filter("label", labels.label)
register.filter("in_words", labels.in_words)
