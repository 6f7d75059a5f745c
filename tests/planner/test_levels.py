"""The sweep over edges, against counting every second."""

import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from planner.capacity.levels import Level

HORIZON = 80
times, lengths = st.integers(0, 30), st.integers(0, 20) | st.just(math.inf)
intervals = st.lists(st.builds(lambda at, length, gpus: (at, at + length, gpus), times, lengths, st.integers(-4, 8)))
seeded = settings(derandomize=True, max_examples=200, deadline=None)


def every_second(held):
    return [sum(gpus for start, end, gpus in held if start <= second < end) for second in range(HORIZON)]


@seeded
@given(intervals, intervals, st.lists(st.integers(0, HORIZON), min_size=2, unique=True).map(sorted))
def test_peaks_and_hours_match_a_count_of_every_second(added, taken, bounds):
    level, counted = Level.of(added) - Level.of(taken), np.subtract(every_second(added), every_second(taken))
    parts = np.split(counted, bounds)[1:-1]
    assert level.peaks(np.array(bounds, float)).tolist() == [part.max() for part in parts]
    assert np.allclose(level.gpu_hours(np.array(bounds, float)) * 3600, [part.sum() for part in parts])


@seeded
@given(intervals, st.integers(1, 10), lengths.filter(bool), times, st.integers(1, 4))
def test_the_earliest_window_is_the_first_that_a_count_finds(held, gpus, length, since, grid):
    level, counted = Level.of(held), every_second(held)
    starts = [start for start in range(since, 56) if start % grid == 0]
    fits = (start for start in starts if min(counted[start : min(start + length, HORIZON)]) >= gpus)
    assert level.earliest_window(gpus, length, since, grid) == next(fits, None)
    assert level.first_below(gpus, since) == next((at for at in range(since, HORIZON) if counted[at] < gpus), None)
