"""A serving job."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, StrictBool, model_validator

from costmodel.catalog.spec import HardwareChoice, ModelChoice, OneOf, OtherHardware, Positive, Precision, Tokens, Year
from costmodel.core.documents import CaseFolded, Document, shorthand
from costmodel.core.errors import SpecError
from costmodel.core.quantities import Number, Whole
from costmodel.hardware.datasheet import Devices

EngineName = Literal["vllm", "sglang", "trtllm", "other"]


class ServingStack(Document):
    name: Annotated[EngineName, CaseFolded] = "other"
    year: Year | None = None
    """The software's vintage. By default, the newest that the calibration covers."""
    flash_attention: StrictBool = True


class ServingPrecision(Document):
    weights: Precision | None = None
    activations: Precision | None = None
    kv: Precision | None = None


def _one_precision(name: str) -> dict[str, Any]:
    """`int8` or `int4` alone means the weights only, and any other name the activations too."""
    try:
        weights = ServingPrecision.parse({"weights": name}).weights
    except SpecError as error:
        raise ValueError(error.errors[0]["message"]) from None
    return {"weights": weights, "activations": "bf16" if weights in ("int8", "int4") else weights}


class ServingLayout(Document):
    """Any field that is left out is searched. An `ep` above `tp` makes attention data-parallel."""

    tp: Devices | None = None
    pp: Devices | None = None
    ep: Devices | None = None


class Load(OneOf):
    """Over all the GPUs."""

    batch: Devices | None = None
    """Requests that start together and end together."""
    concurrency: Devices | None = None
    """Users who each send a request as soon as their last one ends."""
    saturated: Literal[True] | None = None
    """As many requests as the engine can hold."""
    requests_per_s: Annotated[Number, Field(ge=1e-4, le=1e7)] | None = None
    """Arriving at random. With a daily profile, the day's mean."""


def _as_percentile(value: float) -> float:
    percentile = 100 * value if value < 1 else value
    if not 50 <= percentile <= 99.9:
        raise ValueError("Give a percentile from 50 to 99.9, such as 95.")
    return percentile


class Slo(Document):
    ttft_ms: Positive | None = None
    tpot_ms: Positive | None = None
    percentile: Annotated[Number, AfterValidator(_as_percentile)] = 95

    @model_validator(mode="after")
    def _has_a_target(self) -> Self:
        if self.ttft_ms is None and self.tpot_ms is None:
            raise ValueError("Give ttft_ms, tpot_ms or both.")
        return self


class Headroom(Document):
    """GPUs beyond those that the load itself needs."""

    bursts: StrictBool = True
    burst_ratio: Annotated[Number, Field(ge=1, le=100)] = 1.25
    """A burst's rate over the usual one."""
    lost_replica: StrictBool = True


class Traffic(Document):
    daily_profile: Annotated[list[Annotated[Number, Field(ge=0, le=1e12)]], Field(min_length=1, max_length=288)] = [1.0]  # noqa: RUF012
    """Relative traffic in equal parts of the day, such as 24 hours."""
    monthly_growth: Annotated[Number, Field(ge=-0.9, le=1)] = 0
    """As a fraction."""
    months: Annotated[Whole, Field(ge=1, le=60)] = 12

    @model_validator(mode="after")
    def _has_traffic(self) -> Self:
        if max(self.daily_profile) < 1e-12:
            raise SpecError.at("daily_profile", "Give some part of the day a share above 0.")
        return self


class InferenceSpec(Document):
    """With `load.requests_per_s` and no `gpus`, the GPUs are found."""

    kind: Literal["inference"]
    model: ModelChoice
    hardware: HardwareChoice
    input_tokens: Tokens
    output_tokens: Tokens
    precision: Annotated[ServingPrecision, shorthand(_one_precision, ServingPrecision)] = Field(
        default_factory=ServingPrecision
    )
    gpus: Devices | None = None
    load: Load = Field(default_factory=lambda: Load(saturated=True))
    stack: Annotated[ServingStack, shorthand(lambda name: {"name": name}, ServingStack)] = Field(
        default_factory=ServingStack
    )
    layout: ServingLayout = Field(default_factory=ServingLayout)
    slo: Slo | None = None
    prefix_cache_hit_rate: Annotated[Number, Field(ge=0, le=1)] = 0
    """The share of prompt tokens that are already in the cache."""
    headroom: Headroom = Field(default_factory=Headroom)
    traffic: Traffic | None = None
    compare_hardware: OtherHardware | None = None

    @model_validator(mode="after")
    def _sizes_only_a_rate(self) -> Self:
        for name in ("headroom", "traffic"):
            if name in self.model_fields_set and (self.load.requests_per_s is None or self.gpus):
                raise SpecError.at(name, "This applies only to a sizing. Give load.requests_per_s, and leave gpus out.")
        return self
