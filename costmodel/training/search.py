"""Finds the best layout on a number of GPUs, and the numbers of GPUs that are worth having."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace

import numpy as np

from costmodel.core.checkpoints import checkpoint
from costmodel.core.pareto import pareto_front
from costmodel.core.table import Column
from costmodel.core.units import DAY_S, GIB, Array
from costmodel.training import space
from costmodel.training.bounds import Indices, Replicas
from costmodel.training.layouts import FULL, NONE, BatchedLayouts, Layouts
from costmodel.training.memory import USABLE_SHARE, micro_batches
from costmodel.training.pipeline import LayerCosts, distinct_shards, pipeline
from costmodel.training.reliability import run_days
from costmodel.training.space import Scope
from costmodel.training.step import training_step
from costmodel.training.workload import TrainingRun

AS_FAST = 1.01
"""Layouts within this ratio of the fastest count as equal, and the simplest of them wins."""
ALTERNATIVES = 4
ROWS_AT_ONCE = 8192  # keeps the working arrays in cache, and memory flat
FIRST_CANDIDATES, CANDIDATES_AT_ONCE = 64, 768
"""A few are priced first, to have something to prune the rest against."""


@dataclass(frozen=True)
class PricedLayouts(BatchedLayouts):
    step_s: Column
    days: Column
    memory_bytes: Column
    host_bytes: Column


NO_LAYOUTS = PricedLayouts.one()[:0]

Wanted = Callable[[PricedLayouts, Column], Array]
"""From the scaling curve found so far, the most days that are of interest on each of some numbers of GPUs.

It may not rise with the GPUs, nor as the curve improves.
"""


def price_layouts(run: TrainingRun, layouts: BatchedLayouts) -> PricedLayouts:
    return PricedLayouts.stacked([NO_LAYOUTS, *(_price(run, chunk) for chunk in layouts.chunks(ROWS_AT_ONCE))])


def _price(run: TrainingRun, layouts: BatchedLayouts, layers: LayerCosts | None = None) -> PricedLayouts:
    checkpoint()
    run = layouts.run(run)
    step = training_step(run.workload, layouts, layers)
    days = run_days(run, layouts.gpus, step.time_s)
    figures = np.broadcast_arrays(step.time_s, days, step.memory_bytes, step.host_bytes)
    return PricedLayouts(*(getattr(layouts, column.name) for column in fields(BatchedLayouts)), *figures)


def with_margin(run: TrainingRun, options: PricedLayouts) -> PricedLayouts:
    """Those that fit in memory with the search's margin to spare."""
    return that_fit(run, options[options.memory_bytes <= USABLE_SHARE * run.workload.device.memory_bytes])


def that_fit(run: TrainingRun, options: PricedLayouts) -> PricedLayouts:
    return options[_fullness(run, options) <= 1]


def _fullness(run: TrainingRun, options: PricedLayouts) -> Column:
    """Of the GPU's memory, or of the host's where its size is known and it is the fuller."""
    host_bytes = (run.workload.nodes.host_memory_gib or np.inf) * GIB
    return np.maximum(options.memory_bytes / run.workload.device.memory_bytes, options.host_bytes / host_bytes)


def best_layouts(run: TrainingRun, gpus: int) -> PricedLayouts:
    """The chosen layout on exactly this many GPUs, and then its alternatives."""
    return best_of(run, space.on_gpus(run.workload, run.pinned, gpus))


def best_of(run: TrainingRun, layouts: BatchedLayouts, chosen: PricedLayouts = NO_LAYOUTS) -> PricedLayouts:
    """The chosen layout and then its alternatives. Where nothing fits, the layout that comes nearest, alone."""
    everything = price_layouts(run, layouts)
    options = with_margin(run, everything) or that_fit(run, everything)
    if not options:
        return everything[np.lexsort((everything.days, everything.memory_bytes, _fullness(run, everything)))[:1]]
    chosen = chosen or _simplest(options, AS_FAST * options.days.min())
    options = PricedLayouts.stacked([chosen, options[np.argsort(options.days, kind="stable")]])
    # An alternative divides the work another way, rather than differing in a detail.
    strategies = np.stack([options.tp, options.pp, options.cp, options.ep, options.zero_stage >= 2], axis=1)
    return options[np.sort(np.unique(strategies, axis=0, return_index=True)[1])[: 1 + ALTERNATIVES]]


def _simplest(options: PricedLayouts, most_days: Array) -> PricedLayouts:
    """On each number of GPUs, the simplest that takes at most so many days. The order of the rows does not matter."""
    options = options[options.days <= most_days]
    last_resort = (getattr(options, column.name) for column in fields(Layouts))
    options = options[np.lexsort((*last_resort, options.days, _complexity(options), options.gpus))]
    return options[np.unique(options.gpus, return_index=True)[1]]


def _complexity(layouts: Layouts) -> Column:
    """The number of techniques in use, with ties going to the smaller replica."""
    sizes = (layouts.tp, layouts.pp, layouts.vpp, layouts.cp, layouts.ep, layouts.dp / layouts.zero_group)
    in_use = [*(size > 1 for size in sizes), layouts.recompute != NONE, layouts.zero_stage >= 2]
    return np.asarray(np.count_nonzero(in_use, axis=0) + np.log2(layouts.tp * layouts.pp * layouts.cp) / 100)


def days_within(curve: PricedLayouts, gpus: Array) -> Column:
    """The curve's days on at most this many GPUs."""
    return np.concatenate([[np.inf], curve.days])[np.searchsorted(curve.gpus, gpus, side="right")]


def _fastest(options: PricedLayouts) -> PricedLayouts:
    return options[pareto_front(options.gpus, options.days)]


def at_counts(counts: list[int]) -> Wanted:
    """Wants the best plan on at most each of these numbers of GPUs, and none between."""
    caps = np.array([*sorted(counts), np.inf])
    return lambda curve, gpus: np.append(days_within(curve, caps[:-1]), 0)[np.searchsorted(caps, gpus)]


def plans(scope: Scope, wanted: Wanted = days_within) -> PricedLayouts:
    """The plan on each number of GPUs that beats every smaller number, as far as it is wanted, fewest first.

    The plan is the simplest layout that is about as fast as the fastest, and no slower than any on fewer GPUs. It keeps
    the memory margin, except on fewer GPUs than any layout that does.
    """

    def most_days(curve: PricedLayouts, gpus: Column) -> Array:
        return AS_FAST * np.minimum(wanted(curve, gpus), days_within(curve, gpus))

    if not scope.stages:
        return NO_LAYOUTS
    checkpoint()
    search = _BranchAndBound(scope)
    options = search.price(most_days)
    roomy, found = with_margin(scope.run, options), search.curve
    tight = options[options.gpus < found.gpus.min(initial=np.inf)]
    if tight := tight[tight.days <= most_days(found, tight.gpus)]:
        tight = tight[tight.gpus < _fewest_with_margin(search, tight.gpus.min(), tight.gpus.max())]
    options = PricedLayouts.stacked([roomy, tight])
    curve = _fastest(options)
    options = options[np.isin(options.gpus, curve.gpus[curve.days <= wanted(found, curve.gpus)])]
    on_fewer = np.inf if scope.keeps_its_gpus else days_within(curve, options.gpus - 1)
    return _simplest(options, np.minimum(AS_FAST * days_within(curve, options.gpus), on_fewer))


def _fewest_with_margin(search: "_BranchAndBound", least_gpus: float, most_gpus: float) -> float:
    """The fewest GPUs on which a layout keeps the margin. It is exact only between the two counts."""

    def any_days_on_fewer(curve: PricedLayouts, gpus: Column) -> Array:
        fewest = curve.gpus.min(initial=most_gpus + 1)
        return np.where((gpus < fewest) & (fewest > least_gpus), np.inf, 0)

    search.price(any_days_on_fewer)
    return float(search.curve.gpus.min(initial=np.inf))


@dataclass(frozen=True)
class _Candidates(BatchedLayouts):
    """Layouts before their variants, or with them."""

    shard: Indices
    """The row of its `LayerCosts`."""
    replica: Indices
    """The row of its `Replicas`."""


@dataclass(frozen=True)
class _Round:
    """The candidates at some depths of pipeline."""

    candidates: _Candidates
    replicas: Replicas
    least_days: Column
    """Of any variant of each candidate."""


class _BranchAndBound:
    """Prices a layout only if its lower bounds leave it a chance, against the best found so far."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.run, self.workload = scope, scope.run, scope.run.workload
        shards, self.shard_of = distinct_shards(self.workload, scope.stages)
        self.layers = LayerCosts.of(self.workload, shards)
        self.model_s = np.asarray(pipeline(self.workload, shards, self.layers).total.total_s)
        self.most_days: Wanted = days_within
        self.curve = NO_LAYOUTS
        """The fastest found on each number of GPUs that beats all smaller ones, of those that keep the margin."""

    def price(self, most_days: Wanted) -> PricedLayouts:
        """Every layout that fits and takes at most `most_days`, as that stands in the end. There may be more."""
        self.most_days, self.curve, found = most_days, NO_LAYOUTS, [NO_LAYOUTS]
        scope = self.scope
        # Powers of two go first: they give most GPU counts a good layout, and so prune the most.
        even, odd = ([pp for pp in scope.depths if (pp.bit_count() == 1) == is_power] for is_power in (True, False))
        is_round = space.is_power_of_two(scope.stages.dp)
        for rows, depths in (
            (np.flatnonzero(is_round), even),
            (scope.stages_for(odd), odd),
            (np.flatnonzero(~is_round), even),
        ):
            if round_ := self._round(rows, depths):
                found += self._best_first(round_)
        return PricedLayouts.stacked(found)

    def _limit_days(self, gpus: Column) -> Array:
        return self.most_days(self.curve, gpus)

    def _round(self, rows: Indices, depths: list[int]) -> _Round | None:
        if not np.any(self._limit_days(np.ones(1))):  # nothing more is wanted on any number of GPUs
            return None
        rows, pp = self._with_a_chance(rows, depths)
        if not len(rows):
            return None
        shard = self.shard_of[rows]
        _, first, replica = np.unique(shard * (max(depths) + 1) + pp, return_index=True, return_inverse=True)

        def candidates(chosen: Indices | slice) -> _Candidates:
            table = replace(self.scope.stages[rows[chosen]], pp=pp[chosen].astype(float))
            return _Candidates(**vars(table), shard=shard[chosen], replica=replica[chosen])

        each = candidates(first)
        replicas = Replicas.of(each, pipeline(self.workload, each, self.layers.rows(shard[first])))
        chunks = (candidates(slice(start, start + ROWS_AT_ONCE)) for start in range(0, len(rows), ROWS_AT_ONCE))
        tables, least_days = zip(*(self._hopeful(replicas, chunk) for chunk in chunks), strict=True)
        table = _Candidates.stacked(list(tables))
        return _Round(table, replicas, np.concatenate(least_days)) if table else None

    def _with_a_chance(self, rows: Indices, depths: list[int]) -> tuple[Indices, Indices]:
        """Rows of the scope's stages, each with a depth at which it would be in time with no bubble or failure."""
        stages = self.scope.stages[rows]
        run = stages.run(self.run)
        unpipelined_days = run.steps * micro_batches(run.workload, stages) * self.model_s[self.shard_of[rows]] / DAY_S
        sizes, size_of = np.unique(stages.stage_gpus, return_inverse=True)
        pp = np.array(depths, dtype=int)[:, None]
        in_time = unpipelined_days <= np.take(pp * self._limit_days(pp * sizes), size_of, axis=1)
        depth, row = np.nonzero(in_time & self.scope.allows(replace(stages, pp=pp.astype(float))))
        return rows[row], pp[depth, 0]

    def _hopeful(self, replicas: Replicas, table: _Candidates) -> tuple[_Candidates, Column]:
        """The candidates of which some variant may be in time and may fit, and their least days."""
        checkpoint()
        workload, pinned = self.workload, self.run.pinned
        least_days = self._least_days(replicas, replace(table, vpp=space.most_vpp(workload, pinned, table)))
        in_time = least_days <= self._limit_days(table.gpus)
        table, least_days = table[in_time], least_days[in_time]
        least_bytes = replicas.leanest_bytes(workload, table, table.replica, space.zero_stages(workload, pinned))
        may_fit = least_bytes <= workload.device.memory_bytes
        return table[may_fit], least_days[may_fit]

    def _best_first(self, round_: _Round) -> Iterator[PricedLayouts]:
        gpus, least_days = round_.candidates.gpus, round_.least_days
        counts, count_of = np.unique(gpus, return_inverse=True)
        # Each is ranked against the best bound within twice its GPUs, so that all sizes get a good layout early.
        octave = np.ceil(np.log2(gpus)).astype(int)
        best_days = np.full(octave.max() + 1, np.inf)
        np.minimum.at(best_days, octave, least_days)
        rank = least_days / best_days[octave]
        waiting, at_once = np.arange(len(gpus)), CANDIDATES_AT_ONCE if self.curve else FIRST_CANDIDATES
        while len(waiting := waiting[least_days[waiting] <= np.take(self._limit_days(counts), count_of[waiting])]):
            waiting = waiting[np.argpartition(rank[waiting], min(at_once, len(waiting) - 1))]
            priced = self._priced(round_.replicas, round_.candidates[waiting[:at_once]])
            self.curve = _fastest(PricedLayouts.stacked([self.curve, with_margin(self.run, priced)]))
            yield priced[priced.days <= self._limit_days(priced.gpus)]
            waiting, at_once = waiting[at_once:], CANDIDATES_AT_ONCE

    def _priced(self, replicas: Replicas, table: _Candidates) -> PricedLayouts:
        """The candidates' variants that fit, less any that their bounds rule out. The cheaper bounds go first."""
        scope = self.scope
        table = scope.varied(space.with_chunks, table)
        table = table[self._least_days(replicas, table) <= self._limit_days(table.gpus)]
        table = scope.varied(space.with_memory_savings, table)
        limit_days = np.asarray(self._limit_days(table.gpus))
        hopeful = self._least_days(replicas, table, 1.0 * (table.recompute == FULL)) <= limit_days
        table, limit_days = table[hopeful], limit_days[hopeful]
        memory = replicas.least_memory(self.workload, table, table.replica)
        may_fit = memory.total_bytes <= self.workload.device.memory_bytes
        in_time = self._least_days(replicas, table, memory.recompute_fraction) <= limit_days
        table = scope.runnable(table[may_fit & in_time])
        priced = (_price(self.run, chunk, self.layers.rows(chunk.shard)) for chunk in table.chunks(ROWS_AT_ONCE))
        return that_fit(self.run, PricedLayouts.stacked([NO_LAYOUTS, *priced]))

    def _least_days(self, replicas: Replicas, table: _Candidates, recompute_fraction: Array = 0.0) -> Column:
        step_s = replicas.least_step_s(self.workload, table, table.replica, recompute_fraction)
        return np.asarray(run_days(table.run(self.run), table.gpus, step_s))
