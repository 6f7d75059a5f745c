"""Infers the window that an export covers from the jobs in it."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from costmodel.core.units import DAY_S

_FEW_JOBS_S = 14 * DAY_S
"""Shared among a sparse export's ends, as the least that its window may reach back from the first of them."""


class JobTimes:
    """The starts and ends of all a file's jobs, with or without GPUs, which show the time that it covers."""

    def __init__(self) -> None:
        self._times_s: list[NDArray[np.uint32]] = [np.zeros((2, 0), np.uint32)]

    def add(self, start_s: "pd.Series[float]", end_s: "pd.Series[float]") -> None:
        self._times_s.append(np.array([start_s, np.maximum(start_s, end_s)]).astype(np.uint32))

    def span_s(self) -> tuple[int, int] | None:
        """From the first start to the last end."""
        starts_s, ends_s = np.hstack(self._times_s)
        return (int(starts_s.min()), int(ends_s.max())) if len(starts_s) else None

    def sacct_start_s(self) -> int:
        """When a `sacct -S` export most likely began.

        It holds every job that ended after that time, however early the job started. So it began before its first
        end, and not much longer before than the export ever goes between one end and the next.
        """
        starts_s, ends_s = np.hstack(self._times_s)
        ends_s = np.unique(ends_s)
        reach_s = max(1.5 * np.diff(ends_s).max(initial=0), _FEW_JOBS_S / len(ends_s))
        latest_s = ends_s[0] if len(ends_s) > 1 else starts_s.max()
        return int(starts_s[starts_s >= int(ends_s[0]) - reach_s].min(initial=latest_s))

    def longest_silence_s(self) -> tuple[int, int]:
        """The longest time between the first start and the last end in which no job ran."""
        starts_s, ends_s = np.sort(np.hstack(self._times_s))
        if len(starts_s) < 2:
            return 0, 0
        index = np.argmax(starts_s[1:].astype(np.int64) - ends_s[:-1])
        return int(ends_s[index]), int(max(starts_s[index + 1], ends_s[index]))
