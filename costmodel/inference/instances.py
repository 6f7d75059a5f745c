"""One layout's instance under a rate of requests: its latencies, and how many of it meet a target."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import count as count_from
from typing import NamedTuple

import numpy as np

from costmodel.core.checkpoints import checkpoint
from costmodel.core.table import Column
from costmodel.core.units import MILLI, Array
from costmodel.inference.layouts import Layouts
from costmodel.inference.loads import ServingMetrics, in_each_replica, saturated
from costmodel.inference.queueing import Latency, latency
from costmodel.inference.spec import Headroom
from costmodel.inference.virtual_engine import VirtualEngine
from costmodel.inference.workload import Service, Workload

MAX_UTILIZATION = 0.95
UTILIZATION_WITHOUT_SLO = 0.85
IDLE_UTILIZATION = 1e-3
BISECT_EVERY = 4
"""Steps of the search for a count, so that secants cannot crawl."""
DECODE_WAIT_FRACTION = 0.1
"""With separate pools, the most of the TTFT target that a wait at the decode pool may take."""


@dataclass(frozen=True)
class Target:
    """An SLO in seconds, with the highest utilization that a plan may run at."""

    ttft_s: float = math.inf
    tpot_s: float = math.inf
    quantile: float = 0.95
    utilization: float = UTILIZATION_WITHOUT_SLO
    even_arrivals: bool = False

    @classmethod
    def of(cls, service: Service) -> "Target":
        """A decode pool gets a part of the service's TTFT."""
        slo, workload, even = service.slo, service.workload, service.load.arrivals == "even"
        if slo is None:
            return cls(even_arrivals=even)
        share = DECODE_WAIT_FRACTION if workload.role == "decode" else 1
        ttft_ms, tpot_ms = share * (slo.ttft_ms or math.inf), slo.tpot_ms if workload.decode_steps else None
        return cls(ttft_ms * MILLI, (tpot_ms or math.inf) * MILLI, slo.percentile / 100, MAX_UTILIZATION, even)

    def slo_ratio(self, ttft_s: float, tpot_s: float) -> float:
        """The worse of the two latencies over its limit, so at most 1 where both are met."""
        return max(ttft_s / self.ttft_s, tpot_s / self.tpot_s)

    def margin(self, found: Latency | None) -> float:
        """The least of the limits over their figures: 1 or more where all are met, and 0 under overload."""
        if found is None:
            return 0.0
        return 1 / max(self.slo_ratio(found.ttft_tail_s, found.tpot_tail_s), found.utilization / self.utilization)

    def met_by(self, found: Latency | None) -> bool:
        return self.margin(found) >= 1


@dataclass(frozen=True)
class PricedLayouts(Layouts):
    """Each layout with its `ServingMetrics`. The tails and the utilization are NaN unless requests come at a rate.

    With separate pools the layout and `gpus` are the decode pool's, and the figures are those of both together.
    """

    ttft_s: Column
    tpot_s: Column
    requests_per_s: Column
    batch: Column
    queued: Column
    prefill_share: Column
    ttft_tail_s: Column
    tpot_tail_s: Column
    utilization: Column
    prefill_tp: Column
    prefill_pp: Column
    prefill_ep: Column
    prefill_gpus: Column
    """0 where there is one pool."""

    @property
    def prefill(self) -> Layouts:
        return Layouts(self.prefill_tp, self.prefill_pp, self.prefill_ep, self.prefill_gpus)

    @property
    def all_gpus(self) -> Column:
        return self.gpus + self.prefill_gpus


def priced(
    layouts: Layouts, metrics: ServingMetrics | Latency, prefill: Layouts | None = None, **more: Array
) -> PricedLayouts:
    figures = dict.fromkeys(("ttft_tail_s", "tpot_tail_s", "utilization"), np.nan) | vars(metrics) | more
    prefill = Layouts.one(gpus=0) if prefill is None else prefill
    figures |= {f"prefill_{name}": getattr(prefill, name) for name in ("tp", "pp", "ep", "gpus")}
    columns = {name: np.broadcast_to(value, len(layouts)) for name, value in figures.items()}
    return PricedLayouts(layouts.tp, layouts.pp, layouts.ep, layouts.gpus, **columns)


class Instance:
    """One layout on the fewest GPUs that can run it, and the rate that it can take within a target.

    That rate is bracketed between one known to meet the target and one known to miss, and narrowed only on demand.
    """

    def __init__(self, layout: Layouts, engine: VirtualEngine, target: Target) -> None:
        self.layout, self.engine, self.target = layout, engine, target
        self.gpus = int(layout.instance_gpus[0])
        self.engines = float(layout.pp[0])
        self.most_per_s = self.engines * engine.most_requests_per_s
        self._latencies: dict[float, Latency | None] = {}
        self._good_per_s, self._bad_per_s = IDLE_UTILIZATION * self.most_per_s, self._upper_bound_per_s()

    @property
    def complexity(self) -> tuple[float, float, float]:
        return self.gpus, self.layout.pp[0], self.layout.ep[0]

    def latency(self, requests_per_s: float) -> Latency | None:
        checkpoint()
        if requests_per_s not in self._latencies:
            each_per_s, target = requests_per_s / self.engines, self.target
            self._latencies[requests_per_s] = latency(
                self.engine, each_per_s, target.quantile, even=target.even_arrivals
            )
        return self._latencies[requests_per_s]

    @cached_property
    def idle(self) -> Latency:
        found = self.latency(IDLE_UTILIZATION * self.most_per_s)
        assert found is not None
        return found

    @property
    def misses_when_alone(self) -> bool:
        """Whether even a request that has the engine to itself misses the target. It is cheaper to ask than `idle`."""
        engine = self.engine
        return self.target.slo_ratio(engine.alone_s, float(engine.decode_s(1)) / engine.tokens_per_step) > 1

    def _upper_bound_per_s(self) -> float:
        """Past this rate even evenly spaced requests would miss: the batch would make the steps too long."""
        engine, most_per_s = self.engine, self.target.utilization * self.most_per_s * (1 + 1e-9)
        too_slow = np.flatnonzero(engine.decode_steps_s > self.target.tpot_s * engine.tokens_per_step)
        if not len(too_slow):
            return most_per_s
        return min(most_per_s, self.engines * float(engine.completions_per_s(engine.batches[too_slow[0]] + 1, 0)))

    def fewest_possible(self, requests_per_s: float) -> int:
        """A lower bound on `count_for`."""
        return math.floor(requests_per_s / self._bad_per_s) + 1

    def count_for(self, requests_per_s: float) -> int:
        """The fewest instances that meet the target at this rate. It must be met when idle."""
        steps = count_from(1)
        while (fewest := self.fewest_possible(requests_per_s)) < (
            enough := math.ceil(requests_per_s / self._good_per_s)
        ):
            middle_per_s = (self._good_per_s + self._bad_per_s) / 2
            trial_per_s = self._crossing_per_s(middle_per_s) if next(steps) % BISECT_EVERY else middle_per_s
            self.is_enough(requests_per_s, min(max(round(requests_per_s / trial_per_s), fewest), enough - 1))
        return max(enough, 1)

    def _crossing_per_s(self, otherwise_per_s: float) -> float:
        """Where the margin would be 1, by a secant through the two nearest rates tried, if within the bracket."""
        tried = sorted(
            (abs(margin - 1), rate, margin)
            for rate, found in self._latencies.items()
            if (margin := self.target.margin(found))
        )
        if len(tried) < 2 or tried[0][2] == tried[1][2]:
            return otherwise_per_s
        (_, rate, margin), (_, other_rate, other_margin) = tried[:2]
        crossing_per_s = rate + (1 - margin) * (other_rate - rate) / (other_margin - margin)
        return crossing_per_s if self._good_per_s < crossing_per_s < self._bad_per_s else otherwise_per_s

    def is_enough(self, requests_per_s: float, count: int) -> bool:
        """Whether so many instances meet the target at this rate. The answer narrows the bracket."""
        each_per_s = requests_per_s / count
        if met := self.target.met_by(self.latency(each_per_s)):
            self._good_per_s = max(each_per_s * (1 + 1e-12), self._good_per_s)
        else:
            self._bad_per_s = each_per_s * (1 - 1e-12)
        return met

    def serving(self, workload: Workload, requests_per_s: float, count: int) -> PricedLayouts:
        """The figures of `count` instances at this rate, or at saturation if it is more than they can take."""
        layout = self.layout.times(count)
        found = self.latency(requests_per_s / count)
        if found is None:
            return priced(layout, saturated(workload, layout))
        queued, batch = found.queued * count * self.engines, in_each_replica(layout, found.batch)
        return priced(layout, found, requests_per_s=requests_per_s, queued=queued, batch=batch)


class InstanceCounts(NamedTuple):
    """The instances of a sized service, by what they are for."""

    load: int
    bursts: int
    lost_replica: int

    @classmethod
    def of(cls, instance: Instance, requests_per_s: float, headroom: Headroom) -> "InstanceCounts":
        load = instance.count_for(requests_per_s)
        return cls(load, instance.count_for(requests_per_s * burst_ratio(headroom)) - load, int(headroom.lost_replica))


def burst_ratio(headroom: Headroom) -> float:
    return headroom.burst_ratio if headroom.bursts else 1.0
