"""Layers that keep a state of fixed size where attention keeps a growing cache: Mamba and the gated delta rule."""

from dataclasses import dataclass

import numpy as np

from costmodel.core.formats import BYTES_PER_VALUE, Precisions
from costmodel.core.units import Array
from costmodel.hardware.operators import Elementwise, Operator, Scan
from costmodel.models.layers import Layer, Linear, SavedActivations
from costmodel.models.work import Sequences, Split, Work

STATE_BYTES = BYTES_PER_VALUE["fp32"]


@dataclass(frozen=True, kw_only=True)
class Recurrent(Layer):
    """A projection, a short convolution, a scan, a gate and a projection back.

    Each head has a `key_dim × head_dim` state, which a token's key writes to and its query reads. Mamba calls those B
    and C. The heads of a group share them.
    """

    hidden: int
    heads: int
    head_dim: int
    groups: int
    key_dim: int
    conv_kernel: int
    conv_bias: bool = False
    bias: bool = False
    chunk: int = 64
    """Kernels scan a long sequence in chunks of this many tokens, and pass the state between them through memory."""

    all_reduces = True
    state_products = 2
    """Products with the whole state for each token: a write and a read."""
    rates_per_head = 1
    """What a token sets for each head, such as its decay."""

    def splits_evenly(self, tp: Array) -> Array:
        return (self.heads % tp == 0) & ((self.groups % tp == 0) | (tp % self.groups == 0))

    def width(self, split: Split) -> Array:
        return self.heads * self.head_dim / split.tp

    def conv_channels(self, split: Split) -> Array:
        """Values, keys and queries. A group cannot be split, so GPUs beyond the number of groups hold copies."""
        groups: Array = np.ceil(self.groups / split.tp)
        return self.width(split) + 2 * groups * self.key_dim

    def scanned_values(self, split: Split) -> Array:
        """What one token takes into the scan and out of it."""
        return self.conv_channels(split) + self.rates_per_head * self.heads / split.tp + self.width(split)

    def linears(self, split: Split) -> list[Linear]:
        """The first makes the scan's inputs, and a gate as wide as its output."""
        return [
            Linear("recurrent input", self.hidden, self.scanned_values(split), self.bias),
            Linear("recurrent output", self.width(split), self.hidden, self.bias),
        ]

    def other_params(self, split: Split) -> Array:
        return self.conv_channels(split) * (self.conv_kernel + self.conv_bias) + self.scan_params(split)

    def scan_params(self, split: Split) -> Array:
        raise NotImplementedError

    def state_values(self, split: Split) -> Array:
        return self.width(split) * self.key_dim + self.conv_channels(split) * self.conv_kernel

    def state_bytes(self, split: Split, precisions: Precisions) -> Array:
        conv_bytes = self.conv_channels(split) * self.conv_kernel * BYTES_PER_VALUE[precisions.unquantized]
        return self.width(split) * self.key_dim * STATE_BYTES + conv_bytes

    def decode_cache_bytes(self, tokens: Array, split: Split, precisions: Precisions) -> Array:
        """The state is read and written."""
        return 2 * self.state_bytes(split, precisions)

    def other_operators(self, work: Work) -> list[Operator]:
        token_bytes = work.tokens * work.value_bytes
        return [
            Elementwise("convolution", 2 * token_bytes * self.conv_channels(work.split)),
            *(self._scan(sequences, work) for sequences in work.batch),
            Elementwise("gate", 3 * token_bytes * self.width(work.split)),
        ]

    def saved(self, split: Split) -> SavedActivations:
        """The states inside the scan are rebuilt in the backward pass."""
        return SavedActivations(
            other=self.scanned_values(split) + self.conv_channels(split) + self.width(split),
            linear_inputs=self.hidden * split.residual_share + self.width(split),
        )

    def _scan(self, sequences: Sequences, work: Work) -> Scan:
        split, tokens = work.split, sequences.tokens
        products = self.state_products * self.width(split) * self.key_dim + self.conv_channels(split) * self.conv_kernel
        chunks = sequences.count * np.maximum(sequences.new_tokens / self.chunk, 1)
        state_bytes = chunks * 2 * self.state_bytes(split, work.precisions)
        moved_bytes = state_bytes + tokens * self.scanned_values(split) * work.value_bytes
        return Scan("scan", 2 * tokens * products, moved_bytes, work.precisions.unquantized)


@dataclass(frozen=True, kw_only=True)
class Mamba2(Recurrent):
    unmeasured = "state-space layers"

    def scan_params(self, split: Split) -> Array:
        """A decay, a step bias and a skip for each head, and the gate's norm."""
        return 3 * self.heads / split.tp + self.width(split)


@dataclass(frozen=True, kw_only=True)
class Mamba1(Recurrent):
    """Every channel is a head. Keys, queries and step sizes are projected from the convolution's output."""

    step_rank: int
    head_dim: int = 1
    groups: int = 1

    unmeasured = "state-space layers"

    def conv_channels(self, split: Split) -> Array:
        return self.width(split)

    def linears(self, split: Split) -> list[Linear]:
        width = self.width(split)
        return [
            Linear("recurrent input", self.hidden, 2 * width, self.bias),
            Linear("recurrent selection", width, self._selection_width, quantized=False),
            Linear("recurrent step", self.step_rank, width, bias=True, quantized=False),
            Linear("recurrent output", width, self.hidden, self.bias),
        ]

    def scan_params(self, split: Split) -> Array:
        """A decay for each value of the state, a skip for each channel, and Jamba's norms on the selection."""
        return self.width(split) * (self.key_dim + 1) + self._selection_width

    @property
    def _selection_width(self) -> int:
        return self.step_rank + 2 * self.key_dim


@dataclass(frozen=True, kw_only=True)
class GatedDelta(Recurrent):
    """Linear attention that reads what the state holds for a key, and writes only the difference."""

    unmeasured = "linear attention"
    state_products = 3
    rates_per_head = 2

    def scan_params(self, split: Split) -> Array:
        """A decay and a step bias for each head, and one norm that the heads share."""
        return 2 * self.heads / split.tp + self.head_dim
