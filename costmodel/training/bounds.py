"""Lower bounds on a step's time and memory. They take a few multiplications a layout, and so let the search skip most."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from costmodel.core.table import Column, Table
from costmodel.core.units import Array
from costmodel.training.layouts import FULL, NONE, BatchedLayouts, Layouts
from costmodel.training.memory import in_flight, micro_batches, sharded, stage_memory
from costmodel.training.pipeline import Stage, pipeline
from costmodel.training.step import bubble_s
from costmodel.training.layer_costs import Cost
from costmodel.training.workload import Workload

FIRST_STAGE = Stage(position=0.0, block_count=0.0, blocks=Cost(), embedding_and_head=Cost(), has_head=0.0)


@dataclass(frozen=True)
class ReplicaCosts(Table):
    """What tp, pp, cp, ep and the micro-batch decide, whatever the rest of the layout is."""

    mean_stage_s: Column
    """For one micro-batch, as are the next two."""
    slowest_stage_s: Column
    mean_forward_s: Column
    weight_bytes: Column
    """On a GPU of the first stage before ZeRO shards them, as are the next two."""
    gradient_bytes: Column
    optimizer_bytes: Column
    activation_bytes: Column
    """For each micro-batch that the first stage holds, with no recomputation."""


def replica_costs(workload: Workload, replicas: Layouts) -> ReplicaCosts:
    """The data-parallel size decides only whether wide experts are split, so it takes the least of both ways."""
    one = np.ones(len(replicas))
    plain = replace(replicas, vpp=one, dp=one, zero_group=one, zero_stage=0 * one, recompute=NONE * one)
    workload, split = replace(workload, global_batch=2**20), replace(plain, dp=plain.ep)
    costs = _costs(workload, plain)
    if (plain.expert_tp(workload.model) == split.expert_tp(workload.model)).all():
        return costs
    return ReplicaCosts(*map(np.minimum, vars(costs).values(), vars(_costs(workload, split)).values()))


def _costs(workload: Workload, layouts: Layouts) -> ReplicaCosts:
    stages = pipeline(workload, layouts)
    memory = stage_memory(workload, layouts, stages.stages[0], stages.largest_block)
    # Offloaded activations do not grow with the micro-batches held.
    grows = "activations" not in workload.recipe.offload
    columns = np.broadcast_arrays(
        stages.total.total_s / layouts.pp,
        reduce(np.maximum, (stage.total_s for stage in stages.stages)),
        stages.total.blocks.forward_s / layouts.pp,
        *(memory.parts[name] for name in ("weights", "gradients", "optimizer")),
        grows * memory.parts["activations"] / memory.batches_held,
    )
    return ReplicaCosts(*columns)


def least_step_s(workload: Workload, layouts: BatchedLayouts, costs: ReplicaCosts) -> Array:
    """The pipeline's own work and bubble. It also holds for fewer chunks, more recomputation and any ZeRO stage."""
    count = micro_batches(layouts.workload(workload), layouts)
    repeated_s = np.where(layouts.recompute == FULL, costs.mean_forward_s, 0)
    idle_s = bubble_s(layouts, count, costs.mean_stage_s, costs.slowest_stage_s)
    return count * (costs.mean_stage_s + repeated_s) + idle_s


def least_memory_bytes(workload: Workload, layouts: BatchedLayouts, costs: ReplicaCosts) -> Array:
    """The first stage's states, and its activations if none are recomputed. It also holds for less sharding."""
    workload, states = layouts.workload(workload), costs.optimizer_bytes
    optimizer_bytes = np.minimum(sharded(workload, layouts, states, 0, 1), sharded(workload, layouts, 0, states, 1))
    weight_bytes = np.where(layouts.zero_stage < 3, costs.weight_bytes, 0)
    # With one micro-batch, gradients may take the place of activations.
    accumulated = (layouts.zero_stage < 2) & (micro_batches(workload, layouts) > 1)
    held = np.where(layouts.recompute == NONE, in_flight(workload, layouts, FIRST_STAGE), 0)
    return weight_bytes + accumulated * costs.gradient_bytes + optimizer_bytes + held * costs.activation_bytes
