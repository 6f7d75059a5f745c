"""The fields of an RL result."""

from typing_extensions import TypedDict

from costmodel.catalog.calibration import CalibrationFacts
from costmodel.catalog.resolve import HardwareFacts, ModelFacts
from costmodel.core.results import Result
from costmodel.inference.layouts import ServingLayoutFields
from costmodel.rl.search import Placement
from costmodel.training.layouts import TrainingLayoutFields
from costmodel.training.recipe import RecipeFields, StackFields


class RlOption(TypedDict):
    placement: Placement
    """`colocated` GPUs take turns at sampling and training. A `separate` pool samples one step ahead."""
    gpus: int
    rollout_gpus: int
    step_time_s: float
    days: float
    gpu_hours: float
    cost_usd: float | None


class RolloutResult(TypedDict):
    gpus: int
    layout: ServingLayoutFields
    replicas: int
    precision: str
    memory_breakdown_gib: dict[str, float]
    longest_response_tokens: float
    """In a usual step."""
    capped_share: float
    """Of the answers, those that run into `max_tokens`."""
    tail_share: float
    """Of the rollout's time, that in which under a tenth of the answers are still being written."""


class TrainerResult(TypedDict):
    gpus: int
    layout: TrainingLayoutFields
    data_parallel: int
    method: str
    stack: StackFields
    recipe: RecipeFields
    memory_breakdown_gib: dict[str, float]


class RlResult(Result, RlOption):
    model: ModelFacts
    hardware: HardwareFacts
    calibration: CalibrationFacts | None
    algorithm: str
    precision: str
    steps: int
    samples_per_step: int
    updates_per_step: int
    max_tokens: int
    tokens: int
    """Of all the prompts and answers that are trained on."""
    fits: bool
    meets_target: bool | None
    reason: str | None
    step_breakdown_s: dict[str, float]
    """It sums to the step. `overlap` is negative: the time for which both pools work at once."""
    days_breakdown: dict[str, float]
    bottleneck: str
    tokens_per_s_per_gpu: float
    mfu: float
    goodput: float
    spare_gpus: int
    whole_run_days: float
    """What a real project of this plan should expect to use, and so the figure to budget."""
    whole_run_gpu_hours: float
    whole_run_cost_usd: float | None
    rollout: RolloutResult
    trainer: TrainerResult
    memory_gib: float
    memory_by_role_gib: dict[str, float]
    """A GPU's peak during each role's turn. They do not add up."""
    host_memory_gib: float
    """What waits in each of the trainer's hosts."""
    placements: list[RlOption]
    """The best of each placement that fits on the GPUs given, the faster first. The split is open in these."""
    most_useful_gpus: int | None
    """In the plan's own placement, the size beyond which no doubling of the GPUs saves a fifth of the time."""
    scaling: list[RlOption]
    """The best of each placement on 1, 2, 3, 4, 6, 8, 12... nodes."""
