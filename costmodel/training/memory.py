"""Peak memory on one GPU of a stage, by part."""

from dataclasses import dataclass

import numpy as np

from costmodel.core.formats import BYTES_PER_VALUE, is_narrow
from costmodel.core.units import GIB, Array
from costmodel.training.job import TrainingJob
from costmodel.training.layouts import FULL, NONE, SELECTIVE, Layouts
from costmodel.training.passes import Cost
from costmodel.training.stages import Stage

USABLE_SHARE = 0.95
"""The search keeps the rest of the device free, as a margin on top of the predicted peak."""
SELECTIVE_FILL = 0.94  # just inside the margin
MIXED_ADAM_BYTES = 12  # an fp32 master weight and two moments


@dataclass(frozen=True)
class StageMemory:
    parts: dict[str, Array]
    redone_share: Array
    """The share of the stage's blocks whose forward pass is run again."""

    @property
    def total_bytes(self) -> Array:
        return sum(self.parts.values())


def micro_batches(job: TrainingJob, layouts: Layouts) -> Array:
    return job.global_batch / (layouts.dp * layouts.micro_batch)


def residual_bytes(job: TrainingJob, layouts: Layouts) -> Array:
    """One micro-batch's input to a block, on one GPU."""
    tokens = layouts.micro_batch * job.seq_len / layouts.cp * layouts.split(job.model).residual_share
    return tokens * job.model.hidden * BYTES_PER_VALUE[job.precisions.plain]


def sharing_ranks(job: TrainingJob, layouts: Layouts, data_ranks: Array) -> tuple[Array, Array]:
    """Among `data_ranks` ranks, how many GPUs hold the same dense weights, and how many the same experts."""
    gpus = layouts.tp * layouts.cp * data_ranks
    return gpus / layouts.tp, np.maximum(gpus / (layouts.ep * layouts.expert_tp(job.model)), 1)


def owned_params(job: TrainingJob, layouts: Layouts, stage: Stage, from_zero_stage: int) -> Array:
    """ZeRO shards optimizer states from stage 1, gradients from stage 2 and weights from stage 3."""
    dense_ranks, expert_ranks = sharing_ranks(job, layouts, layouts.zero_group)
    dense, routed = stage.blocks.dense_params + stage.ends.dense_params, stage.blocks.routed_params
    return np.where(layouts.zero_stage >= from_zero_stage, dense / dense_ranks + routed / expert_ranks, dense + routed)


def weight_bytes(job: TrainingJob, cost: Cost) -> Array:
    return (cost.dense_params + cost.routed_params) * BYTES_PER_VALUE[job.precisions.plain] + cost.frozen_bytes


def interleaving_group(job: TrainingJob, layouts: Layouts) -> Array:
    """Micro-batches that go through a chunk together: `pp`, or the next power of two if only that divides them."""
    count, rounder = micro_batches(job, layouts), 2 ** np.ceil(np.log2(layouts.pp))
    return np.where((count % layouts.pp != 0) & (count % rounder == 0), rounder, layouts.pp)


def in_flight(job: TrainingJob, layouts: Layouts, stage: Stage) -> Array:
    """Micro-batches whose activations a stage holds at once under the 1F1B schedule, plain or interleaved."""
    later_stages = layouts.pp - 1 - stage.position
    interleaved = (2 * later_stages + (layouts.vpp - 1) * interleaving_group(job, layouts) + 1) / layouts.vpp
    return np.minimum(np.where(layouts.vpp > 1, interleaved, later_stages + 1), micro_batches(job, layouts))


def stage_memory(job: TrainingJob, layouts: Layouts, stage: Stage, largest_block: Cost) -> StageMemory:
    constants, software = job.constants, job.software
    states = _state_bytes(job, layouts, stage, largest_block)
    runtime_bytes = software.transient_share * constants["runtime_gib"] * GIB
    slack = constants["fragmentation_share"] * (software.runtime != "compiled")
    slack = slack + constants["pipeline_fragmentation_share"] * (software.runtime == "eager") * (layouts.pp > 1)

    logits = stage.has_head * layouts.micro_batch * job.seq_len / layouts.cp * job.model.vocab / layouts.tp
    block_bytes = ((layouts.recompute != NONE) + constants["backward_workspace_share"]) * largest_block.saved_bytes
    # The logits are gone by the time that a block's activations are rebuilt and its gradients made.
    transient_bytes = np.maximum(logits * software.bytes_per_logit, block_bytes * software.transient_share)
    workspace_bytes = stage.ends.saved_bytes + transient_bytes

    held, selective = in_flight(job, layouts, stage), layouts.recompute == SELECTIVE
    all_kept = held * (stage.blocks.saved_bytes - selective * stage.blocks.selective_bytes)
    none_kept = held * stage.block_count * residual_bytes(job, layouts)
    redone_share: Array = 1.0 * (layouts.recompute == FULL)
    if software.selects_layers:
        free_bytes = SELECTIVE_FILL * job.device.memory_bytes - runtime_bytes - sum(states.values())
        needed = (all_kept + workspace_bytes - free_bytes / (1 + slack)) / np.maximum(all_kept - none_kept, 1)
        least = constants["selective_least_share"] * (software.runtime == "eager")
        redone_share = np.where(selective, np.clip(needed, least, 1), redone_share)
    activation_bytes = all_kept + redone_share * (none_kept - all_kept)
    runtime_bytes = runtime_bytes + slack * (activation_bytes + workspace_bytes)
    others = {"activations": activation_bytes, "workspace": workspace_bytes, "runtime": runtime_bytes}
    return StageMemory(states | others, redone_share)


def _state_bytes(job: TrainingJob, layouts: Layouts, stage: Stage, largest_block: Cost) -> dict[str, Array]:
    value_bytes, sharded = BYTES_PER_VALUE[job.precisions.plain], layouts.zero_stage == 3
    frozen_ranks = np.where(sharded, sharing_ranks(job, layouts, layouts.zero_group)[0], 1)
    frozen_bytes = (stage.blocks.frozen_bytes + stage.ends.frozen_bytes) / frozen_ranks
    # Sharded weights are gathered a block ahead, and a block's gradients are whole until they are scattered.
    gathered_bytes = (frozen_ranks > 1) * (2 * weight_bytes(job, largest_block) + weight_bytes(job, stage.ends))
    unscattered = (layouts.zero_stage >= 2) * (layouts.dp * layouts.cp > 1)
    unscattered_bytes = unscattered * (largest_block.dense_params + largest_block.routed_params) * value_bytes
    in_fp32 = value_bytes == BYTES_PER_VALUE["fp32"]
    # Recipes that train in 8 or 4 bits also add up their gradients in 16.
    gradient_bytes = value_bytes if in_fp32 or is_narrow(job.spec.precision) else job.software.habits.gradient_bytes
    share = job.software.transient_share
    return {
        "weights": owned_params(job, layouts, stage, 3) * value_bytes + frozen_bytes + share * gathered_bytes,
        "gradients": owned_params(job, layouts, stage, 2) * gradient_bytes + share * unscattered_bytes,
        "optimizer": owned_params(job, layouts, stage, 1) * (MIXED_ADAM_BYTES - in_fp32 * value_bytes),
    }
