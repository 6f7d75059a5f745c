"""What calibration gains: each published source plays a cluster that measured three runs and plans the rest."""

import json
import math
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from costmodel.calibration.fit_cluster import corrections_of, fit_factors, fold_masks
from costmodel.calibration.least_squares import Observation
from costmodel.calibration.measurements import Run, runs, source_weights
from costmodel.calibration.predictors import predictor
from costmodel.calibration.score import FIGURES
from costmodel.catalog.builtin import builtin_catalog
from costmodel.catalog.calibration import MeasuredKind
from costmodel.catalog.evidence import support
from costmodel.core.constants import DATA, UNSEEN_FILE, Constants, builtin_constants
from costmodel.core.results import RangeFactors
from costmodel.kinds import prepare

GAINS_FILE = DATA / "gains.json"
KINDS: tuple[MeasuredKind, ...] = ("training", "inference", "collective")
STARTS = ("unseen", "builtin")
MEASURED_RUNS = 3
DRAWS = 20
SEED = 0

CLUSTERS: dict[str, Callable[[Run], str]] = {
    "source": lambda run: run.source,
    "accelerator": lambda run: run.spec["hardware"]["accelerator"],
}
"""The two ways to see a source: as one cluster, or as one for each of its accelerators."""


@dataclass(frozen=True)
class Outcome:
    """A figure of a run that was not drawn, in one draw. Each pair is before calibration and after."""

    source: str
    run: str
    field: str
    errors: tuple[float, float]
    held: tuple[bool, bool]
    range_ratios: tuple[float, float]


@cache
def _unseen_constants() -> dict[str, Any]:
    document: dict[str, Any] = json.loads(UNSEEN_FILE.read_text(encoding="utf-8"))
    return document


def starting_constants(start: str, kind: MeasuredKind, source: str) -> Constants:
    """`builtin` are those that ship, which were fitted on the source too. `unseen` were fitted without it."""
    return {**builtin_constants(), **(_unseen_constants()[kind][source] if start == "unseen" else {})}


def outcomes(kind: MeasuredKind, source: str, constants: Constants) -> dict[str, list[Outcome]]:
    """For each of `CLUSTERS`."""
    own = [run for run in runs(kind) if run.source == source and run.worked]
    observations = [
        Observation(
            predictor(run, constants), {name: run.measured[name] for name in run.measured if name != "memory_gib"}
        )
        for run in own
    ]
    usual: list[dict[str, Any]] = [dict(prepare(run.spec, builtin_catalog(), constants).run()) for run in own]
    draws = [(way, *draw) for way, cluster_of in CLUSTERS.items() for draw in _draws(own, cluster_of)]
    found: dict[str, list[Outcome]] = {way: [] for way in CLUSTERS}
    if not draws:
        return found
    fits = fit_factors(kind, observations, constants, np.vstack([fold_masks(drawn, len(own)) for _, drawn, _ in draws]))
    for number, (way, drawn, others) in enumerate(draws):
        of_draw = fits[number * (1 + MEASURED_RUNS) :][: 1 + MEASURED_RUNS]
        corrections = corrections_of(of_draw, observations, drawn)
        for row in others:
            for field, residual in of_draw[0].residuals[row].items():
                before = _spread_in(usual[row], field)
                after = support(corrections, field, observations[row].predict.features).applied_to(before)
                ratios = (own[row].measured[field] / usual[row][field], math.exp(residual))
                found[way].append(_outcome(own[row], field, ratios, (before, after)))
    return found


def _draws(own: Sequence[Run], cluster_of: Callable[[Run], str]) -> list[tuple[Any, Any]]:
    """Pairs of the rows drawn and the other rows of their cluster. Each cluster has its own stream of chance."""
    clusters, draws = defaultdict(list), []
    for row, run in enumerate(own):
        clusters[cluster_of(run)].append(row)
    for rows in clusters.values():
        if len(rows) > MEASURED_RUNS:
            chance = np.random.default_rng([SEED, zlib.crc32(own[rows[0]].id.encode())])
            orders = (chance.permutation(rows) for _ in range(DRAWS))
            draws += [(order[:MEASURED_RUNS], order[MEASURED_RUNS:]) for order in orders]
    return draws


def _spread_in(result: dict[str, Any], field: str) -> RangeFactors:
    ends = result["ranges"][field]
    return RangeFactors(ends["low"] / result[field], ends["high"] / result[field], [])


def _outcome(run: Run, field: str, ratios: tuple[float, float], spreads: tuple[RangeFactors, RangeFactors]) -> Outcome:
    """`ratios` are measured over predicted."""
    (before, after), (wide, narrow) = ratios, spreads
    return Outcome(
        source=run.source,
        run=run.id,
        field=field,
        errors=(abs(1 / before - 1), abs(1 / after - 1)),
        held=(wide.low <= before <= wide.high, narrow.low <= after <= narrow.high),
        range_ratios=(wide.high / wide.low, narrow.high / narrow.low),
    )


def summarise(found: Sequence[Outcome]) -> dict[str, Any]:
    """Each figure is a pair, before and after. Sources weigh as in the other scores."""
    weights = source_weights([outcome.source for outcome in found])

    def quantiles(values: list[tuple[float, float]], share: float) -> Any:
        return np.quantile(values, share, axis=0, weights=weights, method="inverted_cdf").round(4).tolist()

    errors = [outcome.errors for outcome in found]
    return {
        "rows": len({outcome.run for outcome in found}),
        "median": quantiles(errors, 0.5),
        "p90": quantiles(errors, 0.9),
        "held": np.average([outcome.held for outcome in found], axis=0, weights=weights).round(4).tolist(),
        "range_ratio": quantiles([outcome.range_ratios for outcome in found], 0.5),
    }


def measure_gains(start: str) -> dict[str, Any]:
    """By figure, then by the way that sources are seen as clusters."""
    gains: dict[str, Any] = {}
    for kind in KINDS:
        sources = sorted({run.source for run in runs(kind)})
        by_source = {source: outcomes(kind, source, starting_constants(start, kind, source)) for source in sources}
        for figure, (table, field) in FIGURES.items():
            if table == kind and field != "memory_gib":
                gains[figure] = {way: _summaries(by_source, way, field) for way in CLUSTERS}
    return gains


def _summaries(by_source: dict[str, dict[str, list[Outcome]]], way: str, field: str) -> dict[str, Any]:
    among = {source: [one for one in found[way] if one.field == field] for source, found in by_source.items()}
    medians = {source: summarise(found)["median"] for source, found in among.items() if found}
    return summarise([one for found in among.values() for one in found]) | {"median_by_source": medians}


def measured_gains() -> dict[str, Any]:
    """By the constants that the calibration started from."""
    gains: dict[str, Any] = json.loads(GAINS_FILE.read_text(encoding="utf-8"))
    return gains
