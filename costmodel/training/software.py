"""What a training stack of a given vintage does well. Its habits are listed here; its rates are fitted constants."""

from dataclasses import dataclass

import numpy as np

from costmodel.calibration.constants import Constants, by_vintage
from costmodel.datasheet import Datasheet
from costmodel.device import Kernels
from costmodel.spec.training import TrainingStack, TrainingStackName
from costmodel.units import MICRO, Array

OLDEST_YEAR, NEWEST_YEAR = 2021, 2026
FLASH_ATTENTION_YEAR = 2023


@dataclass(frozen=True)
class Habits:
    gradient_bytes: float
    """Kept for each parameter: 16-bit, fp32, or both."""
    zero_stages: tuple[int, ...]
    """The stages that the search may pick."""
    selects_layers: bool = False
    """Whether `selective` recomputes as many whole layers as it takes to fit, rather than attention alone."""
    balances_stages: bool = False
    """Whether the last pipeline stage gets fewer layers to make up for the head."""
    fused: bool = True
    """Whether it has its own fused kernels and overlaps model-parallel traffic, rather than running plain PyTorch."""
    compiled: bool = False
    """Whether a whole step is one compiled program, with no Python between kernels."""


HABITS: dict[TrainingStackName, Habits] = {
    "megatron": Habits(gradient_bytes=4, zero_stages=(0, 1)),
    "deepspeed": Habits(gradient_bytes=4, zero_stages=(0, 1, 2, 3)),
    "fsdp": Habits(gradient_bytes=2, zero_stages=(0, 2, 3), selects_layers=True, fused=False),
    "jax": Habits(gradient_bytes=2, zero_stages=(0, 3), selects_layers=True, compiled=True),
    "nanotron": Habits(gradient_bytes=6, zero_stages=(0, 1), balances_stages=True, fused=False),
    "other": Habits(gradient_bytes=4, zero_stages=(0, 1, 2, 3)),
}


@dataclass(frozen=True)
class Software:
    name: TrainingStackName
    year: int
    flash_attention: bool
    constants: Constants

    @classmethod
    def of(cls, stack: TrainingStack, constants: Constants) -> "Software":
        year = stack.year or NEWEST_YEAR
        flash = year >= FLASH_ATTENTION_YEAR if stack.flash_attention is None else stack.flash_attention
        return cls(stack.name, year, flash, constants)

    @property
    def habits(self) -> Habits:
        return HABITS[self.name]

    @property
    def maturity(self) -> float:
        """From 0 for software of 2022 or before to 1 from 2025 on."""
        return float(np.clip((self.year - 2022) / 3, 0, 1))

    def _by_vintage(self, name: str) -> Array:
        return by_vintage(self.constants, name, self.maturity)

    def kernels(self, sheet: Datasheet) -> Kernels:
        needs_new_kernels = sheet.family in ("hopper", "blackwell")
        attention = self._by_vintage("attention") if needs_new_kernels else self.constants["attention_other"]
        passes = self._by_vintage("passes_fused") if self.habits.fused else self._by_vintage("passes_eager")
        return Kernels(attention, self.flash_attention, passes)

    def hidden_share(self, traffic: str) -> Array:
        """How much of one kind of traffic runs behind compute."""
        if traffic == "sharded":
            return (
                self.constants["hidden_sharded_compiled"]
                if self.habits.compiled
                else self._by_vintage("hidden_sharded")
            )
        if traffic != "context" and not self.habits.fused and traffic != "data":
            return 0.0
        return self.maturity * self.constants[f"hidden_{traffic}"]

    @property
    def host_s_per_operator(self) -> Array:
        return 0.0 if self.habits.compiled else self.constants["host_us_per_operator"] * MICRO

    @property
    def bytes_per_logit(self) -> Array:
        return self.constants["logit_bytes_fused" if self.habits.fused else "logit_bytes_eager"]

    @property
    def reduced_bytes(self) -> float:
        """The size of a gradient on the wire."""
        return 4 if self.name == "nanotron" else 2
