"""A training plan's 80% ranges, and the whole run that follows from its steady figures."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from costmodel.core.results import Range, RangeFactors, measured_errors, range_factors, ranges_around
from costmodel.training.job import TrainingJob
from costmodel.training.recipe import NEWEST_YEAR, OLDEST_YEAR
from costmodel.training.result import TrainingOption
from costmodel.training.workload import Workload


class WholeRun(NamedTuple):
    days: float
    gpu_hours: float
    cost_usd: float | None


def whole_run_ratio() -> float:
    """What published runs took from start to end, over their plans for steady training."""
    return float(measured_errors()["whole_run"]["ratio"])


def whole_run(option: Mapping[str, Any]) -> WholeRun:
    ratio, cost_usd = whole_run_ratio(), option["cost_usd"]
    return WholeRun(ratio * option["days"], ratio * option["gpu_hours"], cost_usd and ratio * cost_usd)


def plan_ranges(job: TrainingJob, option: TrainingOption, mfu: float, speed: RangeFactors) -> dict[str, Range]:
    # No run beats the datasheet.
    speed = RangeFactors(speed.low, max(min(speed.high, 1 / mfu), 1), [])
    memory = "finetune_memory" if _is_like_the_fine_tunes(job) else "training_memory"
    # Memory follows the software, which is the same on all of NVIDIA's GPUs.
    family = "ampere" if job.hardware.sheet.family in ("volta", "ada") else job.hardware.sheet.family
    memory_range = range_factors(memory, family=family, unmeasured=job.model.unmeasured)
    return (
        ranges_around(speed, tokens_per_s_per_gpu=option["tokens_per_s_per_gpu"], mfu=mfu)
        | ranges_around(speed.inverse, step_time_s=option["step_time_s"], days=option["days"])
        | ranges_around(speed.inverse, gpu_hours=option["gpu_hours"], cost_usd=option["cost_usd"])
        | ranges_around(memory_range, memory_gib=option["memory_gib"])
        | whole_run_ranges(whole_run(option), speed.inverse)
    )


def whole_run_ranges(whole: WholeRun, steady: RangeFactors) -> dict[str, Range]:
    """A whole run is no better known than the steady plan that it is scaled from."""
    spread = measured_errors()["whole_run"]["high_over_middle"]
    factors = RangeFactors(min(1 / spread, steady.low), max(spread, steady.high), [])
    return ranges_around(factors, **{f"whole_run_{name}": figure for name, figure in whole._asdict().items()})


def _is_like_the_fine_tunes(job: TrainingJob) -> bool:
    return job.spec.is_fine_tune or job.recipe.stack == "hf" or bool(job.recipe.offload)


def throughput_range(job: TrainingJob, workload: Workload, gpus: int, traffic_share: float) -> RangeFactors:
    """From the errors on the measured runs that were asked about as this one is."""
    recipe, layout = workload.recipe, job.spec.layout
    beyond = {
        "training in 32 bits": recipe.precision in ("fp32", "tf32"),
        f"software of {recipe.year}": not OLDEST_YEAR <= recipe.year <= NEWEST_YEAR,
        "examples of uneven length": not workload.packed,
        "DPO": workload.objective == "dpo",
        "distillation": workload.objective == "distill",
    }
    usual = range_factors(
        "finetune" if _is_like_the_fine_tunes(job) else "training" if layout.tp and layout.pp else "searched",
        family=job.hardware.sheet.family,
        gpus=gpus,
        doubt=traffic_share,
        unmeasured=tuple(what for what, applies in beyond.items() if applies) + job.model.unmeasured,
    )
    return job.calibration.range_factors(usual, "tokens_per_s_per_gpu", job.features(workload, gpus, traffic_share))
