"""The words for each kind of spec. Each is the `WORDS` of the module here that has the kind's name."""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any

from planner.presentation.kinds.base import KindWords, TradeoffWords
from planner.presentation.summary import Summary


def words_for(kind: str) -> KindWords:
    words: KindWords = import_module(f"{__name__}.{kind}").WORDS
    return words


def tradeoff_words(kind: str) -> TradeoffWords:
    """The labels and formats of a kind's time and cost. The kind must have a `Tradeoff`."""
    words = words_for(kind).tradeoff
    assert words is not None
    return words


def summarise(result: Mapping[str, Any], spec: Mapping[str, Any] | None = None) -> Summary:
    """A result in words. Only its spec holds the targets, without which no `overrun` is found."""
    words = words_for(result["kind"])
    summary = words.summarise(result)
    return replace(
        summary,
        answer=" ".join(filter(None, (summary.answer, words.within_target(result, spec or {})))),
        overrun=words.overrun(result, spec or {}),
        warnings=[warning for warning in result["warnings"] if not warning.startswith(words.answered_warnings)],
        assumptions=result["assumptions"],
    )
