"""One step of the engine. Prefill, decode and a mixture of the two are the same pass over different sequences."""

from dataclasses import dataclass, replace

import numpy as np

from costmodel.core.units import MICRO, Array
from costmodel.hardware.network import Group, collective_s
from costmodel.hardware.operators import Attention, Elementwise, Operator, Scan, operator_s
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import Layouts
from costmodel.models.experts import Experts
from costmodel.models.layers import Layer
from costmodel.models.model import launch_weight
from costmodel.models.work import Sequences, Work


@dataclass(frozen=True)
class Step:
    """From the first pipeline stage to the last. Bytes are those of one GPU in each stage, summed."""

    parts_s: dict[str, Array]
    weight_and_kv_bytes: Array

    @property
    def time_s(self) -> Array:
        return sum(self.parts_s.values())


def _part(op: Operator) -> str:
    """A scan stands where attention would, and like it moves each sequence's own cache."""
    if isinstance(op, Attention | Scan):
        return "attention"
    return "elementwise" if isinstance(op, Elementwise) else "matmuls"


def engine_step(
    job: ServingJob, layouts: Layouts, *, decodes: Array | None = None, prompts: Array | None = None
) -> Step:
    """A step that adds a token to `decodes` typical requests, and reads `prompts` tokens of new ones."""
    batch = [] if decodes is None else [Sequences(decodes, 1.0, job.mean_context_tokens - 1)]
    if prompts is None:
        return step_over(job, layouts, *batch)
    # Several whole prompts, or the average chunk of a long one.
    chunk = np.minimum(prompts, job.prompt_tokens)
    cached = job.spec.input_tokens - (job.prompt_tokens + chunk) / 2
    step = step_over(job, layouts, Sequences(prompts / chunk, chunk, cached), *batch)
    gpu_s = step.time_s - step.parts_s["host"]
    waiting_s = np.maximum(least_prompt_step_s(job) - gpu_s, 0)
    return replace(step, parts_s=step.parts_s | {"host": step.parts_s["host"] + waiting_s})


def least_prompt_step_s(job: ServingJob) -> Array:
    blocks = sum(count * launch_weight(block) for block, count in job.model.block_kinds.items())
    return job.engine.launch_s(round(blocks), experts=job.model.experts is not None)


def step_over(job: ServingJob, layouts: Layouts, *batch: Sequences) -> Step:
    model, constants, sequences = job.model, job.constants, sum(group.count for group in batch)
    sampled = np.maximum(sequences, 1)
    work = Work(batch, layouts.split, job.precisions, job.engine.flash_attention, sampled, constants["routing_spread"])
    parts_s: dict[str, Array] = dict.fromkeys(("matmuls", "attention", "elementwise", "traffic"), 0.0)
    moved_bytes: Array = 0.0
    for layer, count in (*model.block_layers.items(), *((end, 1) for end in (*model.inlet, *model.outlet))):
        for op in layer.operators(work):
            parts_s[_part(op)] = parts_s[_part(op)] + count * operator_s(op, job.device)
            moved_bytes = moved_bytes + count * op.bytes * (not isinstance(op, Elementwise))
        parts_s["traffic"] = parts_s["traffic"] + count * _layer_traffic_s(job, layer, work)
        if isinstance(layer, Experts):
            parts_s["elementwise"] = parts_s["elementwise"] + count * constants["routing_us_per_layer"] * MICRO
    neighbours = Group(np.minimum(layouts.pp, 2), np.where(layouts.unit_gpus > job.fabric.domain_gpus, np.inf, 1))
    hop_s = collective_s("send_recv", _residual_bytes(job, work) / layouts.tp, neighbours, job.fabric)
    parts_s["traffic"] = parts_s["traffic"] + (layouts.pp - 1) * hop_s
    parts_s["host"] = job.engine.host_s(sequences)
    return Step(parts_s, moved_bytes)


def _residual_bytes(job: ServingJob, work: Work) -> Array:
    return work.tokens * job.model.hidden * work.value_bytes


def _layer_traffic_s(job: ServingJob, layer: Layer, work: Work) -> Array:
    if not layer.reduces:
        return 0.0
    split, residual_bytes = work.split, _residual_bytes(job, work)
    reduce_s = collective_s("all_reduce", residual_bytes, Group(split.tp), job.fabric)
    if not isinstance(layer, Experts):
        return reduce_s
    # Within one replica every GPU already has every token. Experts shared between replicas need them sent, and back.
    routed_bytes = residual_bytes * layer.sent_share * layer.rows_per_token(split)
    exchange_s = 2 * collective_s("all_to_all", routed_bytes, Group(split.ep), job.fabric)
    return reduce_s + (split.ep > split.tp) * exchange_s
