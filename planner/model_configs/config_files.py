"""Reads a Hugging Face `config.json`, however it was saved or pasted, and the `hf_quant_config.json` beside it."""

import re
from collections.abc import Mapping
from typing import Any

from costmodel.core.errors import SpecError
from planner.core.storage import storable
from planner.files.documents import read_json
from planner.files.text import decode

MAX_CONFIG_BYTES = 1_000_000
QUANT_CONFIG = "hf_quant_config.json"
# What comes along when a config is pasted: a Markdown fence, or the class name that transformers prints before it.
_PASTED_WITH = re.compile(r"^(```\w*|\w{1,80}Config(?= \{))", re.MULTILINE)


def read_config(data: bytes | str, name: str = "config.json") -> dict[str, Any]:
    """The config as strict JSON, not yet checked as a model. Raises `SpecError`."""
    if len(data) > MAX_CONFIG_BYTES:
        raise SpecError.at("", f"A {name} can be at most {MAX_CONFIG_BYTES:,} bytes.")
    text = decode(data)
    if not text.strip():
        raise SpecError.at("", f"The config is empty. Give the contents of the model's {name}.")
    config = read_json(_PASTED_WITH.sub("", text.replace("\u00a0", " ")))
    if not isinstance(config, dict):
        raise SpecError.at("", f"A {name} is a JSON object: keys and values between braces.")
    stored: dict[str, Any] = storable(config, ("hf_config",))
    return stored


def read_quant_config(data: bytes) -> dict[str, Any]:
    try:
        return read_config(data, "quantization config")
    except SpecError as error:
        raise SpecError.at("", f"Cannot read {QUANT_CONFIG}. {error}") from None


def is_quant_config(document: Mapping[str, Any]) -> bool:
    """Whether this is ModelOpt's file, in its nested form or its flat one, whatever it is called."""
    return "model_type" not in document and ("quantization" in document or "quant_algo" in document)


def has_quantization(config: Mapping[str, Any]) -> bool:
    """vLLM reads the file beside a config only where the config itself is silent."""
    return any(isinstance(part, Mapping) and part.get("quantization_config") for part in (config, *config.values()))


def with_quant_config(config: dict[str, Any], quant_config: Mapping[str, Any]) -> dict[str, Any]:
    """The config as if it had been published with that file's settings in it. Raises `SpecError`."""
    if has_quantization(config):
        return config
    settings = quant_config.get("quantization", quant_config)
    if not (isinstance(settings, Mapping) and "quant_algo" in settings):
        raise SpecError.at(
            "", f"{QUANT_CONFIG} has no quant_algo. Give the file as ModelOpt wrote it, or leave it out."
        )
    return config | {"quantization_config": {"quant_method": "modelopt", **settings}}
