"""How long a training job takes on every number of GPUs, for those who choose the number by other means."""

from costmodel.catalog import Catalog
from costmodel.catalog.corrections import AppliedCalibration
from costmodel.catalog.resolve import resolve_hardware, resolve_model
from costmodel.core.constants import builtin_constants
from costmodel.training.job import TrainingJob
from costmodel.training.search import staircase
from costmodel.training.spec import TrainingSpec


def days_by_gpus(spec: TrainingSpec, catalog: Catalog, most_gpus: int) -> dict[int, float]:
    """Each whole number of nodes that beats every smaller number. The spec's own GPUs and targets play no part."""
    hardware, any_size = resolve_hardware(spec.hardware, catalog), spec.model_copy(update={"gpus": None})
    job = TrainingJob(resolve_model(spec.model, catalog), hardware, builtin_constants(), any_size)
    job.device.units_for(spec.precision)
    stairs = staircase(job.tuned(AppliedCalibration.of(spec.kind, hardware, catalog)), most_gpus)
    return {int(gpus): float(days) for gpus, days in zip(stairs.gpus, stairs.days, strict=True)}
