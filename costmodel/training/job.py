"""From a training spec to the run that is priced."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from costmodel.catalog import Catalog
from costmodel.catalog.calibration import JobFeatures
from costmodel.catalog.job import Job
from costmodel.catalog.resolve import NamedModel, resolve_model
from costmodel.core.constants import Constants
from costmodel.hardware.datasheet import MAX_GPUS
from costmodel.models.hf.config import decoder_type
from costmodel.training.architectures import megatron_lacks
from costmodel.training.batch import OpenBatch, usual_batch
from costmodel.training.recipe import Recipe
from costmodel.training.space import Scope, least_replica_gpus
from costmodel.training.spec import TrainingSpec
from costmodel.training.workload import TrainingRun, Workload

LONGEST_OVER_MEAN_EXAMPLE = 2
FULL_REPLICA_GPUS = 8


@dataclass(frozen=True)
class TrainingJob(Job):
    spec: TrainingSpec
    teacher: NamedModel | None = None

    @classmethod
    def of(cls, spec: Any, catalog: Catalog, constants: Constants | None = None) -> Self:
        job = super().of(spec, catalog, constants)
        return job if spec.teacher is None else replace(job, teacher=resolve_model(spec.teacher, catalog, "teacher"))

    @property
    def models(self) -> list[NamedModel]:
        return [self.named, self.teacher] if self.teacher else [self.named]

    @property
    def seq_len(self) -> int:
        """By default, long enough for a dataset's longer examples."""
        spec = self.spec
        if spec.seq_len or not spec.dataset:
            return spec.seq_len or self.named.default_seq_len
        roomy = 2 ** math.ceil(math.log2(LONGEST_OVER_MEAN_EXAMPLE * spec.dataset.mean_tokens))
        wanted = max(roomy, self.named.default_seq_len) if spec.packed else roomy
        return int(max(min(wanted, self.model.max_positions or wanted), math.ceil(spec.dataset.mean_tokens)))

    @cached_property
    def recipe(self) -> Recipe:
        suits_megatron = not any(megatron_lacks(self.model, self.seq_len, self.decoder_type).values())
        return Recipe.of(self.spec, self.hardware.sheet, suits_megatron=suits_megatron)

    @property
    def model_type(self) -> str | None:
        """Hugging Face's name for the architecture, where the model came from a config."""
        config = self.named.hf_config
        return config["model_type"].removesuffix("_text") if config else None

    @property
    def decoder_type(self) -> str | None:
        """The same for its decoder, which a multimodal model may have borrowed from another family."""
        return decoder_type(self.named.hf_config) if self.named.hf_config else None

    @cached_property
    def run(self) -> TrainingRun:
        """With the spec's batch, or the default one for the spec's GPUs."""
        return self.run_with(self.spec.global_batch or self.default_batch(self.spec.gpus or 1))

    def run_with(self, global_batch: int) -> TrainingRun:
        spec, dataset = self.spec, self.spec.dataset
        document_tokens = spec.document_tokens or (dataset.mean_tokens if dataset else None)
        workload = Workload(
            *(self.model, self.hardware, self.constants, self.recipe, self.seq_len, global_batch),
            document_tokens=min(document_tokens, self.seq_len) if document_tokens else None,
            packed=spec.packed,
            objective=spec.objective,
            teacher=self.teacher.model if self.teacher else None,
        )
        return TrainingRun(workload, spec.total_tokens, spec.reliability, spec.layout)

    @cached_property
    def open_batch(self) -> OpenBatch:
        """The rule for the batch, should the spec give none."""
        spec, splits_layers = self.spec, "tp" in self.recipe.defaults.axes and not self.spec.is_fine_tune
        length = self.run_with(1).workload.tokens_per_step
        usual = usual_batch(spec.total_tokens, length, is_fine_tune=spec.is_fine_tune)
        return OpenBatch(usual, spec.layout.micro_batch or 1, FULL_REPLICA_GPUS if splits_layers else 1)

    def default_batch(self, gpus: int) -> int:
        """One batch that suits exactly this many GPUs."""
        layout, batch = self.spec.layout, self.open_batch
        # It has to divide between the data-parallel ranks, however many these GPUs come to.
        ranks = gpus // math.gcd(gpus, least_replica_gpus(layout))
        if layout.tp is None and ranks > batch.usual:
            ranks //= math.gcd(ranks, batch.full_replica_gpus, 2 ** math.ceil(math.log2(ranks / batch.usual)))
        return int(batch.at(ranks))

    @cached_property
    def scope(self) -> Scope:
        """All that the search for GPUs may try."""
        batch, most_gpus = self.spec.global_batch, self.spec.gpus or MAX_GPUS
        return Scope(self.run_with(batch or self.open_batch.usual), None if batch else self.open_batch, most_gpus)

    @property
    def traits(self) -> dict[str, str]:
        """The stack is the one that is priced, unless the cluster was calibrated when `other` was a stack itself."""
        spec = self.spec
        as_other = spec.stack.name == "other" and self.calibration.has_factor("stack", "other")
        own = {
            "stack": "other" if as_other else self.recipe.stack,
            "year": str(self.recipe.year),
            "precision": spec.precision,
            "method": f"{spec.method}, offloaded" if self.recipe.offload else spec.method,
        }
        # Runs that were stored before an objective could be given have no such key.
        return super().traits | own | ({} if spec.objective == "causal" else {"objective": spec.objective})

    def features(self, workload: Workload, gpus: int, traffic_share: float) -> JobFeatures:
        """Stored calibrations hold these under the same keys, and with `exposure` on this scale."""
        exposure = 1 + 3 * traffic_share
        sizes = {"params_active": self.model.params_active, "seq_len": workload.seq_len, "exposure": exposure}
        sizes |= {"gpus": gpus, "tokens_per_gpu": workload.tokens_per_step / gpus}
        return JobFeatures(traits=self.traits, sizes=sizes)
