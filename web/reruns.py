"""The notice that some of a page's figures are out of date, and what its button reports."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from django.contrib import messages
from django.http import HttpRequest
from django.template.defaultfilters import pluralize

from planner.presentation.labels import in_words
from planner.scenarios.reruns import Reruns

MAX_CHANGES = 4


@dataclass(frozen=True)
class StaleNotice:
    """What `web/library/stale.html` shows."""

    count: int
    changes: list[str]
    rerunnable: Collection[int]
    """The ids of those that the reader may run again."""


def stale_notice(stale: Mapping[int, Sequence[str]], rerunnable: Iterable[int]) -> StaleNotice | None:
    changes = list(dict.fromkeys(change for changes in stale.values() for change in changes))
    if (more := len(changes) - MAX_CHANGES) > 1:
        changes = [*changes[:MAX_CHANGES], f"And {more} more changes."]
    return StaleNotice(len(stale), changes, [key for key in rerunnable if key in stale]) if stale else None


def report_reruns(request: HttpRequest, reruns: Reruns) -> None:
    if count := len(reruns.newer):
        messages.success(request, f"{count} plan{pluralize(count, ' is,s are')} being run again with today’s catalog.")
    elif not reruns.refused:
        messages.info(request, "None of these needed to be run again.")
    for name, refusal in reruns.refused:
        messages.error(request, f"“{name}” needs an edit before it can run again. {in_words(str(refusal))}")
