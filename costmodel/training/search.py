"""Finds the best layout on a number of GPUs, and the numbers of GPUs that are worth having."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace

import numpy as np

from costmodel.core.pareto import pareto_front
from costmodel.core.table import Column
from costmodel.core.units import Array
from costmodel.hardware.datasheet import MAX_GPUS
from costmodel.training import space
from costmodel.training.bounds import ReplicaCosts, least_memory_bytes, least_step_s, replica_costs
from costmodel.training.layouts import FULL, NONE, BatchedLayouts, Layouts
from costmodel.training.memory import USABLE_SHARE
from costmodel.training.reliability import run_days
from costmodel.training.space import Scope
from costmodel.training.step import training_step
from costmodel.training.workload import TrainingRun

AS_FAST = 1.01
"""Layouts within this ratio of the fastest count as equal, and the simplest of them wins."""
ALTERNATIVES = 4
ROWS_AT_ONCE = 8192  # keeps the working arrays in cache, and memory flat


@dataclass(frozen=True)
class PricedLayouts(BatchedLayouts):
    step_s: Column
    days: Column
    memory_bytes: Column


NO_LAYOUTS = PricedLayouts.one()[:0]

Wanted = Callable[[PricedLayouts, Column], Array]
"""From the scaling curve found so far, the most days that are of interest on each of some numbers of GPUs.

It may not rise with the GPUs, nor as the curve improves.
"""


def price_layouts(run: TrainingRun, layouts: BatchedLayouts) -> PricedLayouts:
    chunks = [NO_LAYOUTS]
    for chunk in layouts.chunks(ROWS_AT_ONCE):
        step = training_step(chunk.workload(run.workload), chunk)
        figures = np.broadcast_arrays(step.time_s, run_days(chunk.run(run), chunk.gpus, step.time_s), step.memory_bytes)
        given = (getattr(chunk, column.name) for column in fields(BatchedLayouts))
        chunks.append(PricedLayouts(*given, *figures))
    return PricedLayouts.stacked(chunks)


def with_margin(run: TrainingRun, options: PricedLayouts) -> PricedLayouts:
    """Those that fit in memory with the search's margin to spare."""
    return options[options.memory_bytes <= USABLE_SHARE * run.workload.device.memory_bytes]


def _that_fit(run: TrainingRun, options: PricedLayouts) -> PricedLayouts:
    return options[options.memory_bytes <= run.workload.device.memory_bytes]


def best_layouts(run: TrainingRun, gpus: int) -> PricedLayouts:
    """The chosen layout on exactly this many GPUs, and then its alternatives."""
    return best_of(run, space.on_gpus(run.workload, run.pinned, gpus))


def best_of(run: TrainingRun, layouts: BatchedLayouts, chosen: PricedLayouts = NO_LAYOUTS) -> PricedLayouts:
    """The chosen layout and then its alternatives. Where nothing fits, the layout that comes nearest, alone."""
    everything = price_layouts(run, layouts)
    options = with_margin(run, everything) or _that_fit(run, everything)
    if not options:
        return everything[[np.lexsort((everything.days, everything.memory_bytes))[0]]]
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


def scaling_curve(run: TrainingRun, most_gpus: int = MAX_GPUS) -> PricedLayouts:
    """At the run's own batch, the fastest layout on each whole number of nodes that beats every smaller number."""
    search = _BranchAndBound.of(Scope(run, whole_nodes_only=True), most_gpus)
    return _fastest(with_margin(run, search.price(days_within)))


def plans(scope: Scope, most_gpus: int, wanted: Wanted = days_within) -> PricedLayouts:
    """The plan on each number of GPUs that beats every smaller number, as far as it is wanted, fewest first.

    The plan is the simplest layout that is about as fast as the fastest, and no slower than any on fewer GPUs. It keeps
    the memory margin, except on fewer GPUs than any layout that does.
    """

    def most_days(curve: PricedLayouts, gpus: Column) -> Array:
        return AS_FAST * np.minimum(wanted(curve, gpus), days_within(curve, gpus))

    search = _BranchAndBound.of(scope, most_gpus)
    options = search.price(most_days)
    roomy = with_margin(scope.run, options)
    tight = options[options.gpus < roomy.gpus.min(initial=np.inf)]
    if tight := tight[tight.days <= most_days(_fastest(roomy), tight.gpus)]:
        tight = tight[tight.gpus < search.fewest_gpus_with_margin(tight.gpus.max())]
    options = PricedLayouts.stacked([roomy, tight])
    curve = _fastest(options)
    options = options[np.isin(options.gpus, curve.gpus[curve.days <= wanted(_fastest(roomy), curve.gpus)])]
    on_fewer = np.inf if scope.keeps_its_gpus else days_within(curve, options.gpus - 1)
    return _simplest(options, np.minimum(AS_FAST * days_within(curve, options.gpus), on_fewer))


@dataclass(frozen=True)
class _Candidates(BatchedLayouts):
    replica: Column
    """The row of its `ReplicaCosts`."""


@dataclass(frozen=True)
class _BranchAndBound:
    """Prices a layout only if its lower bounds leave it a chance. Each candidate stands for all of its variants."""

    scope: Scope
    costs: ReplicaCosts
    candidates: _Candidates
    least_days: Column

    @classmethod
    def of(cls, scope: Scope, most_gpus: int) -> "_BranchAndBound":
        run, workload = scope.run, scope.run.workload
        replicas, tables, offset = [], [], 0
        for table, shard_rows in scope.settled(most_gpus):
            _, first, replica = np.unique(shard_rows, return_index=True, return_inverse=True)
            replicas.append(table[first])
            tables.append(_Candidates(**vars(table), replica=replica + offset))
            offset += len(first)
        if not offset:
            return cls(scope, ReplicaCosts.one()[:0], tables[0], np.empty(0))
        costs = ReplicaCosts.stacked(
            [replica_costs(workload, chunk) for chunk in BatchedLayouts.stacked(replicas).chunks(2 * ROWS_AT_ONCE)]
        )
        kept, least_days = [], []
        for chunk in _Candidates.stacked(tables).chunks(2 * ROWS_AT_ONCE):
            one, most_stage = np.ones(len(chunk)), max(space.zero_stages(workload, run.pinned))
            leanest = replace(chunk, zero_stage=most_stage * one, zero_group=chunk.dp, recompute=FULL * one)
            chunk = chunk[_may_fit(run, leanest, costs)]
            quickest = replace(chunk, vpp=space.most_vpp(workload, run.pinned, chunk), recompute=NONE * chunk.dp)
            kept.append(chunk)
            least_days.append(_least_days(run, quickest, costs))
        return cls(scope, costs, _Candidates.stacked(kept), np.concatenate(least_days))

    def price(self, most_days: Wanted) -> PricedLayouts:
        """Every layout that fits within `most_days`, as that stands in the end, and perhaps some more."""
        gpus, found, curve = self.candidates.gpus, [NO_LAYOUTS], NO_LAYOUTS
        counts, count_of = np.unique(gpus, return_inverse=True)
        waiting, at_once = self._most_promising_first(), space.ROWS_TO_VARY // 2
        while len(waiting := waiting[self.least_days[waiting] <= most_days(curve, counts)[count_of[waiting]]]):
            found.append(self._priced(waiting[:at_once], lambda gpus, curve=curve: most_days(curve, gpus)))
            curve = _fastest(PricedLayouts.stacked([curve, with_margin(self.scope.run, found[-1])]))
            found[-1] = found[-1][found[-1].days <= most_days(curve, found[-1].gpus)]
            waiting, at_once = waiting[at_once:], min(2 * at_once, ROWS_AT_ONCE // 4)
        return PricedLayouts.stacked(found)

    def _most_promising_first(self) -> np.ndarray:
        return np.argsort(self.least_days)

    def _priced(self, rows: np.ndarray, most_days: Callable[[Column], Array]) -> PricedLayouts:
        run, table = self.scope.run, self.scope.variants(self.candidates[rows])
        table = table[_least_days(run, table, self.costs) <= most_days(table.gpus)]
        return _that_fit(run, price_layouts(run, table[_may_fit(run, table, self.costs)]))

    def fewest_gpus_with_margin(self, most_gpus: float) -> float:
        """Infinite if it takes more than `most_gpus`."""
        gpus = self.candidates.gpus
        waiting = np.argsort(gpus, kind="stable")[: np.count_nonzero(gpus <= most_gpus)]
        for start in range(0, len(waiting), space.ROWS_TO_VARY):
            rows = waiting[start : start + space.ROWS_TO_VARY]
            if roomy := with_margin(self.scope.run, self._priced(rows, lambda _: np.inf)):
                return float(roomy.gpus.min())
        return np.inf


def _least_days(run: TrainingRun, table: _Candidates, costs: ReplicaCosts) -> Column:
    step_s = least_step_s(run.workload, table, costs[table.replica.astype(int)])
    return np.asarray(run_days(table.run(run), table.gpus, step_s))


def _may_fit(run: TrainingRun, table: _Candidates, costs: ReplicaCosts) -> space.Mask:
    least_bytes = least_memory_bytes(run.workload, table, costs[table.replica.astype(int)])
    return np.asarray(least_bytes <= run.workload.device.memory_bytes)
