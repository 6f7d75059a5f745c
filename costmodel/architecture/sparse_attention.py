"""DeepSeek's sparse attention: a light indexer scores every token, and latent attention reads only the best."""

from dataclasses import dataclass, replace

import numpy as np

from costmodel.architecture.attention import LatentAttention
from costmodel.architecture.layers import Layer, Linear, Saved
from costmodel.architecture.work import Sequences, Split, Work
from costmodel.formats import BYTES_PER_VALUE, is_narrow
from costmodel.operators import Attention, Operator
from costmodel.units import Array


@dataclass(frozen=True, kw_only=True)
class Indexer(Layer):
    """Its heads' scores are summed before the choice, so tensor parallelism copies it whole."""

    hidden: int
    query_rank: int
    heads: int
    head_dim: int

    def linears(self, split: Split) -> list[Linear]:
        return [
            Linear("indexer query", self.query_rank, self.heads * self.head_dim),
            Linear("indexer key and head weights", self.hidden, self.head_dim + self.heads),
        ]

    def other_params(self, split: Split) -> Array:
        """The key's norm, which has a bias."""
        return 2 * self.head_dim

    def index_values_per_token(self) -> int:
        return self.head_dim

    def other_operators(self, work: Work) -> list[Operator]:
        return [self._scoring(sequences, work) for sequences in work.batch]

    def saved(self, split: Split) -> Saved:
        return Saved(plain=(self.heads + 1) * self.head_dim * split.residual_share)

    def _scoring(self, sequences: Sequences, work: Work) -> Attention:
        pairs, precisions = sequences.pairs(None, causal=work.causal), work.precisions
        query_bytes = sequences.count * sequences.new_tokens * self.heads * self.head_dim * work.value_bytes
        key_bytes = sequences.keys(None) * self.head_dim * BYTES_PER_VALUE[precisions.kv]
        maths = "fp8" if is_narrow(precisions.maths) else precisions.plain
        return Attention("indexer", 2 * pairs * self.heads * (self.head_dim + 1), query_bytes + key_bytes, pairs, maths)


@dataclass(frozen=True, kw_only=True)
class SparseAttention(LatentAttention):
    """Any token may be chosen, so the whole cache is kept."""

    top_k: int

    unmeasured = "sparse attention"

    def pairs(self, sequences: Sequences, *, causal: bool) -> Array:
        return sequences.pairs(self.top_k, causal=causal)

    def keys(self, sequences: Sequences) -> Array:
        chosen = np.minimum(sequences.cached_tokens, sequences.new_tokens * self.top_k)
        return sequences.count * (sequences.new_tokens + chosen)

    def _core(self, sequences: Sequences, work: Work) -> Attention:
        """A sparse kernel must attend to the latent itself. For a short prompt a dense one with a mask is quicker."""
        masked = sequences.pairs(None, causal=work.causal) / self.pairs(sequences, causal=work.causal)
        redundancy = np.minimum(masked, self.latent_width / self.head_width(sequences))
        return replace(super()._core(sequences, work), redundancy=redundancy)
