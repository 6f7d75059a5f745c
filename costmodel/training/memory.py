"""Peak memory on one GPU of a stage, by part."""

from dataclasses import dataclass

import numpy as np

from costmodel.core.formats import BYTES_PER_VALUE, is_low_precision
from costmodel.core.units import GIB, Array
from costmodel.training.layer_costs import Cost
from costmodel.training.layouts import FULL, NONE, SELECTIVE, Layouts
from costmodel.training.pipeline import Stage
from costmodel.training.workload import Workload

USABLE_SHARE = 0.95
"""The search keeps the rest of the device free, as a margin on top of the predicted peak."""
SELECTIVE_FILL = 0.94  # just inside the margin
MIXED_ADAM_BYTES = 12  # an fp32 master weight and two moments


@dataclass(frozen=True)
class StageMemory:
    parts: dict[str, Array]
    recompute_fraction: Array
    """The fraction of the stage's blocks whose forward pass is run again."""

    @property
    def total_bytes(self) -> Array:
        return sum(self.parts.values())


def micro_batches(workload: Workload, layouts: Layouts) -> Array:
    return workload.global_batch / (layouts.dp * layouts.micro_batch)


def residual_bytes(workload: Workload, layouts: Layouts) -> Array:
    """One micro-batch's input to a block, on one GPU."""
    tokens = layouts.micro_batch * workload.seq_len / layouts.cp * layouts.split(workload.model).residual_share
    return tokens * workload.model.hidden * BYTES_PER_VALUE[workload.precisions.unquantized]


def sharing_ranks(workload: Workload, layouts: Layouts, data_ranks: Array) -> tuple[Array, Array]:
    """Among `data_ranks` ranks, how many GPUs hold the same dense weights, and how many the same experts."""
    gpus = layouts.tp * layouts.cp * data_ranks
    return gpus / layouts.tp, np.maximum(gpus / (layouts.ep * layouts.expert_tp(workload.model)), 1)


def owned_params(workload: Workload, layouts: Layouts, stage: Stage, from_zero_stage: int) -> Array:
    """The trained parameters whose state one GPU keeps.

    ZeRO shards optimizer states from stage 1, gradients from stage 2 and weights from stage 3.
    """
    dense_ranks, expert_ranks = sharing_ranks(workload, layouts, layouts.zero_group)
    dense, routed = stage.blocks.dense_params + stage.embedding_and_head.dense_params, stage.blocks.routed_params
    return np.where(layouts.zero_stage >= from_zero_stage, dense / dense_ranks + routed / expert_ranks, dense + routed)


def weight_bytes(workload: Workload, cost: Cost) -> Array:
    return (cost.dense_params + cost.routed_params) * BYTES_PER_VALUE[
        workload.precisions.unquantized
    ] + cost.frozen_bytes


def interleaving_group(workload: Workload, layouts: Layouts) -> Array:
    """Micro-batches that go through a chunk together: `pp`, or the next power of two if only that divides them."""
    count, power_of_two = micro_batches(workload, layouts), 2 ** np.ceil(np.log2(layouts.pp))
    return np.where((count % layouts.pp != 0) & (count % power_of_two == 0), power_of_two, layouts.pp)


def in_flight(workload: Workload, layouts: Layouts, stage: Stage) -> Array:
    """Micro-batches whose activations a stage holds at once under the 1F1B schedule, plain or interleaved.

    They are its warm-up forward passes plus one (Narayanan et al. 2021, arXiv:2104.04473).
    """
    later_stages = layouts.pp - 1 - stage.position
    interleaved = (2 * later_stages + (layouts.vpp - 1) * interleaving_group(workload, layouts) + 1) / layouts.vpp
    return np.minimum(np.where(layouts.vpp > 1, interleaved, later_stages + 1), micro_batches(workload, layouts))


def stage_memory(workload: Workload, layouts: Layouts, stage: Stage, largest_block: Cost) -> StageMemory:
    constants, stack = workload.constants, workload.stack
    states = _state_bytes(workload, layouts, stage, largest_block)
    runtime_bytes = stack.transient_share * constants["runtime_gib"] * GIB
    fragmentation = constants["fragmentation_share"] * (stack.runtime != "xla")
    fragmentation = fragmentation + constants["pipeline_fragmentation_share"] * (stack.runtime == "eager") * (
        layouts.pp > 1
    )

    logits = stage.has_head * layouts.micro_batch * workload.seq_len / layouts.cp * workload.model.vocab / layouts.tp
    recomputed_block_bytes = np.where(layouts.recompute == NONE, 0, largest_block.saved_bytes)
    block_bytes = recomputed_block_bytes + constants["backward_workspace_share"] * largest_block.saved_bytes
    # The logits are gone by the time that a block's activations are rebuilt and its gradients made.
    transient_bytes = np.maximum(logits * stack.bytes_per_logit, block_bytes * stack.transient_share)
    workspace_bytes = stage.embedding_and_head.saved_bytes + transient_bytes

    batches_held, selective = in_flight(workload, layouts, stage), layouts.recompute == SELECTIVE
    kept_bytes = batches_held * (stage.blocks.saved_bytes - selective * stage.blocks.selective_bytes)
    checkpointed_bytes = batches_held * stage.block_count * residual_bytes(workload, layouts)
    recompute_fraction: Array = np.where(layouts.recompute == FULL, 1.0, 0.0)
    if stack.recomputes_to_fit:  # checkpoints just enough whole blocks to fill the memory
        free_bytes = SELECTIVE_FILL * workload.device.memory_bytes - runtime_bytes - sum(states.values())
        needed = (kept_bytes + workspace_bytes - free_bytes / (1 + fragmentation)) / np.maximum(
            kept_bytes - checkpointed_bytes, 1
        )
        least = constants["selective_least_share"] * (stack.runtime == "eager")
        recompute_fraction = np.where(selective, np.clip(needed, least, 1), recompute_fraction)
    activation_bytes = kept_bytes + recompute_fraction * (checkpointed_bytes - kept_bytes)
    runtime_bytes = runtime_bytes + fragmentation * (activation_bytes + workspace_bytes)
    others = {"activations": activation_bytes, "workspace": workspace_bytes, "runtime": runtime_bytes}
    return StageMemory(states | others, recompute_fraction)


def _state_bytes(workload: Workload, layouts: Layouts, stage: Stage, largest_block: Cost) -> dict[str, Array]:
    """Weights, gradients and optimizer states, as ZeRO shards them (Rajbhandari et al. 2020, arXiv:1910.02054)."""
    value_bytes, sharded = BYTES_PER_VALUE[workload.precisions.unquantized], layouts.zero_stage == 3
    frozen_ranks = np.where(sharded, sharing_ranks(workload, layouts, layouts.zero_group)[0], 1)
    frozen_bytes = (stage.blocks.frozen_bytes + stage.embedding_and_head.frozen_bytes) / frozen_ranks
    # Sharded weights are gathered a block ahead, and a block's gradients are whole until they are scattered.
    gathered_bytes = (frozen_ranks > 1) * (
        2 * weight_bytes(workload, largest_block) + weight_bytes(workload, stage.embedding_and_head)
    )
    unscattered = (layouts.zero_stage >= 2) * (layouts.dp * layouts.cp > 1)
    unscattered_bytes = unscattered * (largest_block.dense_params + largest_block.routed_params) * value_bytes
    in_fp32 = value_bytes == BYTES_PER_VALUE["fp32"]
    # Recipes that train in 8 or 4 bits also add up their gradients in 16.
    gradient_bytes = (
        value_bytes
        if in_fp32 or is_low_precision(workload.recipe.precision)
        else BYTES_PER_VALUE[workload.recipe.gradient_precision]
    )
    share = workload.stack.transient_share
    return {
        "weights": owned_params(workload, layouts, stage, 3) * value_bytes + frozen_bytes + share * gathered_bytes,
        "gradients": owned_params(workload, layouts, stage, 2) * gradient_bytes + share * unscattered_bytes,
        "optimizer": owned_params(workload, layouts, stage, 1) * (MIXED_ADAM_BYTES - in_fp32 * value_bytes),
    }
