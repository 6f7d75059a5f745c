"""The forms that write a training spec: one to pre-train, and one to fine-tune."""

from itertools import combinations
from typing import Any, ClassVar, get_args

from costmodel.training.spec import (
    STACK_ALIASES,
    GradientPrecision,
    LoraTargets,
    Method,
    Objective,
    Offload,
    Optimizer,
    Recompute,
    TrainingStackName,
)
from web.spec_forms.drafts import expand_shorthand, shown
from web.spec_forms.fields import menu, text, yes_or_no
from web.spec_forms.job import HARDWARE, PRICE_AND_NODES, SOFTWARE_AND_LAYOUT, JobForm
from web.spec_forms.pickers import picker

STACKS = [*(name for name in get_args(TrainingStackName) if name != "other"), *STACK_ALIASES]
OFFLOADS = [", ".join(parts) for size in (1, 2, 3) for parts in combinations(get_args(Offload), size)]
BY_STACK = "The stack’s default"
_FOLDED = {
    "Optimizer, kernels and offload": (
        *("recipe__optimizer", "recipe__master_weights", "recipe__gradient_precision"),
        *("recipe__fused_loss", "recipe__compiled", "recipe__offload"),
    ),
    "Budget, prices and nodes": (
        *("budget_usd", *PRICE_AND_NODES, "hardware__host_memory_gib", "hardware__host_link_gb_s", "assumed_mfu"),
    ),
    "Software and layout": (
        *SOFTWARE_AND_LAYOUT,
        *("layout__cp", "layout__vpp", "layout__micro_batch", "layout__zero_stage", "layout__zero_group"),
        "layout__recompute",
    ),
}
_BATCH = ("seq_len", "global_batch", "document_tokens", "precision")


class _TrainingForm(JobForm):
    kind = "training"
    word_lists = ("recipe__offload",)

    tokens = text(help_text="To train on, such as 15T or 1.4e12.")
    dataset__examples = text(help_text="Such as 52k. In DPO an example is a pair of answers.")
    dataset__mean_tokens = text(help_text="In tokens, with its prompt.")
    dataset__epochs = text(blank="1")
    dataset__packed = yes_or_no("Without it, each example is padded to a whole sequence.", blank="Yes, except in DPO")
    seq_len = text(help_text="8k is 8,192 tokens.", blank="Chosen for you")
    global_batch = text(help_text="The sequences in one step.", blank="Chosen for you")
    document_tokens = text(help_text="In tokens. Attention stops at its ends.", blank="A whole sequence")
    precision = menu(("bf16", "fp16", "fp8", "fp4", "tf32", "fp32"), default="bf16")
    method = menu(get_args(Method), "LoRA trains small adapters. QLoRA also keeps the model in 4 bits.", default="full")
    objective = menu(get_args(Objective), default="causal")
    teacher = picker(help_text="The frozen model to distil from.", blank="None")
    lora_rank = text(help_text="For LoRA and QLoRA.", blank="The usual")
    lora_targets = menu(get_args(LoraTargets), "For LoRA and QLoRA.", default="all")
    recipe__optimizer = menu(get_args(Optimizer), default="adamw")
    recipe__master_weights = yes_or_no("Without them, training is purely 16-bit.", blank=BY_STACK)
    recipe__gradient_precision = menu(get_args(GradientPrecision), blank=BY_STACK)
    recipe__fused_loss = yes_or_no("It avoids holding all the logits in fp32.", blank=BY_STACK)
    recipe__compiled = yes_or_no("Compiling fuses the elementwise kernels.", blank=BY_STACK)
    recipe__offload = menu(OFFLOADS, "What is held in the host’s memory.", blank="Nothing")
    budget_usd = text(help_text="Such as $5M. Alone, it finds the fastest run that it pays for.", blank="None")
    assumed_mfu = text(help_text="The share of peak FLOP/s, such as 40%. The plan does not use it.", blank="The usual")
    hardware__host_memory_gib = text(help_text="It limits offload.", blank="No limit")
    hardware__host_link_gb_s = text(help_text="For offload.", blank="The usual")
    stack__name = menu(STACKS, "The plan names the one that it priced.", blank="The usual for the job")
    layout__cp = text(help_text="The GPUs that split one sequence.", blank="Searched")
    layout__vpp = text(help_text="More chunks shrink the pipeline’s idle time.", blank="Searched")
    layout__micro_batch = text(help_text="The sequences in one forward pass.", blank="Searched")
    layout__zero_stage = menu("0123", "1 shards the optimizer, 2 gradients too, and 3 weights too.", blank="Searched")
    layout__zero_group = text(help_text="The ranks that share one copy, at stages 1 to 3.", blank="Searched")
    layout__recompute = menu(get_args(Recompute), "It saves memory, and costs time.", blank="Searched")


class PretrainForm(_TrainingForm):
    tab, title = "training", "Pre-train"
    question = "Train a model from scratch, or continue its pre-training. Give the tokens, and a deadline or your GPUs."
    starter: ClassVar = {
        "kind": "training",
        "model": "llama-3.1-70b",
        "hardware": "h100-sxm",
        "tokens": "15T",
        "deadline_days": 30,
    }
    asked: ClassVar = {"The data": ("tokens",), "The GPUs": (*HARDWARE, "deadline_days", "gpus")}
    folded: ClassVar = {"Batch and precision": _BATCH, "Distillation": ("objective", "teacher"), **_FOLDED}

    objective = menu(("causal", "distill"), default="causal")

    @classmethod
    def can_show(cls, spec: Any) -> bool:
        draft = expand_shorthand(spec)
        method, objective = shown(draft.get("method", "full")).lower(), shown(draft.get("objective")).lower()
        return method == "full" and objective != "dpo" and "dataset" not in draft


class FineTuneForm(_TrainingForm):
    tab, title = "fine-tune", "Fine-tune"
    question = "Tune a model on your own dataset, in full or with LoRA, by supervised learning, DPO or distillation."
    starter: ClassVar = {
        "kind": "training",
        "model": "llama-3.1-8b",
        "hardware": "h100-sxm",
        "method": "lora",
        "dataset": {"examples": "100k", "mean_tokens": 1000, "epochs": 2},
        "gpus": 8,
    }
    asked: ClassVar = {
        "The method": ("method", "objective", "teacher"),
        "The dataset": ("dataset__examples", "dataset__mean_tokens", "dataset__epochs", "tokens"),
        "The GPUs": (*HARDWARE, "gpus", "deadline_days"),
    }
    folded: ClassVar = {
        "Adapters": ("lora_rank", "lora_targets"),
        "Batch, packing and precision": (*_BATCH, "dataset__packed"),
        **_FOLDED,
    }

    tokens = text(help_text="In all, in place of the other three.", blank="From the dataset")


FORMS = (PretrainForm, FineTuneForm)
