"""How each training stack behaves, by its name and year. Its defaults are listed here; its rates are fitted."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from costmodel.core.constants import Constants, by_vintage
from costmodel.core.formats import Format, is_low_precision
from costmodel.core.units import MILLI, Array
from costmodel.hardware.datasheet import Datasheet
from costmodel.hardware.device import Kernels
from costmodel.training.spec import TrainingStack, TrainingStackName

OLDEST_YEAR, NEWEST_YEAR = 2021, 2026
MATURE_YEAR = 2025

Runtime = Literal["fused", "eager", "compiled"]
"""Its own fused kernels and buffers; plain PyTorch; or one compiled program with no Python between kernels."""
Traffic = Literal["tensor", "context", "expert", "pipeline", "data", "zero"]


@dataclass(frozen=True)
class StackDefaults:
    """How a stack trains unless it is told otherwise."""

    runtime: Runtime
    zero_stages: tuple[int, ...]
    """The stages that the search may pick."""
    gradient_bytes: float = 4
    """Kept for each parameter: 16-bit, fp32, or both."""
    flash_attention_from: int = 2023
    """The year from which it is on by default."""
    recomputes_to_fit_from: int = OLDEST_YEAR
    """The year from which `selective` recomputes cheap operators and what it takes to fit, not attention alone."""
    balances_stages: bool = False
    """Whether the last pipeline stage gets fewer layers to make up for the head."""
    all_reduces_in_fp32: bool = False
    """Whether ZeRO-1 all-reduces fp32 gradients, rather than scattering 16-bit ones."""
    fused_loss: bool = True
    """Whether the loss avoids fp32 copies of the logits."""
    buckets_gathers: bool = True
    """Whether ZeRO-1 gathers the weights in buckets, rather than rank by rank."""


STACK_DEFAULTS: dict[TrainingStackName, StackDefaults] = {
    "megatron": StackDefaults("fused", (0, 1), flash_attention_from=2024, recomputes_to_fit_from=2025),
    "deepspeed": StackDefaults(
        "fused", (0, 1, 2, 3), flash_attention_from=2024, recomputes_to_fit_from=2025, all_reduces_in_fp32=True
    ),
    "fsdp": StackDefaults("eager", (0, 2, 3), gradient_bytes=2),
    "jax": StackDefaults("compiled", (0, 3), gradient_bytes=2),
    "nanotron": StackDefaults(
        "eager",
        (0, 1),
        gradient_bytes=6,
        balances_stages=True,
        all_reduces_in_fp32=True,
        fused_loss=False,
        buckets_gathers=False,
    ),
    "other": StackDefaults("fused", (0, 1, 2, 3), recomputes_to_fit_from=2025),
}


@dataclass(frozen=True)
class Stack:
    """A training stack with its defaults filled in, and the constants that time it."""

    name: TrainingStackName
    year: int
    flash_attention: bool
    constants: Constants

    @classmethod
    def of(cls, stack: TrainingStack, constants: Constants) -> "Stack":
        year, flash = stack.year or NEWEST_YEAR, stack.flash_attention
        return cls(
            stack.name,
            year,
            year >= STACK_DEFAULTS[stack.name].flash_attention_from if flash is None else flash,
            constants,
        )

    @property
    def defaults(self) -> StackDefaults:
        return STACK_DEFAULTS[self.name]

    @property
    def runtime(self) -> Runtime:
        return self.defaults.runtime

    @property
    def maturity(self) -> float:
        """From 0 for software of 2023 or before to 1 from 2025 on."""
        return float(np.clip((self.year - 2023) / (MATURE_YEAR - 2023), 0, 1))

    @property
    def recomputes_to_fit(self) -> bool:
        return self.year >= self.defaults.recomputes_to_fit_from

    def _by_vintage(self, name: str) -> Array:
        return by_vintage(self.constants, name, self.maturity)

    def kernels(self, sheet: Datasheet, precision: Format) -> Kernels:
        if sheet.family in ("hopper", "blackwell"):
            newest = self.constants[f"attention_{sheet.family}"]
            attention = newest + (1 - self.maturity) * (self.constants["attention_hopper_early"] - newest)
        else:
            attention = (
                self._by_vintage("attention") if self.runtime != "compiled" else self.constants["attention_recent"]
            )
        passes = (
            self._by_vintage("passes_fused") if self.runtime == "fused" else self.constants[f"passes_{self.runtime}"]
        )
        draws_most_power = sheet.family == "blackwell" and not is_low_precision(precision)
        throttling = self.constants["long_run_heat_blackwell_16_bit" if draws_most_power else "long_run_heat"]
        return Kernels(attention, self.flash_attention, passes, throttling=throttling)

    def overlap_fraction(self, traffic: Traffic) -> Array:
        """How much of one kind of traffic overlaps compute. `zero` is ZeRO's traffic on every micro-batch."""
        if self.runtime == "compiled":
            return self.constants["compiled_overlap"]
        if traffic == "zero":
            return self.constants["zero_overlap"]
        if self.runtime == "eager" and traffic not in ("context", "data"):
            return 0.0
        return self.maturity * self.constants[f"{traffic}_overlap"]

    @property
    def zero_bandwidth_fraction(self) -> Array:
        """The first ZeRO-3 gathered each tensor apart, and got little of the network."""
        return self.constants["first_zero_bandwidth_share"] if self.year <= OLDEST_YEAR else 1.0

    def host_s(self, *, experts: bool) -> Array:
        """The CPU's time to launch one block's kernels, forward and back. Routing adds round trips to the host."""
        if self.runtime == "compiled":
            return 0.0
        return (self.constants[f"host_ms_{self.runtime}"] + experts * self.constants["host_ms_experts"]) * MILLI

    @property
    def bytes_per_logit(self) -> Array:
        return self.constants["logit_bytes_fused" if self.defaults.fused_loss else "logit_bytes_unfused"]

    @property
    def transient_share(self) -> Array:
        """Its temporary buffers over PyTorch's. A compiler that sees the whole step needs fewer."""
        return self.constants["compiled_transient_share"] if self.runtime == "compiled" else 1.0
