"""A plan's job, run again on a pool's own nodes."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from costmodel.catalog import Catalog
from costmodel.core.documents import folded_keys
from costmodel.core.errors import SpecError
from costmodel.kinds import KINDS, prepare
from costmodel.kinds.base import Figures, RunDemand, ServiceDemand
from planner.capacity.hardware import pool_nodes
from planner.capacity.models import Pool
from planner.capacity.workload.kinds import REQUESTABLE
from planner.capacity.workload.spares import Spares
from planner.jobs.models import Status
from planner.scenarios.models import Plan


def plan_result(plan: Plan) -> dict[str, Any]:
    """The result of a plan that a request names.

    If the plan still waits for a worker, it is computed here from the same frozen inputs.
    """
    if plan.kind not in REQUESTABLE:
        wanted = " or ".join(f"a {label.lower()}" for label in REQUESTABLE.values())
        raise SpecError.at("plan", f"Plan {plan.pk} is of the kind {plan.kind}. Name {wanted} plan.")
    if plan.job.status in (Status.FAILED, Status.CANCELLED):
        raise SpecError.at("plan", f"Plan {plan.pk} is {plan.job.status}, so it has no result. Run its scenario again.")
    if plan.result is None:
        plan.result = prepare(plan.spec, Catalog.from_stored(plan.catalog)).run()
    return dict(plan.result)


def is_for_other_hardware(plan: Plan, pool: Pool) -> bool:
    return bool(plan_result(plan)["hardware"]["accelerator"] != pool.accelerator_id)


@dataclass(frozen=True)
class JobOnPool:
    """A plan's job on a pool's hardware. The model is the plan's frozen one, and the hardware is today's catalog's."""

    plan: Plan
    pool: Pool
    today: Catalog

    @property
    def demand(self) -> RunDemand | ServiceDemand:
        demand = KINDS[self.plan.kind].demand(self.plan.spec)
        assert demand is not None
        return demand

    @cached_property
    def planned(self) -> dict[str, Any]:
        return plan_result(self.plan)

    @cached_property
    def catalog(self) -> Catalog:
        return self.today | Catalog(models=Catalog.from_stored(self.plan.catalog).models)

    @cached_property
    def spec(self) -> dict[str, Any]:
        """The plan's spec on the pool's nodes, without its GPUs and targets, which the request's terms replace."""
        given = folded_keys(self.plan.spec)
        kept = {name: value for name, value in given.items() if name not in self.demand.targets and value is not None}
        return kept | {"hardware": pool_nodes(self.pool) | self.hosts}

    @cached_property
    def hosts(self) -> dict[str, Any]:
        """What the spec says of the hosts, which no pool does. It holds only for the plan's own accelerator."""
        given = folded_keys(self.plan.spec)["hardware"]
        if isinstance(given, str) or is_for_other_hardware(self.plan, self.pool):
            return {}
        return {name: value for name, value in folded_keys(given).items() if name.startswith("host_")}

    @cached_property
    def spares(self) -> Spares:
        assert isinstance(self.demand, RunDemand)
        return Spares(self.demand.spare_gpus(self.spec, self.catalog), self.pool.gpus_per_node, self.planned["gpus"])

    def on(self, gpus: int) -> Figures:
        """The job's result on this many of the pool's GPUs."""
        return self._run(self.demand.on_gpus(self.spec, self.planned, gpus))

    def sized(self) -> Figures:
        """The job's result on as many GPUs as it finds that it needs."""
        return self._run(self.spec)

    def _run(self, spec: dict[str, Any]) -> Figures:
        """Runs the cost model with the plan's own layout if that is valid and fits, or else searches for one."""
        if (unpinned := self.demand.unpinned(spec)) != spec:
            with suppress(SpecError):
                result: Figures = prepare(spec, self.catalog).run()
                if result["fits"]:
                    return result
        return dict(prepare(unpinned, self.catalog).run())
