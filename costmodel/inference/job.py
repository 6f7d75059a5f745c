"""From a serving spec to the service that is priced."""

from dataclasses import dataclass
from functools import cached_property

from costmodel.catalog.calibration import JobFeatures
from costmodel.catalog.job import Job
from costmodel.core.formats import Precisions
from costmodel.inference.engine import Engine
from costmodel.inference.spec import InferenceSpec
from costmodel.inference.weights import Checkpoint
from costmodel.inference.workload import Service, Workload


@dataclass(frozen=True)
class ServingJob(Job):
    spec: InferenceSpec

    @cached_property
    def workload(self) -> Workload:
        spec = self.spec
        return Workload(
            self.checkpoint.model,
            self.hardware,
            self.constants,
            spec.stack,
            self.precisions,
            spec.input_tokens,
            spec.output_tokens,
            spec.prefix_cache_hit_rate,
            limits=spec.engine,
        )

    @property
    def service(self) -> Service:
        spec = self.spec
        return Service(self.workload, spec.load, spec.slo, spec.gpus, spec.layout, spec.headroom, spec.traffic)

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint.of(self.model, self.spec.precision)

    @property
    def precisions(self) -> Precisions:
        return self.checkpoint.precisions

    @property
    def traits(self) -> dict[str, str]:
        load, engine = self.spec.load, Engine.of(self.spec.stack, self.base_constants)
        return super().traits | {
            "stack": engine.name,
            "year": str(engine.year),
            "precision": self.precisions.weights,
            "load": "batch" if load.batch else "rate" if load.requests_per_s else "users",
            "prefix_cache": "on" if self.spec.prefix_cache_hit_rate else "off",
        }

    def features(self, instance_gpus: float, decode_batch: float) -> JobFeatures:
        """Stored calibrations hold these under the same keys."""
        lengths = {"input_tokens": self.spec.input_tokens, "output_tokens": self.spec.output_tokens}
        sizes = {"params_active": self.model.params_active, "unit_gpus": instance_gpus, "batch": max(1, decode_batch)}
        return JobFeatures(traits=self.traits, sizes=sizes | lengths)
