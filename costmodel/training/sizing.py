"""Settles the number of GPUs: the one given, the fewest that make a deadline, or the fastest within a budget."""

from bisect import bisect_left
from dataclasses import dataclass, field, replace

import numpy as np

from costmodel.core.errors import SpecError
from costmodel.core.table import Column
from costmodel.core.units import DAY_S, GIB, HOUR_S, Array
from costmodel.hardware.datasheet import MAX_GPUS
from costmodel.training import space
from costmodel.training.job import TrainingJob
from costmodel.training.layouts import describe
from costmodel.training.search import Priced, ranked, staircase, with_margin
from costmodel.training.spec import TrainingLayout

FRONTIER_POINTS = 24


@dataclass(frozen=True)
class Sizing:
    job: TrainingJob
    """With the batch that suits the GPUs found, where the spec leaves that open."""
    options: Priced
    """The chosen layout, then its alternatives."""
    stairs: Priced | None = None
    """Every number of GPUs worth having, where the number was searched."""
    warnings: list[str] = field(default_factory=list)


def gpu_hours(gpus: Array, days: Array) -> Array:
    return gpus * days * DAY_S / HOUR_S


def most_days(job: TrainingJob, gpus: Array) -> Array:
    """The longest that this many GPUs may take, under the deadline and the budget."""
    return np.minimum(job.spec.deadline_days or np.inf, _affordable_days(job, gpus))


def _affordable_days(job: TrainingJob, gpus: Array) -> Array:
    budget_usd, price = job.spec.budget_usd, job.hardware.usd_per_gpu_hour
    return budget_usd / (price * gpu_hours(gpus, 1)) if budget_usd and price else np.inf * gpus


def check_training(job: TrainingJob) -> None:
    """Raises the `SpecError` that `size` would, without pricing anything."""
    spec = job.spec
    job.device.units_for(spec.precision)
    if spec.budget_usd and job.hardware.usd_per_gpu_hour is None:
        raise SpecError.at("budget_usd", "This hardware has no listed price. Give hardware.usd_per_gpu_hour.")
    if spec.gpus and not _may_leave_gpus_unused(job, spec.gpus):
        space.on_gpus(job, spec.gpus)
    else:
        space.fewest_whole_nodes(job, spec.gpus or MAX_GPUS)


def size(job: TrainingJob) -> Sizing:
    return _on_given_gpus(job, job.spec.gpus) if job.spec.gpus else _for_target(job)


def _may_leave_gpus_unused(job: TrainingJob, gpus: int) -> bool:
    """True for a count with an odd factor that the batch lacks, which only an odd pipeline could take up."""
    odd_factor = gpus // (gpus & -gpus)
    free = not job.spec.layout.model_fields_set
    return free and gpus > job.hardware.gpus_per_node and job.global_batch % odd_factor != 0


def _ranked(job: TrainingJob, gpus: float) -> Priced:
    return ranked(job, int(gpus), float(most_days(job, gpus)))


def _on_given_gpus(job: TrainingJob, gpus: int) -> Sizing:
    if not _may_leave_gpus_unused(job, gpus):
        return Sizing(job, _ranked(job, gpus))
    fewer = staircase(job, most_gpus=gpus)[-1:]
    cause = f"A global batch of {job.global_batch:,} does not divide evenly over {gpus:,} GPUs"
    try:
        options = _ranked(job, gpus)
    except SpecError:
        used = int(fewer.gpus[0]) if len(fewer) else space.fewest_whole_nodes(job, gpus)
        advice = f"{cause}, so the plan uses {used:,}. Leave global_batch out to use them all."
        return Sizing(job, _ranked(job, used), warnings=[advice])
    faster = len(fewer) and fewer.gpus[0] < gpus and fewer.days[0] < options.days[0]
    return Sizing(job, options, warnings=[f"{cause}, and {fewer.gpus[0]:,.0f} would finish sooner."] if faster else [])


def _for_target(job: TrainingJob) -> Sizing:
    stairs = staircase(job)
    if not len(stairs):
        return Sizing(job, _ranked(job, space.fewest_whole_nodes(job, MAX_GPUS)), stairs)
    affordable = stairs.days <= _affordable_days(job, stairs.gpus)
    in_time = stairs.days <= (job.spec.deadline_days or np.inf)
    hours = gpu_hours(stairs.gpus, stairs.days)
    if (affordable & in_time).any():
        row = np.flatnonzero(affordable & in_time)[0 if job.spec.deadline_days else -1]
    elif in_time.any():
        row = np.argmin(np.where(in_time, hours, np.inf))
    else:
        row = np.flatnonzero(affordable)[-1] if affordable.any() else np.argmin(hours)
    spec = job.spec
    if in_time[row] and row and not (spec.global_batch or spec.budget_usd or spec.layout.model_fields_set):
        between = _between_stairs(job, int(stairs.gpus[row - 1]), int(stairs.gpus[row]))
        if between is not None:
            return Sizing(between, _ranked(between, between.spec.gpus or 1), stairs)
    return Sizing(job, ranked(job, int(stairs.gpus[row]), _limit_days(job, stairs[[row]])), stairs)


def _between_stairs(job: TrainingJob, too_few: int, enough: int) -> TrainingJob | None:
    """With the batch left open any number of nodes can be used, so bisect between two that the usual batch allows."""
    node = job.hardware.gpus_per_node
    jobs = [
        replace(job, spec=job.spec.model_copy(update={"gpus": gpus})) for gpus in range(too_few + node, enough, node)
    ]

    def in_time(trial: TrainingJob) -> bool:
        best = with_margin(trial, _ranked(trial, trial.spec.gpus or 1)[:1])
        return bool((best.days <= most_days(trial, best.gpus)).any())

    first = bisect_left(jobs, True, key=in_time)
    return jobs[first] if first < len(jobs) else None


def _limit_days(job: TrainingJob, stair: Priced) -> float:
    """A missed target leaves no slack to spend on a simpler layout."""
    return float(np.maximum(most_days(job, stair.gpus), stair.days)[0])


def frontier(stairs: Priced) -> Priced:
    """The sizes that no other beats on both days and cost, thinned to a readable number."""
    hours: Column = np.asarray(gpu_hours(stairs.gpus, stairs.days))
    efficient = stairs[hours <= np.minimum.accumulate(hours[::-1])[::-1]]
    return efficient[np.unique(np.linspace(0, len(efficient) - 1, min(FRONTIER_POINTS, len(efficient))).astype(int))]


def missed_target(job: TrainingJob, chosen: Priced) -> str | None:
    """What binds, if the chosen layout is late or over budget."""
    spec, gpus, days = job.spec, float(chosen.gpus[0]), float(chosen.days[0])
    late, dear = days > (spec.deadline_days or np.inf), days > _affordable_days(job, gpus)
    cost_usd = job.hardware.cost_usd(float(gpu_hours(gpus, days)))
    if late and spec.gpus:
        return f"{gpus:,.0f} GPUs take {days:,.3g} days, past the deadline. Leave gpus out to find how many make it."
    if late:
        within = " within the budget" if spec.budget_usd and not dear else ""
        return (
            f"The deadline binds: the nearest plan{within} takes {days:,.3g} days on {gpus:,.0f} GPUs. "
            f"A global batch above {job.global_batch:,} would keep more GPUs busy."
        )
    if dear:
        which = "this plan" if spec.gpus else "the cheapest plan in time" if spec.deadline_days else "the cheapest plan"
        return f"The budget binds: {which} costs ${cost_usd:,.0f}, against ${spec.budget_usd:,.0f}."
    return None


def what_would_fit(job: TrainingJob, gpus: int) -> Priced:
    """Another layout on the same GPUs, or else the fewest GPUs that hold the job. Empty if there is none."""
    free_spec = job.spec.model_copy(update={"layout": TrainingLayout(), "global_batch": job.global_batch})
    free = replace(job, spec=free_spec)
    try:
        other = ranked(free, gpus)[:1]
        return other if other.memory_bytes[0] <= job.device.memory_bytes else _fewest_that_fit(free)
    except SpecError:
        return Priced.one()[:0]


def _fewest_that_fit(job: TrainingJob) -> Priced:
    """Most jobs fit on few GPUs, and searching those alone is far quicker."""
    for most_gpus in (64, 1024):
        if len(stairs := staircase(job, most_gpus)):
            return stairs[:1]
    return staircase(job)[:1]


def out_of_memory(job: TrainingJob, chosen: Priced, remedy: Priced) -> str:
    need = f"It needs {chosen.memory_bytes[0] / GIB:,.1f} GiB on a GPU that has {job.device.memory_bytes / GIB:,.1f}."
    if not len(remedy):
        return f"{need} No layout was found that fits: shorten seq_len, or use GPUs with more memory."
    return f"{need} It fits on {remedy.gpus[0]:,.0f} GPUs with {describe(remedy.row(0))}."
