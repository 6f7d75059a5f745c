"""A sweep's points as a spreadsheet, with the headings and the marks of its page."""

from collections.abc import Iterator, Sequence

from planner.presentation.figures import shortfall
from planner.presentation.inputs import value_in_words
from planner.presentation.labels import label
from planner.presentation.side_by_side import scales_of, spreadsheet_cells
from planner.sweeps.frontier import on_frontier
from planner.sweeps.grid import values_at
from planner.sweeps.models import Sweep
from web.sweeps.points import columns_of, explanation


def spreadsheet_rows(sweep: Sweep, changes: Sequence[str]) -> Iterator[dict[str, object]]:
    points, best = list(sweep.points.all()), on_frontier(sweep)
    results = [point.figures for point in points]
    scales = scales_of(columns_of(sweep, results), results)
    for point in points:
        marks = ["Frontier" * (point.number in best), shortfall(point.figures), "Out of date" * bool(changes)]
        yield {
            "Point": point.number,
            "Marks": "; ".join(filter(None, marks)) or None,
            **{
                f"Input: {label(path)}": value
                if type(value) in (int, float)
                else value_in_words(path, value, sweep.entries)
                for path, value in values_at(sweep.vary, point.number).items()
            },
            **spreadsheet_cells(scales, point.figures),
            "Why it has no figures": explanation(point) or None,
            "What is out of date": " ".join(changes) or None,
        }
