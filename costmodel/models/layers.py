"""What every layer offers, and the simple ones: embedding, norm, projection, MLP and head."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from costmodel.core.formats import BYTES_PER_VALUE, Precisions, Scheme
from costmodel.core.units import Array
from costmodel.hardware.operators import Elementwise, Matmul, Operator
from costmodel.models.work import UNSPLIT, Split, Work


@dataclass(frozen=True)
class Linear:
    """One GPU's part of a weight matrix, or of `copies` alike, as experts are."""

    name: str
    inputs: Array
    outputs: Array
    bias: bool = False
    quantized: bool = True
    routed: bool = False
    copies: Array = 1.0
    parts: tuple[tuple[str, Array], ...] = ()
    """Where this is several of a checkpoint's matrices side by side, the name and the outputs of each."""
    scheme: Scheme | None = None
    """Its own format in a checkpoint that is served."""

    @property
    def weights(self) -> Array:
        return self.copies * self.inputs * self.outputs

    @property
    def params(self) -> Array:
        return self.weights + self.bias * self.copies * self.outputs

    def formats(self, precisions: Precisions) -> Scheme:
        if self.scheme:
            return self.scheme
        return Scheme(precisions.weights, precisions.activations) if self.quantized else precisions.spared

    def matmul(self, rows: Array, precisions: Precisions, groups: Array = 1.0) -> Matmul:
        formats = self.formats(precisions)
        return Matmul(
            self.name,
            m=rows,
            n=self.outputs,
            k=self.inputs,
            precision=formats.compute,
            input_size=BYTES_PER_VALUE[formats.compute],
            weight_size=formats.bytes_per_weight,
            output_size=BYTES_PER_VALUE[precisions.unquantized],
            groups=groups,
        )


@dataclass(frozen=True)
class SavedActivations:
    """The activations that one token leaves on one GPU for the backward pass, as counts of values."""

    other: Array = 0.0
    linear_inputs: Array = 0.0
    """Kept in the linear layers' format, which may be narrower."""
    score_rows: Array = 0.0
    """Rows of the attention matrix, which only kernels without flash attention keep."""
    expanded: Array = 0.0
    """The part of `other` that a small matmul can rebuild from latents."""
    cheap_inputs: Array = 0.0
    """The part of `linear_inputs` that Megatron can rebuild. Its fused dense layers keep all of theirs."""
    gate: Array = 0.0
    """A gated MLP's width, of which unfused kernels keep further copies."""


@dataclass(frozen=True)
class Layer:
    """A layer gives its matrices and its other operators for a split; the counts follow from those."""

    schemes: tuple[tuple[str, Scheme], ...] = field(default=(), kw_only=True)
    """The format of each of `linears` that has its own, by name."""

    all_reduces = False
    """Whether tensor parallelism must sum this layer's output across GPUs."""
    unmeasured = ""
    """The name of this kind of layer, where no measurement behind the model covers it."""

    def splits_evenly(self, tp: Array) -> Array:
        """Whether `tp` GPUs can each take the same number of heads."""
        return True

    def linears(self, split: Split) -> list[Linear]:
        return []

    def stored_linears(self, split: Split) -> list[Linear]:
        """`linears`, each with its own format where it has one."""
        own, linears = dict(self.schemes), self.linears(split)
        return [replace(linear, scheme=own[linear.name]) if linear.name in own else linear for linear in linears]

    def stored_as(self, schemes: Mapping[str, Scheme]) -> Self:
        """This layer with these formats for its matrices, by their names."""
        names = (linear.name for linear in self.linears(UNSPLIT))
        return replace(self, schemes=tuple((name, schemes[name]) for name in names if name in schemes))

    def other_params(self, split: Split) -> Array:
        return 0.0

    def other_operators(self, work: Work) -> list[Operator]:
        return []

    def saved(self, split: Split) -> SavedActivations:
        return SavedActivations()

    def kv_values_per_token(self, split: Split) -> Array:
        return 0.0

    def kv_values(self, tokens: Array, split: Split) -> Array:
        """The cache of one sequence of this many tokens."""
        return 0.0

    def index_values_per_token(self) -> int:
        """What sparse attention caches beside the keys and values. Every GPU holds all of it."""
        return 0

    def state_values(self, split: Split) -> Array:
        """What a recurrent layer keeps for a sequence, however long."""
        return 0.0

    def state_bytes(self, split: Split, precisions: Precisions) -> Array:
        return 0.0

    def cache_bytes(self, tokens: Array, split: Split, precisions: Precisions) -> Array:
        """All that one sequence of this many tokens keeps between steps."""
        values = self.kv_values(tokens, split) + tokens * self.index_values_per_token()
        return values * BYTES_PER_VALUE[precisions.kv] + self.state_bytes(split, precisions)

    def decode_cache_bytes(self, tokens: Array, split: Split, precisions: Precisions) -> Array:
        """The bytes of cache that are read and written to decode one token."""
        return self.cache_bytes(tokens, split, precisions)

    def routed_params(self, split: Split) -> Array:
        """The part of `params` that lies in routed experts."""
        return sum(linear.params for linear in self.linears(split) if linear.routed)

    def params(self, split: Split = UNSPLIT) -> Array:
        return sum(linear.params for linear in self.linears(split)) + self.other_params(split)

    def active_params(self) -> Array:
        return self.params()

    def operators(self, work: Work) -> list[Operator]:
        matmuls = [linear.matmul(work.tokens, work.precisions) for linear in self.stored_linears(work.split)]
        return [*matmuls, *self.other_operators(work)]


@dataclass(frozen=True)
class Embedding(Layer):
    """The token embedding. It is a lookup, so it has parameters but no FLOPs."""

    hidden: int
    vocab: int
    positions: int = 0
    table_width: int | None = None
    """The width of the table of tokens, where a projection follows it."""

    @property
    def table_params(self) -> int:
        return self.vocab * (self.table_width or self.hidden)

    def other_params(self, split: Split) -> Array:
        return self.table_params / split.tp + self.positions * self.hidden

    def other_operators(self, work: Work) -> list[Operator]:
        return [Elementwise("embedding", 2 * work.tokens * self.hidden * work.value_bytes)]


@dataclass(frozen=True)
class Norm(Layer):
    """LayerNorm or RMSNorm: a read and a write, and as much again for the residual addition before it."""

    hidden: int
    bias: bool = False
    learned: bool = True
    adds_residual: bool = True

    def other_params(self, split: Split) -> Array:
        return self.learned * self.hidden * (1 + self.bias)

    def other_operators(self, work: Work) -> list[Operator]:
        values = work.tokens * work.split.residual_share * self.hidden
        return [Elementwise("norm", 2 * (1 + self.adds_residual) * values * work.value_bytes)]

    def saved(self, split: Split) -> SavedActivations:
        return SavedActivations(other=self.hidden * split.residual_share)


@dataclass(frozen=True)
class Projection(Layer):
    """A small matrix that every GPU holds whole."""

    inputs: int
    outputs: int

    def linears(self, split: Split) -> list[Linear]:
        return [Linear("projection", self.inputs, self.outputs, quantized=False)]

    def saved(self, split: Split) -> SavedActivations:
        return SavedActivations(other=self.inputs)


@dataclass(frozen=True)
class Mlp(Layer):
    hidden: int
    width: float
    gated: bool = True
    bias: bool = False

    all_reduces = True

    def linears(self, split: Split) -> list[Linear]:
        """They carry their formats, since a mixture of experts builds its own matrices from them."""
        width, own = self.width / split.tp, dict(self.schemes)
        parts = (("up", width),) * (1 + self.gated)
        return [
            Linear("mlp up", self.hidden, len(parts) * width, self.bias, parts=parts, scheme=own.get("mlp up")),
            Linear("mlp down", width, self.hidden, self.bias, scheme=own.get("mlp down")),
        ]

    def other_operators(self, work: Work) -> list[Operator]:
        values = work.tokens * (2 + self.gated) * self.width / work.split.tp
        return [Elementwise("activation", values * work.value_bytes)]

    def saved(self, split: Split) -> SavedActivations:
        width = self.width / split.tp
        return SavedActivations(
            other=(1 + self.gated) * width,
            linear_inputs=self.hidden * split.residual_share + width,
            gate=self.gated * width,
        )


@dataclass(frozen=True)
class Head(Layer):
    """The LM head. A head tied to the embedding adds no parameters to the model, but is still a matmul."""

    hidden: int
    vocab: int
    bias: bool = False

    def linears(self, split: Split) -> list[Linear]:
        return [Linear("head", self.hidden, self.vocab / split.tp, self.bias, quantized=False)]

    def operators(self, work: Work) -> list[Operator]:
        rows = work.logit_tokens
        (linear,) = self.stored_linears(work.split)
        softmax_bytes = rows * linear.outputs * (work.value_bytes + BYTES_PER_VALUE["fp32"])
        return [linear.matmul(rows, work.precisions), Elementwise("softmax", softmax_bytes)]

    def saved(self, split: Split) -> SavedActivations:
        return SavedActivations(other=self.hidden * split.residual_share)
