"""Measured runs in words, for the terminal and the pages."""

from collections.abc import Mapping
from typing import Any

FIGURES = {
    "step_time_s": "step time, s",
    "tokens_per_s_per_gpu": "training tokens/s a GPU",
    "output_tokens_per_s": "serving output tokens/s",
    "tpot_ms": "TPOT, ms",
    "ttft_ms": "TTFT, ms",
    "time_us": "collective time, µs",
}
UNITS = {
    "step_time_s": "s a step",
    "tokens_per_s_per_gpu": "tokens/s a GPU",
    "output_tokens_per_s": "tokens/s",
    "tpot_ms": "ms TPOT",
    "ttft_ms": "ms TTFT",
    "time_us": "µs",
}


def describe_job(spec: Mapping[str, Any]) -> str:
    gpus = f"{spec['gpus']:,} GPU{'s' * (spec['gpus'] != 1)}"
    if spec["kind"] == "collective":
        return f"{spec['collective']} of {spec['message_bytes']:,} bytes on {gpus}"
    model = spec["model"] if isinstance(spec["model"], str) else "a custom model"
    sizes = "".join(
        f", {name} {size}" for name in ("tp", "pp", "cp", "ep") if (size := spec["layout"].get(name, 1)) > 1
    )
    if spec["kind"] == "training":
        return f"{model} on {gpus}{sizes}, batch {spec['global_batch']:,} × {spec['seq_len']:,}"
    lengths = f"{spec['input_tokens']:,} in, {spec['output_tokens']:,} out"
    return f"{model} on {gpus}{sizes}, {spec['load']['concurrency']:,} users, {lengths}"


def describe_figures(figures: Mapping[str, float]) -> str:
    return ", ".join(f"{_rounded(value)} {UNITS[name]}" for name, value in figures.items())


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
