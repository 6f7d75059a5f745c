"""The kinds of spec, and the way from a spec of any kind to its result."""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from operator import or_
from typing import Any

from costmodel.catalog import Catalog
from costmodel.catalog.builtin import builtin_catalog
from costmodel.core.constants import Constants, builtin_constants
from costmodel.core.documents import folded_keys
from costmodel.core.errors import SpecError, quoted, suggestion
from costmodel.inference.job import ServingJob
from costmodel.inference.replay import ReplayResult, check_replay, replay
from costmodel.inference.simulation import Requests
from costmodel.inference.spec import InferenceSpec
from costmodel.kinds import chain, collective, inference, matmul, model, precision, training
from costmodel.kinds.base import Kind, Prepared

SCHEMA_VERSION = 1

KINDS: dict[str, Kind] = {
    module.KIND.name: module.KIND for module in (training, inference, model, matmul, chain, collective, precision)
}
"""In the order in which messages, pages and reports list them, so a new kind goes last."""
OTHER_NAMES = {"serving": "inference"}
ANY_SPEC: Any = reduce(or_, (kind.spec for kind in KINDS.values()))
ANY_RESULT: Any = reduce(or_, (kind.result for kind in KINDS.values()))
"""These two are unions of the kinds' types, for the API's schema."""


def kind_name(written: object) -> str:
    """As `KINDS` would have it, whatever its letter case and whichever of its names is used."""
    name = str(written).strip().lower()
    return OTHER_NAMES.get(name, name)


def parse_spec(document: object) -> Any:
    """The spec as its kind's own class. One document is the file, the API's body and the stored scenario."""
    if not isinstance(document, Mapping):
        raise SpecError.at("", "A spec is a set of keys and values, starting with one like kind: training.")
    document = folded_keys(document)
    if document.get("kind") is None:
        raise SpecError.at("kind", f"This is required. Choose from {', '.join(KINDS)}.")
    kind = kind_name(document["kind"])
    if kind not in KINDS:
        raise SpecError.at("kind", f"Unknown kind {quoted(document['kind'])}. {suggestion(kind, KINDS)}")
    return KINDS[kind].spec.parse({**document, "kind": kind})


def prepare(document: object, catalog: Catalog, constants: Constants | None = None) -> Prepared:
    """Does all that can refuse a spec, raising `SpecError`, and leaves the search for `run`."""
    spec = parse_spec(document)
    return KINDS[spec.kind].prepare(spec, catalog, constants or builtin_constants())


def estimate(spec: Mapping[str, Any]) -> dict[str, Any]:
    """The result for one spec, against the built-in catalog. Raises `SpecError` for bad input."""
    return dict(prepare(spec, builtin_catalog()).run())


def prepare_replay(document: object, requests: Requests, catalog: Catalog) -> Callable[[], ReplayResult]:
    """As `prepare`, for a serving spec against a trace."""
    spec = parse_spec(document)
    if not isinstance(spec, InferenceSpec):
        raise SpecError.at("kind", "Only a serving spec can be replayed. Give kind: inference.")
    job = ServingJob.of(spec, catalog)
    check_replay(job, requests)
    return partial(replay, job, requests)
