"""What a serving engine of a given vintage does. Its settings are listed here; its overheads are fitted constants."""

from dataclasses import dataclass

from costmodel.calibration.constants import Constants, by_vintage
from costmodel.datasheet import Datasheet
from costmodel.device import Kernels
from costmodel.spec.inference import EngineName, ServingStack
from costmodel.units import MICRO, MILLI, Array

OLDEST_YEAR, NEWEST_YEAR = 2024, 2026

STEP_TOKENS = 8192
"""The most prompt tokens that one step takes on, the usual setting for chunked prefill."""
MOST_SEQUENCES = 2048
MEMORY_SHARE = 0.92
"""Of the device, for weights, workspace and the KV pool. Engines default to 0.9, and tuned ones use 0.95."""


@dataclass(frozen=True)
class Engine:
    name: EngineName
    year: int
    flash_attention: bool
    constants: Constants

    @classmethod
    def of(cls, stack: ServingStack, constants: Constants) -> "Engine":
        return cls(stack.name, stack.year or NEWEST_YEAR, stack.flash_attention, constants)

    def _by_vintage(self, name: str) -> Array:
        return by_vintage(self.constants, name, 1.0 * (self.year > OLDEST_YEAR))

    def kernels(self, sheet: Datasheet) -> Kernels:
        return Kernels(self._by_vintage("prefill_attention"), self.flash_attention, self.constants["serving_passes"])

    def host_s(self, sequences: Array) -> Array:
        """Scheduling, sampling and detokenizing, where they do not overlap the GPU's work."""
        runtime = "native" if self.name == "trtllm" else "python"
        each_sequence_s = self._by_vintage(f"sequence_us_{runtime}") * MICRO
        return self._by_vintage(f"step_ms_{runtime}") * MILLI + sequences * each_sequence_s
