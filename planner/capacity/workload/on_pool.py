"""A plan's job, run again on a pool's own nodes."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from costmodel.catalog import Catalog
from costmodel.core.documents import folded_keys
from costmodel.core.errors import SpecError
from costmodel.dispatch import prepare
from costmodel.inference.result import InferenceResult
from costmodel.training.result import TrainingResult
from planner.capacity.hardware import pool_nodes
from planner.capacity.models import Pool
from planner.jobs.models import Status
from planner.scenarios.models import Plan

_TARGETS = ("deadline_days", "budget_usd", "compare_hardware")
_SIZING_ONLY = ("headroom", "traffic")


def plan_result(plan: Plan) -> dict[str, Any]:
    """A plan that still waits for a worker is worked out here, from the same frozen inputs."""
    if plan.kind not in ("training", "inference"):
        raise SpecError.at("plan", f"Plan {plan.pk} is of the kind {plan.kind}. Name a training or a serving plan.")
    if plan.job.status in (Status.FAILED, Status.CANCELLED):
        raise SpecError.at("plan", f"Plan {plan.pk} is {plan.job.status}, so it has no result. Run its scenario again.")
    if plan.result is None:
        plan.result = prepare(plan.spec, Catalog.from_stored(plan.catalog)).run()
    return dict(plan.result)


@dataclass(frozen=True)
class OnPool:
    """The model is the one that the plan froze. The hardware is as today's catalog has it."""

    plan: Plan
    pool: Pool
    today: Catalog

    @cached_property
    def planned(self) -> dict[str, Any]:
        return plan_result(self.plan)

    @cached_property
    def catalog(self) -> Catalog:
        return self.today | Catalog(models=Catalog.from_stored(self.plan.catalog).models)

    @cached_property
    def spec(self) -> dict[str, Any]:
        """Without the GPUs and the targets, for which a request has its own terms."""
        given = folded_keys(self.plan.spec)
        kept = {name: value for name, value in given.items() if name not in ("gpus", *_TARGETS) and value is not None}
        return kept | {"hardware": pool_nodes(self.pool)}

    def training(self, gpus: int) -> TrainingResult:
        batch = {"global_batch": self.planned["global_batch"]} if gpus == self.planned["gpus"] else {}
        return cast(TrainingResult, self._run(self.spec | batch | {"gpus": gpus}))

    def serving(self, gpus: int) -> InferenceResult:
        fixed = {name: value for name, value in self.spec.items() if name not in _SIZING_ONLY}
        return cast(InferenceResult, self._run(fixed | {"gpus": gpus}))

    def serving_sized(self) -> InferenceResult | None:
        """With the GPUs that its traffic needs, if it gives a rate of requests."""
        if self.planned["percentile"] is None:
            return None
        return cast(InferenceResult, self._run(self.spec))

    def _run(self, spec: dict[str, Any]) -> Any:
        """The plan's own layout is kept wherever it can run and fits."""
        if "layout" in spec:
            with suppress(SpecError):
                result: Any = prepare(spec, self.catalog).run()
                if result["fits"]:
                    return result
        return prepare({name: value for name, value in spec.items() if name != "layout"}, self.catalog).run()
