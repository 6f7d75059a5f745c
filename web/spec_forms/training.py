"""The form that writes a training spec."""

from itertools import combinations
from typing import ClassVar, get_args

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
from web.spec_forms.fields import choice, switch, text
from web.spec_forms.job import PRICE_AND_NODES, SOFTWARE_AND_LAYOUT, JobForm

STACKS = [*(name for name in get_args(TrainingStackName) if name != "other"), *STACK_ALIASES]
OFFLOADS = [", ".join(parts) for size in (1, 2, 3) for parts in combinations(get_args(Offload), size)]
BY_STACK = "The stack’s default"


class TrainingForm(JobForm):
    title, kind, verb = "Training", "training", "Train"
    starter: ClassVar = {
        "kind": kind,
        "model": "llama-3.1-70b",
        "hardware": "h100-sxm",
        "tokens": "15T",
        "deadline_days": 30,
    }
    asked: ClassVar = {
        "The run": ("hardware__accelerator", "tokens", "deadline_days", "gpus"),
    }
    folded: ClassVar = {
        "A dataset, in place of tokens": (
            "dataset__examples",
            "dataset__mean_tokens",
            "dataset__epochs",
            "dataset__packed",
        ),
        "Batch, precision and method": (
            *("seq_len", "global_batch", "document_tokens", "precision", "method", "lora_rank", "lora_targets"),
        ),
        "DPO and distillation": ("objective", "teacher"),
        "Optimizer, kernels and offload": (
            *("recipe__optimizer", "recipe__master_weights", "recipe__gradient_precision"),
            *("recipe__fused_loss", "recipe__compiled", "recipe__offload"),
        ),
        "Budget, price and nodes": (
            *("budget_usd", "assumed_mfu", *PRICE_AND_NODES, "hardware__host_memory_gib", "hardware__host_link_gb_s"),
        ),
        "Software and layout": (
            *SOFTWARE_AND_LAYOUT,
            *("layout__cp", "layout__vpp", "layout__micro_batch", "layout__zero_stage", "layout__zero_group"),
            "layout__recompute",
        ),
    }
    word_lists = ("recipe__offload",)

    tokens = text("Tokens", "Like 15T or 1.4e12. Leave it empty to give a dataset.")
    deadline_days = text("Deadline in days", "Alone, it finds the GPUs that you need.", blank="None")
    gpus = text("GPUs", "Or say how many you have.", blank="Found for you")
    dataset__examples = text("Examples", "Like 52k. Leave Tokens empty.")
    dataset__mean_tokens = text("Mean example length", "In tokens, with its prompt.")
    dataset__epochs = text("Epochs", blank="1")
    dataset__packed = switch("Packed", "If not, each example is padded to a sequence.", blank="True, but for DPO")
    seq_len = text("Sequence length", "8k is 8,192 tokens.", blank="Chosen for you")
    global_batch = text("Global batch", "Sequences in one step.", blank="Chosen for you")
    document_tokens = text("Mean document length", "In tokens. Attention stops at its ends.", blank="A whole sequence")
    precision = choice("Precision", ("bf16", "fp16", "fp8", "fp4", "tf32", "fp32"), blank="The default, bf16")
    method = choice("Method", get_args(Method), blank="The default, full")
    objective = choice("Objective", get_args(Objective), "In DPO an example is a pair.", blank="The default, causal")
    teacher = choice("Teacher", (), "For distill.")
    lora_rank = text("Adapter rank", "For lora and qlora.")
    lora_targets = choice("Adapter targets", get_args(LoraTargets), "For lora and qlora.", blank="The default, all")
    recipe__optimizer = choice("Optimizer", get_args(Optimizer), blank="The default, adamw")
    recipe__master_weights = switch("Master weights in fp32", "False is pure 16-bit training.", blank=BY_STACK)
    recipe__gradient_precision = choice("Gradients", get_args(GradientPrecision), blank=BY_STACK)
    recipe__fused_loss = switch("Fused loss", "It avoids whole fp32 logits.", blank=BY_STACK)
    recipe__compiled = switch("Compiled", "It fuses the elementwise kernels.", blank=BY_STACK)
    recipe__offload = choice("Offload", OFFLOADS, "What is held in the host’s memory.", blank="Nothing")
    budget_usd = text("Budget in dollars", "Alone, it finds the fastest run that it pays for.", blank="None")
    assumed_mfu = text("MFU on the napkin", "As a fraction. It changes only the napkin estimate.")
    hardware__host_memory_gib = text("Host memory in a node, in GiB", "It limits offload.", blank="No limit")
    hardware__host_link_gb_s = text("Host link for each GPU, in GB/s", "For offload.", blank="The usual")
    stack__name = choice("Training stack", STACKS, "The plan names the one it priced.", blank="The usual for the job")
    layout__cp = text("Context parallel, cp", blank="Searched")
    layout__vpp = text("Chunks on a stage, vpp", blank="Searched")
    layout__micro_batch = text("Micro-batch", blank="Searched")
    layout__zero_stage = choice("ZeRO stage", range(4), blank="Searched")
    layout__zero_group = text("ZeRO group", "The ranks that share one copy, at stages 1 to 3.", blank="Searched")
    layout__recompute = choice("Recomputation", get_args(Recompute), blank="Searched")

    def offer_catalog(self) -> None:
        super().offer_catalog()
        self.fields["teacher"].widget.choices = [("", "None"), *self.fields["model_catalog"].widget.choices]


FORMS = (TrainingForm,)
