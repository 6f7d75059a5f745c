"""How much to ask for beyond a plan."""

import math

from planner.capacity.workload.findings import Workload


def covering_contingency(workload: Workload) -> float | None:
    """The least, in whole percents, that reaches the slow end of a run's range or the high end of a service's GPUs."""
    if workload["needed_gpus"] and workload["needed_gpus_range"]:
        ratio = workload["needed_gpus_range"]["high"] / workload["needed_gpus"]
    elif workload["planned_gpu_hours"] and workload["planned_gpu_hours_range"]:
        ratio = workload["planned_gpu_hours_range"]["high"] / workload["planned_gpu_hours"]
    else:
        return None
    return math.ceil(round(100 * (ratio - 1), 6)) / 100
