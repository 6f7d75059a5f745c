"""The scenario spec: one document that is the file, the API body and the stored scenario."""

from collections.abc import Mapping
from typing import TypeAlias, get_args

from costmodel.core.documents import folded_keys
from costmodel.core.errors import SpecError, quoted, suggestion
from costmodel.inference.spec import InferenceSpec
from costmodel.spec.explore import ChainSpec, CollectiveSpec, MatmulSpec, ModelSpec, PrecisionSpec
from costmodel.training.spec import TrainingSpec

SCHEMA_VERSION = 1

Spec: TypeAlias = TrainingSpec | InferenceSpec | ModelSpec | MatmulSpec | ChainSpec | CollectiveSpec | PrecisionSpec
KINDS: dict[str, type[Spec]] = {get_args(spec.model_fields["kind"].annotation)[0]: spec for spec in get_args(Spec)}


def parse_spec(document: object) -> Spec:
    if not isinstance(document, Mapping):
        raise SpecError.at("", "A spec is a set of keys and values, starting with one like kind: training.")
    document = folded_keys(document)
    if document.get("kind") is None:
        raise SpecError.at("kind", f"This is required. Choose from {', '.join(KINDS)}.")
    kind = str(document["kind"]).strip().lower()
    if kind not in KINDS:
        raise SpecError.at("kind", f"Unknown kind {quoted(document['kind'])}. {suggestion(kind, KINDS)}")
    return KINDS[kind].parse({**document, "kind": kind})
