"""How each serving engine behaves, by its name and year. Its settings are listed here; its overheads are fitted."""

from dataclasses import dataclass
from functools import cached_property

from costmodel.core.constants import Constants, by_vintage
from costmodel.core.units import GIB, MICRO, MILLI, Array
from costmodel.hardware.device import Kernels
from costmodel.inference.spec import EngineName, ServingStack

OLDEST_YEAR, NEWEST_YEAR = 2024, 2026

STEP_TOKENS = 8192
"""The most prompt tokens that one step takes on, the usual setting for chunked prefill."""
MAX_SEQUENCES = 2048
MEMORY_SHARE = 0.92
"""Of the device, for weights, workspace and the KV pool. Engines default to 0.9, and tuned ones use 0.95."""
RUNTIME_BYTES = 2.5 * GIB
"""The context, the CUDA graphs and one step's activations."""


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

    @cached_property
    def own_constants(self) -> Constants:
        """Engines replay kernels from CUDA graphs and bring their own all-reduce, so those fixed costs differ."""
        return {
            **self.constants,
            "kernel_launch_us": self._by_vintage("graph_launch_us"),
            "collective_launch_us": self.constants["engine_reduce_launch_us"],
            "link_hop_us": self.constants["engine_reduce_hop_us"],
            "collective_ramp": self.constants["engine_reduce_ramp"],
            "pcie_efficiency": self.constants["engine_pcie_efficiency"],
        }

    @property
    def kernels(self) -> Kernels:
        return Kernels(
            attention_efficiency=self._by_vintage("prefill_attention"),
            flash_attention=self.flash_attention,
            elementwise_passes=self.constants["serving_passes"],
            unfused_cast_fraction=self._by_vintage("cast_share"),
            kv_read_efficiency=self._by_vintage("kv_read_efficiency"),
            four_bit_read_efficiency=self.constants["four_bit_read_efficiency"],
        )

    def host_s(self, sequences: Array) -> Array:
        """Scheduling, sampling and detokenizing, where they do not overlap the GPU's work."""
        runtime = "native" if self.name == "trtllm" else "python"
        each_sequence_s = self._by_vintage(f"sequence_us_{runtime}") * MICRO
        return self._by_vintage(f"step_ms_{runtime}") * MILLI + sequences * each_sequence_s

    def launch_s(self, blocks: int, *, experts: bool) -> Array:
        """The least that a step with prompts takes. TensorRT-LLM ran compiled engines until it moved to PyTorch."""
        if self.name == "trtllm" and self.year <= OLDEST_YEAR:
            return 0.0
        each_us = self.constants["prefill_host_us_per_block"] + experts * self.constants["prefill_host_us_experts"]
        return blocks * each_us * MICRO

    @property
    def burst_share(self) -> Array:
        """The fraction of a batch's prompts that queue together, as closed-loop users fall into step."""
        return self.constants["burst_share_prefill_first" if self.name == "sglang" else "burst_share"]

    @property
    def frontend_s(self) -> Array:
        return self.constants["frontend_ms"] * MILLI
