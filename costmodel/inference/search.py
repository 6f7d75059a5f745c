"""Chooses a service's layout and, for a rate of requests, how many instances of it meet the latency targets."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from costmodel.core.checkpoints import checkpoint
from costmodel.core.pareto import pareto_front
from costmodel.core.table import Column
from costmodel.core.units import MILLI
from costmodel.inference.layouts import Layouts, candidates, describe
from costmodel.inference.loads import ServingMetrics, saturated, serve
from costmodel.inference.memory import serving_memory
from costmodel.inference.queueing import Latency, latency
from costmodel.inference.spec import Headroom, ServingLayout, Slo
from costmodel.inference.virtual_engine import VirtualEngine, virtual_engines_of
from costmodel.inference.workload import Service, Workload

AS_GOOD = 1.03
"""Layouts within this ratio of the best count as equal, and the one with the smallest instance wins."""
ALTERNATIVES = 4
MAX_UTILIZATION = 0.95
UTILIZATION_WITHOUT_SLO = 0.85
IDLE_UTILIZATION = 1e-3
RELAXED = 1.5
"""An impossible target is replaced by this many times the best achievable, which leaves room for some load."""
FRONTIER_LAYOUTS = 5
FRONTIER_UTILIZATIONS = (0.1, 0.3, 0.55, 0.8)


@dataclass(frozen=True)
class Target:
    """An SLO in seconds, with the highest utilization that a plan may run at."""

    ttft_s: float = math.inf
    tpot_s: float = math.inf
    quantile: float = 0.95
    utilization: float = UTILIZATION_WITHOUT_SLO

    @classmethod
    def of(cls, slo: Slo | None, output_tokens: int) -> "Target":
        if slo is None:
            return cls()
        tpot_ms = slo.tpot_ms if output_tokens > 1 else None
        return cls(
            (slo.ttft_ms or math.inf) * MILLI, (tpot_ms or math.inf) * MILLI, slo.percentile / 100, MAX_UTILIZATION
        )

    def slo_ratio(self, ttft_s: float, tpot_s: float) -> float:
        """The worse of the two latencies over its limit, so at most 1 where both are met."""
        return max(ttft_s / self.ttft_s, tpot_s / self.tpot_s)

    def met_by(self, found: Latency | None) -> bool:
        if found is None:
            return False
        return found.utilization <= self.utilization and self.slo_ratio(found.ttft_tail_s, found.tpot_tail_s) <= 1


@dataclass(frozen=True)
class PricedLayouts(Layouts):
    """Each layout with its `ServingMetrics`. The tails and the utilization are NaN unless requests arrive at random."""

    ttft_s: Column
    tpot_s: Column
    requests_per_s: Column
    batch: Column
    queued: Column
    prefill_share: Column
    ttft_tail_s: Column
    tpot_tail_s: Column
    utilization: Column


def priced(layouts: Layouts, metrics: ServingMetrics) -> PricedLayouts:
    figures = vars(metrics) | dict.fromkeys(("ttft_tail_s", "tpot_tail_s", "utilization"), np.nan)
    columns = {name: np.broadcast_to(value, len(layouts)) for name, value in figures.items()}
    return PricedLayouts(layouts.tp, layouts.pp, layouts.ep, layouts.gpus, **columns)


class Instance:
    """One layout on the fewest GPUs that can run it, and the rate that it can take within a target.

    That rate is bracketed between one known to meet the target and one known to miss, and narrowed only on demand.
    """

    def __init__(self, layout: Layouts, engine: VirtualEngine, target: Target) -> None:
        self.layout, self.engine, self.target = layout, engine, target
        self.gpus = int(layout.instance_gpus[0])
        self.engines = self.gpus / float(layout.tp[0])
        self.most_per_s = self.engines * engine.most_requests_per_s
        self._good_per_s, self._bad_per_s = IDLE_UTILIZATION * self.most_per_s, self._upper_bound_per_s()

    @property
    def complexity(self) -> tuple[float, float, float]:
        return self.gpus, self.layout.pp[0], self.layout.ep[0]

    def latency(self, requests_per_s: float) -> Latency | None:
        checkpoint()
        return latency(self.engine, requests_per_s / self.engines, self.target.quantile)

    @cached_property
    def idle(self) -> Latency:
        found = self.latency(IDLE_UTILIZATION * self.most_per_s)
        assert found is not None
        return found

    @property
    def misses_when_alone(self) -> bool:
        """Whether even a request that has the engine to itself misses the target. It is cheaper to ask than `idle`."""
        alone_s = float(self.engine.mixed_s(0, self.engine.prompt_tokens))
        return self.target.slo_ratio(alone_s, float(self.engine.decode_s(1))) > 1

    def _upper_bound_per_s(self) -> float:
        """Past this rate even evenly spaced requests would miss: the batch would make the steps too long."""
        engine, most_per_s = self.engine, self.target.utilization * self.most_per_s * (1 + 1e-9)
        too_slow = np.flatnonzero(engine.decode_steps_s > self.target.tpot_s)
        if not len(too_slow):
            return most_per_s
        return min(most_per_s, self.engines * float(engine.completions_per_s(engine.batches[too_slow[0]] + 1, 0)))

    def fewest_possible(self, requests_per_s: float) -> int:
        """A lower bound on `count_for`."""
        return math.floor(requests_per_s / self._bad_per_s) + 1

    def count_for(self, requests_per_s: float) -> int:
        """The fewest instances that meet the target at this rate, by bisection. It must be met when idle."""
        while (fewest := self.fewest_possible(requests_per_s)) < (
            enough := math.ceil(requests_per_s / self._good_per_s)
        ):
            trial = min(max(round(2 * requests_per_s / (self._good_per_s + self._bad_per_s)), fewest), enough - 1)
            if self.target.met_by(self.latency(requests_per_s / trial)):
                self._good_per_s = requests_per_s / trial * (1 + 1e-12)
            else:
                self._bad_per_s = requests_per_s / trial * (1 - 1e-12)
        return max(enough, 1)

    def serving(self, workload: Workload, requests_per_s: float, count: int) -> PricedLayouts:
        """The figures of `count` instances at this rate, or at saturation if it is more than they can take."""
        layout = replace(self.layout, gpus=self.layout.instance_gpus * count)
        found = self.latency(requests_per_s / count)
        if found is None:
            return priced(layout, saturated(workload, layout))
        sizes = {name: column[0] for name, column in vars(layout).items()}
        figures = vars(found) | {"queued": found.queued * count * self.engines}
        return PricedLayouts.one(**sizes, **figures, requests_per_s=requests_per_s)


class InstanceCounts(NamedTuple):
    """The instances of a sized service, by what they are for."""

    load: int
    bursts: int
    lost_replica: int

    @classmethod
    def of(cls, instance: Instance, requests_per_s: float, headroom: Headroom) -> "InstanceCounts":
        load = instance.count_for(requests_per_s)
        return cls(load, instance.count_for(requests_per_s * _burst_ratio(headroom)) - load, int(headroom.lost_replica))


@dataclass(frozen=True)
class Choice:
    options: PricedLayouts
    """The chosen layout, then its alternatives."""
    missed: str | None = None
    """Why the target is not met."""
    instance: Instance | None = None
    counts: InstanceCounts | None = None
    considered: list[Instance] = field(default_factory=list)
    """Every layout that fits. This and the two before it are given only where the GPUs were searched."""


def choose(service: Service) -> Choice:
    workload, target = service.workload, Target.of(service.slo, service.workload.output_tokens)
    if service.load.requests_per_s is None:
        table = best_layouts(service)
        return Choice(table, _too_slow(target, table.ttft_s[0], table.tpot_s[0], "The nearest layout has a mean"))
    layouts = fitting(workload, candidates(workload, service.pinned, service.gpus))
    if not len(layouts):
        return Choice(best_layouts(service))
    engines = virtual_engines_of(workload, layouts)
    instances = [Instance(layouts[[row]], engine, target) for row, engine in enumerate(engines)]
    return _on_given_gpus(service, instances, service.gpus) if service.gpus else _sized(service, instances)


def fitting(workload: Workload, layouts: Layouts) -> Layouts:
    """The layouts that fit. Pipelines' stalls are not modelled, so pipelines are left out if a fast link will do."""
    checkpoint()
    fits = layouts[np.asarray(serving_memory(workload, layouts).fits)]
    flat, fabric = fits.pp == 1, workload.fabric
    link_will_do = fabric.topology != "pcie" and (flat & (fits.instance_gpus <= fabric.domain_gpus)).any()
    return fits[flat] if link_will_do else fits


def best_layouts(service: Service) -> PricedLayouts:
    """Under a fixed load, the layout that serves most for each GPU within the SLO, and then its alternatives.

    Where none meets the SLO, or none fits, it is the one that comes nearest.
    """
    workload, target = service.workload, Target.of(service.slo, service.workload.output_tokens)
    everything = candidates(workload, service.pinned, service.gpus)
    layouts = fitting(workload, everything)
    if not len(layouts):
        layouts = everything[[np.argmin(serving_memory(workload, everything).least_bytes)]]
    options = priced(layouts, serve(workload, layouts, service.load))
    miss = np.maximum([target.slo_ratio(*times_s) for times_s in zip(options.ttft_s, options.tpot_s, strict=True)], 1)
    rate = options.requests_per_s / options.gpus
    order = np.lexsort((-rate, miss))
    chosen = np.lexsort((options.ep, options.pp, options.instance_gpus, rate * AS_GOOD < rate[order[0]], miss))[0]
    return options[[chosen, *order[order != chosen][:ALTERNATIVES]]]


def what_would_fit(service: Service) -> PricedLayouts:
    """The layout that fits on the fewest GPUs, whatever is pinned. Empty if there is none."""
    workload = service.workload
    layouts = fitting(workload, candidates(workload, ServingLayout(), None))
    fewest = layouts[np.lexsort((layouts.pp, layouts.gpus))[:1]]
    return priced(fewest, serve(workload, fewest, service.load))


def _on_given_gpus(service: Service, instances: list[Instance], gpus: int) -> Choice:
    """Of the layouts that meet the target the one with most room to spare, or else the one that comes nearest."""
    rate, target = service.peak_requests_per_s, instances[0].target

    def rank(pair: tuple[Instance, PricedLayouts]) -> tuple[float, ...]:
        instance, row = pair
        if np.isnan(row.utilization[0]):
            return 2, -row.requests_per_s[0]
        ratio = max(target.slo_ratio(row.ttft_tail_s[0], row.tpot_tail_s[0]), row.utilization[0] / target.utilization)
        return ratio > 1, round(ratio, 2), *instance.complexity

    rows = sorted(((each, each.serving(service.workload, rate, gpus // each.gpus)) for each in instances), key=rank)
    table = PricedLayouts.stacked([row for _, row in rows[: ALTERNATIVES + 1]])
    return Choice(table, _too_few(target, table))


def _sized(service: Service, instances: list[Instance]) -> Choice:
    sized, missed = cheapest(service, instances, ALTERNATIVES), None
    if not sized:
        relaxed, missed = _relaxed(instances)
        sized = cheapest(service, [Instance(each.layout, each.engine, relaxed) for each in instances], ALTERNATIVES)
    rows = [each.serving(service.workload, service.peak_requests_per_s, sum(counts)) for each, counts in sized]
    return Choice(PricedLayouts.stacked(rows), missed, *sized[0], considered=instances)


def _relaxed(instances: list[Instance]) -> tuple[Target, str]:
    """For a target that no number of GPUs meets: one that can be met, and a sentence that says so."""
    target = instances[0].target
    nearest = min(instances, key=lambda each: target.slo_ratio(each.idle.ttft_tail_s, each.idle.tpot_tail_s))
    ttft_s, tpot_s = nearest.idle.ttft_tail_s, nearest.idle.tpot_tail_s
    best = f"No number of GPUs meets the target. The best achievable, idle with {describe(nearest.layout.row(0))}, is a"
    return (
        replace(target, ttft_s=max(target.ttft_s, RELAXED * ttft_s), tpot_s=max(target.tpot_s, RELAXED * tpot_s)),
        f"{_too_slow(target, ttft_s, tpot_s, best)} This plan is sized for {RELAXED:g} times the best.",
    )


def cheapest(service: Service, instances: list[Instance], count: int) -> list[tuple[Instance, InstanceCounts]]:
    """The `count` layouts that need the fewest GPUs. One is sized only if its lower bound could put it among them."""
    rate, headroom = service.peak_requests_per_s, service.headroom

    def least_gpus(instance: Instance) -> int:
        return (instance.fewest_possible(rate * _burst_ratio(headroom)) + headroom.lost_replica) * instance.gpus

    sized: list[tuple[Instance, InstanceCounts]] = []
    for instance in sorted((each for each in instances if not each.misses_when_alone), key=least_gpus):
        if len(sized) == count and least_gpus(instance) > sum(sized[-1][1]) * sized[-1][0].gpus:
            break
        if instance.target.met_by(instance.idle):
            sized.append((instance, InstanceCounts.of(instance, rate, headroom)))
            sized = sorted(sized, key=lambda pair: (sum(pair[1]) * pair[0].gpus, pair[0].complexity))[:count]
    return sized


def _burst_ratio(headroom: Headroom) -> float:
    return headroom.burst_ratio if headroom.bursts else 1.0


def frontier(service: Service, instances: list[Instance]) -> PricedLayouts:
    """Latency against cost at the service's rate, with no headroom: each point is faster than every cheaper one."""
    workload, rate = service.workload, service.peak_requests_per_s
    best_by_tp = {each.layout.tp[0]: each for each in sorted(instances, key=lambda each: each.most_per_s / each.gpus)}
    rows = [
        instance.serving(workload, rate, count)
        for _, instance in sorted(best_by_tp.items())[:FRONTIER_LAYOUTS]
        for count in {math.ceil(rate / (utilization * instance.most_per_s)) for utilization in FRONTIER_UTILIZATIONS}
    ]
    points = PricedLayouts.stacked(rows)
    points = points[~np.isnan(points.utilization)]
    return points[pareto_front(points.gpus, points.ttft_tail_s + (workload.output_tokens - 1) * points.tpot_tail_s)]


def _too_slow(target: Target, ttft_s: float, tpot_s: float, opening: str) -> str | None:
    pairs = (("TTFT", ttft_s, target.ttft_s), ("TPOT", tpot_s, target.tpot_s))
    misses = [
        f"{name} of {got / MILLI:,.1f} ms against {limit / MILLI:,g}" for name, got, limit in pairs if got > limit
    ]
    return f"{opening} {' and a '.join(misses)}." if misses else None


def _too_few(target: Target, table: PricedLayouts) -> str | None:
    advice = "Leave gpus out to find how many it takes."
    if np.isnan(table.utilization[0]):
        return f"These GPUs serve at most {table.requests_per_s[0]:,.3g} requests a second, as shown here. {advice}"
    if table.utilization[0] > target.utilization:
        return f"The rate is {table.utilization[0]:.0%} of what these GPUs can serve, too near the limit. {advice}"
    opening = f"At percentile {100 * target.quantile:g}, the nearest layout has a"
    slow = _too_slow(target, table.ttft_tail_s[0], table.tpot_tail_s[0], opening)
    return slow and f"{slow} {advice}"
