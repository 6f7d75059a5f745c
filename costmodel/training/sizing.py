"""Settles the number of GPUs: the best of those given, the fewest that make a deadline, or the fastest in a budget."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from costmodel.core import wording
from costmodel.core.errors import SpecError
from costmodel.core.pareto import pareto_front
from costmodel.core.table import Column
from costmodel.core.units import DAY_S, HOUR_S, Array
from costmodel.hardware.datasheet import MAX_GPUS
from costmodel.training import space
from costmodel.training.job import TrainingJob
from costmodel.training.layouts import BatchedLayouts
from costmodel.training.reliability import trained_params
from costmodel.training.search import (
    AS_FAST,
    NO_LAYOUTS,
    PricedLayouts,
    at_counts,
    best_of,
    plans,
    that_fit,
)
from costmodel.training.workload import TrainingRun

FRONTIER_POINTS = 24
NEARBY_RATIO = 8
"""`sizes_around` looks at up to this many times more, and fewer, GPUs than the plan's."""
SLOWEST_END = 1.5
"""Every size is tried from the deadline down to this many times faster, to find one that makes it at its slow end."""


@dataclass(frozen=True)
class Sizing:
    run: TrainingRun
    """With the batch that suits the GPUs found, where the spec leaves that open."""
    options: PricedLayouts
    """The chosen layout, then its alternatives."""
    curve: PricedLayouts = NO_LAYOUTS
    """Where the number of GPUs was searched, the plans on 1, 2, 4, 8... nodes and on all those near the target."""
    warnings: list[str] = field(default_factory=list)


def gpu_hours(gpus: Array, days: Array) -> Array:
    return gpus * days * DAY_S / HOUR_S


def _affordable_hours(job: TrainingJob) -> float:
    budget_usd, price = job.spec.budget_usd, job.hardware.usd_per_gpu_hour
    return budget_usd / price if budget_usd and price else np.inf


def in_whole_nodes(job: TrainingJob, gpus: Column) -> Column:
    return np.ceil(gpus / job.hardware.gpus_per_node) * job.hardware.gpus_per_node


def check_training(job: TrainingJob) -> None:
    """Raises the `SpecError` that `size` would, without pricing anything."""
    spec = job.spec
    job.run.workload.device.compute_format(spec.precision)
    if spec.budget_usd and job.hardware.usd_per_gpu_hour is None:
        raise SpecError.at("budget_usd", "This hardware has no listed price. Give hardware.usd_per_gpu_hour.")
    if not trained_params(job.run.workload):
        raise SpecError.at("lora_targets", "This model has no such layers. Give all.")
    _can_run(job)


def _can_run(job: TrainingJob) -> BatchedLayouts:
    """Layouts that can run, fitting or not: on as many of the spec's GPUs as may be, or else on the fewest nodes."""
    scope, gpus, node = job.scope, job.spec.gpus, job.hardware.gpus_per_node
    if gpus is None:
        _refuse_a_layout_that_never_runs(job)
        whole = replace(scope, whole_nodes_only=True)
        for each in (replace(whole, most_gpus=node), whole, scope):  # the first is much the quickest to try
            if fewest := each.first_that_runs(largest=False):
                return fewest
        advice = f"No whole number of {node}-GPU nodes divides this batch. Give a rounder number."
        raise SpecError.at("global_batch", advice)
    try:
        return space.on_gpus(job.run.workload, job.spec.layout, gpus)
    except SpecError:
        may_use_fewer = not scope.keeps_its_gpus and gpus % space.least_replica_gpus(job.spec.layout) == 0
        if not may_use_fewer or not (most := scope.first_that_runs(largest=True)):
            raise
        return most


def _refuse_a_layout_that_never_runs(job: TrainingJob) -> None:
    """Tries the spec's fields on GPUs and a batch that suit them."""
    layout = job.spec.layout
    if layout.model_fields_set:
        ranks = (layout.ep or 1) * (layout.zero_group or 1)
        gpus = (layout.tp or 1) * (layout.pp or 2) * (layout.cp or 1) * ranks
        space.on_gpus(job.run_with(2 * ranks * (layout.micro_batch or 1)).workload, layout, gpus)


def size(job: TrainingJob) -> Sizing:
    """A target gives the very plan that asking for its nodes by `gpus` does, since both are read off one curve."""
    scope, gpus = job.scope, job.spec.gpus
    if gpus is None:
        curve = _for_whole_nodes(job, plans(scope, partial(_wanted_for_target, job)))
        chosen = _nearest_to_target(job, curve)
        return replace(_with_alternatives(job, chosen) if chosen else _best_of(job, _can_run(job)), curve=curve)
    if scope.keeps_its_gpus:
        return _best_of(job, (scope.open_batch and scope.on_gpus(gpus)) or _can_run(job))
    if chosen := plans(scope, at_counts([gpus]))[-1:]:
        return _with_alternatives(job, chosen)
    return _best_of(job, scope.first_that_runs(largest=True) or _can_run(job))


def _with_alternatives(job: TrainingJob, chosen: PricedLayouts) -> Sizing:
    layouts = job.scope.on_gpus(int(chosen.gpus[0]))
    return _best_of(job, layouts[layouts.global_batch == chosen.global_batch], chosen)


def _best_of(job: TrainingJob, layouts: BatchedLayouts, chosen: PricedLayouts = NO_LAYOUTS) -> Sizing:
    options = best_of(job.run, layouts, chosen)
    run = job.run_with(int(options.global_batch[0]))
    alike = options[options.global_batch == options.global_batch[0]]
    return Sizing(run, alike, warnings=_unused_gpus(job, options) + _large_batch(job, run))


def _unused_gpus(job: TrainingJob, options: PricedLayouts) -> list[str]:
    spec, used, node = job.spec, int(options.gpus[0]), job.hardware.gpus_per_node
    given = spec.gpus or int(in_whole_nodes(job, options.gpus)[0])
    if used == given:
        return []
    odd_factor = given // (given & -given)
    causes = [
        (given % node and given > space.FEW_NODES * node, f"They are not whole nodes of {node}."),
        (
            spec.global_batch and spec.global_batch % odd_factor,
            f"A global_batch of {options.global_batch[0]:,.0f} does not divide evenly over them.",
        ),
        (
            not spec.global_batch and options.global_batch[0] >= job.open_batch.most_ranks,
            "The search grows the batch no further. Give a global_batch to use more.",
        ),
    ]
    found = "no faster layout" if that_fit(job.run, options) else "no layout"
    plan = f"The plan uses {used:,} of the {given:,} GPUs: the search found {found} on more of them."
    return [" ".join([plan, *(cause for applies, cause in causes if applies)])]


def _large_batch(job: TrainingJob, run: TrainingRun) -> list[str]:
    batch, usual = run.workload.global_batch, job.open_batch.usual
    if job.spec.global_batch or batch < 2 * usual:
        return []
    return [
        f"To keep these GPUs busy a step takes {batch:,} {run.workload.batch_unit}, "
        f"where about {usual:,} is usual for so many tokens. "
        "The model may learn less from each token. Give global_batch to choose."
    ]


def _for_whole_nodes(job: TrainingJob, curve: PricedLayouts) -> PricedLayouts:
    """The plans that asking for a whole number of nodes gives: of those that take the same nodes, the fastest."""
    return curve[np.diff(in_whole_nodes(job, curve.gpus), append=np.inf) > 0]


def _doublings(gpus: int) -> list[int]:
    return [gpus << power for power in range((MAX_GPUS // gpus).bit_length())]


def _wanted_for_target(job: TrainingJob, found: PricedLayouts, gpus: Column) -> Array:
    """The days that could bear on `_nearest_to_target`, on the slow end, or on the frontier."""
    deadline_days, budget_hours = job.spec.deadline_days or 0.0, _affordable_hours(job)
    # Asking for the nodes of a layout that was found gives a plan that is at worst this slow and this dear.
    nodes_gpus, days = in_whole_nodes(job, found.gpus), AS_FAST * found.days
    hours, in_time = np.asarray(gpu_hours(nodes_gpus, days)), days <= deadline_days
    rounded = in_whole_nodes(job, gpus)

    def within(most_hours: float) -> Array:
        """Where a node is partly used, all its plans are needed to tell which is the fastest."""
        return most_hours / gpu_hours(rounded - job.hardware.gpus_per_node + 1, 1)

    enough_gpus = nodes_gpus[(SLOWEST_END * days <= deadline_days) & (hours <= budget_hours)].min(initial=np.inf)
    spend_hours = max(budget_hours, hours[in_time].min(initial=np.inf))
    wanted: Array = np.where(rounded <= enough_gpus, np.minimum(deadline_days, within(spend_hours)), 0)
    if not in_time.any():
        spend_hours = max(budget_hours, hours.min(initial=np.inf))
        wanted = np.maximum(wanted, np.minimum(days[hours <= budget_hours].min(initial=np.inf), within(spend_hours)))
    return np.maximum(wanted, at_counts([*_doublings(job.hardware.gpus_per_node), MAX_GPUS])(found, gpus))


def _nearest_to_target(job: TrainingJob, curve: PricedLayouts) -> PricedLayouts:
    if not curve:
        return curve
    hours = np.asarray(gpu_hours(curve.gpus, curve.days))
    affordable, in_time = hours <= _affordable_hours(job), curve.days <= (job.spec.deadline_days or np.inf)
    if (affordable & in_time).any():
        return curve[[np.flatnonzero(affordable & in_time)[0 if job.spec.deadline_days else -1]]]
    if in_time.any():
        return curve[[np.argmin(np.where(in_time, hours, np.inf))]]
    return curve[[np.flatnonzero(affordable)[-1] if affordable.any() else np.argmin(hours)]]


def frontier(curve: PricedLayouts) -> PricedLayouts:
    """The sizes that no other beats on both days and cost, fewest GPUs first, thinned to a readable number."""
    efficient = curve[pareto_front(curve.days, gpu_hours(curve.gpus, curve.days))[::-1]]
    if len(efficient) <= FRONTIER_POINTS:
        return efficient
    spread = np.geomspace(efficient.gpus[0], efficient.gpus[-1], FRONTIER_POINTS)
    return efficient[np.unique(np.abs(efficient.gpus - spread[:, None]).argmin(axis=1))]


def sizes_around(job: TrainingJob, gpus: int) -> PricedLayouts:
    """The plans that the spec gives on 1, 2, 3, 4, 6, 8, 12... nodes, near this many GPUs."""
    node = job.hardware.gpus_per_node
    most_gpus = min(NEARBY_RATIO * max(gpus, node), MAX_GPUS)
    counts = [each for each in (*_doublings(node), *_doublings(3 * node)) if gpus / NEARBY_RATIO <= each <= most_gpus]
    curve = plans(replace(job.scope, most_gpus=most_gpus), at_counts(counts))
    rows = np.searchsorted(curve.gpus, counts, side="right") - 1
    return curve[np.unique(rows[rows >= 0])]


def days_by_nodes(job: TrainingJob, most_gpus: int) -> dict[int, float]:
    """The days on each whole number of nodes that beats every smaller number, by its GPUs."""
    scope = replace(job.scope, most_gpus=most_gpus - most_gpus % job.hardware.gpus_per_node)
    curve = _for_whole_nodes(job, plans(scope))
    return dict(zip(in_whole_nodes(job, curve.gpus).astype(int).tolist(), curve.days.tolist(), strict=True))


def missed_target(job: TrainingJob, sized: Sizing) -> str | None:
    """Which of the deadline and the budget the chosen layout misses, in a sentence."""
    spec, gpus, days = job.spec, float(sized.options.gpus[0]), float(sized.options.days[0])
    late, over_budget = days > (spec.deadline_days or np.inf), gpu_hours(gpus, days) > _affordable_hours(job)
    cost_usd = job.hardware.cost_usd(float(gpu_hours(gpus, days)))
    if late and spec.gpus:
        return (
            f"{gpus:,.0f} GPUs take {wording.days(days)}, past the deadline. Leave gpus out to find how many make it."
        )
    if late:
        within = " within the budget" if spec.budget_usd and not over_budget else ""
        return (
            f"The deadline binds: the nearest plan{within} takes {wording.days(days)} on {gpus:,.0f} GPUs. "
            f"A global batch above {sized.run.workload.global_batch:,} would keep more GPUs busy."
        )
    if over_budget:
        which = "this plan" if spec.gpus else "the cheapest plan in time" if spec.deadline_days else "the cheapest plan"
        return f"The budget binds: {which} costs ${cost_usd:,.0f}, against ${spec.budget_usd:,.0f}."
    return None
