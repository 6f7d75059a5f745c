"""The rates at which a recipe's software runs: its kernels, its overlap of traffic, and its host's overhead."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from costmodel.core.constants import Constants, by_vintage
from costmodel.core.formats import Format, is_low_precision
from costmodel.core.units import MILLI, Array
from costmodel.hardware.datasheet import Datasheet
from costmodel.hardware.device import Kernels
from costmodel.training.recipe import OLDEST_YEAR, Recipe, Runtime, StackDefaults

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
    def recomputes_to_fit(self) -> bool:
        return self.recipe.year >= self.defaults.recomputes_to_fit_from

    def _by_vintage(self, name: str) -> Array:
        return by_vintage(self.constants, name, self.maturity)

    def kernels(self, sheet: Datasheet, precision: Format) -> Kernels:
        if sheet.family in ("hopper", "blackwell"):
            newest = self.constants[f"attention_{sheet.family}"]
            attention = newest + (1 - self.maturity) * (self.constants["attention_hopper_early"] - newest)
        else:
            attention = self._by_vintage("attention") if self.runtime != "xla" else self.constants["attention_recent"]
        passes = (
            self._by_vintage("passes_fused")
            if self.runtime == "fused"
            else self.constants["passes_compiled" if self.recipe.compiled else "passes_eager"]
        )
        draws_most_power = sheet.family == "blackwell" and not is_low_precision(precision)
        throttling = self.constants["long_run_heat_blackwell_16_bit" if draws_most_power else "long_run_heat"]
        return Kernels(attention, self.recipe.flash_attention, passes, throttling=throttling)

    def overlap_fraction(self, traffic: Traffic) -> Array:
        """How much of one kind of traffic overlaps compute. `zero` is ZeRO's traffic on every micro-batch."""
        if self.runtime == "xla":
            return self.constants["compiled_overlap"]
        if traffic == "zero":
            return self.constants["zero_overlap"]
        if self.runtime == "eager" and traffic not in ("context", "data"):
            return 0.0
        return self.maturity * self.constants[f"{traffic}_overlap"]

    @property
    def zero_bandwidth_fraction(self) -> Array:
        """The first ZeRO-3 gathered each tensor apart, and got little of the network."""
        return self.constants["first_zero_bandwidth_share"] if self.recipe.year <= OLDEST_YEAR else 1.0

    def host_s(self, *, experts: bool) -> Array:
        """The CPU's time to launch one block's kernels, forward and back. Routing adds round trips to the host."""
        if self.runtime == "xla":
            return 0.0
        return (self.constants[f"host_ms_{self.runtime}"] + experts * self.constants["host_ms_experts"]) * MILLI

    @property
    def transient_share(self) -> Array:
        """Its temporary buffers over PyTorch's. A compiler that sees the whole step needs fewer."""
        return self.constants["compiled_transient_share"] if self.runtime == "xla" else 1.0
