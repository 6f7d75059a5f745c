"""How each `model_type` differs from Llama. To add a family, add a row to `FAMILIES`.

Defaults are those of the config classes in transformers 5.27.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from costmodel.architecture.attention import QkNorm
from costmodel.architecture.config_reader import ConfigReader

Trait: TypeAlias = bool | str
"""True, false, or the name of the config key that decides."""
LayerRule: TypeAlias = Callable[[ConfigReader, int], bool]


def every_layer(config: ConfigReader, index: int) -> bool:
    return True


def no_layer(config: ConfigReader, index: int) -> bool:
    return False


@dataclass(frozen=True)
class Family:
    defaults: Mapping[str, Any]
    names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Other spellings of Llama's keys, in order of precedence. An empty name hides a key that the family ignores."""
    gated: bool = True
    norm_bias: bool = False
    qkv_bias: Trait = False
    output_bias: Trait = False
    mlp_bias: Trait = False
    qk_norm: QkNorm = "none"
    sinks: bool = False
    latent: bool = False
    learned_positions: bool = False
    embedding_norm: bool = False
    windowed: LayerRule = no_layer
    """Which layers have a window, where the config has no `layer_types`."""
    window_switch: Trait = True
    has_experts: LayerRule = no_layer
    expert_width: str = "intermediate_size"
    expert_bias: bool = False
    shared_width: Callable[[ConfigReader], int] = lambda config: 0
    shared_gate: bool = False


def _sizes(layers: int, hidden: int, heads: int, mlp: int | None, vocab: int, context: int | None, **more: Any) -> Any:
    return {
        "num_hidden_layers": layers,
        "hidden_size": hidden,
        "num_attention_heads": heads,
        "intermediate_size": mlp,
        "vocab_size": vocab,
        "max_position_embeddings": context,
        **more,
    }


def _qwen_expert_layer(config: ConfigReader, index: int) -> bool:
    return (index + 1) % config.number("decoder_sparse_step") == 0 and index not in config.items("mlp_only_layers")


_ATTENTION_BIAS: Any = {"qkv_bias": "attention_bias", "output_bias": "attention_bias"}
_OLDER: Any = {"gated": False, "norm_bias": True, "qkv_bias": True, "output_bias": True, "mlp_bias": True}
_MULTI_HEAD = {"num_key_value_heads": ("",), "head_dim": ("",)}
_FOUR_TIMES = _MULTI_HEAD | {"intermediate_size": ("",)}
_EXPERT_NAMES = {"num_experts": ("num_experts", "num_local_experts", "n_routed_experts")}
_QWEN_WINDOW = {"sliding_window": 4096, "max_window_layers": 28}
_QWEN_EXPERTS: Any = {
    "names": _EXPERT_NAMES,
    "has_experts": _qwen_expert_layer,
    "expert_width": "moe_intermediate_size",
}
_LATENT = {"q_lora_rank": 1536, "kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128}

# fmt: off
_QWEN2 = Family(
    _sizes(32, 4096, 32, 22016, 151936, 32768, num_key_value_heads=32, **_QWEN_WINDOW),
    qkv_bias=True, window_switch="use_sliding_window",
    windowed=lambda config, index: index >= config.number("max_window_layers", least=0),
)
_DEEPSEEK_V3 = Family(
    _sizes(61, 7168, 128, 18432, 129280, 4096, **_LATENT, num_experts=256, num_experts_per_tok=8,
           moe_intermediate_size=2048, n_shared_experts=1, first_k_dense_replace=3),
    names={"num_experts": ("n_routed_experts", "num_local_experts", "num_experts")},
    latent=True, **_ATTENTION_BIAS, expert_width="moe_intermediate_size",
    has_experts=lambda config, index: index >= config.number("first_k_dense_replace", least=0),
    shared_width=lambda config: (config.optional("n_shared_experts", least=0) or 0)
    * config.number("moe_intermediate_size"),
)

FAMILIES: dict[str, Family] = {
    "llama": Family(_sizes(32, 4096, 32, 11008, 32000, 2048), **_ATTENTION_BIAS, mlp_bias="mlp_bias"),
    "mistral": Family(
        _sizes(32, 4096, 32, 14336, 32000, 131072, num_key_value_heads=8, sliding_window=4096), windowed=every_layer,
    ),
    "mixtral": Family(
        _sizes(32, 4096, 32, 14336, 32000, 131072, num_key_value_heads=8, num_experts=8, num_experts_per_tok=2),
        names=_EXPERT_NAMES, windowed=every_layer, has_experts=every_layer,
    ),
    "qwen2": _QWEN2,
    "qwen3": replace(_QWEN2, defaults={**_QWEN2.defaults, "head_dim": 128}, **_ATTENTION_BIAS, qk_norm="per_head"),
    "qwen2_moe": Family(
        _sizes(24, 2048, 16, 5632, 151936, 32768, num_key_value_heads=16, **_QWEN_WINDOW, qkv_bias=True,
               num_experts=60, num_experts_per_tok=4, moe_intermediate_size=1408, decoder_sparse_step=1,
               shared_expert_intermediate_size=5632),
        **_QWEN_EXPERTS, qkv_bias="qkv_bias", window_switch="use_sliding_window",
        windowed=lambda config, index: index % 2 == 0 and index < config.number("max_window_layers", least=0),
        shared_width=lambda config: config.number("shared_expert_intermediate_size", least=0), shared_gate=True,
    ),
    "qwen3_moe": Family(
        _sizes(24, 2048, 32, 6144, 151936, 32768, num_key_value_heads=4, sliding_window=4096,
               num_experts=128, num_experts_per_tok=8, moe_intermediate_size=768, decoder_sparse_step=1),
        **_QWEN_EXPERTS, **_ATTENTION_BIAS, qk_norm="per_head",
        window_switch="use_sliding_window", windowed=every_layer,
    ),
    "deepseek_v3": _DEEPSEEK_V3,
    "kimi_k2": _DEEPSEEK_V3,
    "deepseek_v2": replace(
        _DEEPSEEK_V3, mlp_bias="mlp_bias",
        defaults=_sizes(32, 4096, 32, 11008, 102400, 2048, **_LATENT, num_experts=64, moe_intermediate_size=1407,
                        n_shared_experts=2, first_k_dense_replace=0),
    ),
    "gpt_oss": Family(
        _sizes(36, 2880, 64, 2880, 201088, 131072, num_key_value_heads=8, head_dim=64, sliding_window=128,
               attention_bias=True, num_experts=128, num_experts_per_tok=4),
        names=_EXPERT_NAMES, **_ATTENTION_BIAS, sinks=True, windowed=lambda config, index: index % 2 == 0,
        has_experts=every_layer, expert_bias=True,
    ),
    "minimax_m2": Family(
        _sizes(62, 3072, 48, 1536, 200064, 196608, num_key_value_heads=8, head_dim=128,
               num_experts=256, num_experts_per_tok=8),
        names=_EXPERT_NAMES, qk_norm="whole", has_experts=every_layer,
    ),
    "nemotron": Family(
        _sizes(32, 6144, 48, 24576, 256000, 4096), **_ATTENTION_BIAS, mlp_bias="mlp_bias", gated=False, norm_bias=True,
    ),
    "olmo3": Family(
        _sizes(32, 4096, 32, 11008, 50304, 2048, sliding_window=4096),
        **_ATTENTION_BIAS, qk_norm="whole", windowed=lambda config, index: index % 4 != 3,
    ),
    "smollm3": Family(
        _sizes(36, 2048, 16, 11008, 128256, 32768, num_key_value_heads=4, tie_word_embeddings=True),
        **_ATTENTION_BIAS, mlp_bias="mlp_bias", window_switch="use_sliding_window",
        windowed=lambda config, index: index % 4 == 3,
    ),
    "gpt2": Family(
        _sizes(12, 768, 12, None, 50257, 1024, tie_word_embeddings=True), **_OLDER, learned_positions=True,
        names=_MULTI_HEAD | {
            "num_hidden_layers": ("n_layer", "num_hidden_layers"), "hidden_size": ("n_embd", "hidden_size"),
            "num_attention_heads": ("n_head", "num_attention_heads"), "intermediate_size": ("n_inner",),
            "max_position_embeddings": ("n_positions", "max_position_embeddings"),
        },
    ),
    "gpt_neox": Family(
        _sizes(44, 6144, 64, 24576, 50432, 2048, attention_bias=True), **_OLDER | _ATTENTION_BIAS, names=_MULTI_HEAD,
    ),
    "bloom": Family(
        _sizes(2, 64, 8, None, 250880, None, tie_word_embeddings=True), **_OLDER, embedding_norm=True,
        names=_FOUR_TIMES | {
            "num_hidden_layers": ("n_layer", "num_hidden_layers"), "hidden_size": ("n_embed", "hidden_size"),
            "num_attention_heads": ("n_head", "num_attention_heads"),
        },
    ),
    "mpt": Family(
        _sizes(24, 2048, 16, None, 50368, 2048, tie_word_embeddings=True), gated=False,
        names=_FOUR_TIMES | {
            "num_hidden_layers": ("n_layers", "num_hidden_layers"), "hidden_size": ("d_model", "hidden_size"),
            "num_attention_heads": ("n_heads", "num_attention_heads"), "max_position_embeddings": ("max_seq_len",),
        },
    ),
}
# fmt: on
