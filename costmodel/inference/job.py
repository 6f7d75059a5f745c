"""From a serving spec to the service that is priced."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from costmodel.catalog import Catalog
from costmodel.catalog.calibration import JobFeatures
from costmodel.catalog.job import Job
from costmodel.catalog.resolve import NamedModel, resolve_model
from costmodel.core.constants import Constants
from costmodel.core.errors import SpecError
from costmodel.core.formats import Precisions
from costmodel.core.units import DAY_S
from costmodel.inference.engine import Engine
from costmodel.inference.spec import InferenceSpec
from costmodel.inference.speculation import Speculation
from costmodel.inference.weights import Checkpoint
from costmodel.inference.workload import Service, Workload


@dataclass(frozen=True)
class ServingJob(Job):
    spec: InferenceSpec
    draft_model: NamedModel | None = None

    @classmethod
    def of(cls, spec: Any, catalog: Catalog, constants: Constants | None = None) -> Self:
        job = super().of(spec, catalog, constants)
        if spec.speculative is None or spec.speculative.drafter in ("mtp", "eagle"):
            return job
        try:
            return replace(job, draft_model=resolve_model(spec.speculative.drafter, catalog, "speculative.drafter"))
        except SpecError as error:
            field, message = error.errors[0]["field"], error.errors[0]["message"]
            message += " Or give mtp or eagle." * isinstance(spec.speculative.drafter, str)
            raise SpecError.at(field, message) from None

    def changed(self, **fields: Any) -> Self:
        """The same job with other values in its spec, which name nothing new in the catalog."""
        return replace(self, spec=self.spec.model_copy(update=fields))

    @property
    def models(self) -> list[NamedModel]:
        return [self.named, self.draft_model] if self.draft_model else [self.named]

    @cached_property
    def workload(self) -> Workload:
        spec, draft_model = self.spec, self.draft_model.model if self.draft_model else None
        return Workload(
            self.checkpoint.model,
            self.hardware,
            self.constants,
            spec.stack,
            self.precisions,
            spec.input_tokens,
            spec.output_tokens,
            spec.prefix_cache_hit_rate,
            spec.shared_prefix_tokens,
            spec.input_tokens_stdev,
            spec.output_tokens_stdev,
            spec.engine,
            Speculation.of(spec.speculative, self.checkpoint, draft_model) if spec.speculative else None,
        )

    @property
    def service(self) -> Service:
        spec, deadline_s = self.spec, self.spec.deadline_days and self.spec.deadline_days * DAY_S
        return Service(
            self.workload, spec.load, spec.slo, spec.gpus, spec.layout, spec.headroom, spec.traffic, deadline_s
        )

    @cached_property
    def checkpoint(self) -> Checkpoint:
        given = self.spec.precision
        checkpoint = Checkpoint.of(self.model, given)
        if self.hardware.sheet.family == "gaudi" and checkpoint.precisions.activations == "fp8" and given.kv is None:
            # Intel's fp8 recipe converts the KV cache along with the linear layers.
            return Checkpoint.of(self.model, given.model_copy(update={"kv": "fp8"}))
        return checkpoint

    @property
    def precisions(self) -> Precisions:
        return self.checkpoint.precisions

    @property
    def traits(self) -> dict[str, str]:
        spec, engine = self.spec, Engine.of(self.spec.stack, self.base_constants, self.hardware.sheet)
        # Runs that were stored before these two could be described have neither key, and neither feature.
        features = {"speculation": spec.speculative, "separate_pools": spec.prefill}
        return super().traits | {
            "stack": spec.stack.name,
            "year": str(engine.year),
            "precision": self.precisions.weights,
            "load": "batch" if spec.load.batch else "rate" if spec.load.requests_per_s else "users",
            "prefix_cache": "on" if spec.prefix_cache_hit_rate or spec.shared_prefix_tokens else "off",
            **{name: "on" for name, given in features.items() if given},
        }

    def features(self, instance_gpus: float, decode_batch: float) -> JobFeatures:
        """Stored calibrations hold these under the same keys."""
        lengths = {"input_tokens": self.spec.input_tokens, "output_tokens": self.spec.output_tokens}
        sizes = {"params_active": self.model.params_active, "unit_gpus": instance_gpus, "batch": max(1, decode_batch)}
        return JobFeatures(traits=self.traits, sizes=sizes | lengths)
