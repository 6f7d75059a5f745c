"""The contingency to request: the fraction beyond a plan's estimate that covers its range."""

import math

from costmodel.core.results import Range
from planner.capacity.workload.findings import WorkloadCheck


def covering_contingency(workload: WorkloadCheck) -> float | None:
    """The contingency that covers the slow end of a run's range, or the high end of a service's GPUs."""
    if workload["needed_gpus"] and workload["needed_gpus_range"]:
        return contingency_to_cover(workload["needed_gpus"], workload["needed_gpus_range"])
    if workload["planned_gpu_hours"] and workload["planned_gpu_hours_range"]:
        return contingency_to_cover(workload["planned_gpu_hours"], workload["planned_gpu_hours_range"])
    return None


def contingency_to_cover(estimate: float, spread: Range) -> float:
    """The least fraction, in whole percents, that stretches an estimate to the top of its range."""
    return math.ceil(round(100 * (spread["high"] / estimate - 1), 6)) / 100
