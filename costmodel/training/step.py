"""One optimizer step under each of some layouts: its time by part, its traffic, and the fullest GPU's memory."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from costmodel.core.formats import BYTES_PER_VALUE
from costmodel.core.units import MILLI, Array
from costmodel.hardware.network import Group, collective_s, exposed_s, sent_bytes
from costmodel.hardware.operators import Elementwise, operator_s
from costmodel.training.architectures import hybrid_symbols
from costmodel.training.layouts import SELECTIVE, Layouts
from costmodel.training.memory import (
    StageMemory,
    micro_batches,
    owned_params,
    residual_bytes,
    sharing_ranks,
    stage_memory,
)
from costmodel.training.offload import host_bytes, offload_s
from costmodel.training.pipeline import LayerCosts, Pipeline, Stage, pipeline
from costmodel.training.workload import Workload

MUON_FLOPS_PER_PARAM_AND_ROW = 5 * 6
"""Five Newton-Schulz steps, each three matmuls of at most 2 × rows FLOPs a parameter, for a matrix's shorter side."""


@dataclass(frozen=True)
class Step:
    time_parts_s: dict[str, Array]
    """On the average GPU. They add up to the step."""
    traffic_bytes: dict[str, Array]
    """Sent by the average GPU."""
    memories: list[StageMemory]
    host_bytes: Array
    """What the fullest node offloads to its host's memory."""

    @cached_property
    def time_s(self) -> Array:
        return sum(self.time_parts_s.values())

    @cached_property
    def memory_bytes(self) -> Array:
        return _largest([memory.total_bytes for memory in self.memories])

    @property
    def traffic_share(self) -> Array:
        return sum(part_s for name, part_s in self.time_parts_s.items() if name.endswith("_traffic")) / self.time_s


class DataTraffic(NamedTuple):
    """The data-parallel traffic of one GPU, before any overlap."""

    each_micro_batch_s: Array
    each_step_s: Array
    each_micro_batch_bytes: Array
    each_step_bytes: Array
    gather_s: Array
    """ZeRO-3's gathering of the weights for one pass."""


def _largest(values: list[Array]) -> Array:
    return reduce(np.maximum, values)


def overlaps_experts(workload: Workload, layouts: Layouts, recompute_fraction: Array) -> Array:
    """Megatron runs one micro-batch's all-to-all beside another's maths, as DeepSeek's DualPipe does.

    That takes an interleaved pipeline or none, no recomputation of whole blocks, and neither FSDP nor a hybrid model.
    """
    scheduled = ((layouts.vpp > 1) | (layouts.pp == 1)) & (recompute_fraction == 0) & (layouts.zero_stage <= 1)
    has_schedule = workload.stack.has_deep_ep and not hybrid_symbols(workload.model)
    overlaps: Array = (scheduled & has_schedule) | (workload.stack.runtime == "xla")
    return overlaps


def _micro_batch_parts_s(
    workload: Workload, layouts: Layouts, stage: Stage, recompute_fraction: Array
) -> dict[str, Array]:
    blocks, ends = stage.blocks, stage.embedding_and_head
    unhidden_s = np.where(overlaps_experts(workload, layouts, recompute_fraction), 0, blocks.overlapped_expert_s)
    forward_s = blocks.forward_s + blocks.forward_traffic_s + unhidden_s / 2 + blocks.forward_host_s
    selective_share = recompute_fraction == 0 if workload.stack.runtime != "xla" else 1 - recompute_fraction
    return {
        "compute": blocks.forward_s + blocks.backward_s + ends.forward_s + ends.backward_s,
        "host": blocks.host_s,
        "recompute": recompute_fraction * forward_s
        + selective_share * np.where(layouts.recompute == SELECTIVE, blocks.selective_s, 0),
        "tensor_traffic": blocks.tensor_s,
        "context_traffic": blocks.context_s,
        "expert_traffic": blocks.expert_s + unhidden_s,
        **({"frozen_model": blocks.frozen_model_s} if workload.frozen else {}),
    }


def bubble_s(layouts: Layouts, micro_batch_count: Array, mean_stage_s: Array, slowest_stage_s: Array) -> Array:
    """The time in a step for which the average GPU of a pipeline is idle.

    With even stages it is (pp - 1) / (vpp × m) of the busy time, for m micro-batches (Narayanan et al. 2021,
    arXiv:2104.04473). With uneven ones, the slowest stage sets the pace and the others wait for it.
    """
    pp, vpp, m = layouts.pp, layouts.vpp, micro_batch_count
    fill_and_drain_s = (pp - 1) / (vpp * m) * m * mean_stage_s
    uneven_stages_s = (m - 1 / vpp) * (slowest_stage_s - mean_stage_s)
    return np.where(pp > 1, fill_and_drain_s + uneven_stages_s, 0)


def stragglers_s(workload: Workload, layouts: Layouts, pipeline_s: Array) -> Array:
    """Every step waits for the slowest GPU, and the more there are, the slower that one is."""
    return pipeline_s * workload.constants["straggler_share_per_doubling"] * np.log2(layouts.gpus)


def training_step(workload: Workload, layouts: Layouts, layers: LayerCosts | None = None) -> Step:
    """Prices the workload under every one of the layouts at once."""
    stack, constants = workload.stack, workload.constants
    stages, count = pipeline(workload, layouts, layers), micro_batches(workload, layouts)
    memories = [stage_memory(workload, layouts, stage, stages.largest_block) for stage in stages.stages]
    recompute_fraction = _largest([memory.recompute_fraction for memory in memories])

    def micro_batch_parts_s(stage: Stage) -> dict[str, Array]:
        return _micro_batch_parts_s(workload, layouts, stage, recompute_fraction)

    mean_parts_s = {name: part_s / layouts.pp for name, part_s in micro_batch_parts_s(stages.total).items()}
    mean_s = sum(mean_parts_s.values())
    slowest_s = _largest([sum(micro_batch_parts_s(stage).values()) for stage in stages.stages])
    idle_s = bubble_s(layouts, count, mean_s, slowest_s)
    parts: dict[str, Array] = {name: count * part_s for name, part_s in mean_parts_s.items()}
    parts["bubble"] = np.maximum(idle_s, 0)
    parts["pipeline_traffic"] = _pipeline_traffic_s(workload, layouts, slowest_s)

    # The first stage holds the embedding and is the last to finish its backward pass, so its gradients go last.
    first = stages.stages[0]
    data, zero_overlap = _data_traffic(workload, layouts, first), stack.overlap_fraction("zero")
    step_overlap = np.where(layouts.zero_stage == 3, zero_overlap, stack.overlap_fraction("data"))
    each_micro_batch_s = exposed_s(data.each_micro_batch_s, slowest_s, zero_overlap)
    free_s = np.maximum(slowest_s - data.each_micro_batch_s, 0)  # the same maths cannot hide two transfers
    parts["data_traffic"] = count * each_micro_batch_s + exposed_s(data.each_step_s, free_s, step_overlap)
    parts["optimizer"] = _update_s(workload, layouts, first) + constants["step_overhead_ms"] * MILLI
    parts["offload"] = offload_s(workload, layouts, first, memories[0], free_s)
    parts["stragglers"] = stragglers_s(workload, layouts, count * mean_s + idle_s)
    on_host = _largest([host_bytes(workload, layouts, memory) for memory in memories])
    return Step(parts, _traffic_bytes(workload, layouts, stages, data, recompute_fraction), memories, on_host)


def forward_pass_s(workload: Workload, layouts: Layouts) -> Array:
    """The step's batch with no backward pass and no update, as when it is scored."""
    stages, count = pipeline(workload, layouts), micro_batches(workload, layouts)

    def stage_s(stage: Stage) -> Array:
        return stage.blocks.forward_alone_s + stage.embedding_and_head.forward_alone_s

    mean_s, slowest_s = stage_s(stages.total) / layouts.pp, _largest([stage_s(stage) for stage in stages.stages])
    pipeline_s = count * mean_s + np.maximum(bubble_s(layouts, count, mean_s, slowest_s), 0)
    gather_s = _data_traffic(workload, layouts, stages.stages[0]).gather_s
    gathering_s = count * exposed_s(gather_s, slowest_s, workload.stack.overlap_fraction("zero"))
    passing_s = _pipeline_traffic_s(workload, layouts, 2 * slowest_s) / 2
    return pipeline_s + stragglers_s(workload, layouts, pipeline_s) + gathering_s + passing_s


def _update_s(workload: Workload, layouts: Layouts, stage: Stage) -> Array:
    """The optimizer's time on the GPU."""
    recipe = workload.recipe
    if "optimizer" in recipe.offload:
        return 0.0
    params = owned_params(workload, layouts, stage, 1)
    update_s = operator_s(Elementwise("optimizer", params * recipe.update_bytes), workload.device)
    if recipe.optimizer != "muon":
        return update_s
    flops = MUON_FLOPS_PER_PARAM_AND_ROW * params * (recipe.lora_rank or workload.model.hidden)
    return update_s + flops / workload.device.sustained_flops_per_s(workload.precisions.unquantized)


def _data_traffic(workload: Workload, layouts: Layouts, stage: Stage) -> DataTraffic:
    """Counted in passes round a ring: a reduce-scatter or an all-gather is one, and an all-reduce two.

    ZeRO stage   Each micro-batch            Each step
    0                                        gradients twice
    1                                        gradients (twice if all-reduced), weights
    2            gradients                   weights
    3            gradients, weights twice

    At stage 3 each micro-batch also gathers the weights of any frozen model.
    Where a ZeRO group is smaller than `dp`, each step also all-reduces every shard's gradients between the groups.
    """
    zero, value_bytes = layouts.zero_stage, BYTES_PER_VALUE[workload.precisions.unquantized]
    defaults, blocks, ends = workload.stack.defaults, stage.blocks, stage.embedding_and_head
    all_reduces = defaults.all_reduces_at_zero_1 & (zero <= 1)
    gradient_bytes = BYTES_PER_VALUE[workload.recipe.gradient_precision]
    messages = np.maximum(stage.block_count, 1)  # one for each block
    sharing = sharing_ranks(workload, layouts, layouts.zero_group)
    copies = sharing_ranks(workload, layouts, layouts.dp)
    # Dense weights and routed experts are replicated over different groups of GPUs.
    dense = (blocks.dense_params + ends.dense_params, blocks.dense_frozen_bytes + ends.dense_frozen_bytes)
    param_groups = [(*dense, blocks.frozen_model_dense_bytes)]
    if workload.model.experts or (workload.teacher and workload.teacher.experts):
        param_groups.append((blocks.routed_params, blocks.routed_frozen_bytes, blocks.frozen_model_routed_bytes))

    def ring_pass(total_bytes: Array, group: Group) -> np.ndarray:
        """Its seconds and the bytes sent, stacked so that they are added up together."""
        time_s = messages * collective_s("all_gather", total_bytes / messages, group, workload.fabric)
        sent = sent_bytes("all_gather", total_bytes, group.ranks)
        return np.stack(np.broadcast_arrays(np.where(total_bytes > 0, time_s, 0), sent))

    each_micro_batch = each_step = gather = np.zeros(1)
    for (params, frozen_bytes, teacher_bytes), ranks, all_ranks in zip(param_groups, sharing, copies, strict=False):
        stride = layouts.stage_gpus / all_ranks
        gradients = ring_pass(params * gradient_bytes, Group(ranks, stride))
        weights = ring_pass(params * value_bytes + np.where(zero == 3, frozen_bytes, 0), Group(ranks, stride))
        between_copies = ring_pass(params * gradient_bytes / ranks, Group(all_ranks / ranks, stride * ranks))
        each_micro_batch = each_micro_batch + np.where(zero >= 2, gradients, 0) + np.where(zero == 3, 2 * weights, 0)
        gather = gather + np.where(zero == 3, weights, 0)
        if workload.frozen:
            frozen_model = ring_pass(teacher_bytes, Group(ranks, stride)) if workload.teacher else weights
            each_micro_batch = each_micro_batch + np.where(zero == 3, frozen_model, 0)
        each_step = (
            each_step
            + 2 * between_copies
            + np.select(
                [zero == 0, zero == 1, zero == 2],
                [2 * gradients, np.where(all_reduces, 2, 1) * gradients + weights, weights],
            )
        )
    return DataTraffic(each_micro_batch[0], each_step[0], each_micro_batch[1], each_step[1], gather[0])


def _boundary_bytes(workload: Workload, layouts: Layouts) -> Array:
    """Each tensor-parallel rank sends its own slice of a micro-batch to the next stage."""
    slices: Array = np.where(layouts.sequence_parallel, 1, layouts.tp)
    return np.where(layouts.pp > 1, residual_bytes(workload, layouts) / slices, 0)


def _pipeline_traffic_s(workload: Workload, layouts: Layouts, stage_s: Array) -> Array:
    """Each chunk passes activations on and gradients back. While the pipeline fills, nothing hides that."""
    spans_domains = layouts.gpus > workload.fabric.domain_gpus
    neighbours = Group(np.minimum(layouts.pp, 2), np.where(spans_domains, workload.fabric.domain_gpus, 1))
    hop_s = collective_s("send_recv", _boundary_bytes(workload, layouts), neighbours, workload.fabric)
    steady_s = exposed_s(2 * layouts.vpp * hop_s, stage_s, workload.stack.overlap_fraction("pipeline"))
    return micro_batches(workload, layouts) * steady_s + 2 * (layouts.pp - 1) * hop_s


def _traffic_bytes(
    workload: Workload, layouts: Layouts, stages: Pipeline, data: DataTraffic, recompute_fraction: Array
) -> dict[str, Array]:
    count, blocks = micro_batches(workload, layouts), stages.total.blocks
    passes = count * (1 + recompute_fraction / 2) / layouts.pp
    return {
        "tensor": passes * blocks.tensor_bytes,
        "context": passes * blocks.context_bytes,
        "expert": passes * blocks.expert_bytes,
        "pipeline": count * 2 * (layouts.vpp - 1 / layouts.pp) * _boundary_bytes(workload, layouts),
        "data": count * data.each_micro_batch_bytes + data.each_step_bytes,
    }
