"""Finds the kind of a spec, and parses it as that."""

from collections.abc import Mapping
from typing import Any

from costmodel.core.documents import folded_keys
from costmodel.core.errors import SpecError, quoted, suggestion
from costmodel.kinds.base import Kind

OTHER_NAMES = {"serving": "inference"}


def kind_name(written: object) -> str:
    """As `KINDS` would have it, whatever its letter case and whichever of its names is used."""
    name = str(written).strip().lower()
    return OTHER_NAMES.get(name, name)


def parse_among(kinds: Mapping[str, Kind], document: object) -> Any:
    """The spec as its kind's own class. One document is the file, the API's body and the stored scenario."""
    if not isinstance(document, Mapping):
        raise SpecError.at("", "A spec is a set of keys and values, starting with one like kind: training.")
    document = folded_keys(document)
    if document.get("kind") is None:
        raise SpecError.at("kind", f"This is required. Choose from {', '.join(kinds)}.")
    kind = kind_name(document["kind"])
    if kind not in kinds:
        raise SpecError.at("kind", f"Unknown kind {quoted(document['kind'])}. {suggestion(kind, kinds)}")
    return kinds[kind].spec.parse({**document, "kind": kind})
