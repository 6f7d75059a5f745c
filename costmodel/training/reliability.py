"""Failures, checkpoints and restarts."""

import math
from typing import NamedTuple

import numpy as np

from costmodel.core.units import DAY_S, Array
from costmodel.models.work import UNSPLIT
from costmodel.training.adapters import adapter_params
from costmodel.training.flops import six_nd
from costmodel.training.workload import TrainingRun, Workload

CHECKPOINT_BYTES_PER_S_PER_GPU = 2.3e12 / 40 / 384  # BLOOM wrote 2.3 TB from 384 GPUs in 40 s
SHORTEST_CHECKPOINT_S = 10.0
SPARES_SUFFICE = 0.99
ROUGH_MFU = 0.25
"""Of a whole run, for a length that does not depend on the layout."""
NEVER_S = 1e18
LARGEST_EXPONENT = 50.0  # past this a run never ends, and the figures need only stay finite


class Interruptions(NamedTuple):
    mtbf_s: Array
    checkpoint_s: Array
    interval_s: Array
    goodput: Array
    """The share of elapsed time that goes into steps that are kept."""


def interruptions(run: TrainingRun, gpus: Array, work_s: Array) -> Interruptions:
    """Goodput under failures that arrive at random, with mean time between them M, checkpoint δ and restart R.

    The best interval is τ = √(2δM) (Young 1974). One interval's work is expected to take M e^(R/M) (e^((τ+δ)/M) - 1)
    (Daly 2006).
    """
    given = run.reliability
    mtbf_s = DAY_S / np.maximum(gpus * given.failures_per_gpu_day, DAY_S / NEVER_S)
    checkpoint_s: Array | None = given.checkpoint_s
    if checkpoint_s is None:
        recipe = run.workload.recipe
        bytes_per_param = recipe.value_bytes + recipe.master_bytes + recipe.moment_bytes
        write_s = trained_params(run.workload) * bytes_per_param / (gpus * CHECKPOINT_BYTES_PER_S_PER_GPU)
        checkpoint_s = np.maximum(write_s, SHORTEST_CHECKPOINT_S)
    young_s = np.maximum(np.sqrt(2 * checkpoint_s * mtbf_s), 1)
    interval_s = np.minimum(given.checkpoint_interval_s or young_s, work_s)
    # A run that is shorter than one interval never stops to save.
    segment_s = interval_s + checkpoint_s * np.minimum(work_s / interval_s - 1, 1)
    failures = np.expm1(np.minimum(segment_s / mtbf_s, LARGEST_EXPONENT))
    elapsed_s = failures * mtbf_s * np.exp(np.minimum(given.restart_s / mtbf_s, LARGEST_EXPONENT))
    return Interruptions(mtbf_s, checkpoint_s, interval_s, np.minimum(interval_s / elapsed_s, 1))


def run_days(run: TrainingRun, gpus: Array, step_s: Array) -> Array:
    work_s = run.steps * step_s
    return work_s / interruptions(run, gpus, work_s).goodput / DAY_S


def trained_params(workload: Workload) -> float:
    if not workload.recipe.lora_rank:
        return workload.model.params_total
    return float(workload.model.sum_over_blocks(lambda layer: adapter_params(workload.recipe, layer.linears(UNSPLIT))))


def spare_gpus(run: TrainingRun, gpus: int) -> int:
    return _spare_nodes(run, gpus) * run.workload.nodes.gpus_per_node


def _spare_nodes(run: TrainingRun, gpus: int) -> int:
    """Enough to stand in for the nodes under repair 99% of the time. Their number is Poisson, as in an M/G/∞ queue."""
    given = run.reliability
    if given.spare_nodes is not None:
        return given.spare_nodes
    workload = run.workload
    rough_flops_per_day = ROUGH_MFU * workload.device.peak_flops_per_s(workload.recipe.precision) * DAY_S
    # A run that is shorter than a repair can lose only the nodes that fail while it lasts.
    gpu_days = min(gpus * given.repair_days, six_nd(workload, run.tokens) / rough_flops_per_day)
    mean, nodes = gpu_days * given.failures_per_gpu_day, math.ceil(gpus / workload.nodes.gpus_per_node)
    covered = 0.0
    for spares in range(nodes if mean else 0):
        covered += math.exp(spares * math.log(mean) - mean - math.lgamma(spares + 1))
        if covered >= SPARES_SUFFICE:
            return spares
    return nodes if mean else 0
