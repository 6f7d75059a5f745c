"""Builds a model from a Hugging Face `config.json`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from costmodel.core.errors import SpecError, quoted
from costmodel.models.hf.blocks import blocks_of, norm_of
from costmodel.models.hf.encoders import ENCODER_KEYS, with_encoders
from costmodel.models.hf.families import FAMILIES, REFUSED
from costmodel.models.hf.families.wrappers import WRAPPERS, Wrapper
from costmodel.models.hf.family import Family
from costmodel.models.hf.quantization import as_published
from costmodel.models.hf.reader import MAX_LAYERS, ConfigReader
from costmodel.models.layers import Embedding, Head
from costmodel.models.model import Model

BY_HAND = "give its shape by hand, as in model: {shape: {layers: 32, hidden: 4096, heads: 32}}"
THINKER_ONLY = "Only the thinker is counted. The parts that produce speech are left out."
DECODER_KEYS = ("text_config", "llm_config", "language_config")
INHERITED = ("tie_word_embeddings", "quantization_config")  # from a multimodal config, where its decoder's is silent
MTP_NAMES = {"mtp_layers": ("num_nextn_predict_layers", "mtp_num_hidden_layers", "num_mtp_modules", "num_mtp_layers")}

Reader: TypeAlias = Callable[[Mapping[str, Any]], Model]


def model_from_config(document: Mapping[str, Any]) -> Model:
    """Raises `SpecError`, with the config's own keys as fields."""
    if _holding(document, ["thinker_config"]):
        model = _nested(model_from_config, document, "thinker_config", _thinker(document))
        return replace(model, assumptions=(*model.assumptions, THINKER_ONLY))
    wrapper = _wrapper(document)
    if wrapper is None:
        return _decoder(document)
    key, text = _text_config(document, wrapper)
    return with_encoders(_nested(_decoder, document, key, text), document, wrapper.encoder)


def decoder_type(document: Mapping[str, Any]) -> str:
    """The `model_type` of the decoder in a config that can be counted, whatever wraps it."""
    if _holding(document, ["thinker_config"]):
        return decoder_type(_thinker(document))
    wrapper = _wrapper(document)
    text = _text_config(document, wrapper)[1] if wrapper else document
    return str(text["model_type"]).removesuffix("_text")


def _thinker(document: Mapping[str, Any]) -> dict[str, Any]:
    """The part of an omni model that reads every input and writes text. It is a multimodal config in its turn."""
    return {"model_type": f"{document.get('model_type')}_thinker", **document["thinker_config"], "thinker_config": None}


def _wrapper(document: Mapping[str, Any]) -> Wrapper | None:
    """None for a config that is not multimodal."""
    model_type = document.get("model_type")
    if not isinstance(model_type, str) or model_type in REFUSED:
        return None
    if model_type in WRAPPERS:
        return WRAPPERS[model_type]
    if model_type in FAMILIES:
        return Wrapper(flat=True) if _holding(document, ENCODER_KEYS) else None
    key = _holding(document, DECODER_KEYS)
    return Wrapper() if key and document[key].get("model_type") else None


def _holding(document: Mapping[str, Any], keys: Iterable[str]) -> str:
    """The first of these keys that holds a config of its own, if any does."""
    return next((key for key in keys if isinstance(document.get(key), Mapping)), "")


def _text_config(document: Mapping[str, Any], wrapper: Wrapper) -> tuple[str, dict[str, Any]]:
    """The key that holds the decoder's config, which is empty if the config is flat, and that config."""
    key = _holding(document, DECODER_KEYS)
    if not key and not (wrapper.flat and "hidden_size" in document):
        message = f"A {document['model_type']} config has its decoder here. Send the whole config.json."
        raise SpecError.at("text_config", message)
    text = {
        name: value for name, value in (document[key] if key else document).items() if name not in wrapper.overrides
    }
    named = text.get("model_type")
    return key, text | {"model_type": WRAPPERS.get(str(named), Wrapper(named)).decoder or wrapper.decoder}


def _nested(read: Reader, document: Mapping[str, Any], key: str, inner: Mapping[str, Any]) -> Model:
    inherited = {name: document[name] for name in INHERITED if name in document and inner.get(name) is None}
    try:
        return read({**inner, **inherited})
    except SpecError as error:
        is_own = error.errors[0]["field"].partition(".")[0] in inherited
        raise error.under("" if is_own else key) from None


def _decoder(document: Mapping[str, Any]) -> Model:
    family = _family(document)
    config = ConfigReader(document, family.defaults, {**family.names, **MTP_NAMES})
    hidden, vocab, norm = config.number("hidden_size"), config.number("vocab_size"), norm_of(config, family)
    embedding = Embedding(hidden, vocab, config.number("max_position_embeddings") if family.learned_positions else 0)
    model = Model(
        embedding=(embedding, norm) if family.embedding_norm else (embedding,),
        blocks=blocks_of(config, family),
        lm_head=(norm, Head(hidden, vocab, config.flag(family.head_bias))),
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
        raise SpecError.at("model_type", _why_not(model_type))
    family = FAMILIES[model_type]
    for key, value in {"is_encoder_decoder": True, **family.not_a_decoder}.items():
        if document.get(key) == value:
            raise SpecError.at(key, f"With this, a {model_type} model is not a plain decoder. To go on, {BY_HAND}.")
    return family


def _why_not(model_type: object) -> str:
    refusal = f"Cannot count a {quoted(model_type)} model"
    if isinstance(model_type, str) and model_type in REFUSED:
        return f"{refusal}: it {REFUSED[model_type]}. For a decoder of a similar size, {BY_HAND}."
    known = ", ".join(sorted({name.removesuffix("_text") for name in FAMILIES}))
    return f"{refusal}: the family is unknown. You can {BY_HAND}. The known ones are {known}."
