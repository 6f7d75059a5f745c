"""How each serving engine behaves, by its name and year. Its settings are listed here; its overheads are fitted."""

from dataclasses import dataclass
from functools import cached_property

from costmodel.core.constants import Constants, by_vintage
from costmodel.core.units import GIB, MICRO, MILLI, Array
from costmodel.hardware.datasheet import Datasheet
from costmodel.hardware.device import Kernels, memory_bytes
from costmodel.inference.spec import EngineName, ServingStack

OLDEST_YEAR, NEWEST_YEAR = 2024, 2026

CUDA_FAMILIES = ("volta", "ampere", "ada", "hopper", "blackwell")

STEP_TOKENS = 8192
"""The most prompt tokens that one step takes on, the usual setting for chunked prefill."""
LARGE_GPU_BYTES = 70 * GIB
LARGE_GPU_SEQUENCES, SMALL_GPU_SEQUENCES, TUNED_SEQUENCES = 1024, 256, 2048
"""The most requests in a replica: vLLM's two defaults, and TensorRT-LLM's."""
MEMORY_SHARE = 0.92
"""Of the device, for weights, a step's activations and the KV pool. It is vLLM's default, and tuned ones use 0.95."""


@dataclass(frozen=True)
class Engine:
    name: EngineName
    year: int
    flash_attention: bool
    constants: Constants
    sheet: Datasheet

    @classmethod
    def of(cls, stack: ServingStack, constants: Constants, sheet: Datasheet) -> "Engine":
        """A spec that names no engine gets vLLM's command, and so vLLM's costs."""
        name = stack.name if "name" in stack.model_fields_set else "vllm"
        return cls(name, stack.year or NEWEST_YEAR, stack.flash_attention, constants, sheet)

    @property
    def recent(self) -> bool:
        return self.year > OLDEST_YEAR

    def _by_vintage(self, name: str) -> Array:
        return by_vintage(self.constants, name, (self._measured_year - OLDEST_YEAR) / (NEWEST_YEAR - OLDEST_YEAR))

    @property
    def _measured_year(self) -> int:
        return min(max(self.year, OLDEST_YEAR), NEWEST_YEAR)

    @property
    def _runtime(self) -> str:
        """Any other engine is taken to be tuned to its chip, as TensorRT-LLM is."""
        return "python" if self.name in ("vllm", "sglang") else "native"

    @property
    def _launch_ratio(self) -> Array:
        ported = self._runtime == "python" and self.sheet.family not in CUDA_FAMILIES
        return self.constants["other_vendor_launch_ratio"] if ported else 1.0

    @property
    def routing_s(self) -> Array:
        """Choosing and sorting experts, in one layer. A tuned engine fuses that into the experts' kernels."""
        return self.constants["routing_us_python"] * self._launch_ratio * MICRO * (self._runtime == "python")

    @property
    def max_sequences(self) -> int:
        return TUNED_SEQUENCES if self._runtime == "native" else self.sampled_sequences

    @property
    def sampled_sequences(self) -> int:
        """The batch for whose logits the engine keeps room, unless it is given a limit."""
        return LARGE_GPU_SEQUENCES if memory_bytes(self.sheet) >= LARGE_GPU_BYTES else SMALL_GPU_SEQUENCES

    @cached_property
    def own_constants(self) -> Constants:
        """Engines replay kernels from CUDA graphs and tune their collectives to a step, so those costs differ."""
        return {
            **self.constants,
            "kernel_launch_us": self._by_vintage("graph_launch_us") * self._launch_ratio,
            "memory_efficiency": self.constants["engine_memory_efficiency"],
            "roofline_sharpness": self.constants["engine_roofline_sharpness"],
            "pcie_efficiency": self.constants["engine_pcie_efficiency"],
        }

    def kernels(self, *, blockwise: bool) -> Kernels:
        return Kernels(
            attention_efficiency=self.constants["prefill_attention"],
            flash_attention=self.flash_attention,
            elementwise_passes=self.constants[f"serving_passes_{self._runtime}"],
            unfused_cast_fraction=self.constants["cast_share_blockwise" if blockwise else "cast_share"],
            kv_read_efficiency=self.constants["kv_read_efficiency"],
            unpacking_efficiency=self.constants["unpacking_efficiency"],
            grouped_efficiency=self.constants["expert_matmul_efficiency"],
        )

    @property
    def _host_exposed_share(self) -> Array:
        """Of the host's time in a step. Engines came to hide it during 2025, by scheduling the next step early."""
        return {OLDEST_YEAR: 1.0, 2025: self.constants["host_share_2025"], NEWEST_YEAR: 0.0}[self._measured_year]

    def host_s(self, sequences: Array) -> Array:
        """Scheduling, sampling and detokenizing, where they do not overlap the GPU's work."""
        constants, runtime = self.constants, self._runtime
        each_us = constants["sequence_us_recent" if self.recent else "sequence_us_early"] * (runtime == "python")
        return self._host_exposed_share * constants[f"step_ms_{runtime}"] * MILLI + sequences * each_us * MICRO

    def launch_s(self, blocks: int, *, experts: bool) -> Array:
        """The least that a step with prompts takes, since no one CUDA graph covers it.

        There is no such floor in a compiled engine, as TensorRT-LLM was until it moved to PyTorch, nor in a recent
        vLLM, which replays a graph for each piece between two attention kernels.
        """
        if self.name in ("other", "vllm" if self.recent else "trtllm"):
            return 0.0
        each_us = self.constants["prefill_host_us_per_block"] + experts * self.constants["prefill_host_us_experts"]
        return blocks * each_us * MICRO

    @property
    def steps_ahead(self) -> Array:
        """The steps that a busy engine has scheduled, beyond the one running, when a prompt arrives.

        That is the price of hiding the host's time, so it is paid as far as that time is hidden.
        """
        return self.constants["steps_scheduled_ahead"] * (1 - self._host_exposed_share)

    @property
    def frontend_s(self) -> Array:
        return self.constants["frontend_ms"] * MILLI
