"""Builds a model from a Hugging Face `config.json`."""

from collections.abc import Mapping
from typing import Any

from costmodel.architecture.attention import AttentionLayer, GroupedAttention, LatentAttention
from costmodel.architecture.config_reader import MAX_LAYERS, ConfigReader
from costmodel.architecture.experts import Experts
from costmodel.architecture.families import FAMILIES, Family
from costmodel.architecture.layers import Embedding, Head, Layer, Mlp, Norm
from costmodel.architecture.model import Model
from costmodel.architecture.quantization import published_precisions
from costmodel.errors import SpecError, quoted

BY_HAND = "give its shape by hand, as in model: {shape: {layers: 32, hidden: 4096, heads: 32}}"


def model_from_config(document: Mapping[str, Any]) -> Model:
    """Raises `SpecError`, with the config's own keys as fields."""
    family = _family(document.get("model_type"))
    config = ConfigReader(document, family.defaults, family.names)
    hidden, vocab = config.number("hidden_size"), config.number("vocab_size")
    norm = Norm(hidden, family.norm_bias)
    blocks = tuple(
        (norm, _attention(config, family, window), norm, _feed_forward(config, family, index))
        for index, window in enumerate(_windows(config, family))
    )
    positions = config.number("max_position_embeddings") if family.learned_positions else 0
    embedding = Embedding(hidden, vocab, positions)
    filled = ", ".join(f"{key} {value:,}" for key, value in config.defaulted.items())
    return Model(
        inlet=(embedding, norm) if family.embedding_norm else (embedding,),
        blocks=blocks,
        outlet=(norm, Head(hidden, vocab)),
        tied=config.flag("tie_word_embeddings"),
        max_positions=config.optional("max_position_embeddings"),
        quantization=published_precisions(document.get("quantization_config")),
        assumptions=(f"Keys that the config leaves out take the family's defaults: {filled}.",) if filled else (),
    )


def _family(model_type: object) -> Family:
    if model_type is None:
        raise SpecError.at("model_type", f"The config has no model_type. Send the whole config.json, or {BY_HAND}.")
    if not isinstance(model_type, str) or model_type not in FAMILIES:
        known = ", ".join(sorted(FAMILIES))
        raise SpecError.at(
            "model_type", f"Cannot count a {quoted(model_type)} model. Use one of {known}, or {BY_HAND}."
        )
    return FAMILIES[model_type]


def _windows(config: ConfigReader, family: Family) -> list[int | None]:
    layers = config.number("num_hidden_layers", most=MAX_LAYERS)
    kinds = config.items("layer_types")
    if kinds and len(kinds) != layers:
        raise SpecError.at("layer_types", f"Give one entry for each of the {layers} layers, not {len(kinds)}.")
    if not config.flag(family.window_switch):
        return [None] * layers
    windowed = [kind == "sliding_attention" for kind in kinds] or [family.windowed(config, i) for i in range(layers)]
    return [config.optional("sliding_window") if has_window else None for has_window in windowed]


def _attention(config: ConfigReader, family: Family, window: int | None) -> AttentionLayer:
    hidden, heads = config.number("hidden_size"), config.number("num_attention_heads")
    if family.latent:
        return LatentAttention(
            hidden=hidden,
            heads=heads,
            query_rank=config.optional("q_lora_rank"),
            kv_rank=config.number("kv_lora_rank"),
            nope_dim=config.number("qk_nope_head_dim"),
            rope_dim=config.number("qk_rope_head_dim"),
            value_dim=config.number("v_head_dim"),
            bias=config.flag(family.qkv_bias),
        )
    kv_heads = config.optional("num_key_value_heads") or heads
    if heads > hidden:
        raise SpecError.at(config.spelling("num_attention_heads"), f"Give at most the hidden size, {hidden:,}.")
    return GroupedAttention(
        hidden=hidden,
        heads=heads,
        window=window,
        kv_heads=kv_heads,
        head_dim=config.optional("head_dim") or hidden // heads,
        qkv_bias=config.flag(family.qkv_bias),
        output_bias=config.flag(family.output_bias),
        qk_norm=family.qk_norm,
        sinks=family.sinks,
    )


def _feed_forward(config: ConfigReader, family: Family, index: int) -> Layer:
    hidden, bias = config.number("hidden_size"), config.flag(family.mlp_bias)
    count = config.optional("num_experts", least=0) if family.has_experts(config, index) else None
    if not count:
        implied = family.defaults["intermediate_size"] is None
        width = config.optional("intermediate_size") if implied else config.number("intermediate_size")
        return Mlp(hidden, width or 4 * hidden, family.gated, bias)
    shared_width = family.shared_width(config)
    return Experts(
        expert=Mlp(hidden, config.number(family.expert_width), family.gated, family.expert_bias),
        count=count,
        per_token=config.number("num_experts_per_tok", most=count),
        shared=Mlp(hidden, shared_width, family.gated, bias) if shared_width else None,
        shared_gate=family.shared_gate,
        router_bias=family.expert_bias,
    )
