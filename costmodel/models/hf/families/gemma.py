"""Gemma. From the second on, it has a norm after each sublayer as well as before it, and a window on most layers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from costmodel.core.errors import SpecError
from costmodel.models.attention import GroupedAttention
from costmodel.models.experts import Experts
from costmodel.models.hf.family import (
    ATTENTION_BIAS,
    BlockKind,
    Family,
    all_but_every,
    even_layers,
    sizes,
    windowed,
)
from costmodel.models.hf.reader import ConfigReader
from costmodel.models.layers import Embedding, Layer, Mlp, Norm, Projection
from costmodel.models.model import Model


def _gemma4_kinds(config: ConfigReader) -> list[BlockKind]:
    """The last layer is full whatever the config says."""
    return [*windowed(lambda config, index: index % 6 != 5)(config)[:-1], "full"]


def _own_heads(config: ConfigReader, index: int, *, is_full: bool) -> tuple[int | None, int | None]:
    """A layer's head_dim and KV heads, where it has its own. Configs saved by transformers list them by layer."""
    if not config.has("per_layer_config"):
        if not is_full:
            return None, None
        kv_heads = config.optional("num_global_key_value_heads") if config.flag("attention_k_eq_v") else None
        return config.number("global_head_dim"), kv_heads
    listed = config.raw("per_layer_config") or {}
    if not (isinstance(listed, Mapping) and all(map(_sets_only_heads, listed.values()))):
        raise SpecError.at("per_layer_config", "Give each layer's number its own head_dim and num_key_value_heads.")
    by_layer = {str(number).zfill(4): settings for number, settings in listed.items()}  # saved as "5" or "05"
    own = ConfigReader(by_layer.get(f"{index:04}", {}), defaults={}, names={})
    try:
        return own.optional("head_dim"), own.optional("num_key_value_heads")
    except SpecError as error:
        raise error.under(f"per_layer_config.{index}") from None


def _sets_only_heads(settings: Any) -> bool:
    return isinstance(settings, Mapping) and set(settings) <= {"head_dim", "num_key_value_heads"}


def _gemma4_layer(config: ConfigReader, layer: Layer, index: int, *, is_full: bool) -> Layer:
    """The last `num_kv_shared_layers` read an earlier layer's cache, and may have an MLP twice as wide."""
    shares_cache = index >= config.layers - config.number("num_kv_shared_layers", least=0, most=config.layers - 1)
    if isinstance(layer, GroupedAttention):
        head_dim, kv_heads = _own_heads(config, index, is_full=is_full)
        return replace(
            layer,
            head_dim=head_dim or layer.head_dim,
            kv_heads=kv_heads or layer.kv_heads,
            kv_projections=0 if shares_cache else 1 if is_full and config.flag("attention_k_eq_v") else 2,
        )
    if isinstance(layer, Experts) and layer.shared:
        return replace(layer, shared=_widened(config, layer.shared)) if shares_cache else layer
    return _widened(config, layer) if isinstance(layer, Mlp) and shares_cache else layer


def _widened(config: ConfigReader, mlp: Mlp) -> Mlp:
    return replace(mlp, width=mlp.width * (1 + config.flag("use_double_wide_mlp")))


def _with_inputs_for_each_layer(config: ConfigReader, model: Model) -> Model:
    """The small models look up a short vector for every layer too, which each block gates into the residual."""
    hidden, width = model.hidden, config.optional("hidden_size_per_layer_input", least=0)
    if not width:
        return model
    table = Embedding(config.layers * width, config.number("vocab_size_per_layer_input"))
    gate = (Projection(hidden, width), Projection(width, hidden), Norm(hidden))
    return replace(
        model,
        embedding=(*model.embedding, table, Projection(hidden, table.hidden), Norm(width)),
        blocks=tuple((*block, *gate) for block in model.blocks),
    )


def _adjust_gemma4(config: ConfigReader, model: Model) -> Model:
    blocks = tuple(
        tuple(_gemma4_layer(config, layer, index, is_full=kind == "full") for layer in block)
        for index, (block, kind) in enumerate(zip(model.blocks, _gemma4_kinds(config), strict=True))
    )
    return _with_inputs_for_each_layer(config, replace(model, blocks=blocks))


# fmt: off
_HEADS = {"num_key_value_heads": 4, "head_dim": 256, "tie_word_embeddings": True}
_GEMMA2 = Family(
    sizes(26, 2304, 8, 9216, 256000, 8192, **_HEADS, sliding_window=4096), **ATTENTION_BIAS,
    norms=lambda config: 4, kinds=windowed(even_layers), not_a_decoder={"use_bidirectional_attention": True},
)

GEMMA = {
    "gemma": Family(
        sizes(28, 3072, 16, 24576, 256000, 8192, **_HEADS | {"num_key_value_heads": 16}), **ATTENTION_BIAS,
        not_a_decoder=_GEMMA2.not_a_decoder,
    ),
    "gemma2": _GEMMA2,
    "gemma3_text": replace(
        _GEMMA2, qk_norm="per_head", kinds=windowed(all_but_every("sliding_window_pattern")),
        defaults=sizes(26, 2304, 8, 9216, 262208, 131072, **_HEADS, sliding_window=4096, sliding_window_pattern=6),
    ),
    "gemma4_text": Family(
        sizes(30, 2304, 8, 9216, 262144, 131072, **_HEADS, sliding_window=512, global_head_dim=512,
              vocab_size_per_layer_input=262144, hidden_size_per_layer_input=256, num_kv_shared_layers=0),
        names={"num_experts_per_tok": ("top_k_experts",)}, not_a_decoder={"use_bidirectional_attention": "all"},
        **ATTENTION_BIAS, qk_norm="per_head", kinds=_gemma4_kinds, adjust=_adjust_gemma4,
        norms=lambda config: 7 if config.flag("enable_moe_block") else 4,
        has_experts=lambda config, index: config.flag("enable_moe_block") and config.number("num_experts") > 0,
        shared_width=lambda config: config.number("intermediate_size"), router_scales=True,
    ),
}
# fmt: on
