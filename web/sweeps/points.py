"""A sweep's points, in a sentence and as one page of a table."""

from dataclasses import dataclass
from typing import Any

from django.core.paginator import Paginator
from django.db.models import F
from django.http import QueryDict

from planner.presentation.figures import shortfall
from planner.presentation.inputs import describe_value, describe_values
from planner.presentation.kinds import words_for
from planner.presentation.kinds.base import TradeoffWords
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
    inputs: list[str]
    figures: list[tuple[str, str]]
    """Each with the note on its whole run."""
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
    # A figure that is also varied, such as gpus, would only repeat its input.
    applying = words_for(sweep.kind).columns_for([point.figures for point in shown])
    columns = [each for each in applying if None in sweep.vary.get(each.name, [None])]
    return {
        "views": views,
        "show": show,
        "sort": sort,
        "page": shown,
        "figure_count": len(columns),
        "headings": [
            ("Point", "number"),
            *((path, "") for path in sweep.vary),
            *((each.label, sortable.get(each.name, "")) for each in columns),
        ],
        "rows": [
            PointRow(
                number=point.number,
                on_frontier=point.number in best,
                shortfall=shortfall(point.figures),
                error=bool(point.error),
                inputs=[describe_value(value) for value in values_at(sweep.vary, point.number).values()],
                figures=[
                    (each.write(each.value(point.figures)), each.whole_run_note(point.figures)) for each in columns
                ],
                explanation=point.figures["reason"] if point.figures.get("fits") is False else point.error,
            )
            for point in shown
        ],
    }


def _named(sweep: Sweep, traded: TradeoffWords, point: Point, title: str) -> tuple[str, str, str]:
    time, cost = traded.write_time(point.time), traded.write_cost(point.cost_usd)
    so_far = "" if sweep.status == "done" else " so far"
    inputs = describe_values(values_at(sweep.vary, point.number))
    whole_run = traded.write_whole_run(point.figures)
    budget = whole_run and f"Budget for the whole run: {whole_run}."
    return f"{title}{so_far} is point {point.number}, at {time} and {cost}.", budget, inputs
