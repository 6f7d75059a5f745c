"""The words for each kind of spec. Each is the `WORDS` of the module here that has the kind's name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

from costmodel.catalog import Catalog
from costmodel.kinds import KINDS
from costmodel.kinds.base import Figures, Tradeoff
from costmodel.kinds.booking import bookings_for
from planner.presentation.caveat import main_caveat
from planner.presentation.kinds.base import KindWords, TradeoffWords
from planner.presentation.summary import Summary


def words_for(kind: str) -> KindWords:
    words: KindWords = import_module(f"{__name__}.{kind}").WORDS
    return words


@dataclass(frozen=True)
class Traded:
    """The time and the cost that some results compete on, and the words for them."""

    tradeoff: Tradeoff
    words: TradeoffWords


def traded_for(kind: str, *, whole_jobs: bool) -> Traded | None:
    tradeoff, words, job = KINDS[kind].tradeoff, words_for(kind).tradeoff, words_for(kind).whole_job
    if tradeoff is None or words is None:
        return None
    if not (job and whole_jobs):
        return Traded(tradeoff, words)
    work = (*tradeoff.work, job.given_by[0])
    return Traded(Tradeoff(job.tradeoff.time.name, job.tradeoff.cost.name, work, lambda _result: {}), job.tradeoff)


def traded_among(kind: str, results: Sequence[Figures]) -> Traded | None:
    job = words_for(kind).whole_job
    return traded_for(kind, whole_jobs=job is not None and all(job.tradeoff.time.value(each) for each in results))


def summarise(
    result: Mapping[str, Any], spec: Mapping[str, Any] | None = None, catalog: Catalog | None = None
) -> Summary:
    """A result in words. Only its spec holds the targets, without which no `overrun` is found.

    A project's bookings need its spec too, and its catalog for the spares of runs that go side by side.
    """
    words = words_for(result["kind"])
    summary = words.summarise(result)
    summary = replace(
        summary,
        answer=" ".join(filter(None, (summary.answer, words.within_target(result, spec or {})))),
        overrun=words.overrun(result, spec or {}),
        warnings=[warning for warning in result["warnings"] if not warning.startswith(words.answered_warnings)],
        assumptions=result["assumptions"],
    )
    if not (words.to_book and result["fits"] and (bookings := bookings_for(result, spec or {}, catalog))):
        return summary
    return replace(summary, to_book=words.to_book(result, bookings), caveat=main_caveat(summary, result))
