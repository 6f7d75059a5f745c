"""Reads a Hugging Face `config.json`, however it was saved or pasted."""

import re
from typing import Any

from costmodel.core.errors import SpecError
from planner.core.storage import storable
from planner.files.documents import read_json
from planner.files.text import decode

MAX_CONFIG_BYTES = 1_000_000
TOO_LARGE = f"A config.json can be at most {MAX_CONFIG_BYTES:,} bytes."
# What comes along when a config is pasted: a Markdown fence, or the class name that transformers prints before it.
_PASTED_WITH = re.compile(r"^(```\w*|\w{1,80}Config(?= \{))", re.MULTILINE)


def read_config(data: bytes | str) -> dict[str, Any]:
    """The config as strict JSON, not yet checked as a model. Raises `SpecError`."""
    if len(data) > MAX_CONFIG_BYTES:
        raise SpecError.at("", TOO_LARGE)
    text = decode(data)
    if not text.strip():
        raise SpecError.at("", "The config is empty. Give the contents of the model's config.json.")
    config = read_json(_PASTED_WITH.sub("", text.replace("\u00a0", " ")))
    if not isinstance(config, dict):
        raise SpecError.at("", "A config.json is a JSON object: keys and values between braces.")
    stored: dict[str, Any] = storable(config, ("hf_config",))
    return stored
