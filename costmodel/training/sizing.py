"""Settles the number of GPUs: the one given, the fewest that make a deadline, or the fastest within a budget."""

from bisect import bisect_left
from dataclasses import dataclass, field, replace

import numpy as np

from costmodel.core.errors import SpecError
from costmodel.core.pareto import pareto_front
from costmodel.core.units import DAY_S, HOUR_S, Array
from costmodel.hardware.datasheet import MAX_GPUS
from costmodel.training import space
from costmodel.training.job import TrainingJob
from costmodel.training.search import NO_LAYOUTS, PricedLayouts, best_layouts, scaling_curve, with_margin
from costmodel.training.workload import TrainingRun

FRONTIER_POINTS = 24
NEARBY_RATIO = 8
"""`sizes_around` looks at up to this many times more, and fewer, GPUs than the plan's."""
NEARBY_POINTS = 16


@dataclass(frozen=True)
class Sizing:
    run: TrainingRun
    """With the batch that suits the GPUs found, where the spec leaves that open."""
    options: PricedLayouts
    """The chosen layout, then its alternatives."""
    curve: PricedLayouts = NO_LAYOUTS
    """The scaling curve, where the number of GPUs was searched."""
    warnings: list[str] = field(default_factory=list)


def gpu_hours(gpus: Array, days: Array) -> Array:
    return gpus * days * DAY_S / HOUR_S


def _most_days(job: TrainingJob, gpus: Array) -> Array:
    """The longest that this many GPUs may take, under the deadline and the budget."""
    return np.minimum(job.spec.deadline_days or np.inf, _affordable_days(job, gpus))


def _affordable_days(job: TrainingJob, gpus: Array) -> Array:
    budget_usd, price = job.spec.budget_usd, job.hardware.usd_per_gpu_hour
    return budget_usd / (price * gpu_hours(gpus, 1)) if budget_usd and price else np.inf * gpus


def check_training(job: TrainingJob) -> None:
    """Raises the `SpecError` that `size` would, without pricing anything."""
    spec, workload = job.spec, job.run.workload
    workload.device.compute_format(spec.precision)
    if spec.budget_usd and job.hardware.usd_per_gpu_hour is None:
        raise SpecError.at("budget_usd", "This hardware has no listed price. Give hardware.usd_per_gpu_hour.")
    if spec.gpus and not _may_leave_gpus_unused(job.run, spec.gpus):
        space.on_gpus(workload, spec.layout, spec.gpus)
    else:
        space.fewest_whole_nodes(workload, spec.layout, spec.gpus or MAX_GPUS)


def size(job: TrainingJob) -> Sizing:
    return _on_given_gpus(job, job.spec.gpus) if job.spec.gpus else _for_target(job)


def _may_leave_gpus_unused(run: TrainingRun, gpus: int) -> bool:
    """True for a count with an odd factor that the batch lacks, which only an odd pipeline could take up."""
    odd_factor, workload = gpus // (gpus & -gpus), run.workload
    is_open = not run.pinned.model_fields_set
    return is_open and gpus > workload.nodes.gpus_per_node and workload.global_batch % odd_factor != 0


def _within_target(job: TrainingJob, run: TrainingRun, gpus: int) -> PricedLayouts:
    return best_layouts(run, gpus, float(_most_days(job, gpus)))


def _on_given_gpus(job: TrainingJob, gpus: int) -> Sizing:
    run = job.run
    if not _may_leave_gpus_unused(run, gpus):
        return Sizing(run, _within_target(job, run, gpus))
    fewer = scaling_curve(run, most_gpus=gpus)[-1:]
    cause = f"A global batch of {run.workload.global_batch:,} does not divide evenly over {gpus:,} GPUs"
    try:
        options = _within_target(job, run, gpus)
    except SpecError:
        used = int(fewer.gpus[0]) if len(fewer) else space.fewest_whole_nodes(run.workload, run.pinned, gpus)
        advice = f"{cause}, so the plan uses {used:,}. Leave global_batch out to use them all."
        return Sizing(run, _within_target(job, run, used), warnings=[advice])
    faster = len(fewer) and fewer.gpus[0] < gpus and fewer.days[0] < options.days[0]
    return Sizing(run, options, warnings=[f"{cause}, and {fewer.gpus[0]:,.0f} would finish sooner."] if faster else [])


def _for_target(job: TrainingJob) -> Sizing:
    spec, run = job.spec, job.run
    curve = scaling_curve(run)
    if not len(curve):
        return Sizing(run, _within_target(job, run, space.fewest_whole_nodes(run.workload, run.pinned, MAX_GPUS)))
    affordable = curve.days <= _affordable_days(job, curve.gpus)
    in_time = curve.days <= (spec.deadline_days or np.inf)
    hours = gpu_hours(curve.gpus, curve.days)
    if (affordable & in_time).any():
        row = np.flatnonzero(affordable & in_time)[0 if spec.deadline_days else -1]
    elif in_time.any():
        row = np.argmin(np.where(in_time, hours, np.inf))
    else:
        row = np.flatnonzero(affordable)[-1] if affordable.any() else np.argmin(hours)
    gpus = int(curve.gpus[row])
    batch_and_layout_are_open = not (spec.global_batch or spec.layout.model_fields_set)
    if in_time[row] and row and batch_and_layout_are_open and not spec.budget_usd:
        fewer = _fewest_in_time(job, too_few=int(curve.gpus[row - 1]), enough=gpus)
        if fewer is not None:
            return replace(fewer, curve=curve)
    # A missed target leaves no slack to spend on a simpler layout.
    return Sizing(run, best_layouts(run, gpus, float(max(_most_days(job, gpus), curve.days[row]))), curve)


def _fewest_in_time(job: TrainingJob, *, too_few: int, enough: int) -> Sizing | None:
    """Bisects between two points of the curve. With the batch left open, any number of nodes there can be used."""

    def on(gpus: int) -> Sizing:
        run = job.run_with(job.default_batch(gpus))
        return Sizing(run, _within_target(job, run, gpus))

    def in_time(gpus: int) -> bool:
        trial = on(gpus)
        return bool((with_margin(trial.run, trial.options[:1]).days <= _most_days(job, gpus)).any())

    counts = range(too_few + job.hardware.gpus_per_node, enough, job.hardware.gpus_per_node)
    first = bisect_left(counts, True, key=in_time)
    return on(counts[first]) if first < len(counts) else None


def frontier(curve: PricedLayouts) -> PricedLayouts:
    """The sizes that no other beats on both days and cost, fewest GPUs first, thinned to a readable number."""
    efficient = curve[pareto_front(curve.days, gpu_hours(curve.gpus, curve.days))[::-1]]
    return efficient[np.unique(np.linspace(0, len(efficient) - 1, min(FRONTIER_POINTS, len(efficient))).astype(int))]


def sizes_around(run: TrainingRun, gpus: int) -> PricedLayouts:
    """The scaling curve near this many GPUs, thinned to the cheapest size in each band."""
    curve = scaling_curve(run, most_gpus=min(NEARBY_RATIO * max(gpus, run.workload.nodes.gpus_per_node), MAX_GPUS))
    curve = curve[curve.gpus >= gpus / NEARBY_RATIO]
    if not len(curve):
        return curve
    hours = gpu_hours(curve.gpus, curve.days)
    bands = np.digitize(curve.gpus, np.geomspace(curve.gpus[0], curve.gpus[-1], NEARBY_POINTS))
    return curve[[np.argmin(np.where(bands == band, hours, np.inf)) for band in np.unique(bands)]]


def missed_target(job: TrainingJob, sized: Sizing) -> str | None:
    """Which of the deadline and the budget the chosen layout misses, in a sentence."""
    spec, gpus, days = job.spec, float(sized.options.gpus[0]), float(sized.options.days[0])
    late, over_budget = days > (spec.deadline_days or np.inf), days > _affordable_days(job, gpus)
    cost_usd = job.hardware.cost_usd(float(gpu_hours(gpus, days)))
    if late and spec.gpus:
        return f"{gpus:,.0f} GPUs take {days:,.3g} days, past the deadline. Leave gpus out to find how many make it."
    if late:
        within = " within the budget" if spec.budget_usd and not over_budget else ""
        return (
            f"The deadline binds: the nearest plan{within} takes {days:,.3g} days on {gpus:,.0f} GPUs. "
            f"A global batch above {sized.run.workload.global_batch:,} would keep more GPUs busy."
        )
    if over_budget:
        which = "this plan" if spec.gpus else "the cheapest plan in time" if spec.deadline_days else "the cheapest plan"
        return f"The budget binds: {which} costs ${cost_usd:,.0f}, against ${spec.budget_usd:,.0f}."
    return None
