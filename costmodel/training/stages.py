"""Deals the model's blocks out to pipeline stages. The first, the last and the fullest between stand for them all."""

from dataclasses import dataclass

import numpy as np

from costmodel.core.table import Column
from costmodel.core.units import Array
from costmodel.models.layers import Layer
from costmodel.training.job import TrainingJob
from costmodel.training.layouts import Layouts
from costmodel.training.passes import Cost, layers_cost, weighted_sum


@dataclass(frozen=True)
class Stage:
    position: Array
    block_count: Array
    blocks: Cost
    ends: Cost
    """The embedding, the head, both or neither."""
    has_head: Array


@dataclass(frozen=True)
class Pipeline:
    stages: list[Stage]
    whole: Stage
    """All stages added together."""
    largest_block: Cost


def blocks_per_stage(job: TrainingJob, pp: Column) -> tuple[Column, Column, Column]:
    """For the first, middle and last stages. Where `pp` does not divide the blocks, the ends go short first."""
    blocks = len(job.model.blocks)
    most = np.ceil(blocks / pp)
    last = most - (most * pp > blocks)
    if job.software.habits.balances_stages:
        flops = job.model.forward_flops(1, causal=True)
        head = flops.head / flops.layers * blocks
        last = np.where(pp > 1, np.clip(np.round((blocks + head) / pp - head), 0, last), last)
    share = (blocks - last) / np.maximum(pp - 1, 1)
    first = np.where(pp == 1, last, np.ceil(share) if job.software.habits.balances_stages else np.floor(share))
    return first, np.ceil((blocks - first - last) / np.maximum(pp - 2, 1)) * (pp > 2), last


def pipeline(job: TrainingJob, layouts: Layouts) -> Pipeline:
    model, pp = job.model, layouts.pp
    shards, shard_of = _distinct_shards(job, layouts)

    def cost_of(layers: tuple[Layer, ...]) -> Cost:
        cost = layers_cost(job, layers, shards)
        return Cost(*(np.take(part, shard_of, axis=-1) if np.shape(part)[-1:] > (1,) else part for part in cost))

    kinds = [
        (cost_of(block), np.cumsum([0, *(other == block for other in model.blocks)])) for block in model.block_kinds
    ]
    inlet, outlet = cost_of(model.inlet), cost_of(model.outlet)
    # On a single stage a tied head is the embedding's own table.
    shared = model.tied * (pp == 1)
    outlet = outlet._replace(
        dense_params=outlet.dense_params * (1 - shared), frozen_bytes=outlet.frozen_bytes * (1 - shared)
    )

    def stage(position: Array, start: Array, count: Array, has_inlet: Array, has_head: Array) -> Stage:
        begin, end = np.asarray(start, dtype=int), np.asarray(start + count, dtype=int)
        blocks = weighted_sum((before[end] - before[begin], cost) for cost, before in kinds)
        return Stage(position, count, blocks, weighted_sum([(has_inlet, inlet), (has_head, outlet)]), has_head)

    first, middle, last = blocks_per_stage(job, pp)
    total, alone = len(model.blocks), 1.0 * (pp == 1)
    return Pipeline(
        stages=[
            stage(0.0, 0.0, first, 1.0, alone),
            stage(np.minimum(1, pp - 1), (total - middle) // 2, middle, 0.0, 0.0),
            stage(pp - 1, total - last, last, alone, 1.0),
        ],
        whole=stage(0.0, 0.0, float(total), 1.0, 1.0),
        largest_block=Cost(*(_largest(parts) for parts in zip(*(cost for cost, _ in kinds), strict=True))),
    )


def _largest(values: tuple[Array, ...]) -> Array:
    return values[0] if len(values) == 1 else np.maximum(values[0], _largest(values[1:]))


def _distinct_shards(job: TrainingJob, layouts: Layouts) -> tuple[Layouts, np.ndarray]:
    """A layer's cost depends on only a few of the columns, so it is priced once for each combination of those."""
    key = np.zeros(len(layouts), dtype=np.int64)
    split = layouts.split(job.model)
    for column in (layouts.tp, layouts.cp, layouts.ep, layouts.micro_batch, layouts.sequence_parallel, split.expert_tp):
        values, codes = np.unique(column, return_inverse=True)
        key = key * len(values) + codes
    _, first_rows, shard_of = np.unique(key, return_index=True, return_inverse=True)
    return layouts[first_rows], shard_of
