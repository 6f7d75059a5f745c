"""Speculative decoding: a drafter proposes tokens, and one pass of the model verifies them all."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from costmodel.core.errors import SpecError
from costmodel.core.formats import Precisions
from costmodel.inference.spec import ServingPrecision, Speculative
from costmodel.inference.weights import Checkpoint
from costmodel.models.attention import AttentionLayer, GroupedAttention
from costmodel.models.layers import Head, Mlp, Norm, Projection
from costmodel.models.model import Block, Model

Method = Literal["mtp", "eagle", "model"]

USUAL_DRAFT_TOKENS: dict[Method, int] = {"mtp": 1, "eagle": 3, "model": 4}
PUBLISHED_TOKENS_PER_STEP: dict[Method, dict[int, float]] = {
    "mtp": {1: 1.85, 2: 2.18, 3: 2.44},  # DeepSeek-V3's report; LMSYS, 17 July 2025
    "eagle": {2: 2.36, 3: 2.79, 4: 3.08, 5: 3.32, 7: 3.54},  # EAGLE-3 on Llama 8B, measured on vLLM (docs/sources.md)
}
"""By the number of drafts."""
DRAFT_MODEL_ACCEPTANCE = 0.7
"""The chance that a small model's draft is kept. Leviathan, Kalman and Matias (2023) found 0.5 to 0.8."""
EAGLE_VOCAB, EAGLE_FEATURES = 32_000, 3
"""An EAGLE-3 head drafts from the commonest tokens, and reads the hidden states of three of the model's layers."""


@dataclass(frozen=True)
class Speculation:
    method: Method
    drafter: Model
    precisions: Precisions
    """The drafter's."""
    draft_tokens: int
    accepted_per_step: float
    """With the bonus token."""

    @classmethod
    def of(cls, given: Speculative, target: Checkpoint, draft_model: Model | None) -> "Speculation":
        """`draft_model` is the drafter where the spec names a model."""
        method: Method = "model" if draft_model else "mtp" if given.drafter == "mtp" else "eagle"
        if draft_model and draft_model.params_active >= target.model.params_active:
            advice = "A drafter must be quicker than the model. Give a smaller one, or mtp or eagle."
            raise SpecError.at("speculative.drafter", advice)
        if method == "mtp":
            drafter = replace(target, model=_mtp_layer(target.model))
        else:
            drafter = Checkpoint.of(draft_model or _eagle_head(target.model), ServingPrecision(kv=target.precisions.kv))
        drafts = given.draft_tokens or USUAL_DRAFT_TOKENS[method]
        accepted = given.accepted_per_step or usual_tokens_per_step(method, drafts)
        return cls(method, drafter.model, drafter.precisions, drafts, accepted)


def tokens_per_step(acceptance: float, draft_tokens: int) -> float:
    """1 + a + ... + a^k, where each of k drafts is kept with chance a if those before it were."""
    return sum(acceptance**position for position in range(draft_tokens + 1))


def usual_tokens_per_step(method: Method, draft_tokens: int) -> float:
    """As published. Drafts beyond the most that were measured are credited with nothing."""
    if method == "model":
        return tokens_per_step(DRAFT_MODEL_ACCEPTANCE, draft_tokens)
    published = {0: 1.0} | PUBLISHED_TOKENS_PER_STEP[method]
    return float(np.interp(draft_tokens, list(published), list(published.values())))


def _with_one_block(model: Model, block: Block, features: int, head: Head) -> Model:
    """A drafter that reads the model's embedding, and projects that and its hidden states down to one block's input."""
    embedding = (model.embedding[0], Projection(features * model.hidden, model.hidden))
    return replace(model, embedding=embedding, blocks=(block,), lm_head=(Norm(model.hidden), head), encoder_params=0)


def _mtp_layer(model: Model) -> Model:
    """One more block like the model's last attention and its last MLP or experts, before the model's own head."""
    attends = [block for block in model.blocks if any(isinstance(layer, AttentionLayer) for layer in block)]
    return _with_one_block(model, (attends or model.blocks)[-1], 2, model.lm_head[-1])


def _eagle_head(model: Model) -> Model:
    """One dense block in Llama's proportions."""
    hidden, heads = model.hidden, model.heads
    attention = GroupedAttention(hidden=hidden, heads=heads, kv_heads=math.gcd(heads, 8), head_dim=128)
    block = (Norm(hidden), attention, Norm(hidden), Mlp(hidden, 3.5 * hidden))
    head = Head(hidden, min(model.vocab, EAGLE_VOCAB))
    return replace(_with_one_block(model, block, EAGLE_FEATURES, head), quantization=None)
