"""`kind: training`: a run that holds its GPUs until its tokens are done."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from costmodel.catalog import Catalog
from costmodel.core.constants import Constants
from costmodel.core.units import GIB, Array, scalar
from costmodel.kinds import slowdowns
from costmodel.kinds.base import Figures, Kind, Predictor, Prepared, RunDemand, SpecKeys, Tradeoff, without
from costmodel.kinds.ranking import prepare_with_ranking
from costmodel.training.job import TrainingJob
from costmodel.training.plan import plan_training
from costmodel.training.reliability import spare_gpus
from costmodel.training.result import TrainingResult
from costmodel.training.search import best_layouts
from costmodel.training.sizing import check_training, days_by_nodes
from costmodel.training.spec import TrainingSpec
from costmodel.training.step import training_step

ALLOCATED_GIB = "allocated_gib"
"""Memory without the runtime's part, which a reading of PyTorch's allocator does not see."""
OVERFLOW, UNDERFLOW = "overflow", "underflow"
"""Predicted memory over the device's: at least 1, and at most 1. A run that worked is a measurement that the first was
1, and a run that ran out of memory that the second was."""


def _prepare(spec: TrainingSpec, catalog: Catalog, constants: Constants) -> Prepared:
    job = TrainingJob.of(spec, catalog, constants)
    return prepare_with_ranking(job, catalog, check=check_training, plan=plan_training, cost=TRADEOFF.cost)


def _on_gpus(spec: SpecKeys, planned: Figures, gpus: int) -> SpecKeys:
    """A plan of the first release, which has no `recipe`, keeps its batch on its own GPUs. Later ones get it again."""
    keeps_batch = gpus == planned["gpus"] and "recipe" not in planned
    return spec | {"gpus": gpus} | ({"global_batch": planned["global_batch"]} if keeps_batch else {})


def _days_by_gpus(spec: SpecKeys, catalog: Catalog, most_gpus: int) -> dict[int, float]:
    job = TrainingJob.of(TrainingSpec.parse(without(spec, "layout") | {"gpus": 1}), catalog)
    job.run.workload.device.compute_format(job.spec.precision)
    return days_by_nodes(job, most_gpus)


def _spare_gpus(spec: SpecKeys, catalog: Catalog) -> Callable[[int], int]:
    job = TrainingJob.of(TrainingSpec.parse(spec | {"gpus": 1}), catalog)
    return partial(spare_gpus, job.run)


def _predictor(spec: TrainingSpec, catalog: Catalog, constants: Constants) -> Predictor:
    job, gpus = TrainingJob.of(spec, catalog, constants), spec.gpus or 1
    workload, layout = job.run.workload, best_layouts(job.run, gpus)[:1]

    def predict(trial: Constants) -> dict[str, Array]:
        step = training_step(replace(workload, constants=trial), layout)
        fullness = step.memory_bytes / workload.device.memory_bytes
        allocated = (memory.total_bytes - memory.parts["runtime"] for memory in step.memories)
        return {
            "tokens_per_s_per_gpu": workload.tokens_per_step / step.time_s / gpus,
            "memory_gib": step.memory_bytes / GIB,
            ALLOCATED_GIB: reduce(np.maximum, allocated) / GIB,
            OVERFLOW: np.maximum(fullness, 1),
            UNDERFLOW: np.minimum(fullness, 1),
        }

    return Predictor(predict, job.features(workload, gpus, scalar(training_step(workload, layout).traffic_share)))


TRADEOFF = Tradeoff(
    time="days",
    cost="cost_usd",
    work=(
        *("model", "tokens", "dataset", "seq_len", "document_tokens", "method", "lora_targets"),
        "objective",
        "teacher",
    ),
    time_parts=lambda plan: dict(plan["days_breakdown"]),
)
KIND = Kind(
    spec=TrainingSpec,
    result=TrainingResult,
    prepare=_prepare,
    speeds=("step_time_s", "tokens_per_s_per_gpu"),
    tradeoff=TRADEOFF,
    demands=(
        RunDemand(
            name="training",
            has_whole_run=True,
            targets=("gpus", "deadline_days", "budget_usd", "compare_hardware"),
            on_gpus=_on_gpus,
            days_by_gpus=_days_by_gpus,
            spare_gpus=_spare_gpus,
            slowdowns=slowdowns.of_training,
            as_planned=slowdowns.as_planned,
        ),
    ),
    predictor=_predictor,
)
