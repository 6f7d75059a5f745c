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
from costmodel.inference.instances import Target
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import Layouts, ServingLayoutFields, candidates
from costmodel.inference.search import fitting
from costmodel.inference.simulation import Requests, Simulator
from costmodel.inference.workload import Service

SAMPLE_REQUESTS = 2000
"""Layouts are compared on the start of the trace, and the best of them gets all of it."""
MAX_INSTANCES = 2**14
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
    """One layout against some requests, on any number of its instances."""

    def __init__(self, service: Service, layout: Layouts, requests: Requests) -> None:
        self.layout, self.target = (
            layout,
            Target.of(replace(service, workload=replace(service.workload, output_tokens=2))),
        )
        self.instance_gpus = int(layout.instance_gpus[0])
        self.instance_replicas = self.instance_gpus // int(layout.tp[0] * layout.pp[0])
        self.most_instances = min(max(len(requests) // self.instance_replicas, 1), MAX_INSTANCES)
        self._simulator = Simulator(service.workload, layout, requests)
        self._attainments: dict[int, float] = {}

    def latencies_s(self, instances: int) -> tuple[Column, Column]:
        return self._simulator.run(instances * self.instance_replicas)

    def attainment(self, instances: int) -> float:
        if instances not in self._attainments:
            ttft_s, tpot_s = self.latencies_s(instances)
            self._attainments[instances] = float(
                np.mean((ttft_s <= self.target.ttft_s) & (tpot_s <= self.target.tpot_s))
            )
        return self._attainments[instances]

    @property
    def best_attainment(self) -> float:
        """Up to the target's own share, beyond which one layout is as good as another."""
        return min(self.attainment(self.most_instances), self.target.quantile)

    @property
    def reachable(self) -> bool:
        return self.best_attainment == self.target.quantile

    def fewest_instances(self) -> int:
        """That meet the target, or where it is out of reach, that come within a point of the best there is."""
        goal = self.best_attainment - (0 if self.reachable else 0.01)
        return _fewest(lambda instances: self.attainment(instances) >= goal, self.most_instances)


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
    job.workload.device.compute_format(job.precisions.compute)
    longest = replace(job.workload, input_tokens=requests.longest_tokens - 1, output_tokens=1)
    layouts = fitting(longest, candidates(longest, job.spec.layout, job.spec.gpus))
    if not len(layouts):
        advice = f"No layout holds the trace's longest request, of {requests.longest_tokens:,} tokens. Use more GPUs."
        raise SpecError.at("layout", advice)
    return layouts


def _best_layout(job: ServingJob, requests: Requests) -> Layouts:
    layouts, gpus = check_replay(job, requests), job.spec.gpus
    trials = [
        Trial(job.service, layouts[[row]], requests[:SAMPLE_REQUESTS]) for row in np.argsort(layouts.instance_gpus)
    ]
    if gpus:
        return max(trials, key=lambda trial: trial.attainment(gpus // trial.instance_gpus)).layout
    best = max(trial.best_attainment for trial in trials)
    ablest = [trial for trial in trials if trial.best_attainment == best]
    return min(ablest, key=lambda trial: trial.fewest_instances() * trial.instance_gpus).layout


def replay(job: ServingJob, requests: Requests) -> ReplayResult:
    trial, duration_s = Trial(job.service, _best_layout(job, requests), requests), float(np.ptp(requests.arrival_s))
    fewest = trial.fewest_instances()
    instances = job.spec.gpus // trial.instance_gpus if job.spec.gpus else fewest
    ttft_s, tpot_s = trial.latencies_s(instances)
    met, reason = trial.attainment(instances) >= trial.target.quantile, None
    if not met and trial.reachable:
        reason = f"It takes {fewest * trial.instance_gpus:,} GPUs to meet the target."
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
        "gpus": instances * trial.instance_gpus,
        "replicas": instances * trial.instance_replicas,
        "usd_per_hour": job.hardware.cost_usd(instances * trial.instance_gpus),
        "ttft_ms": _percentiles_ms(ttft_s),
        "tpot_ms": _percentiles_ms(tpot_s[requests.output_tokens > 1]),
        "slo_attainment": trial.attainment(instances),
        "meets_target": met,
        "reason": reason,
        "replicas_needed": fewest * trial.instance_replicas if trial.reachable else None,
        "gpus_needed": fewest * trial.instance_gpus if trial.reachable else None,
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
