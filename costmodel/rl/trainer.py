"""The trainer's share of a step: scoring the answers, and the updates. Layouts come from training's own search."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import cast

import numpy as np

from costmodel.core.table import Column
from costmodel.core.units import Array
from costmodel.hardware.datasheet import MAX_GPUS
from costmodel.rl.job import RlJob
from costmodel.training.batch import OpenBatch
from costmodel.training.layouts import BatchedLayouts
from costmodel.training.memory import owned_params
from costmodel.training.pipeline import pipeline
from costmodel.training.search import PricedLayouts, at_counts, best_layouts, best_of, days_within, plans
from costmodel.training.space import Scope
from costmodel.training.step import forward_pass_s, training_step
from costmodel.training.workload import TrainingRun


@dataclass(frozen=True)
class _Update(TrainingRun):
    """A batch that was rounded down takes longer in proportion. One that was padded saves nothing."""

    @property
    def steps(self) -> float:
        return cast(float, np.maximum(super().steps, 1))


@dataclass(frozen=True)
class _AnyGpus(Scope):
    @property
    def keeps_its_gpus(self) -> bool:
        return False


@dataclass(frozen=True)
class Trainers(PricedLayouts):
    """`step_s` is one update. Times are the training model's own, before what an RL loop adds."""

    scoring_s: Column
    """A forward pass over all of a step's samples."""
    weight_bytes: Column
    state_bytes: Column
    """On the fullest GPU: a copy of its trained weights, and its weights with the optimizer's states."""


def scope(job: RlJob, most_gpus: int = MAX_GPUS) -> Scope:
    run = job.trainer.run
    batch = OpenBatch(job.update.global_batch, run.pinned.micro_batch or 1, full_replica_gpus=1)
    return _AnyGpus(
        _Update(job.update, round(job.update.tokens_per_step), run.reliability, run.pinned), batch, most_gpus
    )


def curve(job: RlJob, every_up_to: int, counts: list[int]) -> Trainers:
    """The plan on each number of GPUs that beats every smaller number, and beyond `every_up_to` on these counts."""
    beyond = at_counts([every_up_to, *counts])

    def wanted(found: PricedLayouts, gpus: Column) -> Array:
        return np.where(gpus <= every_up_to, days_within(found, gpus), beyond(found, gpus))

    within = scope(job, max(every_up_to, *counts))
    options = _priced(job, plans(within, wanted))
    return options[options.memory_bytes <= job.update.device.memory_bytes]


def nearest(job: RlJob, gpus: int | None) -> Trainers:
    """For GPUs on which the curve has nothing, the layout that comes nearest to fitting. There may be none."""
    within = scope(job, gpus or MAX_GPUS)
    layouts = within.first_that_runs(largest=gpus is not None)
    return _priced(job, best_of(within.run, layouts)[:1]) if layouts else Trainers.one()[:0]


def on_one_gpu(job: RlJob) -> Trainers:
    """With an open layout there is always one, though it may break a rule of the stack."""
    run = scope(job).run
    return _priced(job, best_layouts(run, 1)[:1])


def with_all_samples(job: RlJob, options: BatchedLayouts) -> BatchedLayouts:
    """The search gives each rank whole sequences. Really samples are shared by tokens, so the last is part full."""
    return replace(options, global_batch=np.maximum(options.global_batch, job.update.global_batch))


def _priced(job: RlJob, options: PricedLayouts) -> Trainers:
    if not options:
        return Trainers.one()[:0]
    batched = with_all_samples(job, options)
    workload, whole_step = batched.workload(job.update), batched.global_batch * job.spec.updates_per_step
    step, stages = training_step(workload, options), pipeline(workload, options).stages
    params = reduce(np.maximum, (owned_params(workload, options, stage, 3) for stage in stages))
    figures = {
        "step_s": step.time_s,
        "memory_bytes": step.memory_bytes,
        "scoring_s": forward_pass_s(replace(options, global_batch=whole_step).workload(workload), options),
        "weight_bytes": params * workload.recipe.value_bytes,
        "state_bytes": reduce(np.maximum, (each.parts["weights"] + each.parts["optimizer"] for each in step.memories)),
    }
    return Trainers(**vars(options) | {name: np.broadcast_to(each, len(options)) for name, each in figures.items()})
