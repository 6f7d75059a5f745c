"""The array of jobs that every usage export is read into, and that is compared and stored."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from datetime import tzinfo
from enum import IntEnum
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from costmodel.core.errors import SpecError
from planner.accounts.teams import teams_by_any_name
from planner.core.moments import EARLIEST, LATEST, OUT_OF_RANGE, time_zone
from planner.files.tables import Rows

NO_TIME = ("Unknown", "None")

JOB = np.dtype(
    [
        *((name, "<i8") for name in ("job", "cluster", "account", "state", "submit_s", "start_s", "end_s")),
        *(("start_offset_s", "<i8"), ("end_offset_s", "<i8"), ("gpus", "<f8"), ("gpu_seconds", "<f8")),
        *(("team", "<i8"), ("row", "<i8")),
    ]
)
"""The columns of `UsageRecord`, with the account as its `name_number`. Stored batches have this layout, so a change
needs a migration. A job with no `gpu_seconds` is one that a file takes out of the pool. `team` is the account's team,
and `row` the line in a file or the record's id. Neither is stored."""
STORED = list(JOB.names or ())[:-2]

Jobs = NDArray[np.void]
Mask = NDArray[np.bool_]
Keys = NDArray[np.uint64]
NO_JOBS: Jobs = np.zeros(0, JOB)

_WHOLE_ID = re.compile(r"([0-9]{1,18})(?:\.0)?")
_ARRAY_ID = re.compile(r"[0-9]+[_+][0-9]+")
_ARRAY_IDS_BELOW = -(2**62)


class State(IntEnum):
    PLAIN = 0
    """From a plain table, whose end may be only the time of the export."""
    RUNNING = 1
    ENDED = 2


def name_number(name: str) -> int:
    """A name as a 61-bit hash, so that a million of them fit in an array. A blank is 0."""
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest()) >> 3 if name else 0


def id_number(job_id: str) -> int:
    """A job's id as a number: one more than a whole id, negative for any other, and 0 for none."""
    if whole := _WHOLE_ID.fullmatch(job_id):
        return int(whole[1]) + 1
    return (_ARRAY_IDS_BELOW if _ARRAY_ID.fullmatch(job_id) else 0) - name_number(job_id.lower())


def has_array_id(jobs: Jobs) -> Mask:
    """Marks ids like 41007_0, which Slurm's JobID gives to a job that has another number in JobIDRaw."""
    return np.asarray(jobs["job"] < _ARRAY_IDS_BELOW)


def has_ambiguous_ids(jobs: Jobs) -> bool:
    """Whether another file could know any of these by another id."""
    return bool((has_array_id(jobs) | (jobs["job"] == 0)).any())


def key(*columns: NDArray[np.generic]) -> Keys:
    """A 64-bit hash of each row of these columns."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes = (hashes + column.view(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        hashes = (hashes ^ hashes >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)
        hashes ^= hashes >> np.uint64(29)
    return hashes


def stored_key(jobs: Jobs) -> Keys:
    return key(*(jobs[name] for name in STORED))


def in_order(jobs: Jobs) -> Jobs:
    """Sorted by start and then by all that is stored, so that no result depends on the order of a file or a query."""
    return jobs[np.lexsort([stored_key(jobs), jobs["submit_s"], jobs["start_s"]])]


def joined(parts: Iterable[Jobs]) -> Jobs:
    return np.concatenate([NO_JOBS, *parts])


class Accounts:
    """The names behind the numbers in `account`, and their teams."""

    def __init__(self) -> None:
        self.names: dict[int, str] = {}
        self.teams = teams_by_any_name()

    def learn(self, names: Iterable[str]) -> list[int]:
        numbered = {name_number(name): name for name in names}
        self.names |= numbered
        return list(numbered)

    def jobs(self, frame: pd.DataFrame) -> Jobs:
        """The jobs in a frame that has some of `JOB`'s columns, with `account` as text. The others are 0."""
        jobs = np.zeros(len(frame), JOB)
        for name in frame.columns.drop("account"):
            jobs[name] = frame[name]
        indices, names = pd.factorize(frame["account"])
        jobs["account"] = np.array(self.learn(names), np.int64)[indices]
        return self.with_teams(jobs)

    def with_teams(self, jobs: Jobs) -> Jobs:
        """Fills in `team`. An account that no team has stands for itself."""
        numbers, indices = np.unique(jobs["account"], return_inverse=True)
        teams = [-team.pk if (team := self.teams.get(self.names[each])) else each for each in numbers.tolist()]
        jobs["team"] = np.array(teams, np.int64)[indices]
        return jobs

    def of(self, jobs: Jobs) -> Sequence[str]:
        return [self.names[number] for number in np.unique(jobs["account"]).tolist()]


def seconds(
    rows: Rows, name: str, zone: tzinfo, repeated: Literal["refuse", "earlier", "later"] = "refuse"
) -> "pd.Series[float]":
    """A column of times as Unix seconds, with NaN where a cell has none. A row's `timezone` cell beats `zone`."""
    if "timezone" in rows and len(rows):
        named = rows.text("timezone")
        zones = {cell: _row_zone(rows, line, cell) if cell else zone for line, cell in named.drop_duplicates().items()}
        parts = [rows.where(named == cell).times(name, own, NO_TIME, repeated) for cell, own in zones.items()]
        times = pd.concat(parts).sort_index()
    else:
        times = rows.times(name, zone, NO_TIME, repeated)
    rows.refuse((times < EARLIEST) | (times >= LATEST), name, OUT_OF_RANGE)
    return unix_seconds(times)


def unix_seconds(times: "pd.Series[pd.Timestamp]") -> "pd.Series[float]":
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds() // 1


_known_zone = cache(time_zone)


def _row_zone(rows: Rows, line: object, cell: str) -> tzinfo:
    try:
        return _known_zone(cell.lower())
    except SpecError:
        raise rows.refusal(int(str(line)), "timezone", "Give a time zone like America/Los_Angeles or UTC.") from None
