"""The points that no other beats on both time and cost."""

import json

from planner.scenarios.tradeoffs import TRADEOFFS
from planner.sweeps.grid import values_at
from planner.sweeps.models import Sweep


def frontiers(sweep: Sweep) -> list[list[int]]:
    """The points' numbers, fastest first. Only those that do the same work compete, so each workload has a list."""
    if sweep.kind not in TRADEOFFS:
        return []
    work = [path for path in sweep.vary if TRADEOFFS[sweep.kind].is_work(path)]
    options = sweep.points.exclude(time=None).order_by("time", "cost_usd", "number")
    found: dict[str, list[int]] = {}
    cheapest: dict[str, tuple[float, float]] = {}
    for number, time, cost_usd in options.values_list("number", "time", "cost_usd"):
        assert time is not None
        assert cost_usd is not None
        values = values_at(sweep.vary, number)
        workload = json.dumps([values[path] for path in work])
        best = cheapest.get(workload)
        if best is None or cost_usd < best[1] or (time, cost_usd) == best:
            cheapest[workload] = (time, cost_usd)
            found.setdefault(workload, []).append(number)
    return list(found.values())


def on_frontier(sweep: Sweep) -> set[int]:
    return {number for frontier in frontiers(sweep) for number in frontier}
