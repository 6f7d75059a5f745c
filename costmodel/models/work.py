"""What one GPU puts through a layer in one pass. Training, prefill and decode differ only in these values."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Self

import numpy as np

from costmodel.core.formats import BYTES_PER_VALUE, Precisions
from costmodel.core.units import Array
from costmodel.hardware.device import Scores


@dataclass(frozen=True)
class Split:
    """How a layer is divided between GPUs."""

    tp: Array = 1.0
    ep: Array = 1.0
    expert_tp: Array = 1.0
    """How many of the `tp` GPUs share one expert's matrices."""
    sequence_parallel: Array = False

    @property
    def residual_share(self) -> Array:
        """Outside the matmuls every GPU holds all tokens, unless sequence parallelism divides them."""
        return np.where(self.sequence_parallel, 1 / self.tp, 1.0)


UNSPLIT = Split()


class Phase(Enum):
    TRAINING = "training"
    PREFILL = "prefill"
    DECODE = "decode"


@dataclass(frozen=True)
class Sequences:
    """`count` sequences in one phase, each adding `new_tokens` to the `cached_tokens` that it already has."""

    phase: Phase
    count: Array
    new_tokens: Array
    cached_tokens: Array = 0.0

    @classmethod
    def training(cls, count: Array, seq_len: Array) -> Self:
        return cls(Phase.TRAINING, count, seq_len)

    @classmethod
    def prefill(cls, count: Array, new_tokens: Array, cached_tokens: Array = 0.0) -> Self:
        return cls(Phase.PREFILL, count, new_tokens, cached_tokens)

    @classmethod
    def decode(cls, count: Array, cached_tokens: Array, draft_tokens: int = 0) -> Self:
        """A decode step adds one token to each sequence, and any drafts that it verifies."""
        return cls(Phase.DECODE, count, 1.0 + draft_tokens, cached_tokens)

    @property
    def tokens(self) -> Array:
        return self.count * self.new_tokens

    def pairs(self, window: int | None, scores: Scores) -> Array:
        """Query-key pairs for one head. A causal mask halves the square, and a window cuts it to a band."""
        length = self.cached_tokens + self.new_tokens
        if scores == "full_square":
            return self.tokens * length
        return self.count * (_causal_pairs(length, window) - _causal_pairs(self.cached_tokens, window))

    def chunked_pairs(self, chunk: int | None) -> Array:
        """Query-key pairs where tokens see only their own chunk, so that each chunk is a causal triangle."""
        before, after = self.cached_tokens, self.cached_tokens + self.new_tokens
        return self.count * (after * within(after, chunk) - before * within(before, chunk)) / 2

    def keys(self, window: int | None) -> Array:
        """Tokens whose keys and values are read."""
        return self.count * (self.new_tokens + within(self.cached_tokens, window))


def within(tokens: Array, window: int | None) -> Array:
    return tokens if window is None else np.minimum(tokens, window)


def _causal_pairs(length: Array, window: int | None) -> Array:
    reach = within(length, window)
    return reach * (length - reach / 2)


@dataclass(frozen=True)
class Work:
    """One forward pass on one GPU. A serving batch may mix prefill and decode."""

    batch: tuple[Sequences, ...]
    split: Split = UNSPLIT
    precisions: Precisions = Precisions()  # noqa: RUF009 (frozen)
    scores: Scores = "causal"
    routing_spread: Array = 1.0
    """1 where tokens pick experts at random, and less where they favour the same ones."""
    routed_ratio: Array = 1.0
    """The tokens that reach this GPU's experts, over those that would if every GPU held as many as this one."""

    @cached_property
    def tokens(self) -> Array:
        return sum(sequences.tokens for sequences in self.batch)

    @property
    def logit_tokens(self) -> Array:
        """Training and decoding need logits for every token, and a prompt only for its last."""
        if all(sequences.phase is Phase.TRAINING for sequences in self.batch):
            return self.tokens
        return np.maximum(sum(each.count if each.phase is Phase.PREFILL else each.tokens for each in self.batch), 1)

    @property
    def value_bytes(self) -> float:
        """The size of one value of the residual stream."""
        return BYTES_PER_VALUE[self.precisions.unquantized]
