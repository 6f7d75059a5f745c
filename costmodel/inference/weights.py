"""A checkpoint as an engine loads it: its formats, the bytes on each GPU, and the ways in which it can be sharded."""

from dataclasses import dataclass

import numpy as np

from costmodel.core.formats import BYTES_PER_VALUE, Precisions, is_low_precision
from costmodel.core.units import Array
from costmodel.inference.spec import ServingPrecision
from costmodel.models.layers import Layer
from costmodel.models.model import Model
from costmodel.models.work import Split

SCALE_BYTES_PER_4_BIT_WEIGHT = 1 / 32  # a one-byte scale for each 32 weights, or a four-byte one for each 128


@dataclass(frozen=True)
class Checkpoint:
    """A model in the formats in which it is served, and what a plan should say about them."""

    model: Model
    precisions: Precisions
    assumptions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, model: Model, given: ServingPrecision) -> "Checkpoint":
        """What the spec gives, else the checkpoint's own quantization, else bf16."""
        published = model.quantization or Precisions()
        weights = given.weights or published.weights
        if given.weights in (None, published.weights):
            activations = given.activations or published.activations
        else:
            activations = given.activations or ("bf16" if is_low_precision(weights) else weights)
        only_experts = weights == "fp4" and model.experts is not None
        notes = ("Only the experts are in fp4, as in most published checkpoints.",) * only_experts
        return cls(model, Precisions(weights, activations, given.kv or "bf16", only_experts), notes)


def weight_bytes(model: Model, precisions: Precisions, split: Split, pp: Array) -> Array:
    """On the fullest GPU of a replica."""
    unquantized_bytes = BYTES_PER_VALUE[precisions.unquantized]

    def stored_bytes(layer: Layer) -> Array:
        total = layer.params(split) * unquantized_bytes
        for linear in layer.linears(split):
            size = BYTES_PER_VALUE[linear.formats(precisions).weights]
            total = total + linear.weights * (size + (size < 1) * SCALE_BYTES_PER_4_BIT_WEIGHT - unquantized_bytes)
        return total

    embedding_bytes, lm_head_bytes = (sum(map(stored_bytes, layers)) for layers in (model.embedding, model.lm_head))
    ends_bytes = np.where(
        (pp > 1) | model.tied, np.maximum(embedding_bytes, lm_head_bytes), embedding_bytes + lm_head_bytes
    )
    return model.sum_over_blocks(stored_bytes) * stage_fraction(model, pp) + ends_bytes


def stage_fraction(model: Model, pp: Array) -> Array:
    """The fullest pipeline stage's share of the blocks."""
    return np.ceil(len(model.blocks) / pp) / len(model.blocks)


def loads(model: Model, precisions: Precisions, split: Split) -> Array:
    """Whether an engine can cut the checkpoint into these shards."""
    return model.splits_evenly(split.tp)


def why_it_will_not_load(model: Model, precisions: Precisions, split: Split) -> str | None:
    """For one layout, the cause and the fix. None where it loads."""
    return next(iter(model.split_warnings(int(np.max(split.tp)))), None)
