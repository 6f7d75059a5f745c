"""The fields of a training result."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from costmodel.catalog.calibration import CalibrationFacts
from costmodel.catalog.job import RankedHardware
from costmodel.catalog.resolve import HardwareFacts, ModelFacts
from costmodel.core.results import Result
from costmodel.training.launch import Launch
from costmodel.training.layouts import TrainingLayoutFields
from costmodel.training.recipe import RecipeFields, StackFields

COMPUTE_PARTS = ("6nd_at_peak", "exact_count", "kernels")
"""Of `days_breakdown`. Its other parts are overheads."""


class Napkin(TypedDict):
    """Plain 6ND at an assumed MFU."""

    mfu: float
    days: float
    gpu_hours: float


class TrainingOption(TypedDict):
    gpus: int
    layout: TrainingLayoutFields
    data_parallel: int
    memory_gib: float
    step_time_s: float
    tokens_per_s_per_gpu: float
    days: float
    gpu_hours: float
    cost_usd: float | None


class Remedy(TrainingOption):
    """A change that makes a job fit in memory, and the plan that it gives."""

    change: str
    """A sentence: what to change, what it costs in time, and whether it alters the training."""
    spec: dict[str, Any]
    """The keys to set in the spec, each with its whole new value. A null removes its key."""


class TrainingResult(Result, TrainingOption):
    """The fields that are not required are missing only from plans that the first release stored."""

    model: ModelFacts
    hardware: HardwareFacts
    calibration: CalibrationFacts | None
    tokens: int
    seq_len: int
    global_batch: int
    precision: str
    method: str
    objective: NotRequired[str]
    teacher: NotRequired[ModelFacts | None]
    stack: NotRequired[StackFields]
    recipe: NotRequired[RecipeFields]
    whole_run_days: NotRequired[float]
    """What a real project of this plan should expect to use, and so the figure to budget."""
    whole_run_gpu_hours: NotRequired[float]
    whole_run_cost_usd: NotRequired[float | None]
    host_memory_gib: NotRequired[float]
    """What the recipe offloads to each node's host."""
    fits: bool
    meets_target: bool | None
    reason: str | None
    would_fit: TrainingOption | None
    remedies: NotRequired[list[Remedy]]
    """The least change first. Empty when the plan fits."""
    mfu: float
    mfu_full_square: float
    goodput: float
    checkpoint_interval_s: float
    expected_failures: float
    spare_gpus: int
    spare_cost_usd: float | None
    energy_mwh: float | None
    flops_6nd: float
    flops_total: float
    attention_ratio: float
    attention_ratio_rule: float
    bottleneck: str
    days_breakdown: dict[str, float]
    memory_breakdown_gib: dict[str, float]
    traffic_bytes_per_step_per_gpu: dict[str, float]
    napkin: Napkin
    alternatives: list[TrainingOption]
    frontier: list[TrainingOption]
    gpus_at_slow_end: int | None
    launch: Launch
    hardware_ranking: list[RankedHardware]
