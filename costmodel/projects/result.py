"""The fields of a project's result."""

from typing import Any

from typing_extensions import TypedDict

from costmodel.core.results import Range, Result


class Totals(TypedDict):
    """With the contingency. The cost is null if any hardware in it has no price."""

    days: float
    gpu_hours: float
    cost_usd: float | None
    whole_run_days: float
    """What a real project should expect to use, and so the figure to budget."""
    whole_run_gpu_hours: float
    whole_run_cost_usd: float | None


class StageResult(Totals):
    name: str
    kind: str
    after: list[str]
    runs: int
    runs_at_once: int
    contingency: float
    is_service: bool
    gpus: int
    """Held from the stage's start to its end, for all the runs that go at once."""
    gpus_per_run: int
    start_day: float
    end_day: float
    whole_run_start_day: float
    whole_run_end_day: float
    """These two are its place in the schedule if every stage takes as long as a whole run does."""
    fits: bool
    ranges: dict[str, Range]
    plan: dict[str, Any]
    """The result of one run of its spec."""


class HardwareUse(TypedDict):
    accelerator: str
    name: str
    peak_gpus: int
    gpu_hours: float
    cost_usd: float | None


class ProjectResult(Result, Totals):
    fits: bool
    """Whether every stage fits in memory, and within `max_gpus`."""
    meets_target: bool | None
    """Whether every stage meets its own deadline, budget or latency targets. Null if none has any."""
    reason: str | None
    peak_gpus: int
    max_gpus: int | None
    critical_path: list[str]
    """The stages that set the end, in order. Each waits for the one before it: for its result, or for its GPUs."""
    days_breakdown: dict[str, float]
    """The critical path's days, by the kind of its stages. They sum to `days`."""
    stage_count: int
    stages: list[StageResult]
    """In the order of the spec."""
    by_hardware: list[HardwareUse]
