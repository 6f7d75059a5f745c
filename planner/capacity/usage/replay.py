"""Works out a pool's usage without one of its imports, by merging the others again in their order."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from costmodel.core.units import DAY_S
from planner.capacity.models import Import, Pool, UsageBatch, UsageWindow
from planner.capacity.usage.batches import batch_jobs
from planner.capacity.usage.changes import UsageChanges
from planner.capacity.usage.identity import MAX_ZONE_SHIFT_S
from planner.capacity.usage.jobs import Accounts, Jobs, joined, stored_key
from planner.capacity.usage.merging import by_id, merge
from planner.capacity.usage.packing import PackedJobs, in_chunks, packed, unpacked, zip_parts
from planner.capacity.usage.pairing import equal_keys


@dataclass(frozen=True)
class _Piece:
    """Some jobs, compressed, with their first start and last end."""

    data: bytes
    start_s: int
    end_s: int

    @classmethod
    def of(cls, jobs: Jobs) -> "_Piece":
        return cls(packed(jobs), jobs["start_s"].min(), jobs["end_s"].max())


@dataclass
class _Usage:
    """A pool's jobs during a replay, in pieces by their end, so that a file unpacks only those near it."""

    pieces: list[_Piece] = field(default_factory=list)

    def add(self, chunks: Iterable[Jobs]) -> None:
        weeks = PackedJobs(lambda jobs: jobs["end_s"] // int(7 * DAY_S), chunks)
        self.pieces += [_Piece.of(jobs) for week in weeks.sizes for jobs in weeks.chunks([week])]

    def take(self, start_s: float, end_s: float) -> Iterator[Jobs]:
        """Takes out all the jobs that touch this time, and some around them."""
        near = [piece for piece in self.pieces if piece.start_s <= end_s and piece.end_s >= start_s]
        self.pieces = [piece for piece in self.pieces if piece.start_s > end_s or piece.end_s < start_s]
        return _unpacked(near)


def changes_without(pool: Pool, undone: Import) -> UsageChanges:
    """The changes that leave the pool as if this import or clearing had never been made."""
    changes = UsageChanges(pool, Accounts())
    batches = UsageBatch.objects.filter(pool=pool)
    ids = _affected_ids(pool, undone, changes.accounts)

    def affected(jobs: Jobs) -> Jobs:
        return jobs if ids is None else jobs[ids.get_indexer(pd.Index(jobs["job"])) >= 0]

    pieces = {
        batch_id: _Piece.of(own)
        for batch_id, jobs in batch_jobs(batches, changes.accounts)
        if len(own := affected(jobs))
    }
    if not pieces:
        return changes
    replayed = PackedJobs(by_id, _replayed(pool, undone, pieces).take(-math.inf, math.inf))
    start_s, end_s = _span_s(pieces.values())
    stored = PackedJobs(by_id, map(affected, changes.stored(start_s__lte=end_s, end_s__gte=start_s)))
    for old, new in zip_parts(stored, replayed):
        old_indices, new_indices = equal_keys(stored_key(old), stored_key(new))
        changes.remove(np.delete(old, old_indices))
        changes.add(np.delete(new, new_indices))
    changes.days.prepare()
    return changes


def _affected_ids(pool: Pool, undone: Import, accounts: Accounts) -> "pd.Index[int] | None":
    """The ids of the jobs that an import can have touched, or None if it may be any.

    Jobs of different ids never meet in a merge, unless some have ambiguous ids.
    """
    batches = UsageBatch.objects.filter(pool=pool)
    if batches.filter(has_ambiguous_ids=True).exists():
        return None
    if cleared := undone.usage_windows.filter(is_cleared=True).first():
        batches = batches.filter(day_s__gt=cleared.start_s - DAY_S, day_s__lt=cleared.end_s)
    else:
        batches = batches.filter(imports=undone)
    ids = [jobs["job"].copy() for _, jobs in batch_jobs(batches, accounts)]
    unique: NDArray[np.int64] = np.unique(np.concatenate([np.zeros(0, np.int64), *ids]))
    return pd.Index(unique)


def _replayed(pool: Pool, undone: Import, pieces: dict[int, _Piece]) -> _Usage:
    usage = _Usage()
    clearings = {each.record_id: each for each in UsageWindow.objects.filter(record__pool=pool, is_cleared=True)}
    for record in pool.imports.filter(undone_at=None).exclude(pk=undone.pk).order_by("pk").only("pk", "pool"):
        if window := clearings.get(record.pk):
            near = usage.take(window.start_s, window.end_s)
            usage.add(jobs[(jobs["start_s"] < window.start_s) | (jobs["start_s"] >= window.end_s)] for jobs in near)
        elif own := [pieces[each] for each in record.usage_batches.values_list("pk", flat=True) if each in pieces]:
            start_s, end_s = _span_s(own)
            stored = PackedJobs(by_id, usage.take(start_s - MAX_ZONE_SHIFT_S, end_s + MAX_ZONE_SHIFT_S))
            usage.add(
                joined([merged.untouched, merged.added, merged.after[merged.after["gpu_seconds"] > 0]])
                for merged in merge(stored, PackedJobs(by_id, _unpacked(own)))
            )
    return usage


def _span_s(pieces: Iterable[_Piece]) -> tuple[int, int]:
    starts_s, ends_s = zip(*((piece.start_s, piece.end_s) for piece in pieces), strict=True)
    return int(min(starts_s)), int(max(ends_s))


def _unpacked(pieces: list[_Piece]) -> Iterator[Jobs]:
    return in_chunks(unpacked(piece.data) for piece in pieces)
