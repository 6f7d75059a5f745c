"""A serving job."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, StrictBool, model_validator

from costmodel.catalog.spec import (
    MAX_TOKENS,
    POSITIVE,
    Deadline,
    HardwareChoice,
    ModelChoice,
    OneOf,
    OtherHardware,
    Precision,
    Tokens,
    Year,
)
from costmodel.core.documents import CaseFolded, Document, shorthand
from costmodel.core.errors import SpecError
from costmodel.core.quantities import Length, Milliseconds, Number, Percent, Share, Whole
from costmodel.hardware.datasheet import Devices

EngineName = Literal["vllm", "sglang", "trtllm", "other"]
WIDEST_SPREAD = 20
"""A standard deviation over its mean. Published traces stay far below it."""
Spread = Annotated[Number, Field(ge=0, le=MAX_TOKENS)]


class ServingStack(Document):
    name: Annotated[EngineName, CaseFolded] = "other"
    """Left out, it is priced as vLLM, whose command it gets. `other` stands for an engine tuned to its chip."""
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


PrecisionChoice = Annotated[ServingPrecision, shorthand(_one_precision, ServingPrecision)]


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
    """With a daily profile, the day's mean."""
    arrivals: Annotated[Literal["random", "even"], CaseFolded] = "random"
    """Beside `requests_per_s`: as a Poisson process, or at equal intervals."""
    requests: Annotated[Whole, Field(ge=1, le=10**13)] | None = None
    """An offline job of this many requests, with `gpus` or `deadline_days`."""

    goes_with: ClassVar[dict[str, str]] = {"arrivals": "requests_per_s"}


class EngineLimits(Document):
    """The engine's own limits, each for one replica."""

    memory_share: Annotated[Share, Field(ge=0.05, le=1)] | None = None
    """Of a GPU's memory, for the weights, a step's activations and the KV pool."""
    max_context: Tokens | None = None
    """The longest request that it accepts. It starts only if the KV pool holds one."""
    max_requests: Annotated[Length, Field(ge=1, le=2**16)] | None = None
    max_batch_tokens: Annotated[Length, Field(ge=16, le=2**18)] | None = None
    """The most prompt tokens in one step."""


class Speculative(Document):
    drafter: ModelChoice
    """`mtp` for the model's own prediction layer, `eagle` for an EAGLE-3 head, or a smaller model."""
    draft_tokens: Annotated[Whole, Field(ge=1, le=16)] | None = None
    """Drafted in each step, without the bonus token."""
    accepted_per_step: Annotated[Number, Field(ge=1, le=1e6)] | None = None
    """The tokens that a step gives on average, with the bonus token."""

    @model_validator(mode="after")
    def _accepts_no_more_than_it_drafts(self) -> Self:
        drafts, accepted = self.draft_tokens, self.accepted_per_step
        if accepted is not None and drafts is None:
            raise SpecError.at("draft_tokens", "Give the number of drafts at which accepted_per_step was measured.")
        if accepted is not None and drafts is not None and accepted > drafts + 1:
            raise SpecError.at(
                "accepted_per_step",
                f"A step gives its drafts and one more token at best. Give at most {drafts + 1}, or draft more.",
            )
        return self


class PrefillPool(Document):
    """GPUs that only read prompts, and send each one's KV cache to those that decode."""

    gpus: Devices | None = None
    """A part of the spec's `gpus`. If left out, it is found."""
    layout: ServingLayout = Field(default_factory=ServingLayout)


def _as_percentile(value: float) -> float:
    percentile = 100 * value if value < 1 else value
    if not 50 <= percentile <= 99.9:
        raise ValueError("Give a percentile from 50 to 99.9, such as 95.")
    return percentile


class Slo(Document):
    ttft_ms: Annotated[Milliseconds, POSITIVE] | None = None
    """From a request to its first token."""
    tpot_ms: Annotated[Milliseconds, POSITIVE] | None = None
    """Between one output token and the next."""
    percentile: Annotated[Percent, AfterValidator(_as_percentile)] = 95
    """The percentage of requests that must meet the targets."""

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
    monthly_growth: Annotated[Share, Field(ge=-0.9, le=1)] = 0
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
    """The mean prompt."""
    output_tokens: Tokens
    """The mean answer."""
    input_tokens_stdev: Spread = 0
    """The standard deviation, in tokens."""
    output_tokens_stdev: Spread = 0
    """The standard deviation, in tokens."""
    precision: PrecisionChoice = Field(default_factory=ServingPrecision)
    gpus: Devices | None = None
    deadline_days: Deadline | None = None
    """For an offline job, the time in which `load.requests` must be done."""
    load: Load = Field(default_factory=lambda: Load(saturated=True))
    """A rate, a number of users, a batch or an offline job. By default, all that the engine can hold."""
    stack: Annotated[ServingStack, shorthand(lambda name: {"name": name}, ServingStack)] = Field(
        default_factory=ServingStack
    )
    layout: ServingLayout = Field(default_factory=ServingLayout)
    engine: EngineLimits = Field(default_factory=EngineLimits)
    speculative: Speculative | None = None
    prefill: PrefillPool | None = None
    """A separate prefill pool. `gpus` is then the total, and `layout` the decode pool's."""
    slo: Slo | None = None
    prefix_cache_hit_rate: Annotated[Share, Field(ge=0, le=1)] = 0
    """The share of prompt tokens that are already in the cache."""
    shared_prefix_tokens: Annotated[Length, Field(ge=0, le=MAX_TOKENS)] = 0
    """The start of `input_tokens` that all requests share. Each replica holds it once."""
    headroom: Headroom = Field(default_factory=Headroom)
    traffic: Traffic | None = None
    """How the rate varies through the day and grows, for a forecast."""
    compare_hardware: OtherHardware | None = None

    @model_validator(mode="after")
    def _sizes_only_a_rate(self) -> Self:
        for name in ("headroom", "traffic"):
            if name in self.model_fields_set and (self.load.requests_per_s is None or self.gpus):
                raise SpecError.at(name, "This applies only to a sizing. Give load.requests_per_s, and leave gpus out.")
        return self

    @model_validator(mode="after")
    def _has_a_deadline_only_offline(self) -> Self:
        if self.deadline_days and not self.load.requests:
            raise SpecError.at("deadline_days", "This is only for an offline job. Give load.requests, or remove it.")
        if self.load.requests and not (self.gpus or self.deadline_days):
            raise SpecError.at("gpus", "Give gpus, or a deadline_days for which to find them.")
        return self

    @model_validator(mode="after")
    def _has_possible_lengths(self) -> Self:
        if self.shared_prefix_tokens > self.input_tokens:
            advice = f"Give at most input_tokens, {self.input_tokens:,}, which counts the prefix."
            raise SpecError.at("shared_prefix_tokens", advice)
        means = {"input": self.input_tokens - self.shared_prefix_tokens, "output": self.output_tokens}
        for name, mean in means.items():
            if getattr(self, field := f"{name}_tokens_stdev") > WIDEST_SPREAD * mean:
                advice = f"Give at most {WIDEST_SPREAD * mean:,}, {WIDEST_SPREAD} times the mean tokens that vary."
                raise SpecError.at(field, advice)
        tokens = self.input_tokens + self.output_tokens
        if self.engine.max_context and self.engine.max_context < tokens:
            advice = f"Give at least {tokens:,}, the prompt and its answer, or the engine refuses the requests."
            raise SpecError.at("engine.max_context", advice)
        return self

    @model_validator(mode="after")
    def _has_two_pools_worth(self) -> Self:
        if self.prefill is None:
            return self
        if self.output_tokens == 1:
            raise SpecError.at("prefill", "Answers of one token leave nothing for a decode pool. Remove prefill.")
        if self.prefill.gpus and self.deadline_days and not self.gpus:
            raise SpecError.at("prefill.gpus", "A deadline sizes both pools. Remove this, or give gpus too.")
        if self.gpus and self.gpus <= (self.prefill.gpus or 1):
            field = "prefill.gpus" if self.prefill.gpus else "gpus"
            raise SpecError.at(field, "gpus is the total of both pools. Leave some of them for the decode pool.")
        return self
