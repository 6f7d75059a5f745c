"""When two rows are the same job, however their files spell it, and which of the two to believe."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from costmodel.core.units import DAY_S, HOUR_S
from planner.capacity.usage.jobs import Jobs, Keys, Mask, State, has_array_id, key
from planner.capacity.usage.pairing import Indices, KeyOf, OldAndNew, Pairing, equal_keys, neighbours

MINUTE_S = 60
ZONE_STEP_S = 15 * MINUTE_S
"""Every time zone is a multiple of this from UTC."""
MAX_ZONE_SHIFT_S = 26 * int(HOUR_S)
"""The most that two time zones differ by. Jobs that are further apart, and do not overlap, are never the same."""


def pair_by_id(old: Jobs, new: Jobs) -> Pairing:
    """Pairs jobs that have one id. An id alone is not enough: jobs are requeued, and ids and pod names come again."""
    pairs, sides = Pairing(old, new), (old, new)
    for clock in _clocks(sides, _id_and_team, lambda jobs: key(_id_and_team(jobs), jobs["start_s"] // MINUTE_S)):
        pairs.pair_equal(clock, lambda jobs: key(_id_and_team(jobs), jobs["start_s"]))
        pairs.pair_nearest(clock, _id_and_team, _same_start)
    pairs.pair_nearest(sides, _id_and_team, _same_run)
    pairs.pair_nearest(sides, lambda jobs: key(_id_and_team(jobs), jobs["start_s"] % ZONE_STEP_S), _in_another_zone)
    pairs.pair_nearest(sides, lambda jobs: key(jobs["job"]), _under_another_account)
    return pairs


def pair_by_times(old: Jobs, new: Jobs) -> Pairing:
    """Pairs jobs by their team, times and GPUs, where one has no id or has it in Slurm's other form."""
    pairs, sides = Pairing(old, new), (old, new)
    old_no_id, new_no_id = old["job"] == 0, new["job"] == 0
    for clock in _clocks(
        sides, lambda jobs: key(times_group(jobs), jobs["gpus"]), lambda jobs: _team_times_gpus(jobs, MINUTE_S)
    ):
        for among in ((old_no_id, new_no_id), (old_no_id, ~new_no_id), (~old_no_id, new_no_id)):
            pairs.pair_equal(clock, lambda jobs: _team_times_gpus(jobs, 1), among=among)
            pairs.pair_equal(clock, lambda jobs: _team_times_gpus(jobs, MINUTE_S), _either_in_minutes, among)
        for among in ((has_array_id(old), new["job"] > 0), (old["job"] > 0, has_array_id(new))):
            pairs.pair_equal(clock, lambda jobs: key(_team_times_gpus(jobs, 1), jobs["submit_s"]), among=among)
            pairs.pair_equal(
                clock, lambda jobs: key(jobs["team"], jobs["start_s"], jobs["submit_s"]), _either_running, among
            )
    return pairs


def times_group(jobs: Jobs) -> Keys:
    """What any two jobs that `pair_by_times` could pair have in common."""
    return key(jobs["team"], jobs["start_s"] % ZONE_STEP_S // MINUTE_S)


def deduplicated(jobs: Jobs) -> Jobs:
    """One file's jobs, with the latest row of each that it holds twice. Rows with no id are all separate jobs."""
    no_id: Jobs = jobs[jobs["job"] == 0]
    jobs = jobs[jobs["job"] != 0]
    if not len(jobs):
        return no_id
    run = key(_id_and_team(jobs), jobs["start_s"] // MINUTE_S)
    jobs["cluster"] = np.where(
        jobs["cluster"], jobs["cluster"], pd.Series(jobs["cluster"]).groupby(run).transform("max")
    )
    jobs = jobs[np.lexsort([jobs["submit_s"], jobs["start_s"], jobs["cluster"], jobs["team"], jobs["job"]])]
    owner = key(_id_and_team(jobs), jobs["cluster"])
    is_first = np.append(True, (owner[1:] != owner[:-1]) | ~_same_start(jobs[:-1], jobs[1:]))
    firsts = np.flatnonzero(is_first)
    order = np.lexsort([jobs["row"], jobs["end_s"] // MINUTE_S, jobs["state"] == State.ENDED, is_first.cumsum()])
    latest = jobs[order[np.append(firsts[1:], len(jobs)) - 1]]
    latest["submit_s"] = np.maximum.reduceat(jobs["submit_s"], firsts)
    return np.concatenate([no_id, latest])


def stored_duplicates(jobs: Jobs, others: Jobs) -> tuple[Indices, Indices]:
    """The indices of those `others` that repeat one of these jobs, and of that job. The first release stored such."""
    if not len(jobs):
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    indices, other_indices = neighbours(jobs, _id_and_team(jobs), others, _id_and_team(others))
    job, other = jobs[indices], others[other_indices]
    same = _same_start(job, other) & ((other["cluster"] == job["cluster"]) | (other["cluster"] == 0))
    other_indices, first = np.unique(other_indices[same], return_index=True)
    return other_indices, indices[same][first]


def reconciled(old: Jobs, new: Jobs) -> tuple[Jobs, Mask]:
    """What to keep of each pair, and which of the new jobs were passed over as coming from an older export."""
    old_written, new_written = _as_written(old), _as_written(new)
    lost_s = np.minimum(_length_s(old) - _length_s(new), _length_s(old_written) - _length_s(new_written))
    rounded = (new["state"] == State.PLAIN) & _in_minutes(new) & ~_in_minutes(old)
    ends_earlier = (new["end_s"] < old["end_s"]) | (new_written["end_s"] < old_written["end_s"])
    older = (new["state"] != State.ENDED) & ends_earlier & (lost_s > np.where(rounded, MINUTE_S, 0))
    older |= (new["state"] == State.RUNNING) & (old["state"] == State.ENDED)
    only_rounded = rounded & _close(old, new, "start_s") & _close(old, new, "end_s") & (old["gpus"] == new["gpus"])
    stays = new["gpu_seconds"] > 0
    kept = new.copy()
    keeps_old = stays & (older | only_rounded & (old["team"] == new["team"]))
    kept[keeps_old], kept["row"] = old[keeps_old], new["row"]
    for name in ("job", "cluster", "submit_s"):
        kept[name] = np.where(kept[name], kept[name], np.where(keeps_old, new[name], old[name]))
    moved_s = np.where(~keeps_old & (new["submit_s"] == 0) & (old["submit_s"] > 0), new["start_s"] - old["start_s"], 0)
    kept["submit_s"] += np.where(moved_s % ZONE_STEP_S == 0, moved_s, 0)
    return kept, older & stays


def _clocks(sides: OldAndNew, group_of: KeyOf, key_of: KeyOf) -> Iterator[OldAndNew]:
    """The jobs in UTC, and as their files wrote them, which finds a file that is sent again with another time zone.

    In each group, the clock that pairs more comes first. Rows that repeat hourly pair partly on the wrong one too.
    """
    if len(np.unique(np.concatenate([jobs["start_offset_s"] for jobs in sides]))) <= 1:
        yield sides
        return
    old, new = sides
    written = _as_written(old), _as_written(new)
    in_utc, as_written = (
        pd.Series(group_of(old)[equal_keys(*map(key_of, clock))[0]]).value_counts() for clock in (sides, written)
    )
    groups = as_written.index[as_written > in_utc.reindex(as_written.index, fill_value=0)]
    old_first, new_first = (np.isin(group_of(jobs), groups) for jobs in sides)
    yield np.where(old_first, written[0], old), np.where(new_first, written[1], new)
    yield np.where(old_first, old, written[0]), np.where(new_first, new, written[1])


def _as_written(jobs: Jobs) -> Jobs:
    written = jobs.copy()
    written["submit_s"] += np.where(jobs["submit_s"], jobs["start_offset_s"], 0)
    written["start_s"] += jobs["start_offset_s"]
    written["end_s"] += jobs["end_offset_s"]
    return written


def _id_and_team(jobs: Jobs) -> Keys:
    return key(jobs["job"], jobs["team"])


def _team_times_gpus(jobs: Jobs, step_s: int) -> Keys:
    return key(jobs["team"], jobs["start_s"] // step_s, jobs["end_s"] // step_s, jobs["gpus"])


def _same_start(old: Jobs, new: Jobs) -> Mask:
    """Starts that differ by seconds are one if the runs overlap. A job can fail and be requeued within a minute."""
    together = (old["start_s"] == new["start_s"]) | _overlap(old, new)
    return np.asarray(_close(old, new, "start_s") & together & _submits_agree(old, new))


def _same_run(old: Jobs, new: Jobs) -> Mask:
    """No job runs twice at once, and Slurm gives each run a submit time of its own."""
    same_submit = (old["submit_s"] == new["submit_s"]) & (old["submit_s"] > 0)
    within_reach = abs(new["start_s"] - old["start_s"]) <= MAX_ZONE_SHIFT_S
    return np.asarray(_overlap(old, new) & _submits_agree(old, new) | same_submit & within_reach)


def _in_another_zone(old: Jobs, new: Jobs) -> Mask:
    """An export that was made again in another time zone, where one of the two was imported with the wrong zone."""
    moved_s = new["start_s"] - old["start_s"]
    submitted = (old["submit_s"] > 0) & (new["submit_s"] > 0)
    all_moved = np.where(submitted, new["submit_s"] - old["submit_s"] == moved_s, old["gpus"] == new["gpus"])
    # A pod that starts on the minute and runs for as long again may well be another pod.
    telling = (new["start_s"] % MINUTE_S > 0) | (new["submit_s"] % MINUTE_S > 0)
    ended = (_length_s(old) == _length_s(new)) & (telling | _from_slurm(old, new))
    running = _either_running(old, new) & (telling & submitted | _overlap(old, new))
    return np.asarray((moved_s != 0) & (abs(moved_s) < DAY_S) & all_moved & (ended | running))


def _under_another_account(old: Jobs, new: Jobs) -> Mask:
    """Slurm's ids are unique in a cluster. Two namespaces can each have a pod of one name, so there all must agree."""
    same_use = _close(old, new, "end_s") & (old["gpus"] == new["gpus"])
    return np.asarray(_same_start(old, new) & (_from_slurm(old, new) | same_use))


def _close(old: Jobs, new: Jobs, name: str) -> Mask:
    return np.asarray(abs(new[name] - old[name]) < MINUTE_S)


def _overlap(old: Jobs, new: Jobs) -> Mask:
    return np.asarray((old["start_s"] < new["end_s"]) & (new["start_s"] < old["end_s"]))


def _submits_agree(old: Jobs, new: Jobs) -> Mask:
    return np.asarray((old["submit_s"] == 0) | (new["submit_s"] == 0) | _close(old, new, "submit_s"))


def _from_slurm(old: Jobs, new: Jobs) -> Mask:
    return np.asarray((old["state"] != State.PLAIN) & (new["state"] != State.PLAIN))


def _either_running(old: Jobs, new: Jobs) -> Mask:
    return np.asarray((old["state"] == State.RUNNING) | (new["state"] == State.RUNNING))


def _either_in_minutes(old: Jobs, new: Jobs) -> Mask:
    return _in_minutes(old) | _in_minutes(new)


def _in_minutes(jobs: Jobs) -> Mask:
    return np.asarray((jobs["start_s"] % MINUTE_S == 0) & (jobs["end_s"] % MINUTE_S == 0))


def _length_s(jobs: Jobs) -> Indices:
    return np.asarray(jobs["end_s"] - jobs["start_s"])
