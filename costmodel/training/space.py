"""The search space: which layouts can run, and which of those the search tries."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from costmodel.core.errors import SpecError
from costmodel.core.table import Column, divides, divisors, given_or, require_rows
from costmodel.training.batch import OpenBatch
from costmodel.training.layer_costs import most_tokens
from costmodel.training.layouts import RECOMPUTE, BatchedLayouts
from costmodel.training.memory import interleaving_group, micro_batches
from costmodel.training.recipe import Axis
from costmodel.training.runnable import rule_masks, rules_in_force, runnable
from costmodel.training.spec import TrainingLayout
from costmodel.training.workload import TrainingRun, Workload

MAX_TP = MAX_CP = 64
MAX_PP = 128
LEAST_TOKENS_PER_CP_RANK = 2048
MAX_MICRO_BATCH_TOKENS = 2**16
MICRO_BATCHES = sorted(factor * 2**power for factor in (1, 3) for power in range(8))
FEW_NODES = 4
"""Up to this many nodes, any number of GPUs is tried."""
EVERY_DP, EVERY_DP_IF_PINNED = 128, 4096
"""With the batch open, every data-parallel size is tried up to this, and beyond it steps of about one part in this."""

Rows = TypeVar("Rows", bound=BatchedLayouts)
Mask = NDArray[np.bool_]


def pipeline_depths(workload: Workload, pinned: TrainingLayout) -> list[int]:
    blocks = len(workload.model.blocks)
    if pinned.pp is not None and pinned.pp > blocks + 2:
        raise SpecError.at("layout.pp", f"The model has only {blocks} layers to share out. Give a smaller number.")
    return _choices(workload, pinned, "pp", range(1, min(blocks, MAX_PP) + 1))


def _choices(workload: Workload, pinned: TrainingLayout, axis: Axis, possible: Iterable[int]) -> list[int]:
    """The user's value, or else the possible ones where the stack has this kind of parallelism."""
    return given_or(getattr(pinned, axis), possible if axis in workload.recipe.defaults.axes else [1])


def shards(workload: Workload, pinned: TrainingLayout) -> BatchedLayouts:
    """Every combination of tp, cp, ep and micro-batch: the ways to divide one layer's work."""
    heads, experts = workload.model.heads, workload.model.experts
    widest = min(max(workload.fabric.domain_gpus, 8), MAX_TP)
    table = BatchedLayouts.one(global_batch=workload.global_batch)
    table = table.cross("tp", _choices(workload, pinned, "tp", (tp for tp in divisors(heads) if tp <= widest)))
    table = require_rows(
        table, heads % table.tp == 0, "layout.tp", f"Give a number that divides the {heads} attention heads."
    )
    if pinned.tp is None:
        table = table[np.asarray(workload.model.splits_evenly(table.tp))]
    if teacher := workload.teacher:
        advice = f"The teacher is split too. Give a number that divides its {teacher.heads} attention heads."
        table = require_rows(table, teacher.heads % table.tp == 0, "layout.tp", advice)
    # Sequence parallelism saves memory and time at no cost, so it is on wherever there is something to divide.
    parallel = table.tp > 1 if pinned.sequence_parallel is None else np.full(len(table), pinned.sequence_parallel)
    table = replace(table, sequence_parallel=parallel.astype(float))

    rings = (
        cp
        for cp in divisors(MAX_CP)
        if workload.seq_len % (2 * cp) == 0 and workload.seq_len / cp >= LEAST_TOKENS_PER_CP_RANK
    )
    table = table.cross("cp", _choices(workload, pinned, "cp", {1, *rings}))
    table = require_rows(
        table,
        workload.seq_len % table.cp == 0,
        "layout.cp",
        f"Give a number that divides seq_len, {workload.seq_len:,}.",
    )

    count = experts.count if experts else 1
    table = table.cross("ep", _choices(workload, pinned, "ep", divisors(count)))
    advice = f"Give a number that divides the {count} experts." if experts else "This model has no experts. Give 1."
    table = require_rows(table, count % table.ep == 0, "layout.ep", advice)

    table = table.cross("micro_batch", given_or(pinned.micro_batch, MICRO_BATCHES))
    if pinned.micro_batch is None:
        table = table[(table.micro_batch == 1) | (most_tokens(workload, table) <= MAX_MICRO_BATCH_TOKENS)]
    advice = f"Give a number that divides global_batch, {workload.global_batch:,}."
    return require_rows(table, workload.global_batch % table.micro_batch == 0, "layout.micro_batch", advice)


def least_replica_gpus(pinned: TrainingLayout) -> int:
    return (pinned.tp or 1) * (pinned.pp or 1) * (pinned.cp or 1)


def on_gpus(workload: Workload, pinned: TrainingLayout, gpus: int) -> BatchedLayouts:
    """Every layout that uses exactly this many GPUs. Raises `SpecError` with the rule that left none."""
    table = shards(workload, pinned).cross(
        "pp", [pp for pp in pipeline_depths(workload, pinned) if pinned.pp or gpus % pp == 0]
    )
    table = replace(table, dp=gpus / table.gpus)
    advice = f"tp × pp × cp is {least_replica_gpus(pinned):,}, which must divide gpus ({gpus:,}). Change one of them."
    table = require_rows(table, table.dp % 1 == 0, "layout", advice)
    advice = "Give a number that divides the GPUs of one pipeline stage, gpus / pp."
    table = require_rows(table, _holds_the_experts(table), "layout.ep", advice)
    least_batch = int((table.dp * table.micro_batch).min())
    advice = f"Each data-parallel rank needs whole micro-batches. Give a multiple of {least_batch:,}."
    table = require_rows(table, _shares_the_batch(table), "global_batch", advice)
    return runnable(workload, variants(workload, pinned, table))


def _holds_the_experts(table: BatchedLayouts) -> Mask:
    return divides(table.ep, table.stage_gpus)


def _shares_the_batch(table: BatchedLayouts) -> Mask:
    return divides(table.dp * table.micro_batch, table.global_batch)


def is_power_of_two(sizes: Column) -> Mask:
    return np.asarray(np.frexp(sizes)[0] == 1 / 2)


def _interleaves(workload: Workload, table: BatchedLayouts) -> Mask:
    """Whether the micro-batches come in whole groups."""
    workload = table.workload(workload)
    return divides(interleaving_group(workload, table), micro_batches(workload, table))


def _stage_blocks(workload: Workload, table: BatchedLayouts) -> Column:
    return np.where(table.pp > 1, np.ceil(len(workload.model.blocks) / table.pp), 1)


def _most_chunks(workload: Workload, pp: Column) -> Column:
    """A chunk is at least one block, or the embedding, or the head."""
    return np.where(pp > 1, np.maximum((len(workload.model.blocks) + 2) // pp, 1), 1)


def most_vpp(workload: Workload, pinned: TrainingLayout, table: BatchedLayouts) -> Column:
    """No variant of a row has more chunks than this."""
    if pinned.vpp or "vpp" not in workload.recipe.defaults.axes:
        return np.full(len(table), float(pinned.vpp or 1))
    blocks = _stage_blocks(workload, table)
    most = np.where(blocks <= _most_chunks(workload, table.pp), blocks, np.maximum(np.floor(blocks / 2), 1))
    return np.where(_interleaves(workload, table), most, 1)


def zero_stages(workload: Workload, pinned: TrainingLayout) -> list[int]:
    """A group with no stage means stage 3. Offloading needs the stage that shards what it moves."""
    if pinned.zero_stage is not None or pinned.zero_group:
        return given_or(pinned.zero_stage, [3])
    stages = workload.recipe.defaults.zero_stages
    return [stage for stage in stages if stage >= _least_zero_stage(workload)]


def _least_zero_stage(workload: Workload) -> int:
    recipe = workload.recipe
    if "params" in recipe.offload and 3 in recipe.defaults.zero_stages:
        return 3
    return int("optimizer" in recipe.offload)


def variants(workload: Workload, pinned: TrainingLayout, table: Rows) -> Rows:
    """Adds interleaving, ZeRO and recomputation to layouts whose GPUs are settled. Each row is varied on its own."""
    return with_memory_savings(workload, pinned, with_chunks(workload, pinned, table))


def with_chunks(workload: Workload, pinned: TrainingLayout, table: Rows) -> Rows:
    chunks = {vpp for blocks in np.unique(_stage_blocks(workload, table)) for vpp in divisors(int(blocks))}
    vpp, each = np.array(_choices(workload, pinned, "vpp", chunks), dtype=float), table[:, None]
    # A user's chunks may be uneven, with some stages a chunk short.
    allowed = vpp <= _most_chunks(workload, each.pp) + (pinned.vpp is not None) * (each.pp > 1)
    if pinned.vpp is None:
        allowed &= divides(vpp, _stage_blocks(workload, each)) & ((vpp == 1) | _interleaves(workload, each))
    most = len(workload.model.blocks) + 2
    advice = f"Interleaving needs pp above 1, and pp × vpp of at most {most}. Give a smaller number."
    if not allowed.any():
        raise SpecError.at("layout.vpp", advice)
    rows, columns = np.nonzero(allowed)
    return replace(table[rows], vpp=vpp[columns])


def with_memory_savings(workload: Workload, pinned: TrainingLayout, table: Rows) -> Rows:
    stages = zero_stages(workload, pinned)
    table = table.cross("zero_stage", stages)
    # A higher stage needs ranks to shard over. 2 and 3 communicate on every micro-batch, and a pipeline has many,
    # but torchtitan's pipelines have no stage 1 to use instead.
    pipelined = (table.pp == 1) | (table.zero_stage == min((stage for stage in stages if stage), default=0))
    table = table[(table.zero_stage == stages[0]) | ((table.dp * table.cp > 1) & pipelined)]
    table = _with_zero_groups(workload, pinned, table)
    recompute = range(len(RECOMPUTE)) if pinned.recompute is None else [RECOMPUTE.index(pinned.recompute)]
    return table.cross("recompute", recompute)


def _with_zero_groups(workload: Workload, pinned: TrainingLayout, table: Rows) -> Rows:
    """Groups smaller than `dp` are searched only at stage 3, where they keep the gathers on fewer nodes."""
    if pinned.zero_group:
        table = table.cross("zero_group", [pinned.zero_group])
        advice = "Give a number that divides the data-parallel size, gpus / (tp × pp × cp)."
        return require_rows(table, divides(table.zero_group, table.dp), "layout.zero_group", advice)
    hybrid = table[table.zero_stage == 3]
    groups = np.array(sorted({group for dp in np.unique(hybrid.dp) for group in divisors(int(dp))[1:-1]}), dtype=float)
    dp, group_gpus = hybrid.dp[:, None], groups * (hybrid.tp * hybrid.cp)[:, None]
    rows, chosen = np.nonzero((groups < dp) & divides(groups, dp) & divides(workload.nodes.gpus_per_node, group_gpus))
    return table.stacked([replace(table, zero_group=table.dp), replace(hybrid[rows], zero_group=groups[chosen])])


@dataclass(frozen=True)
class Scope:
    """The layouts of a run on every number of GPUs up to `most_gpus`.

    Raising that only adds layouts, and so the best on more GPUs is never slower than the best on fewer.
    """

    run: TrainingRun
    """With the spec's batch, or else the usual one."""
    open_batch: OpenBatch | None
    most_gpus: int
    whole_nodes_only: bool = False

    @property
    def keeps_its_gpus(self) -> bool:
        """A spec that gives both `tp` and `pp` has said how to divide its GPUs, and is planned on all of them."""
        return self.run.pinned.tp is not None and self.run.pinned.pp is not None

    @cached_property
    def depths(self) -> list[int]:
        return pipeline_depths(self.run.workload, self.run.pinned)

    @cached_property
    def stages(self) -> BatchedLayouts:
        """Every way to lay out one pipeline stage: each shard under each data-parallel size."""
        return self._stages(self.run.pinned, self.most_gpus)

    def _stages(self, pinned: TrainingLayout, most_gpus: int) -> BatchedLayouts:
        workload = self.run.workload
        if self.open_batch:
            sizes = self.open_batch.dp_sizes(EVERY_DP_IF_PINNED if self.keeps_its_gpus else EVERY_DP)
            batches = np.asarray(self.open_batch.at(sizes))
            # Any micro-batch may divide one of these.
            workload = replace(workload, global_batch=pinned.micro_batch or math.lcm(*MICRO_BATCHES))
        else:
            sizes = np.array(divisors(workload.global_batch), dtype=float)
            batches = np.full(len(sizes), float(workload.global_batch))
        table, usable = shards(workload, pinned), (sizes <= most_gpus) & divides(pinned.zero_group or 1, sizes)
        grid = replace(table[:, None], dp=sizes[usable], global_batch=batches[usable])
        rows, columns = np.nonzero((grid.stage_gpus <= most_gpus) & _holds_the_experts(grid) & _shares_the_batch(grid))
        return replace(table[rows], dp=grid.dp[columns], global_batch=grid.global_batch[columns])

    def stages_for(self, depths: list[int]) -> NDArray[np.intp]:
        """The rows of `stages` to try at these depths, which are all powers of two or all not.

        With the batch open, an odd factor of the GPUs goes to the pipeline or to the data, and never to both.
        """
        if self.open_batch and not self.run.pinned.pp and any(pp.bit_count() > 1 for pp in depths):
            return np.flatnonzero(is_power_of_two(self.stages.dp))
        return np.arange(len(self.stages))

    def allows(self, table: BatchedLayouts) -> Mask:
        """Of stages that have been given a `pp`."""
        gpus, node, batch = table.gpus, self.run.workload.nodes.gpus_per_node, self.open_batch
        allowed = divides(node, gpus)
        if self.keeps_its_gpus:
            return allowed & (gpus <= self.most_gpus)
        if not self.whole_nodes_only:  # on more nodes, only where a given batch divides over them with no pipeline
            allowed |= (gpus <= FEW_NODES * node) | ((table.pp == 1) & (batch is None))
        if batch:
            allowed &= (table.dp <= batch.usual) | (gpus <= node) | (gpus >= batch.full_replica_gpus * table.dp)
        return allowed & (gpus <= self.most_gpus)

    def variants(self, table: Rows) -> Rows:
        """Those that the stack can run, which may be none."""
        return self.runnable(self.varied(variants, table))

    def varied(self, vary: Callable[[Workload, TrainingLayout, Rows], Rows], table: Rows) -> Rows:
        """Gives no rows where `vary` would refuse them all."""
        with suppress(SpecError):
            return vary(self.run.workload, self.run.pinned, table)
        return table[:0]

    def runnable(self, table: Rows) -> Rows:
        if not table:
            return table
        masks = rule_masks(table.workload(self.run.workload), table)
        return table[np.all([np.full(len(table), True), *compress(masks, self._rules_in_force)], axis=0)]

    @cached_property
    def _rules_in_force(self) -> list[bool]:
        """Which of the stack's rules the spec lets a layout keep. They are judged once, on its smallest layouts."""
        pinned, node = self.run.pinned, self.run.workload.nodes.gpus_per_node
        ranks = node * (pinned.ep or 1) * (pinned.zero_group or 1)
        lean = pinned.model_copy(update={"micro_batch": pinned.micro_batch or 1})
        stages = self._stages(lean, ranks * (pinned.tp or 1) * (pinned.cp or 1))
        for pp in self.depths[:2]:
            if sample := self.varied(variants, stages.cross("pp", [pp])):
                return rules_in_force(rule_masks(sample.workload(self.run.workload), sample))
        return []

    def on_gpus(self, gpus: int) -> BatchedLayouts:
        """Its layouts on exactly this many GPUs."""
        tables = [self.stages[:0]]
        for pp in (pp for pp in self.depths if gpus % pp == 0):
            rows = self.stages_for([pp])
            tables.append(self.stages[rows[self.stages.stage_gpus[rows] == gpus // pp]].cross("pp", [pp]))
        table = BatchedLayouts.stacked(tables)
        return self.variants(table[self.allows(table)])

    def first_that_runs(self, *, largest: bool) -> BatchedLayouts:
        """Its layouts on the fewest or the most GPUs on which any can run, fitting or not. There may be none."""
        counts = np.unique(np.outer(np.unique(self.stages.stage_gpus), self.depths))
        counts = counts[counts <= self.most_gpus]
        tables = (self.on_gpus(int(gpus)) for gpus in (counts[::-1] if largest else counts))
        return next(filter(None, tables), self.stages[:0])
