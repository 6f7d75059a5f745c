"""The Hugging Face Trainer's command: TRL's script on DDP or FSDP."""

from dataclasses import replace

from costmodel.core.shell import Flags
from costmodel.training.launch.command import TORCH_DTYPES, Command, PricedRun, refuse
from costmodel.training.launch.fsdp import fsdp_lacks
from costmodel.training.launch.trl import trl_command


def command(priced: PricedRun) -> Command:
    workload, recipe, stage = priced.workload, priced.workload.recipe, priced.layout["zero_stage"]
    offloaded = "params" in recipe.offload
    is_sharded = offloaded or (stage >= 2 and priced.dp_shard > 1)
    refuse(
        "The Trainer",
        {
            **fsdp_lacks(workload),
            "16-bit LoRA adapters (PEFT keeps them in fp32)": recipe.method == "lora" and not recipe.master_weights,
            "fp16 training without master weights": recipe.precision == "fp16" and not recipe.master_weights,
            "8-bit Adam on the host": offloaded and recipe.optimizer == "adamw_8bit",
        },
    )
    flags: Flags = {}
    environment: dict[str, object] = {}
    if not recipe.master_weights:
        flags["bf16"] = "false"  # under mixed precision, FSDP would cast the weights up to fp32
    if is_sharded:
        config = {
            "version": 2,
            "reshard_after_forward": stage == 3,
            "cpu_offload": offloaded,
            "cpu_ram_efficient_loading": recipe.method != "qlora",
        }
        flags |= {"fsdp": True, "fsdp_config": config}
        # These are read before the Trainer sets them. Without the first, every rank loads the whole model.
        environment = {"ACCELERATE_USE_FSDP": "true", "FSDP_OFFLOAD_PARAMS": "true" if offloaded else None}
        if recipe.optimizer == "adamw_8bit":
            flags["optim"] = "adamw_torch_8bit"  # torchao's, as bitsandbytes cannot update sharded tensors
    if is_sharded and priced.dp_replicate > 1:
        environment |= {
            "ACCELERATE_USE_PARALLELISM_CONFIG": "true",
            "PARALLELISM_CONFIG_DP_REPLICATE_SIZE": priced.dp_replicate,
            "PARALLELISM_CONFIG_DP_SHARD_SIZE": priced.dp_shard,
        }
    holds_masters = recipe.master_weights and not recipe.lora_rank
    weights_dtype = "float32" if holds_masters else TORCH_DTYPES[workload.precisions.unquantized]
    script = trl_command(priced, weights_dtype, flags, environment)
    if priced.gpus == 1 and not is_sharded:
        # Under torchrun even one rank gets DDP, whose buckets are a second copy of the gradients.
        return replace(script, environment={"CUDA_VISIBLE_DEVICES": 0}, is_distributed=False)
    return script
