"""`kind: rl`: a run that holds its GPUs until its steps are done."""

from collections.abc import Callable
from functools import partial

from costmodel.catalog import Catalog
from costmodel.catalog.calibration import JobFeatures
from costmodel.core.constants import Constants
from costmodel.core.documents import part_of
from costmodel.kinds import slowdowns
from costmodel.kinds.base import Figures, Kind, Predictor, Prepared, RunDemand, SpecKeys, Tradeoff, without
from costmodel.kinds.ranking import with_datasheet_warnings
from costmodel.rl.job import RlJob
from costmodel.rl.plan import plan_rl
from costmodel.rl.result import RlResult
from costmodel.rl.search import check, choose, days_by_nodes, whole_job
from costmodel.rl.spec import RlSpec
from costmodel.training.reliability import spare_gpus


def _prepare(spec: RlSpec, catalog: Catalog, constants: Constants) -> Prepared:
    job = RlJob.of(spec, catalog, constants)
    check(job)
    return Prepared(lambda: with_datasheet_warnings(plan_rl(job), [job]), job.entries, job)


def _with_open_split(spec: SpecKeys) -> SpecKeys:
    rollout = part_of(spec, "rollout")
    return spec | {"rollout": rollout | {"gpus": "auto"}} if "gpus" in rollout else spec


def _on_gpus(spec: SpecKeys, planned: Figures, gpus: int) -> SpecKeys:
    """A rollout pool keeps its size on the plan's own GPUs. Any other total is divided afresh."""
    if gpus == planned["gpus"] and planned["placement"] == "separate":
        return spec | {"gpus": gpus, "rollout": part_of(spec, "rollout") | {"gpus": planned["rollout_gpus"]}}
    return _with_open_split(spec) | {"gpus": gpus}


def _unpinned(spec: SpecKeys) -> SpecKeys:
    return spec | {role: without(part_of(spec, role), "layout") for role in ("rollout", "trainer") if role in spec}


def _job(spec: SpecKeys, catalog: Catalog) -> RlJob:
    return RlJob.of(RlSpec.parse(_with_open_split(_unpinned(spec)) | {"deadline_days": 1}), catalog)


def _days_by_gpus(spec: SpecKeys, catalog: Catalog, most_gpus: int) -> dict[int, float]:
    check(job := _job(spec, catalog))
    return days_by_nodes(job, most_gpus)


def _spare_gpus(spec: SpecKeys, catalog: Catalog) -> Callable[[int], int]:
    return partial(spare_gpus, whole_job(_job(spec, catalog)))


def _predictor(spec: RlSpec, catalog: Catalog, constants: Constants) -> Predictor:
    job = RlJob.of(spec, catalog, constants)
    _, chosen = choose(job)
    features = JobFeatures(traits=job.traits, sizes={})
    return Predictor(lambda trial: {"step_time_s": sum(chosen.phases_s(trial).values())}, features)


KIND = Kind(
    spec=RlSpec,
    result=RlResult,
    prepare=_prepare,
    speeds=("step_time_s",),
    tradeoff=Tradeoff(
        time="days",
        cost="cost_usd",
        work=(
            *("model", "algorithm", "steps", "prompts_per_step", "group_size", "samples_per_update"),
            *("prompt_tokens", "response_tokens", "max_tokens"),
        ),
        time_parts=lambda plan: dict(plan["days_breakdown"]),
    ),
    demands=(
        RunDemand(
            name="RL",
            has_whole_run=True,
            targets=("gpus", "deadline_days"),
            on_gpus=_on_gpus,
            unpinned=_unpinned,
            days_by_gpus=_days_by_gpus,
            spare_gpus=_spare_gpus,
            slowdowns=slowdowns.of_rl,
        ),
    ),
    predictor=_predictor,
)
