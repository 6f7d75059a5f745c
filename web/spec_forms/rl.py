"""The form that writes a rl spec."""

from typing import ClassVar, get_args

from costmodel.rl.spec import Algorithm
from costmodel.training.spec import Method, Recompute
from web.spec_forms.fields import choice, text
from web.spec_forms.job import PRICE_AND_NODES, JobForm
from web.spec_forms.training import STACKS


class RlForm(JobForm):
    title, kind, verb = "RL", "rl", "Post-train"
    starter: ClassVar = {
        "kind": kind,
        "model": "qwen3-32b",
        "hardware": "h100-sxm",
        "steps": 500,
        "prompts_per_step": 256,
        "group_size": 16,
        "prompt_tokens": 500,
        "response_tokens": 4000,
        "max_tokens": "16k",
        "gpus": 128,
    }
    asked: ClassVar = {
        "The run": ("hardware__accelerator", "algorithm", "steps", "gpus", "deadline_days", "rollout__gpus"),
        "A step": ("prompts_per_step", "group_size", "prompt_tokens", "response_tokens", "max_tokens"),
    }
    folded: ClassVar = {
        "Updates, precision and method": ("samples_per_update", "precision", "trainer__method"),
        "The rollout engine": ("rollout__layout__tp", "rollout__layout__ep"),
        "The trainer": (
            *("stack__name", "stack__year", "trainer__layout__tp", "trainer__layout__pp", "trainer__layout__cp"),
            *("trainer__layout__ep", "trainer__layout__recompute"),
        ),
        "Price and nodes": (*PRICE_AND_NODES, "hardware__host_memory_gib"),
    }
    error_fields: ClassVar = {"trainer.layout": "trainer__layout__tp", "rollout.layout": "rollout__layout__tp"}

    layout__tp = layout__pp = layout__ep = None  # type: ignore[assignment]  # Each role has a layout of its own.
    algorithm = choice(
        "Algorithm", get_args(Algorithm), "dapo has no reference, and ppo a critic.", blank="The default, grpo"
    )
    steps = text("Steps", "Each samples answers, and then learns from them.")
    gpus = text("GPUs", "In all.", blank="Found for you")
    deadline_days = text("Deadline in days", "Alone, it finds the GPUs that you need.", blank="None")
    rollout__gpus = text("GPUs that only sample", "A number, or auto to find it.", blank="None: all take turns")
    prompts_per_step = text("Prompts in a step")
    group_size = text("Answers to each prompt", blank="The algorithm’s usual")
    prompt_tokens = text("Mean prompt", "In tokens.")
    response_tokens = text("Mean answer", "In tokens, over the whole run.")
    max_tokens = text("Cap on both together", "16k is 16,384 tokens.", blank="Chosen for you")
    samples_per_update = text("Answers in an update", blank="All of a step’s")
    precision = choice(
        "Precision", ("bf16", "fp16", "fp8"), "Of the trainer and the engine.", blank="The default, bf16"
    )
    trainer__method = choice("Method", get_args(Method), blank="The default, full")
    rollout__layout__tp = text("Engine’s tensor parallel, tp", blank="Searched")
    rollout__layout__ep = text("Engine’s expert parallel, ep", blank="Searched")
    stack__name = choice("Training stack", STACKS, "The plan names the one it priced.", blank="The usual for the job")
    trainer__layout__tp = text("Tensor parallel, tp", blank="Searched")
    trainer__layout__pp = text("Pipeline stages, pp", blank="Searched")
    trainer__layout__cp = text("Context parallel, cp", blank="Searched")
    trainer__layout__ep = text("Expert parallel, ep", blank="Searched")
    trainer__layout__recompute = choice("Recomputation", get_args(Recompute), blank="Searched")
    hardware__host_memory_gib = text(
        "Host memory in a node, in GiB", "Roles wait there for their turn.", blank="No limit"
    )
