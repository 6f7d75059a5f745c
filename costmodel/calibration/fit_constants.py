"""Fits one table's built-in constants to the published measurements: on every source, and without each in turn."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from costmodel.calibration.least_squares import Matrix, Objective, Observation, Stopping, forward_differences, minimise
from costmodel.calibration.measurements import runs, source_weights
from costmodel.calibration.predictors import OVERFLOW, predictor
from costmodel.core.constants import UNSEEN_FILE, Constants, builtin_constants, read_constants_file

NOISE = 0.05
"""The scale of the Cauchy loss, in log units. Residuals far beyond it count for less and less."""
PRIOR_WIDTH = 0.25 / np.sqrt(np.log(2))
"""As a share of a constant's span. A quarter of the span from the prior costs as much as one residual of `NOISE`."""
DIFFERENCE_STEP = 0.015
"""In prior widths."""
STOPPING = Stopping(max_nfev=30, ftol=1e-6)
LAYOUT_SEARCHES = 2
"""Layout fields that a source omits depend on the constants. They are searched under the priors, then under the fit."""


@dataclass(frozen=True)
class Fit:
    """The fitted values by name: on all sources, and for leave-one-source-out cross-validation."""

    on_all: dict[str, float]
    without: dict[str, dict[str, float]]
    """By the source that was left out."""


def fit_table(table: str, others: Constants) -> Fit:
    """Fits from the priors, within the bounds. `others` holds the constants of the tables fitted before this one."""
    entries: dict[str, Any] = read_constants_file()[table]
    low, high, prior = (np.array([entry[key] for entry in entries.values()], float) for key in ("low", "high", "prior"))
    widths = PRIOR_WIDTH * (high - low)
    bounds = ((low - prior) / widths, (high - prior) / widths)

    def values_at(point: Matrix) -> dict[str, float]:
        return dict(zip(entries, (prior + point * widths).round(4).tolist(), strict=True))

    def residuals(observations: Sequence[Observation], points: Matrix) -> Matrix:
        columns = dict(zip(entries, (prior + points * widths).T[..., np.newaxis], strict=True))
        return np.hstack([one.log_residuals({**others, **columns}, len(points)) / NOISE for one in observations])

    worked = [run for run in runs(table) if run.worked]
    # A training run that worked also shows that its memory did not overflow the device's.
    measured = [run.measured | ({OVERFLOW: 1.0} if table == "training" else {}) for run in worked]
    readings = [(run.source, field) for run, fields in zip(worked, measured, strict=True) for field in fields]
    sources = sorted({run.source for run in worked})
    used = np.array([[source != left_out for source, _ in readings] for left_out in (None, *sources)])
    # The Cauchy loss, log(1 + r²), is half the t loss with one degree of freedom.
    objective = Objective(used * np.array(source_weights(readings)) / 2, residual_dof=1)

    points = np.zeros((len(used), len(entries)))
    for _ in range(LAYOUT_SEARCHES):
        constants = {**others, **values_at(points[0])}
        observations = [
            Observation(predictor(run, constants), fields) for run, fields in zip(worked, measured, strict=True)
        ]
        model = partial(forward_differences, partial(residuals, observations), step=DIFFERENCE_STEP)
        points = minimise(objective, model, points, STOPPING, bounds).points
    on_all, *without = map(values_at, points)
    return Fit(on_all, dict(zip(sources, without, strict=True)))


@cache
def constants_without(table: str, source: str) -> Constants:
    """The shipped constants, with this table's as the last `fit` found them without this source."""
    return {**builtin_constants(), **json.loads(UNSEEN_FILE.read_text(encoding="utf-8"))[table][source]}
