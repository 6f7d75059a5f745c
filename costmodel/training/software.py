"""What a training stack of a given vintage does well. Its habits are listed here; its rates are fitted constants."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from costmodel.core.constants import Constants, by_vintage
from costmodel.core.formats import Format, is_narrow
from costmodel.core.units import MILLI, Array
from costmodel.hardware.datasheet import Datasheet
from costmodel.hardware.device import Kernels
from costmodel.training.spec import TrainingStack, TrainingStackName

OLDEST_YEAR, NEWEST_YEAR = 2021, 2026
MATURE_YEAR = 2025

Runtime = Literal["fused", "eager", "compiled"]
"""Its own fused kernels and buffers; plain PyTorch; or one compiled program with no Python between kernels."""
Traffic = Literal["tensor", "context", "expert", "pipeline", "data", "sharded"]


@dataclass(frozen=True)
class Habits:
    runtime: Runtime
    zero_stages: tuple[int, ...]
    """The stages that the search may pick."""
    gradient_bytes: float = 4
    """Kept for each parameter: 16-bit, fp32, or both."""
    flash_attention_from: int = 2023
    """The year from which it is on by default."""
    selects_layers_from: int = OLDEST_YEAR
    """The year from which `selective` recomputes cheap operators and what it takes to fit, not attention alone."""
    balances_stages: bool = False
    """Whether the last pipeline stage gets fewer layers to make up for the head."""
    all_reduces_in_fp32: bool = False
    """Whether ZeRO-1 all-reduces fp32 gradients, rather than scattering 16-bit ones."""
    minimal: bool = False
    """Whether it goes without a fused loss, and without buckets for the weights that ZeRO-1 gathers."""


HABITS: dict[TrainingStackName, Habits] = {
    "megatron": Habits("fused", (0, 1), flash_attention_from=2024, selects_layers_from=2025),
    "deepspeed": Habits(
        "fused", (0, 1, 2, 3), flash_attention_from=2024, selects_layers_from=2025, all_reduces_in_fp32=True
    ),
    "fsdp": Habits("eager", (0, 2, 3), gradient_bytes=2),
    "jax": Habits("compiled", (0, 3), gradient_bytes=2),
    "nanotron": Habits("eager", (0, 1), gradient_bytes=6, balances_stages=True, all_reduces_in_fp32=True, minimal=True),
    "other": Habits("fused", (0, 1, 2, 3), selects_layers_from=2025),
}


@dataclass(frozen=True)
class Software:
    name: TrainingStackName
    year: int
    flash_attention: bool
    constants: Constants

    @classmethod
    def of(cls, stack: TrainingStack, constants: Constants) -> "Software":
        year, flash = stack.year or NEWEST_YEAR, stack.flash_attention
        return cls(
            stack.name, year, year >= HABITS[stack.name].flash_attention_from if flash is None else flash, constants
        )

    @property
    def habits(self) -> Habits:
        return HABITS[self.name]

    @property
    def runtime(self) -> Runtime:
        return self.habits.runtime

    @property
    def maturity(self) -> float:
        """From 0 for software of 2023 or before to 1 from 2025 on."""
        return float(np.clip((self.year - 2023) / (MATURE_YEAR - 2023), 0, 1))

    @property
    def selects_layers(self) -> bool:
        return self.year >= self.habits.selects_layers_from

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
        hottest = sheet.family == "blackwell" and not is_narrow(precision)
        heat = self.constants["long_run_heat_blackwell_16_bit" if hottest else "long_run_heat"]
        return Kernels(attention, self.flash_attention, passes, heat=heat)

    def hidden_share(self, traffic: Traffic) -> Array:
        """How much of one kind of traffic runs behind compute. `sharded` is ZeRO's on every micro-batch."""
        if self.runtime == "compiled":
            return self.constants["hidden_compiled"]
        if traffic == "sharded":
            return self.constants["hidden_sharded"]
        if self.runtime == "eager" and traffic not in ("context", "data"):
            return 0.0
        return self.maturity * self.constants[f"hidden_{traffic}"]

    @property
    def sharded_bandwidth_share(self) -> Array:
        """The first ZeRO-3 gathered each tensor apart, and got little of the network."""
        return self.constants["first_zero_bandwidth_share"] if self.year <= OLDEST_YEAR else 1.0

    def host_s(self, *, experts: bool) -> Array:
        """To launch one block's kernels, forward and back. Routing adds round trips to the host."""
        if self.runtime == "compiled":
            return 0.0
        return (self.constants[f"host_ms_{self.runtime}"] + experts * self.constants["host_ms_experts"]) * MILLI

    @property
    def bytes_per_logit(self) -> Array:
        return self.constants["logit_bytes_unfused" if self.habits.minimal else "logit_bytes_fused"]

    @property
    def transient_share(self) -> Array:
        """A compiler that sees the whole step needs less of what PyTorch holds in passing."""
        return self.constants["compiled_transient_share"] if self.runtime == "compiled" else 1.0
