"""Fits one table's constants: once on every source, and once more without each source in turn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from costmodel.calibration.measurements import runs, source_weights
from costmodel.calibration.predictors import predictor
from costmodel.core.constants import Constants, read_constants_file
from costmodel.kinds.training import OVERFLOW

Matrix = NDArray[np.float64]

ORDINARY_ERROR = 0.05
"""In log units. Errors far beyond this count for less and less, so that an odd run cannot drag a constant."""
PRIOR_STRENGTH = 1.0
"""A constant a quarter of its span away from its prior costs as much as this many sources' rows of ordinary error."""
STRIDES = (0.3, 0.3, 0.2, 0.2, 0.1, 0.1, 0.1, 0.05, 0.05, 0.05, 0.05, 0.03, 0.03, 0.02, 0.02, 0.01)
"""How far each round may move a constant, as a share of its span."""
NUDGE = 0.005


@dataclass(frozen=True)
class Fit:
    on_all: dict[str, float]
    without: dict[str, dict[str, float]]
    """By the source that was left out."""


def fit_table(table: str, others: Constants) -> Fit:
    """Starts from the priors. `others` holds the constants of the tables fitted before this one."""
    entries: dict[str, Any] = read_constants_file()[table]
    low, high, prior = (
        np.array([entry[name] for entry in entries.values()], float) for name in ("low", "high", "prior")
    )
    start = (prior - low) / (high - low)

    def constants_at(points: Matrix) -> dict[str, Any]:
        values = low + points * (high - low)
        return {**others, **dict(zip(entries, values.T[..., np.newaxis] if points.ndim > 1 else values, strict=True))}

    worked = [run for run in runs(table) if run.worked]
    measured = [run.measured | ({OVERFLOW: 1.0} if table == "training" else {}) for run in worked]
    readings = [(row, field) for row, fields in enumerate(measured) for field in fields]
    sources = np.array([worked[row].source for row, _ in readings])
    weights = np.array(source_weights([f"{worked[row].source} {field}" for row, field in readings]))
    left_out = ["", *sorted(set(sources.tolist()))]

    points = np.tile(start, (len(left_out), 1))
    nudges = np.vstack([np.zeros(len(start)), NUDGE * np.eye(len(start))])
    for round_number, stride in enumerate(STRIDES):
        if round_number % 4 == 0:
            predictors = [predictor(run, constants_at(points[0])) for run in worked]
        # One pass over the runs prices every fit's point and all its nudges.
        trials = (points[:, np.newaxis] + nudges).reshape(-1, len(start))
        predicted = [predict(constants_at(trials)) for predict in predictors]
        errors = np.array(
            [
                np.log(np.broadcast_to(predicted[row][field], (len(trials), 1))[:, 0] / measured[row][field])
                for row, field in readings
            ]
        ).reshape(len(readings), len(left_out), len(nudges))
        for fold, source in enumerate(left_out):
            points[fold] = _improve(points[fold], start, errors[:, fold], weights * (sources != source), stride)

    fitted = [{name: round(float(constants_at(point)[name]), 4) for name in entries} for point in points]
    return Fit(fitted[0], dict(zip(left_out[1:], fitted[1:], strict=True)))


def _improve(point: Matrix, start: Matrix, errors: Matrix, weights: Matrix, stride: float) -> Matrix:
    """One Gauss-Newton step on a Cauchy loss, within the bounds and the stride."""
    now, slopes = errors[:, 0], (errors[:, 1:] - errors[:, :1]) / NUDGE

    def residuals(moved: Matrix) -> Matrix:
        scaled = (now + slopes @ (moved - point)) / ORDINARY_ERROR
        data = np.sign(scaled) * np.sqrt(weights * np.log1p(scaled**2))
        return np.concatenate([data, np.sqrt(PRIOR_STRENGTH * np.log(2)) * 4 * (moved - start)])

    bounds = (np.maximum(point - stride, 0), np.minimum(point + stride, 1))
    return np.asarray(least_squares(residuals, point, bounds=bounds, max_nfev=15).x)
