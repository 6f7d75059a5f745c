"""What a kind of spec offers to the rest of Ridgeline, which asks it and never which kind it is."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, get_args

from costmodel.catalog import Catalog
from costmodel.catalog.calibration import JobFeatures
from costmodel.catalog.job import Job
from costmodel.core.constants import Constants
from costmodel.core.documents import Document, folded_keys
from costmodel.core.units import Array

SpecKeys: TypeAlias = dict[str, Any]
"""A spec as it was written."""
Figures: TypeAlias = Mapping[str, Any]
"""A result, or its headline, which lacks the lists."""

SIGNIFICANT_DIGITS = 12
"""Figures that differ beyond these differ only by rounding."""


@dataclass(frozen=True)
class Prepared:
    """A spec that is known to have an answer."""

    run: Callable[[], Any]
    entries: Catalog = field(default_factory=Catalog)
    """Only the entries that the spec uses. Estimating against these alone gives the same result."""
    job: Job | None = None
    """The job on the spec's own hardware, for the kinds that have one."""
    stages: Mapping[str, "Prepared"] = field(default_factory=dict)
    """For a kind that is made of other jobs: each of those, by its name."""


@dataclass(frozen=True)
class Tradeoff:
    """What it means for one result to be faster or cheaper than another, in comparisons and sweeps alike."""

    time: str
    cost: str
    """These two name figures of the result."""
    work: tuple[str, ...]
    """The spec's fields that say what work is done."""
    time_parts: Callable[[Figures], dict[str, float]]
    """Named parts that sum to the time."""

    def position(self, result: Figures) -> tuple[float, float] | None:
        """A result's time and cost. None if it does not fit, misses its target, or has no price."""
        time, cost = result.get(self.time), result.get(self.cost)
        if time is None or cost is None or not is_feasible(result):
            return None
        return rounded(time), rounded(cost)

    def is_work(self, path: str) -> bool:
        """A smaller model or fewer tokens is quicker and cheaper without being a better way to do the same job."""
        return path.partition(".")[0] in self.work


def is_feasible(result: Figures) -> bool:
    return result.get("fits") is not False and result.get("meets_target") is not False


def rounded(figure: float) -> float:
    return float(f"{figure:.{SIGNIFICANT_DIGITS}g}")


def without(spec: SpecKeys, *names: str) -> SpecKeys:
    return {name: value for name, value in spec.items() if name not in names}


@dataclass(frozen=True, kw_only=True)
class Demand:
    """How a job holds GPUs over time. Its results have `gpus`, `hardware`, `fits` and `reason`."""

    targets: tuple[str, ...]
    """The spec's fields that choose or compare GPUs. A capacity request's own terms take their place."""
    on_gpus: Callable[[SpecKeys, Figures, int], SpecKeys]
    """From a spec without those fields and the plan's result, the spec of the same job on this many GPUs."""
    unpinned: Callable[[SpecKeys], SpecKeys] = lambda spec: without(spec, "layout")
    """The spec with its layout left to be searched again."""
    applies: Callable[[SpecKeys], bool] = lambda _spec: True
    """Whether a spec of the kind holds GPUs in this way."""


class Slowdown(NamedTuple):
    """A way in which a real run may differ from its plan."""

    name: str
    words: str
    spec: SpecKeys


@dataclass(frozen=True, kw_only=True)
class RunDemand(Demand):
    """A run holds its GPUs until its work is done. Its results have `mfu`, and `days` and `gpu_hours` with ranges."""

    name: str
    """What such runs are called, as in "a training job"."""
    has_whole_run: bool = False
    """Whether a whole run takes longer than `days`. Its results then have `whole_run_days` and `spare_gpus`."""
    days_by_gpus: Callable[[SpecKeys, Catalog, int], dict[int, float]]
    """The days on each whole number of nodes, up to so many GPUs, that beats every smaller number."""
    spare_gpus: Callable[[SpecKeys, Catalog], Callable[[int], int]] = lambda _spec, _catalog: lambda _gpus: 0
    """For a spec, the GPUs that stand by for failed nodes, as a function of those that compute."""
    slowdowns: Callable[[SpecKeys, Figures], Iterable[Slowdown]] | None = None
    """For a run of steps, which can report its progress: from a spec and its result, what may slow those steps."""
    as_planned: Callable[[SpecKeys, Figures], SpecKeys] | None = None
    """For a run that a cluster can be calibrated on: the spec, with all that the search chose written in."""


@dataclass(frozen=True, kw_only=True)
class ServiceDemand(Demand):
    """A service has no end of its own. Its results have `replicas`, `requests_per_s` and `gpus_breakdown`."""

    has_traffic: Callable[[Figures], bool]
    """Whether the plan gives traffic, from which the GPUs that it needs can be found."""
    peak_gpus: Callable[[Figures, float], int]
    """The most GPUs that a sized service needs within so many seconds of its start."""


@dataclass(frozen=True)
class StageJob:
    """One of the jobs that a plan is made of, which a capacity request can be filed for."""

    name: str
    kind: str
    spec: SpecKeys
    result: Figures
    """Of one run."""
    after: tuple[str, ...]
    runs: int
    runs_at_once: int
    contingency: float
    days: float | None
    """How long a service is kept up."""


@dataclass(frozen=True)
class Predictor:
    """A measured run's figures as a function of the constants alone, so that a fit can try many values at once."""

    figures: Callable[[Constants], dict[str, Array]]
    features: JobFeatures

    def __call__(self, trial: Constants) -> dict[str, Array]:
        return self.figures(trial)


@dataclass(frozen=True)
class Kind:
    spec: type[Document]
    result: type
    prepare: Callable[[Any, Catalog, Constants], Prepared]
    """Does all that can refuse a parsed spec, raising `SpecError`, and leaves any search for `Prepared.run`."""
    speeds: tuple[str, ...] = ()
    """The predicted figures from which the others follow. Two results that agree on these share their error."""
    tradeoff: Tradeoff | None = None
    demands: tuple[RunDemand | ServiceDemand, ...] = ()
    """The first that applies to a spec is its own. A question that needs no GPUs has none."""
    predictor: Callable[[Any, Catalog, Constants], Predictor] | None = None
    """For the kinds whose measured runs the constants are fitted to."""
    stages: Callable[[SpecKeys, Figures], list[StageJob]] | None = None
    """For a kind that is made of other jobs: those of a spec and its result, in the order of their starts."""
    written_stages: Callable[[SpecKeys], dict[str, SpecKeys]] = lambda _spec: {}
    """The same stages by name, as a stored spec has them. Each has a `spec`, and needs no result."""

    @property
    def name(self) -> str:
        name: str = get_args(self.spec.model_fields["kind"].annotation)[0]
        return name

    def demand(self, spec: Mapping[str, Any]) -> RunDemand | ServiceDemand | None:
        """How the job of a stored spec holds GPUs. For an empty spec, how the kind's jobs usually do."""
        return next((demand for demand in self.demands if demand.applies(folded_keys(spec))), None)
