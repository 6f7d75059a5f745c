"""Tags for the pieces that pages share."""

from typing import Any

from django import template
from django.template import Context
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.text import capfirst

from web.charts import Chart

register = template.Library()

# Each part of the site: its label, the name of its first page, and how the names of its views' modules begin.
PARTS = (
    ("Scenarios", "scenarios", ("web.library", "web.compare", "web.editor", "web.plans")),
    ("Sweeps", "sweeps", ("web.sweep",)),
    ("Capacity", "capacity", ("web.capacity",)),
    ("Explore", "explore", ("web.explore", "web.imports")),
    ("Account", "account", ("web.account",)),
)
TONES = {
    **dict.fromkeys(("done", "approved", "active"), "good"),
    **dict.fromkeys(("queued", "running"), "busy"),
    **dict.fromkeys(("submitted", "pending"), "warn"),
    **dict.fromkeys(("failed", "rejected"), "bad"),
}


@register.inclusion_tag("web/parts/navigation.html", takes_context=True)
def navigation(context: Context) -> dict[str, Any]:
    match = context["request"].resolver_match
    module = match.func.__module__ if match else ""
    links = [
        {"label": label, "url": reverse(name), "is_current": module.startswith(modules)}
        for label, name, modules in PARTS
    ]
    return {"links": links}


@register.simple_tag(takes_context=True)
def tab(context: Context, label: str, name: str, *arguments: object, current: bool = False) -> SafeString:
    """A link for `<nav class="tabs">`. It is the current one on its own page, or when told so."""
    url = reverse(name, args=arguments)
    if current or context["request"].path == url:
        return format_html('<a href="{}" aria-current="page">{}</a>', url, label)
    return format_html('<a href="{}">{}</a>', url, label)


@register.simple_tag
def badge(status: str, tone: str = "") -> SafeString:
    """A status badge. The tone is good, busy, warn or bad, and the usual statuses have their own."""
    return format_html('<span class="badge {}">{}</span>', tone or TONES.get(status.lower(), ""), capfirst(status))


@register.simple_tag
def bar(share: float | None) -> SafeString:
    """A bar for a fraction from 0 to 1. It is decoration, so write the figure beside it."""
    width = f"{min(max(share or 0, 0), 1):.1%}"
    return format_html('<svg class="bar" aria-hidden="true"><rect width="{}" height="100%"/></svg>', width)


@register.simple_tag
def copyable(text: str, element_id: str, what: str = "the command") -> SafeString:
    """A block of text with a Copy button. The id must be unique on the page, and `what` is for its tooltip."""
    button = format_html(
        '<button type="button" class="button small" data-copy="{}" title="Copy {}" aria-live="polite">Copy</button>',
        element_id,
        what,
    )
    return format_html('<div class="copyable"><pre id="{}">{}</pre>{}</div>', element_id, text, button)


@register.inclusion_tag("web/parts/chart.html")
def chart(chart: Chart) -> dict[str, Any]:
    return {"chart": chart}
