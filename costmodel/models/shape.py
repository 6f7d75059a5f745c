"""Models without a config: a shape given by hand, or a typical one for its parameter counts."""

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

MIXTURE_KV_HEADS = 4
ACTIVE_FRACTIONS = (0.005, 0.9)
"""The least and most `active / params` that `typical_mixture` has a believable shape for."""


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
    shape = _typical_shape(params, rough_hidden=(8 * params) ** (1 / 3))
    return _as_assumed(_build(shape, _width_to_reach(params, shape)), "Only the size is given")


def typical_mixture(params: int, active: int) -> Model:
    """Routed experts and a shared one in each layer, as wide as it takes to have exactly these counts.

    Published mixtures are narrower and deeper than a dense model of their active size, and have more heads.
    """
    dense = _typical_shape(active, rough_hidden=(5 * active) ** (1 / 3))
    heads = 2 ** math.ceil(math.log2(dense.heads))
    wide = {"heads": heads, "head_dim": dense.hidden // dense.heads, "kv_heads": min(heads, MIXTURE_KV_HEADS)}
    shape = dense.model_copy(update=wide)
    idle_width = (params - active) / _params_per_width(shape)
    sparsity = 1 + idle_width / _width_to_reach(active, shape)
    # The less sparse have fewer and wider experts: Mixtral picks 2 of 8, gpt-oss-20b 4 of 32 and Qwen3 8 of 128.
    usual_per_token = min(max(sparsity / 2, 2), 8)
    # A power of two, so that expert parallelism divides it on any usual number of GPUs.
    experts = min(max(2 ** round(math.log2(usual_per_token * sparsity)), 8), 1024)
    shape = shape.model_copy(update={"experts": experts})
    active_width = _width_to_reach(active, shape)
    # With a shared expert as wide as the others, the sparsity would be (experts + 1) / (per_token + 1).
    per_token = max(math.floor((experts + 1) / (1 + idle_width / active_width) - 1), 1)
    width = idle_width / (experts - per_token)
    shape = shape.model_copy(update={"experts_per_token": per_token})
    return _as_assumed(_build(shape, width, active_width - per_token * width), "Only the two sizes are given")


def _typical_shape(params: int, rough_hidden: float) -> Shape:
    step = min(2 ** round(math.log2(rough_hidden / 4)), 2048)
    hidden = step * round(rough_hidden / step)
    heads = max(hidden // (128 if hidden >= 2048 else 64 if hidden >= 512 else 16), 1)
    vocab = 128_256 if params >= 3e9 else min(32_000, params // (8 * hidden))
    layers = (params - 2 * vocab * hidden) / (12.75 * hidden**2)
    return Shape(
        layers=min(4 * round(layers / 4) if layers > 16 else round(layers), MAX_LAYERS),
        hidden=hidden,
        heads=heads,
        kv_heads=math.gcd(heads, 8),
        vocab=vocab,
    )


def _params_per_width(shape: Shape) -> int:
    """A gated MLP has three matrices."""
    return 3 * shape.hidden * shape.layers


def _width_to_reach(params: int, shape: Shape) -> float:
    """The width of MLP that brings the rest of the model, routers included, up to `params`."""
    return (params - _build(shape, 0).params_total) / _params_per_width(shape)


def _as_assumed(model: Model, why: str) -> Model:
    return replace(model, assumptions=(f"{why}, so a typical shape is assumed. {model.assumptions[0]}",))


def _build(shape: Shape, width: float, shared_width: float = 0) -> Model:
    attention = GroupedAttention(
        hidden=shape.hidden,
        heads=shape.heads,
        window=shape.window,
        kv_heads=shape.kv_heads or shape.heads,
        head_dim=shape.head_dim or shape.hidden // shape.heads,
    )
    norm, mlp = Norm(shape.hidden), Mlp(shape.hidden, width, shape.gated)
    shared = replace(mlp, width=shared_width) if shared_width else None
    mixture = Experts(mlp, shape.experts, shape.experts_per_token, shared) if shape.experts else None
    block = (norm, attention, norm, mixture or mlp)
    mlps = f"{shape.experts:,} experts ({shape.experts_per_token} a token), each a" if shape.experts else "a"
    beside = f" a shared expert of width {shared_width:,.0f}," if shared else ""
    description = (
        f"The model has {shape.layers} layers of width {shape.hidden:,}, {shape.heads} heads of {attention.head_dim} "
        f"with {attention.kv_heads} KV heads, {mlps} {'gated' if shape.gated else 'two-matrix'} MLP of width "
        f"{width:,.0f},{beside} and a {'tied' if shape.tied else 'separate'} head over {shape.vocab:,} tokens."
    )
    return Model(
        embedding=(Embedding(shape.hidden, shape.vocab),),
        blocks=(block,) * shape.layers,
        lm_head=(norm, Head(shape.hidden, shape.vocab)),
        tied=shape.tied,
        assumptions=(description,),
    )
