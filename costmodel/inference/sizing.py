"""Serving a rate of requests: the layout, and unless they are given, the GPUs."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from costmodel.inference.capacity import Capacity, Target
from costmodel.inference.job import ServingJob
from costmodel.inference.lane import lanes_of
from costmodel.inference.layouts import Layouts
from costmodel.inference.loads import saturated
from costmodel.inference.search import ALTERNATIVES, Served, served

RELAXED = 1.5
"""An impossible target is replaced by this many times the best achievable, which leaves room for some load."""
FRONTIER_LAYOUTS = 5
FRONTIER_LOADS = (0.1, 0.3, 0.55, 0.8)


@dataclass(frozen=True)
class Option:
    """One layout, on its smallest unit."""

    layout: Layouts
    capacity: Capacity

    @property
    def unit_gpus(self) -> int:
        return int(self.layout.unit_gpus[0])

    @property
    def simplicity(self) -> tuple[float, float, float]:
        return self.unit_gpus, self.layout.pp[0], self.layout.ep[0]

    def serving(self, job: ServingJob, requests_per_s: float, units: int) -> Served:
        """Where the rate is more than the units can take, their figures at saturation."""
        layout = replace(self.layout, gpus=self.layout.unit_gpus * units)
        found = self.capacity.latency(requests_per_s / units)
        if found is None:
            return served(layout, saturated(job, layout))
        sizes = {name: column[0] for name, column in vars(layout).items()}
        figures = vars(found) | {"queued": found.queued * units * self.capacity.lanes_per_unit}
        return Served.one(**sizes, **figures, requests_per_s=requests_per_s)


class Units(NamedTuple):
    load: int
    bursts: int
    lost_replica: int


@dataclass(frozen=True)
class Sizing:
    options: Served
    """The chosen layout, then its alternatives."""
    chosen: Option
    units: Units | None = None
    """Where the GPUs were found."""
    best_possible: Served | None = None
    """The layout that comes nearest, idle, where no number of GPUs meets the target."""


def options_for(job: ServingJob, layouts: Layouts, target: Target) -> list[Option]:
    lanes_per_unit = layouts.unit_gpus / layouts.tp
    return [
        Option(layouts[[row]], Capacity(lane, float(lanes_per_unit[row]), target))
        for row, lane in enumerate(lanes_of(job, layouts))
    ]


def peak_requests_per_s(job: ServingJob) -> float:
    profile = job.spec.traffic.daily_profile if job.spec.traffic else [1.0]
    return float((job.spec.load.requests_per_s or 0) * max(profile) / np.mean(profile))


def _burst_ratio(job: ServingJob) -> float:
    return job.spec.headroom.burst_ratio if job.spec.headroom.bursts else 1.0


def units_with_headroom(job: ServingJob, capacity: Capacity, requests_per_s: float) -> Units:
    load = capacity.units_for(requests_per_s)
    in_a_burst = capacity.units_for(requests_per_s * _burst_ratio(job))
    return Units(load, in_a_burst - load, int(job.spec.headroom.lost_replica))


def cheapest(job: ServingJob, options: list[Option], requests_per_s: float, count: int) -> list[tuple[Option, Units]]:
    """The `count` options that need the fewest GPUs. One is sized only while its least possible could be among them."""

    def least_gpus(option: Option) -> int:
        units = option.capacity.fewest_possible(requests_per_s * _burst_ratio(job)) + job.spec.headroom.lost_replica
        return units * option.unit_gpus

    sized: list[tuple[Option, Units]] = []
    for option in sorted((option for option in options if not option.capacity.hopeless), key=least_gpus):
        if len(sized) == count and least_gpus(option) > sum(sized[-1][1]) * sized[-1][0].unit_gpus:
            break
        if option.capacity.target.met_by(option.capacity.idle):
            sized.append((option, units_with_headroom(job, option.capacity, requests_per_s)))
            sized = sorted(sized, key=lambda pair: (sum(pair[1]) * pair[0].unit_gpus, pair[0].simplicity))[:count]
    return sized


def size(job: ServingJob, options: list[Option]) -> Sizing:
    rate, best_possible = peak_requests_per_s(job), None
    sized = cheapest(job, options, rate, ALTERNATIVES)
    if not sized:
        target = options[0].capacity.target
        nearest = min(options, key=lambda o: target.strain(o.capacity.idle.ttft_tail_s, o.capacity.idle.tpot_tail_s))
        idle = nearest.capacity.idle
        best_possible = nearest.serving(job, idle.utilization * nearest.capacity.most_per_s, 1)
        ttft_s, tpot_s = max(target.ttft_s, RELAXED * idle.ttft_tail_s), max(target.tpot_s, RELAXED * idle.tpot_tail_s)
        relaxed = replace(target, ttft_s=ttft_s, tpot_s=tpot_s)
        options = [replace(o, capacity=Capacity(o.capacity.lane, o.capacity.lanes_per_unit, relaxed)) for o in options]
        sized = cheapest(job, options, rate, ALTERNATIVES)
    table = Served.stacked([option.serving(job, rate, sum(units)) for option, units in sized])
    return Sizing(table, *sized[0], best_possible)


def on_given_gpus(job: ServingJob, options: list[Option], gpus: int) -> Sizing:
    """Of the layouts that meet the target the one with most room to spare, or else the one that comes nearest."""
    rate, target = peak_requests_per_s(job), options[0].capacity.target

    def merit(pair: tuple[Option, Served]) -> tuple[float, ...]:
        option, row = pair
        if np.isnan(row.utilization[0]):
            return 2, -row.requests_per_s[0]
        strain = max(target.strain(row.ttft_tail_s[0], row.tpot_tail_s[0]), row.utilization[0] / target.utilization)
        return strain > 1, round(strain, 2), *option.simplicity

    rows = sorted(((option, option.serving(job, rate, gpus // option.unit_gpus)) for option in options), key=merit)
    return Sizing(Served.stacked([row for _, row in rows[: ALTERNATIVES + 1]]), rows[0][0])


def frontier(job: ServingJob, options: list[Option]) -> Served:
    """Latency against cost at this rate, with no headroom: each point is faster than every cheaper one."""
    rate, widths = peak_requests_per_s(job), {}
    for option in sorted(options, key=lambda option: option.capacity.most_per_s / option.unit_gpus):
        widths[option.layout.tp[0]] = option  # for each tp, the layout that serves most
    rows = [
        option.serving(job, rate, units)
        for _, option in sorted(widths.items())[:FRONTIER_LAYOUTS]
        for units in {int(np.ceil(rate / (load * option.capacity.most_per_s))) for load in FRONTIER_LOADS}
    ]
    points = Served.stacked(rows)
    points = points[~np.isnan(points.utilization)]
    request_s = points.ttft_tail_s + (job.spec.output_tokens - 1) * points.tpot_tail_s
    order = np.lexsort((request_s, points.gpus))
    fastest_before = np.concatenate([[np.inf], np.minimum.accumulate(request_s[order])])[:-1]
    return points[order[request_s[order] < fastest_before]]
