"""Finding scenarios, for the list page and the API alike."""

import json
import re
from collections.abc import Collection

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from costmodel.kinds import KINDS
from planner.jobs.models import Status
from planner.presentation.figures import shortfall
from planner.presentation.kinds import words_for
from planner.scenarios.models import Scenario, Tag

MAX_WORDS = 12
MAX_OFFERED = 200
_JOINING_WORDS = ("on", "·")
"""What stands between the names in a row of the list, as in "Serving · Llama 3.1 8B on NVIDIA L4"."""


def matching(scenarios: QuerySet[Scenario], text: str) -> QuerySet[Scenario]:
    """The scenarios that have every word in their row of the list or in their spec, such as `serving 70b h100`."""
    scenarios = scenarios.alias(spec_text=Cast("spec", TextField()), result_text=Cast("plan__headline", TextField()))
    for word in [word for word in text.split() if word.lower() not in _JOINING_WORDS][:MAX_WORDS]:
        scenarios = scenarios.filter(
            Q(name__icontains=word)
            | Q(pk__in=Tag.objects.filter(name__contains=word.lower()).values("scenario"))
            | Q(team__name__icontains=word)
            | Q(author__username__icontains=word)
            | Q(spec_text__icontains=word)
            | _in_the_plans_names(word)
            | _in_a_label(word)
        )
    return scenarios


def _in_the_plans_names(word: str) -> Q:
    """The model and the hardware as the plan names them. A cluster's key need not say which accelerator it has."""
    return Q(result_text__iregex=f'"(name|accelerator)":"[^"]*{re.escape(json.dumps(word)[1:-1])}')


def _in_a_label(word: str) -> Q:
    """The kind, and the badges for a plan that is not done, does not fit or misses its target."""
    labelled = [
        *((words_for(kind).label, Q(kind=kind)) for kind in KINDS),
        *((status, Q(plan__job__status=status)) for status in Status.values if status != Status.DONE),
        *((shortfall({name: False}), Q(result_text__contains=f'"{name}":false')) for name in ("fits", "meets_target")),
    ]
    found = [rows for label, rows in labelled if f" {word.lower()}" in f" {label.lower()}"]
    return Q(*found, _connector=Q.OR)


def tagged(scenarios: QuerySet[Scenario], tags: Collection[str]) -> QuerySet[Scenario]:
    """The scenarios that have any of the tags."""
    return scenarios.filter(pk__in=Tag.objects.filter(name__in=tags).values("scenario"))


def recent_unarchived() -> QuerySet[Scenario]:
    """The newest unarchived scenarios, up to as many as a menu can offer."""
    return Scenario.objects.filter(archived=False)[:MAX_OFFERED]


def tags_in_use() -> list[str]:
    return list(Tag.objects.values_list("name", flat=True).distinct())
