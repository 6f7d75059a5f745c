"""Multimodal models. Any other wrapper is read too, if it names its decoder, and its encoders are estimated."""

from dataclasses import dataclass

from costmodel.models.hf import vision


@dataclass(frozen=True)
class Wrapper:
    decoder: str | None = None
    """The decoder's `model_type`, where its config does not give one."""
    encoder: vision.VisionEncoder | None = None
    flat: bool = False
    """Whether the decoder's keys may stand beside the wrapper's own."""
    overrides: tuple[str, ...] = ()
    """Keys in the decoder's config that the wrapper passes over."""


_TYING = ("tie_word_embeddings",)

WRAPPERS = {
    "gemma3": Wrapper("gemma3_text", vision.gemma3),
    "gemma4": Wrapper("gemma4_text", vision.gemma4),
    "paligemma": Wrapper("gemma", vision.paligemma, overrides=("use_bidirectional_attention",)),
    "llama4": Wrapper("llama4_text", vision.llama4),
    "llava": Wrapper("llama", vision.llava),
    "llava_next": Wrapper("llama", vision.llava_next),
    "llava_onevision": Wrapper("qwen2", vision.llava_onevision),
    "mistral3": Wrapper("mistral", vision.mistral3),
    "kimi_k25": Wrapper("deepseek_v3", vision.moonvit),
    "kimi_vl": Wrapper("deepseek_v3", vision.moonvit),
    "glm4v": Wrapper("glm4v_text", vision.glm4v, flat=True),
    "glm46v": Wrapper("glm4v_text", vision.glm4v),
    "glm4v_moe": Wrapper("glm4v_moe_text", vision.glm4v, flat=True),
    "phi3_v": Wrapper("phi3", flat=True),
    "phi4mm": Wrapper("phi3", flat=True),
    "qwen2_vl": Wrapper("qwen2_vl_text", vision.qwen2_vl, flat=True),
    "qwen2_5_vl": Wrapper("qwen2_5_vl_text", vision.qwen2_5_vl, flat=True),
    "qwen3_vl": Wrapper("qwen3_vl_text", vision.qwen3_vl),
    "qwen3_vl_moe": Wrapper("qwen3_vl_moe_text", vision.qwen3_vl, overrides=_TYING),
    "qwen3_5": Wrapper("qwen3_5_text", vision.qwen3_5),
    "qwen3_5_moe": Wrapper("qwen3_5_moe_text", vision.qwen3_5),
    "qwen2_5_omni_thinker": Wrapper("qwen2_5_omni_text", vision.qwen2_5_vl, overrides=_TYING),
    "qwen3_omni_moe_thinker": Wrapper("qwen3_omni_moe_text", vision.qwen3_vl),
}
