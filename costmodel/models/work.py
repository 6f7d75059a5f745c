"""What one GPU puts through a layer in one pass. Training, prefill and decode differ only in these values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from costmodel.core.formats import BYTES_PER_VALUE, Precisions
from costmodel.core.units import Array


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


WHOLE = Split()


@dataclass(frozen=True)
class Sequences:
    """`count` sequences, each adding `new_tokens` to the `cached_tokens` that it already has."""

    count: Array
    new_tokens: Array
    cached_tokens: Array = 0.0

    def pairs(self, window: int | None, *, causal: bool) -> Array:
        """Query-key pairs for one head. A causal mask halves the square, and a window cuts it to a band."""
        length = self.cached_tokens + self.new_tokens
        if not causal:
            return self.count * self.new_tokens * length
        return self.count * (_causal_pairs(length, window) - _causal_pairs(self.cached_tokens, window))

    def chunked_pairs(self, chunk: int | None) -> Array:
        """Where tokens see only their own chunk, each chunk is a causal triangle."""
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
    batch: tuple[Sequences, ...]
    split: Split = WHOLE
    precisions: Precisions = Precisions()  # noqa: RUF009 (frozen)
    causal: bool = True
    """False counts the full attention square, which is what kernels without flash attention compute."""
    sampled_tokens: Array | None = None
    """How many tokens need logits. In training all do."""
    routing_spread: Array = 1.0
    """1 where tokens pick experts at random, and less where they favour the same ones."""

    @cached_property
    def tokens(self) -> Array:
        return sum(sequences.count * sequences.new_tokens for sequences in self.batch)

    @property
    def value_bytes(self) -> float:
        """The size of one value of the residual stream."""
        return BYTES_PER_VALUE[self.precisions.plain]
