"""One optimizer step under each of some layouts: its time by part, its traffic, and the fullest GPU's memory."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from costmodel.core.units import MILLI, Array
from costmodel.hardware.network import Group, collective_s, exposed_s
from costmodel.hardware.operators import Elementwise, operator_s
from costmodel.training.data_parallel import Traffic, data_traffic
from costmodel.training.job import TrainingJob
from costmodel.training.layouts import SELECTIVE, Layouts
from costmodel.training.memory import StageMemory, micro_batches, owned_params, residual_bytes, stage_memory
from costmodel.training.stages import Pipeline, Stage, pipeline

ADAM_TRAFFIC_BYTES = 30  # reads the gradient, the master weight and two moments; writes those three and the weight


@dataclass(frozen=True)
class Step:
    time_parts_s: dict[str, Array]
    """On the average GPU. They add up to the step."""
    traffic_bytes: dict[str, Array]
    """Sent by the average GPU."""
    memories: list[StageMemory]

    @cached_property
    def time_s(self) -> Array:
        return sum(self.time_parts_s.values())

    @cached_property
    def memory_bytes(self) -> Array:
        return _largest([memory.total_bytes for memory in self.memories])


def _largest(values: list[Array]) -> Array:
    return reduce(np.maximum, values)


def _micro_batch_parts_s(job: TrainingJob, layouts: Layouts, stage: Stage, redone_share: Array) -> dict[str, Array]:
    blocks, ends = stage.blocks, stage.ends
    # Blocking sends between nodes put a stage's GPUs out of step, so that they too wait on the network in every layer.
    blocked = (job.software.runtime == "eager") & (layouts.pp > 1) & (layouts.gpus > job.fabric.domain_gpus)
    forward_traffic_s = (blocks.tensor_s + blocks.context_s + blocks.expert_s) / 2
    return {
        "compute": blocks.forward_s + blocks.backward_s + ends.forward_s + ends.backward_s,
        "host": blocks.host_s,
        "recompute": redone_share * (blocks.forward_s + forward_traffic_s)
        + (1 - redone_share) * (layouts.recompute == SELECTIVE) * blocks.selective_s,
        "tensor_traffic": blocks.tensor_s * np.where(blocked, job.constants["cross_domain_tensor_slowdown"], 1),
        "context_traffic": blocks.context_s,
        "expert_traffic": blocks.expert_s,
    }


def _paced_s(job: TrainingJob, layouts: Layouts, stages_s: list[Array], whole_s: Array) -> Array:
    """The slowest stage sets the pace, and the others add the time to fill and drain the pipeline."""
    slowest_s = _largest(stages_s)
    return micro_batches(job, layouts) * slowest_s + np.maximum(whole_s - slowest_s, 0) / layouts.vpp


def floor_s(job: TrainingJob, layouts: Layouts) -> Array:
    """No step is shorter than its pipeline's own work. Cheap, and true for any ZeRO stage or fewer chunks."""
    stages = pipeline(job, layouts)
    stages_s = [stage.blocks.total_s + stage.ends.total_s for stage in stages.stages]
    return _paced_s(job, layouts, stages_s, stages.whole.blocks.total_s + stages.whole.ends.total_s)


def training_step(job: TrainingJob, layouts: Layouts) -> Step:
    stages, pp, count = pipeline(job, layouts), layouts.pp, micro_batches(job, layouts)
    memories = [stage_memory(job, layouts, stage, stages.largest_block) for stage in stages.stages]
    redone_share = _largest([memory.redone_share for memory in memories])

    stages_s = [sum(_micro_batch_parts_s(job, layouts, stage, redone_share).values()) for stage in stages.stages]
    whole = _micro_batch_parts_s(job, layouts, stages.whole, redone_share)
    parts: dict[str, Array] = {name: count * part_s / pp for name, part_s in whole.items()}
    paced_s = _paced_s(job, layouts, stages_s, sum(whole.values()))
    parts["bubble"] = np.where(pp > 1, np.maximum(paced_s - sum(parts.values()), 0), 0)

    # The first stage holds the embedding and is the last to finish its backward pass, so its gradients go last.
    first, slowest_s = stages.stages[0], _largest(stages_s)
    data = data_traffic(job, layouts, first)
    parts["pipeline_traffic"] = _pipeline_traffic_s(job, layouts, slowest_s)
    sharded = job.software.hidden_share("sharded")
    parts["data_traffic"] = count * exposed_s(data.each_micro_batch_s, slowest_s, sharded) + exposed_s(
        data.each_step_s, slowest_s, np.where(layouts.zero_stage == 3, sharded, job.software.hidden_share("data"))
    )
    update = Elementwise("optimizer", owned_params(job, layouts, first, 1) * ADAM_TRAFFIC_BYTES)
    parts["optimizer"] = operator_s(update, job.device) + job.constants["step_overhead_ms"] * MILLI
    # Every step waits for the slowest GPU, and the more there are, the slower that one is.
    parts["stragglers"] = paced_s * job.constants["straggler_share_per_doubling"] * np.log2(layouts.gpus)
    return Step(parts, _traffic_bytes(job, layouts, stages, data, redone_share), memories)


def _boundary_bytes(job: TrainingJob, layouts: Layouts) -> Array:
    """Each tensor-parallel rank sends its own slice of a micro-batch to the next stage."""
    slices: Array = np.where(layouts.sequence_parallel, 1, layouts.tp)
    return np.where(layouts.pp > 1, residual_bytes(job, layouts) / slices, 0)


def _pipeline_traffic_s(job: TrainingJob, layouts: Layouts, stage_s: Array) -> Array:
    """Each chunk passes activations on and gradients back. While the pipeline fills, nothing hides that."""
    spans_domains = layouts.gpus > job.fabric.domain_gpus
    neighbours = Group(np.minimum(layouts.pp, 2), np.where(spans_domains, job.fabric.domain_gpus, 1))
    hop_s = collective_s("send_recv", _boundary_bytes(job, layouts), neighbours, job.fabric)
    steady_s = exposed_s(2 * layouts.vpp * hop_s, stage_s, job.software.hidden_share("pipeline"))
    return micro_batches(job, layouts) * steady_s + 2 * (layouts.pp - 1) * hop_s


def _traffic_bytes(
    job: TrainingJob, layouts: Layouts, stages: Pipeline, data: Traffic, redone_share: Array
) -> dict[str, Array]:
    count, blocks = micro_batches(job, layouts), stages.whole.blocks
    passes = count * (1 + redone_share / 2) / layouts.pp
    return {
        "tensor": passes * blocks.tensor_bytes,
        "context": passes * blocks.context_bytes,
        "expert": passes * blocks.expert_bytes,
        "pipeline": count * 2 * (layouts.vpp - 1 / layouts.pp) * _boundary_bytes(job, layouts),
        "data": count * data.each_micro_batch_bytes + data.each_step_bytes,
    }
