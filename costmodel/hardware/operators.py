"""Operators know their FLOPs and bytes. `operator_s` is the one place that turns those into time."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import TypeAlias

import numpy as np

from costmodel.core.formats import BYTES_PER_VALUE, Format, is_low_precision
from costmodel.core.units import MICRO, Array
from costmodel.hardware.device import Device

UNPACKING_TILE = (16, 128)  # kernels for weights narrower than their inputs are built for a few rows


@dataclass(frozen=True)
class Matmul:
    """`groups` products of [m,k] × [k,n] in one kernel. The sizes are bytes a value."""

    name: str
    m: Array
    n: Array
    k: Array
    precision: Format
    input_size: float
    weight_size: float
    output_size: float
    groups: Array = 1.0
    ragged: bool = False
    """Whether `m` is only the mean of the groups' rows."""

    @property
    def flops(self) -> Array:
        return 2 * self.groups * self.m * self.n * self.k

    @property
    def bytes(self) -> Array:
        """Each operand and the output move once."""
        operands = self.k * (self.m * self.input_size + self.n * self.weight_size)
        return self.groups * (operands + self.m * self.n * self.output_size)

    def input_gradient(self) -> "Matmul":
        return replace(self, n=self.k, k=self.n)

    def weight_gradient(self) -> "Matmul":
        """The matmul for the weights' gradient. Its output is added to an fp32 buffer: a read and a write."""
        return replace(self, m=self.n, n=self.k, k=self.m, output_size=2 * BYTES_PER_VALUE["fp32"])


@dataclass(frozen=True)
class Attention:
    """softmax(QKᵀ)V. `scores` counts the query-key pairs over all heads."""

    name: str
    flops: Array
    bytes: Array
    scores: Array
    precision: Format
    redundancy: Array = 1.0
    """The FLOPs that the kernel does, over those that are needed."""
    decoding: bool = False

    def gradient(self, *, flash: bool) -> "Attention":
        """Four matmuls for the forward pass's two, and a fifth where flash attention rebuilds the scores."""
        times = 2.5 if flash else 2.0
        return replace(self, flops=times * self.flops, bytes=2 * self.bytes)


@dataclass(frozen=True)
class Scan:
    """A recurrence along the sequence. Its cost for a token does not grow with the context."""

    name: str
    flops: Array
    bytes: Array
    precision: Format

    def gradient(self) -> "Scan":
        return replace(self, flops=2 * self.flops, bytes=2 * self.bytes)


@dataclass(frozen=True)
class Elementwise:
    """Norms, activations, residuals and lookups, whose cost is their trip through memory."""

    name: str
    bytes: Array
    flops: float = 0.0

    def gradient(self) -> "Elementwise":
        """Reads the saved input as well as the incoming gradient."""
        return replace(self, bytes=1.5 * self.bytes)


Operator: TypeAlias = Matmul | Attention | Scan | Elementwise


def tile_count(op: Matmul, tile: tuple[int, int]) -> Array:
    """A partly filled tile costs as much as a full one. Where rows vary, each group's last is on average half full."""
    row_tiles = np.maximum(op.m / tile[0] + 0.5, 1) if op.ragged else np.ceil(op.m / tile[0])
    return op.groups * row_tiles * np.ceil(op.n / tile[1])


def tiled_math_s(op: Matmul, tile: tuple[int, int], device: Device) -> Array:
    """Tiles run in waves of one for each multiprocessor, and a partly filled wave leaves the others idle."""
    constants, (rows, columns) = device.constants, tile
    waves = tile_count(op, tile) / device.compute_units
    # Left to itself, the library wins back part of the last wave by splitting k.
    idle_share = 1.0 if device.kernels.tile else constants["last_wave_idle_share"]
    paid_waves = waves + idle_share * (np.maximum(1 - waves, 0.5) if op.ragged else np.ceil(waves) - waves)
    # Smaller tiles load more operands for each FLOP.
    slowdown = 1 + constants["small_tile_slowdown"] * max(128 / rows + 128 / columns - 1.5, 0)
    wave_flops = device.compute_units * 2 * rows * columns * (op.k + constants["tile_ramp_k"])
    return paid_waves * wave_flops * (slowdown / device.sustained_flops_per_s(op.precision))


def operator_s(op: Operator, device: Device) -> Array:
    """The calibrated roofline: launch + (math_s^p + memory_s^p)^(1/p).

    The p-norm is a soft max(math_s, memory_s), since the two overlap less well where they are close.
    """
    constants, kernels = device.constants, device.kernels
    launch_s = constants["kernel_launch_us"] * MICRO
    memory_s = op.bytes / device.sustained_bytes_per_s
    if isinstance(op, Elementwise):
        return kernels.elementwise_passes * (launch_s + memory_s)
    extra_s: Array = 0.0
    if isinstance(op, Scan):  # unmeasured, so it takes attention's rate
        math_s = op.flops / (device.sustained_flops_per_s(op.precision) * kernels.attention_efficiency)
    elif isinstance(op, Attention):
        flops = op.flops * op.redundancy + op.scores * constants["softmax_flops_per_score"]
        math_s = flops / (device.sustained_flops_per_s(op.precision) * kernels.attention_efficiency)
        memory_s = memory_s / kernels.kv_read_efficiency
        if not kernels.flash_attention:
            extra_s = op.scores * constants["unfused_bytes_per_score"] / device.sustained_bytes_per_s
    else:
        tiles = [kernels.tile] if kernels.tile else list(kernels.library_tiles)
        if op.weight_size < op.input_size:
            tiles.append(UNPACKING_TILE)
        math_s = reduce(np.minimum, (tiled_math_s(op, tile, device) for tile in tiles))
        if op.weight_size < op.input_size:
            math_s = math_s / kernels.unpacking_efficiency
        if op.ragged:
            math_s = math_s / kernels.grouped_efficiency
        if is_low_precision(op.precision):
            cast_bytes = op.groups * op.m * op.k * (BYTES_PER_VALUE["bf16"] + op.input_size)
            extra_s = kernels.unfused_cast_fraction * (launch_s + cast_bytes / device.sustained_bytes_per_s)
    sharpness = constants["roofline_sharpness"]
    return launch_s + extra_s + (math_s**sharpness + memory_s**sharpness) ** (1 / sharpness)
