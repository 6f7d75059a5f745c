"""The search space: which layouts can run, and which of those the search tries."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from costmodel.core.errors import SpecError
from costmodel.core.table import Column, divisors, given_or, require_rows
from costmodel.training.layouts import RECOMPUTE, Layouts
from costmodel.training.memory import interleaving_group, micro_batches
from costmodel.training.recipe import Axis
from costmodel.training.spec import TrainingLayout
from costmodel.training.workload import Workload

MAX_TP = MAX_CP = 64
MAX_PP = 128
LEAST_TOKENS_PER_CP_RANK = 2048
MAX_MICRO_BATCH_TOKENS = 2**16
MICRO_BATCHES = sorted(factor * 2**power for factor in (1, 3) for power in range(8))
CROSS_CHUNK_ROWS = 2048
"""Rows, each of which becomes one for every divisor of the batch or every variant. It keeps memory flat."""


def pipeline_depths(workload: Workload, pinned: TrainingLayout) -> list[int]:
    blocks = len(workload.model.blocks)
    if pinned.pp is not None and pinned.pp > blocks + 2:
        raise SpecError.at("layout.pp", f"The model has only {blocks} layers to share out. Give a smaller number.")
    return _choices(workload, pinned, "pp", range(1, min(blocks, MAX_PP) + 1))


def _choices(workload: Workload, pinned: TrainingLayout, axis: Axis, possible: Iterable[int]) -> list[int]:
    """The user's value, or else the possible ones where the stack has this kind of parallelism."""
    return given_or(getattr(pinned, axis), possible if axis in workload.recipe.defaults.axes else [1])


def shards(workload: Workload, pinned: TrainingLayout) -> Layouts:
    """Every combination of tp, cp, ep and micro-batch: the ways to divide one layer's work."""
    heads, experts = workload.model.heads, workload.model.experts
    widest = min(max(workload.fabric.domain_gpus, 8), MAX_TP)
    table = Layouts.one().cross("tp", _choices(workload, pinned, "tp", (tp for tp in divisors(heads) if tp <= widest)))
    table = require_rows(
        table, heads % table.tp == 0, "layout.tp", f"Give a number that divides the {heads} attention heads."
    )
    if pinned.tp is None:
        table = table[np.asarray(workload.model.splits_evenly(table.tp))]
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
        table = table[
            (table.micro_batch == 1) | (table.micro_batch * workload.seq_len / table.cp <= MAX_MICRO_BATCH_TOKENS)
        ]
    advice = f"Give a number that divides global_batch, {workload.global_batch:,}."
    return require_rows(table, workload.global_batch % table.micro_batch == 0, "layout.micro_batch", advice)


def on_gpus(workload: Workload, pinned: TrainingLayout, gpus: int) -> Layouts:
    """Every layout that uses exactly this many GPUs. Raises `SpecError` with the rule that left none."""
    table = shards(workload, pinned).cross(
        "pp", [pp for pp in pipeline_depths(workload, pinned) if pinned.pp or gpus % pp == 0]
    )
    table = replace(table, dp=gpus / table.gpus)
    replica = (pinned.tp or 1) * (pinned.pp or 1) * (pinned.cp or 1)
    advice = f"tp × pp × cp is {replica:,}, which must divide gpus ({gpus:,}). Change one of them."
    return variants(workload, pinned, _runnable(workload, require_rows(table, table.dp % 1 == 0, "layout", advice)))


def on_whole_nodes(workload: Workload, table: Layouts, most_gpus: int) -> Layouts:
    """These replicas under every data-parallel size that fills whole nodes."""
    table = table.cross("dp", divisors(workload.global_batch))
    whole = (table.gpus % workload.nodes.gpus_per_node == 0) & (table.gpus <= most_gpus)
    advice = f"No whole number of {workload.nodes.gpus_per_node}-GPU nodes divides this batch. Give a rounder number."
    return _runnable(workload, require_rows(table, whole, "global_batch", advice))


def fewest_whole_nodes(workload: Workload, pinned: TrainingLayout, most_gpus: int) -> int:
    """The GPUs of some small layout that can run, fitting or not. Raises `SpecError` if there is none."""
    table, refusals = shards(workload, pinned), []
    for pp in pipeline_depths(workload, pinned):
        for replicas in table[np.argsort(table.gpus, kind="stable")].cross("pp", [pp]).chunks(CROSS_CHUNK_ROWS):
            try:
                return _fewest_with_a_variant(workload, pinned, on_whole_nodes(workload, replicas, most_gpus))
            except SpecError as refusal:
                refusals.append(refusal)
    raise refusals[0]


def _fewest_with_a_variant(workload: Workload, pinned: TrainingLayout, table: Layouts) -> int:
    *smaller, largest = np.unique(table.gpus)
    for gpus in smaller:
        with suppress(SpecError):
            return int(variants(workload, pinned, table[table.gpus == gpus]).gpus[0])
    return int(variants(workload, pinned, table[table.gpus == largest]).gpus[0])


def _runnable(workload: Workload, table: Layouts) -> Layouts:
    advice = "Give a number that divides the GPUs of one pipeline stage, gpus / pp."
    table = require_rows(table, table.stage_gpus % table.ep == 0, "layout.ep", advice)
    units = table.dp * table.micro_batch
    advice = f"Each data-parallel rank needs whole micro-batches. Give a multiple of {int(units.min()):,}."
    return require_rows(table, workload.global_batch % units == 0, "global_batch", advice)


def most_chunks(workload: Workload, pp: Column) -> Column:
    """The largest vpp. A chunk is at least one block, or the embedding, or the head."""
    return np.where(pp > 1, np.maximum((len(workload.model.blocks) + 2) // pp, 1), 1)


def variants(workload: Workload, pinned: TrainingLayout, table: Layouts) -> Layouts:
    """Adds interleaving, ZeRO and recomputation to layouts whose GPUs are settled."""
    stage_blocks = np.ceil(len(workload.model.blocks) / np.unique(table.pp[table.pp > 1]))
    chunks = {1, *(vpp for blocks in stage_blocks for vpp in divisors(int(blocks)))}
    table = table.cross("vpp", _choices(workload, pinned, "vpp", chunks))
    most = len(workload.model.blocks) + 2
    advice = f"Interleaving needs pp above 1, and pp × vpp of at most {most}. Give a smaller number."
    if pinned.vpp is None:
        even_chunks = np.ceil(len(workload.model.blocks) / table.pp) % table.vpp == 0
        table = table[
            (table.vpp == 1)
            | (even_chunks & (micro_batches(workload, table) % interleaving_group(workload, table) == 0))
        ]
    # A user's chunks may be uneven, with some stages a chunk short.
    limit = most_chunks(workload, table.pp) + (pinned.vpp is not None) * (table.pp > 1)
    table = require_rows(table, table.vpp <= limit, "layout.vpp", advice)

    stages = (3,) if pinned.zero_group else workload.stack.defaults.zero_stages
    table = table.cross("zero_stage", given_or(pinned.zero_stage, stages))
    if pinned.zero_stage is None and pinned.zero_group is None:
        # Stages 2 and 3 communicate on every micro-batch, and a pipeline lives on having many.
        table = table[
            (table.zero_stage == 0) | ((table.dp * table.cp > 1) & ((table.zero_stage == 1) | (table.pp == 1)))
        ]
    table = _with_zero_groups(workload, pinned, table)
    recompute = range(len(RECOMPUTE)) if pinned.recompute is None else [RECOMPUTE.index(pinned.recompute)]
    return table.cross("recompute", recompute)


def _with_zero_groups(workload: Workload, pinned: TrainingLayout, table: Layouts) -> Layouts:
    if pinned.zero_group:
        table = table.cross("zero_group", [pinned.zero_group])
        advice = "Give a number that divides the data-parallel size, gpus / (tp × pp × cp)."
        return require_rows(table, table.dp % table.zero_group == 0, "layout.zero_group", advice)
    hybrid = table[table.zero_stage == 3].cross("zero_group", divisors(workload.global_batch))
    in_whole_nodes = (hybrid.zero_group * hybrid.tp * hybrid.cp) % workload.nodes.gpus_per_node == 0
    smaller = (hybrid.zero_group < hybrid.dp) & (hybrid.zero_group > 1) & (hybrid.dp % hybrid.zero_group == 0)
    return Layouts.stacked([replace(table, zero_group=table.dp), hybrid[in_whole_nodes & smaller]])
