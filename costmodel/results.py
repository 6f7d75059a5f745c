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
