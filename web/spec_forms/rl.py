"""The form that writes an RL spec."""

from typing import ClassVar, get_args

from costmodel.rl.spec import Algorithm
from costmodel.training.spec import Method, Recompute
from web.spec_forms.fields import menu, text
from web.spec_forms.job import HARDWARE, PRICE_AND_NODES, JobForm
from web.spec_forms.training import STACKS


class RlForm(JobForm):
    tab, title, kind = "rl", "RL", "rl"
    question = "Post-train with GRPO, DAPO or PPO, where each step samples answers and then learns from them."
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
        "The run": ("algorithm", "steps"),
        "A step": ("prompts_per_step", "group_size", "prompt_tokens", "response_tokens", "max_tokens"),
        "The GPUs": (*HARDWARE, "gpus", "deadline_days"),
    }
    folded: ClassVar = {
        "Updates, precision and method": ("samples_per_update", "precision", "trainer__method"),
        "The rollout engine": ("rollout__gpus", "rollout__layout__tp", "rollout__layout__ep"),
        "The trainer": (
            *("stack__name", "stack__year", "trainer__layout__tp", "trainer__layout__pp", "trainer__layout__cp"),
            *("trainer__layout__ep", "trainer__layout__recompute"),
        ),
        "Prices and nodes": (*PRICE_AND_NODES, "hardware__host_memory_gib"),
    }
    error_fields: ClassVar = {"trainer.layout": "trainer__layout__tp", "rollout.layout": "rollout__layout__tp"}

    algorithm = menu(get_args(Algorithm), "DAPO has no reference model, and PPO adds a critic.", default="grpo")
    steps = text(help_text="Each samples answers, and then learns from them.")
    rollout__gpus = text(help_text="GPUs that only sample: a number, or auto to find it.", blank="None: all take turns")
    prompts_per_step = text()
    group_size = text(blank="The algorithm’s usual")
    prompt_tokens = text(help_text="In tokens.")
    response_tokens = text(help_text="In tokens, over the whole run.")
    max_tokens = text(help_text="Of a prompt and its answer together. 16k is 16,384 tokens.", blank="Chosen for you")
    samples_per_update = text(blank="All of a step’s")
    precision = menu(("bf16", "fp16", "fp8"), "Of the trainer and the rollout engine.", default="bf16")
    trainer__method = menu(get_args(Method), default="full")
    rollout__layout__tp = text(blank="Searched")
    rollout__layout__ep = text(blank="Searched")
    stack__name = menu(STACKS, "The plan names the one that it priced.", blank="The usual for the job")
    trainer__layout__tp = text(blank="Searched")
    trainer__layout__pp = text(blank="Searched")
    trainer__layout__cp = text(blank="Searched")
    trainer__layout__ep = text(blank="Searched")
    trainer__layout__recompute = menu(get_args(Recompute), blank="Searched")
    hardware__host_memory_gib = text(help_text="The idle models wait there for their turn.", blank="No limit")
