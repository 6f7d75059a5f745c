"""PyTorch's FSDP: the recipes that it lacks, and a plan as its settings, for a training loop of the user's own."""

from typing import Any

from costmodel.core.formats import is_low_precision
from costmodel.training.launch.command import TORCH_DTYPES, PricedRun
from costmodel.training.workload import Workload


def fsdp_lacks(workload: Workload) -> dict[str, object]:
    """Plain PyTorch has one copy of a weight, which is the master, and its gradient has the same type."""
    recipe = workload.recipe
    offloaded = recipe.offload & {"optimizer", "params"}
    return {
        "Muon": recipe.optimizer == "muon",
        "fp32 gradients for 16-bit weights": not recipe.master_weights and recipe.gradient_bytes > recipe.value_bytes,
        "offload of the optimizer or the weights alone (offload both, or use the stack deepspeed)": len(offloaded) == 1,
    }


def settings(priced: PricedRun) -> dict[str, Any]:
    workload, layout, recipe = priced.workload, priced.layout, priced.workload.recipe
    sharded = "HYBRID_SHARD" if priced.dp_replicate > 1 else "FULL_SHARD"
    compute_dtype = TORCH_DTYPES[workload.precisions.unquantized]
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
        "param_dtype": compute_dtype,
        "reduce_dtype": "float32" if recipe.gradient_precision == "fp32" else compute_dtype,
        "linear_precision": recipe.precision if is_low_precision(recipe.precision) else None,
        "micro_batch_size": layout["micro_batch"],
        "gradient_accumulation_steps": priced.micro_batches,
        "checkpointed_layers": priced.recomputed(len(workload.model.blocks)),
        "compile": recipe.compiled,
        "cpu_offload": recipe.fields["offload"],
        "lora": adapters if recipe.lora_rank else None,
    }
