"""The command that starts a plan, written from the recipe and the layout that were priced."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NotRequired

from typing_extensions import TypedDict

from costmodel.core.shell import shell_words
from costmodel.hardware.datasheet import Datasheet
from costmodel.training.frameworks import Framework, framework_of
from costmodel.training.job import TrainingJob
from costmodel.training.launch import deepspeed, fsdp, megatron, torchtitan, trainer
from costmodel.training.launch.command import Command, PricedRun, UnsupportedError
from costmodel.training.layouts import Layouts
from costmodel.training.recipe import StackName
from costmodel.training.runnable import broken_rules
from costmodel.training.workload import TrainingRun

_COMMANDS: dict[Framework, Callable[[PricedRun], Command]] = {
    "megatron": megatron.command,
    "torchtitan": torchtitan.command,
    "trainer": trainer.command,
    "deepspeed": deepspeed.command,
}


class Launch(TypedDict):
    framework: StackName
    command: NotRequired[str | None]
    """One shell line, to run on every node. Null where no known command would run what was priced."""
    note: NotRequired[str]
    """What to substitute in the command, or why there is none."""
    megatron_args: str | None
    """The command's arguments for the layout and the recipe, without the model and the data."""
    fsdp_settings: dict[str, Any] | None


def launch(job: TrainingJob, run: TrainingRun, chosen: Layouts, recompute_fraction: float, *, fits: bool) -> Launch:
    priced, stack = PricedRun.of(job, run, chosen, recompute_fraction), run.workload.recipe.stack
    result: Launch = {"framework": stack, "command": None, "megatron_args": None, "fsdp_settings": None}
    if not _is_gpu(job.hardware.sheet):
        return result | {"note": "No command is known for this accelerator, only for NVIDIA's and AMD's GPUs."}
    if stack == "megatron":
        with suppress(UnsupportedError):
            result["megatron_args"] = shell_words(megatron.training_flags(priced))
    if stack == "fsdp":
        result["fsdp_settings"] = fsdp.settings(priced)
    if not fits:
        return result | {"note": "There is no command, because the plan does not fit in memory."}
    if run.workload.teacher:
        return result | {"note": "No command is known for this. TRL's own script distils on answers that it samples."}
    if run.workload.objective == "dpo" and framework_of(run.workload) not in ("trainer", "deepspeed"):
        return result | {"note": f"No DPO command is known for the stack {stack}. Give the stack hf or deepspeed."}

    refusals = []
    for framework in _frameworks(priced):
        try:
            command = _COMMANDS[framework](priced)
        except UnsupportedError as refusal:
            refusals.append(str(refusal))
            continue
        if not (broken := broken_rules(run.workload, chosen, framework)):
            return result | {"command": command.line(priced), "note": command.note(priced)}
        refusals.append(broken[0])
    return result | {"note": " ".join(dict.fromkeys(refusals)) or f"No command is known for the stack {stack}."}


def _is_gpu(sheet: Datasheet) -> bool:
    if sheet.family == "other":
        return sheet.vendor.casefold() in ("", "nvidia", "amd")
    return sheet.family not in ("tpu", "gaudi")


def _frameworks(priced: PricedRun) -> list[Framework]:
    """In order of preference. The Trainer has FSDP too, and it reads any checkpoint and dataset."""
    framework = framework_of(priced.workload)
    if framework == "torchtitan":
        return ["trainer", "torchtitan"] if priced.dataset else ["torchtitan", "trainer"]
    return [framework] if framework else []
