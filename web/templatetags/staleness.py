"""Marks for figures that are out of date.

{% out_of_date plans as stale %} … {% out_of_date_badge stale plan.pk %}
"""

from collections.abc import Iterable, Mapping

from django import template
from django.utils.html import format_html

from planner.scenarios import staleness
from planner.scenarios.models import Plan

register = template.Library()


@register.simple_tag
def out_of_date(plans: Iterable[Plan] | Plan | None) -> dict[int, list[str]]:
    """What has changed under each of the plans that is out of date, by id. Ask once for all of a page's plans."""
    return staleness.out_of_date(plan.pk for plan in ([plans] if isinstance(plans, Plan) else plans or ()))


@register.simple_tag
def out_of_date_badge(stale: Mapping[int, list[str]], key: int) -> str:
    if key not in stale:
        return ""
    return format_html('<span class="badge warn" title="{}">Out of date</span>', " ".join(stale[key]))
