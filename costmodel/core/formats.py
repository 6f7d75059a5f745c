"""Number formats: their size, and which units of a device do their maths."""

from dataclasses import dataclass
from typing import Literal

Format = Literal["fp32", "tf32", "bf16", "fp16", "fp8", "int8", "fp4", "int4"]

BYTES_PER_VALUE: dict[Format, float] = {
    "fp32": 4,
    "tf32": 4,
    "bf16": 2,
    "fp16": 2,
    "fp8": 1,
    "int8": 1,
    "fp4": 0.5,
    "int4": 0.5,
}

COMPUTE_FORMATS: dict[Format, tuple[Format, ...]] = {
    "fp32": ("fp32",),
    "tf32": ("tf32", "fp32"),
    "bf16": ("bf16", "fp16"),
    "fp16": ("fp16", "bf16"),
    "fp8": ("fp8", "bf16", "fp16"),
    "int8": ("int8", "bf16", "fp16"),
    "fp4": ("fp4", "fp8", "bf16", "fp16"),
    "int4": ("int8", "bf16", "fp16"),
}
"""The formats in which a device may compute on each, best first. One that it lacks saves bytes, but no FLOPs."""


def is_low_precision(precision: Format) -> bool:
    return BYTES_PER_VALUE[precision] < 2


def output_format(precision: Format) -> Format:
    """The format of a matmul's output: 16-bit for narrower inputs, else as the input."""
    return "bf16" if is_low_precision(precision) else precision


def _matmul_format(weights: Format, activations: Format) -> Format:
    """Tensor cores need both operands in one format, so the wider one decides."""
    return max(activations, weights, key=BYTES_PER_VALUE.__getitem__)


@dataclass(frozen=True)
class Precisions:
    """The formats of the linear layers' weights and inputs, and of the KV cache. A layer may have its own."""

    weights: Format = "bf16"
    activations: Format = "bf16"
    kv: Format = "bf16"

    @property
    def compute(self) -> Format:
        return _matmul_format(self.weights, self.activations)

    @property
    def unquantized(self) -> Format:
        """The format of all that is never quantized: attention, norms, routers, the embedding and the head."""
        return output_format(self.activations)

    @property
    def spared(self) -> "Scheme":
        """Of a matrix that is left unquantized."""
        return Scheme(self.unquantized, self.unquantized)


@dataclass(frozen=True)
class Scheme:
    """How one weight matrix is stored, and the format of the inputs that it multiplies."""

    weights: Format = "bf16"
    activations: Format = "bf16"
    scale_bytes: float = 0.0
    """Of the scale and the zero point of one group. Those of a whole row or matrix are too few to count."""
    group_inputs: int = 1
    group_outputs: int = 1
    """A group is a run of inputs, or where this is above 1 a block of inputs and outputs."""
    shard_unit: int | None = 1
    """Engines load a shard only if its inputs are a multiple of this. None where they cannot shard the matrix."""
    expert_shard_unit: int | None = 1
    """The same for routed experts, whose kernels may pad a shard or divide a group."""

    @property
    def compute(self) -> Format:
        return _matmul_format(self.weights, self.activations)

    @property
    def bytes_per_weight(self) -> float:
        return BYTES_PER_VALUE[self.weights] + self.scale_bytes / (self.group_inputs * self.group_outputs)


NVFP4 = Scheme("fp4", "fp4", scale_bytes=1, group_inputs=16)
MXFP4 = Scheme("fp4", scale_bytes=1, group_inputs=32)


def grouped_integers(weights: Format, group_size: int, *, zero_points: bool) -> Scheme:
    """Each group has a 16-bit scale, and may have a zero point as wide as a weight."""
    scale_bytes = BYTES_PER_VALUE["fp16"] + zero_points * BYTES_PER_VALUE[weights]
    return Scheme(weights, scale_bytes=scale_bytes, group_inputs=group_size)
