"""Measures what calibration gains: treats each published source as a cluster, fits three runs and predicts the rest."""

import json
import math
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from costmodel.calibration.fit_cluster import corrections_of, fit_factors, fold_masks
from costmodel.calibration.fit_constants import constants_without
from costmodel.calibration.least_squares import Observation
from costmodel.calibration.measurements import Run, runs, source_weights
from costmodel.calibration.predictors import predictor
from costmodel.calibration.score import FIGURES
from costmodel.catalog.builtin import builtin_catalog
from costmodel.catalog.calibration import MeasuredKind
from costmodel.catalog.evidence import support
from costmodel.core.constants import DATA, Constants, builtin_constants
from costmodel.core.results import RangeFactors
from costmodel.kinds import prepare

GAINS_FILE = DATA / "gains.json"
KINDS: tuple[MeasuredKind, ...] = ("training", "inference", "collective")
STARTS: dict[str, Callable[[str, str], Constants]] = {
    "unseen": constants_without,
    "builtin": lambda table, source: builtin_constants(),
}
"""The constants that a calibration starts from: those fitted without the source, or the shipped ones, which saw it."""
MEASURED_RUNS = 3
DRAWS = 20
SEED = 0

CLUSTERS: dict[str, Callable[[Run], str]] = {
    "source": lambda run: run.source,
    "accelerator": lambda run: run.spec["hardware"]["accelerator"],
}
"""The two ways to group a source's runs: as one cluster, or as one for each of its accelerators."""


@dataclass(frozen=True)
class Outcome:
    """How one draw predicted one field of a run outside it. Each pair is before calibration and after."""

    source: str
    run: str
    field: str
    errors: tuple[float, float]
    covered: tuple[bool, bool]
    range_ratios: tuple[float, float]


def outcomes(kind: MeasuredKind, source: str, constants: Constants) -> dict[str, list[Outcome]]:
    """Calibrates on every draw of a source's runs and scores its other runs, for each grouping in `CLUSTERS`."""
    source_runs = [run for run in runs(kind) if run.source == source and run.worked]
    observations = [
        Observation(
            predictor(run, constants), {name: run.measured[name] for name in run.measured if name != "memory_gib"}
        )
        for run in source_runs
    ]
    uncalibrated: list[dict[str, Any]] = [
        dict(prepare(run.spec, builtin_catalog(), constants).run()) for run in source_runs
    ]
    draws = [(grouping, *draw) for grouping, cluster_of in CLUSTERS.items() for draw in _draws(source_runs, cluster_of)]
    found: dict[str, list[Outcome]] = {grouping: [] for grouping in CLUSTERS}
    if not draws:
        return found
    fits = fit_factors(
        kind, observations, constants, np.vstack([fold_masks(drawn, len(source_runs)) for _, drawn, _ in draws])
    )
    for number, (grouping, drawn, others) in enumerate(draws):
        of_draw = fits[number * (1 + MEASURED_RUNS) :][: 1 + MEASURED_RUNS]
        corrections = corrections_of(of_draw, observations, drawn)
        for row in others:
            for field, residual in of_draw[0].residuals[row].items():
                before = _range_factors_in(uncalibrated[row], field)
                after = support(corrections, field, observations[row].predict.features).applied_to(before)
                ratios = (source_runs[row].measured[field] / uncalibrated[row][field], math.exp(residual))
                found[grouping].append(_outcome(source_runs[row], field, ratios, (before, after)))
    return found


def _draws(source_runs: Sequence[Run], cluster_of: Callable[[Run], str]) -> list[tuple[Any, Any]]:
    """Pairs of the rows drawn and the other rows of their cluster. Each cluster has its source_runs random seed."""
    clusters, draws = defaultdict(list), []
    for row, run in enumerate(source_runs):
        clusters[cluster_of(run)].append(row)
    for rows in clusters.values():
        if len(rows) > MEASURED_RUNS:
            rng = np.random.default_rng([SEED, zlib.crc32(source_runs[rows[0]].id.encode())])
            orders = (rng.permutation(rows) for _ in range(DRAWS))
            draws += [(order[:MEASURED_RUNS], order[MEASURED_RUNS:]) for order in orders]
    return draws


def _range_factors_in(result: dict[str, Any], field: str) -> RangeFactors:
    ends = result["ranges"][field]
    return RangeFactors(ends["low"] / result[field], ends["high"] / result[field], [])


def _outcome(run: Run, field: str, ratios: tuple[float, float], ranges: tuple[RangeFactors, RangeFactors]) -> Outcome:
    """`ratios` are measured over predicted."""
    (before, after), (wide, narrow) = ratios, ranges
    return Outcome(
        source=run.source,
        run=run.id,
        field=field,
        errors=(abs(1 / before - 1), abs(1 / after - 1)),
        covered=(wide.low <= before <= wide.high, narrow.low <= after <= narrow.high),
        range_ratios=(wide.high / wide.low, narrow.high / narrow.low),
    )


def summarise(found: Sequence[Outcome]) -> dict[str, Any]:
    """The errors, coverage and range widths, each as a pair of before and after, under `source_weights`."""
    weights = source_weights([outcome.source for outcome in found])

    def quantiles(values: list[tuple[float, float]], share: float) -> Any:
        return np.quantile(values, share, axis=0, weights=weights, method="inverted_cdf").round(4).tolist()

    errors = [outcome.errors for outcome in found]
    return {
        "rows": len({outcome.run for outcome in found}),
        "median": quantiles(errors, 0.5),
        "p90": quantiles(errors, 0.9),
        "held": np.average([outcome.covered for outcome in found], axis=0, weights=weights).round(4).tolist(),
        "range_ratio": quantiles([outcome.range_ratios for outcome in found], 0.5),
    }


def measure_gains(start: str) -> dict[str, Any]:
    """The summaries for one of `STARTS`, by figure and then by grouping."""
    gains: dict[str, Any] = {}
    for kind in KINDS:
        sources = sorted({run.source for run in runs(kind)})
        by_source = {source: outcomes(kind, source, STARTS[start](kind, source)) for source in sources}
        for figure, (table, field) in FIGURES.items():
            if table == kind and field != "memory_gib":
                gains[figure] = {grouping: _summaries(by_source, grouping, field) for grouping in CLUSTERS}
    return gains


def _summaries(by_source: dict[str, dict[str, list[Outcome]]], grouping: str, field: str) -> dict[str, Any]:
    among = {source: [one for one in found[grouping] if one.field == field] for source, found in by_source.items()}
    medians = {source: summarise(found)["median"] for source, found in among.items() if found}
    return summarise([one for found in among.values() for one in found]) | {"median_by_source": medians}


def measured_gains() -> dict[str, Any]:
    """The results of the last `gains` command, by the names in `STARTS`."""
    gains: dict[str, Any] = json.loads(GAINS_FILE.read_text(encoding="utf-8"))
    return gains
