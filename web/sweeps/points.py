"""A sweep's points, in a sentence and as one page of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.core.paginator import Paginator
from django.db.models import F
from django.http import QueryDict

from planner.presentation.figures import shortfall
from planner.presentation.inputs import value_in_words, values_in_words
from planner.presentation.kinds import words_for
from planner.presentation.kinds.base import Column, TradeoffWords
from planner.presentation.labels import in_words, label
from planner.presentation.side_by_side import PRICE
from planner.sweeps.grid import values_at
from planner.sweeps.models import Point, Sweep
from planner.sweeps.tradeoff import traded_in

PAGE_SIZE = 25


@dataclass(frozen=True)
class PointRow:
    number: int
    on_frontier: bool
    shortfall: str
    error: bool
    inputs: list[tuple[str, str]]
    figures: list[tuple[str, str, str]]
    """Each with its label first, and the note on its whole run last."""
    explanation: str
    """Shown in place of the figures, where there are none that mean anything."""


def answers(sweep: Sweep, frontiers: list[list[int]]) -> list[tuple[str, str, str]]:
    """Sentences on the fastest and the cheapest point, each with what to budget and with its inputs.

    There are none where points do different work, since no one of them is then the best.
    """
    if len(frontiers) != 1 or (traded := traded_in(sweep)) is None:
        return []
    fastest, cheapest = (sweep.points.get(number=frontiers[0][end]) for end in (0, -1))
    if (fastest.time, fastest.cost_usd) == (cheapest.time, cheapest.cost_usd):
        return [_named(sweep, traded.words, fastest, "Both the fastest and the cheapest")]
    return [_named(sweep, traded.words, fastest, "The fastest"), _named(sweep, traded.words, cheapest, "The cheapest")]


def points_page(sweep: Sweep, frontiers: list[list[int]], query: QueryDict) -> dict[str, Any]:
    best = {number for frontier in frontiers for number in frontier}
    views = [
        ("all", "All", sweep.points_done),
        ("frontier", "Frontier", len(best)),
        ("errors", "Errors", sweep.points_failed),
    ]
    views = [view for view in views if view[2]]
    show = next((name for name, _, _ in views if name == query.get("show")), "all")
    points = sweep.points.all()
    if show != "all":
        points = points.filter(number__in=best) if show == "frontier" else points.exclude(error="")

    traded = traded_in(sweep)
    sortable = {traded.tradeoff.time: "time", traded.tradeoff.cost: "cost_usd"} if traded and best else {}
    sort = next((key for key in sortable.values() if key == query.get("sort")), "number")
    shown = Paginator(points.order_by(F(sort).asc(nulls_last=True), "number"), PAGE_SIZE).get_page(query.get("page"))
    columns = columns_of(sweep, [point.figures for point in shown])
    return {
        "views": views,
        "show": show,
        "sort": sort,
        "page": shown,
        "figure_count": len(columns),
        "headings": [
            ("Point", "number"),
            *((label(path), "") for path in sweep.vary),
            *((each.label, sortable.get(each.name, "")) for each in columns),
        ],
        "rows": [
            PointRow(
                number=point.number,
                on_frontier=point.number in best,
                shortfall=shortfall(point.figures),
                error=bool(point.error),
                inputs=[
                    (label(path), value_in_words(path, value, sweep.entries))
                    for path, value in values_at(sweep.vary, point.number).items()
                ],
                figures=[
                    (each.label, each.write(each.value(point.figures)), each.whole_run_note(point.figures))
                    for each in columns
                ],
                explanation=explanation(point),
            )
            for point in shown
        ],
    }


def columns_of(sweep: Sweep, results: Sequence[Mapping[str, Any]]) -> list[Column]:
    """The kind's columns and the price. A figure that is also varied, such as the GPUs, would only repeat its input."""
    words = words_for(sweep.kind)
    columns = [*words.columns_for(results), *([PRICE] if PRICE.name in words.swept else [])]
    inputs = {path.removeprefix("hardware."): values for path, values in sweep.vary.items()}
    return [each for each in columns if None in inputs.get(each.name, [None])]


def explanation(point: Point) -> str:
    """Why a point has no figures that mean anything. It is empty if it has some."""
    return in_words(point.figures["reason"] if point.figures.get("fits") is False else point.error)


def _named(sweep: Sweep, traded: TradeoffWords, point: Point, title: str) -> tuple[str, str, str]:
    time, cost = traded.write_time(point.time), traded.write_cost(point.cost_usd)
    so_far = "" if sweep.status == "done" else " so far"
    values, price = values_at(sweep.vary, point.number), PRICE.value(point.figures)
    inputs = values_in_words(values, sweep.entries)
    if price is not None and "hardware" in values and "$" not in inputs:
        inputs += f"; at {PRICE.write(price)} a GPU-hour"
    whole_run = traded.write_whole_run(point.figures)
    budget = whole_run and f"Budget for the whole run: {whole_run}."
    return f"{title}{so_far} is point {point.number}, at {time} and {cost}.", budget, inputs
