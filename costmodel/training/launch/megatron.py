"""Megatron-LM's command: its training script, with the layout, the recipe and the data."""

from itertools import accumulate, pairwise

import numpy as np

from costmodel.core.shell import Flags, Variable
from costmodel.core.units import scalar
from costmodel.models.attention import LatentAttention
from costmodel.training.architectures import hybrid_symbols
from costmodel.training.launch.command import DATASET, DECODER_ALONE, MODEL, OUTPUT, Command, PricedRun, refuse
from costmodel.training.launch.megatron_model import model_flags
from costmodel.training.layer_traffic import uses_deep_ep
from costmodel.training.memory import interleaving_group
from costmodel.training.pipeline import blocks_per_stage
from costmodel.training.runnable import has_windows
from costmodel.training.step import overlaps_experts
from costmodel.training.workload import Workload

_PRECISION_FLAGS: dict[str, Flags] = {
    "bf16": {"bf16": True},
    "fp16": {"fp16": True},
    # The default recipe, `delayed`, refuses to recompute norms and the experts' activations.
    "fp8": {"bf16": True, "fp8-format": "hybrid", "fp8-recipe": "tensorwise"},
    "fp4": {"bf16": True, "fp4-format": "e2m1"},
}
_DEEP_EP = "It needs DeepEP. Without that, give --moe-token-dispatcher-type alltoall, which is slower than planned."


def command(priced: PricedRun) -> Command:
    workload, is_fine_tune = priced.workload, priced.dataset is not None
    flags = model_flags(workload.model, workload.seq_len, priced.decoder_type) | training_flags(priced)
    flags |= {
        "train-iters": priced.steps,
        "lr": 1e-5 if is_fine_tune else 3e-4,
        "tokenizer-type": "HuggingFaceTokenizer",
        "tokenizer-model": MODEL,
        "data-path": DATASET,
        "split": "100,0,0",
        "eval-iters": 0,
        "eval-interval": priced.steps,
        "pretrained-checkpoint": Variable("CHECKPOINT") if is_fine_tune else None,
        "save": OUTPUT,
        "load": OUTPUT,
        "save-interval": min(priced.steps, 1000),
    }
    notes = [
        "Run it in a checkout of Megatron-LM, with MODEL a Hugging Face tokenizer, DATASET the prefix of tokenized "
        "data and OUTPUT a folder for checkpoints.",
        *["CHECKPOINT is the model in Megatron's format."] * is_fine_tune,
        *[DECODER_ALONE] * bool(workload.model.encoder_params),
        *[_DEEP_EP] * (flags.get("moe-token-dispatcher-type") == "flex"),
        "Set your own learning rate, checkpoint interval, RoPE base and other settings that cost nothing.",
    ]
    script = "pretrain_hybrid.py" if hybrid_symbols(workload.model) else "pretrain_gpt.py"
    return Command([script], flags, notes, _environment(priced))


def _environment(priced: PricedRun) -> dict[str, object]:
    workload, layout = priced.workload, priced.layout
    # Before Blackwell, Megatron insists on one queue of kernels under tp or cp. Its FSDP insists on more than one.
    one_queue = layout["tp"] * layout["cp"] > 1 and workload.nodes.sheet.family != "blackwell"
    lacks_multicast = _overlaps_tensor_traffic(priced) and not workload.fabric.in_switch_reduction
    return {
        "CUDA_DEVICE_MAX_CONNECTIONS": 1 if one_queue and layout["zero_stage"] < 2 else None,
        "UB_SKIPMC": 1 if lacks_multicast else None,
        "NVIDIA_TF32_OVERRIDE": 1 if workload.recipe.precision == "tf32" else None,
    }


def _overlaps_tensor_traffic(priced: PricedRun) -> bool:
    """Transformer Engine overlaps it through buffers that the GPUs of one domain share."""
    return priced.layout["sequence_parallel"] and 1 < priced.layout["tp"] <= priced.workload.fabric.domain_gpus


def training_flags(priced: PricedRun) -> Flags:
    """All that the layout and the recipe decide."""
    workload, layout, recipe = priced.workload, priced.layout, priced.workload.recipe
    refuse(
        "Megatron-LM",
        {
            "adapters (the stack hf has)": recipe.lora_rank,
            "training without master weights": not recipe.master_weights,
            "offload of weights": "params" in recipe.offload,
            "offload of all activations": "activations" in recipe.offload,
            "offload of any optimizer but 32-bit Adam": recipe.offload and recipe.optimizer != "adamw",
            "batches of padded examples": not workload.packed,
        },
    )
    return {
        **_parallel_flags(priced),
        **_pipeline_flags(priced),
        "micro-batch-size": layout["micro_batch"],
        "global-batch-size": workload.global_batch,
        "seq-length": workload.seq_len,
        **_optimizer_flags(priced),
        **_recompute_flags(priced),
        **_PRECISION_FLAGS.get(recipe.precision, {}),
        "cross-entropy-loss-fusion": recipe.fused_loss,
        "attention-backend": None if recipe.flash_attention else "unfused",
        "dataloader-inter-document-masking": workload.document_tokens is not None,
        "no-create-attention-mask-in-dataloader": recipe.flash_attention,
    }


def _parallel_flags(priced: PricedRun) -> Flags:
    workload, layout = priced.workload, priced.layout
    flags: Flags = {
        "tensor-model-parallel-size": layout["tp"],
        "pipeline-model-parallel-size": layout["pp"],
        "context-parallel-size": layout["cp"],
        "cp-comm-type": "a2a" if layout["cp"] > 1 and has_windows(workload) else None,
        "sequence-parallel": layout["sequence_parallel"] and layout["tp"] > 1,
        "tp-comm-overlap": _overlaps_tensor_traffic(priced),
    }
    if workload.model.experts:
        flags |= {
            "expert-model-parallel-size": layout["ep"],
            "expert-tensor-parallel-size": priced.expert_tp,
            **_dispatcher_flags(priced),
            "moe-grouped-gemm": True,
        }
    return flags


def _dispatcher_flags(priced: PricedRun) -> Flags:
    """Its default dispatcher gathers every token to every rank."""
    workload, chosen = priced.workload, priced.chosen
    flags: Flags = {"moe-token-dispatcher-type": "alltoall"}
    if scalar(uses_deep_ep(workload, chosen.split(workload.model))):
        in_a_rack = workload.fabric.domain_gpus > workload.nodes.gpus_per_node
        flags = {
            "moe-token-dispatcher-type": "flex",
            "moe-flex-dispatcher-backend": "hybridep" if in_a_rack else "deepep",
            "moe-router-dtype": "fp32",
        }
    overlapped = priced.layout["ep"] > 1 and bool(scalar(overlaps_experts(workload, chosen, priced.recompute_fraction)))
    return flags | {"overlap-moe-expert-parallel-comm": overlapped}


def _optimizer_flags(priced: PricedRun) -> Flags:
    recipe, stage = priced.workload.recipe, priced.layout["zero_stage"]
    in_8_bits, offloaded = recipe.optimizer == "adamw_8bit", "optimizer" in recipe.offload
    narrow_gradients = recipe.gradient_precision == "bf16"
    flags: Flags = {
        "use-distributed-optimizer": stage > 0 or in_8_bits or offloaded,
        "overlap-param-gather": stage > 0,
        "fp8-param-gather": stage > 0 and recipe.can_gather_narrow_weights,
        "overlap-grad-reduce": True,
        "num-distributed-optimizer-instances": priced.dp_replicate if stage and priced.dp_replicate > 1 else None,
        "optimizer": "muon" if recipe.optimizer == "muon" else None,
        "use-precision-aware-optimizer": in_8_bits or offloaded,
        "optimizer-cpu-offload": offloaded,
        "exp-avg-dtype": "fp8" if in_8_bits else None,
        "exp-avg-sq-dtype": "fp8" if in_8_bits else None,
    }
    # Unless it is told, it adds up gradients in fp32 beside bf16 weights, and in fp16 beside fp16 ones.
    if recipe.precision == "fp16":
        flags["accumulate-allreduce-grads-in-fp32"] = not narrow_gradients
    else:
        flags["grad-reduce-in-bf16"] = narrow_gradients
    if stage >= 2:
        flags |= {
            "use-megatron-fsdp": True,
            "data-parallel-sharding-strategy": "optim_grads" if stage == 2 else "optim_grads_params",
            "megatron-fsdp-main-grads-dtype": "auto" if narrow_gradients else "fp32",
            "init-model-with-meta-device": stage == 3,
            "ckpt-format": "fsdp_dtensor",
        }
    return flags


def _recompute_flags(priced: PricedRun) -> Flags:
    """Megatron recomputes either whole blocks, counted in each chunk, or cheap modules, and never both."""
    workload, layout = priced.workload, priced.layout
    largest_chunk = max(chunk_sizes(workload, layout["pp"], layout["vpp"]))
    blocks = priced.recomputed(largest_chunk)
    if layout["recompute"] == "full" or blocks == largest_chunk:
        return {"recompute-granularity": "full", "recompute-method": "uniform", "recompute-num-layers": 1}
    if blocks:
        return {"recompute-granularity": "full", "recompute-method": "block", "recompute-num-layers": blocks}
    if layout["recompute"] == "none":
        return {}
    modules = {
        "layernorm": True,
        "mla_up_proj": any(isinstance(layer, LatentAttention) for layer in workload.model.block_layers),
        "moe_act": workload.model.experts,
        "core_attn": not workload.recipe.flash_attention,
    }
    return {"recompute-granularity": "selective", "recompute-modules": [name for name, used in modules.items() if used]}


def _pipeline_flags(priced: PricedRun) -> Flags:
    workload, pp, vpp = priced.workload, priced.layout["pp"], priced.layout["vpp"]
    chunks, group = chunk_sizes(workload, pp, vpp), int(scalar(interleaving_group(workload, priced.chosen)))
    flags: Flags = {}
    if symbols := hybrid_symbols(workload.model):
        edges = pairwise([0, *accumulate(chunks)])
        flags["hybrid-layer-pattern"] = "|".join(symbols[start:end] for start, end in edges)
    elif len(set(chunks)) > 1:
        # E is the embedding, t a block and L the loss.
        flags["pipeline-model-parallel-layout"] = "E" + "|".join("t" * blocks for blocks in chunks) + "L"
    elif vpp > 1:
        flags["num-layers-per-virtual-pipeline-stage"] = chunks[0]
    if vpp > 1 and group != pp:
        flags["microbatch-group-size-per-virtual-pipeline-stage"] = group
    return flags


def chunk_sizes(workload: Workload, pp: int, vpp: int) -> list[int]:
    """The blocks in every chunk, in the model's order.

    The fuller middle stages come last, where fewer micro-batches are in flight. The chunks that hold the embedding and
    the head are their stages' smallest.
    """
    first, _, last = (int(count[0]) for count in blocks_per_stage(workload, np.array([float(pp)])))
    between = _shares(len(workload.model.blocks) - first - last, pp - 2)
    stages = [_shares(blocks, vpp) for blocks in ([first, *between, last] if pp > 1 else [last])]
    stages[-1].reverse()
    return [stage[turn] for turn in range(vpp) for stage in stages]


def _shares(total: int, parts: int) -> list[int]:
    """As equal as can be, smallest first."""
    return [(total + part) // parts for part in range(parts)]
