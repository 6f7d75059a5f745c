"""Finds the best layout on a number of GPUs, and the numbers of GPUs that are worth having."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from costmodel.core.errors import SpecError
from costmodel.core.pareto import pareto_front
from costmodel.core.table import Column
from costmodel.hardware.datasheet import MAX_GPUS
from costmodel.training import space
from costmodel.training.layouts import NONE, Layouts
from costmodel.training.memory import USABLE_SHARE
from costmodel.training.reliability import run_days
from costmodel.training.step import lower_bound_s, training_step
from costmodel.training.workload import TrainingRun

AS_FAST = 1.01
"""Layouts within this ratio of the fastest count as equal, and the simplest of them wins."""
ALTERNATIVES = 4
ROWS_AT_ONCE = 8192  # keeps the working arrays in cache, and memory flat


@dataclass(frozen=True)
class PricedLayouts(Layouts):
    step_s: Column
    days: Column
    memory_bytes: Column


NO_LAYOUTS = PricedLayouts.one()[:0]


def price_layouts(run: TrainingRun, layouts: Layouts) -> PricedLayouts:
    chunks = []
    for chunk in layouts.chunks(ROWS_AT_ONCE):
        step = training_step(run.workload, chunk)
        figures = np.broadcast_arrays(step.time_s, run_days(run, chunk.gpus, step.time_s), step.memory_bytes)
        chunks.append(PricedLayouts(**vars(chunk), step_s=figures[0], days=figures[1], memory_bytes=figures[2]))
    return PricedLayouts.stacked(chunks)


def with_margin(run: TrainingRun, options: PricedLayouts) -> PricedLayouts:
    """Those that fit in memory with the search's margin to spare."""
    return options[options.memory_bytes <= USABLE_SHARE * run.workload.device.memory_bytes]


def best_layouts(run: TrainingRun, gpus: int, most_days: float = np.inf) -> PricedLayouts:
    """The chosen layout and then its alternatives. Where nothing fits, the layout that comes nearest, alone.

    A simpler layout is not chosen over a faster one if that would take the run past `most_days`.
    """
    everything = price_layouts(run, space.on_gpus(run.workload, run.pinned, gpus))
    options = with_margin(run, everything)
    if not len(options):
        options = everything[everything.memory_bytes <= run.workload.device.memory_bytes]
    if not len(options):
        return everything[[np.lexsort((everything.step_s, everything.memory_bytes))[0]]]
    options = options[np.argsort(options.step_s, kind="stable")]
    as_good = (options.step_s <= AS_FAST * options.step_s[0]) & (options.days <= max(most_days, options.days[0]))
    chosen = int(np.argmin(np.where(as_good, _complexity(options), np.inf)))
    # An alternative divides the work another way, rather than differing in a detail.
    strategies = np.stack([options.tp, options.pp, options.cp, options.ep, options.zero_stage >= 2], axis=1)
    best_of_each = np.sort(np.unique(strategies, axis=0, return_index=True)[1])
    others = [row for row in best_of_each if (strategies[row] != strategies[chosen]).any()]
    return options[[chosen, *others[:ALTERNATIVES]]]


def _complexity(layouts: Layouts) -> Column:
    """The number of techniques in use, with ties going to the smaller replica."""
    sizes = (layouts.tp, layouts.pp, layouts.vpp, layouts.cp, layouts.ep, layouts.dp / layouts.zero_group)
    in_use = [*(size > 1 for size in sizes), layouts.recompute != NONE, layouts.zero_stage >= 2]
    return np.asarray(np.count_nonzero(in_use, axis=0) + np.log2(layouts.tp * layouts.pp * layouts.cp) / 100)


def scaling_curve(run: TrainingRun, most_gpus: int = MAX_GPUS) -> PricedLayouts:
    """The fastest layout on each whole number of nodes that beats every smaller number, fewest first.

    It is branch and bound: a layout is priced only if its lower bound beats the best found on as many GPUs or fewer.
    """
    workload, best = run.workload, NO_LAYOUTS
    shards = space.shards(workload, run.pinned)
    for depths in _depth_rounds(space.pipeline_depths(workload, run.pinned)):
        for replicas in shards.cross("pp", depths).chunks(space.CROSS_CHUNK_ROWS):
            with suppress(SpecError):  # none of these can run
                best = _improved(run, best, space.on_whole_nodes(workload, replicas, most_gpus))
    return best


def _improved(run: TrainingRun, best: PricedLayouts, table: Layouts) -> PricedLayouts:
    could_win = _lower_bound_days(run, table) < _best_days_within(best, table.gpus)
    for chunk in table[could_win].chunks(space.CROSS_CHUNK_ROWS):
        with suppress(SpecError):
            found = with_margin(run, price_layouts(run, space.variants(run.workload, run.pinned, chunk)))
            both = PricedLayouts.stacked([best, found])
            best = both[pareto_front(both.gpus, both.days)]
    return best


def _depth_rounds(depths: list[int]) -> list[list[int]]:
    """Powers of two go first, one at a time: they give most GPU counts a good layout, and so prune the most."""
    others = [pp for pp in depths if pp.bit_count() > 1]
    return [[pp] for pp in depths if pp.bit_count() == 1] + [others[i : i + 6] for i in range(0, len(others), 6)]


def _lower_bound_days(run: TrainingRun, table: Layouts) -> Column:
    table = replace(table, vpp=np.maximum(space.most_chunks(run.workload, table.pp), run.pinned.vpp or 1))
    bounds = (run_days(run, chunk.gpus, lower_bound_s(run.workload, chunk)) for chunk in table.chunks(4 * ROWS_AT_ONCE))
    return np.concatenate([np.asarray(days) for days in bounds])


def _best_days_within(best: PricedLayouts, gpus: Column) -> Column:
    return np.concatenate([[np.inf], best.days])[np.searchsorted(best.gpus, gpus, side="right")]
