"""When a project can be had: its placement, as the API and the page give it."""

from datetime import datetime

from typing_extensions import TypedDict

from costmodel.core.errors import SpecError
from planner.capacity.options import OptionsQuery, first_hour
from planner.capacity.projects.placing import PlacedStage, Placement, place_project
from planner.capacity.projects.totals import total
from planner.capacity.workload.findings import Verdict
from planner.core.moments import LATEST
from planner.scenarios.models import Plan


class StageOption(TypedDict):
    name: str
    after: list[str]
    pool: str
    gpus: int
    spare_gpus: int
    """Those of `gpus` that stand by."""
    start: datetime
    end: datetime
    gpu_hours: float
    cost_usd: float | None
    verdict: Verdict
    """What the check of its request would find."""


class ProjectOptions(TypedDict):
    """The end and the totals are null unless every stage has a place. So is the cost if a pool has no price."""

    stages: list[StageOption]
    """In the order of their starts."""
    unavailable: dict[str, str]
    """The reason that a stage has no place, by the stage's name."""
    end: datetime | None
    gpu_hours: float | None
    cost_usd: float | None


def placement_for(plan: Plan, query: OptionsQuery) -> Placement:
    """Whole runs are placed unless the query says otherwise, as they are in filing."""
    for name, unset in (("runs", 1), ("contingency", 0)):
        if getattr(query, name) != unset:
            raise SpecError.at(name, f"Each stage has its own {name}, in the project's spec. Leave this out.")
    whole_run = query.whole_run or "whole_run" not in query.model_fields_set
    return place_project(plan, since=first_hour(query.start), until=query.end, whole_run=whole_run)


def project_options(placement: Placement) -> ProjectOptions:
    stages = [_stage_option(each) for each in placement.stages]
    if placement.unplaced:
        return {"stages": stages, "unavailable": placement.unplaced, "end": None, "gpu_hours": None, "cost_usd": None}
    return {
        "stages": stages,
        "unavailable": {},
        "end": max(each["end"] for each in stages),
        "gpu_hours": sum(each["gpu_hours"] for each in stages),
        "cost_usd": total(each["cost_usd"] for each in stages),
    }


def _stage_option(placed: PlacedStage) -> StageOption:
    terms, check = placed.terms, placed.check
    return {
        "name": placed.stage.name,
        "after": list(placed.stage.after),
        "pool": placed.pool.slug,
        "gpus": terms.gpus,
        "spare_gpus": check["spare_gpus"] or 0,
        "start": terms.start,
        "end": terms.end or LATEST,
        "gpu_hours": terms.gpu_hours or 0,
        "cost_usd": placed.cost_usd,
        "verdict": check["verdict"],
    }
