"""Failures, checkpoints and restarts."""

import math
from typing import NamedTuple

import numpy as np

from costmodel.core.units import DAY_S, Array
from costmodel.models.work import WHOLE
from costmodel.training.job import TrainingJob
from costmodel.training.passes import adapter_params

CHECKPOINT_BYTES_PER_PARAM = 14  # a 16-bit weight, its fp32 master and two moments
CHECKPOINT_BYTES_PER_S_PER_GPU = 2.3e12 / 40 / 384  # BLOOM wrote 2.3 TB from 384 GPUs in 40 s
SHORTEST_CHECKPOINT_S = 10.0
SPARES_SUFFICE = 0.99
NEVER_S = 1e18
LARGEST_EXPONENT = 50.0  # past this a run never ends, and the figures need only stay finite


class Interruptions(NamedTuple):
    between_failures_s: Array
    checkpoint_s: Array
    interval_s: Array
    goodput: Array
    """The share of elapsed time that goes into steps that are kept."""


def interruptions(job: TrainingJob, gpus: Array, work_s: Array) -> Interruptions:
    """Young's checkpoint interval, and Daly's expected run time under failures that arrive at random."""
    given = job.spec.reliability
    between_s = DAY_S / np.maximum(gpus * given.failures_per_gpu_day, DAY_S / NEVER_S)
    checkpoint_s: Array | None = given.checkpoint_s
    if checkpoint_s is None:
        write_s = trained_params(job) * CHECKPOINT_BYTES_PER_PARAM / (gpus * CHECKPOINT_BYTES_PER_S_PER_GPU)
        checkpoint_s = np.maximum(write_s, SHORTEST_CHECKPOINT_S)
    best_s = np.maximum(np.sqrt(2 * checkpoint_s * between_s), 1)
    interval_s = np.minimum(given.checkpoint_interval_s or best_s, work_s)
    # A run that is shorter than one interval never stops to save.
    stretch_s = interval_s + checkpoint_s * np.minimum(work_s / interval_s - 1, 1)
    failures = np.expm1(np.minimum(stretch_s / between_s, LARGEST_EXPONENT))
    elapsed_s = failures * between_s * np.exp(np.minimum(given.restart_s / between_s, LARGEST_EXPONENT))
    return Interruptions(between_s, checkpoint_s, interval_s, np.minimum(interval_s / elapsed_s, 1))


def run_days(job: TrainingJob, gpus: Array, step_s: Array) -> Array:
    work_s = job.steps * step_s
    return work_s / interruptions(job, gpus, work_s).goodput / DAY_S


def trained_params(job: TrainingJob) -> float:
    if not job.adapter_rank:
        return job.model.params_total
    return float(job.model.over_blocks(lambda layer: adapter_params(job, layer, WHOLE)))


def spare_nodes(job: TrainingJob, gpus: int) -> int:
    """Enough to stand in for the nodes under repair 99% of the time. Their number is Poisson."""
    given = job.spec.reliability
    if given.spare_nodes is not None:
        return given.spare_nodes
    mean, nodes = gpus * given.failures_per_gpu_day * given.repair_days, math.ceil(gpus / job.hardware.gpus_per_node)
    covered = 0.0
    for spares in range(nodes if mean else 0):
        covered += math.exp(spares * math.log(mean) - mean - math.lgamma(spares + 1))
        if covered >= SPARES_SUFFICE:
            return spares
    return nodes if mean else 0
