"""Fits the ratio of a whole training run to its steady plan, on published runs from start to end."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from costmodel.calibration.measurements import Row, model_shapes, read_rows, source_weights
from costmodel.calibration.score import TAIL
from costmodel.catalog.builtin import builtin_catalog
from costmodel.core.constants import Constants
from costmodel.kinds import prepare

ASSUMED_GPUS = 1024
"""Where the source does not say."""


@dataclass(frozen=True)
class Total:
    id: str
    organisation: str
    reported_gpu_hours: float
    steady_gpu_hours: float

    @property
    def ratio(self) -> float:
        return self.reported_gpu_hours / self.steady_gpu_hours


def _spec(row: Row) -> Row:
    """As a user would ask: with no layout, batch or stack, but the software's year."""
    return {name: row[name] for name in ("tokens", "seq_len", "precision")} | {
        "kind": "training",
        "model": {"hf_config": model_shapes()[row["model"]]},
        "hardware": row["accelerator"],
        "gpus": row["gpus"] or ASSUMED_GPUS,
        "stack": {"year": row["year"]},
    }


def totals(constants: Constants) -> list[Total]:
    """The runs whose hours are those that elapsed. The table's others count steps alone, or a whole project."""
    rows = [row for row in read_rows("training_totals") if row["covers"] == "elapsed"]
    plans = [prepare(_spec(row), builtin_catalog(), constants).run() for row in rows]
    return [
        Total(row["id"], row["source"], float(row["gpu_hours"]), plan["gpu_hours"])
        for row, plan in zip(rows, plans, strict=True)
    ]


def _weights(runs: list[Total]) -> list[float]:
    return source_weights([run.organisation for run in runs])


def _log_ratio(runs: list[Total]) -> float:
    return float(np.average(np.log([run.ratio for run in runs]), weights=_weights(runs)))


def _others(runs: list[Total], run: Total) -> list[Total]:
    return [other for other in runs if other.organisation != run.organisation]


def _left_out_misses(runs: list[Total]) -> Any:
    """log(reported / predicted), by the ratio fitted without each run's organisation."""
    return np.array([np.log(run.ratio) - _log_ratio(_others(runs, run)) for run in runs])


def _half_width(runs: list[Total]) -> float:
    """So few runs say little of their own percentiles, so the misses are taken to be log-normal."""
    return NormalDist().inv_cdf(1 - TAIL) * float(
        np.average(_left_out_misses(runs) ** 2, weights=_weights(runs)) ** 0.5
    )


def fit_whole_runs(runs: list[Total]) -> dict[str, Any]:
    """The entry `whole_run` of `errors.json`. The ratio is the geometric mean."""
    misses, weights = _left_out_misses(runs), _weights(runs)
    median, p90 = np.quantile(np.abs(np.expm1(-misses)), [0.5, 0.9], weights=weights, method="inverted_cdf")
    unseen_widths = [_half_width(_others(runs, run)) for run in runs]
    left_out = {
        "median": median,
        "p90": p90,
        "in_range": np.average(abs(misses) <= _half_width(runs), weights=weights),
        "in_unseen_range": np.average(abs(misses) <= unseen_widths, weights=weights),
        "range_ratio": np.exp(2 * _half_width(runs)),
    }
    return {
        "ratio": round(float(np.exp(_log_ratio(runs))), 4),
        "high_over_middle": round(float(np.exp(_half_width(runs))), 4),
        "runs": len(runs),
        "least_gpu_hours": min(run.reported_gpu_hours for run in runs),
        "left_out": {name: round(float(value), 4) for name, value in left_out.items()},
    }
