"""Filters that ask the planner what a user may do, so that a page offers only that."""

from django import template

from planner.accounts.access import can_write
from planner.scenarios.access import can_change

register = template.Library()
register.filter(can_write)
register.filter(can_change)
