"""Attention layers: grouped-query (with multi-head and multi-query as its two ends), latent, and sparse."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from costmodel.core.formats import BYTES_PER_VALUE, Precisions, is_low_precision
from costmodel.core.units import Array
from costmodel.hardware.device import Scores
from costmodel.hardware.operators import Attention, Elementwise, Operator
from costmodel.models.layers import Layer, Linear, SavedActivations
from costmodel.models.work import Phase, Sequences, Split, Work, within

QkNorm = Literal["none", "per_head", "whole"]


@dataclass(frozen=True, kw_only=True)
class AttentionLayer(Layer):
    hidden: int
    heads: int
    window: int | None = None
    chunked: bool = False
    """Whether the window is a fixed chunk of the sequence, and does not slide."""

    all_reduces = True

    def head_width(self, sequences: Sequences) -> Array:
        """The query's width plus the value's."""
        raise NotImplementedError

    def rotated_values(self, split: Split) -> Array:
        """Values of one token that are rearranged before the attention kernel."""
        raise NotImplementedError

    def splits_evenly(self, tp: Array) -> Array:
        return self.heads % tp == 0

    def kv_values(self, tokens: Array, split: Split) -> Array:
        return within(tokens, self.window) * self.kv_values_per_token(split)

    def read_values_per_token(self, split: Split) -> Array:
        """The cached values that are read to attend to one token."""
        return self.kv_values_per_token(split)

    def decode_cache_bytes(self, tokens: Array, split: Split, precisions: Precisions) -> Array:
        keys = self.keys(Sequences.decode(1.0, tokens)) - 1
        return keys * self.read_values_per_token(split) * BYTES_PER_VALUE[precisions.kv]

    def pairs(self, sequences: Sequences, scores: Scores) -> Array:
        if self.chunked and scores == "causal":
            return sequences.chunked_pairs(self.window)
        return sequences.pairs(self.window, scores)

    def keys(self, sequences: Sequences) -> Array:
        return sequences.keys(self.window)

    def other_operators(self, work: Work) -> list[Operator]:
        rotary = Elementwise("rotary", 2 * work.tokens * self.rotated_values(work.split) * work.value_bytes)
        return [rotary, *(self._core(sequences, work) for sequences in work.batch)]

    def _core(self, sequences: Sequences, work: Work) -> Attention:
        heads, width = self.heads / work.split.tp, self.head_width(sequences)
        scores = heads * self.pairs(sequences, work.scores)
        query_and_output_bytes = sequences.tokens * heads * width * work.value_bytes
        kv_values = self.keys(sequences) * self.read_values_per_token(work.split)
        moved_bytes = query_and_output_bytes + kv_values * BYTES_PER_VALUE[work.precisions.kv]
        precision, decoding = work.precisions.unquantized, sequences.phase is Phase.DECODE
        return Attention("attention", 2 * scores * width, moved_bytes, scores, precision, decoding=decoding)


@dataclass(frozen=True, kw_only=True)
class GroupedAttention(AttentionLayer):
    kv_heads: int
    head_dim: int
    qkv_bias: bool = False
    output_bias: bool = False
    qk_norm: QkNorm = "none"
    qk_norm_bias: bool = False
    sinks: bool = False
    output_gate: bool = False
    """A second projection as wide as the query's, which scales the output."""
    kv_projections: Literal[0, 1, 2] = 2
    """1 where the values are made from the keys' projection, and 0 where an earlier layer's cache is read."""

    def head_width(self, sequences: Sequences) -> Array:
        return 2 * self.head_dim

    def kv_values_per_token(self, split: Split) -> Array:
        return (self.kv_projections > 0) * self.read_values_per_token(split)

    def read_values_per_token(self, split: Split) -> Array:
        """A head cannot be split, so GPUs beyond the number of KV heads hold copies."""
        kv_heads: Array = np.ceil(self.kv_heads / split.tp)
        return 2 * kv_heads * self.head_dim

    def splits_evenly(self, tp: Array) -> Array:
        return (self.heads % tp == 0) & ((self.kv_heads % tp == 0) | (tp % self.kv_heads == 0))

    def rotated_values(self, split: Split) -> Array:
        return self._query_width(split) + self.kv_values_per_token(split) / 2

    def linears(self, split: Split) -> list[Linear]:
        query = self._query_width(split)
        key = self.kv_values_per_token(split) / 2
        parts = (("query", (1 + self.output_gate) * query), ("key", key), ("value", key))[: 1 + self.kv_projections]
        return [
            Linear("attention qkv", self.hidden, sum(outputs for _, outputs in parts), self.qkv_bias, parts=parts),
            Linear("attention output", query, self.hidden, self.output_bias),
        ]

    def other_params(self, split: Split) -> Array:
        normed_heads = {"none": 0, "per_head": 1 + (self.kv_projections > 0), "whole": self.heads + self.kv_heads}
        norms = normed_heads[self.qk_norm] * self.head_dim * (1 + self.qk_norm_bias)
        return norms + self.sinks * self.heads / split.tp

    def saved(self, split: Split) -> SavedActivations:
        query = self._query_width(split)
        before_qk_norm = (self.qk_norm != "none") * self.rotated_values(split)
        return SavedActivations(
            other=2 * (1 + self.output_gate) * query + self.kv_values_per_token(split) + before_qk_norm,
            linear_inputs=self.hidden * split.residual_share,
            score_rows=self.heads / split.tp,
        )

    def _query_width(self, split: Split) -> Array:
        return self.heads * self.head_dim / split.tp


@dataclass(frozen=True, kw_only=True)
class LatentAttention(AttentionLayer):
    """DeepSeek's multi-head latent attention, which caches one low-rank vector for all heads."""

    query_rank: int | None
    kv_rank: int
    nope_dim: int
    rope_dim: int
    value_dim: int
    bias: bool = False

    def head_width(self, sequences: Sequences) -> Array:
        """Decoding absorbs the up-projections and attends to the latent itself: more FLOPs, far fewer bytes."""
        return self.latent_width if sequences.phase is Phase.DECODE else self._query_dim + self.value_dim

    def kv_values_per_token(self, split: Split) -> Array:
        """Every head reads the whole latent, so tensor parallelism copies it."""
        return self.kv_rank + self.rope_dim

    def rotated_values(self, split: Split) -> Array:
        return 2 * self.heads / split.tp * self._query_dim

    def linears(self, split: Split) -> list[Linear]:
        heads = self.heads / split.tp
        query, kv = heads * self._query_dim, heads * (self.nope_dim + self.value_dim)
        latents = tuple(("latent", rank) for rank in (self.query_rank, self.kv_values_per_token(split)) if rank)
        return [
            Linear("attention latents", self.hidden, sum(rank for _, rank in latents), self.bias, parts=latents),
            Linear("attention query", self.query_rank or self.hidden, query, parts=(("query", query),)),
            Linear("attention kv", self.kv_rank, kv, parts=(("value", kv),)),
            Linear("attention output", heads * self.value_dim, self.hidden, self.bias),
        ]

    def other_params(self, split: Split) -> Array:
        """Each latent has a norm."""
        return (self.query_rank or 0) + self.kv_rank

    def saved(self, split: Split) -> SavedActivations:
        heads, latents = self.heads / split.tp, (self.query_rank or 0) + self.kv_rank
        return SavedActivations(
            other=2 * heads * (self._query_dim + self.value_dim) + latents * split.residual_share,
            linear_inputs=(self.hidden + latents) * split.residual_share,
            score_rows=heads,
            cheap_inputs=self.hidden * split.residual_share,
            expanded=heads * (2 * self._query_dim + self.value_dim),
        )

    @property
    def latent_width(self) -> int:
        """`head_width` for a head that attends to the latent itself."""
        return 2 * self.kv_rank + self.rope_dim

    @property
    def _query_dim(self) -> int:
        return self.nope_dim + self.rope_dim


@dataclass(frozen=True, kw_only=True)
class Indexer(Layer):
    """The indexer of DeepSeek's sparse attention, which scores every token so that only the best are attended to.

    Its heads' scores are summed before the choice, so tensor parallelism copies it whole.
    """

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

    def saved(self, split: Split) -> SavedActivations:
        return SavedActivations(other=(self.heads + 1) * self.head_dim * split.residual_share)

    def _scoring(self, sequences: Sequences, work: Work) -> Attention:
        pairs, precisions = sequences.pairs(None, work.scores), work.precisions
        query_bytes = sequences.tokens * self.heads * self.head_dim * work.value_bytes
        key_bytes = sequences.keys(None) * self.head_dim * BYTES_PER_VALUE[precisions.kv]
        compute = "fp8" if is_low_precision(precisions.compute) else precisions.unquantized
        return Attention(
            "indexer", 2 * pairs * self.heads * (self.head_dim + 1), query_bytes + key_bytes, pairs, compute
        )


@dataclass(frozen=True, kw_only=True)
class SparseAttention(LatentAttention):
    """Latent attention over the indexer's `top_k` tokens. Any token may be chosen, so the whole cache is kept."""

    top_k: int

    unmeasured = "sparse attention"

    def pairs(self, sequences: Sequences, scores: Scores) -> Array:
        return sequences.pairs(self.top_k, scores)

    def keys(self, sequences: Sequences) -> Array:
        chosen = np.minimum(sequences.cached_tokens, sequences.new_tokens * self.top_k)
        return sequences.count * (sequences.new_tokens + chosen)

    def _core(self, sequences: Sequences, work: Work) -> Attention:
        """A sparse kernel must attend to the latent itself. For a short prompt a dense one with a mask is quicker."""
        masked = sequences.pairs(None, work.scores) / self.pairs(sequences, work.scores)
        redundancy = np.minimum(masked, self.latent_width / self.head_width(sequences))
        return replace(super()._core(sequences, work), redundancy=redundancy)
