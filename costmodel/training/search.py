"""Finds the best layout on a number of GPUs, and the numbers of GPUs that are worth having."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from costmodel.core.errors import SpecError
from costmodel.core.table import Column
from costmodel.hardware.datasheet import MAX_GPUS
from costmodel.training import space
from costmodel.training.job import TrainingJob
from costmodel.training.layouts import NONE, Layouts
from costmodel.training.memory import USABLE_SHARE
from costmodel.training.reliability import run_days
from costmodel.training.step import floor_s, training_step

AS_FAST = 1.01
"""Layouts within this ratio of the fastest count as equal, and the simplest of them wins."""
ALTERNATIVES = 4
ROWS_AT_ONCE = 8192  # keeps the working arrays in cache, and memory flat


@dataclass(frozen=True)
class Priced(Layouts):
    step_s: Column
    days: Column
    memory_bytes: Column


def priced(job: TrainingJob, layouts: Layouts) -> Priced:
    chunks = []
    for chunk in layouts.chunks(ROWS_AT_ONCE):
        step = training_step(job, chunk)
        figures = np.broadcast_arrays(step.time_s, run_days(job, chunk.gpus, step.time_s), step.memory_bytes)
        chunks.append(Priced(**vars(chunk), step_s=figures[0], days=figures[1], memory_bytes=figures[2]))
    return Priced.stacked(chunks)


def with_margin(job: TrainingJob, options: Priced) -> Priced:
    return options[options.memory_bytes <= USABLE_SHARE * job.device.memory_bytes]


def ranked(job: TrainingJob, gpus: int, most_days: float = np.inf) -> Priced:
    """The chosen layout and then its alternatives. Where nothing fits, the layout that comes nearest, alone."""
    everything = priced(job, space.on_gpus(job, gpus))
    options = with_margin(job, everything)
    if not len(options):
        options = everything[everything.memory_bytes <= job.device.memory_bytes]
    if not len(options):
        return everything[[np.lexsort((everything.step_s, everything.memory_bytes))[0]]]

    options = options[np.argsort(options.step_s, kind="stable")]
    as_good = (options.step_s <= AS_FAST * options.step_s[0]) & (options.days <= max(most_days, options.days[0]))
    chosen = int(np.argmin(np.where(as_good, _complexity(options), np.inf)))
    # An alternative divides the work another way, rather than differing in a detail.
    kinds = np.stack([options.tp, options.pp, options.cp, options.ep, options.zero_stage >= 2], axis=1)
    best_of_each = np.sort(np.unique(kinds, axis=0, return_index=True)[1])
    others = [row for row in best_of_each if (kinds[row] != kinds[chosen]).any()]
    return options[[chosen, *others[:ALTERNATIVES]]]


def _complexity(layouts: Layouts) -> Column:
    """The number of techniques in use, with ties going to the smaller replica."""
    sizes = (layouts.tp, layouts.pp, layouts.vpp, layouts.cp, layouts.ep, layouts.dp / layouts.zero_group)
    techniques = sum(size > 1 for size in sizes) + (layouts.recompute != NONE) + (layouts.zero_stage >= 2)
    return np.asarray(techniques + np.log2(layouts.tp * layouts.pp * layouts.cp) / 100)


def staircase(job: TrainingJob, most_gpus: int = MAX_GPUS) -> Priced:
    """The fastest layout on each whole number of nodes that beats every smaller number, fewest first.

    A layout is priced only if its floor is below the best found so far on as many GPUs or fewer.
    """
    shards, best = space.shards(job), Priced.one()[:0]
    for depths in _depth_rounds(space.pipeline_depths(job)):
        for replicas in shards.crossed("pp", depths).chunks(space.CROSSED_AT_ONCE):
            with suppress(SpecError):  # none of these can run
                best = _with_better(job, best, space.on_whole_nodes(job, replicas, most_gpus))
    return best


def _with_better(job: TrainingJob, best: Priced, table: Layouts) -> Priced:
    hopeful = _floor_days(job, table) < _best_days_within(best, table.gpus)
    for chunk in table[hopeful].chunks(space.CROSSED_AT_ONCE):
        with suppress(SpecError):
            found = with_margin(job, priced(job, space.variants(job, chunk)))
            best = _improving(Priced.stacked([best, found]))
    return best


def _depth_rounds(depths: list[int]) -> list[list[int]]:
    """Powers of two go first, one at a time: they give most GPU counts a good layout, and so prune the most."""
    others = [pp for pp in depths if pp.bit_count() > 1]
    return [[pp] for pp in depths if pp.bit_count() == 1] + [others[i : i + 6] for i in range(0, len(others), 6)]


def _floor_days(job: TrainingJob, table: Layouts) -> Column:
    table = replace(table, vpp=np.maximum(space.most_chunks(job, table.pp), job.spec.layout.vpp or 1))
    chunks = table.chunks(4 * ROWS_AT_ONCE)
    return np.concatenate([np.asarray(run_days(job, chunk.gpus, floor_s(job, chunk))) for chunk in chunks])


def _best_days_within(best: Priced, gpus: Column) -> Column:
    return np.concatenate([[np.inf], best.days])[np.searchsorted(best.gpus, gpus, side="right")]


def _improving(options: Priced) -> Priced:
    options = options[np.lexsort((options.days, options.gpus))]
    fastest_before = np.concatenate([[np.inf], np.minimum.accumulate(options.days)])[:-1]
    return options[options.days < fastest_before]
