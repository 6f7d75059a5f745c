"""The Pareto frontier of a sweep: the points that no other beats on both time and cost."""

import json
from collections import defaultdict

from costmodel.core.pareto import pareto_front
from planner.sweeps.grid import values_at
from planner.sweeps.models import Sweep
from planner.sweeps.tradeoff import traded_in


def frontiers(sweep: Sweep) -> list[list[int]]:
    """Each workload's frontier as point numbers, fastest first. Only points that do the same work compete."""
    traded = traded_in(sweep)
    if traded is None:
        return []
    work = [path for path in sweep.vary if traded.tradeoff.is_work(path)]
    options = sweep.points.exclude(time=None).order_by("time", "cost_usd", "number")
    by_workload = defaultdict(list)
    for point in options.values_list("number", "time", "cost_usd"):
        values = values_at(sweep.vary, point[0])
        by_workload[json.dumps([values[path] for path in work])].append(point)
    return [
        [numbers[row] for row in pareto_front(times, costs_usd, keep_duplicates=True)]
        for numbers, times, costs_usd in (zip(*points, strict=True) for points in by_workload.values())
    ]


def on_frontier(sweep: Sweep) -> set[int]:
    return {number for frontier in frontiers(sweep) for number in frontier}
