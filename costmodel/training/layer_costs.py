"""What one micro-batch costs one GPU in some layers, forward and back: time, traffic, parameters and activations."""

import operator
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import NamedTuple

from costmodel.core.formats import BYTES_PER_VALUE
from costmodel.core.units import Array
from costmodel.hardware.operators import Attention, Elementwise, Matmul, Operator, Scan, operator_s
from costmodel.models.attention import LatentAttention
from costmodel.models.experts import Experts
from costmodel.models.layers import Layer, Linear
from costmodel.models.model import relative_launch_cost
from costmodel.models.roofline import OperatorPoint, operator_points
from costmodel.models.work import Sequences, Split, Work
from costmodel.training.adapters import NF4_BYTES, adapter_operators, adapter_params
from costmodel.training.layer_traffic import layer_traffic
from costmodel.training.layouts import Layouts
from costmodel.training.recipe import Recipe
from costmodel.training.workload import Workload

SCORE_BYTES = 5  # without flash attention: the softmax's output, the dropout mask and the dropout's output


class Cost(NamedTuple):
    """One micro-batch on one GPU. Every field adds up over layers. Traffic times are the exposed part only."""

    forward_s: Array = 0.0
    backward_s: Array = 0.0
    host_s: Array = 0.0
    """Waiting for the host to launch kernels."""
    forward_host_s: Array = 0.0
    """The same in a forward pass alone, as when it is recomputed."""
    selective_s: Array = 0.0
    """What selective recomputation repeats, before any whole blocks."""
    tensor_s: Array = 0.0
    context_s: Array = 0.0
    expert_s: Array = 0.0
    overlapped_expert_s: Array = 0.0
    """What `expert_s` leaves out, and only a schedule that runs two micro-batches at once can hide."""
    tensor_bytes: Array = 0.0
    context_bytes: Array = 0.0
    expert_bytes: Array = 0.0
    dense_params: Array = 0.0
    """Trained parameters outside the routed experts."""
    routed_params: Array = 0.0
    dense_frozen_bytes: Array = 0.0
    routed_frozen_bytes: Array = 0.0
    saved_bytes: Array = 0.0
    """Activations kept for the backward pass."""
    selective_bytes: Array = 0.0
    """The part of `saved_bytes` that selective recomputation frees."""
    frozen_model_s: Array = 0.0
    """The forward pass of DPO's reference, or of the teacher."""
    frozen_model_dense_bytes: Array = 0.0
    frozen_model_routed_bytes: Array = 0.0

    @property
    def forward_traffic_s(self) -> Array:
        return (self.tensor_s + self.context_s + self.expert_s) / 2

    @property
    def forward_alone_s(self) -> Array:
        """A pass with no backward one, beside which the experts' traffic could hide."""
        return self.forward_s + self.forward_traffic_s + self.overlapped_expert_s / 2 + self.forward_host_s

    @property
    def total_s(self) -> Array:
        own_s = self.forward_s + self.backward_s + self.host_s + self.tensor_s + self.context_s + self.expert_s
        return own_s + self.frozen_model_s


def weighted_sum(costs: Iterable[tuple[Array, Cost]]) -> Cost:
    """Many weights and fields are a plain 0 or 1, and skipping that arithmetic speeds up a search."""
    terms = [cost if _is(1, weight) else _scaled(cost, weight) for weight, cost in costs if not _is(0, weight)]
    return Cost(*(reduce(operator.add, field) for field in zip(*terms, strict=True)))


def _scaled(cost: Cost, weight: Array) -> Cost:
    return Cost(*(0.0 if _is(0, value) else weight * value for value in cost))


def _is(number: float, value: Array) -> bool:
    return isinstance(value, float) and value == number


def micro_batch_work(workload: Workload, layouts: Layouts) -> Work:
    """Context parallelism gives each rank an equal share of every sequence's tokens and of its attention."""
    sequence_count = workload.sequences(layouts.micro_batch)
    count = sequence_count / layouts.cp
    if workload.packed:
        # Only flash attention skips the pairs that lie in different documents.
        sequences = (
            workload.documents(count)
            if workload.recipe.flash_attention
            else Sequences.training(count, float(workload.seq_len))
        )
    else:
        sequences = Sequences.training(count, workload.padded_tokens(sequence_count))
    return Work((sequences,), layouts.split(workload.model), workload.precisions, workload.device.kernels.scores)


def most_tokens(workload: Workload, layouts: Layouts) -> Array:
    """In one rank's share of a micro-batch whose sequences are all of full length."""
    return workload.sequences(layouts.micro_batch) * workload.seq_len / layouts.cp


def forward_points(workload: Workload, chosen: Layouts) -> list[OperatorPoint]:
    """The operators of one micro-batch's forward pass, for the roofline."""
    return operator_points(workload.model, workload.device, micro_batch_work(workload, chosen))


def training_operators(workload: Workload, layer: Layer, work: Work) -> Iterator[tuple[Operator, list[Operator]]]:
    """Each forward operator with those of its backward pass. Frozen weights need no gradient of their own."""
    recipe = workload.recipe
    linears = {linear.name: linear for linear in layer.linears(work.split)} if recipe.lora_rank else {}
    for op in layer.operators(work):
        if isinstance(op, Attention):
            yield op, [op.gradient(flash=recipe.flash_attention)]
        elif isinstance(op, Elementwise | Scan):
            yield op, [op.gradient()]
        elif not recipe.lora_rank:
            yield op, [op.input_gradient(), op.weight_gradient(), *_accumulation(workload, op)]
        else:
            yield op, [op.input_gradient()]
            if op.name in linears:
                yield from adapter_operators(workload, linears[op.name], op)


def _accumulation(workload: Workload, op: Matmul) -> list[Operator]:
    """Plain PyTorch adds a weight's gradient to its buffer in a kernel of its own."""
    if workload.stack.runtime != "eager":
        return []
    return [Elementwise("accumulate", op.groups * op.n * op.k * (op.output_size + workload.recipe.gradient_bytes))]


def layers_cost(workload: Workload, layers: tuple[Layer, ...], layouts: Layouts) -> Cost:
    work = micro_batch_work(workload, layouts)
    cost = weighted_sum((1.0, _layer_cost(workload, layer, work, layouts)) for layer in layers)
    if not any(layer.all_reduces for layer in layers):
        return cost
    # The host launches kernels while the GPU runs earlier ones, so a block takes about the longer of the two.
    local_experts = sum(layer.count / work.split.ep for layer in layers if isinstance(layer, Experts))
    host_s = workload.stack.host_s(relative_launch_cost(layers), local_experts)
    sharpness = workload.constants["roofline_sharpness"]

    def waiting_s(gpu_s: Array, launch_s: Array) -> Array:
        return (gpu_s**sharpness + launch_s**sharpness) ** (1 / sharpness) - gpu_s

    forward_host_s = waiting_s(cost.forward_s + cost.forward_traffic_s, host_s / 3)
    return cost._replace(host_s=waiting_s(cost.total_s, host_s), forward_host_s=forward_host_s)


def _layer_cost(workload: Workload, layer: Layer, work: Work, layouts: Layouts) -> Cost:
    forward_s: dict[type[Operator], Array] = dict.fromkeys((Matmul, Attention, Scan, Elementwise), 0.0)
    backward_s: Array = 0.0
    rebuilt_s: Array = 0.0
    for op, gradients in training_operators(workload, layer, work):
        passes = _relative_passes(workload, op)
        op_s = passes * operator_s(op, workload.device)
        forward_s[type(op)] = forward_s[type(op)] + op_s
        backward_s = backward_s + passes * sum(operator_s(gradient, workload.device) for gradient in gradients)
        rebuilt_s = rebuilt_s + _is_rebuilt(workload, layer, op) * op_s

    saved_bytes, selective_bytes = _saved_bytes_per_token(workload, layer, work)
    longest_tokens = most_tokens(workload, layouts)
    cost = Cost(
        forward_s=sum(forward_s.values()),
        backward_s=backward_s,
        selective_s=rebuilt_s,
        saved_bytes=longest_tokens * saved_bytes,
        selective_bytes=longest_tokens * selective_bytes,
    )
    traffic = layer_traffic(workload, layer, work, layouts, cost.forward_s + backward_s, 3 * forward_s[Attention])
    return _with_params(cost, workload.recipe, layer, work.split)._replace(**traffic)


def _relative_passes(workload: Workload, op: Operator) -> Array:
    """An operator's trips through memory, over those of the stack's norms and activations."""
    recipe, stack = workload.recipe, workload.stack
    if not isinstance(op, Elementwise):
        return 1.0
    usual = stack.passes(fused=recipe.compiled)
    if op.name == "softmax":
        return stack.passes(fused=recipe.fused_loss or (recipe.compiled and stack.runtime != "fused")) / usual
    if op.name == "dequantize":
        return workload.constants["passes_dequantize"] / usual
    return workload.constants["passes_experts"] if op.name.startswith("expert") else 1.0


def _rebuilds_inputs(workload: Workload, layer: Layer) -> bool:
    """Whether selective recomputation rebuilds this layer's matmul inputs. Megatron's fused dense layers keep them."""
    return workload.stack.runtime != "fused" or isinstance(layer, Experts | LatentAttention)


def _is_rebuilt(workload: Workload, layer: Layer, op: Operator) -> bool:
    """Selective recomputation repeats what is cheap for the memory that it frees."""
    if isinstance(op, Attention):
        return not workload.recipe.flash_attention
    if isinstance(op, Matmul):
        return isinstance(layer, LatentAttention) and op.name in ("attention query", "attention kv")
    return isinstance(op, Elementwise) and op.name != "expert routing" and _rebuilds_inputs(workload, layer)


def _saved_bytes_per_token(workload: Workload, layer: Layer, work: Work) -> tuple[Array, Array]:
    """What is kept for the backward pass, and the part of it that selective recomputation frees."""
    recipe, saved = workload.recipe, layer.saved(work.split)
    value_bytes, unfused = (
        work.value_bytes,
        0 if recipe.compiled else workload.constants["unfused_saved_copies"] * saved.gate,
    )
    input_size = value_bytes if workload.stack.runtime == "eager" else BYTES_PER_VALUE[workload.precisions.activations]
    input_bytes = saved.linear_inputs * input_size
    rebuilt_inputs = saved.cheap_inputs if workload.stack.runtime == "fused" else saved.linear_inputs
    score_bytes = 0.0 if recipe.flash_attention else saved.score_rows * workload.seq_len * SCORE_BYTES
    freed_bytes = rebuilt_inputs * input_size + saved.expanded * value_bytes + score_bytes
    return (saved.other + unfused) * value_bytes + input_bytes + score_bytes, freed_bytes


def _with_params(cost: Cost, recipe: Recipe, layer: Layer, split: Split) -> Cost:
    params, routed_params = layer.params(split), layer.routed_params(split)
    if not recipe.lora_rank:
        return cost._replace(dense_params=params - routed_params, routed_params=routed_params)

    def frozen_bytes(params: Array, linears: list[Linear]) -> Array:
        in_nf4 = sum(linear.weights for linear in linears if linear.quantized and recipe.method == "qlora")
        return in_nf4 * NF4_BYTES + (params - in_nf4) * recipe.value_bytes

    dense, routed = ([linear for linear in layer.linears(split) if linear.routed is side] for side in (False, True))
    return cost._replace(
        dense_params=adapter_params(recipe, dense),
        routed_params=adapter_params(recipe, routed),
        dense_frozen_bytes=frozen_bytes(params - routed_params, dense),
        routed_frozen_bytes=frozen_bytes(routed_params, routed),
    )
