"""torchtitan's command. Release 0.2.2 is the last in which the model, fp8 and checkpointing are flags."""

import math

from costmodel.core.shell import Flags
from costmodel.training.frameworks import torchtitan_flavor
from costmodel.training.launch.command import (
    DATASET,
    DECODER_ALONE,
    MODEL,
    OUTPUT,
    TORCH_DTYPES,
    Command,
    PricedRun,
    UnsupportedError,
    refuse,
)
from costmodel.training.launch.fsdp import fsdp_lacks

_FP8_CONVERTERS = "quantize.linear.float8", "quantize.grouped_mm.float8"


def command(priced: PricedRun) -> Command:
    workload, layout, recipe = priced.workload, priced.layout, priced.workload.recipe
    flavor, is_fine_tune = torchtitan_flavor(workload.model), priced.dataset is not None
    if flavor is None:
        raise UnsupportedError("torchtitan does not have this model. Add it there, and use fsdp_settings.")
    size = flavor.masked_size if workload.document_tokens else flavor.size
    refuse(
        "torchtitan",
        {
            f"training in {recipe.precision}": recipe.precision in ("fp16", "fp4"),
            "document masks for this model": size is None,
            "attention without a fused kernel": not recipe.flash_attention,
            "loader for this multimodal checkpoint": is_fine_tune
            and workload.model.encoder_params
            and priced.model_type != flavor.name,
            "fused loss": recipe.fused_loss,
            "16-bit sums of gradients beside master weights": recipe.master_weights
            and recipe.gradient_precision == "bf16",
            **fsdp_lacks(workload),
        },
    )
    compute_dtype, every = TORCH_DTYPES[workload.precisions.unquantized], priced.checkpoint_every
    flags: Flags = {
        "model.name": flavor.name,
        "model.flavor": size,
        "model.hf_assets_path": MODEL,
        "training.dataset": "c4",
        "training.dataset_path": DATASET,
        "training.seq_len": workload.seq_len,
        # A pipeline takes the whole of a rank's batch at once, and cuts it up itself.
        "training.local_batch_size": layout["micro_batch"] * (priced.micro_batches if layout["pp"] > 1 else 1),
        "training.global_batch_size": workload.global_batch,
        "training.steps": priced.steps,
        "training.dtype": "float32" if recipe.master_weights else compute_dtype,
        "training.mixed_precision_param": compute_dtype,
        "training.enable_cpu_offload": bool(recipe.offload),
        **{f"parallelism.{name}": value for name, value in _parallel_flags(priced).items()},
        "activation_checkpoint.mode": {0: "none", 1: "full"}.get(every, "selective"),
        "activation_checkpoint.selective_ac_option": every if every > 1 else None,
        "compile.enable": recipe.compiled,
        **(_fp8_flags(priced) if recipe.precision == "fp8" else {}),
        "optimizer.lr": 1e-5 if is_fine_tune else 3e-4,
        "job.dump_folder": OUTPUT,
        "checkpoint.enable": True,
        "checkpoint.initial_load_path": MODEL if is_fine_tune else None,
        "checkpoint.initial_load_in_hf": is_fine_tune,
    }
    notes = [
        f"This is for torchtitan 0.2.2, with MODEL a folder that holds the {'model' if is_fine_tune else 'tokenizer'}, "
        "DATASET text laid out as allenai/c4 is, and OUTPUT a folder for checkpoints. Set your own learning rate.",
        *[DECODER_ALONE] * bool(workload.model.encoder_params),
    ]
    environment: dict[str, object] = {"NVIDIA_TF32_OVERRIDE": 1} if recipe.precision == "tf32" else {}
    return Command(["-m", "torchtitan.train"], flags, notes, environment)


def _parallel_flags(priced: PricedRun) -> Flags:
    model, layout = priced.workload.model, priced.layout
    flags: Flags = {
        "data_parallel_replicate_degree": priced.dp_replicate,
        "data_parallel_shard_degree": priced.dp_shard,
        "fsdp_reshard_after_forward": {2: "never", 3: "always"}.get(layout["zero_stage"]),
        "tensor_parallel_degree": layout["tp"],
        "context_parallel_degree": layout["cp"],
        "pipeline_parallel_degree": layout["pp"],
    }
    if model.experts:
        flags |= {"expert_parallel_degree": layout["ep"], "expert_tensor_parallel_degree": priced.expert_tp}
    if layout["pp"] > 1:
        blocks, chunks = len(model.blocks), layout["pp"] * layout["vpp"]
        short = -blocks % chunks
        flags |= {
            "pipeline_parallel_schedule": "Interleaved1F1B" if layout["vpp"] > 1 else "1F1B",
            "pipeline_parallel_microbatch_size": layout["micro_batch"],
            "pipeline_parallel_layers_per_stage": math.ceil(blocks / chunks),
            "pipeline_parallel_first_stage_less_layers": short // 2,
            "pipeline_parallel_last_stage_less_layers": short - short // 2,
        }
    return flags


def _fp8_flags(priced: PricedRun) -> Flags:
    has_experts = priced.workload.model.experts is not None
    # The code for experts takes only row-wise scales under tensor parallelism, and those cannot be gathered in fp8.
    rowwise = has_experts and priced.layout["tp"] > 1
    gathered_in_fp8 = priced.layout["zero_stage"] >= 2 and not rowwise
    return {
        "model.converters": ",".join(_FP8_CONVERTERS[: 1 + has_experts]),
        "quantize.linear.float8.recipe_name": "rowwise" if rowwise else None,
        "quantize.linear.float8.enable_fsdp_float8_all_gather": gathered_in_fp8,
        "quantize.linear.float8.precompute_float8_dynamic_scale_for_fsdp": gathered_in_fp8,
        "quantize.linear.float8.filter_fqns": "output,router.gate" if has_experts else "output",
        "quantize.grouped_mm.float8.fqns": "experts" if has_experts else None,
    }
