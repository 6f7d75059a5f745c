"""A sweep's points as a flat table."""

import json

import pandas as pd

from planner.presentation.kinds import words_for
from planner.sweeps.frontier import on_frontier
from planner.sweeps.grid import values_at
from planner.sweeps.models import Sweep


def points_table(*, sweep: Sweep, frontier: bool | None = None) -> pd.DataFrame:
    """A row for each point so far, or for those on or off the frontier. Inputs are the `spec.` columns."""
    best, kept, appended = on_frontier(sweep), words_for(sweep.kind).swept, words_for(sweep.kind).appended
    rows = [
        [
            point.number,
            *map(_flat, values_at(sweep.vary, point.number).values()),
            point.number in best,
            *(point.figures.get(name) for name in kept),
            point.error or None,
            point.cost_model_version,
            *(point.figures.get(name) for name in appended),
        ]
        for point in sweep.points.iterator()
        if frontier in (None, point.number in best)
    ]
    columns = ["point", *(f"spec.{path}" for path in sweep.vary), "on_frontier", *kept, "error", "cost_model_version"]
    return pd.DataFrame(rows, columns=[*columns, *appended], dtype=object)


def _flat(value: object) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value
