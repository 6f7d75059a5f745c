"""A decoder as a list of layers, and the exact counts that follow from it."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from typing import TypeAlias

import numpy as np

from costmodel.core.errors import joined
from costmodel.core.formats import NVFP4, Format, Precisions, Scheme
from costmodel.core.table import divisors
from costmodel.core.units import Array
from costmodel.hardware.operators import Attention
from costmodel.models.attention import AttentionLayer, GroupedAttention
from costmodel.models.experts import Experts
from costmodel.models.layers import Embedding, Head, Layer
from costmodel.models.recurrent import Recurrent
from costmodel.models.work import UNSPLIT, Sequences, Split, Work

Block: TypeAlias = tuple[Layer, ...]
"""What configs call a layer: most often attention and an MLP with their norms. A pipeline is cut between blocks."""


def relative_launch_cost(block: Block) -> float:
    """The host's work to launch these layers, where attention and an MLP together are 1."""
    return sum(layer.all_reduces for layer in block) / 2


def _stored_as(layer: Layer, schemes: Mapping[str, Scheme]) -> Layer:
    """A mixture's matrices are those of the layers within it."""
    if not isinstance(layer, Experts):
        return layer.stored_as(schemes)
    routed = {name.replace("expert", "mlp"): scheme for name, scheme in schemes.items() if name.startswith("expert")}
    latent = layer.latent_projection
    return replace(
        layer,
        expert=layer.expert.stored_as(routed),
        shared=layer.shared and layer.shared.stored_as(schemes),
        latent_projection=latent and replace(latent, scheme=schemes.get(latent.name)),
    )


@dataclass(frozen=True)
class ForwardFlops:
    layers: float
    attention: float
    head: float

    @property
    def total(self) -> float:
        return self.layers + self.attention + self.head


@dataclass(frozen=True)
class Quantization:
    """The formats that a checkpoint was published in. `weights` and `activations` are those of most of its weights."""

    weights: Format
    activations: Format
    kv: Format | None
    """Where the checkpoint asks for one."""
    schemes: tuple[tuple[tuple[str, Scheme], ...], ...]
    """For each block and then the head, its quantized matrices by name."""


@dataclass(frozen=True)
class Model:
    """`embedding` and `lm_head` are the layers before and after the blocks, their norms included."""

    embedding: tuple[Embedding, *tuple[Layer, ...]]
    blocks: tuple[Block, ...]
    lm_head: tuple[*tuple[Layer, ...], Head]
    tied: bool
    max_positions: int | None = None
    quantization: Quantization | None = None
    """Only serving applies it to the layers."""
    quantization_warnings: tuple[str, ...] = ()
    """What was not understood in the config's quantization."""
    usual_fp4: Scheme = NVFP4
    """The form in which this family's fp4 checkpoints are published."""
    assumptions: tuple[str, ...] = ()
    encoder_params: int = 0
    """A multimodal checkpoint's vision and audio encoders. Serving holds them in memory, and no count includes them."""
    mtp_layers: int = 0
    """The checkpoint's layers for multi-token prediction, which only speculation loads."""

    @property
    def hidden(self) -> int:
        return self.embedding[0].hidden

    @property
    def vocab(self) -> int:
        return self.embedding[0].vocab

    @cached_property
    def distinct_blocks(self) -> Counter[Block]:
        """Each distinct block and how often it occurs, so that it is priced once."""
        return Counter(self.blocks)

    @cached_property
    def blocks_before(self) -> list[np.ndarray]:
        """For each of `distinct_blocks`, how many of it come before each position."""
        return [np.cumsum([0, *(other == block for other in self.blocks)]) for block in self.distinct_blocks]

    @cached_property
    def block_layers(self) -> Counter[Layer]:
        return Counter(layer for block in self.blocks for layer in block)

    @cached_property
    def layers(self) -> tuple[tuple[Layer, int], ...]:
        """Each distinct layer of the blocks with its count, then those of the embedding and the head."""
        return (*self.block_layers.items(), *((layer, 1) for layer in (*self.embedding, *self.lm_head)))

    @cached_property
    def heads(self) -> int:
        """What tensor parallelism must divide: the attention heads, or where there are none the recurrent ones."""
        attention = [layer.heads for layer in self.block_layers if isinstance(layer, AttentionLayer)]
        return math.gcd(*attention or [layer.heads for layer in self.block_layers if isinstance(layer, Recurrent)])

    def splits_evenly(self, tp: Array) -> Array:
        even: Array = reduce(np.logical_and, (layer.splits_evenly(tp) for layer in self.block_layers))
        return even

    @property
    def even_splits_text(self) -> str:
        """The numbers of GPUs that can share out the heads, such as "1, 2 or 4"."""
        return self.splits_text(self.splits_evenly)

    def splits_text(self, allowed: Callable[[int], Array]) -> str:
        return joined((str(tp) for tp in divisors(self.heads) if allowed(tp)), "or")

    def split_warnings(self, tp: int) -> list[str]:
        """Trainers and serving engines copy a KV head only where every head gets as many GPUs as the next."""
        for layer in self.block_layers:
            if isinstance(layer, GroupedAttention | Recurrent) and not layer.splits_evenly(tp):
                shared = (
                    f"{layer.kv_heads} KV heads"
                    if isinstance(layer, GroupedAttention)
                    else f"{layer.heads} recurrent heads in {layer.groups} groups"
                )
                return [
                    f"The model's {shared} do not divide evenly over tp {tp}, so this layout will not start. "
                    f"Give a tp of {self.even_splits_text}."
                ]
        return []

    @cached_property
    def unmeasured(self) -> tuple[str, ...]:
        """The kinds of layer here that no measurement behind the cost model covers."""
        return tuple(dict.fromkeys(layer.unmeasured for layer in self.block_layers if layer.unmeasured))

    @cached_property
    def experts(self) -> Experts | None:
        return next((layer for layer in self.block_layers if isinstance(layer, Experts)), None)

    def stored_as(self, schemes: Sequence[tuple[tuple[str, Scheme], ...]]) -> "Model":
        """This model with these formats for the named matrices of each block, and then of the head."""
        stored = cache(lambda block, own: tuple(_stored_as(layer, dict(own)) for layer in block))
        blocks = tuple(stored(block, own) for block, own in zip(self.blocks, schemes[:-1], strict=True))
        return replace(self, blocks=blocks, lm_head=(*self.lm_head[:-1], self.lm_head[-1].stored_as(dict(schemes[-1]))))

    def sum_over_blocks(self, of: Callable[[Layer], Array]) -> Array:
        return sum(count * of(layer) for layer, count in self.block_layers.items())

    def sum_over_layers(self, of: Callable[[Layer], Array]) -> Array:
        return self.sum_over_blocks(of) + sum(of(layer) for layer in (*self.embedding, *self.lm_head))

    @property
    def params_embedding(self) -> int:
        return self.embedding[0].table_params

    @cached_property
    def params_total(self) -> int:
        return round(float(self.sum_over_layers(lambda layer: layer.params()))) - self.tied * self.params_embedding

    @cached_property
    def params_active(self) -> int:
        """What one token passes through, the embedding and the head included."""
        return (
            round(float(self.sum_over_layers(lambda layer: layer.active_params()))) - self.tied * self.params_embedding
        )

    def kv_values_per_token(self, split: Split = UNSPLIT) -> Array:
        """Before any window caps the cache."""
        return self.sum_over_blocks(lambda layer: layer.kv_values_per_token(split))

    def kv_values(self, tokens: Array, split: Split = UNSPLIT) -> Array:
        return self.sum_over_blocks(lambda layer: layer.kv_values(tokens, split))

    @cached_property
    def index_values_per_token(self) -> int:
        return int(self.sum_over_blocks(lambda layer: layer.index_values_per_token()))

    def state_bytes(self, precisions: Precisions, split: Split = UNSPLIT) -> Array:
        return self.sum_over_blocks(lambda layer: layer.state_bytes(split, precisions))

    def forward_flops(self, seq_len: float, *, causal: bool) -> ForwardFlops:
        """For one sequence, with logits for every token. Without `causal`, the full attention square is counted."""
        work = Work((Sequences.training(1.0, float(seq_len)),), scores="causal" if causal else "full_square")
        layers = attention = 0.0
        for layer, count in (self.block_layers + Counter((*self.embedding, *self.lm_head[:-1]))).items():
            for op in layer.operators(work):
                if isinstance(op, Attention):
                    attention += count * float(op.flops)
                else:
                    layers += count * float(op.flops)
        return ForwardFlops(layers, attention, sum(float(op.flops) for op in self.lm_head[-1].operators(work)))

    def attention_share(self, seq_len: int, *, causal: bool) -> float:
        """Attention's share of one sequence's forward FLOPs."""
        flops = self.forward_flops(seq_len, causal=causal)
        return flops.attention / flops.total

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
