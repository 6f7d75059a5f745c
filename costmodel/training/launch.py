"""A layout as the settings that run it: Megatron-LM arguments, or PyTorch FSDP settings."""

import math
import shlex
from typing import Any, Literal, NotRequired

import numpy as np
from typing_extensions import TypedDict

from costmodel.core.units import scalar
from costmodel.training.layouts import Layouts, TrainingLayoutFields
from costmodel.training.memory import interleaving_group
from costmodel.training.pipeline import blocks_per_stage
from costmodel.training.workload import Workload

_PRECISION_FLAGS = {
    "bf16": ["--bf16"],
    "fp16": ["--fp16"],
    "fp8": ["--bf16", "--fp8-format", "hybrid"],
    "fp4": ["--bf16", "--fp4-format", "e2m1"],
}
_TORCH_DTYPES = {"bf16": "bfloat16", "fp16": "float16", "fp32": "float32", "tf32": "float32"}


class Launch(TypedDict):
    framework: Literal["megatron", "fsdp"]
    command: NotRequired[str | None]
    megatron_args: str | None
    fsdp_settings: dict[str, Any] | None


def launch(workload: Workload, chosen: Layouts, recompute_fraction: float) -> Launch:
    layout = chosen.row(0)
    if layout["zero_stage"] >= 2 or workload.recipe.stack == "fsdp":
        settings = _fsdp_settings(workload, layout, int(chosen.dp[0]), recompute_fraction)
        return {"framework": "fsdp", "command": None, "megatron_args": None, "fsdp_settings": settings}
    arguments = _megatron_args(workload, chosen, recompute_fraction)
    return {"framework": "megatron", "command": None, "megatron_args": shlex.join(arguments), "fsdp_settings": None}


def _megatron_args(workload: Workload, chosen: Layouts, recompute_fraction: float) -> list[str]:
    layout, expert_tp = chosen.row(0), int(chosen.expert_tp(workload.model)[0])
    values: dict[str, int | str] = {
        "tensor-model-parallel-size": layout["tp"],
        "pipeline-model-parallel-size": layout["pp"],
        "context-parallel-size": layout["cp"],
    }
    if workload.model.experts:
        values |= {"expert-model-parallel-size": layout["ep"], "expert-tensor-parallel-size": expert_tp}
    blocks, chunks = len(workload.model.blocks), layout["pp"] * layout["vpp"]
    stages = stage_sizes(workload, layout["pp"])
    if blocks % chunks or len(set(stages)) > 1:
        values["pipeline-model-parallel-layout"] = _pipeline_layout(stages, layout["vpp"])
    elif layout["vpp"] > 1:
        values["num-layers-per-virtual-pipeline-stage"] = blocks // chunks
    group = int(scalar(interleaving_group(workload, chosen)))
    if layout["vpp"] > 1 and group != layout["pp"]:
        values["microbatch-group-size-per-virtual-pipeline-stage"] = group
    values |= {"micro-batch-size": layout["micro_batch"], "global-batch-size": workload.global_batch}
    values["seq-length"] = workload.seq_len
    return [
        *(word for name, value in values.items() for word in (f"--{name}", str(value))),
        *(["--sequence-parallel", "--tp-comm-overlap"] if layout["sequence_parallel"] and layout["tp"] > 1 else []),
        *(["--use-distributed-optimizer", "--overlap-param-gather"] if layout["zero_stage"] else []),
        "--overlap-grad-reduce",
        *_recompute_flags(workload, layout, math.ceil(recompute_fraction * max(stages) / layout["vpp"])),
        *_PRECISION_FLAGS.get(workload.recipe.precision, []),
    ]


def _recompute_flags(workload: Workload, layout: TrainingLayoutFields, recomputed_per_chunk: int) -> list[str]:
    """Megatron cannot combine its two kinds, so where some blocks must be redone whole, only that is asked for."""
    whole = ["--recompute-granularity", "full", "--recompute-method"]
    if layout["recompute"] == "full":
        return [*whole, "uniform", "--recompute-num-layers", "1"]
    if recomputed_per_chunk:
        return [*whole, "block", "--recompute-num-layers", str(recomputed_per_chunk)]
    if layout["recompute"] == "none":
        return []
    modules = ["--recompute-modules", "layernorm", *(["moe_act"] if workload.model.experts else [])]
    return ["--recompute-granularity", "selective", *(modules)]


def stage_sizes(workload: Workload, pp: int) -> list[int]:
    """The blocks on every stage, with the fuller middle stages last, where fewer micro-batches are in flight."""
    first, _, last = (int(count[0]) for count in blocks_per_stage(workload, np.array([float(pp)])))
    if pp == 1:
        return [last]
    between = _shares(len(workload.model.blocks) - first - last, pp - 2)
    return [first, *between, last]


def _shares(total: int, parts: int) -> list[int]:
    """As equal as can be, smallest first."""
    return [(total + part) // parts for part in range(parts)]


def _pipeline_layout(stages: list[int], vpp: int) -> str:
    """Megatron's layout string: E is the embedding, t a block and L the loss, with | between chunks."""
    chunks = [_shares(blocks, vpp) for blocks in stages]
    chunks[-1].reverse()
    return "E" + "|".join("t" * stage[turn] for turn in range(vpp) for stage in chunks) + "L"


def _fsdp_settings(
    workload: Workload, layout: TrainingLayoutFields, dp: int, recompute_fraction: float
) -> dict[str, Any]:
    shard = (layout["zero_group"] or dp) if layout["zero_stage"] else 1
    sharded = "HYBRID_SHARD" if shard < dp else "FULL_SHARD"
    return {
        "sharding_strategy": ("NO_SHARD", "SHARD_GRAD_OP", "SHARD_GRAD_OP", sharded)[layout["zero_stage"]],
        "reshard_after_forward": layout["zero_stage"] == 3,
        "mesh": {
            "pp": layout["pp"],
            "dp_replicate": dp // shard,
            "dp_shard": shard,
            "cp": layout["cp"],
            "tp": layout["tp"],
        },
        "expert_parallel_degree": layout["ep"],
        "param_dtype": _TORCH_DTYPES[workload.precisions.unquantized],
        "micro_batch_size": layout["micro_batch"],
        "gradient_accumulation_steps": workload.global_batch // (dp * layout["micro_batch"]),
        "checkpointed_layers": math.ceil(recompute_fraction * len(workload.model.blocks)),
    }
