"""Finding scenarios, for the list page and the API alike."""

from collections.abc import Collection

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from planner.scenarios.models import Scenario, Tag

MAX_WORDS = 10
MAX_OFFERED = 200


def matching(scenarios: QuerySet[Scenario], text: str) -> QuerySet[Scenario]:
    """The scenarios that have every word somewhere in their name, tags, owner or spec, such as `70b h100`."""
    scenarios = scenarios.alias(spec_text=Cast("spec", TextField()))
    for word in text.split()[:MAX_WORDS]:
        scenarios = scenarios.filter(
            Q(name__icontains=word)
            | Q(pk__in=Tag.objects.filter(name__contains=word.lower()).values("scenario"))
            | Q(team__name__icontains=word)
            | Q(author__username__icontains=word)
            | Q(spec_text__icontains=word)
        )
    return scenarios


def tagged(scenarios: QuerySet[Scenario], tags: Collection[str]) -> QuerySet[Scenario]:
    """The scenarios that have any of the tags."""
    return scenarios.filter(pk__in=Tag.objects.filter(name__in=tags).values("scenario"))


def recent_unarchived() -> QuerySet[Scenario]:
    """The newest unarchived scenarios, up to as many as a menu can offer."""
    return Scenario.objects.filter(archived=False)[:MAX_OFFERED]


def tags_in_use() -> list[str]:
    return list(Tag.objects.values_list("name", flat=True).distinct())
