"""From a training spec to the run that is priced."""

import math
from dataclasses import dataclass
from functools import cached_property

from costmodel.catalog.calibration import JobFeatures
from costmodel.catalog.job import Job
from costmodel.training.spec import TrainingSpec
from costmodel.training.stack import Stack
from costmodel.training.workload import Recipe, TrainingRun, Workload


@dataclass(frozen=True)
class TrainingJob(Job):
    spec: TrainingSpec

    @property
    def seq_len(self) -> int:
        return self.spec.seq_len or self.named.default_seq_len

    @cached_property
    def run(self) -> TrainingRun:
        """With the spec's batch, or the default one for the spec's GPUs."""
        return self.run_with(self.spec.global_batch or self.default_batch(self.spec.gpus or 1))

    def run_with(self, global_batch: int) -> TrainingRun:
        spec = self.spec
        recipe = Recipe(spec.stack, spec.precision, spec.method, 0 if spec.method == "full" else spec.lora_rank)
        workload = Workload(self.model, self.hardware, self.constants, recipe, self.seq_len, global_batch)
        return TrainingRun(workload, spec.tokens, spec.reliability, spec.layout)

    def default_batch(self, gpus: int) -> int:
        """Sequences for about 4√tokens tokens a step, which gives Llama 2's 4M and Llama 3's 16M."""
        layout = self.spec.layout
        # It has to divide between the data-parallel ranks, however many these GPUs come to.
        ranks = gpus // math.gcd(gpus, (layout.tp or 8) * (layout.pp or 1) * (layout.cp or 1))
        smallest = ranks * (layout.micro_batch or 1)
        wanted = 4 * math.sqrt(self.spec.tokens) / self.seq_len
        return int(smallest * 2 ** max(round(math.log2(min(wanted, 2**16) / smallest)), 0))

    @property
    def traits(self) -> dict[str, str]:
        spec, stack = self.spec, Stack.of(self.spec.stack, self.base_constants)
        own = {"stack": stack.name, "year": str(stack.year), "precision": spec.precision, "method": spec.method}
        return super().traits | own

    def features(self, workload: Workload, gpus: int, width_scale: float) -> JobFeatures:
        """Stored calibrations hold these under the same keys."""
        sizes = {"params_active": self.model.params_active, "seq_len": workload.seq_len, "exposure": width_scale}
        sizes |= {"gpus": gpus, "tokens_per_gpu": workload.tokens_per_step / gpus}
        return JobFeatures(traits=self.traits, sizes=sizes)
