"""What a cluster's fit tells its user: the errors before and after, the factors, and what to look into."""

import math
from collections import defaultdict
from statistics import median

from typing_extensions import TypedDict

from costmodel.catalog.calibration import OVERALL, MeasuredKind
from costmodel.catalog.corrections import NOUNS
from costmodel.core.errors import listed

LARGE_FACTOR = 2.0
"""An overall factor beyond this, or below its inverse, more likely comes from a wrong setting than from the cluster."""
OUTLIER_RATIO = 1.3
"""A run that the corrections still miss by this much is reported as an outlier."""
MIN_RUNS = 3
WORSE_BY = 0.01
"""The rise in the median error at which a calibration is reported as doing harm."""


class FigureError(TypedDict):
    """The median error of one figure, as a fraction. `after` predicts each run with a fit that left it out."""

    kind: MeasuredKind
    figure: str
    runs: int
    before: float
    after: float


class RunError(TypedDict):
    """One figure of one run. Repeats of a job count as one run, at their median."""

    runs: list[int]
    kind: MeasuredKind
    figure: str
    measured: float
    before: float
    left_out: float
    fitted: float


class FitReport(TypedDict):
    errors: list[FigureError]
    factors: dict[MeasuredKind, dict[str, float]]
    """They multiply time, so above 1 is slower than the built-in constants predict."""
    runs: list[RunError]
    warnings: list[str]


def fit_report(rows: list[RunError], factors: dict[MeasuredKind, dict[str, float]]) -> FitReport:
    errors = _figure_errors(rows)
    warnings = _warnings(errors, rows) + [
        f"The {NOUNS[kind]} runs take {overall:.2g} times as long as the built-in constants say. That is more often "
        "a slip in the runs' settings than the cluster's own speed, so check them."
        for kind, found in factors.items()
        if not 1 / LARGE_FACTOR < (overall := found.get(OVERALL, 1.0)) < LARGE_FACTOR
    ]
    return {"errors": errors, "factors": factors, "runs": rows, "warnings": warnings}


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
        if max(error["runs"] for error in errors if error["kind"] == kind) < MIN_RUNS:
            warnings.append(
                f"With under {MIN_RUNS} different {NOUNS[kind]} runs, an odd one cannot be told from a true one, and "
                "the error on left-out runs says little. Record more."
            )
    warnings += [
        f"The {error['figure']} of left-out {NOUNS[error['kind']]} runs is predicted worse than before. Check the "
        "runs, or switch this calibration off."
        for error in errors
        if error["after"] > error["before"] + WORSE_BY
    ]
    far = (row for row in rows if abs(math.log(row["fitted"] / row["measured"])) > math.log(OUTLIER_RATIO))
    outliers = sorted({number for row in far if row["figure"] != "ttft_ms" for number in row["runs"]})
    if outliers:
        runs = listed(outliers, most=20)
        warnings.append(f"These runs lie far from the corrected prediction, and counted for little: {runs}.")
    return warnings
