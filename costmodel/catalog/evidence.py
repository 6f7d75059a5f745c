"""How much a cluster's measured runs say about a plan, and the range that follows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from costmodel.catalog.calibration import Corrections, Evidence, JobFeatures, overall_factor
from costmodel.core.results import RangeFactors

# These are judgement. `gains.py` checks what the ranges that they give really hold.
SIMILARITY_ACROSS = {
    "stack": 0.3,
    "year": 0.7,
    "model": 0.8,
    "layers": 0.4,
    "precision": 0.6,
    "method": 0.2,
    "load": 0.6,
    "prefix_cache": 0.3,
    "collective": 0.5,
    "spans_nodes": 0.2,
}
"""What is left of a run's similarity to a plan where they differ in this trait."""
REACH_DOUBLINGS = {"exposure": 1.0}
USUAL_REACH_DOUBLINGS = 3.0
"""A size this many doublings away leaves 60% of the similarity, and twice as many leave 14%."""
RUNS_FOR_HALF_WEIGHT = 2.0
"""This many runs just like the plan weigh as much as all the published ones."""
LEAST_WIDTH = 0.03
"""In log units. No cluster repeats itself more exactly than this."""
UNCERTAIN_CORRECTION_FRACTION = 0.5
"""Of a correction, the share that may not carry over to a plan unlike every measured run."""
COVERAGE = 0.8


def similarity(run: JobFeatures, plan: JobFeatures) -> float:
    """A kernel from 1 for the same job toward 0: a factor for each differing trait, times a Gaussian in log2 sizes."""
    traits = math.prod(SIMILARITY_ACROSS[name] for name, value in plan.traits.items() if run.traits.get(name) != value)
    reaches = (
        math.log2(size / run.sizes[name]) / REACH_DOUBLINGS.get(name, USUAL_REACH_DOUBLINGS)
        for name, size in plan.sizes.items()
        if name in run.sizes
    )
    return traits * math.exp(-math.fsum(reach**2 for reach in reaches) / 2)


@dataclass(frozen=True)
class Support:
    """What the measured runs say of one figure of one plan. Widths and misses are in log units."""

    extra_width: float = 0.0
    misses: Sequence[float] = ()
    similarities: Sequence[float] = ()

    @property
    def share(self) -> float:
        """The runs' weight against the published ones. It never passes the nearest run's similarity."""
        total = math.fsum(self.similarities)
        return max(self.similarities, default=0.0) * total / (total + RUNS_FOR_HALF_WEIGHT)

    def applied_to(self, usual: RangeFactors) -> RangeFactors:
        below, above = self._width(-1, -math.log(usual.low)), self._width(1, math.log(usual.high))
        return RangeFactors(math.exp(-below), math.exp(above), usual.warnings)

    def _width(self, side: int, usual: float) -> float:
        """Mixes the variance of the published runs with the cluster's own, so it can widen as well as narrow.

        A miss on the other side keeps this one from narrowing, but does not widen it.
        """
        own = LEAST_WIDTH
        if self.share:
            sizes = [abs(miss) if side * miss > 0 else min(abs(miss), usual) for miss in self.misses]
            own = max(own, float(np.quantile(sizes, COVERAGE, weights=self.similarities, method="inverted_cdf")))
        return math.sqrt((1 - self.share) * usual**2 + self.share * own**2 + self.extra_width**2)


def support(corrections: Corrections, field: str, plan: JobFeatures) -> Support:
    runs = [(run, miss) for run in corrections.evidence if (miss := _miss(run, field)) is not None]
    similarities = [similarity(run, plan) for run, _ in runs]
    shift = abs(math.log(overall_factor(corrections.factors, plan.traits)))
    return Support(
        UNCERTAIN_CORRECTION_FRACTION * (1 - max(similarities, default=0)) * shift,
        [miss for _, miss in runs],
        similarities,
    )


def _miss(run: Evidence, field: str) -> float | None:
    """Where a benchmark gives no steady throughput, its time a token stands in."""
    stand_in = run.misses.get("tpot_ms") if field == "output_tokens_per_s" else None
    return run.misses.get(field, stand_in)
