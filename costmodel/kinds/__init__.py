"""The kinds of spec, and the way from a spec of any kind to its result."""

from collections.abc import Callable
from functools import partial, reduce
from operator import or_
from typing import Any

from costmodel.catalog import Catalog
from costmodel.core.constants import Constants, builtin_constants
from costmodel.core.errors import SpecError
from costmodel.inference.job import ServingJob
from costmodel.inference.replay import ReplayResult, check_replay, replay
from costmodel.inference.simulation import Requests
from costmodel.inference.spec import InferenceSpec
from costmodel.kinds import chain, collective, inference, matmul, model, precision, project, rl, training
from costmodel.kinds.base import Kind, Prepared
from costmodel.kinds.parsing import OTHER_NAMES as OTHER_NAMES
from costmodel.kinds.parsing import kind_name as kind_name
from costmodel.kinds.parsing import parse_among

SCHEMA_VERSION = 1

_JOBS = {
    module.KIND.name: module.KIND for module in (training, inference, model, matmul, chain, collective, precision, rl)
}
KINDS: dict[str, Kind] = _JOBS | {"project": project.kind_of(_JOBS)}
"""In the order in which messages, pages and reports list them, so a new kind goes last."""
ANY_SPEC: Any = reduce(or_, (kind.spec for kind in KINDS.values()))
ANY_RESULT: Any = reduce(or_, (kind.result for kind in KINDS.values()))
"""These two are unions of the kinds' types, for the API's schema."""


def parse_spec(document: object) -> Any:
    return parse_among(KINDS, document)


def prepare(document: object, catalog: Catalog, constants: Constants | None = None) -> Prepared:
    """Does all that can refuse a spec, raising `SpecError`, and leaves the search for `run`."""
    spec = parse_spec(document)
    return KINDS[spec.kind].prepare(spec, catalog, constants or builtin_constants())


def prepare_replay(document: object, requests: Requests, catalog: Catalog) -> Callable[[], ReplayResult]:
    """As `prepare`, for a serving spec against a trace."""
    spec = parse_spec(document)
    if not isinstance(spec, InferenceSpec):
        raise SpecError.at("kind", "Only a serving spec can be replayed. Give kind: inference.")
    job = ServingJob.of(spec, catalog)
    check_replay(job, requests)
    return partial(replay, job, requests)
