"""Adds a multimodal checkpoint's encoders to its decoder: exactly, or as an estimate that says it is one."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from costmodel.core.errors import SpecError
from costmodel.models.hf.reader import MAX_LAYERS, ConfigReader
from costmodel.models.hf.vision import TOWERS, Config, VisionEncoder, block, two_layers
from costmodel.models.model import Model

ENCODER_KEYS = {
    "vision_config": "vision",
    "high_res_vision_config": "second vision",
    "visual_tokenizer_config": "vision",
    "vit_config": "vision",
    "audio_config": "audio",
    "sound_config": "audio",
    "encoder_config": "input",
}
TEXT_ONLY = "Parameters, FLOPs and times are those of the text decoder."
NO_ENCODER = "The config describes no vision or audio encoder, so none could be counted in serving's memory."

# As in `ConfigReader`, a later name overrides an earlier one.
_SIZE_NAMES = {
    "layers": ("num_hidden_layers", "depth", "layers", "num_layers", "vt_num_hidden_layers", "encoder_layers"),
    "hidden": ("hidden_size", "width", "hidden_dim", "d_model", "vt_hidden_size", "embed_dim"),
    "mlp": ("intermediate_size", "vt_intermediate_size", "encoder_ffn_dim"),
}


def with_encoders(model: Model, config: Config, vision: VisionEncoder | None) -> Model:
    """An encoder that cannot be read does not stop a plan for text, but the assumptions name it."""
    total, notes = 0, []
    for key, kind in ENCODER_KEYS.items():
        if not isinstance(config.get(key), Mapping):
            continue
        try:
            params, is_exact = _count(config, key, vision if key == "vision_config" else None, model.hidden)
        except SpecError as error:
            notes.append(f"The {kind} encoder could not be counted, so serving's memory omits it. {error.under(key)}")
            continue
        total += params
        size = f"{params:,} parameters" if is_exact else f"about {params:,} parameters, estimated from {key}"
        notes.append(f"Serving also holds the {kind} encoder and its projector: {size}.")
    return replace(model, encoder_params=total, assumptions=(*model.assumptions, TEXT_ONLY, *(notes or [NO_ENCODER])))


def _count(config: Config, key: str, exact: VisionEncoder | None, decoder_width: int) -> tuple[int, bool]:
    """The parameters, and whether they are exact. A known wrapper may hold a tower that is not its usual one."""
    if exact:
        with suppress(SpecError):
            return exact(config, config[key], decoder_width), True
    tower, width = TOWERS.get(str(config[key].get("model_type")), _plain_transformer)(config[key])
    # The usual projector has two layers, and reads four neighbouring patches or frames at once.
    return int(float(f"{tower + two_layers(4 * width, decoder_width, decoder_width):.2g}")), False


def _plain_transformer(settings: Config) -> tuple[int, int]:
    """The parameters of the blocks alone, and their width. SiLU is the mark of a gated MLP."""
    config = ConfigReader(settings, {}, _SIZE_NAMES)
    layers, width = config.number("layers", most=MAX_LAYERS), config.number("hidden")
    return layers * block(width, config.optional("mlp") or 4 * width, gated=config.raw("hidden_act") == "silu"), width
