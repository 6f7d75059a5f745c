"""Reads usage from Slurm's accounting, as `sacct -a -X -D -P` prints it."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar, cast

import numpy as np
import pandas as pd

from costmodel.core.errors import SpecError, listed, quoted
from costmodel.core.units import DAY_S, HOUR_S
from planner.capacity.usage.jobs import Jobs, State, seconds
from planner.capacity.usage.reader import JobReader
from planner.files.tables import Rows

COMMAND = "TZ=UTC sacct -a -X -D -P -o Cluster,JobIDRaw,Account,Partition,Submit,Start,End,Elapsed,AllocTRES"
HARMLESS_COLUMNS = (
    *("JobID", "JobName", "User", "UID", "Group", "GID", "State", "ExitCode", "DerivedExitCode", "Reason", "Comment"),
    *("QOS", "Reservation", "Priority", "WCKey", "WorkDir", "NodeList", "NNodes", "NCPUS", "NTasks", "AllocCPUS"),
    *("AllocNodes", "ReqTRES", "ReqCPUS", "ReqMem", "ReqNodes", "MaxRSS", "Timelimit", "Eligible", "Suspended"),
    *("ElapsedRaw", "CPUTime", "CPUTimeRAW", "TotalCPU", "Flags", "Constraints"),
)
"""Slurm's own columns that cannot change a job's GPU-hours, and so need no warning that they were not read."""

Value = TypeVar("Value")

_GPUS = re.compile(r"gres/gpu(?::(?P<type>[^=]*))?=(?P<count>.*)")
_MIG = re.compile(r"(?:(?P<compute>[1-7])c[._])?(?<![0-9])(?P<slices>[1-7])g[._][0-9]+gb")
_SHARED = r"(?i)gres/(?:shard|mps)[:=]"
_ELAPSED = re.compile(r"(?:(?:(\d{1,5})-)?(\d{1,6}):)?([0-5]?\d):([0-5]\d(?:\.\d+)?)", re.ASCII)


def gpus_by_type(tres: str) -> dict[str, int]:
    """The GPUs of each type in an AllocTRES cell, with the total under "".

    In the cell, `gres/gpu` is the total and `gres/gpu:TYPE` its parts, and either may be absent.
    """
    parts = [part.strip() for part in tres.lower().split(",") if part.strip()]
    if any("=" not in part or part.endswith("+") for part in parts):
        raise ValueError("This is not a whole list like cpu=8,gres/gpu=1. Export it with -P, which cuts nothing short.")
    found = [match for part in parts if (match := _GPUS.fullmatch(part))]
    if not all(re.fullmatch("[0-9]{1,9}", match["count"]) for match in found):
        raise ValueError("The number of GPUs is not a whole number.")
    counts = {match["type"] or "": int(match["count"]) for match in found}
    return {"": sum(counts.values())} | counts


def elapsed_s(text: str) -> float:
    match = _ELAPSED.fullmatch(text)
    if match is None:
        raise ValueError("Write it as D-HH:MM:SS, HH:MM:SS or MM:SS.")
    return sum(float(part or 0) * unit_s for part, unit_s in zip(match.groups(), (DAY_S, HOUR_S, 60, 1), strict=True))


def whole_gpus(counts: Mapping[str, int], accelerator: str) -> dict[str, float]:
    """The counts of `gpus_by_type`, with each MIG slice as its share of a GPU's compute."""
    parts = {kind: count * _share(kind, accelerator) for kind, count in counts.items() if kind}
    untyped = counts[""] - sum(count for kind, count in counts.items() if kind)
    sliced = any(map(_MIG.search, parts))
    return parts | {"": max(untyped, 0) + sum(parts.values()) if sliced else counts[""]}


def _share(kind: str, accelerator: str) -> float:
    """A profile like 3g.40gb has 3 of a GPU's 7 compute slices, and 1c.3g.40gb has 1. An A30 has 4 in all."""
    if (profile := _MIG.search(kind)) is None:
        return 1
    return min(int(profile["compute"] or profile["slices"]) / (4 if "a30" in f"{kind} {accelerator}" else 7), 1)


@dataclass
class SacctReader:
    reader: JobReader
    accelerator: str
    _gpu_hours_by_type: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    _shared_jobs: int = 0
    _first_shared_line: int = 0
    _last_job: str = ""
    _first_step: SpecError | None = None

    def jobs(self, rows: Rows) -> Jobs:
        self._require_columns(rows)
        rows.refuse(rows.text("job") == "", "job", "Every job needs an id.")
        rows = self._without_steps(rows)
        parsed = _parsed(rows, "tres", gpus_by_type)
        tres = {text: whole_gpus(counts, self.accelerator) for text, counts in parsed.items()}
        gpus = rows.text("tres").map({text: counts[""] for text, counts in tres.items()}).astype(float)
        self._note_without_gpus(rows.where(gpus == 0))
        rows = rows.where(gpus > 0)
        rows = rows.where(seconds(rows, "start", self.reader.zone, "earlier").notna())
        start_s, end_s, busy_s = self._times_s(rows)
        ours = self.reader.in_partitions(rows)
        for text, hours in (busy_s[ours].groupby(rows.text("tres")[ours]).sum() / HOUR_S).items():
            for kind in filter(None, tres[str(text)]):
                self._gpu_hours_by_type[kind] += tres[str(text)][kind] * hours
        jobs = {
            "submit_s": seconds(rows, "submit", self.reader.zone, "earlier").fillna(0),
            "start_s": start_s,
            "end_s": end_s.fillna(start_s + busy_s // 1),
            "gpus": gpus[rows.lines.index],
            "busy_s": busy_s,
            "state": np.where(end_s.isna(), State.RUNNING, State.ENDED),
        }
        return self.reader.checked_jobs(rows, pd.DataFrame(jobs), ours=ours)

    def require_jobs(self) -> None:
        """Refuses a file of nothing but steps. Call it after the last chunk."""
        if self._first_step and not self._last_job:
            raise self._first_step

    def warnings(self) -> list[str]:
        warnings = []
        if self._shared_jobs:
            warnings.append(
                "Jobs that shared a GPU through gres/shard or gres/mps were not counted, since the export does not "
                f"say how many shares make a GPU: {self._shared_jobs:,}, from row {self._first_shared_line:,}."
            )
        if hours := sum(hours for kind, hours in self._gpu_hours_by_type.items() if _MIG.search(kind)):
            warnings.append(f"MIG slices count as their share of a GPU, which came to {hours:,.1f} GPU-hours.")
        chip = self.accelerator.partition("-")[0]
        others = [kind for kind in sorted(self._gpu_hours_by_type) if chip not in re.sub("[^a-z0-9]", "", kind)]
        if hours := sum(self._gpu_hours_by_type[kind] for kind in others):
            warnings.append(
                f"{hours:,.1f} GPU-hours ran on other GPU types than {self.accelerator}, and were counted: "
                f"{listed(list(map(quoted, others)), most=10)}. List the pool's partitions to take only its own jobs."
            )
        return warnings

    def _require_columns(self, rows: Rows) -> None:
        absent = {
            "JobIDRaw": "job" not in rows,
            "End or Elapsed": "end" not in rows and "elapsed" not in rows,
            "Partition": bool(self.reader.partitions) and "partition" not in rows,
        }
        if missing := [name for name, is_absent in absent.items() if is_absent]:
            raise SpecError.at(rows.field, f"The export has no column {missing[0]}. Make it with: {COMMAND}")

    def _without_steps(self, rows: Rows) -> Rows:
        """Leaves out job steps, whose GPUs their job already counts. A step has a dot in its id, and no partition.

        A spreadsheet turns the step 41001.0 into 41001, and pandas can turn the job 41001 into 41001.0.
        """
        job, has_partition = rows.text("job"), rows.text("partition") != ""
        dotted = job.str.contains(".", regex=False)
        earlier = [self._last_job] if "partition" in rows else []
        steps = dotted | (~has_partition & job.isin([*earlier, *job[has_partition]]))
        parents = job[dotted & has_partition].str.replace(r"\..*", "", regex=True)
        if len(orphans := parents.index[~parents.isin([self._last_job, *job[~dotted]])]):
            raise _decimal_ids(rows, orphans)
        if dotted.any() and not self._first_step:
            self._first_step = _decimal_ids(rows, job.index[dotted])
        if not steps.all():
            self._last_job = job[~steps].iloc[-1]
        return rows.where(~steps)

    def _note_without_gpus(self, rows: Rows) -> None:
        """Counts the jobs that shared a GPU. Every job without GPUs still shows what time the export covers."""
        if not len(rows):
            return
        shared = rows.lines[rows.text("tres").str.contains(_SHARED) & self.reader.in_partitions(rows)]
        self._shared_jobs += len(shared)
        self._first_shared_line = self._first_shared_line or next(iter(shared), 0)
        with suppress(SpecError):  # A fault in a job that counts for nothing is no reason to refuse the file.
            rows = rows.where(seconds(rows, "start", self.reader.zone, "earlier").notna())
            start_s = seconds(rows, "start", self.reader.zone, "earlier")
            end_s = seconds(rows, "end", self.reader.zone, "later")
            busy_s = _elapsed_s(rows.where(end_s.isna())) if "elapsed" in rows else 0
            self.reader.times.add(start_s, end_s.fillna(start_s + busy_s).fillna(start_s))

    def _times_s(self, rows: Rows) -> "tuple[pd.Series[float], pd.Series[float], pd.Series[float]]":
        """Start, end and the time spent running, which leaves out suspension. A running job has no end."""
        zone = self.reader.zone
        if "elapsed" not in rows:
            start_s, end_s = seconds(rows, "start", zone), seconds(rows, "end", zone)
            rows.refuse(end_s.isna(), "end", "This job is still running. Add the column Elapsed to the export.")
            return start_s, end_s, end_s - start_s
        # A time that is ambiguous as clocks go back is accepted: Elapsed gives the hours, so they can only shift.
        start_s, end_s = seconds(rows, "start", zone, "earlier"), seconds(rows, "end", zone, "later")
        busy_s = _elapsed_s(rows)
        rows.refuse(end_s < start_s, "end", "This is before the start.")
        cause = "This is longer than from Start to End. If the clocks changed, give the export's timezone."
        rows.refuse(busy_s > end_s - start_s + 60, "elapsed", cause)
        return start_s, end_s.clip(lower=start_s + busy_s // 1), busy_s


def _elapsed_s(rows: Rows) -> "pd.Series[float]":
    return rows.text("elapsed").map(_parsed(rows, "elapsed", elapsed_s)).astype(float)


def _decimal_ids(rows: Rows, lines: "pd.Index[int]") -> SpecError:
    ids = listed(list(map(quoted, rows.text("job")[lines])), most=3)
    cause = f"The ids {ids} look like steps, but their jobs are not in the file."
    return rows.refusal(lines[0], "job", f"{cause} If a program made decimals of them, save them as whole numbers.")


def _parsed(rows: Rows, name: str, parse: Callable[[str], Value]) -> dict[str, Value]:
    """Parses each distinct cell of a column once, and returns the values by their text."""
    values = {}
    for line, text in rows.text(name).drop_duplicates().items():
        try:
            values[text] = parse(text)
        except ValueError as cause:
            raise rows.refusal(cast(int, line), name, str(cause)) from None
    return values
