"""A model's layers as Megatron-LM's architecture flags."""

from itertools import groupby

from costmodel.core.shell import Flags
from costmodel.models.attention import AttentionLayer, GroupedAttention, Indexer, LatentAttention, SparseAttention
from costmodel.models.layers import Mlp, Norm
from costmodel.models.model import Block, Model
from costmodel.models.recurrent import GatedDelta, Mamba2
from costmodel.training.architectures import hybrid_symbols, layers_of, megatron_lacks, mlps_of
from costmodel.training.launch.command import refuse

WIDTH_STEP = 128
"""A typical model's MLP has a fractional width. It is rounded down to this, which tensor parallelism divides."""

_ACTIVATIONS = {"nemotron": "squared-relu", "nemotron_h": "squared-relu", "gpt_oss": "quick-geglu"}


def model_flags(model: Model, seq_len: int, model_type: str | None) -> Flags:
    refuse("Megatron-LM", megatron_lacks(model, seq_len, model_type))
    is_hybrid, positions, mlps = bool(hybrid_symbols(model)), model.embedding[0].positions, mlps_of(model)
    activation = _ACTIVATIONS.get(model_type or "", "swiglu" if any(mlp.gated for mlp in mlps) else None)
    dense = layers_of(model, Mlp)
    return {
        "num-layers": len(model.blocks),
        "hidden-size": model.hidden,
        "ffn-hidden-size": _width((dense or mlps)[0]) if mlps else None,
        **_attention_flags(model, seq_len),
        **_expert_flags(model, is_hybrid=is_hybrid),
        **_recurrent_flags(model),
        **({activation: True} if activation else {}),
        "normalization": "LayerNorm" if layers_of(model, Norm)[0].bias else "RMSNorm",
        "disable-bias-linear": not any(mlp.bias for mlp in mlps),
        "position-embedding-type": "none" if is_hybrid else "learned_absolute" if positions else "rope",
        "max-position-embeddings": max(positions or model.max_positions or 0, seq_len),
        "vocab-size": model.vocab,
        "untie-embeddings-and-output-weights": not model.tied,
        "attention-dropout": 0,
        "hidden-dropout": 0,
        "spec": ["megatron.core.models.hybrid.hybrid_layer_specs", "hybrid_stack_spec"] if is_hybrid else None,
    }


def _attention_flags(model: Model, seq_len: int) -> Flags:
    flags: Flags = {"num-attention-heads": model.heads}
    for layer in layers_of(model, GroupedAttention)[:1]:
        is_grouped = layer.kv_heads < layer.heads
        flags |= {
            "group-query-attention": is_grouped,
            "num-query-groups": layer.kv_heads if is_grouped else None,
            "kv-channels": layer.head_dim,
            "add-qkv-bias": layer.qkv_bias,
            "qk-layernorm": layer.qk_norm == "per_head",
            "attention-output-gate": layer.output_gate,
            "softmax-type": "learnable" if layer.sinks else None,
        }
    for latent in layers_of(model, LatentAttention)[:1]:
        flags |= {
            "multi-latent-attention": True,
            "q-lora-rank": latent.query_rank,
            "kv-lora-rank": latent.kv_rank,
            "qk-head-dim": latent.nope_dim,
            "qk-pos-emb-head-dim": latent.rope_dim,
            "v-head-dim": latent.value_dim,
            "qk-layernorm": True,
        }
    for sparse, indexer in zip(layers_of(model, SparseAttention), layers_of(model, Indexer), strict=False):
        flags |= {
            "experimental-attention-variant": "dsa",
            "dsa-indexer-n-heads": indexer.heads,
            "dsa-indexer-head-dim": indexer.head_dim,
            "dsa-indexer-topk": sparse.top_k,
            "no-rope-fusion": True,
        }
    windows = [_window(block, seq_len) for block in model.blocks]
    if any(windows):
        # It counts the tokens before and after a query, without the query itself.
        flags["window-size"] = f"{max(windows) - 1},0"
        flags["window-attn-skip-freq"] = _pattern([window > 0 for window in windows])
    return flags


def _window(block: Block, seq_len: int) -> int:
    """Zero where the block sees the whole sequence."""
    windows = (layer.window or seq_len for layer in block if isinstance(layer, AttentionLayer))
    return next((window for window in windows if window < seq_len), 0)


def _expert_flags(model: Model, *, is_hybrid: bool) -> Flags:
    if (experts := model.experts) is None:
        return {}
    return {
        "num-experts": experts.count,
        "moe-router-topk": experts.per_token,
        "moe-router-pre-softmax": experts.per_token == 1,
        "moe-ffn-hidden-size": _width(experts.expert),
        "moe-shared-expert-intermediate-size": _width(experts.shared) if experts.shared else None,
        "moe-shared-expert-gate": experts.shared_gate,
        "moe-latent-size": experts.expert.hidden if experts.latent_projection else None,
        "moe-layer-freq": None if is_hybrid else _pattern([experts in block for block in model.blocks]),
    }


def _recurrent_flags(model: Model) -> Flags:
    for mamba in layers_of(model, Mamba2):
        return {
            "mamba-num-heads": mamba.heads,
            "mamba-head-dim": mamba.head_dim,
            "mamba-num-groups": mamba.groups,
            "mamba-state-dim": mamba.key_dim,
        }
    for delta in layers_of(model, GatedDelta):
        return {
            "experimental-attention-variant": "gated_delta_net",
            "linear-attention-freq": _list_expression([delta in block for block in model.blocks]),
            "linear-num-key-heads": delta.groups,
            "linear-num-value-heads": delta.heads,
            "linear-key-head-dim": delta.key_dim,
            "linear-value-head-dim": delta.head_dim,
            "linear-conv-kernel-dim": delta.conv_kernel,
        }
    return {}


def _pattern(applies: list[bool]) -> str | None:
    """Nothing where it applies to every block, which is the default."""
    return None if all(applies) else _list_expression(applies)


def _list_expression(applies: list[bool]) -> str:
    """A 1 or a 0 for each block, as the Python expression that Megatron evaluates: `([0]*3+[1]*58)`."""
    count = len(applies)
    period = next(n for n in range(1, count + 1) if applies == applies[:n] * (count // n))
    runs = "+".join(f"[{value:d}]*{len(list(run))}" for value, run in groupby(applies[:period]))
    return f"({runs})" + (f"*{count // period}" if period < count else "")


def _width(mlp: Mlp) -> int:
    return int(mlp.width) if mlp.width % 1 == 0 else int(max(mlp.width // WIDTH_STEP, 1) * WIDTH_STEP)
