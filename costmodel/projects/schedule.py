"""When each stage runs.

Under a cap on GPUs this is resource-constrained project scheduling, which is NP-hard. The stages are placed one at a
time, each as early as it can go: the serial method of Kolisch, "Serial and parallel resource-constrained project
scheduling methods revisited", EJOR 90, 1996. A few rules of priority give a first schedule. A branch and bound over
the orders, and over each stage's runs at once, then shortens it for a limited number of steps.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from costmodel.core.checkpoints import checkpoint

MAX_STEPS = 3000
"""The placements that the branch and bound may try. They take about as long as one stage's own search."""
SHORTER = 1 - 1e-9
"""A schedule that saves less than this differs only by rounding."""


@dataclass(frozen=True)
class Task:
    """A stage as the schedule sees it: equal runs, which go side by side or in turns."""

    name: str
    after: Sequence[str]
    runs: int
    gpus_per_run: int
    days_per_run: float

    def days(self, runs_at_once: int) -> float:
        return math.ceil(self.runs / runs_at_once) * self.days_per_run


class Slot(NamedTuple):
    """A stage holds the same GPUs from its start to its end, as a booking does."""

    task: Task
    runs_at_once: int
    start_day: float

    @property
    def gpus(self) -> int:
        return self.runs_at_once * self.task.gpus_per_run

    @property
    def days(self) -> float:
        return self.task.days(self.runs_at_once)

    @property
    def end_day(self) -> float:
        return self.start_day + self.days


Schedule = dict[str, Slot]
"""By the stage's name. Each comes after those that it waits for."""
Held = list[tuple[float, int]]
"""Each day on which the GPUs held may change, with their number from then on."""
NONE_HELD: Held = [(0.0, 0)]


class Scheduled(NamedTuple):
    slots: Schedule
    is_shortest: bool
    """False where the search stopped before it had ruled out every shorter one."""


def length_days(slots: Schedule) -> float:
    return max(slot.end_day for slot in slots.values())


def gpus_held(stretches: Iterable[tuple[float, float, int]]) -> Held:
    """From each stage's start day, end day and GPUs."""
    return reduce(lambda held, stretch: _holding(held, *stretch), stretches, NONE_HELD)


def peak_gpus(slots: Iterable[Slot]) -> int:
    return max(gpus for _, gpus in gpus_held((slot.start_day, slot.end_day, slot.gpus) for slot in slots))


def schedule(tasks: Sequence[Task], max_gpus: int | None) -> Scheduled:
    """A run that needs more than `max_gpus` has the GPUs to itself."""
    as_written = _by_priority(tasks, lambda _task: 0)
    uncapped = _placed(as_written, math.inf, {task.name: [task.runs] for task in tasks})
    if max_gpus is None or peak_gpus(uncapped.values()) <= max_gpus:
        return Scheduled(uncapped, is_shortest=True)
    search = _Search(as_written, max_gpus)
    search.extend({}, NONE_HELD, (0.0, -1))
    return Scheduled(search.best, is_shortest=search.steps_left >= 0)


def retimed(slots: Schedule, days_per_run: Mapping[str, float], max_gpus: int | None) -> Schedule:
    """The same stages in the same order, should their runs take other times."""
    by_start = sorted(slots.values(), key=lambda slot: slot.start_day)
    order = [replace(slot.task, days_per_run=days_per_run[slot.task.name]) for slot in by_start]
    return _placed(order, max_gpus or math.inf, {name: [slot.runs_at_once] for name, slot in slots.items()})


def critical_path(slots: Schedule) -> list[str]:
    """The chain of stages that sets the end. Each waits for the one before it: for its result, or for its GPUs."""
    path = [max(slots.values(), key=lambda slot: slot.end_day)]
    while (last := path[-1]).start_day > 0:
        before = (slot for slot in slots.values() if slot.start_day < slot.end_day == last.start_day)
        path.append(max(before, key=lambda slot: (slot.task.name in last.task.after, slot.gpus)))
    return [slot.task.name for slot in reversed(path)]


class _Search:
    """The shortest schedule so far under a cap. The tasks come after those that they wait for."""

    def __init__(self, tasks: Sequence[Task], max_gpus: int) -> None:
        self.tasks, self.max_gpus, self.steps_left = tasks, max_gpus, MAX_STEPS
        self.widths = {task.name: _widths(task, max_gpus) for task in tasks}
        self.gpu_days = {task.name: task.runs * min(task.gpus_per_run, max_gpus) * task.days_per_run for task in tasks}
        # The longest chain that follows each stage, without the stage itself and with it.
        self.days_after: dict[str, float] = dict.fromkeys(self.widths, 0.0)
        self.days_from: dict[str, float] = {}
        for task in reversed(tasks):
            self.days_from[task.name] = task.days(self.widths[task.name][0]) + self.days_after[task.name]
            for name in task.after:
                self.days_after[name] = max(self.days_after[name], self.days_from[task.name])
        priorities: list[Callable[[Task], float]] = [
            lambda task: -self.days_from[task.name],
            lambda _task: 0,
            lambda task: -task.gpus_per_run,
            lambda task: -self.gpu_days[task.name],
        ]
        first = (_placed(_by_priority(tasks, priority), max_gpus, self.widths) for priority in priorities)
        self.best = min(first, key=length_days)
        self.days_to_beat = SHORTER * length_days(self.best)

    def extend(self, slots: Schedule, held: Held, last: tuple[float, int]) -> None:
        """Tries each next stage. Only those that start no sooner than the `last` are tried, so none is tried twice."""
        left = [(place, task) for place, task in enumerate(self.tasks) if task.name not in slots]
        if self._least_days(slots, [task for _, task in left], held, last[0]) >= self.days_to_beat:
            return
        if not left:
            self.best, self.days_to_beat = slots, SHORTER * length_days(slots)
        for place, task in left:
            if not all(name in slots for name in task.after):
                continue
            ready_day = _ready_day(task, slots)
            for at_once in self.widths[task.name]:
                if max(ready_day, last[0]) + task.days(at_once) + self.days_after[task.name] >= self.days_to_beat:
                    break
                self.steps_left -= 1
                if self.steps_left < 0:
                    return
                slot = _with_room(Slot(task, at_once, ready_day), held, self.max_gpus)
                if (slot.start_day, place) > last:
                    with_it = _holding(held, slot.start_day, slot.end_day, slot.gpus)
                    self.extend(slots | {task.name: slot}, with_it, (slot.start_day, place))

    def _least_days(self, slots: Schedule, left: Sequence[Task], held: Held, from_day: float) -> float:
        """No schedule is shorter than its longest chain, or than its GPU-days spread over all the GPUs."""
        committed = sum(
            min(gpus, self.max_gpus) * (until - day) for (day, gpus), (until, _) in pairwise(held) if day >= from_day
        )
        return max(
            *(slot.end_day + self.days_after[name] for name, slot in slots.items()),
            *(from_day + self.days_from[task.name] for task in left),
            from_day + (committed + sum(self.gpu_days[task.name] for task in left)) / self.max_gpus,
        )


def _widths(task: Task, max_gpus: int) -> list[int]:
    """For each number of turns, the fewest runs at once that take no more. The widest is first."""
    widths, at_once = [], min(max(max_gpus // task.gpus_per_run, 1), task.runs)
    while at_once:
        widths.append(math.ceil(task.runs / math.ceil(task.runs / at_once)))
        at_once = widths[-1] - 1
    return widths


def _by_priority(tasks: Sequence[Task], priority: Callable[[Task], float]) -> list[Task]:
    """Each stage comes after those that it waits for. Of those that are ready the lowest goes first, or as written."""
    graph = TopologicalSorter({task.name: task.after for task in tasks})
    graph.prepare()
    rank = {task.name: (priority(task), index) for index, task in enumerate(tasks)}
    ready: list[str] = []
    order = []
    while graph.is_active():
        ready = sorted([*ready, *graph.get_ready()], key=rank.__getitem__)
        graph.done(name := ready.pop(0))
        order.append(tasks[rank[name][1]])
    return order


def _placed(order: Sequence[Task], max_gpus: float, widths: Mapping[str, list[int]]) -> Schedule:
    """Each stage takes the number of runs at once with which it ends soonest."""
    checkpoint()
    slots: Schedule = {}
    held = NONE_HELD
    for task in order:
        ready_day, (widest, *narrower) = _ready_day(task, slots), widths[task.name]
        best = _with_room(Slot(task, widest, ready_day), held, max_gpus)
        for at_once in narrower:
            if ready_day + task.days(at_once) >= best.end_day:
                break
            best = min(best, _with_room(Slot(task, at_once, ready_day), held, max_gpus), key=lambda slot: slot.end_day)
        slots[task.name], held = best, _holding(held, best.start_day, best.end_day, best.gpus)
    return slots


def _ready_day(task: Task, slots: Schedule) -> float:
    return max((slots[name].end_day for name in task.after), default=0.0)


def _with_room(slot: Slot, held: Held, max_gpus: float) -> Slot:
    """The slot, put off past each stretch of days in which too few GPUs are free."""
    start_day, days, most_held = slot.start_day, slot.days, max(max_gpus - slot.gpus, 0)
    for (day, gpus), (until_day, _) in pairwise(held[bisect_right(held, (start_day, math.inf)) - 1 :]):
        if day >= start_day + days:
            break
        if gpus > most_held:
            start_day = until_day
    return Slot(slot.task, slot.runs_at_once, start_day)


def _holding(held: Held, start_day: float, end_day: float, gpus: int) -> Held:
    """What is held with these GPUs as well."""
    if end_day == start_day:  # Seconds can be lost in rounding beside centuries.
        return held
    first, last = bisect_right(held, (start_day, math.inf)), bisect_left(held, (end_day,))
    during = [(day, level + gpus) for day, level in [(start_day, held[first - 1][1]), *held[first:last]]]
    before = held[: first - 1] if held[first - 1][0] == start_day else held[:first]
    after = (
        held[last:] if last < len(held) and held[last][0] == end_day else [(end_day, held[last - 1][1]), *held[last:]]
    )
    return before + during + after
