"""TRL's SFT and DPO scripts, which the Trainer and DeepSpeed share: the data, the adapters and the kernels."""

from costmodel.core.formats import is_low_precision
from costmodel.core.shell import Flags
from costmodel.models.attention import LatentAttention
from costmodel.training.launch.command import DATASET, MODEL, OUTPUT, TORCH_DTYPES, Command, PricedRun, refuse

_FUSED_QKV = {
    "phi3": ["qkv_proj", "o_proj"],
    "gpt2": ["c_attn", "attn.c_proj"],
    "mpt": ["Wqkv", "out_proj"],
    **{name: ["query_key_value", "dense"] for name in ("bloom", "falcon", "gpt_neox")},
}
_OUTPUT_PROJECTIONS = {"gptj": "out_proj", "opt": "out_proj", "phi": "dense"}
_EXPERTS_OUTSIDE_ALL_LINEAR = (
    *("gemma4", "gpt_oss", "granitemoe", "granitemoehybrid", "granitemoeshared", "jamba", "llama4", "mistral4"),
    *("nemotron_h", "phimoe", "qwen3_5_moe", "qwen3_omni_moe", "qwen3_vl_moe"),
)
_WITHOUT_FLASH_ATTENTION = ("bloom", "deepseek_v32", "glm_moe_dsa", "mpt")
_ONLY_FUSED_ATTENTION = {
    **dict.fromkeys(("gemma2", "gptj"), "flash_attention_2"),
    **dict.fromkeys(("gemma4", "gpt_oss", "llama4", "paligemma"), "flex_attention"),
}


def trl_command(priced: PricedRun, weights_dtype: str, own_flags: Flags, environment: dict[str, object]) -> Command:
    """`own_flags` and `environment` say how the model is sharded."""
    workload, recipe, dataset = priced.workload, priced.workload.recipe, priced.dataset
    is_dpo = workload.objective == "dpo"
    refuse(
        "TRL",
        {
            "packing for DPO": is_dpo and workload.packed and workload.document_tokens,
            f"flag for training in {recipe.precision}": is_low_precision(recipe.precision),
            "Muon": recipe.optimizer == "muon",
            "4-bit experts (bitsandbytes leaves them in 16 bits)": recipe.method == "qlora" and workload.model.experts,
            "flash attention for this model": recipe.flash_attention
            and priced.decoder_type in _WITHOUT_FLASH_ATTENTION,
        },
    )
    every = priced.checkpoint_every
    flags: Flags = {
        "model_name_or_path": MODEL,
        "dataset_name": DATASET,
        "output_dir": OUTPUT,
        **({"num_train_epochs": f"{dataset.epochs:g}"} if dataset else {"max_steps": priced.steps}),
        "max_length": workload.seq_len,
        "packing": workload.packed and not is_dpo,
        # Its default strategy, best fit, keeps attention inside each document.
        "packing_strategy": "wrapped" if workload.packed and not (workload.document_tokens or is_dpo) else None,
        "per_device_train_batch_size": priced.layout["micro_batch"],
        "gradient_accumulation_steps": priced.micro_batches,
        "dtype": weights_dtype,
        "bf16": "true" if recipe.precision == "bf16" else "false",
        "fp16": recipe.precision == "fp16",
        "tf32": "true" if recipe.precision == "tf32" else None,
        "attn_implementation": attention_kernel(priced),
        "optim": "adamw_bnb_8bit" if recipe.optimizer == "adamw_8bit" else None,
        "use_liger_kernel": recipe.compiled and recipe.fused_loss,
        "torch_compile": recipe.compiled and not recipe.fused_loss,
        "gradient_checkpointing": "true" if every else "false",
        "gradient_checkpointing_kwargs": {"every_n_layers": every} if every > 1 else None,
        "activation_offloading": "activations" in recipe.offload,
        **_adapter_flags(priced),
    }
    notes = [
        "MODEL and DATASET are Hugging Face names or folders, and OUTPUT is a folder. Set your own learning rate.",
        *["DATASET has the columns prompt, chosen and rejected."] * is_dpo,
        *["It goes on from MODEL's weights."] * (not dataset and not recipe.lora_rank and not is_dpo),
        *["It loads the model's encoders too, which were not priced."] * bool(workload.model.encoder_params),
        *["TRL always fuses the loss, so it needs less memory than was priced."] * (not recipe.fused_loss),
    ]
    return Command(["-m", f"trl.scripts.{'dpo' if is_dpo else 'sft'}"], flags | own_flags, notes, environment)


def attention_kernel(priced: PricedRun) -> str | None:
    """PyTorch's own kernel is the default. It does not serve every model, and computes the whole of a masked square."""
    workload = priced.workload
    if not workload.recipe.flash_attention:
        return "eager"
    for name in (priced.model_type, priced.decoder_type):
        if name in _ONLY_FUSED_ATTENTION:
            return _ONLY_FUSED_ATTENTION[name]
    has_kernel = workload.nodes.sheet.family != "volta" and TORCH_DTYPES[workload.precisions.unquantized] != "float32"
    return "flash_attention_2" if has_kernel and workload.packed and workload.document_tokens else None


def _adapter_flags(priced: PricedRun) -> Flags:
    workload, recipe = priced.workload, priced.workload.recipe
    if not recipe.lora_rank:
        return {}
    flags: Flags = {
        "use_peft": True,
        "lora_r": recipe.lora_rank,
        "lora_alpha": 2 * recipe.lora_rank,
        "lora_dropout": 0,
        "lora_target_modules": _target_modules(priced),
        "learning_rate": 5e-6 if workload.objective == "dpo" else 2e-4,
    }
    experts = workload.model.experts
    # PEFT finds experts by the checkpoint's own type, so it misses those of a borrowed decoder.
    are_missed = priced.model_type in _EXPERTS_OUTSIDE_ALL_LINEAR or priced.model_type != priced.decoder_type
    if recipe.lora_targets == "all" and experts and are_missed:
        flags["lora_target_parameters"] = [
            "experts.gate_up_proj" if experts.expert.gated else "experts.up_proj",
            "experts.down_proj",
        ]
    if recipe.method == "qlora":
        # Only weights that are stored as floats can be sharded.
        storage = TORCH_DTYPES[workload.precisions.unquantized] if priced.layout["zero_stage"] >= 2 else None
        flags |= {"load_in_4bit": True, "use_bnb_nested_quant": True, "bnb_4bit_quant_storage": storage}
    return flags


def _target_modules(priced: PricedRun) -> list[str]:
    targets, model_type = priced.workload.recipe.lora_targets, priced.decoder_type or ""
    if targets == "all" and model_type == "nemotron_h":  # PEFT refuses to adapt Mamba's output
        return ["in_proj", "q_proj", "k_proj", "v_proj", "o_proj", "up_proj", "down_proj"]
    if targets == "all" and model_type != "phimoe":  # its router is a linear layer that breaks under an adapter
        return ["all-linear"]
    latent = next((layer for layer in priced.workload.model.block_layers if isinstance(layer, LatentAttention)), None)
    refuse(
        "This model",
        {"separate query and value projections to adapt": targets == "qv" and (latent or model_type in _FUSED_QKV)},
    )
    if latent:
        return [
            *(["q_a_proj", "q_b_proj"] if latent.query_rank else ["q_proj"]),
            "kv_a_proj_with_mqa",
            "kv_b_proj",
            "o_proj",
        ]
    if targets == "qv":
        return ["q_proj", "v_proj"]
    return _FUSED_QKV.get(model_type, ["q_proj", "k_proj", "v_proj", _OUTPUT_PROJECTIONS.get(model_type, "o_proj")])
