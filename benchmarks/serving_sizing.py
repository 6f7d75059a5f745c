"""Serving sizings against the same questions put to AIConfigurator, with its bundled models and data."""

import contextlib
import io
import logging
from functools import partial

from timing import cpu_s, peak_mb

import costmodel

SIZING = {
    "kind": "inference",
    "model": "llama-3.1-70b",
    "hardware": "h100-sxm",
    "input_tokens": 2000,
    "output_tokens": 300,
    "load": {"requests_per_s": 200},
    "slo": {"ttft_ms": 1000, "tpot_ms": 50},
}
IN_TWO_POOLS = SIZING | {
    "model": "deepseek-v3",
    "hardware": "h200-sxm",
    "output_tokens": 1000,
    "load": {"requests_per_s": 100},
    "slo": {"ttft_ms": 2000, "tpot_ms": 50},
    "prefill": {},
    "speculative": {"drafter": "mtp", "draft_tokens": 1, "accepted_per_step": 1.85},
}
QUESTIONS = {
    "Llama 3.1 70B": (SIZING, "meta-llama/Meta-Llama-3.1-70B", {}),
    "DeepSeek-V3 with separate pools and MTP": (
        IN_TWO_POOLS,
        "deepseek-ai/DeepSeek-V3",
        {"nextn": 1, "nextn_accepted": 0.85},
    ),
}


def ask_aiconfigurator(spec: dict, model: str, options: dict) -> None:
    """It sizes one pool and two, as a plan does."""
    from aiconfigurator.cli.api import cli_recommend

    with contextlib.redirect_stdout(io.StringIO()):
        cli_recommend(
            model,
            spec["hardware"].replace("-", "_"),
            target_request_rate=spec["load"]["requests_per_s"],
            isl=spec["input_tokens"],
            osl=spec["output_tokens"],
            ttft=spec["slo"]["ttft_ms"],
            tpot=spec["slo"]["tpot_ms"],
            **options,
        )


def main() -> None:
    logging.disable()
    ours_s = {name: cpu_s(partial(costmodel.estimate, spec)) for name, (spec, _, _) in QUESTIONS.items()}
    print(f"Ridgeline's peak memory: {peak_mb():.0f} MB")
    for name, question in QUESTIONS.items():
        theirs_s = cpu_s(
            partial(ask_aiconfigurator, *question), repeats=3 if question[0] is SIZING else 1
        )  # minutes each
        ratio = theirs_s / ours_s[name]
        print(f"{name}: {1000 * ours_s[name]:.0f} ms. AIConfigurator: {theirs_s:.1f} s, or {ratio:.0f} times as long")


if __name__ == "__main__":
    main()
