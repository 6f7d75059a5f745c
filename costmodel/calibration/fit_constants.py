"""Fits one kind's built-in constants to the published measurements: on every source, and without each in turn."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from costmodel.calibration.least_squares import (
    Matrix,
    Model,
    Objective,
    Observation,
    Stopping,
    forward_differences,
    linearised,
    minimise,
)
from costmodel.calibration.measurements import TABLES, Run, benchmark_of, runs, source_weights, tables_of
from costmodel.calibration.predictors import predictor
from costmodel.core.constants import PRIOR_WIDTH, UNSEEN_FILE, Constants, builtin_constants, read_constants_file
from costmodel.kinds.inference_predictor import KV_POOL_GIB
from costmodel.kinds.training import ALLOCATED_GIB, OVERFLOW, UNDERFLOW

NOISE = 0.05
"""The scale of the Cauchy loss, in log units. Residuals far beyond it count for less and less."""
OTHER_NOISE = {"ttft_ms": 0.15, KV_POOL_GIB: 0.005}
"""A first token's time depends on how a client sends its requests, which few sources say. A logged pool is exact."""
DIFFERENCE_STEP, SERVING_DIFFERENCE_STEP = 0.015, 0.15
"""In prior widths. Serving's constants change the tokens in a step, so theirs must stride over a matmul's tiles."""
STOPPING = Stopping(max_nfev=60, ftol=1e-7)
STEP_SHARES = (1, 1, 1, 1, 1 / 2, 1 / 3)
"""Gauss-Newton rounds. Pricing every run is the slow part, so each round solves a linear model of them to the end.

The last take part of their step, since whole ones would hop back and forth over the cost model's kinks.
"""
LAYOUT_SEARCHES = 4
"""Layout fields that a run leaves open depend on the constants. They are searched under the priors, then each fit."""


@dataclass(frozen=True)
class Fit:
    """The fitted values by name: on all sources, and for leave-one-source-out cross-validation."""

    on_all: dict[str, float]
    without: dict[str, dict[str, float]]
    """By the benchmark that was left out."""


def _readings(run: Run) -> dict[str, float]:
    """A training run also shows whether its memory overflowed the device's."""
    if run.spec["kind"] != "training":
        return run.measured
    names = {"memory_gib": ALLOCATED_GIB} if run.allocated_only else {}
    measured = {names.get(field, field): value for field, value in run.measured.items()}
    return measured | {OVERFLOW if run.worked else UNDERFLOW: 1.0}


class _Problem:
    """One kind's constants and readings. A point holds each constant's distance from its prior, in prior widths."""

    def __init__(self, kind: str, others: Constants) -> None:
        self.others, self.entries = others, read_constants_file()[kind]
        low, high, self.prior = (
            np.array([entry[key] for entry in self.entries.values()], float) for key in ("low", "high", "prior")
        )
        self.step = SERVING_DIFFERENCE_STEP if kind == "inference" else DIFFERENCE_STEP
        self.widths = PRIOR_WIDTH * (high - low)
        self.bounds = ((low - self.prior) / self.widths, (high - self.prior) / self.widths)
        self.runs = [run for table in tables_of(kind) for run in runs(table)]
        readings = [
            (table, run.source, field) for table in tables_of(kind) for run in runs(table) for field in _readings(run)
        ]
        self.benchmarks = np.array([benchmark_of(source) for _, source, _ in readings])
        self.weights = np.array(source_weights(readings))
        self.noise = np.array([OTHER_NOISE.get(field, NOISE) for _, _, field in readings])

    def values_at(self, point: Matrix) -> dict[str, float]:
        return dict(zip(self.entries, (self.prior + point * self.widths).round(4).tolist(), strict=True))

    def model(self, point: Matrix) -> Model:
        """With the open layout fields searched at this point."""
        constants = {**self.others, **self.values_at(point)}
        observations = [Observation(predictor(run, constants), _readings(run)) for run in self.runs]
        return partial(forward_differences, partial(self._residuals, observations), step=self.step)

    def _residuals(self, observations: Sequence[Observation], points: Matrix) -> Matrix:
        columns = dict(zip(self.entries, (self.prior + points * self.widths).T[..., np.newaxis], strict=True))
        residuals = [one.log_residuals({**self.others, **columns}, len(points)) for one in observations]
        return np.asarray(np.hstack(residuals) / self.noise)

    def solve(self, model: Model, used: Matrix) -> Matrix:
        """One fit for each row of `used`, on its readings. Each starts from the priors, so none learns from another."""
        # The Cauchy loss, log(1 + r²), is half the t loss with one degree of freedom.
        objective = Objective(used * self.weights / 2, residual_dof=1)
        points = np.zeros((len(used), len(self.entries)))
        for share in STEP_SHARES:
            solved = minimise(objective, linearised(model, points), points, STOPPING, self.bounds).points
            points = points + share * (solved - points)
        return points


def fit_kind(kind: str, others: Constants) -> Fit:
    """Fits within the bounds. `others` holds the constants of the kinds fitted before this one."""
    problem = _Problem(kind, others)
    benchmarks = sorted(set(problem.benchmarks.tolist()))
    used = np.array([problem.benchmarks != left_out for left_out in ("", *benchmarks)])
    point = np.zeros(len(problem.entries))
    for _ in range(LAYOUT_SEARCHES - 1):
        (point,) = problem.solve(problem.model(point), used[:1])
    on_all, *without = map(problem.values_at, problem.solve(problem.model(point), used))
    return Fit(on_all, dict(zip(benchmarks, without, strict=True)))


def supporting_sources(kind: str, constants: Constants) -> dict[str, list[str]]:
    """For each of the kind's constants, the benchmarks that say at least as much about it as its prior does.

    What a benchmark says is its Fisher information, with each reading weighted as it is in the fit.
    """
    problem = _Problem(kind, constants)
    point = (np.array([constants[name] for name in problem.entries]) - problem.prior) / problem.widths
    (residuals,), (jacobian,) = problem.model(point)(point[np.newaxis])
    information = (problem.weights / (1 + residuals**2))[:, np.newaxis] * jacobian**2
    by_benchmark = {
        name: information[problem.benchmarks == name].sum(axis=0) for name in sorted(set(problem.benchmarks.tolist()))
    }
    return {
        name: [benchmark for benchmark, says in by_benchmark.items() if says[column] >= 1]
        for column, name in enumerate(problem.entries)
    }


@cache
def constants_without(table: str, source: str) -> Constants:
    """The shipped constants, with this table's as the last `fit` found them without this source."""
    without = json.loads(UNSEEN_FILE.read_text(encoding="utf-8"))[TABLES[table].kind]
    return {**builtin_constants(), **without[benchmark_of(source)]}
