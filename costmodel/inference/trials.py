"""The search of a replay: the layouts, and the instances of them, that serve a trace within its targets."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from costmodel.core.units import scalar
from costmodel.inference.instances import Target
from costmodel.inference.layouts import Layouts
from costmodel.inference.loads import saturated
from costmodel.inference.simulation import Requests, Simulator, Times
from costmodel.inference.workload import Role, Service

SAMPLE_REQUESTS = 2000
"""Layouts are compared on the start of the trace, and the best of them gets all of it."""
MAX_INSTANCES = 2**14
NEARLY = 0.01
"""Where the target is out of reach, the GPUs are the fewest that come this near the best attainment there is."""
PREFILL_STRIDE = 1 / 16
"""Larger prefill pools are tried in steps of this share of the smallest, in case they save more in the decode pool."""

Counts = tuple[int, ...]
"""The instances of each pool. The one that decodes comes last."""


@dataclass(frozen=True)
class Traced:
    """A service whose lengths are a trace's, with the requests that its engine accepts."""

    service: Service
    requests: Requests
    accepted_share: float

    def in_pool(self, role: Role) -> "Traced":
        return replace(self, service=replace(self.service, workload=self.service.workload.in_pool(role)))

    @property
    def sample(self) -> "Traced":
        return replace(self, requests=self.requests[:SAMPLE_REQUESTS])


class Trial:
    """The layout of one pool, or of a prefill and a decode pool, on any numbers of their instances."""

    def __init__(self, traced: Traced, *layouts: Layouts) -> None:
        self.traced, self.layouts, self.target = traced, layouts, Target.of(traced.service)
        pools = [traced] if len(layouts) == 1 else [traced.in_pool("prefill"), traced.in_pool("decode")]
        self.simulators = [
            Simulator(pool.service.workload, layout, traced.requests)
            for pool, layout in zip(pools, layouts, strict=True)
        ]
        self.instance_gpus = [int(layout.instance_gpus[0]) for layout in layouts]
        self.most = tuple(min(max(len(traced.requests) // pool.stages, 1), MAX_INSTANCES) for pool in self.simulators)
        self._first_pool = lru_cache(maxsize=2)(self.simulators[0].run)
        self._attainments: dict[Counts, float] = {}

    def gpus(self, counts: Counts) -> int:
        return sum(count * gpus for count, gpus in zip(counts, self.instance_gpus, strict=True))

    def times(self, counts: Counts) -> Times:
        first = self._first_pool(counts[0])
        return first if len(counts) == 1 else self.simulators[1].run(counts[1], first)

    def attainment(self, counts: Counts) -> float:
        """The share of all requests that are within every limit. One that is refused is not."""
        if counts not in self._attainments:
            ttft_s, tpot_s = self.times(counts).latencies_s(self.traced.requests)
            within = (ttft_s <= self.target.ttft_s) & (tpot_s <= self.target.tpot_s)
            self._attainments[counts] = float(within.mean()) * self.traced.accepted_share
        return self._attainments[counts]

    @property
    def best_attainment(self) -> float:
        """Up to the target's own share, beyond which one layout is as good as another."""
        quantile = self.target.quantile
        met = any(share >= quantile for share in self._attainments.values())
        return quantile if met else min(self.attainment(self.most), quantile)

    @property
    def reachable(self) -> bool:
        return self.best_attainment == self.target.quantile

    @cached_property
    def _fewest_that_keep_up(self) -> Counts:
        """Without a TTFT target, a pool could fall ever further behind and miss nothing."""
        if self.target.ttft_s < math.inf:
            return (1,) * len(self.most)
        each_per_s = (scalar(saturated(pool.workload, pool.layout.times(1)).requests_per_s) for pool in self.simulators)
        needs = (math.ceil(self.traced.requests.per_s / (self.target.utilization * rate)) for rate in each_per_s)
        return tuple(map(min, needs, self.most))

    def keeps_up(self, counts: Counts) -> bool:
        return all(count >= fewest for count, fewest in zip(counts, self._fewest_that_keep_up, strict=True))

    def enough(self, *counts: int) -> bool:
        if not self.keeps_up(counts):
            return False
        return self.attainment(counts) >= self.best_attainment - (0 if self.reachable else NEARLY)

    def fewest(self, guess: Counts | None = None) -> Counts:
        """The counts with the fewest GPUs that meet the target, or come nearly as close to it as any."""
        guess = guess or (1,) * len(self.most)
        first = _fewest(lambda count: self.enough(count, *self.most[1:]), guess[0], self.most[0])
        if len(self.most) == 1:
            return (first,)
        best = self.with_prefill(first, guess[1])
        least = _fewest(lambda count: self.enough(self.most[0], count), best[1], self.most[1])
        stride = math.ceil(PREFILL_STRIDE * first)
        while (first := first + stride) <= self.most[0] and self.gpus((first, least)) < self.gpus(best):
            cheaper = (self.gpus(best) - self.gpus((first, 0)) - 1) // self.instance_gpus[1]
            if self.enough(first, cheaper):
                best = self.with_prefill(first, cheaper)
        return best

    def with_prefill(self, prefill: int, guess: int) -> Counts:
        """The fewest decode instances behind this prefill pool, or `guess` if it is itself too small."""
        if not self.enough(prefill, self.most[1]):
            return prefill, guess
        return prefill, _fewest(lambda count: self.enough(prefill, count), guess, self.most[1])


def _fewest(enough: Callable[[int], bool], guess: int, most: int) -> int:
    """Leaves the guess in ever longer strides until it has passed the answer, then bisects. `most` is enough."""
    low = high = min(guess, most)
    stride = max(high // 8, 1)
    while high < most and not enough(high):
        low, high, stride = high, min(high + stride, most), 4 * stride
    while low and enough(low):
        low, high, stride = max(low - stride, 0), low, 4 * stride
    return min(low + 1 + bisect_left(range(low + 1, high), True, key=enough), high)


def best_layout(traced: Traced, layouts: Layouts, gpus: int | None) -> tuple[Layouts, int]:
    """For one pool: the best on these GPUs, or the one that needs fewest. With it, its instances for the sample."""
    trials = [Trial(traced.sample, layouts[[row]]) for row in np.argsort(layouts.instance_gpus, kind="stable")]
    if gpus:
        best = max(trials, key=lambda trial: trial.attainment((gpus // trial.instance_gpus[0],)))
        return best.layouts[0], best.fewest()[0]
    ablest = max(trial.best_attainment for trial in trials)
    best, *others = (trial for trial in trials if trial.best_attainment == ablest)
    counts = best.fewest()
    for trial in others:
        cheaper = (best.gpus(counts) - 1) // trial.instance_gpus[0]
        if cheaper and trial.enough(cheaper) and trial.gpus(fewest := trial.fewest((cheaper,))) < best.gpus(counts):
            best, counts = trial, fewest
    return best.layouts[0], counts[0]


def split(trial: Trial, needed: Counts, gpus: int) -> Counts:
    """A total of GPUs between two pools, in proportion to what each needs."""
    prefill_gpus, decode_gpus = trial.instance_gpus
    prefill = max(needed[0] * gpus // trial.gpus(needed), 1)
    decode = max((gpus - prefill * prefill_gpus) // decode_gpus, 1)
    return (gpus - decode * decode_gpus) // prefill_gpus, decode
