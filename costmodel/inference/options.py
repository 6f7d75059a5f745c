"""A priced layout as the figures that a result gives for it."""

import math
from typing import NotRequired

from typing_extensions import TypedDict

from costmodel.core.units import HOUR_S, MEGA, MILLI
from costmodel.inference.forecast import HOURS_PER_MONTH
from costmodel.inference.instances import PricedLayouts
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import Layouts, ServingLayoutFields


class ServingPool(TypedDict):
    gpus: int
    layout: ServingLayoutFields


class ServingOption(TypedDict):
    """With a `prefill` pool, `replicas` and `layout` are the decode pool's, and the rest are for both pools."""

    gpus: int
    replicas: int
    layout: ServingLayoutFields
    prefill: NotRequired[ServingPool | None]
    ttft_ms: float
    tpot_ms: float | None
    ttft_percentile_ms: float | None
    tpot_percentile_ms: float | None
    utilization: float | None
    output_tokens_per_s: float
    requests_per_s: float
    usd_per_hour: float | None
    usd_per_month: NotRequired[float | None]
    usd_per_million_output_tokens: float | None


def serving_pool(layouts: Layouts, row: int = 0) -> ServingPool:
    return {"gpus": int(layouts.gpus[row]), "layout": layouts.row(row)}


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def serving_options(job: ServingJob, table: PricedLayouts) -> list[ServingOption]:
    tokens_per_s, gpus, cost_usd = table.requests_per_s * job.spec.output_tokens, table.all_gpus, job.hardware.cost_usd
    return [
        {
            "gpus": int(gpus[row]),
            "replicas": int(table.replicas[row]),
            "layout": table.row(row),
            "prefill": serving_pool(table.prefill, row) if table.prefill_gpus[row] else None,
            "ttft_ms": float(table.ttft_s[row] / MILLI),
            "tpot_ms": float(table.tpot_s[row] / MILLI) if job.spec.output_tokens > 1 else None,
            "ttft_percentile_ms": _known(table.ttft_tail_s[row] / MILLI),
            "tpot_percentile_ms": _known(table.tpot_tail_s[row] / MILLI) if job.spec.output_tokens > 1 else None,
            "utilization": _known(table.utilization[row]),
            "output_tokens_per_s": float(tokens_per_s[row]),
            "requests_per_s": float(table.requests_per_s[row]),
            "usd_per_hour": cost_usd(float(gpus[row])),
            "usd_per_month": cost_usd(float(gpus[row] * HOURS_PER_MONTH)),
            "usd_per_million_output_tokens": cost_usd(float(gpus[row] * MEGA / tokens_per_s[row] / HOUR_S)),
        }
        for row in range(len(table))
    ]
