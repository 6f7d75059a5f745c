"""A serving sizing against the same question put to AIConfigurator, with its bundled model and data."""

import contextlib
import io
import logging

from timing import cpu_s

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


def main() -> None:
    from aiconfigurator.cli.api import cli_recommend

    def theirs() -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            cli_recommend(
                "meta-llama/Meta-Llama-3.1-70B",
                "h100_sxm",
                target_request_rate=200,
                isl=2000,
                osl=300,
                ttft=1000,
                tpot=50,
            )

    logging.disable()
    ours_s, theirs_s = cpu_s(lambda: costmodel.estimate(SIZING)), cpu_s(theirs, repeats=3)
    print(f"Ridgeline: {1000 * ours_s:.0f} ms")
    print(f"AIConfigurator: {theirs_s:.1f} s, or {theirs_s / ours_s:.0f} times as long")


if __name__ == "__main__":
    main()
