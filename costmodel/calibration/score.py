"""Compares the cost model's predictions with published measurements, and sets the widths of the 80% ranges."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from statistics import fmean
from typing import Any

import numpy as np

from costmodel.calibration.least_squares import Matrix
from costmodel.calibration.measurements import TABLES, Run, runs, source_weights
from costmodel.catalog.builtin import builtin_catalog
from costmodel.core.constants import Constants
from costmodel.inference.ranges import serving_doubt
from costmodel.kinds import prepare

FIGURES = {
    "matmul": ("matmul", "time_us"),
    "collective": ("collective", "time_us"),
    "training": ("training", "tokens_per_s_per_gpu"),
    "searched": ("searched", "tokens_per_s_per_gpu"),
    "finetune": ("finetune", "tokens_per_s_per_gpu"),
    "finetune_memory": ("finetune", "memory_gib"),
    "training_memory": ("training", "memory_gib"),
    "inference": ("inference", "output_tokens_per_s"),
    "inference_tpot": ("inference", "tpot_ms"),
    "inference_ttft": ("inference", "ttft_ms"),
    "open_loop_tpot": ("open_loop", "tpot_ms"),
    "open_loop_ttft": ("open_loop", "ttft_ms"),
    "advanced": ("advanced", "output_tokens_per_s"),
    "advanced_tpot": ("advanced", "tpot_ms"),
    "advanced_ttft": ("advanced", "ttft_ms"),
    "rl": ("rl", "step_time_s"),
}
"""The table and the result field behind each entry of `errors.json`."""
TAIL = 0.1
"""The share of runs that lie beyond each end of a range."""
MIN_LAYOUTS = 4
"""A job counts toward `layout_regret` if it ran under at least this many."""
DOUBT_WEIGHTS = range(13)
"""The values tried for how fast a range grows with a plan's `doubt`.

TTFT's grows only with separate pools. Letting it grow with the load as well held fewer of the left-out runs.
"""


@dataclass(frozen=True)
class Prediction:
    """A measured run beside the cost model's result for its spec."""

    run: Run
    result: dict[str, Any]

    def predicted(self, field: str) -> float:
        """As the run's own reading would have seen it."""
        unseen = field == "memory_gib" and self.run.allocated_only
        figure: Any = reduce(getitem, field.split("."), self.result)
        return float(figure - (self.result["memory_breakdown_gib"]["runtime"] if unseen else 0))

    def error(self, field: str) -> float:
        """The signed relative error, predicted / measured - 1."""
        return self.predicted(field) / self.run.measured[field] - 1


@dataclass(frozen=True)
class Score:
    """The median and 90th percentile of |error|, and the median of the signed error, under `source_weights`."""

    rows: int
    median: float
    p90: float
    bias: float


def predictions(table: str, constants_for: Callable[[str], Constants]) -> list[Prediction]:
    """Predicts every run of a table, with the constants that `constants_for` gives for its source."""
    return [
        Prediction(run, dict(prepare(run.spec, builtin_catalog(), constants_for(run.source)).run()))
        for run in runs(table)
    ]


def measuring(field: str, everything: list[Prediction]) -> list[Prediction]:
    """The predictions whose runs measured this field."""
    return [prediction for prediction in everything if field in prediction.run.measured]


def weighted_quantile(values: Any, share: float, among: list[Prediction]) -> float:
    weights = source_weights([prediction.run.source for prediction in among])
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def score(field: str, everything: list[Prediction]) -> Score:
    among = measuring(field, everything)
    errors = np.array([prediction.error(field) for prediction in among])
    return Score(
        rows=len(among),
        median=weighted_quantile(np.abs(errors), 0.5, among),
        p90=weighted_quantile(np.abs(errors), 0.9, among),
        bias=weighted_quantile(errors, 0.5, among),
    )


def fits_recall(everything: list[Prediction], *, worked: bool) -> float:
    """Among the runs that worked, or those that ran out of memory, the share whose `fits` verdict is right."""
    return fmean(prediction.result["fits"] == worked for prediction in everything if prediction.run.worked == worked)


def layout_regret(everything: list[Prediction]) -> float:
    """Where one job was measured under many layouts, the mean throughput lost by taking the one predicted best."""
    jobs, field = defaultdict(list), "tokens_per_s_per_gpu"
    for prediction in everything:
        job = {
            name: value for name, value in prediction.run.spec.items() if name not in ("layout", "stack", "hardware")
        }
        jobs[prediction.run.source, prediction.run.spec["hardware"]["accelerator"], str(job)].append(prediction)
    losses = []
    for tried in jobs.values():
        if sum(prediction.run.worked for prediction in tried) >= MIN_LAYOUTS:
            ranks = [(prediction.result["fits"], prediction.result[field]) for prediction in tried]
            speeds = [prediction.run.measured.get(field, 0.0) for prediction in tried]
            picked = fmean(speed for speed, rank in zip(speeds, ranks, strict=True) if rank == max(ranks))
            losses.append(1 - picked / max(speeds))
    return fmean(losses)


def _doubt(table: str, prediction: Prediction) -> float:
    """In training it is traffic's share of the step, since kernels are predicted better."""
    if TABLES[table].kind == "inference":
        return serving_doubt(table, prediction.result, prediction.result["model"])
    days = prediction.result["days_breakdown"]
    traffic_days = sum(part for name, part in days.items() if name.endswith("_traffic"))
    return float(traffic_days / (prediction.result["days"] - days["failures"]))


def _interval_score(misses: Matrix, scales: Matrix, among: list[Prediction]) -> float:
    """The ranges' mean width, plus a penalty for how far runs lie outside (Gneiting and Raftery, 2007)."""
    low, high = (weighted_quantile(misses / scales, share, among) * scales for share in (TAIL, 1 - TAIL))
    outside = np.maximum(low - misses, 0) + np.maximum(misses - high, 0)
    return float(np.average(high - low + outside / TAIL, weights=source_weights([a.run.source for a in among])))


def summarise_errors(figure: str, left_out: Mapping[str, list[Prediction]]) -> dict[str, Any]:
    """One figure's entry in `errors.json`, from each table's runs as predicted by the fits that left their sources out.

    A range's widths are the 10th and 90th percentiles of log(measured / predicted) / scale, as in normalised conformal
    prediction (Papadopoulos, Gammerman and Vovk, 2008).
    """
    table, field = FIGURES[figure]
    among = measuring(field, left_out[table])
    # Searched plans and fine-tunes are priced by the model that the training runs test.
    covered = among + (measuring(field, left_out["training"]) if TABLES[table].kind == "training" else [])
    misses = np.array([-np.log1p(prediction.error(field)) for prediction in among])
    scales, scaling = np.ones(len(among)), {}
    if field in ("tokens_per_s_per_gpu", "output_tokens_per_s", "tpot_ms") or figure == "advanced_ttft":
        shares = np.array([_doubt(table, prediction) for prediction in among])
        weight = min(DOUBT_WEIGHTS, key=lambda weight: _interval_score(misses, 1 + weight * shares, among))
        scales, scaling = 1 + weight * shares, {"doubt_weight": weight}
    residuals = misses / scales
    sources = np.array([prediction.run.source for prediction in among])

    def widths(rows: Matrix) -> tuple[float, float]:
        chosen = [prediction for prediction, wanted in zip(among, rows, strict=True) if wanted]
        return -weighted_quantile(residuals[rows], TAIL, chosen), weighted_quantile(residuals[rows], 1 - TAIL, chosen)

    def coverage(below: Any, above: Any) -> float:
        inside = (-below <= residuals) & (residuals <= above)
        return round(float(np.average(inside, weights=source_weights(list(sources)))), 4)

    below, above = widths(np.full(len(among), True))
    widths_without = {source: widths(sources != source) for source in set(sources)}
    accelerators, overall = builtin_catalog().accelerators, score(field, among)
    return {
        "below": round(below, 4),
        "above": round(above, 4),
        **scaling,
        "families": sorted(
            {accelerators[prediction.result["hardware"]["accelerator"]].family for prediction in covered}
        ),
        "most_gpus": max(prediction.result["gpus"] for prediction in covered),
        "left_out": {
            "median": round(overall.median, 4),
            "p90": round(overall.p90, 4),
            "in_range": coverage(below, above),
            # The stricter test: each source is judged by widths that were also set without it.
            "in_unseen_range": coverage(*np.transpose([widths_without[source] for source in sources])),
            "range_ratio": round(weighted_quantile(np.exp((below + above) * scales), 0.5, among), 4),
            "median_by_source": {
                source: round(score(field, [a for a in among if a.run.source == source]).median, 4)
                for source in sorted(widths_without)
            },
        },
    }
