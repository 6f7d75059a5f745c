"""Reads a config's `quantization_config`, which changes bytes but never counts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from costmodel.core.formats import Format, Precisions
from costmodel.models.model import Model

_BY_METHOD = {
    "fp8": Precisions("fp8", "fp8"),
    "fbgemm_fp8": Precisions("fp8", "fp8"),
    "nvfp4": Precisions("fp4", "fp4"),
    "mxfp4": Precisions("fp4"),
}
_BY_BITS: dict[tuple[str, str], Format] = {
    ("int", "4"): "int4",
    ("int", "8"): "int8",
    ("float", "4"): "fp4",
    ("float", "8"): "fp8",
}


def as_published(model: Model, document: Mapping[str, Any]) -> Model:
    """The decoder with the quantization that its config gives."""
    precisions = published_precisions(document.get("quantization_config"))
    if document.get("quantization_config") and precisions is None:
        note = "The config's quantization is not recognised, so serving takes bf16 unless precision is given."
        return replace(model, assumptions=(*model.assumptions, note))
    return replace(model, quantization=precisions)


def published_precisions(settings: object) -> Precisions | None:
    """None where the checkpoint is not quantized, or is quantized in a way that is not recognised."""
    if not isinstance(settings, Mapping):
        return None
    method = str(settings.get("quant_algo") or settings.get("quant_method")).lower()
    if method in _BY_METHOD:
        return _BY_METHOD[method]
    groups = settings.get("config_groups")
    group = next(iter(groups.values()), None) if isinstance(groups, Mapping) else None
    if isinstance(group, Mapping):
        weights = _group_format(group.get("weights"))
        return Precisions(weights, _group_format(group.get("input_activations")) or "bf16") if weights else None
    bits = 4 if settings.get("load_in_4bit") else 8 if settings.get("load_in_8bit") else settings.get("bits")
    weights = _BY_BITS.get(("int", str(bits)))
    return Precisions(weights) if weights else None


def _group_format(part: Any) -> Format | None:
    return _BY_BITS.get((str(part.get("type")), str(part.get("num_bits")))) if isinstance(part, Mapping) else None
