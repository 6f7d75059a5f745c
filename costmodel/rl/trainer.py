"""The trainer's share of a step: scoring the answers, and the updates. Layouts come from training's own search."""

import math
from dataclasses import dataclass, fields, replace
from functools import reduce

import numpy as np

from costmodel.core.table import Column, rounded_up
from costmodel.core.units import Array
from costmodel.hardware.datasheet import MAX_GPUS
from costmodel.rl.job import RlJob
from costmodel.training.batch import OpenBatch
from costmodel.training.layouts import BatchedLayouts
from costmodel.training.memory import owned_params
from costmodel.training.pipeline import pipeline
from costmodel.training.search import PricedLayouts, at_counts, best_of, days_within, plans
from costmodel.training.space import Scope
from costmodel.training.step import forward_pass_s, training_step
from costmodel.training.workload import TrainingRun

SHARE_BITS = 5
"""A rank's sequences are rounded up to this many significant bits, so that micro-batches divide them."""


@dataclass(frozen=True)
class _PackedBatch(OpenBatch):
    """`usual` is the sequences that an update's samples fill. Every rank waits for the one that has most of them."""

    def at(self, dp: Array) -> Array:
        return dp * self.micro_batch * rounded_up(np.ceil(self.usual / dp / self.micro_batch), SHARE_BITS)


@dataclass(frozen=True)
class _Update(TrainingRun):
    """One step whatever its batch, since rounding the batch up adds no work that is wanted."""

    @property
    def steps(self) -> float:
        return 1.0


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
    trainer, pinned = job.trainer, job.trainer.spec.layout
    sequences = math.ceil(job.spec.tokens_per_step / job.spec.updates_per_step / trainer.seq_len)
    batch = _PackedBatch(sequences, pinned.micro_batch or 1, full_replica_gpus=1)
    return _AnyGpus(_Update(**vars(trainer.run_with(sequences))), batch, most_gpus)


def curve(job: RlJob, every_up_to: int, counts: list[int]) -> Trainers:
    """The plan on each number of GPUs that beats every smaller number, and beyond `every_up_to` on these counts."""
    beyond = at_counts([every_up_to, *counts])

    def wanted(found: PricedLayouts, gpus: Column) -> Array:
        return np.where(gpus <= every_up_to, days_within(found, gpus), beyond(found, gpus))

    return _with_scoring(job, plans(scope(job, max(every_up_to, *counts)), wanted))


def nearest(job: RlJob, gpus: int | None) -> Trainers:
    """For GPUs on which the curve has nothing, the layout that comes nearest to fitting. There may be none."""
    within = scope(job, gpus or MAX_GPUS)
    layouts = within.first_that_runs(largest=gpus is not None)
    return _with_scoring(job, best_of(within.run, layouts)[:1]) if layouts else Trainers.one()[:0]


def _with_scoring(job: RlJob, options: PricedLayouts) -> Trainers:
    if not options:
        return Trainers.one()[:0]
    workload = options.workload(job.trainer.run.workload)
    whole_step: BatchedLayouts = replace(options, global_batch=options.global_batch * job.spec.updates_per_step)
    memories = training_step(workload, options).memories
    state_bytes = reduce(np.maximum, (each.parts["weights"] + each.parts["optimizer"] for each in memories))
    params = reduce(
        np.maximum, (owned_params(workload, options, each, 3) for each in pipeline(workload, options).stages)
    )
    weight_bytes = params * workload.recipe.value_bytes
    figures = np.broadcast_arrays(forward_pass_s(whole_step.workload(workload), options), weight_bytes, state_bytes)
    return Trainers(*(getattr(options, column.name) for column in fields(PricedLayouts)), *figures)
