"""Fits a cluster's slowdown factors to its measured runs, and cross-validates them."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median
from typing import get_args

import numpy as np

from costmodel.calibration.cluster_report import FitReport, RunError, fit_report
from costmodel.calibration.least_squares import (
    NORMAL_DOF,
    Matrix,
    Objective,
    Observation,
    Stopping,
    forward_differences,
    linearised,
    minimise,
)
from costmodel.calibration.measurements import Run
from costmodel.calibration.predictors import predictor
from costmodel.catalog import Catalog
from costmodel.catalog.calibration import OVERALL, Corrections, Evidence, MeasuredKind, trait_factor_name
from costmodel.catalog.corrections import with_fabric
from costmodel.core.constants import PARTS, Constants, builtin_constants, corrected
from costmodel.core.units import scalar

# In log units, and set by judgement: how far a factor usually lies from 1, and a run from its corrected prediction.
_WHOLE_JOB = {OVERALL: 0.1, "stack": 0.05, "year": 0.04, "model": 0.04, "precision": 0.04}
PRIOR_WIDTHS: dict[MeasuredKind, dict[str, float]] = {
    "collective": {"link": 0.3, "network": 0.5, "link_latency": 0.4, "network_latency": 0.5, "collective": 0.1},
    "training": _WHOLE_JOB
    | {"maths": 0.08, "attention": 0.15, "memory": 0.15, "host": 0.4, "link": 0.25, "network": 0.4},
    "inference": _WHOLE_JOB
    | {"maths": 0.1, "memory": 0.08, "kv_reads": 0.12, "host": 0.4, "link": 0.25, "first_token": 0.6},
}
NOISE = {"time_us": 0.08, "ttft_ms": 0.2}
DEFAULT_NOISE = 0.05
DEGREES_OF_FREEDOM = 3.0

MAX_FOLDS = 10
DIFFERENCE_STEP = 0.01
"""In the log of a factor."""
STOPPING = Stopping(max_nfev=5, ftol=1e-3, gtol=0.1, lsmr_tol=1e-3)
"""Loose, since a user waits for every pass over the runs, and the search starts near its end."""
LINEAR_STOPPING = replace(STOPPING, max_nfev=30)


@dataclass(frozen=True)
class FactorFit:
    factors: dict[str, float]
    residuals: list[dict[str, float]]
    """log(measured / predicted) under these factors, by result field, for every observation, held out or not."""


@dataclass(frozen=True)
class _MergedRun:
    """The repeats of one job, as a single run with their median readings."""

    ids: list[int]
    run: Run


def calibrate(runs: Mapping[int, Run], catalog: Catalog) -> tuple[dict[MeasuredKind, Corrections], FitReport]:
    """Fits each kind of run, given by id. Collectives go first, since the others start from their corrected links."""
    corrections: dict[MeasuredKind, Corrections] = {}
    rows: list[RunError] = []
    for kind in get_args(MeasuredKind):
        jobs = _merge_repeats({number: run for number, run in runs.items() if run.spec["kind"] == kind})
        if not jobs:
            continue
        constants = with_fabric(builtin_constants(), corrections)
        observations = [Observation(predictor(job.run, constants, catalog), job.run.measured) for job in jobs]
        fits = fit_factors(kind, observations, constants, fold_masks(np.arange(len(jobs)), len(jobs)))
        corrections[kind] = corrections_of(fits, observations, range(len(jobs)))
        for results in zip(jobs, observations, corrections[kind].evidence, fits[0].residuals, strict=True):
            rows += _run_errors(kind, *results)
    return corrections, fit_report(rows, {kind: found.factors for kind, found in corrections.items()})


def fold_masks(chosen: Matrix, observations: int) -> Matrix:
    """The k-fold masks [fit, observation]. The first fit uses all of `chosen`, and each later one holds out a fold."""
    folds = min(len(chosen), MAX_FOLDS)
    used = np.zeros((1 + folds, observations), bool)
    used[:, chosen] = True
    used[1 + np.arange(len(chosen)) % folds, chosen] = False
    return used


def fit_factors(
    kind: MeasuredKind, observations: Sequence[Observation], constants: Constants, used: Matrix
) -> list[FactorFit]:
    """Makes one fit for each row of the mask `used`, under a prior that is centred on factors of 1."""
    model = _FactorModel(kind, observations, constants)
    # A heavy-tailed prior lets runs that agree take the overall factor far from 1. A single run gets a normal prior.
    heavy_tailed = np.outer(used.sum(axis=1) > 1, [name == OVERALL for name in model.names])
    objective = Objective(
        weights=used[:, [row for row, _ in model.readings]],
        residual_dof=DEGREES_OF_FREEDOM,
        prior_dof=np.where(heavy_tailed, DEGREES_OF_FREEDOM, NORMAL_DOF),
    )
    solution = minimise(objective, model, _starting_points(objective, model), STOPPING)
    return [model.result(*fit) for fit in zip(solution.points, solution.residuals, strict=True)]


def corrections_of(
    fits: Sequence[FactorFit], observations: Sequence[Observation], chosen: Sequence[int]
) -> Corrections:
    """From the fits of `fold_masks(chosen)`: the factors fitted on all runs, and each run's held-out residuals."""
    on_all, *folds = fits
    evidence = [
        Evidence(
            **dict(observations[row].predict.features),
            misses={field: round(value, 4) for field, value in folds[turn % len(folds)].residuals[row].items()},
        )
        for turn, row in enumerate(chosen)
    ]
    return Corrections(factors=on_all.factors, evidence=evidence)


class _FactorModel:
    """The `Model` whose unknowns are the logs of the factors: first the parts', then those on a job's whole time."""

    def __init__(self, kind: MeasuredKind, observations: Sequence[Observation], constants: Constants) -> None:
        prior = PRIOR_WIDTHS[kind]
        self.observations, self.constants = observations, constants
        self.parts = [name for name in prior if name in PARTS]
        by_job = [
            {trait_factor_name(*trait): prior[trait[0]] for trait in traits.items() if trait[0] in prior}
            | ({OVERALL: prior[OVERALL]} if OVERALL in prior else {})
            for traits in (observation.predict.features.traits for observation in observations)
        ]
        whole_job = dict(sorted({name: width for widths in by_job for name, width in widths.items()}.items()))
        self.names = [*self.parts, *whole_job]
        self.widths = np.array([*(prior[name] for name in self.parts), *whole_job.values()])
        self.applies = np.array([[name in widths for name in whole_job] for widths in by_job], float)
        self.readings = [(row, field) for row, one in enumerate(observations) for field in one.measured]
        self.noise = np.array([NOISE.get(field, DEFAULT_NOISE) for _, field in self.readings])

    def __call__(self, points: Matrix) -> tuple[Matrix, Matrix]:
        """A job depends only on the product of its whole-job factors, so one finite difference serves them all."""
        of_parts, of_whole_job = np.hsplit(points * self.widths, [len(self.parts)])
        residuals, jacobians = [], []
        for observation, applies in zip(self.observations, self.applies, strict=True):
            logs = np.column_stack([of_parts, of_whole_job @ applies])
            values, slopes = forward_differences(partial(self._residuals, observation), logs, DIFFERENCE_STEP)
            residuals.append(values)
            jacobians.append(np.dstack([slopes[..., :-1], slopes[..., -1:] * applies]))
        return np.hstack(residuals) / self.noise, np.hstack(jacobians) * self.widths / self.noise[:, np.newaxis]

    def _residuals(self, observation: Observation, logs: Matrix) -> Matrix:
        *parts, overall = np.exp(logs).T[..., np.newaxis]
        constants = corrected(self.constants, dict(zip(self.parts, parts, strict=True)), overall)
        return observation.log_residuals(constants, len(logs))

    def result(self, point: Matrix, residuals: Matrix) -> FactorFit:
        by_observation: list[dict[str, float]] = [{} for _ in self.observations]
        for (row, field), residual in zip(self.readings, (residuals * self.noise).tolist(), strict=True):
            by_observation[row][field] = residual
        factors = np.exp(point * self.widths).round(4)
        return FactorFit(dict(zip(self.names, factors.tolist(), strict=True)), by_observation)


def _starting_points(objective: Objective, model: _FactorModel) -> Matrix:
    """The better of two local minima of the linearised model, for each fit.

    The t loss is not convex: runs far from the prediction may all be right, or all be outliers. So one search starts
    from the prior, and one from the ordinary least squares fit, which treats no run as an outlier.
    """
    prior = np.zeros((len(objective.weights), len(model.names)))
    linear = linearised(model, prior)
    ordinary = minimise(replace(objective, residual_dof=NORMAL_DOF), linear, prior, LINEAR_STOPPING).points
    first, second = (minimise(objective, linear, start, LINEAR_STOPPING) for start in (prior, ordinary))
    return np.where((first.losses <= second.losses)[:, np.newaxis], first.points, second.points)


def _merge_repeats(runs: Mapping[int, Run]) -> list[_MergedRun]:
    """Merges runs with the same spec, since a repeat in the training folds would leak the run that is held out."""
    by_job = defaultdict(list)
    for number, run in runs.items():
        by_job[json.dumps(run.spec, sort_keys=True)].append(number)
    jobs = []
    for ids in by_job.values():
        first, readings = runs[ids[0]], [runs[number].measured for number in ids]
        fields = dict.fromkeys(field for reading in readings for field in reading)
        measured = {field: median(reading[field] for reading in readings if field in reading) for field in fields}
        jobs.append(_MergedRun(ids, Run(first.id, first.source, first.spec, measured)))
    return jobs


def _run_errors(
    kind: MeasuredKind, job: _MergedRun, observation: Observation, left_out: Evidence, fitted: dict[str, float]
) -> list[RunError]:
    before = observation.predict(builtin_constants())
    return [
        {
            "runs": job.ids,
            "kind": kind,
            "figure": field,
            "measured": measured,
            "before": scalar(before[field]),
            "left_out": measured / math.exp(left_out.misses[field]),
            "fitted": measured / math.exp(fitted[field]),
        }
        for field, measured in observation.measured.items()
    ]
