"""A plan's job, run again on a pool's own nodes."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from costmodel.catalog import Catalog
from costmodel.core.documents import folded_keys
from costmodel.core.errors import SpecError
from costmodel.kinds import KINDS, prepare
from costmodel.kinds.base import Figures, RunDemand, ServiceDemand
from planner.capacity.hardware import pool_nodes
from planner.capacity.models import Pool
from planner.capacity.workload.planned import PlannedJob
from planner.capacity.workload.spares import Spares


@dataclass(frozen=True)
class JobOnPool:
    """A plan's job on a pool's hardware. The model is the plan's frozen one, and the hardware is today's catalog's."""

    planned_job: PlannedJob
    pool: Pool
    today: Catalog
    _results: dict[str, Figures] = field(default_factory=dict, init=False, compare=False, repr=False)
    _curves: dict[int, dict[int, float]] = field(default_factory=dict, init=False, compare=False, repr=False)

    @property
    def demand(self) -> RunDemand | ServiceDemand:
        demand = KINDS[self.planned_job.kind].demand(self.planned_job.spec)
        assert demand is not None
        return demand

    @property
    def planned(self) -> Figures:
        return self.planned_job.result

    @cached_property
    def catalog(self) -> Catalog:
        return self.today | Catalog(models=Catalog.from_stored(self.planned_job.plan.catalog).models)

    @cached_property
    def spec(self) -> dict[str, Any]:
        """The plan's spec on the pool's nodes, without its GPUs and targets, which the request's terms replace."""
        given = folded_keys(self.planned_job.spec)
        kept = {name: value for name, value in given.items() if name not in self.demand.targets and value is not None}
        return kept | {"hardware": pool_nodes(self.pool) | self.hosts}

    @cached_property
    def hosts(self) -> dict[str, Any]:
        """What the spec says of the hosts, which no pool does. It holds only for the plan's own accelerator."""
        given = folded_keys(self.planned_job.spec)["hardware"]
        if isinstance(given, str) or self.planned_job.is_for_other_hardware(self.pool):
            return {}
        return {name: value for name, value in folded_keys(given).items() if name.startswith("host_")}

    @cached_property
    def spares(self) -> Spares:
        assert isinstance(self.demand, RunDemand)
        return Spares(self.demand.spare_gpus(self.spec, self.catalog), self.pool.gpus_per_node, self.planned["gpus"])

    def on(self, gpus: int) -> Figures:
        """The job's result on this many of the pool's GPUs."""
        return self._run(self.demand.on_gpus(self.spec, self.planned, gpus))

    def days_by_nodes(self, most_gpus: int) -> dict[int, float]:
        """A run's days on each whole number of nodes that beats every smaller one, with its layout left open."""
        assert isinstance(self.demand, RunDemand)
        if most_gpus not in self._curves:
            self._curves[most_gpus] = self.demand.days_by_gpus(self.spec, self.catalog, most_gpus)
        return self._curves[most_gpus]

    def sized(self) -> Figures:
        """The job's result on as many GPUs as it finds that it needs."""
        return self._run(self.spec)

    def _run(self, spec: dict[str, Any]) -> Figures:
        if repr(spec) not in self._results:
            self._results[repr(spec)] = self._search(spec)
        return self._results[repr(spec)]

    def _search(self, spec: dict[str, Any]) -> Figures:
        """Runs the cost model with the plan's own layout if that is valid and fits, or else searches for one."""
        if (unpinned := self.demand.unpinned(spec)) != spec:
            with suppress(SpecError):
                result: Figures = prepare(spec, self.catalog).run()
                if result["fits"]:
                    return result
        return dict(prepare(unpinned, self.catalog).run())
