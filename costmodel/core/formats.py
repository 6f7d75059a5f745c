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


@dataclass(frozen=True)
class Precisions:
    """The formats of the linear layers' weights and inputs, and of the KV cache."""

    weights: Format = "bf16"
    activations: Format = "bf16"
    kv: Format = "bf16"
    only_experts: bool = False
    """Whether every linear layer but the routed experts stays unquantized."""

    @property
    def compute(self) -> Format:
        """The format of the matmuls. Tensor cores need both operands in one format, so the wider one decides."""
        return max(self.activations, self.weights, key=BYTES_PER_VALUE.__getitem__)

    @property
    def unquantized(self) -> Format:
        """The format of all that is never quantized: attention, norms, routers, the embedding and the head."""
        return output_format(self.activations)
