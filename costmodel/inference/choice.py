"""Chooses the layout and the GPUs for any load, and says whether they meet the target."""

from dataclasses import dataclass, field

import numpy as np

from costmodel.core.units import MILLI
from costmodel.inference import sizing
from costmodel.inference.capacity import Target
from costmodel.inference.forecast import ForecastMonth, forecast
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import candidates, describe
from costmodel.inference.search import Served, fitting, nearest_to_fitting, ranked
from costmodel.inference.separate_pools import SeparatePools, separate_pools


@dataclass(frozen=True)
class Choice:
    options: Served
    """The chosen layout, then its alternatives."""
    missed: str | None = None
    """Why the target is not met."""
    units: sizing.Units | None = None
    frontier: Served | None = None
    forecast: list[ForecastMonth] = field(default_factory=list)
    separate_pools: SeparatePools | None = None


def choose(job: ServingJob) -> Choice:
    spec, target = job.spec, Target.of(job.spec.slo, job.spec.output_tokens)
    if spec.load.requests_per_s is None:
        table = ranked(job)
        return Choice(table, _too_slow(target, table.ttft_s[0], table.tpot_s[0], "The nearest layout has a mean"))
    everything = candidates(job, spec.gpus)
    layouts = fitting(job, everything)
    if not len(layouts):
        return Choice(nearest_to_fitting(job, everything))
    options = sizing.options_for(job, layouts, target)
    if spec.gpus:
        table = sizing.on_given_gpus(job, options, spec.gpus).options
        return Choice(table, _too_few(target, table))
    sized, missed = sizing.size(job, options), None
    if best := sized.best_possible:
        opening = f"No number of GPUs meets the target. The best achievable, idle with {describe(best.row(0))}, is a"
        missed = _too_slow(target, best.ttft_tail_s[0], best.tpot_tail_s[0], opening)
        missed = f"{missed} This plan is sized for {sizing.RELAXED:g} times the best."
    return Choice(
        options=sized.options,
        missed=missed,
        units=sized.units,
        frontier=sizing.frontier(job, options),
        forecast=forecast(job, sized.chosen),
        separate_pools=separate_pools(job, options, target),
    )


def _too_slow(target: Target, ttft_s: float, tpot_s: float, opening: str) -> str | None:
    pairs = (("TTFT", ttft_s, target.ttft_s), ("TPOT", tpot_s, target.tpot_s))
    misses = [
        f"{name} of {got / MILLI:,.1f} ms against {limit / MILLI:,g}" for name, got, limit in pairs if got > limit
    ]
    return f"{opening} {' and a '.join(misses)}." if misses else None


def _too_few(target: Target, table: Served) -> str | None:
    advice = "Leave gpus out to find how many it takes."
    if np.isnan(table.utilization[0]):
        return f"These GPUs serve at most {table.requests_per_s[0]:,.3g} requests a second, as shown here. {advice}"
    if table.utilization[0] > target.utilization:
        return f"The rate is {table.utilization[0]:.0%} of what these GPUs can serve, too near the limit. {advice}"
    opening = f"At percentile {100 * target.quantile:g}, the nearest layout has a"
    slow = _too_slow(target, table.ttft_tail_s[0], table.tpot_tail_s[0], opening)
    return slow and f"{slow} {advice}"
