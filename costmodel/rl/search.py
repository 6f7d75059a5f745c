"""Pairs the trainer's layouts with the engine's, to find the best on each number of GPUs and in each placement.

Each role's options are found once and do not depend on the GPUs given, so more GPUs are never slower.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from costmodel.core.constants import Constants
from costmodel.core.errors import SpecError
from costmodel.core.pareto import pareto_front
from costmodel.core.table import Column, Table
from costmodel.core.units import DAY_S, GIB, Array
from costmodel.hardware.datasheet import MAX_GPUS
from costmodel.inference.workload import Workload as ServingWorkload
from costmodel.rl import rollout, trainer
from costmodel.rl.job import RlJob, errors_of
from costmodel.rl.rollout import Rollouts
from costmodel.rl.step import host_bytes, phases_s
from costmodel.rl.trainer import Trainers
from costmodel.training.reliability import interruptions
from costmodel.training.sizing import check_training
from costmodel.training.space import least_replica_gpus
from costmodel.training.spec import Reliability
from costmodel.training.workload import TrainingRun
from costmodel.training.workload import Workload as TrainingWorkload

Placement = Literal["colocated", "separate"]
PLACEMENTS: tuple[Placement, ...] = ("colocated", "separate")
GPUS_PER_SAMPLE, LEAST_REACH_GPUS = 4, 2048
"""Beyond the GPUs given, sizes are tried up to the larger of these two."""
NEAR_THE_SOONEST = 1.1


@dataclass(frozen=True)
class Pairs(Table):
    """One row for each way to run: a row of the trainer's curve, and one of the engine's."""

    trainer_row: Column
    rollout_row: Column
    rollout_gpus: Column
    gpus: Column
    step_s: Column
    days: Column

    def best_within(self, gpus: float) -> "Pairs":
        """Of a curve. It may have nothing on so few."""
        return self[self.gpus <= gpus][-1:]


@dataclass(frozen=True)
class Chosen:
    """One row of each. The job is the one that was priced, which leaves open a trainer's layout that cannot run."""

    job: RlJob
    placement: Placement
    pair: Pairs
    trainer: Trainers
    rollout: Rollouts

    @property
    def is_colocated(self) -> bool:
        return self.placement == "colocated"

    @cached_property
    def engine(self) -> ServingWorkload:
        return rollout.engine_workload(self.job, colocated=self.is_colocated)

    @cached_property
    def update(self) -> TrainingWorkload:
        return replace(self.job.update, global_batch=int(self.trainer.global_batch[0]))

    def phases_s(self, constants: Constants) -> dict[str, Array]:
        return phases_s(self.job, self.trainer, self.rollout, self.pair.gpus, constants, colocated=self.is_colocated)


def placement_of(job: RlJob) -> Placement:
    return "separate" if job.spec.rollout.gpus else "colocated"


def given_pool(job: RlJob) -> int | None:
    return pool if isinstance(pool := job.spec.rollout.gpus, int) else None


def whole_job(job: RlJob) -> TrainingRun:
    """For its failures and spares, which are those of training."""
    return replace(job.trainer.run, tokens=job.spec.steps * job.spec.tokens_per_step, reliability=Reliability())


def work_s(job: RlJob, phases: dict[str, Array]) -> Array:
    """The first rollout has nothing to run beside."""
    return job.spec.steps * sum(phases.values()) - phases.get("overlap", 0)


def in_whole_nodes(job: RlJob, gpus: Array) -> Column:
    """What is more than one node takes whole ones."""
    node = job.hardware.gpus_per_node
    return np.where(gpus <= node, gpus, np.ceil(gpus / node) * node)


def pairs(job: RlJob, trainers: Trainers, rollouts: Rollouts, placement: Placement, pool: int | None) -> Pairs:
    """Every pair that no other beats on both GPUs and days. `pool` is the rollout's GPUs, where they are not open."""
    rows, colocated = trainers[:, np.newaxis], placement == "colocated"
    rollout_gpus: Array = rollouts.gpus
    if colocated:
        gpus = np.maximum(rows.gpus, rollout_gpus)
    elif pool:
        gpus, rollout_gpus = rows.gpus + np.full(len(rollouts), pool), pool
    else:
        rollout_gpus = in_whole_nodes(job, rollouts.gpus)
        gpus = in_whole_nodes(job, rows.gpus) + rollout_gpus
    phases = phases_s(job, rows, rollouts, gpus, job.constants, colocated=colocated)
    busy_s = work_s(job, phases)
    days = busy_s / interruptions(whole_job(job), gpus, busy_s).goodput / DAY_S
    columns = np.broadcast_arrays(*np.indices(gpus.shape), rollout_gpus, gpus, sum(phases.values()), days)
    table = Pairs(*(column.ravel() for column in columns))
    return table[pareto_front(table.gpus, table.days)]


@dataclass(frozen=True)
class Search:
    job: RlJob
    every_up_to: int
    """The GPUs up to which every number is tried. Beyond them, only `counts` are."""
    rollouts: dict[Placement, Rollouts]

    @classmethod
    def of(cls, job: RlJob, every_up_to: int) -> "Search":
        engines = {each: rollout.engine_workload(job, colocated=each == "colocated") for each in PLACEMENTS}
        return cls(job, every_up_to, {each: rollout.curve(job, engine) for each, engine in engines.items()})

    @cached_property
    def counts(self) -> list[int]:
        """1, 2, 4... GPUs within a node, and then 1, 2, 3, 4, 6, 8, 12... nodes."""
        job, node = self.job, self.job.hardware.gpus_per_node
        most = min(max(GPUS_PER_SAMPLE * job.spec.samples_per_step, LEAST_REACH_GPUS, 2 * self.every_up_to), MAX_GPUS)
        sizes = (factor * node << power for factor in (1, 3) for power in range(most.bit_length()))
        return sorted({*(2**power for power in range(node.bit_length())), *(min(size, most) for size in sizes)})

    @cached_property
    def trainers(self) -> Trainers:
        return trainer.curve(self.job, self.every_up_to, self.counts)

    def _options(self, placement: Placement, pool: int | None) -> tuple[Trainers, Rollouts]:
        needs_bytes = host_bytes(self.job, self.trainers, colocated=placement == "colocated")
        trainers = self.trainers[np.asarray(needs_bytes <= (self.job.hardware.host_memory_gib or np.inf) * GIB)]
        rollouts = self.rollouts[placement]
        return trainers, rollouts[rollouts.gpus <= pool][-1:] if pool else rollouts

    def curve(self, placement: Placement, pool: int | None = None) -> Pairs:
        """The best that fits on each number of GPUs that beats every smaller number, fewest first."""
        found = pairs(self.job, *self._options(placement, pool), placement, pool)
        return found[found.gpus <= self.counts[-1]]

    @cached_property
    def curves(self) -> dict[Placement, Pairs]:
        """With the split open."""
        return {each: self.curve(each) for each in PLACEMENTS}

    @cached_property
    def own_curve(self) -> Pairs:
        pool = given_pool(self.job)
        return self.curve("separate", pool) if pool else self.curves[placement_of(self.job)]

    def chosen(self, pair: Pairs) -> Chosen:
        """For a row of `own_curve`."""
        trainers, rollouts = self._options(placement_of(self.job), given_pool(self.job))
        rows = trainers[pair.trainer_row.astype(int)], rollouts[pair.rollout_row.astype(int)]
        return Chosen(self.job, placement_of(self.job), pair, *rows)


def pool_gpus(job: RlJob, gpus: int | None) -> tuple[int | None, int | None]:
    """The most that the trainer and the engines may have. An open split is taken as even."""
    if placement_of(job) == "colocated" or gpus is None:
        return gpus, given_pool(job) or gpus
    pool = given_pool(job) or gpus // 2
    return gpus - pool, pool


def check(job: RlJob) -> None:
    """Raises the `SpecError` that a search would, without pricing anything."""
    trainer_gpus, rollout_gpus = pool_gpus(job, job.spec.gpus)
    if job.spec.rollout.gpus == "auto":
        trainer_gpus = rollout_gpus = job.spec.gpus and job.spec.gpus - 1
    with errors_of("trainer"):
        check_training(job.trainer)
    if trainer_gpus and (least := least_replica_gpus(job.spec.trainer.layout)) > trainer_gpus:
        advice = f"tp × pp × cp is {least:,}, and the trainer has {trainer_gpus:,} GPUs. Change one of them."
        raise SpecError.at("trainer.layout", advice)
    with errors_of("rollout"):
        job.sampler.workload.device.compute_format(job.sampler.precisions.compute)
    rollout.engine_layouts(job, job.sampler.workload, rollout_gpus)


def choose(job: RlJob) -> tuple[Search, Chosen]:
    """A deadline gives the very plan that asking for its GPUs does."""
    search = Search.of(job, 0)
    gpus = job.spec.gpus or _gpus_for_deadline(search)
    search = replace(search, every_up_to=gpus or 0)
    pair = search.own_curve.best_within(gpus or 0)
    return search, search.chosen(pair) if pair else _nearest(job, gpus)


def _gpus_for_deadline(search: Search) -> int | None:
    """The fewest that make it or, where none do, that come within a tenth of the soonest. None if nothing fits."""
    job, coarse = search.job, search.own_curve
    if not coarse:
        return None
    goal_days = job.spec.deadline_days or 0.0
    if coarse.days[-1] > goal_days:
        goal_days = NEAR_THE_SOONEST * coarse.days[-1]
    search = replace(search, every_up_to=int(coarse.gpus[coarse.days <= goal_days][0]))
    fine = search.own_curve
    fewest = fine.gpus[fine.days <= goal_days].min(initial=search.every_up_to)
    return int(in_whole_nodes(job, fewest))


def days_by_nodes(job: RlJob, most_gpus: int) -> dict[int, float]:
    """The days on each whole number of nodes that beats every smaller number, by its GPUs."""
    curve, node = Search.of(job, most_gpus).own_curve, job.hardware.gpus_per_node
    gpus = (np.ceil(curve.gpus / node) * node).astype(int)
    return {count: days for count, days in zip(gpus.tolist(), curve.days.tolist(), strict=True) if count <= most_gpus}


def _nearest(job: RlJob, gpus: int | None) -> Chosen:
    """Where nothing fits, each role's layout that comes nearest, so that the result still has figures."""
    placement, (trainer_gpus, rollout_gpus) = placement_of(job), pool_gpus(job, gpus)
    workload = rollout.engine_workload(job, colocated=placement == "colocated")
    least_gpus = int(rollout.engine_layouts(job, workload).gpus.min())
    if gpus and rollout_gpus and rollout_gpus < least_gpus:
        trainer_gpus, rollout_gpus = gpus - least_gpus, least_gpus
    for names in ((), ("ep",), job.spec.trainer.layout.model_fields_set):
        job = job.with_open_trainer_layout(*names)
        if trainers := trainer.nearest(job, trainer_gpus):
            break
    trainers = trainers or trainer.on_one_gpu(job)
    rollouts = rollout.nearest(job, workload, rollout_gpus)
    return Chosen(
        job, placement, pairs(job, trainers, rollouts, placement, rollout_gpus or least_gpus), trainers, rollouts
    )
