"""A checkpoint as an engine loads it: its formats, the bytes on each GPU, and the ways in which it can be sharded."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, reduce

import numpy as np

from costmodel.core.formats import BYTES_PER_VALUE, Format, Precisions, Scheme, grouped_integers, is_low_precision
from costmodel.core.units import Array
from costmodel.core.wording import exact
from costmodel.inference.spec import ServingPrecision
from costmodel.models.layers import Layer, Linear
from costmodel.models.model import Block, Model, Quantization
from costmodel.models.work import UNSPLIT, Split

USUAL_INT4 = grouped_integers("int4", 128, zero_points=True)


@dataclass(frozen=True)
class Checkpoint:
    """A model in the formats in which it is served, and what a plan should say about them."""

    model: Model
    precisions: Precisions
    assumptions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, model: Model, given: ServingPrecision) -> "Checkpoint":
        """The checkpoint as published, unless the spec gives its weights another format."""
        published = model.quantization
        if published and given.weights in (None, published.weights):
            return _as_published(model, published, given)
        weights = given.weights or "bf16"
        activations = given.activations or ("bf16" if is_low_precision(weights) else weights)
        precisions = Precisions(weights, activations, given.kv or "bf16")
        if BYTES_PER_VALUE[weights] < 1:
            return _in_four_bits(model, precisions)
        return cls(model, precisions, warnings=() if given.weights else model.quantization_warnings)


def _as_published(model: Model, published: Quantization, given: ServingPrecision) -> Checkpoint:
    activations = given.activations or published.activations
    precisions = Precisions(published.weights, activations, given.kv or published.kv or "bf16")

    @cache
    def served(block: Block, schemes: tuple[tuple[str, Scheme], ...]) -> tuple[tuple[str, Scheme], ...]:
        if activations != published.activations:
            schemes = tuple((name, replace(scheme, activations=activations)) for name, scheme in schemes)
        return tuple(({linear.name: precisions.spared for linear in _quantizable(block)} | dict(schemes)).items())

    stored = model.stored_as(list(map(served, (*model.blocks, model.lm_head), published.schemes)))
    notes = _mixture_of_formats(stored, precisions)
    if published.kv and not given.kv:
        notes += (f"The checkpoint asks for its KV cache in {published.kv}. Give precision.kv for another format.",)
    return Checkpoint(stored, precisions, notes, model.quantization_warnings)


def _in_four_bits(model: Model, precisions: Precisions) -> Checkpoint:
    """The usual published form. Its group size is a guess, so it rules out no layout."""
    usual = model.usual_fp4 if precisions.weights == "fp4" else USUAL_INT4
    usual, spared = replace(usual, activations=precisions.activations), precisions.spared
    only_experts = precisions.weights == "fp4" and model.experts is not None

    @cache
    def served(block: Block) -> tuple[tuple[str, Scheme], ...]:
        return tuple((each.name, usual if each.routed or not only_experts else spared) for each in _quantizable(block))

    notes = ("Only the experts are in fp4, as in most published checkpoints.",) * only_experts
    notes += (f"Each {usual.group_inputs} {precisions.weights} weights share a scale, as is usual.",)
    return Checkpoint(model.stored_as([*map(served, model.blocks), ()]), precisions, notes)


def _quantizable(block: Block) -> list[Linear]:
    return [linear for layer in block for linear in layer.linears(UNSPLIT) if linear.quantized]


def _mixture_of_formats(model: Model, precisions: Precisions) -> tuple[str, ...]:
    weights: dict[Format, float] = {}
    for layer, count in model.layers:
        for linear in layer.stored_linears(UNSPLIT):
            if linear.scheme:
                weights[linear.scheme.weights] = weights.get(linear.scheme.weights, 0) + count * float(linear.weights)
    others = [
        f"{count / model.params_total:.1%} in {name}" for name, count in weights.items() if name != precisions.weights
    ]
    return (f"The checkpoint sets formats by module, which puts {' and '.join(others)}.",) * bool(others)


def weight_bytes(model: Model, precisions: Precisions, split: Split, pp: Array) -> Array:
    """On the fullest GPU of a replica. The first stage holds any encoders, which tensor parallelism divides."""
    unquantized_bytes = BYTES_PER_VALUE[precisions.unquantized]

    def stored_bytes(layer: Layer) -> Array:
        total = layer.params(split) * unquantized_bytes
        for linear in layer.stored_linears(split):
            total = total + linear.weights * (linear.formats(precisions).bytes_per_weight - unquantized_bytes)
        return total

    embedding_bytes, lm_head_bytes = (sum(map(stored_bytes, layers)) for layers in (model.embedding, model.lm_head))
    encoder_bytes = model.encoder_params * unquantized_bytes / split.tp
    tables_bytes = np.maximum(embedding_bytes, lm_head_bytes) if model.tied else embedding_bytes + lm_head_bytes
    ends_bytes = np.where(
        pp > 1, np.maximum(encoder_bytes + embedding_bytes, lm_head_bytes), encoder_bytes + tables_bytes
    )
    return model.sum_over_blocks(stored_bytes) * stage_fraction(model, pp) + ends_bytes


def stage_fraction(model: Model, pp: Array) -> Array:
    """The fullest pipeline stage's share of the blocks."""
    return np.ceil(len(model.blocks) / pp) / len(model.blocks)


@dataclass(frozen=True)
class _Cut:
    """One side of a quantized matrix, and what each GPU's part of it must be a multiple of."""

    linear: Linear
    whole: float
    shard: Array
    unit: int | None

    @property
    def loads(self) -> Array:
        uncut = self.shard == self.whole
        return uncut if self.unit is None else uncut | (self.shard % self.unit == 0)


def _cuts(model: Model, split: Split) -> Iterator[_Cut]:
    """As vLLM checks them: the inputs of a matrix, and where scales span blocks, the outputs of each of its parts."""
    for layer in model.block_layers:
        for whole, shard in zip(layer.stored_linears(UNSPLIT), layer.stored_linears(split), strict=True):
            scheme = whole.scheme or Scheme()
            unit = scheme.expert_shard_unit if whole.routed else scheme.shard_unit
            if unit != 1:
                yield _Cut(whole, float(whole.inputs), shard.inputs, unit)
            if unit != 1 and scheme.group_outputs > 1:
                for (_, outputs), (_, shard_outputs) in zip(whole.parts, shard.parts, strict=True):
                    yield _Cut(whole, float(outputs), shard_outputs, scheme.group_outputs)


def loads(model: Model, split: Split) -> Array:
    """Whether an engine can cut the checkpoint into these shards. `model` is a `Checkpoint`'s."""
    return reduce(np.logical_and, (cut.loads for cut in _cuts(model, split)), model.splits_evenly(split.tp))


def why_it_will_not_load(model: Model, precisions: Precisions, split: Split) -> str | None:
    """For one layout, the cause and the fix. None where it loads."""
    tp = int(np.max(split.tp))
    if uneven := model.split_warnings(tp):
        return uneven[0]
    cut = next((cut for cut in _cuts(model, split) if not np.all(cut.loads)), None)
    if cut is None:
        return None
    if cut.unit is None:
        return f"Engines cannot divide a bitsandbytes checkpoint over tp {tp}. Give a tp of 1, and use pp."
    scheme, shard = cut.linear.formats(precisions), float(np.max(cut.shard))
    cause = (
        f"This layout will not load. It cuts the {cut.whole:,.0f} channels of the {cut.linear.name} matrix into "
        f"shards of {exact(round(shard, 2))}, but its {scheme.weights} scales need whole "
        f"{'blocks' if scheme.group_outputs > 1 else 'groups'} of {cut.unit}."
    )
    widths = model.splits_text(lambda width: loads(model, Split(width, expert_tp=width)))
    if cut.linear.routed and loads(model, Split(tp, ep=tp)):
        return f"{cause} Give an ep of {tp}, which keeps each expert whole, or a tp of {widths}."
    return f"{cause} Give a tp of {widths}, and use pp for more GPUs."
