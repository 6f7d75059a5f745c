"""Tags and filters for the capacity pages."""

from collections.abc import Mapping, Sequence

from django import template
from django.utils.safestring import SafeString

from costmodel.core.errors import listed
from planner.accounts import access
from planner.capacity.access import review_queue
from planner.capacity.life_cycle import ACTIONS
from planner.capacity.models import Pool, Request, Status
from planner.capacity.standing import finding
from planner.capacity.terms import HasTerms, Terms, gpus_in_words
from planner.core.moments import written
from planner.ops.demo.marks import marked
from planner.scenarios.names import title_of
from web.capacity.lists import STATUS_LABELS
from web.templatetags.ui import badge

register = template.Library()
register.filter("written", written)
register.filter("title_of", title_of)
register.filter("gpus", gpus_in_words)
register.filter("can_review", access.can_review)
register.filter("is_admin", access.is_admin)

VERDICTS = {
    "matches": ("Matches its plan", "good"),
    "tight": ("Tight", "warn"),
    "too_much": ("Asks too much", "warn"),
    "too_little": ("Asks too little", "bad"),
    "does_not_fit": ("Model does not fit", "bad"),
    "unchecked": ("Unchecked", ""),
}
GRANT_VERDICTS = VERDICTS | {"too_much": ("Granted too much", "warn"), "too_little": ("Granted too little", "bad")}
RUN_VERDICTS = {
    **dict.fromkeys(("matches", "unchecked"), ("On track", "good")),
    "tight": ("Behind its plan", "warn"),
    "too_little": ("Overruns", "bad"),
}
STATUS_TONES: dict[str, str] = {Status.SUBMITTED: "busy", Status.CHANGES_REQUESTED: "warn"}
OTHER_EVENTS = {
    "file": "filed",
    "import": "imported",
    "replace": "replaced",
    "resume": "resumed",
    "unlink": "unlinked from its plan",
}


@register.simple_tag
def verdict(name: str, is_as_asked: bool = True) -> SafeString:
    return badge(*(VERDICTS if is_as_asked else GRANT_VERDICTS)[name])


@register.simple_tag
def standing(asked: Request, unless: str = "") -> str:
    """A request's verdict, but for those named in `unless`. A booking whose run has reported is judged by that."""
    found = finding(asked)
    if found.verdict in unless.split():
        return ""
    is_running = found.is_measured and asked.status == Status.APPROVED
    labels = RUN_VERDICTS if is_running else GRANT_VERDICTS if found.is_of_other_terms else VERDICTS
    return badge(*labels[found.verdict])


@register.filter
def summary(asked: Request) -> str:
    return finding(asked).summary


@register.simple_tag
def request_status(asked: Request, is_voided: bool = False) -> SafeString:
    if is_voided:
        return badge("Voided")
    return badge(str(STATUS_LABELS[asked.status]), STATUS_TONES.get(asked.status, ""))


@register.simple_tag
def order_badge(faults: Mapping[int, str], request_id: int) -> str:
    return badge("Out of order", "warn") if request_id in faults else ""


@register.filter
def some(names: Sequence[str]) -> str:
    return listed(names, most=3)


@register.filter
def terms(row: HasTerms) -> str:
    return str(Terms.of(row))


@register.filter
def done(action: str) -> str:
    return ACTIONS[action].done if action in ACTIONS else OTHER_EVENTS.get(action, action)


@register.filter
def length_days(row: HasTerms) -> float | None:
    return Terms.of(row).days


@register.simple_tag
def team_names() -> dict[str, str]:
    """By slug, for the planner's results, which name teams as the API does."""
    return {team.slug: team.name for team in access.named_teams([])}


@register.filter
def lookup(names: Mapping[str, str], slug: str) -> str:
    return names.get(slug, slug)


@register.simple_tag
def queue_length() -> int:
    return review_queue().count()


@register.simple_tag
def has_demo_fleet() -> bool:
    return marked(Pool).exists()
