"""Reading and replaying traces of 10,000 and 100,000 requests, the search for replicas included."""

import json
import random

from timing import cpu_s, peak_mb

from costmodel.catalog.builtin import builtin_catalog
from costmodel.kinds import prepare_replay
from planner.files.traces import read_trace

SPEC = {
    "kind": "inference",
    "model": "llama-3.1-70b",
    "hardware": "h100-sxm",
    "input_tokens": 1500,
    "output_tokens": 250,
    "layout": {"tp": 4},
    "slo": {"ttft_ms": 1000, "tpot_ms": 50},
}
REQUESTS_PER_S = 50


def trace(requests: int) -> bytes:
    """Random arrivals, with log-normal lengths."""
    draw, now_ms, lines = random.Random(0), 0.0, []
    for _ in range(requests):
        now_ms += 1000 * draw.expovariate(REQUESTS_PER_S)
        lengths = {
            "input_length": round(draw.lognormvariate(7, 0.8)),
            "output_length": round(draw.lognormvariate(5.2, 0.8)),
        }
        lines.append(json.dumps({"timestamp": round(now_ms), **lengths}))
    return "\n".join(lines).encode()


def main() -> None:
    times_s = []
    for requests in (10_000, 100_000):
        data = trace(requests)
        times_s.append(
            cpu_s(lambda data=data: prepare_replay(SPEC, read_trace(data).requests, builtin_catalog())(), repeats=1)
        )
        print(f"{requests:,} requests: {times_s[-1]:.1f} s, peak memory {peak_mb():.0f} MB")
    print(f"Ten times the trace takes {times_s[1] / times_s[0]:.1f} times as long.")


if __name__ == "__main__":
    main()
