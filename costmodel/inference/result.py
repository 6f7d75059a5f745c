"""The fields of a serving result."""

from typing_extensions import TypedDict

from costmodel.catalog.calibration import CalibrationFacts
from costmodel.catalog.job import RankedHardware
from costmodel.catalog.resolve import HardwareFacts, ModelFacts
from costmodel.core.results import Result
from costmodel.inference.forecast import ForecastMonth
from costmodel.inference.layouts import ServingLayoutFields
from costmodel.inference.roofline import CurvePoint
from costmodel.inference.separate_pools import SeparatePools


class DecodeRoofline(TypedDict):
    """At datasheet peaks."""

    decode_step_ms: float
    critical_batch: float


class ServingOption(TypedDict):
    gpus: int
    replicas: int
    layout: ServingLayoutFields
    ttft_ms: float
    tpot_ms: float | None
    ttft_percentile_ms: float | None
    tpot_percentile_ms: float | None
    utilization: float | None
    output_tokens_per_s: float
    requests_per_s: float
    usd_per_hour: float | None
    usd_per_million_output_tokens: float | None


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
    reason: str | None
    would_fit: ServingOption | None
    memory_gib: float
    memory_breakdown_gib: dict[str, float]
    kv_bytes_per_token_per_gpu: float
    max_concurrency: int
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
    forecast: list[ForecastMonth]
    hardware_ranking: list[RankedHardware]
    launch_command: str
