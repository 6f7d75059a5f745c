"""Chooses one pool's layout and, for a rate of requests, how many instances of it meet the latency targets."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from costmodel.core.checkpoints import checkpoint
from costmodel.core.pareto import pareto_front
from costmodel.core.units import MILLI, Array
from costmodel.core.wording import exact, number
from costmodel.inference.instances import Instance, InstanceCounts, PricedLayouts, Target, burst_ratio, priced
from costmodel.inference.layouts import Layouts, candidates, describe
from costmodel.inference.loads import serve
from costmodel.inference.memory import serving_memory
from costmodel.inference.runnable import runs_as_priced
from costmodel.inference.spec import ServingLayout
from costmodel.inference.virtual_engine import virtual_engines_of
from costmodel.inference.weights import loads
from costmodel.inference.workload import Service, Workload

AS_GOOD = 1.03
"""Layouts within this ratio of the best count as equal, and the one with the smallest instance wins."""
ALTERNATIVES = 4
RELAXED = 1.5
"""An impossible target is replaced by this many times the best achievable, which leaves room for some load."""
FRONTIER_LAYOUTS = 5
FRONTIER_UTILIZATIONS = (0.1, 0.3, 0.55, 0.8)


@dataclass(frozen=True)
class SizedPool:
    instance: Instance
    counts: InstanceCounts

    def utilization_without_headroom(self, requests_per_s: float) -> float:
        return requests_per_s / (self.counts.load * self.instance.most_per_s)


@dataclass(frozen=True)
class Choice:
    options: PricedLayouts
    """The chosen layout, then its alternatives."""
    missed: str | None = None
    """Why the target is not met."""
    sized: tuple[SizedPool, ...] = ()
    """Each pool whose GPUs were found for a rate."""
    tradeoffs: Callable[[], PricedLayouts] | None = None
    """Finds a sizing's frontier, which only a plan's own choice needs."""


def choose(service: Service, layouts_to_size: int = ALTERNATIVES) -> Choice:
    workload = service.workload
    if service.load.requests_per_s is None:
        return judged_by_means(service, best_layouts(service))
    layouts = fitting(workload, candidates(workload, service.pinned, service.gpus))
    if not len(layouts):
        return Choice(best_layouts(service))
    engines, target = virtual_engines_of(workload, layouts), Target.of(service)
    instances = [Instance(layouts[[row]], engine, target) for row, engine in enumerate(engines)]
    return (
        _on_given_gpus(service, instances, service.gpus)
        if service.gpus
        else _sized(service, instances, layouts_to_size)
    )


def judged_by_means(service: Service, table: PricedLayouts) -> Choice:
    return Choice(
        table, too_slow(Target.of(service), table.ttft_s[0], table.tpot_s[0], "The nearest layout has a mean")
    )


def starts(workload: Workload, layouts: Layouts) -> NDArray[np.bool_]:
    """Whether the engine can load its shards, and has room for them and one longest request within its share."""
    loadable = loads(workload.model, layouts.split)
    return np.asarray(np.logical_and(serving_memory(workload, layouts).fits, loadable))


def fitting(workload: Workload, layouts: Layouts) -> Layouts:
    """The layouts that start, less those that would be slower than they are priced, if there are others.

    Those are the ones that the engine runs in another way, the ones with no room to cache a prefix, and pipelines,
    whose stalls are not modelled. Where there is a fast link, a pipeline only joins nodes that tp has filled.
    """
    checkpoint()
    fits, fabric = layouts[starts(workload, layouts)], workload.fabric
    fits = _if_any(fits, runs_as_priced(workload, fits))
    if workload.cached_tokens:
        fits = _if_any(fits, serving_memory(workload, fits).has_room_to_cache)
    flat = fits.pp == 1
    if fabric.topology == "pcie":
        return fits
    if (flat & (fits.instance_gpus <= fabric.domain_gpus)).any():
        return fits[flat]
    return fits[flat | (fits.tp >= fits.tp[~flat & (fits.tp <= fabric.domain_gpus)].max(initial=1))]


def _if_any(layouts: Layouts, wanted: Array) -> Layouts:
    return layouts[np.asarray(wanted)] if np.any(wanted) else layouts


def fitting_or_nearest(workload: Workload, layouts: Layouts) -> Layouts:
    """If none starts, the one that needs least memory, and by preference one whose shards load."""
    if len(fits := fitting(workload, layouts)):
        return fits
    unloadable = ~np.broadcast_to(loads(workload.model, layouts.split), len(layouts))
    return layouts[np.lexsort((np.asarray(serving_memory(workload, layouts).least_bytes), unloadable))[:1]]


def best_layouts(service: Service) -> PricedLayouts:
    """Under a fixed load, the layout that serves most within the SLO, and then its alternatives."""
    workload = service.workload
    layouts = fitting_or_nearest(workload, candidates(workload, service.pinned, service.gpus))
    return ranked(service, priced(layouts, serve(workload, layouts, service.load)))


def ranked(service: Service, options: PricedLayouts) -> PricedLayouts:
    """By requests a second for each GPU, idle ones included. Where none meets the SLO, the nearest leads."""
    target = Target.of(service)
    miss = np.maximum(np.maximum(options.ttft_s / target.ttft_s, options.tpot_s / target.tpot_s), 1)
    rate = options.requests_per_s / (service.gpus or options.all_gpus)
    order = np.lexsort((-rate, miss))
    chosen = np.lexsort((-rate, options.ep, options.pp, options.instance_gpus, rate * AS_GOOD < rate[order[0]], miss))[
        0
    ]
    order = np.array([chosen, *order[order != chosen]])
    _, firsts = np.unique(np.column_stack([options.tp, options.pp, options.ep])[order], axis=0, return_index=True)
    return options[order[np.sort(firsts)][: ALTERNATIVES + 1]]


def fewest_that_fit(workload: Workload) -> Layouts:
    """The layout that starts on the fewest GPUs, whatever is pinned. Empty if there is none."""
    layouts = fitting(workload, candidates(workload, ServingLayout(), None))
    return layouts[np.lexsort((layouts.pp, layouts.gpus))[:1]]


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
    return Choice(table, too_few(target, table))


def _sized(service: Service, instances: list[Instance], count: int) -> Choice:
    sized, missed = cheapest(service, instances, count), None
    if not sized:
        relaxed, missed = _relaxed(instances)
        sized = cheapest(service, [Instance(each.layout, each.engine, relaxed) for each in instances], count)
    rows = [each.serving(service.workload, service.peak_requests_per_s, sum(counts)) for each, counts in sized]
    return Choice(
        PricedLayouts.stacked(rows), missed, (SizedPool(*sized[0]),), partial(frontier, service, instances, sized[0][0])
    )


def _relaxed(instances: list[Instance]) -> tuple[Target, str]:
    """For a target that no number of GPUs meets: one that can be met, and a sentence that says so."""
    target = instances[0].target
    nearest = min(instances, key=lambda each: target.slo_ratio(each.idle.ttft_tail_s, each.idle.tpot_tail_s))
    ttft_s, tpot_s = nearest.idle.ttft_tail_s, nearest.idle.tpot_tail_s
    best = f"No number of GPUs meets the target. The best achievable, idle with {describe(nearest.layout.row(0))}, is a"
    return (
        replace(target, ttft_s=max(target.ttft_s, RELAXED * ttft_s), tpot_s=max(target.tpot_s, RELAXED * tpot_s)),
        f"{too_slow(target, ttft_s, tpot_s, best)} This plan is sized for {RELAXED:g} times the best.",
    )


def cheapest(service: Service, instances: list[Instance], count: int) -> list[tuple[Instance, InstanceCounts]]:
    """The `count` layouts that need the fewest GPUs. One is sized only if it would be among those so far."""
    rate, headroom = service.peak_requests_per_s, service.headroom

    def least_gpus(instance: Instance) -> int:
        return (instance.fewest_possible(rate * burst_ratio(headroom)) + headroom.lost_replica) * instance.gpus

    sized: list[tuple[Instance, InstanceCounts]] = []
    for instance in sorted((each for each in instances if not each.misses_when_alone), key=least_gpus):
        if len(sized) == count:
            gpus_to_beat = sum(sized[-1][1]) * sized[-1][0].gpus
            if least_gpus(instance) > gpus_to_beat:
                break
            able = instance.is_enough(
                rate * burst_ratio(headroom), gpus_to_beat // instance.gpus - headroom.lost_replica
            )
        else:
            half_loaded = instance.is_enough(rate, 2 * instance.fewest_possible(rate))
            able = half_loaded or instance.target.met_by(instance.idle)
        if able:
            sized.append((instance, InstanceCounts.of(instance, rate, headroom)))
            sized = sorted(sized, key=lambda pair: (sum(pair[1]) * pair[0].gpus, pair[0].complexity))[:count]
    return sized


def frontier(service: Service, instances: list[Instance], chosen: Instance) -> PricedLayouts:
    """Latency against cost at the service's rate, with no headroom: each point is faster than every cheaper one."""
    workload, rate = service.workload, service.peak_requests_per_s
    best_by_tp = {each.layout.tp[0]: each for each in sorted(instances, key=lambda each: each.most_per_s / each.gpus)}
    rows = [
        instance.serving(workload, rate, count)
        for instance in dict.fromkeys([chosen, *(each for _, each in sorted(best_by_tp.items())[:FRONTIER_LAYOUTS])])
        for count in {math.ceil(rate / (utilization * instance.most_per_s)) for utilization in FRONTIER_UTILIZATIONS}
    ]
    points = PricedLayouts.stacked(rows)
    points = points[~np.isnan(points.utilization)]
    return points[pareto_front(points.gpus, points.ttft_tail_s + (workload.output_tokens - 1) * points.tpot_tail_s)]


def too_slow(target: Target, ttft_s: float, tpot_s: float, opening: str) -> str | None:
    pairs = (("TTFT", ttft_s, target.ttft_s), ("TPOT", tpot_s, target.tpot_s))
    misses = [
        f"{name} of {got / MILLI:,.1f} ms against {exact(limit / MILLI)}" for name, got, limit in pairs if got > limit
    ]
    return f"{opening} {' and a '.join(misses)}." if misses else None


def too_few(target: Target, table: PricedLayouts) -> str | None:
    advice = "Leave gpus out to find how many it takes."
    if np.isnan(table.utilization[0]):
        return f"These GPUs serve at most {number(table.requests_per_s[0])} requests a second, as shown here. {advice}"
    if table.utilization[0] > target.utilization:
        return f"The rate is {table.utilization[0]:.0%} of what these GPUs can serve, too near the limit. {advice}"
    opening = f"At percentile {100 * target.quantile:g}, the nearest layout has a"
    slow = too_slow(target, table.ttft_tail_s[0], table.tpot_tail_s[0], opening)
    return slow and f"{slow} {advice}"
