"""When each stage runs.

Under a cap on GPUs this is resource-constrained project scheduling, which is NP-hard. The stages are placed one at a
time, each as early as it can go, under a few rules of priority (Kolisch, "Serial and parallel resource-constrained
project scheduling methods revisited", EJOR 90, 1996), and the shortest schedule is kept.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from itertools import accumulate

from costmodel.core.checkpoints import checkpoint


@dataclass(frozen=True)
class Task:
    """A stage as the schedule sees it: equal runs, which go side by side or in turns."""

    name: str
    after: Sequence[str]
    runs: int
    gpus_per_run: int
    days_per_run: float


@dataclass(frozen=True)
class Slot:
    """A stage holds the same GPUs from its start to its end, as a booking does."""

    task: Task
    runs_at_once: int
    start_day: float

    @property
    def gpus(self) -> int:
        return self.runs_at_once * self.task.gpus_per_run

    @property
    def end_day(self) -> float:
        return self.start_day + math.ceil(self.task.runs / self.runs_at_once) * self.task.days_per_run


Schedule = dict[str, Slot]
"""By the stage's name, in the order in which they were placed."""


def length_days(slots: Schedule) -> float:
    return max(slot.end_day for slot in slots.values())


def gpus_held(slots: Iterable[Slot]) -> list[tuple[float, int]]:
    """Each day on which the GPUs held change, with their number from then on."""
    changes = {0.0: 0}
    for slot in slots:
        for day, change in ((slot.start_day, slot.gpus), (slot.end_day, -slot.gpus)):
            changes[day] = changes.get(day, 0) + change
    days = sorted(changes)
    return list(zip(days, accumulate(changes[day] for day in days), strict=True))


def schedule(tasks: Sequence[Task], max_gpus: int | None) -> Schedule:
    """A run that needs more than `max_gpus` has the GPUs to itself."""
    if max_gpus is None:
        return _placed(_by_priority(tasks, lambda _task: 0), math.inf, lambda task: [task.runs])
    to_the_end = _days_to_the_end(tasks, max_gpus)
    priorities: list[Callable[[Task], float]] = [
        lambda task: -to_the_end[task.name],
        lambda _task: 0,
        lambda task: -task.gpus_per_run,
        lambda task: -task.runs * task.gpus_per_run * task.days_per_run,
    ]
    orders = (_by_priority(tasks, priority) for priority in priorities)
    return min((_placed(order, max_gpus, lambda task: _widths(task, max_gpus)) for order in orders), key=length_days)


def retimed(slots: Schedule, days_per_run: Mapping[str, float], max_gpus: int | None) -> Schedule:
    """The same stages in the same order, should their runs take other times."""
    order = [replace(slot.task, days_per_run=days_per_run[name]) for name, slot in slots.items()]
    return _placed(order, max_gpus or math.inf, lambda task: [slots[task.name].runs_at_once])


def critical_path(slots: Schedule) -> list[str]:
    """The chain of stages that sets the end. Each waits for the one before it: for its result, or for its GPUs."""
    path = [max(slots.values(), key=lambda slot: slot.end_day)]
    while (last := path[-1]).start_day > 0:
        before = (slot for slot in slots.values() if slot.start_day < slot.end_day == last.start_day)
        path.append(max(before, key=lambda slot: (slot.task.name in last.task.after, slot.gpus)))
    return [slot.task.name for slot in reversed(path)]


def _widths(task: Task, max_gpus: int) -> list[int]:
    """For each number of turns, the fewest runs at once that take no more."""
    most = min(max(max_gpus // task.gpus_per_run, 1), task.runs)
    return sorted({math.ceil(task.runs / math.ceil(task.runs / at_once)) for at_once in range(1, most + 1)})


def _days_to_the_end(tasks: Sequence[Task], max_gpus: int) -> dict[str, float]:
    """From each stage's start, along the longest chain of those that follow it."""
    days: dict[str, float] = {}
    for task in reversed(_by_priority(tasks, lambda _task: 0)):
        later = max((days[other.name] for other in tasks if task.name in other.after), default=0)
        days[task.name] = Slot(task, _widths(task, max_gpus)[-1], 0).end_day + later
    return days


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


def _placed(order: Sequence[Task], max_gpus: float, widths: Callable[[Task], list[int]]) -> Schedule:
    """Each stage takes the number of runs at once with which it ends soonest."""
    checkpoint()
    slots: Schedule = {}
    for task in order:
        held, ready_day = gpus_held(slots.values()), max((slots[name].end_day for name in task.after), default=0.0)
        ways = (_with_room(Slot(task, at_once, ready_day), held, max_gpus) for at_once in widths(task))
        slots[task.name] = min(ways, key=lambda slot: slot.end_day)
    return slots


def _with_room(slot: Slot, held: list[tuple[float, int]], max_gpus: float) -> Slot:
    """The slot, put off past each stretch of days in which too few GPUs are free."""
    until_days = [*(day for day, _ in held[1:]), math.inf]
    for (day, gpus), until_day in zip(held, until_days, strict=True):
        if day >= slot.end_day:
            break
        if gpus and gpus + slot.gpus > max_gpus and until_day > slot.start_day:
            slot = replace(slot, start_day=until_day)
    return slot
