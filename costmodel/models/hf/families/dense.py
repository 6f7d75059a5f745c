"""Dense models: those with Llama's keys, then the older ones, which each spell the keys their own way."""

from dataclasses import replace
from typing import Any

from costmodel.models.hf.family import (
    ATTENTION_BIAS,
    Family,
    Trait,
    all_but_every,
    every_layer,
    has_rope,
    sizes,
    windowed,
)
from costmodel.models.hf.reader import ConfigReader
from costmodel.models.layers import Layer, Projection
from costmodel.models.model import Model

QWEN_WINDOW = {"sliding_window": 4096, "max_window_layers": 28}

# fmt: off
_LLAMA = Family(sizes(32, 4096, 32, 11008, 32000, 2048), **ATTENTION_BIAS, mlp_bias="mlp_bias")
_OLMO2 = Family(sizes(32, 4096, 32, 11008, 50304, 2048), **ATTENTION_BIAS, qk_norm="whole")
_QWEN2 = Family(
    sizes(32, 4096, 32, 22016, 151936, 32768, num_key_value_heads=32, **QWEN_WINDOW),
    qkv_bias=True, window_switch="use_sliding_window",
    kinds=windowed(lambda config, index: index >= config.number("max_window_layers", least=0)),
)
_QWEN2_VL = replace(
    _QWEN2, names={"head_dim": ("",)},
    defaults=sizes(80, 8192, 64, 29568, 152064, 32768, num_key_value_heads=8, sliding_window=4096,
                   max_window_layers=80),
)
_MISTRAL = Family(
    sizes(32, 4096, 32, 14336, 32000, 131072, num_key_value_heads=8, sliding_window=4096),
    kinds=windowed(every_layer),
)
# Attention and the MLP read the same norm's output.
_COHERE = Family(
    sizes(40, 8192, 64, 22528, 256000, 8192, tie_word_embeddings=True), **ATTENTION_BIAS, norms=lambda config: 1,
)
_GLM = Family(
    sizes(40, 4096, 32, 13696, 151552, 131072, num_key_value_heads=2, head_dim=128, attention_bias=True),
    qkv_bias="attention_bias",
)
ERNIE_BIAS: Any = {"qkv_bias": "use_bias", "output_bias": "use_bias", "mlp_bias": "use_bias"}

DENSE = {
    "llama": _LLAMA,
    "granite": _LLAMA,
    "mistral": _MISTRAL,
    "ministral": _MISTRAL,
    "ministral3": replace(
        _MISTRAL, defaults=sizes(34, 4096, 32, 14336, 131072, 262144, num_key_value_heads=8, head_dim=128),
    ),
    "phi": Family(
        sizes(24, 2048, 32, 8192, 51200, 2048), qkv_bias=True, output_bias=True, mlp_bias=True, head_bias=True,
        gated=False, norm_bias=True, norms=lambda config: 1,
        qk_norm="per_head", qk_norm_bias=True, qk_norm_switch="qk_layernorm",
    ),
    "phi3": Family(sizes(32, 3072, 32, 8192, 32064, 4096), kinds=windowed(every_layer)),
    "qwen2": _QWEN2,
    "qwen3": replace(_QWEN2, defaults={**_QWEN2.defaults, "head_dim": 128}, **ATTENTION_BIAS, qk_norm="per_head"),
    "qwen2_vl_text": _QWEN2_VL,
    "qwen2_5_vl_text": _QWEN2_VL,
    "qwen2_5_omni_text": replace(
        _QWEN2, defaults=sizes(28, 3584, 28, 18944, 152064, 32768, num_key_value_heads=4, sliding_window=32768,
                               max_window_layers=28),
    ),
    "qwen3_vl_text": Family(
        sizes(32, 4096, 32, 22016, 151936, 128000, num_key_value_heads=32, head_dim=128),
        **ATTENTION_BIAS, qk_norm="per_head",
    ),
    "cohere": replace(_COHERE, qk_norm="whole", qk_norm_switch="use_qk_norm"),
    "cohere2": replace(
        _COHERE, defaults={**_COHERE.defaults, "sliding_window": 4096, "sliding_window_pattern": 4},
        kinds=windowed(all_but_every("sliding_window_pattern")),
    ),
    "glm": _GLM,
    "glm4": replace(_GLM, norms=lambda config: 4),
    "glm4v_text": Family(
        sizes(40, 4096, 32, 13696, 151552, 32768, num_key_value_heads=2), names={"head_dim": ("",)},
        qkv_bias=True, norms=lambda config: 4,
    ),
    "ernie4_5": Family(
        sizes(18, 1024, 16, 3072, 103424, 131072, num_key_value_heads=2, head_dim=128, tie_word_embeddings=True),
        **ERNIE_BIAS,
    ),
    "seed_oss": Family(
        sizes(64, 4096, 80, 27648, 155136, 524288, num_key_value_heads=8, head_dim=128, attention_bias=True),
        qkv_bias="attention_bias", output_bias="attention_out_bias", mlp_bias="mlp_bias",
    ),
    "olmo2": _OLMO2,
    "olmo3": replace(
        _OLMO2, defaults={**_OLMO2.defaults, "sliding_window": 4096},
        kinds=windowed(lambda config, index: index % 4 != 3),
    ),
    "smollm3": Family(
        sizes(36, 2048, 16, 11008, 128256, 32768, num_key_value_heads=4, no_rope_layer_interval=4,
              tie_word_embeddings=True),
        **ATTENTION_BIAS, mlp_bias="mlp_bias", window_switch="use_sliding_window",
        kinds=windowed(lambda config, index: not has_rope(config, index)),
    ),
    "nemotron": Family(
        sizes(32, 6144, 48, 24576, 256000, 4096), **ATTENTION_BIAS, mlp_bias="mlp_bias", gated=False, norm_bias=True,
    ),
}
# fmt: on


OPT_SPARE_POSITIONS = 2

_MULTI_HEAD = {"num_key_value_heads": ("",), "head_dim": ("",)}
_FOUR_TIMES = _MULTI_HEAD | {"intermediate_size": ("",)}
_GPT2_NAMES = _MULTI_HEAD | {
    "num_hidden_layers": ("n_layer", "num_hidden_layers"),
    "hidden_size": ("n_embd", "hidden_size"),
    "num_attention_heads": ("n_head", "num_attention_heads"),
    "intermediate_size": ("n_inner",),
    "max_position_embeddings": ("n_positions", "max_position_embeddings"),
}


def _biases(trait: Trait) -> Any:
    return {"gated": False, "norm_bias": True, "qkv_bias": trait, "output_bias": trait, "mlp_bias": trait}


def _falcon_kv_heads(config: ConfigReader) -> int | None:
    if config.flag("new_decoder_architecture"):
        return config.optional("num_kv_heads")
    return 1 if config.flag("multi_query") else None


def _falcon_norms(config: ConfigReader) -> int:
    if not config.flag("parallel_attn"):
        return 2
    return config.optional("num_ln_in_parallel_attn", most=2) or 1 + config.flag("new_decoder_architecture")


def _opt_ends(config: ConfigReader, model: Model) -> Model:
    """The table of tokens can be narrower than the model, and the last norm can be absent."""
    embedding, hidden = model.embedding[0], model.hidden
    width = config.optional("word_embed_proj_dim") or hidden
    widen, narrow = ([Projection(width, hidden)], [Projection(hidden, width)]) if width != hidden else ([], [])
    has_norm = config.flag("do_layer_norm_before") and not config.flag("_remove_final_layer_norm")
    before_head: list[Layer] = [*(model.lm_head[:-1] if has_norm else ()), *narrow]
    return replace(
        model,
        embedding=(replace(embedding, positions=embedding.positions + OPT_SPARE_POSITIONS, table_width=width), *widen),
        lm_head=(*before_head, replace(model.lm_head[-1], hidden=width)),
    )


# fmt: off
OLDER = {
    "gpt2": Family(
        sizes(12, 768, 12, None, 50257, 1024, tie_word_embeddings=True), names=_GPT2_NAMES,
        **_biases(True), learned_positions=True, not_a_decoder={"add_cross_attention": True},
    ),
    "gptj": Family(
        sizes(28, 4096, 16, None, 50400, 2048), names=_GPT2_NAMES,
        **_biases(False) | {"mlp_bias": True}, head_bias=True, norms=lambda config: 1,
    ),
    "gpt_neox": Family(
        sizes(44, 6144, 64, 24576, 50432, 2048, attention_bias=True), names=_MULTI_HEAD,
        **_biases(True) | ATTENTION_BIAS,
    ),
    "opt": Family(
        sizes(12, 768, 12, 3072, 50272, 2048, tie_word_embeddings=True, enable_bias=True, do_layer_norm_before=True,
              layer_norm_elementwise_affine=True),
        names=_MULTI_HEAD | {"intermediate_size": ("ffn_dim",)},
        **_biases("enable_bias"), learned_norms="layer_norm_elementwise_affine", learned_positions=True,
        adjust=_opt_ends,
    ),
    "bloom": Family(
        sizes(2, 64, 8, None, 250880, None, tie_word_embeddings=True), **_biases(True), embedding_norm=True,
        names=_FOUR_TIMES | {
            "num_hidden_layers": ("n_layer", "num_hidden_layers"), "hidden_size": ("hidden_size", "n_embed"),
            "num_attention_heads": ("n_head", "num_attention_heads"),
        },
    ),
    "falcon": Family(
        sizes(32, 4544, 71, None, 65024, 2048, tie_word_embeddings=True, multi_query=True, parallel_attn=True),
        names=_MULTI_HEAD | {"hidden_size": ("hidden_size", "n_embed"), "intermediate_size": ("ffn_hidden_size",)},
        **_biases("bias"), kv_heads=_falcon_kv_heads, norms=_falcon_norms,
    ),
    "mpt": Family(
        sizes(24, 2048, 16, None, 50368, 2048, tie_word_embeddings=True), gated=False,
        ignored_keys={"expansion_ratio": 4, "no_bias": True},
        names=_FOUR_TIMES | {
            "num_hidden_layers": ("n_layers", "num_hidden_layers"), "hidden_size": ("d_model", "hidden_size"),
            "num_attention_heads": ("n_heads", "num_attention_heads"), "max_position_embeddings": ("max_seq_len",),
        },
    ),
    "starcoder2": Family(
        sizes(30, 3072, 24, 12288, 49152, 4096, num_key_value_heads=2, use_bias=True, tie_word_embeddings=True),
        **_biases("use_bias"), kinds=windowed(every_layer),
    ),
}
# fmt: on
