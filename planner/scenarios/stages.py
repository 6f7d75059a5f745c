"""The stages of a plan, and the saved scenarios that can be made stages."""

from django.db.models import QuerySet

from costmodel.core.errors import quoted
from costmodel.kinds import KINDS
from costmodel.kinds.base import StageJob
from planner.core.errors import NotFound
from planner.scenarios.models import Plan, Scenario
from planner.scenarios.search import MAX_OFFERED

STAGE_KINDS = [name for name, kind in KINDS.items() if kind.demands]


def stage_jobs(plan: Plan) -> list[StageJob]:
    """Empty for a kind that has no stages, and until the plan is done."""
    stages = KINDS[plan.kind].stages
    return stages(plan.spec, plan.result) if stages and plan.result else []


def stage_of(plan: Plan, name: str) -> StageJob:
    for stage in stage_jobs(plan):
        if stage.name == name:
            return stage
    raise NotFound(f"Plan {plan.pk} has no result for a stage called {quoted(name)}.")


def offered_as_stages() -> QuerySet[Scenario]:
    """The newest unarchived scenarios that need GPUs, up to as many as a menu can offer."""
    return Scenario.objects.filter(archived=False, kind__in=STAGE_KINDS)[:MAX_OFFERED]
