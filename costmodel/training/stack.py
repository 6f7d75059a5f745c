"""The rates at which a recipe's software runs: its kernels, its overlap of traffic, and its host's overhead."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from costmodel.core.constants import Constants
from costmodel.core.formats import output_format
from costmodel.core.units import MILLI, Array
from costmodel.hardware.datasheet import Datasheet
from costmodel.hardware.device import Kernels
from costmodel.training.recipe import Recipe, Runtime, StackDefaults

MATURE_YEAR = 2025

Traffic = Literal["tensor", "context", "expert", "pipeline", "data", "zero"]


@dataclass(frozen=True)
class Stack:
    """A recipe's software, with the constants that time it."""

    recipe: Recipe
    constants: Constants

    @property
    def defaults(self) -> StackDefaults:
        return self.recipe.defaults

    @property
    def runtime(self) -> Runtime:
        return self.defaults.runtime

    @property
    def maturity(self) -> float:
        """From 0 for software of 2023 or before to 1 from 2025 on."""
        return float(np.clip((self.recipe.year - 2023) / (MATURE_YEAR - 2023), 0, 1))

    @property
    def has_deep_ep(self) -> bool:
        """With the schedule that overlaps it. DeepSeek-V3 brought both, and of these stacks Megatron has them."""
        return self.runtime == "fused" and self.recipe.year >= 2024 and output_format(self.recipe.precision) == "bf16"

    def kernels(self, sheet: Datasheet) -> Kernels:
        if sheet.family in ("hopper", "blackwell"):
            newest = self.constants[f"attention_{sheet.family}"]
            # FlashAttention-2, which the Trainer loads, gets Hopper about halfway.
            maturity = min(self.maturity, 0.5) if self.recipe.stack in ("hf", "deepspeed") else self.maturity
            attention = newest + (1 - maturity) * (self.constants["attention_hopper_early"] - newest)
        else:
            attention = self.constants[
                "attention_recent" if self.runtime == "xla" or self.recipe.year >= 2024 else "attention_early"
            ]
        passes, throttling = self.passes(fused=self.recipe.compiled), self.constants["long_run_heat"]
        return Kernels(attention, self.recipe.flash_attention, passes, throttling=throttling, power_capped=True)

    def passes(self, *, fused: bool) -> Array:
        """The trips through memory that elementwise operators make, over the fewest possible."""
        return 1.0 if fused else self.constants["passes_eager"]

    def overlap_fraction(self, traffic: Traffic) -> Array:
        """How much of one kind of traffic overlaps compute. `zero` is ZeRO's traffic on every micro-batch."""
        constants, year = self.constants, self.recipe.year
        if self.runtime == "xla":
            return constants["overlap"]
        if traffic == "zero":
            return constants["zero_overlap"]
        if traffic == "data":
            return (year >= 2023) * constants["overlap"]
        if traffic == "context":
            return self.maturity * constants["overlap"]
        if self.runtime == "eager":
            return 0.0
        if traffic == "expert":
            return self.has_deep_ep * constants["expert_overlap"]
        return self.maturity * constants["tensor_overlap" if traffic == "tensor" else "overlap"]

    def host_s(self, launch_cost: float, local_experts: Array) -> Array:
        """The CPU's time to launch one block's kernels, forward and back. Routing adds round trips to the host."""
        if self.runtime == "xla":
            return 0.0
        constants = self.constants
        each_expert_ms = constants["host_ms_each_expert"]
        routing_ms = (local_experts > 0) * constants["host_ms_experts"] + local_experts * each_expert_ms
        return (launch_cost * constants[f"host_ms_{self.runtime}"] + routing_ms) * MILLI
