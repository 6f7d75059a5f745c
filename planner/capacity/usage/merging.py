"""Merges one file's jobs into a pool's, without the database. An import is a merge, and an undo repeats the others."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from planner.capacity.usage import identity
from planner.capacity.usage.jobs import NO_JOBS, Jobs, Keys, in_order, key
from planner.capacity.usage.packing import PackedJobs, zip_parts
from planner.capacity.usage.pairing import Pairing

PARTS = 64


@dataclass(frozen=True)
class Merged:
    """What a file does to some of a pool's jobs."""

    before: Jobs = field(default_factory=NO_JOBS.copy)
    """Stored jobs that the file holds too."""
    after: Jobs = field(default_factory=NO_JOBS.copy)
    """What each of those becomes, with the file's line as its `row`. One with no `gpu_seconds` is taken out."""
    added: Jobs = field(default_factory=NO_JOBS.copy)
    untouched: Jobs = field(default_factory=NO_JOBS.copy)
    older: Jobs = field(default_factory=NO_JOBS.copy)
    """The file's jobs that would have shortened a stored one."""


def by_id(jobs: Jobs) -> Keys:
    """The part of a `PackedJobs` for each job, such that all the jobs of one id are together."""
    return np.where(jobs["job"] == 0, PARTS + _by_times(jobs), key(jobs["job"]) % PARTS)


def _by_times(jobs: Jobs) -> Keys:
    return identity.times_group(jobs) % PARTS


def merge(stored: PackedJobs, file: PackedJobs) -> Iterator[Merged]:
    """Merges a file into the stored jobs near it in time. Both are packed `by_id`."""
    any_ambiguous = stored.has_ambiguous_ids or file.has_ambiguous_ids
    old_left, new_left = PackedJobs(_by_times), PackedJobs(_by_times)
    for all_old, all_new in zip_parts(stored, file):
        old, new = (in_order(jobs[jobs["job"] != 0]) for jobs in (all_old, all_new))
        paired, old, new = _paired(old, new, identity.pair_by_id(old, new))
        yield paired
        indices, originals = identity.stored_duplicates(paired.after, old)
        taken_out = paired.after[originals]
        taken_out["gpu_seconds"] = 0
        yield Merged(before=old[indices], after=taken_out)
        old = np.delete(old, indices)
        if any_ambiguous:
            old_left.add(np.concatenate([old, all_old[all_old["job"] == 0]]))
            new_left.add(np.concatenate([new, all_new[all_new["job"] == 0]]))
        else:
            yield _unpaired(old, new)
    for all_old, all_new in zip_parts(old_left, new_left):
        old, new = in_order(all_old), in_order(all_new)
        paired, old, new = _paired(old, new, identity.pair_by_times(old, new))
        yield paired
        yield _unpaired(old, new)


def _paired(old: Jobs, new: Jobs, pairs: Pairing) -> tuple[Merged, Jobs, Jobs]:
    """What becomes of the pairs, and the jobs that are left on each side."""
    known = pairs.partners >= 0
    before = old[pairs.partners[known]]
    after, older = identity.reconciled(before, new[known])
    return Merged(before=before, after=after, older=new[known][older]), old[~pairs.taken], new[~known]


def _unpaired(old: Jobs, new: Jobs) -> Merged:
    return Merged(added=new[new["gpu_seconds"] > 0], untouched=old)
