"""Turns the errors on left-out sources into the widths of the 80% ranges, and checks what those ranges hold."""

from typing import Any

import numpy as np

from costmodel.calibration.constants import Constants
from costmodel.calibration.measurements import source_weights
from costmodel.calibration.predictors import EXPOSURE, predictor
from costmodel.calibration.score import Answer, measuring, score, weighted_quantile
from costmodel.catalog.builtin import builtin_catalog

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


def summarise_errors(figure: str, left_out: list[Answer], constants: Constants) -> dict[str, Any]:
    """`left_out` holds each run as predicted by the fit that did not see its source."""
    field = FIGURES[figure][1]
    among = measuring(field, left_out)
    exposures = np.ones(len(among))
    if figure == "training":
        exposures = np.concatenate([np.ravel(predictor(a.run, constants)(constants)[EXPOSURE]) for a in among])
    misses = np.array([-np.log1p(answer.error(field)) for answer in among]) / exposures
    sources = np.array([answer.run.source for answer in among])

    def widths(rows: Any) -> tuple[float, float]:
        chosen = [answer for answer, wanted in zip(among, rows, strict=True) if wanted]
        return -weighted_quantile(misses[rows], TAIL, chosen), weighted_quantile(misses[rows], 1 - TAIL, chosen)

    # For the check, each source is judged by widths that were also set without it.
    unseen = {source: widths(sources != source) for source in set(sources)}
    held = [-unseen[source][0] <= miss <= unseen[source][1] for source, miss in zip(sources, misses, strict=True)]
    (below, above), weights = widths(np.full(len(among), True)), source_weights(list(sources))
    accelerators, overall = builtin_catalog().accelerators, score(field, among)
    return {
        "below": round(below, 4),
        "above": round(above, 4),
        "families": sorted({accelerators[answer.result["hardware"]["accelerator"]].family for answer in among}),
        "most_gpus": max(answer.result["gpus"] for answer in among),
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
