"""Compares the cost model's predictions with published measurements, and sets the widths of the 80% ranges."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from costmodel.calibration.measurements import Row, Run, model_shapes, read_rows, runs, source_weights
from costmodel.calibration.predictors import predictor
from costmodel.catalog.builtin import builtin_catalog
from costmodel.core.constants import Constants
from costmodel.kinds import estimate, prepare
from costmodel.kinds.training import WIDTH_SCALE

LEAST_LAYOUTS_TO_CHOOSE_FROM = 4


@dataclass(frozen=True)
class Prediction:
    run: Run
    result: dict[str, Any]

    def error(self, field: str) -> float:
        return float(self.result[field] / self.run.measured[field] - 1)


@dataclass(frozen=True)
class Score:
    """Fractions, with each source weighed as the square root of its row count."""

    rows: int
    median: float
    p90: float
    bias: float
    in_range: float
    range_ratio: float


def predictions(table: str, constants_for: Callable[[str], Constants]) -> list[Prediction]:
    """`constants_for` gives the constants with which to predict a source."""
    return [
        Prediction(run, dict(prepare(run.spec, builtin_catalog(), constants_for(run.source)).run()))
        for run in runs(table)
    ]


def measuring(field: str, everything: list[Prediction]) -> list[Prediction]:
    return [prediction for prediction in everything if field in prediction.run.measured]


def weighted_quantile(values: Any, share: float, among: list[Prediction]) -> float:
    weights = source_weights([prediction.run.source for prediction in among])
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def score(field: str, everything: list[Prediction]) -> Score:
    among = measuring(field, everything)
    errors = np.array([prediction.error(field) for prediction in among])
    low, high = (np.array([prediction.result["ranges"][field][end] for prediction in among]) for end in ("low", "high"))
    measured = np.array([prediction.run.measured[field] for prediction in among])
    weights = source_weights([prediction.run.source for prediction in among])
    return Score(
        rows=len(among),
        median=weighted_quantile(np.abs(errors), 0.5, among),
        p90=weighted_quantile(np.abs(errors), 0.9, among),
        bias=weighted_quantile(errors, 0.5, among),
        in_range=float(np.average((low <= measured) & (measured <= high), weights=weights)),
        range_ratio=weighted_quantile(high / low, 0.5, among),
    )


def fits_right(everything: list[Prediction], *, worked: bool) -> float:
    """Among the runs that worked, or those that ran out of memory, the share that `fits` foresees."""
    return fmean(prediction.result["fits"] == worked for prediction in everything if prediction.run.worked == worked)


def layout_loss(everything: list[Prediction]) -> float:
    """Where one job was measured under many layouts, the mean throughput lost by taking the one predicted best."""
    jobs, field = defaultdict(list), "tokens_per_s_per_gpu"
    for prediction in everything:
        job = {
            name: value for name, value in prediction.run.spec.items() if name not in ("layout", "stack", "hardware")
        }
        jobs[prediction.run.source, prediction.run.spec["hardware"]["accelerator"], str(job)].append(prediction)
    losses = []
    for tried in jobs.values():
        if sum(prediction.run.worked for prediction in tried) >= LEAST_LAYOUTS_TO_CHOOSE_FROM:
            ranks = [(prediction.result["fits"], prediction.result[field]) for prediction in tried]
            speeds = [prediction.run.measured.get(field, 0.0) for prediction in tried]
            picked = fmean(speed for speed, rank in zip(speeds, ranks, strict=True) if rank == max(ranks))
            losses.append(1 - picked / max(speeds))
    return fmean(losses)


# What the sources leave unsaid.
USUAL_GPUS = 2048
USUAL_SEQ_LEN = 2048
SOFTWARE_YEAR = {"a100-sxm-40gb": 2023, "a100-sxm-80gb": 2023, "h100-sxm": 2024}


@dataclass(frozen=True)
class Total:
    id: str
    reported_gpu_hours: float
    planned_gpu_hours: float


def _spec(row: Row) -> Row:
    return {
        "kind": "training",
        "model": {"hf_config": model_shapes()[row["model"]]},
        "hardware": row["accelerator"],
        "tokens": row["tokens"],
        "gpus": row["gpus"] or USUAL_GPUS,
        "seq_len": row["seq_len"] or USUAL_SEQ_LEN,
        "stack": {"year": SOFTWARE_YEAR[row["accelerator"]]},
    }


def totals() -> list[Total]:
    rows = read_rows("training_totals")
    return [Total(row["id"], float(row["gpu_hours"]), estimate(_spec(row))["gpu_hours"]) for row in rows]


# The name under which the cost model asks for each table's and field's errors.
FIGURES = {
    "matmul": ("matmul", "time_us"),
    "collective": ("collective", "time_us"),
    "training": ("training", "tokens_per_s_per_gpu"),
    "training_memory": ("training", "memory_gib"),
    "inference": ("inference", "output_tokens_per_s"),
    "inference_tpot": ("inference", "tpot_ms"),
    "inference_ttft": ("inference", "ttft_ms"),
}
TAIL = 0.1


def summarise_errors(figure: str, left_out: list[Prediction], constants: Constants) -> dict[str, Any]:
    """`left_out` holds each run as predicted by the fit that did not see its source."""
    field = FIGURES[figure][1]
    among = measuring(field, left_out)
    exposures = np.ones(len(among))
    if figure == "training":
        exposures = np.concatenate([np.ravel(predictor(a.run, constants)(constants)[WIDTH_SCALE]) for a in among])
    misses = np.array([-np.log1p(prediction.error(field)) for prediction in among]) / exposures
    sources = np.array([prediction.run.source for prediction in among])

    def widths(rows: Any) -> tuple[float, float]:
        chosen = [prediction for prediction, wanted in zip(among, rows, strict=True) if wanted]
        return -weighted_quantile(misses[rows], TAIL, chosen), weighted_quantile(misses[rows], 1 - TAIL, chosen)

    # For the check, each source is judged by widths that were also set without it.
    unseen = {source: widths(sources != source) for source in set(sources)}
    held = [-unseen[source][0] <= miss <= unseen[source][1] for source, miss in zip(sources, misses, strict=True)]
    (below, above), weights = widths(np.full(len(among), True)), source_weights(list(sources))
    accelerators, overall = builtin_catalog().accelerators, score(field, among)
    return {
        "below": round(below, 4),
        "above": round(above, 4),
        "families": sorted({accelerators[prediction.result["hardware"]["accelerator"]].family for prediction in among}),
        "most_gpus": max(prediction.result["gpus"] for prediction in among),
        "left_out": {
            "median": round(overall.median, 4),
            "p90": round(overall.p90, 4),
            "in_range": round(float(np.average((-below <= misses) & (misses <= above), weights=weights)), 4),
            "in_unseen_range": round(float(np.average(held, weights=weights)), 4),
            "range_ratio": round(weighted_quantile(np.exp((below + above) * exposures), 0.5, among), 4),
            "median_by_source": {
                source: round(score(field, [a for a in among if a.run.source == source]).median, 4)
                for source in sorted(unseen)
            },
        },
    }
