"""A decoder as a list of layers, and the exact counts that follow from it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from costmodel.architecture.attention import AttentionLayer
from costmodel.architecture.experts import Experts
from costmodel.architecture.layers import Embedding, Head, Layer
from costmodel.architecture.work import WHOLE, Sequences, Split, Work
from costmodel.formats import Precisions
from costmodel.operators import Attention
from costmodel.units import Array

Block: TypeAlias = tuple[Layer, ...]
"""What configs call a layer: attention and an MLP with their norms. A pipeline is cut between blocks."""


@dataclass(frozen=True)
class ForwardFlops:
    layers: float
    attention: float
    head: float

    @property
    def total(self) -> float:
        return self.layers + self.attention + self.head


@dataclass(frozen=True)
class Model:
    inlet: tuple[Embedding, *tuple[Layer, ...]]
    blocks: tuple[Block, ...]
    outlet: tuple[*tuple[Layer, ...], Head]
    tied: bool
    max_positions: int | None = None
    quantization: Precisions | None = None
    """The formats that the checkpoint was published in, where it is quantized."""
    assumptions: tuple[str, ...] = ()

    @property
    def hidden(self) -> int:
        return self.inlet[0].hidden

    @property
    def vocab(self) -> int:
        return self.inlet[0].vocab

    @cached_property
    def block_kinds(self) -> Counter[Block]:
        """Each distinct block and how often it occurs, so that it is priced once."""
        return Counter(self.blocks)

    @cached_property
    def block_layers(self) -> Counter[Layer]:
        return Counter(layer for block in self.blocks for layer in block)

    @cached_property
    def attention(self) -> AttentionLayer:
        return next(layer for layer in self.block_layers if isinstance(layer, AttentionLayer))

    @cached_property
    def experts(self) -> Experts | None:
        return next((layer for layer in self.block_layers if isinstance(layer, Experts)), None)

    def over_blocks(self, of: Callable[[Layer], Array]) -> Array:
        return sum(count * of(layer) for layer, count in self.block_layers.items())

    def over_layers(self, of: Callable[[Layer], Array]) -> Array:
        return self.over_blocks(of) + sum(of(layer) for layer in (*self.inlet, *self.outlet))

    @property
    def params_embedding(self) -> int:
        return self.vocab * self.hidden

    @cached_property
    def params_total(self) -> int:
        return round(float(self.over_layers(lambda layer: layer.params()))) - self.tied * self.params_embedding

    @cached_property
    def params_active(self) -> int:
        """What one token passes through, the embedding and the head included."""
        return round(float(self.over_layers(lambda layer: layer.active_params()))) - self.tied * self.params_embedding

    def kv_values_per_token(self, split: Split = WHOLE) -> Array:
        """Before any window caps the cache."""
        return self.over_blocks(lambda layer: layer.kv_values_per_token(split))

    def kv_values(self, tokens: Array, split: Split = WHOLE) -> Array:
        return self.over_blocks(lambda layer: layer.kv_values(tokens, split))

    def forward_flops(self, seq_len: int, *, causal: bool) -> ForwardFlops:
        """For one sequence, with logits for every token."""
        work = Work((Sequences(1.0, float(seq_len)),), causal=causal)
        layers = attention = 0.0
        for layer, count in self.block_layers.items():
            for op in layer.operators(work):
                if isinstance(op, Attention):
                    attention += count * float(op.flops)
                else:
                    layers += count * float(op.flops)
        return ForwardFlops(layers, attention, sum(float(op.flops) for op in self.outlet[-1].operators(work)))

    def attention_ratio(self, seq_len: int) -> float:
        """Full-square attention FLOPs over the layers' matmul FLOPs."""
        flops = self.forward_flops(seq_len, causal=False)
        return flops.attention / flops.layers

    def attention_ratio_rule(self, seq_len: int) -> float:
        """T/8D, which is exact for full multi-head attention beside a gated MLP of width 4D."""
        return seq_len / (8 * self.hidden)

    def context_warnings(self, tokens: int) -> list[str]:
        if self.max_positions is None or tokens <= self.max_positions:
            return []
        return [
            f"A context of {tokens:,} tokens is beyond the model's max_position_embeddings of {self.max_positions:,}."
        ]
