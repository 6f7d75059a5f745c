"""How far real runs may lie from a training prediction."""

from costmodel.core.results import RangeFactors, spread
from costmodel.core.units import Array
from costmodel.training.job import TrainingJob
from costmodel.training.software import NEWEST_YEAR, OLDEST_YEAR
from costmodel.training.step import Step

WIDTH_OF_TRAFFIC = 3.0


def exposure(step: Step) -> Array:
    """Kernels are predicted better than traffic, so the range grows with traffic's share of the step."""
    traffic_s = sum(part_s for name, part_s in step.time_parts_s.items() if name.endswith("_traffic"))
    return 1 + WIDTH_OF_TRAFFIC * traffic_s / step.time_s


def throughput_spread(job: TrainingJob, gpus: int, step_exposure: float) -> RangeFactors:
    beyond = {
        "LoRA or QLoRA": job.adapter_rank > 0,
        "training in 32 bits": job.spec.precision in ("fp32", "tf32"),
        f"software of {job.software.year}": not OLDEST_YEAR <= job.software.year <= NEWEST_YEAR,
        "training over PCIe": job.fabric.topology == "pcie" and gpus > 1,
    }
    unmeasured = tuple(what for what, applies in beyond.items() if applies) + job.model.unmeasured
    family = job.hardware.sheet.family
    usual = spread("training", family=family, gpus=gpus, exposure=step_exposure, unmeasured=unmeasured)
    return job.calibration.spread(usual, "tokens_per_s_per_gpu", job.features(gpus, step_exposure))


def memory_spread(job: TrainingJob) -> RangeFactors:
    unmeasured: tuple[str, ...] = ("LoRA or QLoRA",) if job.adapter_rank else ()
    unmeasured += job.model.unmeasured
    return spread("training_memory", family=job.hardware.sheet.family, unmeasured=unmeasured)
