"""Models in which recurrent layers take the place of most of the attention."""

import math
from dataclasses import replace

from costmodel.models.hf.families.mixtures import GRANITE_MOE, QWEN_EXPERTS, ROUTED_NAMES
from costmodel.models.hf.family import (
    ATTENTION_BIAS,
    BlockKind,
    Family,
    all_but_every,
    every_layer,
    layers_of,
    sizes,
)
from costmodel.models.hf.reader import ConfigReader
from costmodel.models.recurrent import GatedDelta, Mamba1, Mamba2

_KINDS: dict[str, BlockKind] = {
    "full_attention": "full",
    "attention": "full",
    "linear_attention": "recurrent",
    "mamba": "recurrent",
}


def _gated_delta(config: ConfigReader) -> GatedDelta:
    return GatedDelta(
        hidden=config.number("hidden_size"),
        heads=config.number("linear_num_value_heads"),
        head_dim=config.number("linear_value_head_dim"),
        groups=config.number("linear_num_key_heads"),
        key_dim=config.number("linear_key_head_dim"),
        conv_kernel=config.number("linear_conv_kernel_dim"),
    )


def _mamba1(config: ConfigReader) -> Mamba1:
    hidden, automatic = config.number("hidden_size"), config.raw("mamba_dt_rank") == "auto"
    return Mamba1(
        hidden=hidden,
        heads=config.number("mamba_expand") * hidden,
        key_dim=config.number("mamba_d_state"),
        step_rank=math.ceil(hidden / 16) if automatic else config.number("mamba_dt_rank"),
        conv_kernel=config.number("mamba_d_conv"),
        conv_bias=config.flag("mamba_conv_bias"),
        bias=config.flag("mamba_proj_bias"),
    )


def _mamba2(config: ConfigReader) -> Mamba2:
    hidden, heads = config.number("hidden_size"), config.number("mamba_num_heads")
    automatic = config.raw("mamba_head_dim") == "auto"
    return Mamba2(
        hidden=hidden,
        heads=heads,
        head_dim=math.ceil(config.number("mamba_expand") * hidden / heads)
        if automatic
        else config.number("mamba_head_dim"),
        groups=config.number("n_groups"),
        key_dim=config.number("ssm_state_size"),
        conv_kernel=config.number("conv_kernel"),
        conv_bias=config.flag("use_conv_bias"),
        bias=config.flag("use_bias"),
        chunk=config.number("chunk_size"),
    )


def _in_turn(config: ConfigReader, index: int, part: str) -> bool:
    period = config.number(f"{part}_layer_period")
    return index % period == config.number(f"{part}_layer_offset", least=0, most=period - 1)


def _jamba_expert_layer(config: ConfigReader, index: int) -> bool:
    return _in_turn(config, index, "expert") and config.number("num_experts", least=0) > 1


def _nemotron_kinds(config: ConfigReader) -> list[BlockKind]:
    """The list or the pattern decides the number of layers too."""
    names: dict[str, BlockKind] = _KINDS | {"mlp": "mlp", "moe": "experts"}
    letters: dict[str, BlockKind] = {"M": "recurrent", "*": "full", "-": "mlp", "E": "experts"}
    return config.kinds("layer_types", names) or config.kinds("hybrid_override_pattern", letters)


# fmt: off
_DELTA = {
    "head_dim": 256, "full_attention_interval": 4, "linear_conv_kernel_dim": 4, "linear_key_head_dim": 128,
    "linear_value_head_dim": 128, "linear_num_key_heads": 16, "linear_num_value_heads": 32,
}
_QWEN3_5 = Family(
    sizes(32, 4096, 16, 12288, 248320, 32768, num_key_value_heads=4, **_DELTA),
    **ATTENTION_BIAS, qk_norm="per_head", output_gate=True, recurrent=_gated_delta,
    kinds=layers_of("recurrent", all_but_every("full_attention_interval"), _KINDS),
)
_QWEN3_NEXT = replace(
    _QWEN3_5, **QWEN_EXPERTS,
    defaults=sizes(48, 2048, 16, 5632, 151936, 32768, num_key_value_heads=2, **_DELTA, num_experts=512,
                   num_experts_per_tok=10, moe_intermediate_size=512, shared_expert_intermediate_size=512,
                   decoder_sparse_step=1),
)

HYBRIDS = {
    "qwen3_next": _QWEN3_NEXT,
    "qwen3_5_text": _QWEN3_5,
    "qwen3_5_moe_text": replace(
        _QWEN3_NEXT, has_experts=every_layer,
        defaults={**_QWEN3_NEXT.defaults, "num_hidden_layers": 40, "vocab_size": 248320, "num_experts": 256,
                  "num_experts_per_tok": 8},
    ),
    "jamba": Family(
        sizes(32, 4096, 32, 14336, 65536, 262144, num_key_value_heads=8, num_experts=16, num_experts_per_tok=2,
              expert_layer_period=2, expert_layer_offset=1, attn_layer_period=8, attn_layer_offset=4,
              mamba_d_state=16, mamba_d_conv=4, mamba_expand=2, mamba_dt_rank="auto", mamba_conv_bias=True),
        names={"num_experts": ("num_experts", "num_local_experts")}, recurrent=_mamba1,
        kinds=layers_of("recurrent", lambda config, index: not _in_turn(config, index, "attn"), _KINDS),
        has_experts=_jamba_expert_layer, expert_width="intermediate_size",
    ),
    # Without experts, the shared MLP is the only one.
    "granitemoehybrid": replace(
        GRANITE_MOE, recurrent=_mamba2, kinds=layers_of("recurrent", every_layer, _KINDS),
        defaults={**GRANITE_MOE.defaults, "intermediate_size": 1024, "moe_intermediate_size": 11008,
                  "mamba_num_heads": 128, "mamba_head_dim": "auto", "mamba_expand": 2, "n_groups": 1,
                  "ssm_state_size": 256, "conv_kernel": 4, "chunk_size": 256, "use_conv_bias": True},
        names={
            **GRANITE_MOE.names, "layer_types": ("layer_types", "layers_block_type"),
            "intermediate_size": ("shared_intermediate_size",), "moe_intermediate_size": ("intermediate_size",),
            "mamba_num_heads": ("mamba_n_heads",), "mamba_head_dim": ("mamba_d_head",), "n_groups": ("mamba_n_groups",),
            "ssm_state_size": ("mamba_d_state",), "conv_kernel": ("mamba_d_conv",), "chunk_size": ("mamba_chunk_size",),
            "use_conv_bias": ("mamba_conv_bias",), "use_bias": ("mamba_proj_bias",),
        },
        expert_width="moe_intermediate_size", shared_width=lambda config: config.number("intermediate_size", least=0),
    ),
    "nemotron_h": Family(
        sizes(4, 4096, 32, 21504, 131072, 4096, hybrid_override_pattern="ME*-", num_key_value_heads=8, head_dim=128,
              ssm_state_size=128, mamba_num_heads=128, mamba_head_dim=64, n_groups=8, conv_kernel=4, chunk_size=128,
              use_conv_bias=True, num_experts=8, num_experts_per_tok=2, moe_intermediate_size=7688,
              moe_shared_expert_intermediate_size=7688),
        names=ROUTED_NAMES | {
            "layer_types": ("layers_block_type", "layer_types"), "n_groups": ("n_groups", "mamba_n_groups"),
            "conv_kernel": ("conv_kernel", "mamba_d_conv"), "use_conv_bias": ("use_conv_bias", "mamba_conv_bias"),
            "chunk_size": ("chunk_size", "mamba_chunk_size"), "tie_word_embeddings": ("",),
        },
        ignored_keys={"tie_word_embeddings": False, "attention_bias": False},
        kinds=_nemotron_kinds, paired=False, recurrent=_mamba2, gated=False, mlp_bias="mlp_bias",
        shared_width=lambda config: config.number("moe_shared_expert_intermediate_size"),
        expert_latent="moe_latent_size",
    ),
}
# fmt: on
