"""Assigns the model's blocks to pipeline stages. Only the first, the last and the fullest between are priced."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from costmodel.core.table import Column
from costmodel.core.units import Array
from costmodel.training.frozen import frozen_model_cost
from costmodel.training.layer_costs import Cost, layers_cost, weighted_sum
from costmodel.training.layouts import Layouts
from costmodel.training.workload import Workload


@dataclass(frozen=True)
class Stage:
    """One pipeline stage's cost for a micro-batch."""

    position: Array
    """From 0 to `pp - 1`."""
    block_count: Array
    blocks: Cost
    embedding_and_head: Cost
    """The embedding, the head, both or neither."""
    has_head: Array

    @property
    def total_s(self) -> Array:
        return self.blocks.total_s + self.embedding_and_head.total_s


@dataclass(frozen=True)
class Pipeline:
    stages: list[Stage]
    total: Stage
    """All stages added together."""
    largest_block: Cost


def blocks_per_stage(workload: Workload, pp: Column) -> tuple[Column, Column, Column]:
    """For the first, middle and last stages. Where `pp` does not divide the blocks, the ends go short first."""
    blocks = len(workload.model.blocks)
    most = np.ceil(blocks / pp)
    last = most - (most * pp > blocks)
    if workload.stack.defaults.balances_stages:
        flops = workload.model.forward_flops(1, causal=True)
        head = flops.head / flops.layers * blocks
        last = np.where(pp > 1, np.clip(np.round((blocks + head) / pp - head), 0, last), last)
    share = (blocks - last) / np.maximum(pp - 1, 1)
    first = np.where(pp == 1, last, np.ceil(share) if workload.stack.defaults.balances_stages else np.floor(share))
    return first, np.ceil((blocks - first - last) / np.maximum(pp - 2, 1)) * (pp > 2), last


class LayerCosts(NamedTuple):
    """The costs from which any pipeline is put together. A search prices them once, and takes rows of them."""

    blocks: list[Cost]
    """In the order of the model's `distinct_blocks`."""
    embedding: Cost
    lm_head: Cost
    frozen_model: Cost

    @classmethod
    def of(cls, workload: Workload, layouts: Layouts) -> "LayerCosts":
        model = workload.model
        *blocks, embedding, lm_head = (
            layers_cost(workload, layers, layouts)
            for layers in (*model.distinct_blocks, model.embedding, model.lm_head)
        )
        return cls(blocks, embedding, lm_head, frozen_model_cost(workload, layouts))

    def rows(self, rows: np.ndarray) -> "LayerCosts":
        blocks = [cost_rows(block, rows) for block in self.blocks]
        return LayerCosts(
            blocks, *(cost_rows(each, rows) for each in (self.embedding, self.lm_head, self.frozen_model))
        )


def cost_rows(cost: Cost, rows: np.ndarray) -> Cost:
    return Cost(*(np.take(part, rows, axis=-1) if np.shape(part)[-1:] > (1,) else part for part in cost))


def pipeline(workload: Workload, layouts: Layouts, layers: LayerCosts | None = None) -> Pipeline:
    model, pp = workload.model, layouts.pp
    if layers is None:
        shards, shard_of = distinct_shards(workload, layouts)
        layers = LayerCosts.of(workload, shards).rows(shard_of)
    kinds = list(zip(layers.blocks, model.blocks_before, strict=True))
    embedding, lm_head, frozen_model = layers.embedding, layers.lm_head, layers.frozen_model
    # On a single stage a tied head is the embedding's own table.
    shared = model.tied * (pp == 1)
    lm_head = lm_head._replace(
        dense_params=lm_head.dense_params * (1 - shared), dense_frozen_bytes=lm_head.dense_frozen_bytes * (1 - shared)
    )

    def stage(position: Array, start: Array, count: Array, has_embedding: Array, has_head: Array) -> Stage:
        begin, end = np.asarray(start, dtype=int), np.asarray(start + count, dtype=int)
        frozen = [(count / len(model.blocks), frozen_model)] if workload.frozen else []
        blocks = weighted_sum([*((before[end] - before[begin], cost) for cost, before in kinds), *frozen])
        return Stage(position, count, blocks, weighted_sum([(has_embedding, embedding), (has_head, lm_head)]), has_head)

    first, middle, last = blocks_per_stage(workload, pp)
    total, alone = len(model.blocks), 1.0 * (pp == 1)
    return Pipeline(
        stages=[
            stage(0.0, 0.0, first, 1.0, alone),
            stage(np.minimum(1, pp - 1), (total - middle) // 2, middle, 0.0, 0.0),
            stage(pp - 1, total - last, last, alone, 1.0),
        ],
        total=stage(0.0, 0.0, float(total), 1.0, 1.0),
        largest_block=Cost(*(_largest(parts) for parts in zip(*(cost for cost, _ in kinds), strict=True))),
    )


def _largest(values: tuple[Array, ...]) -> Array:
    return values[0] if len(values) == 1 else np.maximum(values[0], _largest(values[1:]))


def distinct_shards(workload: Workload, layouts: Layouts) -> tuple[Layouts, np.ndarray]:
    """A layer's cost depends on only a few of the columns, so it is priced once for each combination of those."""
    key = np.zeros(len(layouts), dtype=np.int64)
    split = layouts.split(workload.model)
    for column in (layouts.tp, layouts.cp, layouts.ep, layouts.micro_batch, layouts.sequence_parallel, split.expert_tp):
        values, codes = np.unique(column, return_inverse=True)
        key = key * len(values) + codes
    _, first_rows, shard_of = np.unique(key, return_index=True, return_inverse=True)
    return layouts[first_rows], shard_of
