"""How each `model_type` differs from Llama. To add a family, add a row to one of this package's tables.

Defaults are those of the config classes in transformers 5.27.
"""

from costmodel.models.hf.families.dense import DENSE, OLDER
from costmodel.models.hf.families.gemma import GEMMA
from costmodel.models.hf.families.hybrids import HYBRIDS
from costmodel.models.hf.families.mixtures import MIXTURES

FAMILIES = DENSE | OLDER | GEMMA | MIXTURES | HYBRIDS

REFUSED = {
    "bert": "is an encoder, which generates no text",
    "t5": "is an encoder-decoder, and only decoders are modelled",
    "vit": "is an image encoder, not a language model",
    "chatglm": "has keys of its own, so import the same model's -hf release",
    "deepseek_v4": "compresses its cache along the sequence, which is not modelled",
}
