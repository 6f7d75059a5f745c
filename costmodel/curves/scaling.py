"""A plan's neighbours: the same run on more and fewer GPUs, and the same service with more and fewer users."""

from dataclasses import dataclass, replace

import numpy as np

from costmodel.hardware.datasheet import MAX_GPUS
from costmodel.inference.job import ServingJob
from costmodel.inference.plan import plan_inference
from costmodel.inference.result import InferenceResult
from costmodel.inference.spec import Load, ServingLayout
from costmodel.training.job import TrainingJob
from costmodel.training.search import staircase
from costmodel.training.sizing import gpu_hours

REACH = 8
"""How many times more, and fewer, GPUs than the plan's are looked at."""
MAX_SIZES = 16
MAX_LOADS = 9


@dataclass(frozen=True)
class Size:
    gpus: int
    days: float
    gpu_hours: float
    cost_usd: float | None


def sizes_around(job: TrainingJob, gpus: int) -> list[Size]:
    """The fastest layout on each whole number of nodes that beats every smaller one, thinned to a readable number."""
    stairs = staircase(job, most_gpus=min(REACH * max(gpus, job.hardware.gpus_per_node), MAX_GPUS))
    stairs = stairs[stairs.gpus >= gpus / REACH]
    if not len(stairs):
        return []
    # Of the sizes in each band, the cheapest stands for them all.
    hours = np.asarray(gpu_hours(stairs.gpus, stairs.days))
    bands = np.digitize(stairs.gpus, np.geomspace(stairs.gpus[0], stairs.gpus[-1], MAX_SIZES))
    rows = [np.argmin(np.where(bands == band, hours, np.inf)) for band in np.unique(bands)]
    return [
        Size(
            int(stairs.gpus[row]), float(stairs.days[row]), float(hours[row]), job.hardware.cost_usd(hours[row].item())
        )
        for row in rows
    ]


def loads_around(job: ServingJob, plan: InferenceResult) -> dict[int, InferenceResult]:
    """The plan's GPUs and layout, by the number of users: from one a replica to as many as memory holds."""
    fixed = {"gpus": plan["gpus"], "layout": ServingLayout(**plan["layout"]), "slo": None, "traffic": None}
    each = np.geomspace(1, max(plan["max_concurrency"] // plan["replicas"], 1), MAX_LOADS)
    results = {}
    for users in np.unique(each.round()).astype(int) * plan["replicas"]:
        spec = job.spec.model_copy(update=fixed | {"load": Load.model_construct(concurrency=int(users))})
        results[int(users)] = plan_inference(replace(job, spec=spec))
    return results
