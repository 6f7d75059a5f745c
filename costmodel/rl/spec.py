"""An RL job."""

from typing import Annotated, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from costmodel.catalog.spec import Deadline, HardwareChoice, ModelChoice, Tokens
from costmodel.core.documents import CaseFolded, Document
from costmodel.core.errors import SpecError
from costmodel.core.quantities import Whole
from costmodel.hardware.datasheet import Devices
from costmodel.inference.spec import PrecisionChoice, ServingLayout, Speculative
from costmodel.training.spec import Method, StackChoice, TrainingLayout, TrainingPrecision, TrainingRecipe

Algorithm = Literal["grpo", "dapo", "ppo"]
MAX_SAMPLES_PER_STEP = 2**20
USUAL_GROUP_SIZE: dict[Algorithm, int] = {"grpo": 8, "dapo": 16, "ppo": 1}
Samples = Annotated[Whole, Field(ge=1, le=MAX_SAMPLES_PER_STEP)]


class _Pool(Document):
    gpus: Devices


def _gpus_or_auto(value: object) -> int | str:
    if isinstance(value, str) and value.strip().lower() == "auto":
        return "auto"
    try:
        return _Pool.parse({"gpus": value}).gpus
    except SpecError as error:
        raise ValueError(f"{error.errors[0]['message']} Or give auto, to have the split found.") from None


class Rollout(Document):
    """The engine that samples."""

    gpus: Annotated[int | Literal["auto"], PlainValidator(_gpus_or_auto, json_schema_input_type=int | str)] | None = (
        None
    )
    """A separate pool that runs one step ahead, out of the spec's `gpus`. `auto` finds its size."""
    layout: ServingLayout = Field(default_factory=ServingLayout)
    precision: PrecisionChoice | None = None
    """By default, the trainer's."""
    speculative: Speculative | None = None


class Trainer(Document):
    layout: TrainingLayout = Field(default_factory=TrainingLayout)
    stack: StackChoice | None = None
    """In place of the spec's own `stack`."""
    recipe: TrainingRecipe = Field(default_factory=TrainingRecipe)
    method: Annotated[Method, CaseFolded] = "full"


class RlSpec(Document):
    """Give `gpus`, or a `deadline_days` for which they are found. Without `rollout.gpus`, the GPUs take turns."""

    kind: Literal["rl"]
    model: ModelChoice
    hardware: HardwareChoice
    algorithm: Annotated[Algorithm, CaseFolded] = "grpo"
    """`dapo` has no reference model, and `ppo` adds a critic of the model's size."""
    steps: Annotated[Whole, Field(ge=1, le=10**7)]
    prompts_per_step: Samples
    group_size: Samples | None = None
    """The answers to each prompt."""
    samples_per_update: Samples | None = None
    """By default, a step makes one update from all its answers."""
    prompt_tokens: Tokens
    response_tokens: Tokens
    """The mean answer, with those that are cut off at their length then."""
    max_tokens: Tokens | None = None
    """The cap on a prompt and its answer together."""
    gpus: Devices | None = None
    deadline_days: Deadline | None = None
    precision: TrainingPrecision = "bf16"
    stack: StackChoice | None = None
    """The trainer's. Its year is the engine's too."""
    rollout: Rollout = Field(default_factory=Rollout)
    trainer: Trainer = Field(default_factory=Trainer)

    @property
    def answers_per_prompt(self) -> int:
        return self.group_size or USUAL_GROUP_SIZE[self.algorithm]

    @property
    def samples_per_step(self) -> int:
        return self.prompts_per_step * self.answers_per_prompt

    @property
    def updates_per_step(self) -> int:
        return -(-self.samples_per_step // (self.samples_per_update or self.samples_per_step))

    @property
    def tokens_per_step(self) -> int:
        return self.samples_per_step * (self.prompt_tokens + self.response_tokens)

    @model_validator(mode="after")
    def _has_gpus_for_each_pool(self) -> Self:
        if self.gpus is None and self.deadline_days is None:
            raise SpecError.at("gpus", "Give gpus, or a deadline_days for which to find them.")
        pool = self.rollout.gpus
        if self.gpus and pool and self.gpus <= (pool if isinstance(pool, int) else 1):
            raise SpecError.at("rollout.gpus", "gpus is the total of both pools. Leave some of them for the trainer.")
        return self

    @model_validator(mode="after")
    def _has_a_possible_batch(self) -> Self:
        samples = self.samples_per_step
        if samples > MAX_SAMPLES_PER_STEP:
            advice = f"prompts_per_step × group_size may be at most {MAX_SAMPLES_PER_STEP:,}."
            raise SpecError.at("prompts_per_step", advice)
        if (self.samples_per_update or 0) > samples:
            advice = f"A step samples only {samples:,} answers, prompts_per_step × group_size. Give at most that."
            raise SpecError.at("samples_per_update", advice)
        if self.max_tokens and self.max_tokens < (mean := self.prompt_tokens + self.response_tokens):
            raise SpecError.at("max_tokens", f"This caps the prompt and its answer together. Give at least {mean:,}.")
        return self
