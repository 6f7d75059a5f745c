"""Mixtures of experts in which every block has attention."""

from dataclasses import replace
from typing import Any

from costmodel.models.hf.families.dense import ERNIE_BIAS, QWEN_WINDOW
from costmodel.models.hf.family import (
    ATTENTION_BIAS,
    ATTENTION_KINDS,
    Family,
    even_layers,
    every_layer,
    has_rope,
    layers_of,
    no_layer,
    sizes,
    windowed,
)
from costmodel.models.hf.reader import MAX_LAYERS, ConfigReader


def _qwen_expert_layer(config: ConfigReader, index: int) -> bool:
    return (index + 1) % config.number("decoder_sparse_step") == 0 and index not in config.items("mlp_only_layers")


def _after_the_dense_layers(config: ConfigReader, index: int) -> bool:
    return index >= config.number("first_k_dense_replace", least=0)


def _listed_expert_layer(config: ConfigReader, index: int) -> bool:
    listed = config.for_each_layer("mlp_layer_types", {"dense": False, "sparse": True})
    return listed[index] if listed else _after_the_dense_layers(config, index)


def _llama4_expert_layer(config: ConfigReader, index: int) -> bool:
    if config.raw("moe_layers") is not None:
        return index in config.items("moe_layers")
    return (index + 1) % config.number("interleave_moe_layer_step") == 0


def _ernie_expert_layer(config: ConfigReader, index: int) -> bool:
    """An end of -1 is the last layer."""
    first, last = config.number("moe_layer_start_index", least=0), config.number("moe_layer_end_index", least=-1)
    return (
        first <= index <= (MAX_LAYERS if last == -1 else last)
        and (index + 1) % config.number("moe_layer_interval") == 0
    )


def _shared_experts_width(config: ConfigReader) -> int:
    return (config.optional("n_shared_experts", least=0) or 0) * config.number("moe_intermediate_size")


def _glm_has_indexer(config: ConfigReader, index: int) -> bool:
    if listed := config.for_each_layer("indexer_types", {"full": True, "F": True, "shared": False, "S": False}):
        return listed[index]
    every = config.optional("index_topk_freq", least=0) or 1
    return every == 1 or max(index + 1 - config.number("index_skip_topk_offset", least=0), 0) % every == 0


# fmt: off
QWEN_EXPERTS: Any = {
    "has_experts": _qwen_expert_layer, "shared_gate": True,
    "shared_width": lambda config: config.number("shared_expert_intermediate_size", least=0),
}
ROUTED_NAMES = {"num_experts": ("n_routed_experts", "num_local_experts")}
_LOCAL_NAMES = {"num_experts": ("num_local_experts", "num_experts")}
_WIDE_EXPERTS: Any = {"names": _LOCAL_NAMES, "has_experts": every_layer, "expert_width": "intermediate_size"}
_LATENT = {"q_lora_rank": 1536, "kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128}

_DEEPSEEK_V3 = Family(
    sizes(61, 7168, 128, 18432, 129280, 4096, **_LATENT, num_experts=256, num_experts_per_tok=8,
          moe_intermediate_size=2048, n_shared_experts=1, first_k_dense_replace=3, n_group=8, topk_group=4),
    names=ROUTED_NAMES, ignored_keys={"moe_layer_freq": 1}, latent=True, **ATTENTION_BIAS,
    has_experts=_after_the_dense_layers, shared_width=_shared_experts_width,
)
_DEEPSEEK_V32 = replace(
    _DEEPSEEK_V3, names={"num_experts": ("n_routed_experts", "num_experts", "num_local_experts")},
    defaults={**_DEEPSEEK_V3.defaults, "max_position_embeddings": 163840, "index_topk": 2048, "index_head_dim": 128,
              "index_n_heads": 64},
    kinds=layers_of("full", no_layer, dict.fromkeys(("indexed_attention", "deepseek_sparse_attention",
                                                     "full_attention"), "full")),
    has_indexer=every_layer, has_experts=_listed_expert_layer,
)
_QWEN3_VL_MOE = Family(
    sizes(24, 2048, 16, 5632, 151936, 128000, num_key_value_heads=16, num_experts=60, num_experts_per_tok=4,
          moe_intermediate_size=1408, decoder_sparse_step=1),
    names=_LOCAL_NAMES, has_experts=_qwen_expert_layer, **ATTENTION_BIAS, qk_norm="per_head",
)
_GLM4_MOE = Family(
    sizes(46, 4096, 96, 10944, 151552, 131072, num_key_value_heads=8, num_experts=128, num_experts_per_tok=8,
          moe_intermediate_size=1408, n_shared_experts=1, first_k_dense_replace=1),
    names=ROUTED_NAMES, qkv_bias="attention_bias", qk_norm="per_head", qk_norm_switch="use_qk_norm",
    has_experts=_after_the_dense_layers, shared_width=_shared_experts_width,
)
GRANITE_MOE = Family(
    sizes(32, 4096, 32, 11008, 32000, 2048, num_experts=8, num_experts_per_tok=2), **_WIDE_EXPERTS, **ATTENTION_BIAS,
)

MIXTURES = {
    "mixtral": Family(
        sizes(32, 4096, 32, 14336, 32000, 131072, num_key_value_heads=8, num_experts=8, num_experts_per_tok=2),
        **_WIDE_EXPERTS, kinds=windowed(every_layer),
    ),
    "gpt_oss": Family(
        sizes(36, 2880, 64, 2880, 201088, 131072, num_key_value_heads=8, head_dim=64, sliding_window=128,
              attention_bias=True, num_experts=128, num_experts_per_tok=4),
        **_WIDE_EXPERTS, **ATTENTION_BIAS, sinks=True, kinds=windowed(even_layers), expert_bias=True,
        router_bias=True,
    ),
    "minimax_m2": Family(
        sizes(62, 3072, 48, 1536, 200064, 196608, num_key_value_heads=8, head_dim=128,
              num_experts=256, num_experts_per_tok=8),
        **_WIDE_EXPERTS, qk_norm="whole",
    ),
    "qwen2_moe": Family(
        sizes(24, 2048, 16, 5632, 151936, 32768, num_key_value_heads=16, **QWEN_WINDOW, qkv_bias=True,
              num_experts=60, num_experts_per_tok=4, moe_intermediate_size=1408, decoder_sparse_step=1,
              shared_expert_intermediate_size=5632),
        **QWEN_EXPERTS, qkv_bias="qkv_bias", window_switch="use_sliding_window",
        kinds=windowed(lambda config, index: index % 2 == 0 and index < config.number("max_window_layers", least=0)),
    ),
    "qwen3_moe": Family(
        sizes(24, 2048, 32, 6144, 151936, 32768, num_key_value_heads=4, sliding_window=4096,
              num_experts=128, num_experts_per_tok=8, moe_intermediate_size=768, decoder_sparse_step=1),
        names=_LOCAL_NAMES, has_experts=_qwen_expert_layer, **ATTENTION_BIAS, qk_norm="per_head",
        window_switch="use_sliding_window", kinds=windowed(every_layer),
    ),
    "qwen3_vl_moe_text": _QWEN3_VL_MOE,
    "qwen3_omni_moe_text": replace(
        _QWEN3_VL_MOE, names={},
        defaults=sizes(28, 2048, 28, 18944, 3584, 32768, num_key_value_heads=4, num_experts=128, num_experts_per_tok=8,
                       moe_intermediate_size=768, decoder_sparse_step=1),
    ),
    "olmoe": Family(
        sizes(16, 2048, 16, 2048, 50304, 4096, num_experts=64, num_experts_per_tok=8),
        **_WIDE_EXPERTS | {"names": {"num_experts": ("num_experts", "num_local_experts")}}, **ATTENTION_BIAS,
        qk_norm="whole",
    ),
    "phimoe": Family(
        sizes(32, 4096, 32, 6400, 32064, 131072, num_key_value_heads=8, num_experts=16, num_experts_per_tok=2),
        **_WIDE_EXPERTS, **ATTENTION_BIAS, norm_bias=True, head_bias="lm_head_bias", kinds=windowed(every_layer),
    ),
    "granitemoe": GRANITE_MOE,
    "granitemoeshared": replace(
        GRANITE_MOE, shared_width=lambda config: config.optional("shared_intermediate_size", least=0) or 0,
    ),
    # Unlike DeepSeek's, its routing bias is a parameter in transformers.
    "ernie4_5_moe": Family(
        sizes(28, 2560, 20, 12288, 103424, 131072, num_key_value_heads=4, tie_word_embeddings=True, num_experts=64,
              num_experts_per_tok=6, moe_intermediate_size=1536, n_shared_experts=2, moe_layer_start_index=1,
              moe_layer_end_index=-1, moe_layer_interval=1),
        names={"num_experts": ("moe_num_experts", "num_experts"), "n_shared_experts": ("moe_num_shared_experts",),
               "num_experts_per_tok": ("moe_k", "num_experts_per_tok")},
        **ERNIE_BIAS, has_experts=_ernie_expert_layer, shared_width=_shared_experts_width, router_bias=True,
        head_bias="use_bias",
    ),
    "llama4_text": Family(
        sizes(48, 5120, 40, 16384, 202048, 131072, num_key_value_heads=8, head_dim=128, num_experts=16,
              num_experts_per_tok=1, moe_intermediate_size=8192, interleave_moe_layer_step=1,
              no_rope_layer_interval=4, attention_chunk_size=8192),
        names={"num_experts": ("num_local_experts",), "intermediate_size": ("intermediate_size_mlp",),
               "moe_intermediate_size": ("intermediate_size",)},
        **ATTENTION_BIAS, kinds=layers_of("chunk", has_rope, ATTENTION_KINDS | {"chunked_attention": "chunk"}),
        has_experts=_llama4_expert_layer, shared_width=lambda config: config.number("moe_intermediate_size"),
    ),
    "glm4_moe": _GLM4_MOE,
    "glm4v_moe_text": replace(
        _GLM4_MOE, qk_norm="none",
        defaults={**_GLM4_MOE.defaults, "vocab_size": 151424, "max_position_embeddings": 65536, "attention_bias": True},
    ),
    "glm4_moe_lite": replace(
        _DEEPSEEK_V3, has_experts=_listed_expert_layer, names=ROUTED_NAMES | {"first_k_dense_replace": ("",)},
        ignored_keys={"first_k_dense_replace": 1},
        defaults=sizes(47, 2048, 20, 10240, 154880, 202752, q_lora_rank=768, kv_lora_rank=512, qk_nope_head_dim=192,
                       qk_rope_head_dim=64, v_head_dim=256, num_experts=64, num_experts_per_tok=4,
                       moe_intermediate_size=1536, n_shared_experts=1, first_k_dense_replace=1),
    ),
    "mistral4": replace(
        _DEEPSEEK_V3,
        defaults=sizes(36, 4096, 32, 12288, 131072, 1048576, q_lora_rank=1024, kv_lora_rank=256, qk_nope_head_dim=64,
                       qk_rope_head_dim=64, v_head_dim=128, num_experts=128, num_experts_per_tok=4,
                       moe_intermediate_size=2048, n_shared_experts=1, first_k_dense_replace=0),
    ),
    "deepseek_v2": replace(
        _DEEPSEEK_V3, names={"num_experts": ("n_routed_experts", "num_experts")}, mlp_bias="mlp_bias",
        defaults=sizes(32, 4096, 32, 11008, 102400, 2048, **_LATENT, num_experts=64, moe_intermediate_size=1407,
                       n_shared_experts=2, first_k_dense_replace=0),
    ),
    "deepseek_v3": _DEEPSEEK_V3,
    "kimi_k2": _DEEPSEEK_V3,
    "deepseek_v32": _DEEPSEEK_V32,
    "glm_moe_dsa": replace(
        _DEEPSEEK_V32, has_indexer=_glm_has_indexer,
        names={**_DEEPSEEK_V32.names, "indexer_types": ("index_topk_pattern", "indexer_types")},
        defaults={**_DEEPSEEK_V32.defaults, **sizes(78, 6144, 64, 12288, 154880, 202752, q_lora_rank=2048,
                  qk_nope_head_dim=192, v_head_dim=256, index_n_heads=32, index_skip_topk_offset=2)},
    ),
}
# fmt: on
