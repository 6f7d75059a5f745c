"""From a cluster's measured runs to its corrections, with the errors on runs that were left out of the fit."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import get_args

import numpy as np

from costmodel.calibration.findings import FitReport, RunError, fit_report
from costmodel.calibration.learning import Learned, Matrix, Observation, learn
from costmodel.calibration.measurements import Run
from costmodel.calibration.predictors import predictor
from costmodel.catalog import Catalog
from costmodel.catalog.calibration import Corrections, Evidence, MeasuredKind
from costmodel.catalog.corrections import with_fabric
from costmodel.core.constants import builtin_constants
from costmodel.core.units import scalar

MAX_FOLDS = 10


@dataclass(frozen=True)
class _Repeats:
    ids: list[int]
    run: Run


def calibrate(runs: Mapping[int, Run], catalog: Catalog) -> tuple[dict[MeasuredKind, Corrections], FitReport]:
    """`runs` are by id. Collectives go first, since training and serving start from the links that they found."""
    corrections: dict[MeasuredKind, Corrections] = {}
    rows: list[RunError] = []
    for kind in get_args(MeasuredKind):
        jobs = _distinct({number: run for number, run in runs.items() if run.spec["kind"] == kind})
        if not jobs:
            continue
        constants = with_fabric(builtin_constants(), corrections)
        observations = [Observation(predictor(job.run, constants, catalog), job.run.measured) for job in jobs]
        fits = learn(kind, observations, constants, folds(np.arange(len(jobs)), len(jobs)))
        corrections[kind] = corrections_of(fits, observations, range(len(jobs)))
        for results in zip(jobs, observations, corrections[kind].evidence, fits[0].misses, strict=True):
            rows += _run_errors(kind, *results)
    return corrections, fit_report(rows, {kind: found.factors for kind, found in corrections.items()})


def folds(chosen: Matrix, observations: int) -> Matrix:
    """The observations that each fit sees: first all those chosen, then without each fold of them in turn."""
    count = min(len(chosen), MAX_FOLDS)
    used = np.zeros((1 + count, observations), bool)
    used[:, chosen] = True
    used[1 + np.arange(len(chosen)) % count, chosen] = False
    return used


def corrections_of(fits: Sequence[Learned], observations: Sequence[Observation], chosen: Sequence[int]) -> Corrections:
    """`fits` are those of `folds(chosen)`."""
    on_all, *without = fits
    evidence = [
        Evidence(
            **dict(observations[row].predict.features),
            misses={field: round(miss, 4) for field, miss in without[turn % len(without)].misses[row].items()},
        )
        for turn, row in enumerate(chosen)
    ]
    return Corrections(factors=on_all.factors, evidence=evidence)


def _distinct(runs: Mapping[int, Run]) -> list[_Repeats]:
    """A repeat left in the fit would give away the run that is left out."""
    by_job = defaultdict(list)
    for number, run in runs.items():
        by_job[json.dumps(run.spec, sort_keys=True)].append(number)
    jobs = []
    for ids in by_job.values():
        first, readings = runs[ids[0]], [runs[number].measured for number in ids]
        fields = dict.fromkeys(field for reading in readings for field in reading)
        measured = {field: median(reading[field] for reading in readings if field in reading) for field in fields}
        jobs.append(_Repeats(ids, Run(first.id, first.source, first.spec, measured)))
    return jobs


def _run_errors(
    kind: MeasuredKind, job: _Repeats, observation: Observation, left_out: Evidence, fitted: dict[str, float]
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
