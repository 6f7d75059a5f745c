"""Lower bounds on a step's time and memory, from parts of the step that are priced once for many layouts."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from costmodel.core.table import Column
from costmodel.core.units import Array
from costmodel.training.layer_costs import Cost
from costmodel.training.layouts import FULL, BatchedLayouts, Layouts
from costmodel.training.memory import StageMemory, micro_batches, stage_memory
from costmodel.training.pipeline import Pipeline, Stage, cost_rows
from costmodel.training.step import bubble_s, stragglers_s
from costmodel.training.workload import Workload

Indices = NDArray[np.intp]
_LASTING = ("weights", "gradients", "optimizer", "activations")


class _StageTimes(NamedTuple):
    """For one micro-batch."""

    total_s: Column
    forward_s: Column
    """Of its blocks, which is the least that recomputing them takes."""

    def with_recomputation(self, rows: Indices, recompute_fraction: Array) -> Array:
        return self.total_s[rows] + recompute_fraction * self.forward_s[rows]


@dataclass(frozen=True)
class Replicas:
    """What a layer's shard and `pp` decide, whatever the rest of a layout is. `rows` says which is each layout's."""

    mean: _StageTimes
    slowest: _StageTimes
    full_stage: Stage
    """The first, or the second where that holds more. Any stage's memory is a bound on the fullest's."""
    largest_block: Cost

    @classmethod
    def of(cls, layouts: Layouts, stages: Pipeline) -> "Replicas":
        total, (first, second, _) = stages.total, stages.stages
        totals_s = np.stack([stage.total_s for stage in stages.stages])
        slowest_forward_s = np.choose(totals_s.argmax(axis=0), [stage.blocks.forward_s for stage in stages.stages])
        holds_more = (second.block_count > first.block_count) | (
            second.blocks.routed_params > first.blocks.routed_params
        )
        return cls(
            _StageTimes(np.asarray(total.total_s / layouts.pp), total.blocks.forward_s / layouts.pp),
            _StageTimes(totals_s.max(axis=0), slowest_forward_s),
            _either(holds_more, second, first),
            stages.largest_block,
        )

    def least_step_s(
        self, workload: Workload, layouts: BatchedLayouts, rows: Indices, recompute_fraction: Array = 0.0
    ) -> Array:
        """The pipeline's own work and bubble. It holds for any ZeRO stage, fewer chunks and more recomputation."""
        count = micro_batches(layouts.workload(workload), layouts)
        mean_s, slowest_s = (each.with_recomputation(rows, recompute_fraction) for each in (self.mean, self.slowest))
        pipeline_s = count * mean_s + bubble_s(layouts, count, mean_s, slowest_s)
        return pipeline_s + stragglers_s(workload, layouts, pipeline_s)

    def least_memory(self, workload: Workload, layouts: BatchedLayouts, rows: Indices) -> StageMemory:
        """Of one stage. The step needs at least its memory and its recomputation."""
        stage = self.full_stage
        own = Stage(
            position=np.take(stage.position, rows),
            block_count=np.take(stage.block_count, rows),
            blocks=cost_rows(stage.blocks, rows),
            embedding_and_head=cost_rows(stage.embedding_and_head, rows),
            has_head=np.take(stage.has_head, rows),
        )
        return stage_memory(layouts.workload(workload), layouts, own, cost_rows(self.largest_block, rows))

    def leanest_bytes(
        self, workload: Workload, layouts: BatchedLayouts, rows: Indices, zero_stages: list[int]
    ) -> Array:
        """A bound on every variant's memory: states and checkpoints, with no interleaving and whole ZeRO groups."""
        one = np.ones(len(layouts))
        lean = replace(layouts, vpp=one, zero_group=layouts.dp, recompute=FULL * one)
        stages = (stage for stage in zero_stages if stage or 1 not in zero_stages)  # 1 only takes from 0
        memories = (self.least_memory(workload, replace(lean, zero_stage=stage * one), rows) for stage in stages)
        return reduce(np.minimum, (sum(memory.parts[name] for name in _LASTING) for memory in memories))


def _either(condition: Array, one: Stage, other: Stage) -> Stage:
    def cost(ones: Cost, others: Cost) -> Cost:
        return Cost(*(np.where(condition, *parts) for parts in zip(ones, others, strict=True)))

    return Stage(
        position=np.where(condition, one.position, other.position),
        block_count=np.where(condition, one.block_count, other.block_count),
        blocks=cost(one.blocks, other.blocks),
        embedding_and_head=cost(one.embedding_and_head, other.embedding_and_head),
        has_head=np.where(condition, one.has_head, other.has_head),
    )
