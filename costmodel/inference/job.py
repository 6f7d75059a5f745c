"""Everything about a serving job but its layout."""

from dataclasses import dataclass
from functools import cached_property

from costmodel.catalog.calibration import JobFeatures
from costmodel.catalog.job import Job
from costmodel.core.formats import Precisions, is_narrow
from costmodel.hardware.device import Device
from costmodel.hardware.network import Fabric
from costmodel.inference.engine import Engine
from costmodel.inference.spec import InferenceSpec


@dataclass(frozen=True)
class ServingJob(Job):
    spec: InferenceSpec

    @cached_property
    def engine(self) -> Engine:
        return Engine.of(self.spec.stack, self.constants)

    @cached_property
    def device(self) -> Device:
        return Device(self.hardware.sheet, self.engine.own_constants, self.engine.kernels)

    @cached_property
    def fabric(self) -> Fabric:
        return self.hardware.fabric(self.engine.own_constants)

    @cached_property
    def precisions(self) -> Precisions:
        """What the spec gives, else the checkpoint's own quantization, else bf16."""
        given, published = self.spec.precision, self.model.quantization or Precisions()
        weights = given.weights or published.weights
        if given.weights in (None, published.weights):
            activations = given.activations or published.activations
        else:
            activations = given.activations or ("bf16" if is_narrow(weights) else weights)
        only_experts = weights == "fp4" and self.model.experts is not None
        return Precisions(weights, activations, given.kv or "bf16", only_experts)

    @property
    def prompt_tokens(self) -> float:
        """Those of a prompt that the prefix cache does not already hold."""
        return max(self.spec.input_tokens * (1 - self.spec.prefix_cache_hit_rate), 1.0)

    @property
    def longest_tokens(self) -> float:
        return float(self.spec.input_tokens + self.spec.output_tokens)

    @property
    def mean_context_tokens(self) -> float:
        """Over a request's decode steps."""
        return self.spec.input_tokens + self.spec.output_tokens / 2

    @property
    def traits(self) -> dict[str, str]:
        load = self.spec.load
        return super().traits | {
            "stack": self.engine.name,
            "year": str(self.engine.year),
            "precision": self.precisions.weights,
            "load": "batch" if load.batch else "rate" if load.requests_per_s else "users",
            "prefix_cache": "on" if self.spec.prefix_cache_hit_rate else "off",
        }

    def features(self, unit_gpus: float, decode_batch: float) -> JobFeatures:
        lengths = {"input_tokens": self.spec.input_tokens, "output_tokens": self.spec.output_tokens}
        sizes = {"params_active": self.model.params_active, "unit_gpus": unit_gpus, "batch": max(1, decode_batch)}
        return JobFeatures(traits=self.traits, sizes=sizes | lengths)
