"""Peak memory on one GPU of a stage, by part."""

from dataclasses import dataclass

import numpy as np

from costmodel.core.formats import BYTES_PER_VALUE, is_low_precision
from costmodel.core.units import GIB, Array
from costmodel.training.layer_costs import Cost, most_tokens
from costmodel.training.layouts import FULL, NONE, SELECTIVE, Layouts
from costmodel.training.pipeline import Stage
from costmodel.training.workload import Workload

USABLE_SHARE = 0.9
"""The search keeps the rest of the device free, as a margin on top of the predicted peak."""
EVERY_SECOND_BLOCK = 0.5
"""What `selective` checkpoints on plain PyTorch, as torchtitan does by default."""
FUSED_LOGIT_BYTES = 2 + 4  # a 16-bit logit, and its fp32 softmax, which becomes its gradient
LOSS_CHUNK_TOKENS = 1024
"""A fused loss on plain PyTorch makes the logits of about this many tokens at a time."""


@dataclass(frozen=True)
class StageMemory:
    parts: dict[str, Array]
    recompute_fraction: Array
    """The fraction of the stage's blocks whose forward pass is run again."""
    batches_held: Array
    offloaded: dict[str, Array]
    """What this GPU keeps in its host's memory, by the same names."""

    @property
    def total_bytes(self) -> Array:
        return sum(self.parts.values())


def micro_batches(workload: Workload, layouts: Layouts) -> Array:
    return workload.global_batch / (layouts.dp * layouts.micro_batch)


def residual_bytes(workload: Workload, layouts: Layouts) -> Array:
    """One micro-batch's input to a block, on one GPU."""
    tokens = most_tokens(workload, layouts) * layouts.split(workload.model).residual_share
    return tokens * workload.model.hidden * BYTES_PER_VALUE[workload.precisions.unquantized]


def sharing_ranks(workload: Workload, layouts: Layouts, data_ranks: Array) -> tuple[Array, Array]:
    """Among `data_ranks` ranks, how many GPUs hold the same dense weights, and how many the same experts."""
    gpus = layouts.tp * layouts.cp * data_ranks
    return gpus / layouts.tp, np.maximum(gpus / (layouts.ep * layouts.expert_tp(workload.model)), 1)


def sharded(workload: Workload, layouts: Layouts, dense: Array, routed: Array, from_zero_stage: int) -> Array:
    """One GPU's share of something that ZeRO shards from this stage: optimizer states 1, gradients 2 and weights 3."""
    dense_ranks, expert_ranks = sharing_ranks(workload, layouts, layouts.zero_group)
    return np.where(layouts.zero_stage >= from_zero_stage, dense / dense_ranks + routed / expert_ranks, dense + routed)


def owned_params(workload: Workload, layouts: Layouts, stage: Stage, from_zero_stage: int) -> Array:
    """The trained parameters whose state one GPU keeps."""
    dense = stage.blocks.dense_params + stage.embedding_and_head.dense_params
    return sharded(workload, layouts, dense, stage.blocks.routed_params, from_zero_stage)


def weight_bytes(workload: Workload, cost: Cost) -> Array:
    trained_bytes = (cost.dense_params + cost.routed_params) * workload.recipe.value_bytes
    return trained_bytes + cost.dense_frozen_bytes + cost.routed_frozen_bytes


def interleaving_group(workload: Workload, layouts: Layouts) -> Array:
    """Micro-batches that go through a chunk together: `pp`, or a few more where only that divides them."""
    count, power_of_two = micro_batches(workload, layouts), 2 ** np.ceil(np.log2(layouts.pp))
    group = np.where(count % power_of_two == 0, power_of_two, layouts.pp)
    most_groups = np.floor(count / layouts.pp)
    for groups in (most_groups - 1, most_groups):
        size = count / np.maximum(groups, 1)
        group = np.where((size == np.floor(size)) & (groups >= 1), size, group)
    return group


def in_flight(workload: Workload, layouts: Layouts, stage: Stage) -> Array:
    """Micro-batches whose activations a stage holds at once under the 1F1B schedule, plain or interleaved.

    They are its warm-up forward passes plus one (Narayanan et al. 2021, arXiv:2104.04473).
    """
    later_stages = layouts.pp - 1 - stage.position
    interleaved = (2 * later_stages + (layouts.vpp - 1) * interleaving_group(workload, layouts) + 1) / layouts.vpp
    return np.minimum(np.where(layouts.vpp > 1, interleaved, later_stages + 1), micro_batches(workload, layouts))


def stage_memory(workload: Workload, layouts: Layouts, stage: Stage, largest_block: Cost) -> StageMemory:
    recipe, constants, stack = workload.recipe, workload.constants, workload.stack
    states, offloaded = _state_bytes(workload, layouts, stage, largest_block)
    if workload.frozen:
        states["frozen_model"] = _frozen_model_bytes(workload, workload.frozen, layouts, stage)
    workspace_bytes = _workspace_bytes(workload, layouts, stage, largest_block)
    runtime_bytes = (workload.nodes.sheet.family != "tpu") * constants["runtime_gib"] * GIB
    fragmentation = constants["fragmentation_share"] * (stack.runtime != "xla")

    batches_held = in_flight(workload, layouts, stage)
    whole_bytes = batches_held * stage.blocks.saved_bytes
    selective_bytes = whole_bytes - batches_held * stage.blocks.selective_bytes
    checkpointed_bytes = batches_held * stage.block_count * residual_bytes(workload, layouts)
    selective = layouts.recompute == SELECTIVE
    free_bytes = USABLE_SHARE * workload.device.memory_bytes - runtime_bytes - sum(states.values())
    room_bytes = np.inf if "activations" in recipe.offload else free_bytes / (1 + fragmentation) - workspace_bytes
    kept_bytes, fraction = _selective(
        workload, layouts, stage, (whole_bytes, selective_bytes, checkpointed_bytes), room_bytes
    )
    kept_bytes = np.where(selective, kept_bytes, whole_bytes)
    recompute_fraction = np.where(selective, fraction, layouts.recompute == FULL)
    activation_bytes = kept_bytes + recompute_fraction * (checkpointed_bytes - kept_bytes)
    if "activations" in recipe.offload:  # the block at work and the one on its way stay
        staying_bytes = np.minimum(
            2 * activation_bytes / np.maximum(batches_held * stage.block_count, 1), activation_bytes
        )
        offloaded["activations"], activation_bytes = activation_bytes - staying_bytes, staying_bytes
    if recipe.defaults.casts_master_weights:
        # With no accumulation there are no gradients until the backward pass, which frees activations as it makes them.
        shared_bytes = np.minimum(states["gradients"], activation_bytes)
        states["gradients"] = states["gradients"] - (micro_batches(workload, layouts) == 1) * shared_bytes
    runtime_bytes = runtime_bytes + fragmentation * (activation_bytes + workspace_bytes)
    others = {"activations": activation_bytes, "workspace": workspace_bytes, "runtime": runtime_bytes}
    return StageMemory(states | others, recompute_fraction, batches_held, offloaded)


def _selective(
    workload: Workload, layouts: Layouts, stage: Stage, sizes: tuple[Array, Array, Array], room_bytes: Array
) -> tuple[Array, Array]:
    """What `selective` keeps of the blocks that it does not checkpoint whole, and the fraction that it does."""
    whole_bytes, selective_bytes, checkpointed_bytes = sizes
    if workload.stack.runtime == "eager":
        return whole_bytes, EVERY_SECOND_BLOCK
    # Megatron cannot mix its two kinds. Where the cheap operators are not enough, it takes whole blocks alone.
    kept_bytes = np.where(
        (selective_bytes > room_bytes) & (workload.stack.runtime == "fused"), whole_bytes, selective_bytes
    )
    needed = (kept_bytes - room_bytes) / np.maximum(kept_bytes - checkpointed_bytes, 1)
    chunk_blocks = np.maximum(np.ceil(stage.block_count / layouts.vpp), 1)
    return kept_bytes, np.clip(np.ceil(needed * chunk_blocks) / chunk_blocks, 0, 1)


def _gathered_bytes(workload: Workload, stage: Stage, largest_block: Cost) -> Array:
    """ZeRO-3 gathers the weights a block ahead."""
    return 2 * weight_bytes(workload, largest_block) + weight_bytes(workload, stage.embedding_and_head)


def _frozen_model_bytes(workload: Workload, frozen: Workload, layouts: Layouts, stage: Stage) -> Array:
    """ZeRO-3 shards it too. A reference's blocks are gathered in the room of the trained ones, but not a teacher's."""
    dense_bytes, routed_bytes = stage.blocks.frozen_model_dense_bytes, stage.blocks.frozen_model_routed_bytes
    block_bytes = (dense_bytes + routed_bytes) * layouts.pp / len(frozen.model.blocks)
    gathers = (layouts.zero_stage == 3) & (layouts.dp * layouts.cp > 1) & (workload.teacher is not None)
    return sharded(workload, layouts, dense_bytes, routed_bytes, 3) + np.where(gathers, 2 * block_bytes, 0)


def _workspace_bytes(workload: Workload, layouts: Layouts, stage: Stage, largest_block: Cost) -> Array:
    """The largest of three that are never alive together: the logits, one block's backward pass, and the update."""
    recipe, constants, stack = workload.recipe, workload.constants, workload.stack
    tokens = most_tokens(workload, layouts)
    in_chunks = recipe.fused_loss and stack.runtime == "eager"
    logits = (
        stage.has_head
        * np.minimum(tokens, LOSS_CHUNK_TOKENS if in_chunks else np.inf)
        * workload.model.vocab
        / layouts.tp
    )
    logit_bytes = logits * (
        FUSED_LOGIT_BYTES if recipe.fused_loss and not in_chunks else constants["logit_bytes_unfused"]
    )
    if workload.teacher:  # its logits are alive beside the student's
        logit_bytes = 2 * logit_bytes
    rebuilt_share = np.where(layouts.recompute == NONE, 0, 1) + constants["backward_workspace_share"]
    transient_bytes = np.maximum(logit_bytes, rebuilt_share * largest_block.saved_bytes)
    if (
        recipe.year < recipe.defaults.fused_optimizer_from
        and recipe.optimizer == "adamw"
        and "optimizer" not in recipe.offload
    ):
        # An update that is not fused holds the square root of every second moment, at a time when nothing is gathered.
        update_bytes = owned_params(workload, layouts, stage, 1) * recipe.moment_bytes / 2
        freed_bytes = (layouts.zero_stage == 3) * _gathered_bytes(workload, stage, largest_block)
        transient_bytes = np.maximum(transient_bytes, update_bytes - freed_bytes)
    if not recipe.compiled:
        gathered_bytes = layouts.sequence_parallel * (layouts.tp - 1) * residual_bytes(workload, layouts)
        transient_bytes = transient_bytes + constants["gathered_buffers"] * gathered_bytes
    return stage.embedding_and_head.saved_bytes + transient_bytes


def _state_bytes(
    workload: Workload, layouts: Layouts, stage: Stage, largest_block: Cost
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Weights, gradients and optimizer states, on the GPU and on its host.

    ZeRO shards them as in Rajbhandari et al. 2020, arXiv:1910.02054. Master weights count as optimizer states.
    """
    recipe, blocks, ends, stage_3 = workload.recipe, stage.blocks, stage.embedding_and_head, layouts.zero_stage == 3
    dense_frozen_bytes = blocks.dense_frozen_bytes + ends.dense_frozen_bytes
    only_masters = stage_3 & (recipe.defaults.casts_master_weights and recipe.master_bytes > 0)
    # Transformer Engine keeps each matrix in the narrow format, by rows and by columns, and may keep nothing else.
    keeps_both = ~stage_3 & ((layouts.zero_stage == 0) | (not recipe.can_gather_narrow_weights))
    is_narrow = recipe.stack == "megatron" and is_low_precision(recipe.precision)
    weight_size = recipe.value_bytes + is_narrow * keeps_both * 2 * BYTES_PER_VALUE[recipe.precision]
    held = {
        "weights": owned_params(workload, layouts, stage, 3) * np.where(only_masters, 0, weight_size)
        + sharded(workload, layouts, dense_frozen_bytes, blocks.routed_frozen_bytes, 3),
        "gradients": owned_params(workload, layouts, stage, 2) * _gradient_bytes(workload, layouts),
        "optimizer": owned_params(workload, layouts, stage, 1) * (recipe.master_bytes + recipe.moment_bytes),
    }
    offloaded: dict[str, Array] = dict.fromkeys((*held, "activations"), 0.0)
    if "optimizer" in recipe.offload:  # the host adds up its own share of the gradients in fp32
        offloaded["optimizer"], held["optimizer"] = held["optimizer"], 0.0
        offloaded["gradients"] = owned_params(workload, layouts, stage, 1) * BYTES_PER_VALUE["fp32"]
        held["gradients"] = np.where(layouts.zero_stage >= 2, 0, held["gradients"])
    if "params" in recipe.offload:
        offloaded["weights"] = np.where(stage_3, held["weights"], 0)
        held["weights"] = held["weights"] - offloaded["weights"]
    # Sharded weights are gathered a block ahead, and a block's gradients are whole until they are scattered.
    apart = (layouts.dp * layouts.cp > 1) | bool(recipe.offload - {"activations"})
    gathered_bytes = (stage_3 & (apart | only_masters)) * _gathered_bytes(workload, stage, largest_block)
    unscattered_params = ((layouts.zero_stage >= 2) & apart) * (
        largest_block.dense_params + largest_block.routed_params
    )
    held["weights"] = held["weights"] + gathered_bytes
    held["gradients"] = held["gradients"] + unscattered_params * recipe.value_bytes
    return held, offloaded


def _gradient_bytes(workload: Workload, layouts: Layouts) -> Array:
    """For one parameter, with any second copy."""
    recipe = workload.recipe
    if recipe.stack == "hf":  # DDP copies the gradients into its buckets
        return recipe.gradient_bytes * np.where((layouts.zero_stage == 0) & (layouts.dp > 1), 2, 1)
    if recipe.stack == "nanotron":  # keeps the 16-bit gradients beside its fp32 sums
        return recipe.gradient_bytes + recipe.value_bytes * (recipe.gradient_bytes > recipe.value_bytes)
    return recipe.gradient_bytes
