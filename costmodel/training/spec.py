"""A training job."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from costmodel.catalog.spec import HardwareChoice, ModelChoice, OtherHardware, Positive, Tokens, Year
from costmodel.core.documents import CaseFolded, Document, shorthand
from costmodel.core.errors import SpecError
from costmodel.core.quantities import Number, Whole
from costmodel.hardware.datasheet import MAX_GPUS, Devices

TrainingStackName = Literal["megatron", "fsdp", "deepspeed", "jax", "nanotron", "other"]
Recompute = Literal["none", "selective", "full"]
Method = Literal["full", "lora", "qlora"]


class TrainingStack(Document):
    name: Annotated[TrainingStackName, CaseFolded] = "other"
    year: Year | None = None
    """The software's vintage. By default, the newest that the calibration covers."""
    flash_attention: StrictBool | None = None


class TrainingLayout(Document):
    """Any field that is left out is searched."""

    tp: Devices | None = None
    pp: Devices | None = None
    vpp: Devices | None = None
    """Chunks of layers on each pipeline stage."""
    cp: Devices | None = None
    ep: Devices | None = None
    micro_batch: Devices | None = None
    zero_stage: Annotated[Whole, Field(ge=0, le=3)] | None = None
    zero_group: Devices | None = None
    """At stage 3, how many data-parallel ranks share one copy of the model."""
    sequence_parallel: StrictBool | None = None
    recompute: Annotated[Recompute, CaseFolded] | None = None

    @model_validator(mode="after")
    def _groups_only_at_stage_3(self) -> Self:
        if self.zero_group is not None and self.zero_stage not in (None, 3):
            raise SpecError.at("zero_group", "This applies only at zero_stage 3. Remove it, or set that stage.")
        return self


class Reliability(Document):
    failures_per_gpu_day: Annotated[Number, Field(ge=0, le=0.1)] = 4.7e-4
    """Unplanned stops. The default is the rate of Llama 3 405B's run."""
    restart_s: Annotated[Number, Field(ge=0, le=86_400)] = 600
    """From a failure to training again."""
    checkpoint_s: Annotated[Number, Field(ge=0, le=86_400)] | None = None
    """How long training stands still for a checkpoint. By default, from its size."""
    checkpoint_interval_s: Annotated[Number, Field(ge=1, le=1e8)] | None = None
    """By default, the best one."""
    repair_days: Annotated[Number, Field(ge=0, le=365)] = 2
    """How long a failed node is away, which sets the spares."""
    spare_nodes: Annotated[Whole, Field(ge=0, le=MAX_GPUS)] | None = None


class TrainingSpec(Document):
    """Give `gpus`, or a `deadline_days` or `budget_usd` for which they are found."""

    kind: Literal["training"]
    model: ModelChoice
    hardware: HardwareChoice
    tokens: Annotated[Whole, Field(ge=1, le=10**18)]
    seq_len: Tokens | None = None
    global_batch: Devices | None = None
    """Sequences in one optimizer step."""
    precision: Annotated[Literal["fp32", "tf32", "bf16", "fp16", "fp8", "fp4"], CaseFolded] = "bf16"
    method: Annotated[Method, CaseFolded] = "full"
    lora_rank: Annotated[Whole, Field(ge=1, le=4096)] = 16
    gpus: Devices | None = None
    deadline_days: Positive | None = None
    budget_usd: Positive | None = None
    assumed_mfu: Annotated[Number, Field(ge=0.001, le=1)] = 0.4
    """For the napkin estimate alone, as a fraction."""
    stack: Annotated[TrainingStack, shorthand(lambda name: {"name": name}, TrainingStack)] = Field(
        default_factory=TrainingStack
    )
    layout: TrainingLayout = Field(default_factory=TrainingLayout)
    reliability: Reliability = Field(default_factory=Reliability)
    compare_hardware: OtherHardware | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.gpus is None and self.deadline_days is None and self.budget_usd is None:
            raise SpecError.at("gpus", "Give gpus, or a deadline_days or budget_usd for which to find them.")
        if self.method == "full" and "lora_rank" in self.model_fields_set:
            raise SpecError.at("lora_rank", "This applies only to adapters. Set method to lora or qlora.")
        return self
