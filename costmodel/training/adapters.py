"""LoRA and QLoRA: which matrices get adapters, their parameters, and the operators that they add."""

from collections.abc import Iterable, Iterator

from costmodel.core.formats import Precisions
from costmodel.core.units import Array
from costmodel.hardware.operators import Elementwise, Matmul, Operator
from costmodel.models.layers import Linear
from costmodel.training.recipe import Recipe
from costmodel.training.workload import Workload

NF4_BYTES = 4.127 / 8  # QLoRA's 4-bit weights with their doubly quantized scales


def adapted_outputs(recipe: Recipe, linear: Linear) -> list[Array]:
    """The outputs of each of this layer's matrices that gets an adapter. Routers and the head never do."""
    if not linear.quantized or (recipe.lora_targets != "all" and not linear.name.startswith("attention")):
        return []
    parts = linear.parts or ((linear.name, linear.outputs),)
    return [outputs for name, outputs in parts if recipe.lora_targets != "qv" or name in ("query", "value")]


def adapter_operators(workload: Workload, linear: Linear, frozen: Matmul) -> Iterator[tuple[Operator, list[Operator]]]:
    unquantized, rank = (
        Precisions(workload.precisions.unquantized, workload.precisions.unquantized),
        workload.recipe.lora_rank,
    )
    for outputs in adapted_outputs(workload.recipe, linear):
        for half in (Linear("adapter", frozen.k, rank), Linear("adapter", rank, outputs)):
            op = half.matmul(frozen.m, unquantized, frozen.groups)
            yield op, [op.input_gradient(), op.weight_gradient()]
        merge = Elementwise("adapter", 3 * frozen.groups * frozen.m * outputs * frozen.output_size)  # an addition
        yield merge, [merge]
    if workload.recipe.method == "qlora" and linear.quantized:
        unpack = Elementwise("dequantize", frozen.groups * frozen.n * frozen.k * (NF4_BYTES + frozen.output_size))
        yield unpack, [unpack]


def adapter_params(recipe: Recipe, linears: Iterable[Linear]) -> Array:
    """Each adapted matrix gets a pair of low-rank ones."""
    return sum(
        linear.copies * recipe.lora_rank * (linear.inputs + outputs)
        for linear in linears
        for outputs in adapted_outputs(recipe, linear)
    )
