"""What one micro-batch costs one GPU, forward and back, in a run of layers."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from costmodel.core.formats import BYTES_PER_VALUE, Precisions
from costmodel.core.units import Array
from costmodel.hardware.operators import Attention, Elementwise, Matmul, Operator, Scan, operator_s
from costmodel.models.experts import Experts
from costmodel.models.layers import Layer, Linear
from costmodel.models.model import launch_weight
from costmodel.models.work import Sequences, Split, Work
from costmodel.training.job import TrainingJob
from costmodel.training.layer_traffic import layer_traffic
from costmodel.training.layouts import Layouts

NF4_BYTES = 4.127 / 8  # QLoRA's 4-bit weights with their doubly quantized scales
HOST_OVERLAP = 3  # the p of a p-norm, as for a kernel's maths and memory
SCORE_BYTES = 5  # without flash attention: the softmax's output, the dropout mask and the dropout's output


class Cost(NamedTuple):
    """Every field adds up over layers. Traffic times are what compute does not hide."""

    forward_s: Array = 0.0
    backward_s: Array = 0.0
    host_s: Array = 0.0
    """Waiting for the host to launch kernels."""
    selective_s: Array = 0.0
    """What selective recomputation repeats, before any whole blocks."""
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
    selective_bytes: Array = 0.0
    """The part of `saved_bytes` that this saves."""

    @property
    def total_s(self) -> Array:
        return self.forward_s + self.backward_s + self.host_s + self.tensor_s + self.context_s + self.expert_s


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
    adapted = {linear.name for linear in layer.linears(work.split) if linear.quantized} if job.adapter_rank else ()
    for op in layer.operators(work):
        if isinstance(op, Attention):
            yield op, [op.gradient(flash=job.software.flash_attention)]
        elif isinstance(op, Elementwise | Scan):
            yield op, [op.gradient()]
        elif not job.adapter_rank:
            yield op, [op.input_gradient(), op.weight_gradient(), *_accumulation(job, op)]
        else:
            yield op, [op.input_gradient()]
            if op.name in adapted:
                yield from _adapter_operators(job, op)


def _accumulation(job: TrainingJob, op: Matmul) -> list[Operator]:
    """Plain PyTorch adds a weight's gradient to its buffer in a kernel of its own."""
    if job.software.runtime != "eager":
        return []
    return [Elementwise("accumulate", op.groups * op.n * op.k * (op.output_size + job.software.habits.gradient_bytes))]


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
    cost = weighted_sum((1.0, _layer_cost(job, layer, work, layouts)) for layer in layers)
    if not any(layer.reduces for layer in layers):
        return cost
    # The host launches kernels while the GPU runs earlier ones, so a block takes about the longer of the two.
    host_s = job.software.host_s(experts=any(isinstance(layer, Experts) for layer in layers))
    host_s = host_s + (launch_weight(layers) - 1) * job.software.host_s(experts=False)
    return cost._replace(
        host_s=(cost.total_s**HOST_OVERLAP + host_s**HOST_OVERLAP) ** (1 / HOST_OVERLAP) - cost.total_s
    )


def _layer_cost(job: TrainingJob, layer: Layer, work: Work, layouts: Layouts) -> Cost:
    software = job.software
    forward_s: dict[type[Operator], Array] = dict.fromkeys((Matmul, Attention, Scan, Elementwise), 0.0)
    backward_s: Array = 0.0
    for op, gradients in training_operators(job, layer, work):
        forward_s[type(op)] = forward_s[type(op)] + operator_s(op, job.device)
        backward_s = backward_s + sum(operator_s(gradient, job.device) for gradient in gradients)

    saved = layer.saved(work.split)
    if software.runtime == "eager":  # keeps a matmul's input in 16 bits, and often as it was gathered
        gathered = layer.saved(replace(work.split, sequence_parallel=False)).linear_inputs - saved.linear_inputs
        input_bytes = (saved.linear_inputs + job.constants["gathered_input_share"] * gathered) * work.value_bytes
    else:
        input_bytes = saved.linear_inputs * BYTES_PER_VALUE[job.precisions.activations]
    score_bytes = saved.score_rows * job.seq_len * SCORE_BYTES * (not software.flash_attention)
    # Selective recomputation began as attention alone. Later it came to mean the norms and activations.
    redoes_attention = not (software.selects_layers and software.flash_attention)
    cost = Cost(
        forward_s=sum(forward_s.values()),
        backward_s=backward_s,
        selective_s=redoes_attention * forward_s[Attention] + software.selects_layers * forward_s[Elementwise],
        saved_bytes=work.tokens * (saved.plain * work.value_bytes + input_bytes + score_bytes),
        selective_bytes=work.tokens * (software.selects_layers * input_bytes + score_bytes),
    )
    traffic = layer_traffic(job, layer, work, layouts, cost.forward_s + backward_s, 3 * forward_s[Attention])
    return _with_params(cost, job, layer, work.split)._replace(**traffic)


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
