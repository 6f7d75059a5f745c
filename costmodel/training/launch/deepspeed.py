"""DeepSpeed's command: TRL's script with the ZeRO config written inline."""

from dataclasses import replace

from costmodel.core.shell import Flags
from costmodel.training.launch.command import TORCH_DTYPES, Command, PricedRun, refuse
from costmodel.training.launch.trl import attention_kernel, trl_command

_ON_THE_HOST = {"device": "cpu", "pin_memory": True}


def command(priced: PricedRun) -> Command:
    workload, recipe, cp = priced.workload, priced.workload.recipe, priced.layout["cp"]
    kernel = attention_kernel(priced) or "sdpa"
    refuse(
        "DeepSpeed",
        {
            "8-bit Adam on the host": "optimizer" in recipe.offload and recipe.optimizer == "adamw_8bit",
            "fp16 training without master weights": recipe.precision == "fp16" and not recipe.master_weights,
            "Ulysses with this kernel of attention": cp > 1 and kernel in ("eager", "flex_attention"),
        },
    )
    ulysses: dict[str, object] = {
        "ACCELERATE_USE_PARALLELISM_CONFIG": "true",
        "PARALLELISM_CONFIG_SP_BACKEND": "deepspeed",
        "PARALLELISM_CONFIG_SP_SIZE": cp,
        "PARALLELISM_CONFIG_SP_ATTN_IMPLEMENTATION": kernel,
        "PARALLELISM_CONFIG_DP_REPLICATE_SIZE": priced.dp,
    }
    flags: Flags = {"pad_to_multiple_of": cp if cp > 1 else None, "deepspeed": _config(priced)}
    script = trl_command(priced, TORCH_DTYPES[workload.precisions.unquantized], flags, ulysses if cp > 1 else {})
    hpz = "DeepSpeed's group holds a second copy of the weights, and gradients still cross all ranks."
    return replace(script, notes=script.notes + [hpz] * _has_groups(priced))


def _has_groups(priced: PricedRun) -> bool:
    return priced.layout["zero_stage"] == 3 and priced.dp_replicate > 1


def _config(priced: PricedRun) -> dict[str, object]:
    """The Trainer fills in what is `auto` from its own flags."""
    recipe, layout = priced.workload.recipe, priced.layout
    zero: dict[str, object] = {"stage": layout["zero_stage"], "overlap_comm": True}
    if layout["zero_stage"] == 3:
        zero["stage3_gather_16bit_weights_on_model_save"] = True
    if _has_groups(priced):
        zero["zero_hpz_partition_size"] = priced.dp_shard * layout["cp"]
    if "optimizer" in recipe.offload:
        zero["offload_optimizer"] = _ON_THE_HOST
    if "params" in recipe.offload:
        zero["offload_param"] = _ON_THE_HOST
    config: dict[str, object] = {
        "zero_optimization": zero,
        "train_micro_batch_size_per_gpu": "auto",
        "gradient_accumulation_steps": "auto",
        "gradient_clipping": "auto",
    }
    if recipe.precision in ("bf16", "fp16"):
        pure = {"bf16_master_weights_and_grads": True, "bf16_optimizer_states": True}
        config[recipe.precision] = {"enabled": True, **({} if recipe.master_weights else pure)}
        if recipe.gradient_precision == "fp32":
            config["data_types"] = {"grad_accum_dtype": "fp32"}
    if recipe.optimizer == "adamw_8bit":
        config["zero_allow_untested_optimizer"] = True
    return config
