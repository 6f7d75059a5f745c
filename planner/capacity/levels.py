"""A number of GPUs that steps up and down over time. Times are seconds since 1970, and may be infinite."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from costmodel.core.units import HOUR_S

Floats = NDArray[np.float64]
Interval = tuple[float, float, float]
"""A start, an end and a number of GPUs. The start is included and the end is not."""


@dataclass(frozen=True)
class Level:
    """A step function from time to a number of GPUs."""

    edges_s: Floats
    """The times at which it steps, ascending from minus infinity."""
    gpus: Floats
    """Its value from each edge until the next."""

    @classmethod
    def of(cls, intervals: Iterable[Interval] | Floats) -> "Level":
        """The sum of the intervals, by a sweep over their edges."""
        table = intervals if isinstance(intervals, np.ndarray) else np.array(list(intervals), float)
        starts_s, ends_s, gpus = table.reshape(-1, 3).T
        edges_s, edge = np.unique(np.concatenate([[-math.inf], starts_s, ends_s]), return_inverse=True)
        levels = np.cumsum(np.bincount(edge, np.concatenate([[0], gpus, -gpus])), dtype=float)
        return cls(edges_s[edges_s < math.inf], levels[edges_s < math.inf])

    def __add__(self, other: "Level") -> "Level":
        edges_s = np.union1d(self.edges_s, other.edges_s)
        return Level(edges_s, self.at(edges_s) + other.at(edges_s))

    def __neg__(self) -> "Level":
        return Level(self.edges_s, -self.gpus)

    def __sub__(self, other: "Level") -> "Level":
        return self + -other

    def at_least(self, gpus: float) -> "Level":
        return Level(self.edges_s, np.maximum(self.gpus, gpus))

    def at_most(self, other: "Level") -> "Level":
        edges_s = np.union1d(self.edges_s, other.edges_s)
        return Level(edges_s, np.minimum(self.at(edges_s), other.at(edges_s)))

    def at(self, times_s: ArrayLike) -> Floats:
        return np.asarray(self.gpus[self._step_at(times_s)])

    def peak(self, start_s: float, end_s: float) -> float:
        return float(self.peaks(np.array([start_s, end_s]))[0])

    def least(self, start_s: float, end_s: float) -> float:
        return -(-self).peak(start_s, end_s)

    def peaks(self, bounds_s: Floats) -> Floats:
        """The maximum GPUs between each bound and the next."""
        times_s = np.union1d(bounds_s[:-1], self.edges_s[(self.edges_s > bounds_s[0]) & (self.edges_s < bounds_s[-1])])
        return np.maximum.reduceat(self.at(times_s), np.searchsorted(times_s, bounds_s[:-1]))

    def gpu_hours(self, bounds_s: Floats) -> Floats:
        """The integral, in GPU-hours, between each bound and the next. The bounds must be finite."""
        return self.gpu_hours_from(bounds_s[:-1], np.diff(bounds_s))

    def gpu_hours_from(self, starts_s: Floats, lengths_s: Floats | float) -> Floats:
        """The integral over windows that are in order and do not overlap. Millions of them take one pass.

        Each has the value at its start for its whole length, and then each step within it for the time that is left.
        """
        later = np.searchsorted(starts_s, self.edges_s)
        gpu_hours = self.gpus.repeat(np.diff(later, append=len(starts_s))) * (lengths_s / HOUR_S)
        steps = np.flatnonzero(later)
        window = later[steps] - 1
        left_s = starts_s[window] + np.broadcast_to(lengths_s, starts_s.shape)[window] - self.edges_s[steps]
        np.add.at(gpu_hours, window, (self.gpus[steps] - self.gpus[steps - 1]) * np.maximum(left_s, 0) / HOUR_S)
        return gpu_hours

    def first_below(self, gpus: float, since_s: float) -> float | None:
        """The first time from `since_s` on at which there are fewer than `gpus`, or None."""
        starts_s, levels = self._since(since_s)
        return next(map(float, starts_s[levels < gpus]), None)

    def earliest_window(self, gpus: float, duration_s: float, since_s: float, grid_s: float = 1) -> float | None:
        """The first multiple of `grid_s` from which there are `gpus` for `duration_s`, which may be infinite."""
        starts_s, levels = self._since(since_s)
        enough = np.concatenate([[False], levels >= gpus, [False]])
        turns_s = np.append(starts_s, math.inf)[np.flatnonzero(np.diff(enough))]
        opens_s, closes_s = np.ceil(turns_s[::2] / grid_s) * grid_s, turns_s[1::2]
        return next(map(float, opens_s[closes_s - opens_s >= duration_s]), None)

    def earliest_start(self, gpus: float, duration_s: float, since_s: float) -> float | None:
        """The same, from `since_s` itself or else from a whole hour."""
        start_s = self.earliest_window(gpus, duration_s, since_s)
        return start_s if start_s == since_s else self.earliest_window(gpus, duration_s, since_s, HOUR_S)

    def values_since(self, since_s: float) -> Floats:
        return np.unique(self._since(since_s)[1])

    def _step_at(self, times_s: ArrayLike) -> NDArray[np.intp]:
        return np.asarray(np.searchsorted(self.edges_s, np.asarray(times_s), side="right") - 1)

    def _since(self, since_s: float) -> tuple[Floats, Floats]:
        first = int(self._step_at(since_s))
        return np.maximum(self.edges_s[first:], since_s), self.gpus[first:]


ZERO_GPUS = Level.of([])
