"""How much a cluster's measured runs say about a plan, and the range that follows."""

import math
from dataclasses import dataclass

import numpy as np

from costmodel.calibration.cluster import Corrections, Evidence, Place
from costmodel.calibration.corrections import overall_factor
from costmodel.calibration.ranges import Spread

# These are judgement. `gains.py` checks what the ranges that they give really hold.
LIKENESS_ACROSS = {
    "stack": 0.3,
    "year": 0.7,
    "model": 0.8,
    "precision": 0.6,
    "method": 0.2,
    "load": 0.6,
    "prefix_cache": 0.3,
    "collective": 0.5,
    "spans_nodes": 0.2,
}
"""What is left of a run's likeness to a plan where they differ in this trait."""
REACH_DOUBLINGS = {"exposure": 1.0}
USUAL_REACH_DOUBLINGS = 3.0
"""A size this many doublings away leaves 60% of the likeness, and twice as many leave 14%."""
RUNS_FOR_HALF = 2.0
"""This many runs just like the plan weigh as much as all the published ones."""
LEAST_WIDTH = 0.03
"""In log units. No cluster repeats itself more exactly than this."""
DOUBTED_SHARE = 0.5
"""Of a correction, the share that may not carry over to a plan unlike every measured run."""
HELD = 0.8


def likeness(run: Place, plan: Place) -> float:
    """From 1 for the same job, toward 0."""
    traits = math.prod(LIKENESS_ACROSS[name] for name, value in plan.traits.items() if run.traits.get(name) != value)
    reaches = (
        math.log2(size / run.sizes[name]) / REACH_DOUBLINGS.get(name, USUAL_REACH_DOUBLINGS)
        for name, size in plan.sizes.items()
        if name in run.sizes
    )
    return traits * math.exp(-math.fsum(reach**2 for reach in reaches) / 2)


@dataclass(frozen=True)
class Support:
    """What the measured runs say of one figure of one plan. Widths are in log units."""

    share: float = 0.0
    width: float = 0.0
    """That holds 80% of the left-out misses, with the runs most like the plan counting most."""
    doubt: float = 0.0

    def applied_to(self, usual: Spread) -> Spread:
        """Mixes the variances of the published runs and the cluster's own, so it can widen as well as narrow."""
        below, above = (
            math.sqrt((1 - self.share) * math.log(end) ** 2 + self.share * self.width**2 + self.doubt**2)
            for end in (usual.low, usual.high)
        )
        return Spread(math.exp(-below), math.exp(above), usual.warnings)


def support(corrections: Corrections, field: str, plan: Place) -> Support:
    """However many runs there are, the share never passes the likeness of the nearest."""
    runs = [(run, miss) for run in corrections.evidence if (miss := _miss(run, field)) is not None]
    weights = np.array([likeness(run, plan) for run, _ in runs])
    nearest = float(weights.max(initial=0))
    doubt = DOUBTED_SHARE * (1 - nearest) * abs(math.log(overall_factor(corrections.factors, plan.traits)))
    if nearest == 0:
        return Support(doubt=doubt)
    width = np.quantile([abs(miss) for _, miss in runs], HELD, weights=weights, method="inverted_cdf")
    return Support(
        nearest * float(weights.sum() / (weights.sum() + RUNS_FOR_HALF)), max(float(width), LEAST_WIDTH), doubt
    )


def _miss(run: Evidence, field: str) -> float | None:
    """Where a benchmark gives no steady throughput, its time a token stands in."""
    stand_in = run.misses.get("tpot_ms") if field == "output_tokens_per_s" else None
    return run.misses.get(field, stand_in)
