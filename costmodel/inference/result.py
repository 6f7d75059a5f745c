"""The fields of a serving result."""

from typing import NotRequired

from typing_extensions import TypedDict

from costmodel.catalog.calibration import CalibrationFacts
from costmodel.catalog.job import RankedHardware
from costmodel.catalog.resolve import HardwareFacts, ModelFacts
from costmodel.core.results import Result
from costmodel.inference.forecast import ForecastMonth
from costmodel.inference.options import ServingOption
from costmodel.inference.roofline import CurvePoint
from costmodel.inference.servers import ServingLaunch
from costmodel.inference.what_if import LooserTarget, SeparatePools, SpeculationFacts


class DecodeRoofline(TypedDict):
    """At datasheet peaks."""

    decode_step_ms: float
    critical_batch: float


class EngineFacts(TypedDict):
    """The limits that a replica is planned and started with. With separate pools, a decode replica's."""

    memory_share: float
    max_context: int
    max_requests: int
    max_batch_tokens: int


class InferenceResult(Result, ServingOption):
    model: ModelFacts
    hardware: HardwareFacts
    calibration: CalibrationFacts | None
    input_tokens: int
    output_tokens: int
    precision: dict[str, str]
    fits: bool
    meets_target: bool | None
    percentile: float | None
    gpus_breakdown: dict[str, int] | None
    idle_gpus: NotRequired[int]
    """Those of the spec's GPUs that make no whole instance. They are not in `gpus`."""
    requests: NotRequired[int | None]
    """This and the next three are an offline job's."""
    days: NotRequired[float | None]
    gpu_hours: NotRequired[float | None]
    cost_usd: NotRequired[float | None]
    reason: str | None
    would_fit: ServingOption | None
    memory_gib: float
    memory_breakdown_gib: dict[str, float]
    kv_bytes_per_token_per_gpu: float
    max_concurrency: int
    """The requests that the KV pools hold, within any `engine.max_requests` that the spec gives."""
    engine: NotRequired[EngineFacts]
    decode_batch: float
    decode_step_breakdown_ms: dict[str, float]
    prefill_ms: float
    prefill_share: float
    mfu: float
    mbu: float
    bottleneck: str
    roofline: DecodeRoofline
    curve: list[CurvePoint]
    alternatives: list[ServingOption]
    frontier: list[ServingOption]
    separate_pools: SeparatePools | None
    one_pool: NotRequired[ServingOption | None]
    """For a plan of separate pools, the best single pool. Null where none meets the target."""
    looser_target: NotRequired[LooserTarget | None]
    speculation: NotRequired[SpeculationFacts | None]
    forecast: list[ForecastMonth]
    hardware_ranking: list[RankedHardware]
    launch_command: str
    """One line that starts one server. With separate pools or several nodes, `launch` has the rest."""
    launch: NotRequired[ServingLaunch]
