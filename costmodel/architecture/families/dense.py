"""Dense models with Llama's keys."""

from dataclasses import replace

from costmodel.architecture.families.family import ATTENTION_BIAS, Family, every_layer, has_rope, sizes, windowed

QWEN_WINDOW = {"sliding_window": 4096, "max_window_layers": 28}

# fmt: off
_LLAMA = Family(sizes(32, 4096, 32, 11008, 32000, 2048), **ATTENTION_BIAS, mlp_bias="mlp_bias")
_OLMO2 = Family(sizes(32, 4096, 32, 11008, 50304, 2048), **ATTENTION_BIAS, qk_norm="whole")
_QWEN2 = Family(
    sizes(32, 4096, 32, 22016, 151936, 32768, num_key_value_heads=32, **QWEN_WINDOW),
    qkv_bias=True, window_switch="use_sliding_window",
    kinds=windowed(lambda config, index: index >= config.number("max_window_layers", least=0)),
)

DENSE = {
    "llama": _LLAMA,
    "granite": _LLAMA,
    "mistral": Family(
        sizes(32, 4096, 32, 14336, 32000, 131072, num_key_value_heads=8, sliding_window=4096),
        kinds=windowed(every_layer),
    ),
    "phi3": Family(sizes(32, 3072, 32, 8192, 32064, 4096), kinds=windowed(every_layer)),
    "qwen2": _QWEN2,
    "qwen3": replace(_QWEN2, defaults={**_QWEN2.defaults, "head_dim": 128}, **ATTENTION_BIAS, qk_norm="per_head"),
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
