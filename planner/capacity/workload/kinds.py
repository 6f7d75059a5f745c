"""The kinds of job that GPUs can be requested for, and how each job holds them."""

from collections.abc import Mapping
from typing import Any

from costmodel.core.errors import joined
from costmodel.kinds import KINDS
from costmodel.kinds.base import RunDemand, ServiceDemand
from planner.presentation.kinds import words_for


def is_run(kind: str, spec: Mapping[str, Any]) -> bool:
    """Whether the job ends when its work is done. A request with no plan has an empty spec."""
    return isinstance(KINDS[kind].demand(spec), RunDemand)


def is_service(kind: str, spec: Mapping[str, Any]) -> bool:
    return isinstance(KINDS[kind].demand(spec), ServiceDemand)


def has_whole_run(kind: str, spec: Mapping[str, Any]) -> bool:
    demand = KINDS[kind].demand(spec)
    return isinstance(demand, RunDemand) and demand.has_whole_run


def has_steps(kind: str) -> bool:
    """Whether its runs can report their progress."""
    return any(isinstance(demand, RunDemand) and demand.slowdowns for demand in KINDS[kind].demands)


def has_stages(kind: str) -> bool:
    """Whether its plans are made of other jobs, each of which takes a request of its own."""
    return KINDS[kind].stages is not None


REQUESTABLE = {name: words_for(name).label for name, kind in KINDS.items() if kind.demands}
"""The label of each requestable kind, by the kind's name."""
DEFAULT_RUN_KIND = next(name for name in KINDS if is_run(name, {}))
DEFAULT_SERVICE_KIND = next(name for name in KINDS if is_service(name, {}))
"""These two are the kinds of a request or a booking that has no plan."""
_RUNS = [demand for kind in KINDS.values() for demand in kind.demands if isinstance(demand, RunDemand)]
RUNS_IN_WORDS = joined((demand.name for demand in _RUNS), "or")
WHOLE_RUNS_IN_WORDS = joined((demand.name for demand in _RUNS if demand.has_whole_run), "or")
