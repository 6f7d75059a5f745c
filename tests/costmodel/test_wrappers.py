"""Multimodal configs: where the decoder is found, what it inherits, and what is said of the encoders."""

import pytest

from costmodel.models.hf.config import model_from_config
from tests.costmodel.specs import refusal
from tests.costmodel.test_models import config

QWEN = config("qwen3-32b")["hf_config"]
FP8 = {"quantization_config": {"quant_method": "fp8"}}
WHISPER = {"d_model": 1280, "encoder_layers": 32, "encoder_ffn_dim": 5120}
OMNI = {"model_type": "qwen3_omni_moe", "thinker_config": {"text_config": QWEN, "audio_config": WHISPER}}


def said(model):
    return " ".join(model.assumptions)


@pytest.mark.parametrize(
    "wrapper",
    [
        {"model_type": "brand_new", "text_config": QWEN},
        {"model_type": "brand_new", "text_config": QWEN | {"quantization_config": None}},
        {"model_type": "internvl_chat", "llm_config": QWEN},
        {"model_type": "multi_modality", "language_config": QWEN},
        OMNI,
        QWEN | {"audio_config": WHISPER},
    ],
)
def test_a_known_decoder_is_counted_wherever_it_is_and_keeps_its_wrappers_quantization(wrapper):
    model, alone = model_from_config(wrapper | FP8), model_from_config(QWEN | FP8)
    assert model.params_total == 32_762_123_264
    assert model.quantization == alone.quantization != model_from_config(QWEN).quantization
    assert "text decoder" in said(model)


def test_a_known_encoder_is_stated_exactly():
    assert "projector: 423,060,336 parameters" in said(model_from_config(config("gemma-3-27b")["hf_config"]))


def test_another_encoder_is_estimated_from_its_sizes_and_says_so():
    """Qwen2-Audio, whose encoder and projector have 642,215,936 parameters in transformers."""
    model = model_from_config(
        {"model_type": "qwen2_audio", "text_config": {"model_type": "qwen2"}, "audio_config": WHISPER}
    )
    assert model.encoder_params == pytest.approx(642_215_936, rel=0.1)
    assert "estimated from audio_config" in said(model)


def test_the_encoders_of_both_senses_add_up():
    vision = {"vision_config": {"out_hidden_size": 5120}}
    hears = model_from_config(OMNI)
    sees, both = (
        model_from_config(OMNI | {"thinker_config": OMNI["thinker_config"] | vision | audio})
        for audio in ({"audio_config": None}, {})
    )
    assert both.encoder_params == hears.encoder_params + sees.encoder_params > hears.encoder_params > 0
    assert "speech are left out" in said(both)


@pytest.mark.parametrize(
    ("vision", "cause"),
    [
        (None, "describes no vision or audio encoder"),
        ({"model_type": "timm_wrapper"}, "vision_config.num_hidden_layers"),
        ({"hidden_size": "wide", "num_hidden_layers": 2}, "vision_config.hidden_size"),
    ],
)
def test_an_encoder_that_cannot_be_counted_is_named_and_the_decoder_still_is(vision, cause):
    model = model_from_config({"model_type": "llava", "text_config": QWEN, "vision_config": vision})
    assert (model.params_total, model.encoder_params) == (32_762_123_264, 0)
    assert cause in said(model)


@pytest.mark.parametrize(
    ("wrapper", "field"),
    [
        ({"model_type": "brand_new", "llm_config": {"model_type": "internlm2"}}, "llm_config.model_type"),
        ({"model_type": "brand_new", "text_config": {"hidden_size": 64}}, "model_type"),
        ({"model_type": "qwen2_5_vl", "vision_config": {}}, "text_config"),
        ({"model_type": "qwen2_5_vl", "hidden_size": -1}, "hidden_size"),
        ({"model_type": "llava", "text_config": {}, "tie_word_embeddings": "no"}, "tie_word_embeddings"),
        (OMNI | {"thinker_config": {"text_config": {"vocab_size": 0}}}, "thinker_config.text_config.vocab_size"),
    ],
)
def test_a_wrapper_is_refused_at_the_key_that_is_wrong(wrapper, field):
    assert refusal({"kind": "model", "model": {"hf_config": wrapper}})["field"] == f"model.hf_config.{field}"
