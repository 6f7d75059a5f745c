"""How a model is trained. One recipe decides the memory, the time and the launch command.

A stack's name and year choose the recipe's defaults, and say what the search may ask of it.
"""

from dataclasses import dataclass, replace
from typing import Literal, get_args

from typing_extensions import TypedDict

from costmodel.core.formats import BYTES_PER_VALUE, Format, is_low_precision, output_format
from costmodel.hardware.datasheet import Datasheet
from costmodel.training.spec import GradientPrecision, LoraTargets, Method, Offload, Optimizer, TrainingSpec

OLDEST_YEAR, NEWEST_YEAR = 2021, 2026
NEVER = 10_000
FP32_BYTES = BYTES_PER_VALUE["fp32"]

StackName = Literal["megatron", "fsdp", "deepspeed", "hf", "jax", "nanotron"]
Runtime = Literal["fused", "eager", "xla"]
"""Its own fused kernels and buffers; plain PyTorch; or one compiled program with no Python between kernels."""
Axis = Literal["tp", "pp", "vpp", "cp", "ep"]


@dataclass(frozen=True)
class StackDefaults:
    """How a stack trains unless it is told otherwise. A `_from` field is the year in which that became its default."""

    runtime: Runtime
    axes: tuple[Axis, ...]
    """The kinds of parallelism, beside data parallelism, that the search may use. A spec may pin any."""
    zero_stages: tuple[int, ...]
    """The stages that the search may pick."""
    gradient_precision: GradientPrecision = "fp32"
    flash_attention_from: int = 2023
    fused_loss_from: int = OLDEST_YEAR
    compiled_from: int = OLDEST_YEAR
    fused_optimizer_from: int = OLDEST_YEAR
    casts_master_weights: bool = False
    """Whether the fp32 weights are the model's own, and 16-bit ones are cast from them when needed."""
    balances_stages: bool = False
    """Whether the last pipeline stage gets fewer layers to make up for the head."""
    all_reduces_at_zero_1: bool = False
    """Whether ZeRO-1 all-reduces the gradients, rather than scattering them."""


_ALL_AXES: tuple[Axis, ...] = get_args(Axis)
STACK_DEFAULTS: dict[StackName, StackDefaults] = {
    "megatron": StackDefaults("fused", _ALL_AXES, (0, 1), flash_attention_from=2024),
    "deepspeed": StackDefaults(
        "eager", ("cp",), (0, 1, 2, 3), "bf16", fused_loss_from=2025, compiled_from=NEVER, all_reduces_at_zero_1=True
    ),
    "fsdp": StackDefaults("eager", _ALL_AXES, (0, 2, 3), compiled_from=2025, casts_master_weights=True),
    "hf": StackDefaults(
        "eager",
        (),
        (0, 3),
        fused_loss_from=2025,
        compiled_from=NEVER,
        fused_optimizer_from=2026,
        casts_master_weights=True,
    ),
    "jax": StackDefaults("xla", ("tp", "cp", "ep"), (0, 3), casts_master_weights=True),
    "nanotron": StackDefaults(
        "eager",
        ("tp", "pp"),
        (0, 1),
        fused_loss_from=NEVER,
        compiled_from=NEVER,
        balances_stages=True,
        all_reduces_at_zero_1=True,
    ),
}


class RecipeFields(TypedDict):
    """Can be given back as a spec's `recipe`."""

    optimizer: Optimizer
    master_weights: bool
    gradient_precision: GradientPrecision
    fused_loss: bool
    compiled: bool
    offload: list[Offload]


class StackFields(TypedDict):
    """The software that was priced. Can be given back as a spec's `stack`."""

    name: StackName
    year: int
    flash_attention: bool


@dataclass(frozen=True)
class Recipe:
    """A spec's choices with every default filled in. `TrainingRecipe` says what they mean."""

    stack: StackName
    year: int
    flash_attention: bool
    precision: Format
    method: Method
    lora_rank: int
    """Zero in full training."""
    lora_targets: LoraTargets
    optimizer: Optimizer
    master_weights: bool
    gradient_precision: GradientPrecision
    fused_loss: bool
    compiled: bool
    offload: frozenset[Offload]

    @classmethod
    def of(cls, spec: TrainingSpec, sheet: Datasheet, *, suits_megatron: bool) -> "Recipe":
        name = (
            usual_stack(spec, sheet, suits_megatron=suits_megatron) if spec.stack.name == "other" else spec.stack.name
        )
        defaults, year, given = STACK_DEFAULTS[name], spec.stack.year or NEWEST_YEAR, spec.recipe
        master_weights = _given_or(given.master_weights, default=True)
        # With a pipeline or tensor parallelism, DeepSpeed is Megatron-DeepSpeed.
        if name == "deepspeed" and max(spec.layout.tp or 1, spec.layout.pp or 1) > 1:
            defaults = STACK_DEFAULTS["megatron"]
        gradients = defaults.gradient_precision
        # Megatron's recipes for 8 and 4 bits add up their gradients in 16.
        if not master_weights or spec.precision == "fp16" or (name == "megatron" and is_low_precision(spec.precision)):
            gradients = "bf16"
        if spec.stack.name == "other":  # whoever names no stack is taken to have tuned it
            defaults = replace(defaults, flash_attention_from=StackDefaults.flash_attention_from)
            defaults = replace(defaults, compiled_from=OLDEST_YEAR) if name == "fsdp" else defaults
        compiled = _given_or(given.compiled, default=year >= defaults.compiled_from)
        # torchtitan compiles its loss, but over whole logits.
        is_torchtitan = name == "fsdp" and compiled and master_weights and not spec.is_fine_tune
        in_fp32 = BYTES_PER_VALUE[spec.precision] == FP32_BYTES
        return cls(
            stack=name,
            year=year,
            flash_attention=_given_or(spec.stack.flash_attention, default=year >= defaults.flash_attention_from),
            precision=spec.precision,
            method=spec.method,
            lora_rank=0 if spec.method == "full" else spec.lora_rank,
            lora_targets=spec.lora_targets,
            optimizer=given.optimizer,
            master_weights=master_weights,
            gradient_precision="fp32" if in_fp32 else given.gradient_precision or gradients,
            fused_loss=_given_or(given.fused_loss, default=year >= defaults.fused_loss_from and not is_torchtitan),
            compiled=compiled,
            offload=frozenset(given.offload),
        )

    @property
    def defaults(self) -> StackDefaults:
        return STACK_DEFAULTS[self.stack]

    @property
    def value_bytes(self) -> float:
        """Of a weight as the matmuls read it, and of an activation."""
        return BYTES_PER_VALUE[output_format(self.precision)]

    @property
    def master_bytes(self) -> float:
        """Of a trained weight's fp32 copy, which training in 32 bits does not need."""
        return FP32_BYTES * (self.master_weights and self.value_bytes < FP32_BYTES)

    @property
    def moment_bytes(self) -> float:
        """The optimizer's moments for one weight: Adam has two, and Muon one."""
        each = FP32_BYTES if self.master_weights else self.value_bytes
        return {"adamw": 2 * each, "adamw_8bit": 2.0, "muon": each}[self.optimizer]

    @property
    def gradient_bytes(self) -> float:
        """Of a gradient as it is kept. Autograd gives it the type of the weight that it belongs to."""
        if self.defaults.casts_master_weights and self.master_weights:
            return FP32_BYTES
        return BYTES_PER_VALUE[self.gradient_precision]

    @property
    def update_bytes(self) -> float:
        """The update's memory traffic for one weight: reading its gradient and states, and writing what changes."""
        return self.gradient_bytes + 2 * (self.master_bytes + self.moment_bytes) + self.value_bytes

    @property
    def can_gather_narrow_weights(self) -> bool:
        """Whether Megatron's distributed optimizer can hold and gather the weights in fp8 alone."""
        return self.precision == "fp8" and self.optimizer == "adamw" and not self.offload

    @property
    def fields(self) -> RecipeFields:
        return {
            "optimizer": self.optimizer,
            "master_weights": self.master_weights,
            "gradient_precision": self.gradient_precision,
            "fused_loss": self.fused_loss,
            "compiled": self.compiled,
            "offload": [part for part in get_args(Offload) if part in self.offload],
        }

    @property
    def stack_fields(self) -> StackFields:
        return {"name": self.stack, "year": self.year, "flash_attention": self.flash_attention}


def _given_or(given: bool | None, *, default: bool) -> bool:
    return default if given is None else given


def usual_stack(spec: TrainingSpec, sheet: Datasheet, *, suits_megatron: bool) -> StackName:
    """The real stack that would run a spec that names none. No plan mixes the strengths of several."""
    layout, recipe = spec.layout, spec.recipe
    if sheet.family == "tpu":
        return "jax"
    if max(layout.tp or 1, layout.pp or 1, layout.ep or 1) == 1:
        if set(recipe.offload) - {"activations"}:
            return "deepspeed"
        # The Trainer's FSDP has no ZeRO-1 and no context parallelism.
        if spec.is_fine_tune or recipe.optimizer == "adamw_8bit" or recipe.offload:
            return "deepspeed" if layout.zero_stage in (1, 2) or (layout.cp or 1) > 1 else "hf"
        if not suits_megatron and layout.zero_stage != 1:
            return "fsdp"
    shards_gradients = (layout.zero_stage or 0) >= 2 or (layout.zero_stage is None and layout.zero_group is not None)
    return "fsdp" if shards_gradients or recipe.master_weights is False else "megatron"
