"""What every result holds. Results are plain dicts, and these types are their schema."""

from typing_extensions import TypedDict


class Range(TypedDict):
    """The interval that holds 80% of real runs."""

    low: float
    high: float


class Result(TypedDict):
    kind: str
    ranges: dict[str, Range]
    assumptions: list[str]
    warnings: list[str]


class ModelFacts(TypedDict):
    name: str
    params_total: int
    params_active: int


class HardwareFacts(TypedDict):
    name: str
    accelerator: str
    memory_gib: float
    gpus_per_node: int
    node_network_gbit_per_gpu: float
    usd_per_gpu_hour: float | None
    price: str | None
    """The price's key, "given in the spec", or "median of N on-demand prices"."""
    price_as_of: str | None
    """The price's date, or the newest of those in the median. Null if undated."""


class RankedHardware(TypedDict):
    """The same job on one kind of hardware. `cost_usd` is for the run, or for a million output tokens."""

    hardware: HardwareFacts
    gpus: int
    feasible: bool
    """Whether it fits and meets its target."""
    cost_usd: float | None
    days: float | None
    ttft_ms: float | None
    tpot_ms: float | None
