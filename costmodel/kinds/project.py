"""`kind: project`: stages that are each a job of another kind."""

from collections.abc import Mapping
from functools import partial, reduce
from operator import or_
from typing import Any

from costmodel.catalog import Catalog
from costmodel.core.constants import Constants
from costmodel.core.documents import folded_keys
from costmodel.core.errors import SpecError
from costmodel.core.units import DAY_S
from costmodel.kinds.base import Figures, Kind, Prepared, ServiceDemand, SpecKeys, StageJob, Tradeoff
from costmodel.kinds.parsing import kind_name, parse_among
from costmodel.projects.plan import PlannedStage, plan_project
from costmodel.projects.result import ProjectResult
from costmodel.projects.spec import ProjectSpec, Stage, as_name, in_stage


def kind_of(jobs: Mapping[str, Kind]) -> Kind:
    """The kind whose stages may be any of these that need GPUs."""
    return Kind(
        spec=ProjectSpec,
        result=ProjectResult,
        prepare=partial(_prepare, jobs),
        speeds=("gpu_hours",),  # Neither a price nor the schedule changes it, and any stage's speed does.
        tradeoff=TRADEOFF,
        stages=_stage_jobs,
        written_stages=_written_stages,
    )


def _prepare(jobs: Mapping[str, Kind], spec: ProjectSpec, catalog: Catalog, constants: Constants) -> Prepared:
    """Stages with the same spec share one search."""
    prepared: dict[str, Prepared] = {}
    for index, stage in enumerate(spec.stages):
        with in_stage(stage.name, f"stages.{index}.spec"):
            job = _parse_job(jobs, stage.spec)
            if repr(stage.spec) not in prepared:
                prepared[repr(stage.spec)] = jobs[job.kind].prepare(job, catalog, constants)
        with in_stage(stage.name, f"stages.{index}"):
            _check_length(stage, is_service=isinstance(jobs[job.kind].demand(stage.spec), ServiceDemand))

    def run() -> ProjectResult:
        plans = {key: each.run() for key, each in prepared.items()}
        return plan_project(spec, [_planned(jobs, stage, plans[repr(stage.spec)]) for stage in spec.stages])

    by_name = {stage.name: prepared[repr(stage.spec)] for stage in spec.stages}
    return Prepared(run, reduce(or_, (each.entries for each in prepared.values())), stages=by_name)


def _parse_job(jobs: Mapping[str, Kind], document: SpecKeys) -> Any:
    written = kind_name(folded_keys(document).get("kind"))
    if written == "project":
        raise SpecError.at("kind", "A stage cannot be a project. List that project's stages here instead.")
    with_gpus = {name: kind for name, kind in jobs.items() if kind.demands}
    if written in jobs and written not in with_gpus:
        raise SpecError.at("kind", f"A {written} spec needs no GPUs. Choose from {', '.join(with_gpus)}.")
    return parse_among(with_gpus, document)


def _check_length(stage: Stage, *, is_service: bool) -> None:
    if is_service and stage.days is None:
        raise SpecError.at("days", "A service has no end of its own. Give the days for which it is kept up.")
    if is_service and stage.runs > 1:
        raise SpecError.at("runs", "A service has no runs. Remove this, or give the service more traffic.")
    if not is_service and stage.days is not None:
        raise SpecError.at("days", "This is only for a service. A run takes the time that its own spec needs.")


def _planned(jobs: Mapping[str, Kind], stage: Stage, plan: Figures) -> PlannedStage:
    demand = jobs[plan["kind"]].demand(stage.spec)
    if not isinstance(demand, ServiceDemand):
        return PlannedStage(stage, plan, None)
    return PlannedStage(stage, plan, demand.peak_gpus(plan, (stage.days or 0) * DAY_S))


def _written_stages(spec: SpecKeys) -> dict[str, SpecKeys]:
    stages = map(folded_keys, folded_keys(spec)["stages"])
    return {str(as_name(stage["name"])): stage for stage in stages}


def _stage_jobs(spec: SpecKeys, result: Figures) -> list[StageJob]:
    written = _written_stages(spec)
    return [
        StageJob(
            *(stage["name"], stage["kind"], written[stage["name"]]["spec"], stage["plan"], tuple(stage["after"])),
            *(stage["runs"], stage["runs_at_once"], stage["contingency"]),
            days=stage["days"] if stage["is_service"] else None,
        )
        for stage in sorted(result["stages"], key=lambda stage: stage["start_day"])
    ]


def is_work_in_a_stage(job: Kind, path: str) -> bool:
    """Whether a path in a stage's spec says what work is done. A project pays for the whole load, not by the token."""
    return path.partition(".")[0] in ("kind", "load", "traffic") or bool(job.tradeoff and job.tradeoff.is_work(path))


STAGE_WORK = ("runs", "days")
"""A stage's own keys that say what work is done."""
TRADEOFF = Tradeoff(
    time="days", cost="cost_usd", work=("stages",), time_parts=lambda plan: dict(plan["days_breakdown"])
)
