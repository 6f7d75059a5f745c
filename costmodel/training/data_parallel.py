"""The traffic that keeps the copies of the model alike: gradients, and under ZeRO the weights as well."""

from typing import NamedTuple

import numpy as np

from costmodel.core.formats import BYTES_PER_VALUE
from costmodel.core.units import MICRO, Array
from costmodel.hardware.network import Group, collective_s, sent_bytes
from costmodel.training.job import TrainingJob
from costmodel.training.layouts import Layouts
from costmodel.training.memory import sharing_ranks
from costmodel.training.stages import Stage


class Traffic(NamedTuple):
    """Before any of it is hidden."""

    each_micro_batch_s: Array
    each_step_s: Array
    each_micro_batch_bytes: Array
    each_step_bytes: Array


def data_traffic(job: TrainingJob, layouts: Layouts, stage: Stage) -> Traffic:
    """Counted in passes round a ring, since an all-reduce is a reduce-scatter and an all-gather."""
    zero, value_bytes = layouts.zero_stage, BYTES_PER_VALUE[job.precisions.plain]
    habits = job.software.habits
    all_reduces = habits.all_reduces_in_fp32 & (zero <= 1)
    gradient_bytes = np.where(all_reduces, BYTES_PER_VALUE["fp32"], value_bytes)
    messages = np.maximum(stage.block_count, 1)  # one for each block
    sharing = sharing_ranks(job, layouts, layouts.zero_group)
    copies = sharing_ranks(job, layouts, layouts.dp)
    kinds = [(stage.blocks.dense_params + stage.ends.dense_params, stage.blocks.frozen_bytes + stage.ends.frozen_bytes)]
    if job.model.experts and not job.adapter_rank:
        kinds.append((stage.blocks.routed_params, 0.0))

    def ring_pass(total_bytes: Array, group: Group) -> np.ndarray:
        time_s = messages * collective_s("all_gather", total_bytes / messages, group, job.fabric) * (total_bytes > 0)
        return np.stack(np.broadcast_arrays(time_s, sent_bytes("all_gather", total_bytes, group.ranks)))

    each_micro_batch = each_step = np.zeros(1)
    for (params, frozen_bytes), ranks, all_ranks in zip(kinds, sharing, copies, strict=False):
        stride = layouts.stage_gpus / all_ranks
        gradients = ring_pass(params * gradient_bytes, Group(ranks, stride))
        weights = ring_pass(params * value_bytes + (zero == 3) * frozen_bytes, Group(ranks, stride))
        between_copies = ring_pass(params * gradient_bytes / ranks, Group(all_ranks / ranks, stride * ranks))
        each_micro_batch = each_micro_batch + (zero >= 2) * gradients + (zero == 3) * 2 * weights
        each_step = each_step + np.select(
            [zero == 0, zero == 1, zero == 2],
            [2 * gradients, (1 + all_reduces) * gradients + weights, weights],
            2 * between_copies,
        )
    unbucketed_s = (
        habits.minimal * (zero == 1) * messages * (sharing[0] - 1) * job.constants["unbucketed_us_per_rank"] * MICRO
    )
    return Traffic(
        each_micro_batch_s=each_micro_batch[0] / job.software.sharded_bandwidth_share,
        each_step_s=each_step[0] + unbucketed_s,
        each_micro_batch_bytes=each_micro_batch[1],
        each_step_bytes=each_step[1],
    )
