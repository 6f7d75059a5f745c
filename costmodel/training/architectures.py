"""Which models Megatron-LM can be given by its flags, and which need its hybrid script."""

from typing import TypeVar

from costmodel.models.attention import GroupedAttention
from costmodel.models.experts import Experts
from costmodel.models.layers import Layer, Mlp, Norm
from costmodel.models.model import Model
from costmodel.models.recurrent import Mamba1, Mamba2

_SYMBOLS: dict[type[Layer], str] = {Mamba2: "M", GroupedAttention: "*", Mlp: "-", Experts: "E"}

Kind = TypeVar("Kind", bound=Layer)


def layers_of(model: Model, kind: type[Kind]) -> list[Kind]:
    return [layer for layer in model.block_layers if isinstance(layer, kind)]


def mlps_of(model: Model) -> list[Mlp]:
    return layers_of(model, Mlp) + [experts.expert for experts in layers_of(model, Experts)]


def hybrid_symbols(model: Model) -> str:
    """A letter for each block, where blocks are single layers and so need the hybrid script. Otherwise empty."""
    if any(len(block) != 2 or type(block[1]) not in _SYMBOLS for block in model.distinct_blocks):
        return ""
    return "".join(_SYMBOLS[type(block[1])] for block in model.blocks)


def megatron_lacks(model: Model, seq_len: int, model_type: str | None) -> dict[str, object]:
    """Each thing that its flags cannot describe, and whether this model has it."""
    grouped, norms = layers_of(model, GroupedAttention), 1 if hybrid_symbols(model) else 2
    biases = {mlp.bias for mlp in mlps_of(model)} | {layer.output_bias for layer in grouped}
    return {
        "flags for this model's norms": len(model.embedding) > 1
        or any(sum(isinstance(layer, Norm) for layer in block) != norms for block in model.distinct_blocks)
        or any(layer.qk_norm == "whole" for layer in grouped)
        or not all(norm.learned for norm in layers_of(model, Norm)),
        "flags for this model's biases": len(biases) > 1 or model.lm_head[-1].bias,
        "attention beside the MLP": model_type in ("falcon", "gpt_neox", "gptj"),
        "flags for Gemma's scaled embedding and norms": model_type == "gemma",
        "block that holds both Mamba-2 and an MLP": layers_of(model, Mamba2) and not hybrid_symbols(model),
        "ALiBi": model_type in ("bloom", "mpt"),
        "Mamba-1 layers": layers_of(model, Mamba1),
        "chunked attention": any(layer.chunked and (layer.window or seq_len) < seq_len for layer in grouped),
        "attention whose heads differ between layers": len({(a.kv_heads, a.head_dim) for a in grouped}) > 1,
        "MLPs whose width differs between layers": len(layers_of(model, Mlp)) > 1,
    }
