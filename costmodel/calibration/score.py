"""Compares what the product answers with what was measured."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from costmodel.calibration.constants import Constants
from costmodel.calibration.measurements import Run, runs, source_weights
from costmodel.catalog.builtin import builtin_catalog
from costmodel.dispatch import prepare

LEAST_LAYOUTS_TO_CHOOSE_FROM = 4


@dataclass(frozen=True)
class Answer:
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


def answers(table: str, constants_for: Callable[[str], Constants]) -> list[Answer]:
    """`constants_for` gives the constants with which to predict a source."""
    return [
        Answer(run, dict(prepare(run.spec, builtin_catalog(), constants_for(run.source)).run())) for run in runs(table)
    ]


def measuring(field: str, everything: list[Answer]) -> list[Answer]:
    return [answer for answer in everything if field in answer.run.measured]


def weighted_quantile(values: Any, share: float, among: list[Answer]) -> float:
    weights = source_weights([answer.run.source for answer in among])
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def score(field: str, everything: list[Answer]) -> Score:
    among = measuring(field, everything)
    errors = np.array([answer.error(field) for answer in among])
    low, high = (np.array([answer.result["ranges"][field][end] for answer in among]) for end in ("low", "high"))
    measured = np.array([answer.run.measured[field] for answer in among])
    weights = source_weights([answer.run.source for answer in among])
    return Score(
        rows=len(among),
        median=weighted_quantile(np.abs(errors), 0.5, among),
        p90=weighted_quantile(np.abs(errors), 0.9, among),
        bias=weighted_quantile(errors, 0.5, among),
        in_range=float(np.average((low <= measured) & (measured <= high), weights=weights)),
        range_ratio=weighted_quantile(high / low, 0.5, among),
    )


def fits_right(everything: list[Answer], *, worked: bool) -> float:
    """Among the runs that worked, or those that ran out of memory, the share that `fits` foresees."""
    return fmean(answer.result["fits"] == worked for answer in everything if answer.run.worked == worked)


def layout_loss(everything: list[Answer]) -> float:
    """Where one job was measured under many layouts, the mean throughput lost by taking the one predicted best."""
    jobs, field = defaultdict(list), "tokens_per_s_per_gpu"
    for answer in everything:
        job = {name: value for name, value in answer.run.spec.items() if name not in ("layout", "stack", "hardware")}
        jobs[answer.run.source, answer.run.spec["hardware"]["accelerator"], str(job)].append(answer)
    losses = []
    for tried in jobs.values():
        if sum(answer.run.worked for answer in tried) >= LEAST_LAYOUTS_TO_CHOOSE_FROM:
            ranks = [(answer.result["fits"], answer.result[field]) for answer in tried]
            speeds = [answer.run.measured.get(field, 0.0) for answer in tried]
            picked = fmean(speed for speed, rank in zip(speeds, ranks, strict=True) if rank == max(ranks))
            losses.append(1 - picked / max(speeds))
    return fmean(losses)
