"""The figures that a sweep keeps of each point's result. Saving the point as a scenario gives the rest."""

from collections.abc import Mapping
from typing import Any

from planner.presentation.figures import figure

_VERDICT = ("fits", "meets_target", "reason", "bottleneck")
KEPT: dict[str, tuple[str, ...]] = {
    "training": (
        *("gpus", "days", "days_low", "days_high", "cost_usd", "cost_usd_low", "cost_usd_high", "gpu_hours"),
        *("usd_per_gpu_hour", "mfu", "goodput", "step_time_s", "tokens_per_s_per_gpu", "memory_gib"),
        *("tp", "pp", "cp", "ep", *_VERDICT),
    ),
    "inference": (
        *("gpus", "replicas", "ttft_ms", "ttft_ms_low", "ttft_ms_high", "tpot_ms", "tpot_ms_low", "tpot_ms_high"),
        *("usd_per_million_output_tokens", "usd_per_million_output_tokens_low", "usd_per_million_output_tokens_high"),
        *("usd_per_gpu_hour", "output_tokens_per_s", "requests_per_s", "max_concurrency", "memory_gib"),
        *("tp", "pp", "ep", *_VERDICT),
    ),
    "model": ("params_total", "params_active", "kv_bytes_per_token", "kv_bytes", "forward_flops", "attention_ratio"),
    "matmul": ("time_us", "roofline_us", "bound", "intensity", "flops", "bytes", "tiles", "waves", "tile_work_ratio"),
    "chain": ("best_multiplications", "worst_multiplications", "best_order"),
    "collective": ("time_us", "latency_us", "bus_gb_s"),
    "precision": ("sum", "reference_sum", "overflows", "underflows"),
}


def kept_figures(result: Mapping[str, Any]) -> dict[str, Any]:
    return {name: figure(result, name) for name in KEPT[result["kind"]]}
