"""The job that a request is for: its plan's own, or one of its plan's stages."""

from dataclasses import dataclass

from costmodel.catalog import Catalog
from costmodel.core.errors import SpecError, quoted
from costmodel.kinds import KINDS, prepare
from costmodel.kinds.base import Figures, SpecKeys, StageJob
from planner.capacity.models import Pool, Request
from planner.capacity.workload.kinds import REQUESTABLE, has_stages
from planner.jobs.models import Status
from planner.scenarios.models import Plan


@dataclass(frozen=True)
class PlannedJob:
    plan: Plan
    kind: str
    spec: SpecKeys
    result: Figures
    days: float | None = None
    """How long a project keeps this service up."""

    @classmethod
    def of(cls, plan: Plan) -> "PlannedJob":
        """The job of a plan that is one job."""
        if has_stages(plan.kind):
            cause = f"Plan {plan.pk} is of the kind {plan.kind}, which takes a request for each stage."
            raise SpecError.at("plan", f"{cause} File them all with POST /api/v1/plans/{plan.pk}/requests/.")
        if plan.kind not in REQUESTABLE:
            cause = f"Plan {plan.pk} is of the kind {plan.kind}, which needs no GPUs."
            raise SpecError.at("plan", f"{cause} Name one of these kinds: {', '.join(REQUESTABLE)}.")
        return cls(plan, plan.kind, plan.spec, plan_result(plan))

    @classmethod
    def of_stage(cls, plan: Plan, stage: StageJob) -> "PlannedJob":
        return cls(plan, stage.kind, stage.spec, stage.result, stage.days)

    @property
    def accelerator(self) -> str:
        return str(self.result["hardware"]["accelerator"])

    def is_for_other_hardware(self, pool: Pool) -> bool:
        return self.accelerator != pool.accelerator_id


def requested_job(request: Request) -> PlannedJob | None:
    """None if it has no plan. A stage's request may also name a plan of its own, and keeps its place in the order."""
    plan, stage = request.plan, request.stage
    if plan is None:
        return None
    if stage is None or not has_stages(plan.kind):
        return PlannedJob.of(plan)
    return PlannedJob.of_stage(plan, named_stage(plan, stage.name))


def named_stage(plan: Plan, name: str) -> StageJob:
    found = next((stage for stage in plan_stages(plan) if stage.name == name), None)
    if found is None:
        raise SpecError.at("plan", f"This request is for the stage {quoted(name)}, which plan {plan.pk} lacks.")
    return found


def plan_stages(plan: Plan) -> list[StageJob]:
    stages = KINDS[plan.kind].stages
    if stages is None:
        cause = f"Plan {plan.pk} is of the kind {plan.kind}, and only a project has stages."
        raise SpecError.at("plan", cause + " File it with POST /api/v1/requests/." * (plan.kind in REQUESTABLE))
    return stages(plan.spec, plan_result(plan))


def plan_result(plan: Plan) -> Figures:
    """If the plan still waits for a worker, its result is computed here from the same frozen inputs."""
    if plan.job.status in (Status.FAILED, Status.CANCELLED):
        raise SpecError.at("plan", f"Plan {plan.pk} is {plan.job.status}, so it has no result. Run its scenario again.")
    if plan.result is None:
        plan.result = prepare(plan.spec, Catalog.from_stored(plan.catalog)).run()
    return dict(plan.result)
