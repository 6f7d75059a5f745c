"""Pairs the rows of two arrays of jobs one to one, by a series of rules. `identity.py` holds the rules."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.capacity.usage.jobs import Jobs, Keys, Mask, key

Indices = NDArray[np.intp]
OldAndNew = tuple[Jobs, Jobs]
"""The stored jobs and a file's, each `in_order`."""
KeyOf = Callable[[Jobs], Keys]
Test = Callable[[Jobs, Jobs], Mask]
"""Whether each stored job may be the file's job beside it."""


def equal_keys(old: Keys, new: Keys) -> tuple[Indices, Indices]:
    """The indices of equal keys. A key that is repeated pairs first with first, and second with second."""
    old, new = (key(keys, pd.Series(keys).groupby(keys).cumcount().to_numpy()) for keys in (old, new))
    _, old_indices, new_indices = np.intersect1d(old, new, assume_unique=True, return_indices=True)
    return old_indices, new_indices


class Pairing:
    """Each rule pairs only the jobs that earlier rules left, and never those of two different clusters."""

    def __init__(self, old: Jobs, new: Jobs) -> None:
        self.partners = np.full(len(new), -1)
        """For each of the file's jobs, the index of the stored one that it is, or -1."""
        self.taken = np.zeros(len(old), bool)

    def pair_equal(
        self, sides: OldAndNew, key_of: KeyOf, test: Test | None = None, among: tuple[Mask, Mask] | None = None
    ) -> None:
        """Pairs jobs that have equal keys and pass the test."""
        for old, old_keys, new, new_keys in self._unpaired(sides, key_of, among):
            old_indices, new_indices = equal_keys(old_keys, new_keys)
            self._pair(sides, old[old_indices], new[new_indices], test)

    def pair_nearest(self, sides: OldAndNew, key_of: KeyOf, test: Test) -> None:
        """Pairs each job with one of an equal key that starts next before or after it, and passes the test."""
        for old, old_keys, new, new_keys in self._unpaired(sides, key_of, None):
            old_indices, new_indices = neighbours(sides[0][old], old_keys, sides[1][new], new_keys)
            self._pair(sides, old[old_indices], new[new_indices], test)

    def _unpaired(
        self, sides: OldAndNew, key_of: KeyOf, among: tuple[Mask, Mask] | None
    ) -> Iterator[tuple[Indices, Keys, Indices, Keys]]:
        """The indices and keys of unpaired jobs: first by cluster, then where either side names none."""
        old_named, new_named = (jobs["cluster"] != 0 for jobs in sides)
        old_among, new_among = among or (True, True)
        for by_cluster, old_mask, new_mask in (
            (True, True, True),
            (False, ~old_named, new_named),
            (False, old_named, ~new_named),
        ):
            old = np.flatnonzero(~self.taken & old_among & old_mask)
            new = np.flatnonzero((self.partners < 0) & new_among & new_mask)
            if len(old) and len(new):
                old_keys, new_keys = (
                    key(key_of(jobs), jobs["cluster"] * by_cluster) for jobs in (sides[0][old], sides[1][new])
                )
                yield old, old_keys, new, new_keys

    def _pair(self, sides: OldAndNew, old: Indices, new: Indices, test: Test | None) -> None:
        """Takes these pairs in their order, passing over any whose job an earlier one took."""
        if test:
            passed = test(sides[0][old], sides[1][new])
            old, new = old[passed], new[passed]
        while len(old):
            first = ~pd.Index(old).duplicated() & ~pd.Index(new).duplicated()
            self.taken[old[first]], self.partners[new[first]] = True, old[first]
            free = ~self.taken[old] & (self.partners[new] < 0)
            old, new = old[free], new[free]


def neighbours(old: Jobs, old_keys: Keys, new: Jobs, new_keys: Keys) -> tuple[Indices, Indices]:
    """For each new job, the old ones of its key that start next before and next after it. The closest come first."""
    ranks = np.unique(np.concatenate([old_keys, new_keys]), return_inverse=True)[1].astype(np.int64) << 33
    old_points, new_points = ranks[: len(old)] + old["start_s"], ranks[len(old) :] + new["start_s"]
    order = np.argsort(old_points, kind="stable")
    after = np.searchsorted(old_points[order], new_points)
    old_indices = order[np.concatenate([after - 1, after]).clip(0, len(old) - 1)]
    new_indices = np.tile(np.arange(len(new)), 2)
    same_key = old_keys[old_indices] == new_keys[new_indices]
    old_indices, new_indices = old_indices[same_key], new_indices[same_key]
    closest = np.argsort(abs(old_points[old_indices] - new_points[new_indices]), kind="stable")
    return old_indices[closest], new_indices[closest]
