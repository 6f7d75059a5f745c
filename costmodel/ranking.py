"""Ranks the plans of one job on several kinds of hardware."""

import math
from collections.abc import Mapping
from typing import Any

from costmodel.catalog.job import RankedHardware
from costmodel.inference.result import InferenceResult
from costmodel.training.result import TrainingResult


def with_ranking(plans: list[TrainingResult | InferenceResult]) -> TrainingResult | InferenceResult:
    """The first plan, with all of them ranked where there are several: those that work first, cheapest first."""
    if len(plans) > 1:
        rows = sorted(map(_row, plans), key=lambda row: (not row["feasible"], _or_infinite(row["cost_usd"])))
        plans[0]["hardware_ranking"] = rows
    return plans[0]


def _or_infinite(cost_usd: float | None) -> float:
    return math.inf if cost_usd is None else cost_usd


def _row(plan: Mapping[str, Any]) -> RankedHardware:
    return {
        "hardware": plan["hardware"],
        "gpus": plan["gpus"],
        "feasible": plan["fits"] and plan["meets_target"] is not False,
        "cost_usd": plan["cost_usd" if plan["kind"] == "training" else "usd_per_million_output_tokens"],
        "days": plan.get("days"),
        "ttft_ms": plan.get("ttft_ms"),
        "tpot_ms": plan.get("tpot_ms"),
    }
