"""The plans that are set beside the chosen one: the other placement, and other numbers of GPUs."""

from costmodel.rl.job import RlJob
from costmodel.rl.result import RlOption
from costmodel.rl.search import PLACEMENTS, Pairs, Placement, Search, placement_of
from costmodel.training.sizing import gpu_hours

USEFUL_SAVING = 0.2
"""The share of the time that a doubling of the GPUs must save to count as helping."""
SHOWN_RATIO = 4
"""Sizes are listed up to this many times the plan's, or the most useful."""


def option(job: RlJob, placement: Placement, pair: Pairs) -> RlOption:
    hours = float(gpu_hours(pair.gpus[0], pair.days[0]))
    return {
        "placement": placement,
        "gpus": int(pair.gpus[0]),
        "rollout_gpus": int(pair.rollout_gpus[0]),
        "step_time_s": float(pair.step_s[0]),
        "days": float(pair.days[0]),
        "gpu_hours": hours,
        "cost_usd": job.hardware.cost_usd(hours),
    }


def placements(search: Search, gpus: int) -> list[RlOption]:
    best = ((each, search.curves[each].best_within(gpus)) for each in PLACEMENTS)
    return sorted((option(search.job, each, pair) for each, pair in best if pair), key=lambda each: each["days"])


def most_useful_gpus(search: Search) -> int | None:
    """None where nothing fits, or where the largest doubling that was tried still helps."""
    curve = search.curves[placement_of(search.job)]
    days = {count: pair.days[0] for count in search.counts if (pair := curve.best_within(count))}
    doubled = [count for count in days if 2 * count in days]
    helped = [count for count in doubled if days[2 * count] <= (1 - USEFUL_SAVING) * days[count]]
    return next((count for count in doubled if count > max(helped, default=0)), None)


def scaling(search: Search, gpus: int) -> list[RlOption]:
    most = SHOWN_RATIO * max(gpus, most_useful_gpus(search) or search.counts[-1])
    counts, options = [count for count in search.counts if count <= most], {}
    for placement, curve in search.curves.items():
        for pair in filter(None, map(curve.best_within, counts)):
            options[placement, pair.gpus[0]] = option(search.job, placement, pair)
    return list(options.values())
