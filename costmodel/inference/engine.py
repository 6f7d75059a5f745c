"""How each serving engine behaves, by its name and year. Its settings are listed here; its overheads are fitted."""

from dataclasses import dataclass
from functools import cached_property

from costmodel.core.constants import Constants, by_vintage
from costmodel.core.units import MICRO, MILLI, Array
from costmodel.hardware.device import Kernels
from costmodel.inference.spec import EngineName, ServingStack

OLDEST_YEAR, NEWEST_YEAR = 2024, 2026

STEP_TOKENS = 8192
"""The most prompt tokens that one step takes on, the usual setting for chunked prefill."""
MAX_SEQUENCES = 1024
"""vLLM's default on a large GPU. TensorRT-LLM's is twice this."""
MEMORY_SHARE = 0.92
"""Of the device, for weights, a step's activations and the KV pool. It is vLLM's default, and tuned ones use 0.95."""


@dataclass(frozen=True)
class Engine:
    name: EngineName
    year: int
    flash_attention: bool
    constants: Constants

    @classmethod
    def of(cls, stack: ServingStack, constants: Constants) -> "Engine":
        return cls(stack.name, stack.year or NEWEST_YEAR, stack.flash_attention, constants)

    @property
    def recent(self) -> bool:
        return self.year > OLDEST_YEAR

    def _by_vintage(self, name: str) -> Array:
        return by_vintage(self.constants, name, 1.0 * self.recent)

    @property
    def max_sequences(self) -> int:
        return MAX_SEQUENCES * (2 if self.name == "trtllm" else 1)

    @cached_property
    def own_constants(self) -> Constants:
        """Engines replay kernels from CUDA graphs and tune their collectives to a step, so those costs differ."""
        return {
            **self.constants,
            "kernel_launch_us": self._by_vintage("graph_launch_us"),
            "pcie_efficiency": self.constants["engine_pcie_efficiency"],
        }

    @property
    def kernels(self) -> Kernels:
        return Kernels(
            attention_efficiency=self.constants["prefill_attention"],
            flash_attention=self.flash_attention,
            elementwise_passes=self.constants["serving_passes"],
            unfused_cast_fraction=self.constants["cast_share"],
            kv_read_efficiency=self.constants["kv_read_efficiency"],
            four_bit_read_efficiency=self.constants["four_bit_read_efficiency"],
        )

    def host_s(self, sequences: Array) -> Array:
        """Scheduling, sampling and detokenizing, where they do not overlap the GPU's work."""
        runtime = "native" if self.name == "trtllm" else "python"
        each_sequence_s = self._by_vintage(f"sequence_us_{runtime}") * MICRO
        return self._by_vintage(f"step_ms_{runtime}") * MILLI + sequences * each_sequence_s

    def launch_s(self, blocks: int, *, experts: bool) -> Array:
        """The least that a step with prompts takes. TensorRT-LLM ran compiled engines until it moved to PyTorch."""
        if self.name == "trtllm" and not self.recent:
            return 0.0
        each_us = self.constants["prefill_host_us_per_block"] + experts * self.constants["prefill_host_us_experts"]
        return blocks * each_us * MICRO

    @property
    def steps_ahead(self) -> Array:
        """The steps that a busy engine has scheduled, beyond the one running, when a prompt arrives."""
        return self.constants["steps_scheduled_ahead"] * self.recent

    @property
    def frontend_s(self) -> Array:
        return self.constants["frontend_ms"] * MILLI
