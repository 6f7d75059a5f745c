"""Holds many jobs in little memory: compressed, and in parts that are worked on a few at a time."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from planner.capacity.usage.jobs import JOB, Jobs, has_ambiguous_ids, joined

JOBS_AT_ONCE = 40_000


def packed(jobs: Jobs) -> bytes:
    """Jobs in about 12 bytes each. Putting the same byte of every job side by side is what lets them compress."""
    return zlib.compress(np.frombuffer(jobs.tobytes(), np.uint8).reshape(-1, JOB.itemsize).T.tobytes(), 1)


def unpacked(data: bytes | memoryview) -> Jobs:
    return np.frombuffer(zlib.decompress(data), np.uint8).reshape(JOB.itemsize, -1).T.copy().view(JOB).ravel()


class PackedJobs:
    """Compressed jobs, split into the parts that `part_of` numbers, as for a partitioned hash join."""

    def __init__(
        self,
        part_of: Callable[[Jobs], NDArray[np.integer]] = lambda jobs: np.zeros(len(jobs), int),
        chunks: Iterable[Jobs] = (),
    ) -> None:
        self._part_of = part_of
        self._pieces: dict[int, list[bytes]] = defaultdict(list)
        self.sizes = Counter[int]()
        self.has_ambiguous_ids = False
        for jobs in chunks:
            self.add(jobs)

    def add(self, jobs: Jobs) -> None:
        parts = self._part_of(jobs)
        order = np.argsort(parts, kind="stable")
        numbers, firsts = np.unique(parts[order], return_index=True)
        for part, indices in zip(numbers.tolist(), np.split(order, firsts)[1:], strict=True):
            self._pieces[part].append(packed(jobs[indices]))
            self.sizes[part] += len(indices)
        self.has_ambiguous_ids |= has_ambiguous_ids(jobs)

    def chunks(self, parts: Iterable[int] | None = None) -> Iterator[Jobs]:
        """The jobs of these parts, or of all, a bounded number at a time."""
        parts = sorted(self.sizes) if parts is None else parts
        return in_chunks(unpacked(piece) for part in parts for piece in self._pieces.get(part, ()))


def in_chunks(pieces: Iterable[Jobs]) -> Iterator[Jobs]:
    """Joins small arrays into ones that are worth a pass of NumPy."""
    held, count = [], 0
    for jobs in pieces:
        held.append(jobs)
        if (count := count + len(jobs)) >= JOBS_AT_ONCE:
            yield joined(held)
            held, count = [], 0
    if held:
        yield joined(held)


def zip_parts(*all_jobs: PackedJobs) -> Iterator[list[Jobs]]:
    """Yields the same whole parts of each, about `JOBS_AT_ONCE` jobs at a time."""
    sizes = sum((each.sizes for each in all_jobs), Counter[int]())
    parts, count, last = [], 0, max(sizes, default=None)
    for part in sorted(sizes):
        parts.append(part)
        if (count := count + sizes[part]) >= JOBS_AT_ONCE or part == last:
            yield [joined(each.chunks(parts)) for each in all_jobs]
            parts, count = [], 0
