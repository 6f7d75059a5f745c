"""From a cluster's measured runs to its corrections, with the errors on runs that were left out of the fit."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import get_args

import numpy as np
from typing_extensions import TypedDict

from costmodel.calibration.cluster import Corrections, Evidence, Kind
from costmodel.calibration.constants import builtin_constants
from costmodel.calibration.learning import Learned, Matrix, Observation, learn
from costmodel.calibration.measurements import Run
from costmodel.calibration.predictors import predictor
from costmodel.calibration.tuning import NOUNS, with_fabric
from costmodel.catalog import Catalog
from costmodel.units import scalar

MOST_FOLDS = 10
ODD_RATIO = 1.3
"""A run that the corrections still miss by this much has counted for little."""
FEW_RUNS = 3
WORSE_BY = 0.01


class FigureError(TypedDict):
    """The median error of one figure, as a fraction. `after` predicts each run with a fit that left it out."""

    kind: Kind
    figure: str
    runs: int
    before: float
    after: float


class RunError(TypedDict):
    """One figure of one run. Repeats of a job count as one run, at their median."""

    runs: list[int]
    kind: Kind
    figure: str
    measured: float
    before: float
    left_out: float
    fitted: float


class FitReport(TypedDict):
    errors: list[FigureError]
    factors: dict[Kind, dict[str, float]]
    """On time, so above 1 is slower than the built-in constants say."""
    runs: list[RunError]
    warnings: list[str]


@dataclass(frozen=True)
class _Repeats:
    ids: list[int]
    run: Run


def calibrate(runs: Mapping[int, Run], catalog: Catalog) -> tuple[dict[Kind, Corrections], FitReport]:
    """`runs` are by id. Collectives go first, since training and serving start from the links that they found."""
    corrections: dict[Kind, Corrections] = {}
    rows: list[RunError] = []
    for kind in get_args(Kind):
        jobs = _distinct({number: run for number, run in runs.items() if run.spec["kind"] == kind})
        if not jobs:
            continue
        constants = with_fabric(builtin_constants(), corrections)
        observations = [Observation(predictor(job.run, constants, catalog), job.run.measured) for job in jobs]
        fits = learn(kind, observations, constants, folds(np.arange(len(jobs)), len(jobs)))
        corrections[kind] = corrections_of(fits, observations, range(len(jobs)))
        for results in zip(jobs, observations, corrections[kind].evidence, fits[0].misses, strict=True):
            rows += _run_errors(kind, *results)
    errors = _figure_errors(rows)
    factors = {kind: found.factors for kind, found in corrections.items()}
    return corrections, {"errors": errors, "factors": factors, "runs": rows, "warnings": _warnings(errors, rows)}


def folds(chosen: Matrix, observations: int) -> Matrix:
    """The observations that each fit sees: first all those chosen, then without each fold of them in turn."""
    count = min(len(chosen), MOST_FOLDS)
    used = np.zeros((1 + count, observations), bool)
    used[:, chosen] = True
    used[1 + np.arange(len(chosen)) % count, chosen] = False
    return used


def corrections_of(fits: Sequence[Learned], observations: Sequence[Observation], chosen: Sequence[int]) -> Corrections:
    """`fits` are those of `folds(chosen)`."""
    on_all, *without = fits
    evidence = [
        Evidence(
            **dict(observations[row].predict.place),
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
    kind: Kind, job: _Repeats, observation: Observation, left_out: Evidence, fitted: dict[str, float]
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


def _figure_errors(rows: list[RunError]) -> list[FigureError]:
    by_figure = defaultdict(list)
    for row in rows:
        by_figure[row["kind"], row["figure"]].append(row)
    return [
        {
            "kind": kind,
            "figure": figure,
            "runs": len(among),
            "before": median(abs(row["before"] / row["measured"] - 1) for row in among),
            "after": median(abs(row["left_out"] / row["measured"] - 1) for row in among),
        }
        for (kind, figure), among in by_figure.items()
    ]


def _warnings(errors: list[FigureError], rows: list[RunError]) -> list[str]:
    warnings = []
    for kind in dict.fromkeys(error["kind"] for error in errors):
        if max(error["runs"] for error in errors if error["kind"] == kind) < FEW_RUNS:
            warnings.append(
                f"With under {FEW_RUNS} different {NOUNS[kind]} runs, an odd one cannot be told from a true one, and "
                "the error on left-out runs says little. Record more."
            )
    warnings += [
        f"The {error['figure']} of left-out {NOUNS[error['kind']]} runs is predicted worse than before. Check the "
        "runs, or switch this calibration off."
        for error in errors
        if error["after"] > error["before"] + WORSE_BY
    ]
    far = (row for row in rows if abs(math.log(row["fitted"] / row["measured"])) > math.log(ODD_RATIO))
    odd = sorted({number for row in far if row["figure"] != "ttft_ms" for number in row["runs"]})
    if odd:
        listed = ", ".join(map(str, odd[:20])) + (f" and {len(odd) - 20} more" if len(odd) > 20 else "")
        warnings.append(f"These runs lie far from the corrected prediction, and counted for little: {listed}.")
    return warnings
