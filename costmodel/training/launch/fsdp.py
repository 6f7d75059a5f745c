"""PyTorch's FSDP: the recipes that it lacks, and a plan as its settings, for a training loop of the user's own."""

from typing import Any

from costmodel.core.formats import is_low_precision
from costmodel.training.launch.command import TORCH_DTYPES, PricedRun
from costmodel.training.workload import Workload


def fsdp_lacks(workload: Workload) -> dict[str, object]:
    """Plain PyTorch has one copy of a weight, which is the master, and its gradient has the same type."""
    recipe, in_fp32 = workload.recipe, TORCH_DTYPES[workload.precisions.unquantized] == "float32"
    offloaded = recipe.offload & {"optimizer", "params"}
    return {
        "Muon": recipe.optimizer == "muon",
        "gradients in another precision than the weights that it updates": not in_fp32
        and recipe.master_weights != (recipe.gradient_precision == "fp32"),
        "offload of the optimizer or the weights alone (offload both, or use the stack deepspeed)": len(offloaded) == 1,
    }


def settings(priced: PricedRun) -> dict[str, Any]:
    workload, layout, recipe = priced.workload, priced.layout, priced.workload.recipe
    sharded = "HYBRID_SHARD" if priced.dp_replicate > 1 else "FULL_SHARD"
    adapters = {"method": recipe.method, "rank": recipe.lora_rank, "targets": recipe.lora_targets}
    return {
        "sharding_strategy": ("NO_SHARD", "SHARD_GRAD_OP", "SHARD_GRAD_OP", sharded)[layout["zero_stage"]],
        "reshard_after_forward": layout["zero_stage"] == 3,
        "mesh": {
            "pp": layout["pp"],
            "dp_replicate": priced.dp_replicate,
            "dp_shard": priced.dp_shard,
            "cp": layout["cp"],
            "tp": layout["tp"],
        },
        "expert_parallel_degree": layout["ep"],
        "param_dtype": TORCH_DTYPES[workload.precisions.unquantized],
        "reduce_dtype": TORCH_DTYPES[recipe.gradient_precision],
        "linear_precision": recipe.precision if is_low_precision(recipe.precision) else None,
        "micro_batch_size": layout["micro_batch"],
        "gradient_accumulation_steps": priced.micro_batches,
        "checkpointed_layers": priced.recomputed(len(workload.model.blocks)),
        "compile": recipe.compiled,
        "cpu_offload": recipe.fields["offload"],
        "lora": adapters if recipe.lora_rank else None,
    }
