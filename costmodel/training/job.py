"""Everything about a training run but its layout."""

import math
from dataclasses import dataclass
from functools import cached_property

from costmodel.catalog.calibration import JobFeatures
from costmodel.catalog.job import Job
from costmodel.core.formats import Precisions, widened
from costmodel.hardware.device import Device
from costmodel.hardware.network import Fabric
from costmodel.training.software import Software
from costmodel.training.spec import TrainingSpec


@dataclass(frozen=True)
class TrainingJob(Job):
    spec: TrainingSpec

    @cached_property
    def software(self) -> Software:
        return Software.of(self.spec.stack, self.constants)

    @cached_property
    def device(self) -> Device:
        return Device(
            self.hardware.sheet, self.constants, self.software.kernels(self.hardware.sheet, self.spec.precision)
        )

    @cached_property
    def fabric(self) -> Fabric:
        return self.hardware.fabric(self.constants)

    @cached_property
    def precisions(self) -> Precisions:
        return Precisions(self.spec.precision, self.spec.precision, widened(self.spec.precision))

    @property
    def seq_len(self) -> int:
        return self.spec.seq_len or self.named.default_seq_len

    @cached_property
    def global_batch(self) -> int:
        """By default about 4√tokens tokens a step, which gives Llama 2's 4M and Llama 3's 16M."""
        if self.spec.global_batch:
            return self.spec.global_batch
        layout, gpus = self.spec.layout, self.spec.gpus or 1
        # It has to divide between the data-parallel ranks, however many the given GPUs come to.
        ranks = gpus // math.gcd(gpus, (layout.tp or 8) * (layout.pp or 1) * (layout.cp or 1))
        unit = ranks * (layout.micro_batch or 1)
        wanted = 4 * math.sqrt(self.spec.tokens) / self.seq_len
        return int(unit * 2 ** max(round(math.log2(min(wanted, 2**16) / unit)), 0))

    @property
    def tokens_per_step(self) -> float:
        return float(self.global_batch) * self.seq_len

    @property
    def steps(self) -> float:
        return self.spec.tokens / self.tokens_per_step

    @property
    def adapter_rank(self) -> int:
        """Zero in full training."""
        return 0 if self.spec.method == "full" else self.spec.lora_rank

    @property
    def traits(self) -> dict[str, str]:
        stack = {"stack": self.software.name, "year": str(self.software.year)}
        return super().traits | stack | {"precision": self.spec.precision, "method": self.spec.method}

    def features(self, gpus: int, exposure: float) -> JobFeatures:
        sizes = {"params_active": self.model.params_active, "seq_len": self.seq_len, "exposure": exposure}
        return JobFeatures(
            traits=self.traits, sizes=sizes | {"gpus": gpus, "tokens_per_gpu": self.tokens_per_step / gpus}
        )
