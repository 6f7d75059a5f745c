"""Builds a model from a Hugging Face `config.json`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from costmodel.core.errors import SpecError, quoted
from costmodel.models.hf.blocks import blocks_of, norm_of
from costmodel.models.hf.families import FAMILIES, REFUSED, WRAPPERS
from costmodel.models.hf.family import Family
from costmodel.models.hf.quantization import as_published
from costmodel.models.hf.reader import MAX_LAYERS, ConfigReader
from costmodel.models.layers import Embedding, Head
from costmodel.models.model import Model

BY_HAND = "give its shape by hand, as in model: {shape: {layers: 32, hidden: 4096, heads: 32}}"
TEXT_ONLY = "Only the text decoder is counted. The vision and audio encoders are left out."
INHERITED = ("tie_word_embeddings", "quantization_config")  # from a multimodal config, where its decoder's is silent
MTP_NAMES = {"mtp_layers": ("num_nextn_predict_layers", "mtp_num_hidden_layers", "num_mtp_modules", "num_mtp_layers")}


def model_from_config(document: Mapping[str, Any]) -> Model:
    """Raises `SpecError`, with the config's own keys as fields."""
    model_type = document.get("model_type")
    if not (isinstance(model_type, str) and model_type in WRAPPERS):
        return _decoder(document)
    text = document.get("text_config")
    if not isinstance(text, Mapping):
        raise SpecError.at("text_config", f"A {model_type} config has its decoder here. Send the whole config.json.")
    inherited = {key: document[key] for key in INHERITED if document.get(key) is not None}
    try:
        model = _decoder({**inherited, **text, "model_type": text.get("model_type") or WRAPPERS[model_type]})
    except SpecError as error:
        raise error.under("text_config") from None
    return replace(model, assumptions=(*model.assumptions, TEXT_ONLY))


def _decoder(document: Mapping[str, Any]) -> Model:
    family = _family(document)
    config = ConfigReader(document, family.defaults, {**family.names, **MTP_NAMES})
    hidden, vocab, norm = config.number("hidden_size"), config.number("vocab_size"), norm_of(config, family)
    embedding = Embedding(hidden, vocab, config.number("max_position_embeddings") if family.learned_positions else 0)
    model = Model(
        embedding=(embedding, norm) if family.embedding_norm else (embedding,),
        blocks=blocks_of(config, family),
        lm_head=(norm, Head(hidden, vocab, family.head_bias)),
        tied=config.flag("tie_word_embeddings"),
        max_positions=config.optional("max_position_embeddings"),
        mtp_layers=config.optional("mtp_layers", least=0, most=MAX_LAYERS) or 0,
    )
    model = family.adjust(config, model)
    filled = ", ".join(f"{key} {value:,}" for key, value in config.defaulted.items())
    notes = [f"Keys that the config leaves out take the family's defaults: {filled}."] if filled else []
    notes += [
        f"The config's {key} is ignored, as transformers ignores it: the counts are for {str(usual).lower()}."
        for key, usual in family.ignored_keys.items()
        if document.get(key) not in (None, usual)
    ]
    return as_published(replace(model, assumptions=tuple(notes)), document)


def _family(document: Mapping[str, Any]) -> Family:
    model_type = document.get("model_type")
    if model_type is None:
        raise SpecError.at("model_type", f"The config has no model_type. Send the whole config.json, or {BY_HAND}.")
    if not isinstance(model_type, str) or model_type not in FAMILIES:
        raise SpecError.at("model_type", _why_not(model_type, document.get("text_config")))
    family = FAMILIES[model_type]
    for key, value in {"is_encoder_decoder": True, **family.not_a_decoder}.items():
        if document.get(key) == value:
            raise SpecError.at(key, f"With this, a {model_type} model is not a plain decoder. To go on, {BY_HAND}.")
    return family


def _why_not(model_type: object, text: object) -> str:
    refusal = f"Cannot count a {quoted(model_type)} model"
    if isinstance(model_type, str) and model_type in REFUSED:
        return f"{refusal}: it {REFUSED[model_type]}. For a decoder of a similar size, {BY_HAND}."
    if isinstance(text, Mapping) and str(text.get("model_type")) in FAMILIES:
        return f"{refusal}. To count only its {text['model_type']} decoder, give its text_config alone, or {BY_HAND}."
    known = ", ".join(sorted(FAMILIES.keys() - WRAPPERS.values() | WRAPPERS.keys()))
    return f"{refusal}: the family is unknown. You can {BY_HAND}. The known ones are {known}."
