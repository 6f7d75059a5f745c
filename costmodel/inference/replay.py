"""Replays a trace of real requests against a serving spec, and finds the replicas that it needs."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from costmodel.catalog.calibration import CalibrationFacts
from costmodel.catalog.resolve import HardwareFacts, ModelFacts
from costmodel.core.errors import SpecError
from costmodel.core.results import Result
from costmodel.core.table import Column
from costmodel.core.units import MILLI
from costmodel.inference.capacity import Target
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import Layouts, ServingLayoutFields, candidates
from costmodel.inference.search import fitting
from costmodel.inference.simulation import Requests, Simulator

SAMPLE_REQUESTS = 2000
"""Layouts are compared on the start of the trace, and the best of them gets all of it."""
MAX_UNITS = 2**14
PERCENTILES = (50, 90, 95, 99)


class ReplayResult(Result):
    model: ModelFacts
    hardware: HardwareFacts
    calibration: CalibrationFacts | None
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


class Trial:
    """One layout against some requests, on any number of its units."""

    def __init__(self, job: ServingJob, layout: Layouts, requests: Requests) -> None:
        self.layout, self.target = layout, Target.of(job.spec.slo, output_tokens=2)
        self.unit_gpus = int(layout.unit_gpus[0])
        self.unit_replicas = self.unit_gpus // int(layout.tp[0] * layout.pp[0])
        self.most_units = min(max(len(requests) // self.unit_replicas, 1), MAX_UNITS)
        self._simulator = Simulator(job, layout, requests)
        self._attainments: dict[int, float] = {}

    def latencies_s(self, units: int) -> tuple[Column, Column]:
        return self._simulator.run(units * self.unit_replicas)

    def attainment(self, units: int) -> float:
        if units not in self._attainments:
            ttft_s, tpot_s = self.latencies_s(units)
            self._attainments[units] = float(np.mean((ttft_s <= self.target.ttft_s) & (tpot_s <= self.target.tpot_s)))
        return self._attainments[units]

    @property
    def best_attainment(self) -> float:
        """Up to the target's own share, beyond which one layout is as good as another."""
        return min(self.attainment(self.most_units), self.target.quantile)

    @property
    def reachable(self) -> bool:
        return self.best_attainment == self.target.quantile

    def fewest_units(self) -> int:
        """That meet the target, or where it is out of reach, that come within a point of the best there is."""
        goal = self.best_attainment - (0 if self.reachable else 0.01)
        return _fewest(lambda units: self.attainment(units) >= goal, self.most_units)


def _fewest(enough: Callable[[int], bool], most: int) -> int:
    """Grows fourfold, then bisects. `most` is known to be enough."""
    low, high = 0, 1
    while not enough(high):
        low, high = high, min(4 * high, most)
    return low + 1 + bisect_left(range(low + 1, high), True, key=enough)


def check_replay(job: ServingJob, requests: Requests) -> Layouts:
    """The layouts that hold the trace's longest request. Raises `SpecError` where there can be no replay."""
    if job.spec.slo is None:
        raise SpecError.at("slo", "A replay is judged against latency targets. Give one, as in slo: {ttft_ms: 1000}.")
    job.device.units_for(job.precisions.maths)
    lengths = {"input_tokens": requests.longest_tokens - 1, "output_tokens": 1}
    worst = replace(job, spec=job.spec.model_copy(update=lengths))
    layouts = fitting(worst, candidates(worst, job.spec.gpus))
    if not len(layouts):
        advice = f"No layout holds the trace's longest request, of {requests.longest_tokens:,} tokens. Use more GPUs."
        raise SpecError.at("layout", advice)
    return layouts


def _best_layout(job: ServingJob, requests: Requests) -> Layouts:
    layouts, gpus = check_replay(job, requests), job.spec.gpus
    trials = [Trial(job, layouts[[row]], requests[:SAMPLE_REQUESTS]) for row in np.argsort(layouts.unit_gpus)]
    if gpus:
        return max(trials, key=lambda trial: trial.attainment(gpus // trial.unit_gpus)).layout
    best = max(trial.best_attainment for trial in trials)
    ablest = [trial for trial in trials if trial.best_attainment == best]
    return min(ablest, key=lambda trial: trial.fewest_units() * trial.unit_gpus).layout


def replay(job: ServingJob, requests: Requests) -> ReplayResult:
    trial, duration_s = Trial(job, _best_layout(job, requests), requests), float(np.ptp(requests.arrival_s))
    fewest = trial.fewest_units()
    units = job.spec.gpus // trial.unit_gpus if job.spec.gpus else fewest
    ttft_s, tpot_s = trial.latencies_s(units)
    met, reason = trial.attainment(units) >= trial.target.quantile, None
    if not met and trial.reachable:
        reason = f"It takes {fewest * trial.unit_gpus:,} GPUs to meet the target."
    elif not met:
        reason = f"No number of these replicas meets the target: at best {trial.best_attainment:.1%} of requests do."
    return {
        "kind": "replay",
        "model": job.named.facts,
        "hardware": job.hardware.facts,
        "calibration": job.calibration.facts(),
        "requests": len(requests),
        "duration_s": duration_s,
        "requests_per_s": len(requests) / max(duration_s, 1),
        "mean_input_tokens": float(requests.input_tokens.mean()),
        "mean_output_tokens": float(requests.output_tokens.mean()),
        "layout": trial.layout.row(0),
        "gpus": units * trial.unit_gpus,
        "replicas": units * trial.unit_replicas,
        "usd_per_hour": job.hardware.cost_usd(units * trial.unit_gpus),
        "ttft_ms": _percentiles_ms(ttft_s),
        "tpot_ms": _percentiles_ms(tpot_s[requests.output_tokens > 1]),
        "slo_attainment": trial.attainment(units),
        "meets_target": met,
        "reason": reason,
        "replicas_needed": fewest * trial.unit_replicas if trial.reachable else None,
        "gpus_needed": fewest * trial.unit_gpus if trial.reachable else None,
        "ranges": {},
        "assumptions": [
            *job.calibration.assumptions(),
            "The trace's lengths and times take the place of the spec's. Requests go to the replicas in turn.",
            f"The target is met when {100 * trial.target.quantile:g}% of requests are within every limit.",
            "No replica is spare.",
            *job.hardware.price_assumptions,
        ],
        "warnings": job.model.context_warnings(requests.longest_tokens)
        + [f"No measurement behind the model covers {what}." for what in job.model.unmeasured]
        + job.calibration.warnings,
    }


def _percentiles_ms(times_s: Column) -> dict[str, float]:
    if not len(times_s):
        return {}
    tails = {f"p{percentile}": float(np.percentile(times_s, percentile) / MILLI) for percentile in PERCENTILES}
    return {"mean": float(times_s.mean() / MILLI), **tails}
