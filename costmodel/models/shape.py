"""Models without a config: a shape given by hand, or a typical one for a parameter count."""

import math
from dataclasses import replace
from typing import Annotated, Self

from pydantic import Field, StrictBool, model_validator

from costmodel.core.documents import Document
from costmodel.core.errors import SpecError
from costmodel.core.quantities import Length, Whole
from costmodel.models.attention import GroupedAttention
from costmodel.models.experts import Experts
from costmodel.models.hf.reader import MAX_DIMENSION, MAX_LAYERS
from costmodel.models.layers import Embedding, Head, Mlp, Norm
from costmodel.models.model import Model

Dimension = Annotated[Whole, Field(ge=1, le=MAX_DIMENSION)]


class Shape(Document):
    """A Llama-like decoder."""

    layers: Annotated[Whole, Field(ge=1, le=MAX_LAYERS)]
    hidden: Dimension
    heads: Dimension
    kv_heads: Dimension | None = None
    """By default, as many as `heads`."""
    head_dim: Dimension | None = None
    """By default, `hidden / heads`."""
    intermediate: Dimension | None = None
    """The width of the MLP, or of one expert. By default, four times `hidden`."""
    gated: StrictBool = True
    vocab: Dimension = 128_256
    tied: StrictBool = False
    window: Annotated[Length, Field(ge=1, le=MAX_DIMENSION)] | None = None
    experts: Dimension | None = None
    experts_per_token: Dimension = 2

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.head_dim is None and self.hidden % self.heads:
            raise SpecError.at("heads", f"Give a number that divides hidden ({self.hidden:,}), or give head_dim.")
        if self.kv_heads and self.heads % self.kv_heads:
            raise SpecError.at("kv_heads", f"Give a number that divides heads ({self.heads:,}).")
        if self.experts and self.experts_per_token > self.experts:
            raise SpecError.at("experts_per_token", f"Give at most the number of experts, {self.experts:,}.")
        return self


def model_from_shape(shape: Shape) -> Model:
    return _build(shape, shape.intermediate or 4 * shape.hidden)


def typical_model(params: int) -> Model:
    """A dense model with Llama 3's proportions, whose MLP is as wide as it takes to have exactly `params`."""
    rough_hidden = (8 * params) ** (1 / 3)
    step = min(2 ** round(math.log2(rough_hidden / 4)), 2048)
    hidden = step * round(rough_hidden / step)
    heads = max(hidden // (128 if hidden >= 2048 else 64 if hidden >= 512 else 16), 1)
    vocab = 128_256 if params >= 3e9 else min(32_000, params // (8 * hidden))
    layers = (params - 2 * vocab * hidden) / (12.75 * hidden**2)
    shape = Shape(
        layers=min(4 * round(layers / 4) if layers > 16 else round(layers), MAX_LAYERS),
        hidden=hidden,
        heads=heads,
        kv_heads=math.gcd(heads, 8),
        vocab=vocab,
    )
    model = _build(shape, (params - _build(shape, 0).params_total) / (3 * hidden * shape.layers))
    return replace(
        model, assumptions=(f"Only the size is given, so a typical shape is assumed. {model.assumptions[0]}",)
    )


def _build(shape: Shape, width: float) -> Model:
    attention = GroupedAttention(
        hidden=shape.hidden,
        heads=shape.heads,
        window=shape.window,
        kv_heads=shape.kv_heads or shape.heads,
        head_dim=shape.head_dim or shape.hidden // shape.heads,
    )
    norm, mlp = Norm(shape.hidden), Mlp(shape.hidden, width, shape.gated)
    block = (norm, attention, norm, Experts(mlp, shape.experts, shape.experts_per_token) if shape.experts else mlp)
    mlps = f"{shape.experts} experts ({shape.experts_per_token} a token), each a" if shape.experts else "a"
    description = (
        f"The model has {shape.layers} layers of width {shape.hidden:,}, {shape.heads} heads of {attention.head_dim} "
        f"with {attention.kv_heads} KV heads, {mlps} {'gated' if shape.gated else 'two-matrix'} MLP of width "
        f"{width:,.0f}, and a {'tied' if shape.tied else 'separate'} head over {shape.vocab:,} tokens."
    )
    return Model(
        embedding=(Embedding(shape.hidden, shape.vocab),),
        blocks=(block,) * shape.layers,
        lm_head=(norm, Head(shape.hidden, shape.vocab)),
        tied=shape.tied,
        assumptions=(description,),
    )
