"""How each `model_type` differs from Llama. To add a family, add a row to one of this package's tables.

Defaults are those of the config classes in transformers 5.27.
"""

from costmodel.architecture.families.dense import DENSE
from costmodel.architecture.families.gemma import GEMMA
from costmodel.architecture.families.hybrids import HYBRIDS
from costmodel.architecture.families.mixtures import MIXTURES
from costmodel.architecture.families.older import OLDER

FAMILIES = DENSE | OLDER | GEMMA | MIXTURES | HYBRIDS

WRAPPERS = {name: f"{name}_text" for name in ("gemma3", "gemma4", "llama4", "qwen3_5", "qwen3_5_moe")}
"""Multimodal models, and the family of the decoder in their `text_config`."""

REFUSED = {
    "bert": "is an encoder, which generates no text",
    "t5": "is an encoder-decoder, and only decoders are modelled",
    "vit": "is an image encoder, not a language model",
    "deepseek_v4": "compresses its cache along the sequence, which is not modelled",
}
