"""Holds a trace of any length on disk, and takes the stretch of it that is replayed."""

import math
from collections.abc import Callable, Iterator
from typing import IO

import numpy as np
from numpy.typing import NDArray

from costmodel.core.table import Column
from planner.files.trace_times import Extent

Block = NDArray[np.float64]
"""A row for each request: its time, its input tokens and its output tokens."""

BLOCK_ROWS = 250_000
SAMPLED_TIMES = 1_000_000
"""The busiest stretch is found on every n-th request, with n as small as gives this many."""
_ROW_BYTES = 3 * 8


class Spool:
    """Requests in the file's order, kept in a temporary file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.times = Extent(count=0, first=math.inf, last=-math.inf, decimals=0)

    def add(self, block: Block) -> None:
        if not len(block):
            return
        self._file.write(block.tobytes())
        times, known = block[:, 0], self.times
        decimals = next((places for places in range(4) if (times.round(places) == times).all()), 4)
        self.times = Extent(
            count=known.count + len(block),
            first=min(known.first, float(times.min())),
            last=max(known.last, float(times.max())),
            decimals=max(known.decimals, decimals),
        )

    def blocks(self, seconds: Callable[[Column], Column]) -> Iterator[Block]:
        """With times in seconds after the first request."""
        self._file.seek(0)
        while data := self._file.read(BLOCK_ROWS * _ROW_BYTES):
            block = np.frombuffer(data).reshape(-1, 3).copy()
            block[:, 0] = seconds(block[:, 0] - self.times.first)
            yield block


def busiest_start_s(blocks: Iterator[Block], count: int, *, duration_s: float, most: int) -> float:
    """The start of the stretch of `duration_s` with the most requests, or of the shortest one that holds `most`."""
    every = math.ceil(count / SAMPLED_TIMES)
    times = np.concatenate([block[::every, 0].copy() for block in blocks])
    times.sort()
    held = np.searchsorted(times, times + duration_s) - np.arange(len(times))
    full = max(most // every, 1)
    if held.max() <= full:
        return float(times[held.argmax()])
    return float(times[np.argmin(times[full - 1 :] - times[: len(times) - full + 1])])


def window(blocks: Iterator[Block], *, start_s: float, duration_s: float, most: int) -> tuple[Block, int]:
    """The first `most` requests of a stretch, in order of arrival, and how many the whole stretch has."""
    kept, count, end_s = np.empty((0, 3)), 0, round(start_s + duration_s, 6)
    for block in blocks:
        inside = block[(start_s <= block[:, 0]) & (block[:, 0] < end_s)]
        count += len(inside)
        if len(kept) == most:
            inside = inside[inside[:, 0] < kept[-1, 0]]
        if len(inside):
            kept = np.concatenate([kept, inside])
            kept = kept[np.argsort(kept[:, 0], kind="stable")[:most]]
    return kept, count
