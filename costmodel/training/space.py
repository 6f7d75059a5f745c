"""Which layouts can run, and which of those the search tries."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from costmodel.core.errors import SpecError
from costmodel.core.table import Column, divisors, narrowed, options
from costmodel.training.job import TrainingJob
from costmodel.training.layouts import RECOMPUTE, Layouts
from costmodel.training.memory import interleaving_group, micro_batches

MAX_TP = MAX_CP = 64
MAX_PP = 128
LEAST_TOKENS_PER_CP_RANK = 2048
MAX_MICRO_BATCH_TOKENS = 2**16
MICRO_BATCHES = sorted(factor * 2**power for factor in (1, 3) for power in range(8))
CROSSED_AT_ONCE = 2048
"""Rows, each of which becomes one for every divisor of the batch or every variant. It keeps memory flat."""


def pipeline_depths(job: TrainingJob) -> list[int]:
    blocks, given = len(job.model.blocks), job.spec.layout
    if given.pp is not None and given.pp > blocks + 2:
        raise SpecError.at("layout.pp", f"The model has only {blocks} layers to share out. Give a smaller number.")
    return options(given.pp, range(1, min(blocks, MAX_PP) + 1))


def shards(job: TrainingJob) -> Layouts:
    """The ways to divide one layer and one micro-batch."""
    given, heads, experts = job.spec.layout, job.model.heads, job.model.experts
    widest = min(max(job.fabric.domain_gpus, 8), MAX_TP)
    table = Layouts.one().crossed("tp", options(given.tp, (tp for tp in divisors(heads) if tp <= widest)))
    table = narrowed(
        table, heads % table.tp == 0, "layout.tp", f"Give a number that divides the {heads} attention heads."
    )
    if given.tp is None:
        table = table[np.asarray(job.model.splits_evenly(table.tp))]
    # Sequence parallelism saves memory and time at no cost, so it is on wherever there is something to divide.
    parallel = table.tp > 1 if given.sequence_parallel is None else np.full(len(table), given.sequence_parallel)
    table = replace(table, sequence_parallel=parallel.astype(float))

    rings = (
        cp for cp in divisors(MAX_CP) if job.seq_len % (2 * cp) == 0 and job.seq_len / cp >= LEAST_TOKENS_PER_CP_RANK
    )
    table = table.crossed("cp", options(given.cp, {1, *rings}))
    table = narrowed(
        table, job.seq_len % table.cp == 0, "layout.cp", f"Give a number that divides seq_len, {job.seq_len:,}."
    )

    count = experts.count if experts else 1
    table = table.crossed("ep", options(given.ep, divisors(count)))
    advice = f"Give a number that divides the {count} experts." if experts else "This model has no experts. Give 1."
    table = narrowed(table, count % table.ep == 0, "layout.ep", advice)

    table = table.crossed("micro_batch", options(given.micro_batch, MICRO_BATCHES))
    if given.micro_batch is None:
        table = table[(table.micro_batch == 1) | (table.micro_batch * job.seq_len / table.cp <= MAX_MICRO_BATCH_TOKENS)]
    advice = f"Give a number that divides global_batch, {job.global_batch:,}."
    return narrowed(table, job.global_batch % table.micro_batch == 0, "layout.micro_batch", advice)


def on_gpus(job: TrainingJob, gpus: int) -> Layouts:
    """Every layout that uses exactly this many GPUs. Raises `SpecError` with the rule that left none."""
    given = job.spec.layout
    table = shards(job).crossed("pp", [pp for pp in pipeline_depths(job) if given.pp or gpus % pp == 0])
    table = replace(table, dp=gpus / table.gpus)
    replica = (given.tp or 1) * (given.pp or 1) * (given.cp or 1)
    advice = f"tp × pp × cp is {replica:,}, which must divide gpus ({gpus:,}). Change one of them."
    return variants(job, _runnable(job, narrowed(table, table.dp % 1 == 0, "layout", advice)))


def on_whole_nodes(job: TrainingJob, table: Layouts, most_gpus: int) -> Layouts:
    """These replicas under every data-parallel size that fills whole nodes."""
    table = table.crossed("dp", divisors(job.global_batch))
    whole = (table.gpus % job.hardware.gpus_per_node == 0) & (table.gpus <= most_gpus)
    advice = f"No whole number of {job.hardware.gpus_per_node}-GPU nodes divides this batch. Give a rounder number."
    return _runnable(job, narrowed(table, whole, "global_batch", advice))


def fewest_whole_nodes(job: TrainingJob, most_gpus: int) -> int:
    """The GPUs of some small layout that can run, fitting or not. Raises `SpecError` if there is none."""
    table, refusals = shards(job), []
    for pp in pipeline_depths(job):
        for replicas in table[np.argsort(table.gpus, kind="stable")].crossed("pp", [pp]).chunks(CROSSED_AT_ONCE):
            try:
                return _fewest_with_a_variant(job, on_whole_nodes(job, replicas, most_gpus))
            except SpecError as refusal:
                refusals.append(refusal)
    raise refusals[0]


def _fewest_with_a_variant(job: TrainingJob, table: Layouts) -> int:
    *smaller, largest = np.unique(table.gpus)
    for gpus in smaller:
        with suppress(SpecError):
            return int(variants(job, table[table.gpus == gpus]).gpus[0])
    return int(variants(job, table[table.gpus == largest]).gpus[0])


def _runnable(job: TrainingJob, table: Layouts) -> Layouts:
    advice = "Give a number that divides the GPUs of one pipeline stage, gpus / pp."
    table = narrowed(table, table.stage_gpus % table.ep == 0, "layout.ep", advice)
    units = table.dp * table.micro_batch
    advice = f"Each data-parallel rank needs whole micro-batches. Give a multiple of {int(units.min()):,}."
    return narrowed(table, job.global_batch % units == 0, "global_batch", advice)


def most_chunks(job: TrainingJob, pp: Column) -> Column:
    """A chunk is at least one block, or the embedding, or the head."""
    return np.where(pp > 1, np.maximum((len(job.model.blocks) + 2) // pp, 1), 1)


def variants(job: TrainingJob, table: Layouts) -> Layouts:
    """Adds interleaving, ZeRO and recomputation to layouts whose GPUs are settled."""
    given = job.spec.layout
    stage_blocks = np.ceil(len(job.model.blocks) / np.unique(table.pp[table.pp > 1]))
    chunks = {1, *(vpp for blocks in stage_blocks for vpp in divisors(int(blocks)))}
    table = table.crossed("vpp", options(given.vpp, chunks))
    advice = (
        f"Interleaving needs pp above 1, and pp × vpp of at most {len(job.model.blocks) + 2}. Give a smaller number."
    )
    if given.vpp is None:
        even_chunks = np.ceil(len(job.model.blocks) / table.pp) % table.vpp == 0
        table = table[
            (table.vpp == 1) | (even_chunks & (micro_batches(job, table) % interleaving_group(job, table) == 0))
        ]
    # A user's chunks may be uneven, with some stages a chunk short.
    limit = most_chunks(job, table.pp) + (given.vpp is not None) * (table.pp > 1)
    table = narrowed(table, table.vpp <= limit, "layout.vpp", advice)

    stages = (3,) if given.zero_group else job.software.habits.zero_stages
    table = table.crossed("zero_stage", options(given.zero_stage, stages))
    if given.zero_stage is None and given.zero_group is None:
        # Stages 2 and 3 communicate on every micro-batch, and a pipeline lives on having many.
        table = table[
            (table.zero_stage == 0) | ((table.dp * table.cp > 1) & ((table.zero_stage == 1) | (table.pp == 1)))
        ]
    table = _with_zero_groups(job, table)
    recompute = range(len(RECOMPUTE)) if given.recompute is None else [RECOMPUTE.index(given.recompute)]
    return table.crossed("recompute", recompute)


def _with_zero_groups(job: TrainingJob, table: Layouts) -> Layouts:
    if job.spec.layout.zero_group:
        table = table.crossed("zero_group", [job.spec.layout.zero_group])
        advice = "Give a number that divides the data-parallel size, gpus / (tp × pp × cp)."
        return narrowed(table, table.dp % table.zero_group == 0, "layout.zero_group", advice)
    hybrid = table[table.zero_stage == 3].crossed("zero_group", divisors(job.global_batch))
    in_whole_nodes = (hybrid.zero_group * hybrid.tp * hybrid.cp) % job.hardware.gpus_per_node == 0
    smaller = (hybrid.zero_group < hybrid.dp) & (hybrid.zero_group > 1) & (hybrid.dp % hybrid.zero_group == 0)
    return Layouts.stacked([replace(table, zero_group=table.dp), hybrid[in_whole_nodes & smaller]])
