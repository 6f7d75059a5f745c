"""What one micro-batch costs one GPU, forward and back, in a run of layers."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from costmodel.architecture.attention import AttentionLayer
from costmodel.architecture.experts import Experts
from costmodel.architecture.layers import Layer, Linear
from costmodel.architecture.work import Sequences, Split, Work
from costmodel.formats import BYTES_PER_VALUE, Precisions
from costmodel.network import Collective, Group, collective_s, exposed_s, sent_bytes
from costmodel.operators import Attention, Elementwise, Matmul, Operator, operator_s
from costmodel.training.job import TrainingJob
from costmodel.training.layouts import Layouts
from costmodel.units import Array

NF4_BYTES = 4.127 / 8  # QLoRA's 4-bit weights with their doubly quantized scales
SCORE_BYTES = 5  # without flash attention: the softmax's output, the dropout mask and the dropout's output


class Cost(NamedTuple):
    """Every field adds up over layers. Traffic times are what compute does not hide."""

    forward_s: Array = 0.0
    backward_s: Array = 0.0
    attention_forward_s: Array = 0.0
    tensor_s: Array = 0.0
    context_s: Array = 0.0
    expert_s: Array = 0.0
    tensor_bytes: Array = 0.0
    context_bytes: Array = 0.0
    expert_bytes: Array = 0.0
    dense_params: Array = 0.0
    """Trained parameters outside the routed experts."""
    routed_params: Array = 0.0
    frozen_bytes: Array = 0.0
    saved_bytes: Array = 0.0
    score_bytes: Array = 0.0

    @property
    def total_s(self) -> Array:
        return self.forward_s + self.backward_s + self.tensor_s + self.context_s + self.expert_s


def weighted_sum(costs: Iterable[tuple[Array, Cost]]) -> Cost:
    weights, terms = zip(*costs, strict=True)
    return Cost(
        *(sum(w * value for w, value in zip(weights, field, strict=True)) for field in zip(*terms, strict=True))
    )


def micro_batch_work(job: TrainingJob, layouts: Layouts) -> Work:
    """Context parallelism gives each rank an equal share of every sequence's tokens and of its attention."""
    sequences = Sequences(layouts.micro_batch / layouts.cp, float(job.seq_len))
    return Work((sequences,), layouts.split(job.model), job.precisions, causal=job.software.flash_attention)


def training_operators(job: TrainingJob, layer: Layer, work: Work) -> Iterator[tuple[Operator, list[Operator]]]:
    """Each forward operator with those of its backward pass. Frozen weights need no gradient of their own."""
    for op in layer.operators(work):
        if isinstance(op, Attention):
            yield op, [op.gradient(flash=job.software.flash_attention)]
        elif isinstance(op, Elementwise):
            yield op, [op.gradient()]
        elif not job.adapter_rank:
            yield op, [op.input_gradient(), op.weight_gradient()]
        else:
            yield op, [op.input_gradient()]
            if layer.reduces and op.name != "router":
                yield from _adapter_operators(job, op)


def _adapter_operators(job: TrainingJob, frozen: Matmul) -> Iterator[tuple[Operator, list[Operator]]]:
    plain = Precisions(job.precisions.plain, job.precisions.plain)
    for linear in (Linear("adapter", frozen.k, job.adapter_rank), Linear("adapter", job.adapter_rank, frozen.n)):
        op = linear.matmul(frozen.m, plain, frozen.groups)
        yield op, [op.input_gradient(), op.weight_gradient()]
    merge = Elementwise("adapter", frozen.groups * frozen.m * frozen.n * frozen.output_size)
    yield merge, [merge]
    if job.spec.method == "qlora":
        unpack = Elementwise("dequantize", frozen.groups * frozen.n * frozen.k * (NF4_BYTES + frozen.output_size))
        yield unpack, [unpack]


def layers_cost(job: TrainingJob, layers: tuple[Layer, ...], layouts: Layouts) -> Cost:
    work = micro_batch_work(job, layouts)
    return weighted_sum((1.0, _layer_cost(job, layer, work, layouts)) for layer in layers)


def _layer_cost(job: TrainingJob, layer: Layer, work: Work, layouts: Layouts) -> Cost:
    forward_s: Array = 0.0
    backward_s: Array = 0.0
    attention_s: Array = 0.0
    operators = 0
    for op, gradients in training_operators(job, layer, work):
        op_s = operator_s(op, job.device)
        forward_s, operators = forward_s + op_s, operators + 1 + len(gradients)
        backward_s = backward_s + sum(operator_s(gradient, job.device) for gradient in gradients)
        attention_s = attention_s + isinstance(op, Attention) * op_s
    # The GPU waits where the host cannot launch kernels as fast as they finish.
    gpu_s = forward_s + backward_s
    waiting = np.hypot(gpu_s, layer.reduces * operators * job.software.host_s_per_operator) / gpu_s
    saved = layer.saved(work.split)
    cost = Cost(
        forward_s=forward_s * waiting,
        backward_s=backward_s * waiting,
        attention_forward_s=attention_s,
        saved_bytes=work.tokens * (saved.plain * work.value_bytes + saved.linear_inputs * _kept_input_bytes(job)),
        score_bytes=work.tokens * saved.score_rows * job.seq_len * SCORE_BYTES * (not job.software.flash_attention),
    )
    return _with_traffic(_with_params(cost, job, layer, work.split), job, layer, work, layouts)


def _kept_input_bytes(job: TrainingJob) -> float:
    return BYTES_PER_VALUE[job.precisions.activations if job.software.habits.fused else job.precisions.plain]


def adapter_params(job: TrainingJob, layer: Layer, split: Split) -> Array:
    """Every linear layer but the routers and the head gets a pair of low-rank matrices."""
    adapted = (linear for linear in layer.linears(split) if linear.quantized)
    return sum(linear.copies * job.adapter_rank * (linear.inputs + linear.outputs) for linear in adapted)


def _with_params(cost: Cost, job: TrainingJob, layer: Layer, split: Split) -> Cost:
    params, routed = layer.params(split), layer.routed_params(split)
    if not job.adapter_rank:
        return cost._replace(dense_params=params - routed, routed_params=routed)
    packed = sum(linear.weights for linear in layer.linears(split) if linear.quantized) * (job.spec.method == "qlora")
    frozen_bytes = packed * NF4_BYTES + (params - packed) * BYTES_PER_VALUE[job.precisions.plain]
    return cost._replace(dense_params=adapter_params(job, layer, split), frozen_bytes=frozen_bytes)


def _with_traffic(cost: Cost, job: TrainingJob, layer: Layer, work: Work, layouts: Layouts) -> Cost:
    def traffic(
        kind: str, collective: Collective, count: int, message_bytes: Array, group: Group, beside_s: Array
    ) -> dict[str, Array]:
        total_s = count * collective_s(collective, message_bytes, group, job.fabric)
        hidden_share = job.software.hidden_share(kind) * (layouts.sequence_parallel if kind == "tensor" else 1)
        return {
            f"{kind}_s": exposed_s(total_s, beside_s, hidden_share),
            f"{kind}_bytes": count * sent_bytes(collective, message_bytes, group.ranks),
        }

    split, compute_s, parts = work.split, cost.forward_s + cost.backward_s, {}
    residual_bytes = work.tokens * job.model.hidden * work.value_bytes
    if layer.reduces:
        # One all-reduce each way. Experts that are not split need none, unless a shared one is.
        ranks = split.expert_tp if isinstance(layer, Experts) and not layer.shared else split.tp
        parts |= traffic("tensor", "all_reduce", 2, residual_bytes, Group(ranks), compute_s)
    if isinstance(layer, AttentionLayer):
        # Keys and values go round the ring forward, and again with their gradients on the way back.
        kv_bytes = work.tokens * layouts.cp * layer.kv_values_per_token(split) * work.value_bytes
        parts |= traffic(
            "context", "all_gather", 3, kv_bytes, Group(layouts.cp, split.tp), 3 * cost.attention_forward_s
        )
    if isinstance(layer, Experts):
        # Tokens go to their experts and come back, and so do their gradients.
        routed_bytes = residual_bytes * layer.rows_per_token(replace(split, expert_tp=1.0))
        parts |= traffic("expert", "all_to_all", 4, routed_bytes, Group(split.ep, split.expert_tp), compute_s)
    return cost._replace(**parts)
