"""Replays a trace of real requests against a serving spec, and finds the replicas that it needs."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from costmodel.errors import SpecError
from costmodel.inference.capacity import Target
from costmodel.inference.choice import choose
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import Layouts, ServingLayoutFields, candidates
from costmodel.inference.search import fitting
from costmodel.inference.simulation import Requests, Simulator
from costmodel.results import HardwareFacts, ModelFacts, Result
from costmodel.spec.inference import Load
from costmodel.table import Column
from costmodel.units import MILLI

MOST_REPLICAS = 2**16
PERCENTILES = (50, 90, 95, 99)


class ReplayResult(Result):
    model: ModelFacts
    hardware: HardwareFacts
    requests: int
    duration_s: float
    requests_per_s: float
    mean_input_tokens: float
    mean_output_tokens: float
    layout: ServingLayoutFields
    gpus: int
    replicas: int
    usd_per_hour: float | None
    ttft_ms: dict[str, float]
    tpot_ms: dict[str, float]
    slo_attainment: float
    meets_target: bool
    reason: str | None
    replicas_needed: int | None
    gpus_needed: int | None


def _sized_as(job: ServingJob, input_tokens: float, output_tokens: float, **more: object) -> ServingJob:
    lengths = {"input_tokens": round(input_tokens), "output_tokens": round(output_tokens)}
    return replace(job, spec=job.spec.model_copy(update=lengths | more))


def check_replay(job: ServingJob, requests: Requests) -> Layouts:
    """The layouts that hold the trace's longest request. Raises `SpecError` where there can be no replay."""
    if job.spec.slo is None:
        raise SpecError.at("slo", "A replay is judged against latency targets. Give one, as in slo: {ttft_ms: 1000}.")
    longest = int(np.argmax(requests.input_tokens + requests.output_tokens))
    worst = _sized_as(job, requests.input_tokens[longest], requests.output_tokens[longest])
    layouts = fitting(worst, candidates(worst, job.spec.gpus))
    if not len(layouts):
        advice = f"No layout holds the trace's longest request, of {worst.longest_tokens:,.0f} tokens. Use more GPUs."
        raise SpecError.at("layout", advice)
    return layouts


def _layout(job: ServingJob, requests: Requests, requests_per_s: float) -> Layouts:
    """The best for the trace's mean request and rate, or failing that the smallest, that holds its longest request."""
    allowed = check_replay(job, requests)
    steady = {"load": Load(requests_per_s=float(np.clip(requests_per_s, 1e-4, 1e7))), "traffic": None}
    typical = _sized_as(job, requests.input_tokens.mean(), requests.output_tokens.mean(), **steady)
    rows, ranked = [allowed.row(row) for row in range(len(allowed))], choose(typical).options
    liked = [rows.index(ranked.row(row)) for row in range(len(ranked)) if ranked.row(row) in rows]
    return allowed[(liked or list(np.lexsort((allowed.pp, allowed.unit_gpus))))[:1]]


def replay(job: ServingJob, requests: Requests) -> ReplayResult:
    duration_s = float(requests.arrival_s[-1] - requests.arrival_s[0])
    rate, target = len(requests) / max(duration_s, 1), Target.of(job.spec.slo, output_tokens=2)
    layout = _layout(job, requests, rate)
    unit_gpus, unit_replicas = int(layout.unit_gpus[0]), int(layout.unit_gpus[0] / (layout.tp[0] * layout.pp[0]))
    simulator = Simulator(job, layout, requests)

    @cache
    def attainment(units: int) -> float:
        ttft_s, tpot_s = simulator.run(units * unit_replicas)
        return float(np.mean((ttft_s <= target.ttft_s) & (tpot_s <= target.tpot_s)))

    most = max(min(len(requests), MOST_REPLICAS) // unit_replicas, 1)
    needed = _fewest(lambda units: attainment(units) >= target.quantile, most)
    # Where the target is out of reach, the fewest that come within a point of the best there is.
    nearest = needed or _fewest(lambda units: attainment(units) >= attainment(most) - 0.01, most) or most
    units = job.spec.gpus // unit_gpus if job.spec.gpus else nearest
    ttft_s, tpot_s = simulator.run(units * unit_replicas)
    met = attainment(units) >= target.quantile
    reason = (
        f"It takes {needed * unit_gpus:,} GPUs to meet the target."
        if needed
        else (f"No number of these replicas meets the target: at best {attainment(most):.1%} of requests do.")
    )
    return {
        "kind": "replay",
        "model": job.named.facts,
        "hardware": job.hardware.facts,
        "requests": len(requests),
        "duration_s": duration_s,
        "requests_per_s": rate,
        "mean_input_tokens": float(requests.input_tokens.mean()),
        "mean_output_tokens": float(requests.output_tokens.mean()),
        "layout": layout.row(0),
        "gpus": units * unit_gpus,
        "replicas": units * unit_replicas,
        "usd_per_hour": job.hardware.cost_usd(units * unit_gpus),
        "ttft_ms": _percentiles_ms(ttft_s),
        "tpot_ms": _percentiles_ms(tpot_s[requests.output_tokens > 1]),
        "slo_attainment": attainment(units),
        "meets_target": met,
        "reason": None if met else reason,
        "replicas_needed": needed and needed * unit_replicas,
        "gpus_needed": needed and needed * unit_gpus,
        "ranges": {},
        "assumptions": [
            "The trace's lengths and times take the place of the spec's. Requests go to the replicas in turn.",
            f"The target is met when {target.quantile:.1%} of requests are within every limit. No replica is spare.",
            *job.hardware.price_assumptions,
        ],
        "warnings": job.model.context_warnings(int((requests.input_tokens + requests.output_tokens).max())),
    }


def _fewest(enough: Callable[[int], bool], most: int) -> int | None:
    """By growing fourfold and then bisecting."""
    high = 1
    while not enough(high):
        if high == most:
            return None
        high = min(4 * high, most)
    low = high // 4
    return low + 1 + bisect_left(range(low + 1, high), True, key=enough)


def _percentiles_ms(times_s: Column) -> dict[str, float]:
    if not len(times_s):
        return {}
    tails = {f"p{percentile}": float(np.percentile(times_s, percentile) / MILLI) for percentile in PERCENTILES}
    return {"mean": float(times_s.mean() / MILLI), **tails}
