"""One step of the engine. Prefill, decode and a mixture of the two are the same pass over different sequences."""

from dataclasses import dataclass

import numpy as np

from costmodel.architecture.experts import Experts
from costmodel.architecture.layers import Layer
from costmodel.architecture.work import Sequences, Work
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import Layouts
from costmodel.network import Group, collective_s
from costmodel.operators import Attention, Elementwise, Operator, operator_s
from costmodel.units import Array


@dataclass(frozen=True)
class Step:
    """From the first pipeline stage to the last. FLOPs and bytes are those of one GPU in each stage, summed."""

    parts_s: dict[str, Array]
    flops: Array
    weight_and_kv_bytes: Array

    @property
    def time_s(self) -> Array:
        return sum(self.parts_s.values())


def _part(op: Operator) -> str:
    return "attention" if isinstance(op, Attention) else "elementwise" if isinstance(op, Elementwise) else "matmuls"


def engine_step(job: ServingJob, layouts: Layouts, *batch: Sequences) -> Step:
    model, sequences = job.model, sum(group.count for group in batch)
    work = Work(batch, layouts.split, job.precisions, job.engine.flash_attention, np.maximum(sequences, 1))
    parts_s: dict[str, Array] = dict.fromkeys(("matmuls", "attention", "elementwise", "traffic"), 0.0)
    flops: Array = 0.0
    moved_bytes: Array = 0.0
    for layer, count in (*model.block_layers.items(), *((end, 1) for end in (*model.inlet, *model.outlet))):
        for op in layer.operators(work):
            parts_s[_part(op)] = parts_s[_part(op)] + count * operator_s(op, job.device)
            flops = flops + count * op.flops
            moved_bytes = moved_bytes + count * op.bytes * (not isinstance(op, Elementwise))
        parts_s["traffic"] = parts_s["traffic"] + count * _layer_traffic_s(job, layer, work)
    neighbours = Group(np.minimum(layouts.pp, 2), np.where(layouts.unit_gpus > job.fabric.domain_gpus, np.inf, 1))
    hop_s = collective_s("send_recv", _residual_bytes(job, work) / layouts.tp, neighbours, job.fabric)
    parts_s["traffic"] = parts_s["traffic"] + (layouts.pp - 1) * hop_s
    parts_s["host"] = job.engine.host_s(sequences)
    return Step(parts_s, flops, moved_bytes)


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
    exchange_s = 2 * collective_s(
        "all_to_all", residual_bytes * layer.rows_per_token(split), Group(split.ep), job.fabric
    )
    return reduce_s + (split.ep > split.tp) * exchange_s


def decoding(job: ServingJob, count: Array) -> Sequences:
    return Sequences(count, 1.0, job.mean_context_tokens - 1)


def prompts(job: ServingJob, tokens: Array) -> Sequences:
    """This many tokens of prompts: several whole ones, or the average chunk of a long one."""
    chunk = np.minimum(tokens, job.spec.input_tokens)
    return Sequences(tokens / chunk, chunk, (job.spec.input_tokens - chunk) / 2)
