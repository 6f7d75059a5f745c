"""How each `model_type` differs from Llama. To add a family, add a row to one of this package's tables.

Defaults are those of the config classes in transformers 5.27.
"""

from costmodel.models.hf.families.dense import DENSE, OLDER
from costmodel.models.hf.families.gemma import GEMMA
from costmodel.models.hf.families.hybrids import HYBRIDS
from costmodel.models.hf.families.mixtures import MIXTURES

FAMILIES = DENSE | OLDER | GEMMA | MIXTURES | HYBRIDS

WRAPPERS = {name: f"{name}_text" for name in ("gemma3", "gemma4", "llama4", "qwen3_5", "qwen3_5_moe")}
"""Multimodal models, and the family of the decoder in their `text_config`."""

REFUSED = {
    "bert": "is an encoder, which generates no text",
    "t5": "is an encoder-decoder, and only decoders are modelled",
    "vit": "is an image encoder, not a language model",
    "deepseek_v4": "compresses its cache along the sequence, which is not modelled",
}
