"""Builds a model's blocks from a config and its family's traits."""

from dataclasses import replace
from typing import Any

from costmodel.core.errors import SpecError
from costmodel.models.attention import GroupedAttention, Indexer, LatentAttention, SparseAttention
from costmodel.models.experts import Experts
from costmodel.models.hf.family import BlockKind, Family
from costmodel.models.hf.reader import ConfigReader
from costmodel.models.layers import Layer, Linear, Mlp, Norm
from costmodel.models.model import Block


def norm_of(config: ConfigReader, family: Family) -> Norm:
    return Norm(config.number("hidden_size"), family.norm_bias, config.flag(family.learned_norms))


def blocks_of(config: ConfigReader, family: Family) -> tuple[Block, ...]:
    kinds = family.kinds(config)
    if set(kinds) <= {"mlp", "experts"}:
        key = "layer_types" if config.raw("layer_types") else "hybrid_override_pattern"
        raise SpecError.at(config.spelling(key), "Give at least one attention or recurrent layer.")
    return tuple(_block(config, family, index, kind) for index, kind in enumerate(kinds))


def _block(config: ConfigReader, family: Family, index: int, kind: BlockKind) -> Block:
    norm = norm_of(config, family)
    if kind in ("mlp", "experts"):
        return norm, _experts(config, family) if kind == "experts" else _mlp(config, family)
    mixer = _mixer(config, family, index, kind)
    if not family.paired:
        return norm, *mixer
    sparse = family.has_experts(config, index) and config.optional("num_experts", least=0)
    feed_forward = _experts(config, family) if sparse else _mlp(config, family)
    norms = family.norms(config)
    second, others = (norm,) * (norms > 1), (replace(norm, adds_residual=False),) * (norms - 2)
    return norm, *mixer, *second, feed_forward, *others


def _mixer(config: ConfigReader, family: Family, index: int, kind: BlockKind) -> tuple[Layer, ...]:
    if kind == "recurrent" and family.recurrent:
        return (family.recurrent(config),)
    if family.latent:
        return _latent_attention(config, family, index)
    return (_grouped_attention(config, family, kind),)


def _grouped_attention(config: ConfigReader, family: Family, kind: BlockKind) -> GroupedAttention:
    hidden, heads = config.number("hidden_size"), config.number("num_attention_heads")
    if heads > hidden:
        raise SpecError.at(config.spelling("num_attention_heads"), f"Give at most the hidden size, {hidden:,}.")
    window = None
    if kind != "full" and config.flag(family.window_switch):
        window = config.optional("attention_chunk_size" if kind == "chunk" else "sliding_window")
    return GroupedAttention(
        hidden=hidden,
        heads=heads,
        window=window,
        chunked=kind == "chunk",
        kv_heads=family.kv_heads(config) or heads,
        head_dim=config.optional("head_dim") or hidden // heads,
        qkv_bias=config.flag(family.qkv_bias),
        output_bias=config.flag(family.output_bias),
        qk_norm=family.qk_norm if config.flag(family.qk_norm_switch) else "none",
        qk_norm_bias=family.qk_norm_bias,
        sinks=family.sinks,
        output_gate=family.output_gate,
    )


def _latent_attention(config: ConfigReader, family: Family, index: int) -> tuple[Layer, ...]:
    shape: dict[str, Any] = {
        "hidden": config.number("hidden_size"),
        "heads": config.number("num_attention_heads"),
        "query_rank": config.optional("q_lora_rank"),
        "kv_rank": config.number("kv_lora_rank"),
        "nope_dim": config.number("qk_nope_head_dim"),
        "rope_dim": config.number("qk_rope_head_dim"),
        "value_dim": config.number("v_head_dim"),
        "bias": config.flag(family.qkv_bias),
    }
    if family.has_indexer is None:
        return (LatentAttention(**shape),)
    attention = SparseAttention(**shape, top_k=config.number("index_topk"))
    indexer = Indexer(
        hidden=attention.hidden,
        query_rank=config.number("q_lora_rank"),
        heads=config.number("index_n_heads"),
        head_dim=config.number("index_head_dim"),
    )
    return (indexer, attention) if family.has_indexer(config, index) else (attention,)


def _mlp(config: ConfigReader, family: Family) -> Mlp:
    hidden, implied = config.number("hidden_size"), family.defaults["intermediate_size"] is None
    width = config.optional("intermediate_size") if implied else config.number("intermediate_size")
    return Mlp(hidden, width or 4 * hidden, family.gated, config.flag(family.mlp_bias))


def _experts(config: ConfigReader, family: Family) -> Experts:
    hidden, count, bias = config.number("hidden_size"), config.number("num_experts"), config.flag(family.mlp_bias)
    latent = config.optional(family.expert_latent) if family.expert_latent else None
    shared_width, groups = family.shared_width(config), config.optional("n_group") or 1
    return Experts(
        expert=Mlp(latent or hidden, config.number(family.expert_width), family.gated, family.expert_bias),
        count=count,
        per_token=config.number("num_experts_per_tok", most=count),
        shared=Mlp(hidden, shared_width, family.gated, bias) if shared_width else None,
        shared_gate=family.shared_gate,
        router_bias=family.router_bias,
        router_scales=family.router_scales,
        latent_projection=Linear("expert latent", hidden, latent, bias) if latent else None,
        groups=groups,
        groups_per_token=min(config.optional("topk_group") or groups, groups),
    )
