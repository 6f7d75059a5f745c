"""The global batch of a spec that gives none. It follows the data-parallel size, since every rank needs a share."""

import math
from dataclasses import dataclass

import numpy as np

from costmodel.core.table import Column, divisors
from costmodel.core.units import Array

MOST_SEQUENCES = 2**16
FINE_TUNE_SEQUENCES, FINE_TUNE_LEAST_STEPS = 16, 16
MOST_GROWTH = 4
"""The search stops at this many times the usual batch: 64M tokens for a run of 15T, as in DeepSeek-V3 and Kimi K2."""
ALWAYS_USABLE_RANKS = 64
ROUND_DECIMAL = 300_000


def usual_batch(tokens: int, tokens_per_sequence: float, *, is_fine_tune: bool) -> int:
    """The power of two nearest to 4√tokens tokens a step, which gives Llama 2's 4M and Llama 3's 16M.

    A fine-tune takes at least 16 sequences, if it has the data for 16 such steps.
    """
    sequences = 4 * math.sqrt(tokens) / tokens_per_sequence
    if is_fine_tune:
        sequences = max(sequences, min(FINE_TUNE_SEQUENCES, tokens / tokens_per_sequence / FINE_TUNE_LEAST_STEPS))
    return int(2 ** round(math.log2(min(max(sequences, 1), MOST_SEQUENCES))))


@dataclass(frozen=True)
class OpenBatch:
    usual: int
    micro_batch: int
    """The spec's own, or 1."""
    full_replica_gpus: int
    """The search spreads a replica over this many GPUs before it adds ranks that need more than the usual batch."""

    def at(self, dp: Array) -> Array:
        """Each rank takes 1, 2, 3, 4, 6, 8, 12... sequences: the most that stay within the usual batch.

        Rounding down means that no odd number of GPUs looks fast because it was given a larger batch.
        """
        share = np.maximum(self.usual // dp, 1)
        step = 2 ** np.maximum(np.floor(np.log2(share)) - 1, 0)
        micro_batches: Array = np.maximum(share // step * step // self.micro_batch, 1)
        return dp * micro_batches * self.micro_batch

    @property
    def most_ranks(self) -> int:
        return max(MOST_GROWTH * self.usual // self.micro_batch, ALWAYS_USABLE_RANKS)

    def dp_sizes(self, every_up_to: int) -> Column:
        """Those, their doubles, and the sizes that a round decimal number of GPUs needs."""
        doubled = np.outer(np.arange(1.0, every_up_to + 1), 2 ** np.arange(self.most_ranks.bit_length()))
        sizes = np.union1d(doubled, divisors(ROUND_DECIMAL))
        return sizes[sizes <= self.most_ranks]
