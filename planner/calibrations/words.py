"""Measured runs in words, for the terminal and the pages."""

from collections.abc import Mapping
from typing import Any

from planner.presentation.kinds import words_for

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
    describe = words_for(spec["kind"]).describe_run
    assert describe is not None
    return describe(spec)


def describe_figures(figures: Mapping[str, float]) -> str:
    return ", ".join(f"{_rounded(value)} {UNITS[name]}" for name, value in figures.items())


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
