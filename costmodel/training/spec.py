"""A training job."""

from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from costmodel.catalog.spec import (
    MAX_TOKENS,
    POSITIVE,
    Deadline,
    HardwareChoice,
    ModelChoice,
    OtherHardware,
    Tokens,
    Year,
)
from costmodel.core.documents import CaseFolded, Document, one_or_more, shorthand
from costmodel.core.errors import SpecError
from costmodel.core.quantities import Days, Dollars, Number, Seconds, Share, Whole
from costmodel.hardware.datasheet import MAX_GPUS, Devices

TrainingStackName = Literal["megatron", "fsdp", "deepspeed", "hf", "jax", "nanotron", "other"]
TrainingPrecision = Annotated[Literal["fp32", "tf32", "bf16", "fp16", "fp8", "fp4"], CaseFolded]
Recompute = Literal["none", "selective", "full"]
Method = Literal["full", "lora", "qlora"]
Objective = Literal["causal", "dpo", "distill"]
LoraTargets = Literal["all", "attention", "qv"]
Optimizer = Literal["adamw", "adamw_8bit", "muon"]
GradientPrecision = Literal["fp32", "bf16"]
Offload = Literal["optimizer", "params", "activations"]

MAX_RUN_TOKENS = 10**18
ANSWERS: dict[Objective, int] = {"causal": 1, "dpo": 2, "distill": 1}
"""The sequences that go through the model together for each one that a batch counts."""
STACK_ALIASES = {"trl": "hf", "axolotl": "hf", "llama-factory": "hf", "torchtitan": "fsdp", "torchtune": "fsdp"}
_StackSpelling = Literal[(*get_args(TrainingStackName), *STACK_ALIASES)]  # type: ignore[valid-type]


def _stack_name(name: object) -> object:
    return STACK_ALIASES.get(name, name) if isinstance(name, str) else name


class TrainingStack(Document):
    name: Annotated[
        TrainingStackName, BeforeValidator(_stack_name, json_schema_input_type=_StackSpelling), CaseFolded
    ] = "other"
    """`other` takes the stack that is usual for the job, and the result names it."""
    year: Year | None = None
    """The software's vintage. By default, the newest that the calibration covers."""
    flash_attention: StrictBool | None = None


StackChoice = Annotated[TrainingStack, shorthand(lambda name: {"name": name}, TrainingStack)]


class TrainingRecipe(Document):
    """Any field that is left out takes the stack's default."""

    optimizer: Annotated[Optimizer, CaseFolded] = "adamw"
    master_weights: StrictBool | None = None
    """Whether an fp32 copy of the weights and fp32 moments are kept. False is pure 16-bit training."""
    gradient_precision: Annotated[GradientPrecision, CaseFolded] | None = None
    fused_loss: StrictBool | None = None
    """Whether the loss avoids whole fp32 logits."""
    compiled: StrictBool | None = None
    """Whether elementwise kernels are fused."""
    offload: Annotated[list[Annotated[Offload, CaseFolded]], Field(max_length=3), BeforeValidator(one_or_more)] = Field(
        default_factory=list
    )
    """What is held in the host's memory."""


class Dataset(Document):
    examples: Annotated[Whole, Field(ge=1, le=10**15)]
    mean_tokens: Annotated[Number, Field(ge=1, le=MAX_TOKENS)]
    """In one example, with its prompt."""
    epochs: Annotated[Number, Field(ge=0.001, le=10**6)] = 1
    packed: StrictBool = True
    """Whether examples are packed into sequences of `seq_len`. If not, each is a sequence, and is padded.

    DPO's pairs are packed only if this is given.
    """

    @property
    def tokens(self) -> int:
        return max(round(self.examples * self.mean_tokens * self.epochs), 1)


class TrainingLayout(Document):
    """Any field that is left out is searched."""

    tp: Devices | None = None
    pp: Devices | None = None
    vpp: Devices | None = None
    """Chunks of layers on each pipeline stage."""
    cp: Devices | None = None
    ep: Devices | None = None
    micro_batch: Devices | None = None
    """Sequences in one forward pass on one rank."""
    zero_stage: Annotated[Whole, Field(ge=0, le=3)] | None = None
    zero_group: Devices | None = None
    """How many data-parallel ranks share one copy of what ZeRO shards."""
    sequence_parallel: StrictBool | None = None
    recompute: Annotated[Recompute, CaseFolded] | None = None
    """Which activations are computed again in the backward pass, to save memory."""

    @model_validator(mode="after")
    def _groups_only_with_zero(self) -> Self:
        if self.zero_group is not None and self.zero_stage == 0:
            raise SpecError.at("zero_group", "At zero_stage 0 nothing is sharded. Remove this, or set a higher stage.")
        return self


class Reliability(Document):
    failures_per_gpu_day: Annotated[Number, Field(ge=0, le=0.1)] = 4.7e-4
    """Unplanned stops. The default is the rate of Llama 3 405B's run."""
    restart_s: Annotated[Seconds, Field(ge=0, le=86_400)] = 600
    """From a failure to training again."""
    checkpoint_s: Annotated[Seconds, Field(ge=0, le=86_400)] | None = None
    """How long training stands still for a checkpoint. By default, from its size."""
    checkpoint_interval_s: Annotated[Seconds, Field(ge=1, le=1e8)] | None = None
    """By default, the best one."""
    repair_days: Annotated[Days, Field(ge=0, le=365)] = 2
    """How long a failed node is away, which sets the spares."""
    spare_nodes: Annotated[Whole, Field(ge=0, le=MAX_GPUS)] | None = None


class TrainingSpec(Document):
    """Give `gpus`, or a `deadline_days` or `budget_usd` for which they are found."""

    kind: Literal["training"]
    model: ModelChoice
    hardware: HardwareChoice
    tokens: Annotated[Whole, Field(ge=1, le=MAX_RUN_TOKENS)] | None = None
    """All that the run trains on, such as 15T."""
    dataset: Dataset | None = None
    """In place of `tokens`, for a fine-tune."""
    seq_len: Tokens | None = None
    """In tokens. 8k is 8,192."""
    document_tokens: Tokens | None = None
    """The mean document in a packed sequence, where attention stops at its ends."""
    global_batch: Devices | None = None
    """Sequences in one optimizer step."""
    precision: TrainingPrecision = "bf16"
    objective: Annotated[Objective, CaseFolded] = "causal"
    """Under `dpo` an example is a pair of answers, and batches count pairs. `tokens` counts those of both answers."""
    teacher: ModelChoice | None = None
    """For `distill`, the frozen model whose logits are learned."""
    method: Annotated[Method, CaseFolded] = "full"
    """Whether all the weights are trained, or adapters over frozen ones, which `qlora` holds in 4 bits."""
    lora_rank: Annotated[Whole, Field(ge=1, le=4096)] = 16
    lora_targets: Annotated[LoraTargets, CaseFolded] = "all"
    """Every linear layer, those of attention, or its query and value projections."""
    recipe: TrainingRecipe = Field(default_factory=TrainingRecipe)
    gpus: Devices | None = None
    """Left out, they are found for the deadline or the budget."""
    deadline_days: Deadline | None = None
    """The time in which steady training must end."""
    budget_usd: Annotated[Dollars, POSITIVE] | None = None
    """The most that steady training may cost."""
    assumed_mfu: Annotated[Share, Field(ge=0.001, le=1)] = 0.4
    """For the napkin estimate alone, as a fraction."""
    stack: StackChoice = Field(default_factory=TrainingStack)
    """The training software, such as megatron, fsdp or deepspeed."""
    layout: TrainingLayout = Field(default_factory=TrainingLayout)
    """How the job is divided among the GPUs. What is left out is searched."""
    reliability: Reliability = Field(default_factory=Reliability)
    compare_hardware: OtherHardware | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.gpus is None and self.deadline_days is None and self.budget_usd is None:
            raise SpecError.at("gpus", "Give gpus, or a deadline_days or budget_usd for which to find them.")
        for name in ("lora_rank", "lora_targets"):
            if self.method == "full" and name in self.model_fields_set:
                raise SpecError.at(name, "This applies only to adapters. Set method to lora or qlora.")
        return self

    @model_validator(mode="after")
    def _has_a_teacher_only_to_distill(self) -> Self:
        if self.objective == "distill" and self.teacher is None:
            raise SpecError.at("teacher", "Give the model to learn from, in any form that model takes.")
        if self.objective != "distill" and self.teacher is not None:
            raise SpecError.at("teacher", "This applies only to distillation. Set objective to distill, or remove it.")
        return self

    @model_validator(mode="after")
    def _has_its_data(self) -> Self:
        if self.dataset is None:
            if self.tokens is None:
                raise SpecError.at("tokens", "This is required, unless a dataset is given.")
            return self
        if self.tokens is not None:
            raise SpecError.at("dataset", "Give either tokens or a dataset, not both.")
        if self.total_tokens > MAX_RUN_TOKENS:
            raise SpecError.at("dataset", f"examples × mean_tokens × epochs may be at most {MAX_RUN_TOKENS:,}.")
        if not self.packed and self.document_tokens:
            raise SpecError.at("document_tokens", "This applies only to packed sequences. Remove it, or pack them.")
        if not self.packed and self.dataset.mean_tokens > (self.seq_len or MAX_TOKENS):
            raise SpecError.at("seq_len", "The mean example would be cut short. Give at least dataset.mean_tokens.")
        return self

    @property
    def total_tokens(self) -> int:
        return self.dataset.tokens * ANSWERS[self.objective] if self.dataset else self.tokens or 0

    @property
    def packed(self) -> bool:
        if self.dataset is None:
            return True
        return self.dataset.packed and (self.objective != "dpo" or "packed" in self.dataset.model_fields_set)

    @property
    def is_fine_tune(self) -> bool:
        return self.method != "full" or self.dataset is not None or self.objective == "dpo"
