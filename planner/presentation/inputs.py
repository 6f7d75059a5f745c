"""A spec's values in words. Unlike results they are not rounded, since two inputs may differ in the last digit.

The `describe_` functions keep to the spec's own keys, for reports. The `_in_words` ones use labels and names.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from costmodel.catalog import Catalog
from costmodel.catalog.names import find
from costmodel.core.errors import SpecError
from costmodel.core.quantities import DECIMAL
from costmodel.core.wording import exact
from planner.presentation.labels import label, mid_sentence
from planner.presentation.words import rate

LEFT_OUT = "auto"
LONGEST = 80
MAX_LISTED = 12
DESCRIPTIVE = {"name", "vendor", "year", "sources", "as_of", "notes"}
"""The fields of a catalog entry on which no figure depends."""
MODEL_FIELDS = ("model", "teacher", "drafter")
_OFF_IF_LEFT_OUT = ("prefill", "drafter", "rollout.gpus")
_HARDWARE_FIELDS = ("hardware", "accelerator", "compare_hardware")


def describe_value(value: object) -> str:
    return _shortened(_as_written(value))


def describe_values(values: Mapping[str, object]) -> str:
    return ", ".join(f"{path} {describe_value(value)}" for path, value in values.items())


def entries_named_by(path: str, catalog: Catalog) -> Mapping[str, Any]:
    """The models or the hardware that a field may name. It is empty for any other field."""
    name = path.rpartition(".")[2]
    if name in _HARDWARE_FIELDS:
        return {**catalog.accelerators, **catalog.clusters}
    return catalog.models if name in MODEL_FIELDS else {}


def entry_named(path: str, value: object, catalog: Catalog) -> Any:
    """The model or the hardware that a field's value names by any of its names, or None."""
    if isinstance(value, str) and (entries := entries_named_by(path, catalog)):
        with suppress(SpecError):
            return find(entries, value.strip().lower(), field=path, noun="entry").entry
    return None


def value_in_words(path: str, value: object, catalog: Catalog) -> str:
    return _shortened(_in_words(path, value, catalog))


def values_in_words(values: Mapping[str, object], catalog: Catalog) -> str:
    """Several fields with their values, as in "GPUs: 16; hardware: NVIDIA B200"."""
    pairs = [(label(path), value_in_words(path, value, catalog)) for path, value in values.items()]
    return "; ".join(f"{mid_sentence(name) if place else name}: {text}" for place, (name, text) in enumerate(pairs))


def list_in_words(path: str, values: Sequence[object], catalog: Catalog) -> str:
    """One field's values, with a long list cut to its ends and its length.

    Semicolons separate the values if any has a comma, as thousands do.
    """
    is_long = len(values) > MAX_LISTED
    named = [value_in_words(path, value, catalog) for value in ([*values[:4], "…", values[-1]] if is_long else values)]
    text = ("; " if any("," in name for name in named) else ", ").join(named)
    return f"{text} ({len(values):,} values)" if is_long else text


def _in_words(path: str, value: object, catalog: Catalog) -> str:
    if entry := entry_named(path, value, catalog):
        return str(entry.name or entry.key)
    if value is None and path.endswith(_OFF_IF_LEFT_OUT):
        return "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float) and path.endswith("usd_per_gpu_hour"):
        return rate(round(value, 4))
    if isinstance(value, Mapping):
        return _mapping_in_words(path, value, catalog)
    if isinstance(value, list):
        return ", ".join(_in_words(path, item, catalog) for item in value) or "none"
    return _as_written(value)


def _mapping_in_words(path: str, keys: Mapping[str, object], catalog: Catalog) -> str:
    """A name and a price come first and need no labels, as in "NVIDIA L4 at $0.50, GPUs per node 4"."""
    parts = {key.lower(): _in_words(f"{path}.{key.lower()}", value, catalog) for key, value in keys.items()}
    name = " at ".join(parts.pop(key) for key in ("accelerator", "name", "usd_per_gpu_hour") if key in parts)
    others = [f"{mid_sentence(label(f'{path}.{key}'))} {text}" for key, text in parts.items()]
    return ", ".join(filter(None, [name, *others])) or "on"


def _as_written(value: object) -> str:
    if value is None:
        return LEFT_OUT
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return _number(value)
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_as_written(item)}" for key, item in value.items())
    if isinstance(value, list):
        return f"[{', '.join(map(_as_written, value))}]"
    return str(value)


def _number(value: float) -> str:
    for suffix in "tbm":
        scale = DECIMAL[suffix]
        if scale <= value < 1e18 and value % (scale // 100) == 0:
            return f"{exact(value / scale)}{suffix.upper()}"
    if value and not 1e-9 <= abs(value) < 1e15:
        return f"{value:.15g}".replace("e+", "e")
    text = f"{value:,}" if isinstance(value, int) else exact(value)
    return text if abs(value) >= 10_000 else text.replace(",", "")


def _shortened(text: str) -> str:
    return text if len(text) <= LONGEST else f"{text[: LONGEST - 1]}…"
