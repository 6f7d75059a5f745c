"""Reads usage from Slurm's accounting, as `sacct -a -X -D -P` prints it."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import TypeVar, cast

import pandas as pd

from costmodel.core.errors import SpecError
from costmodel.core.units import DAY_S, HOUR_S
from planner.capacity.usage.jobs import as_text, checked_jobs, seconds
from planner.files.tables import Rows

COMMAND = "TZ=UTC sacct -a -X -D -P -o Cluster,JobIDRaw,Account,Partition,Submit,Start,End,Elapsed,AllocTRES"

Value = TypeVar("Value")

_GPUS = re.compile(r"gres/gpu(?::(?P<type>[^=]*))?=(?P<count>.*)")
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


@dataclass
class SacctReader:
    zone: tzinfo
    partitions: list[str]
    """The Slurm partitions whose jobs are taken. Empty takes all."""
    gpu_hours_by_type: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    other_partitions: set[str] = field(default_factory=set)

    def jobs(self, rows: Rows) -> pd.DataFrame:
        self._require_columns(rows)
        rows.refuse(rows.text("job") == "", "job", "Every job needs an id.")
        rows = rows.where(~_is_step(rows))
        tres = _parsed(rows, "tres", gpus_by_type)
        gpus = rows.text("tres").map({text: counts[""] for text, counts in tres.items()}).astype(float)
        rows = self._in_partitions(rows.where(gpus > 0))
        rows = rows.where(seconds(rows, "start", self.zone, "earlier").notna())
        start_s, end_s, busy_s = self._times_s(rows)
        submit_s = seconds(rows, "submit", self.zone, "earlier").fillna(start_s)
        for text, hours in (busy_s.groupby(rows.text("tres")).sum() / HOUR_S).items():
            for kind in filter(None, tres[str(text)]):
                self.gpu_hours_by_type[kind] += tres[str(text)][kind] * hours
        return checked_jobs(
            rows,
            key=rows.text("cluster").str.lower() + "|" + rows.text("job") + "|" + as_text(submit_s),
            start_s=start_s,
            end_s=end_s.fillna(start_s + busy_s),
            gpus=gpus[rows.lines.index],
            busy_s=busy_s,
            running=end_s.isna(),
        )

    def _require_columns(self, rows: Rows) -> None:
        absent = {
            "JobIDRaw": "job" not in rows,
            "End or Elapsed": "end" not in rows and "elapsed" not in rows,
            "Partition": bool(self.partitions) and "partition" not in rows,
        }
        if missing := [name for name, is_absent in absent.items() if is_absent]:
            raise SpecError.at(rows.field, f"The export has no column {missing[0]}. Make it with: {COMMAND}")

    def _in_partitions(self, rows: Rows) -> Rows:
        if not self.partitions:
            return rows
        partition = rows.text("partition").str.lower()
        ours = partition.isin([name.lower() for name in self.partitions])
        self.other_partitions.update(partition[~ours].unique())
        return rows.where(ours)

    def _times_s(self, rows: Rows) -> "tuple[pd.Series[float], pd.Series[float], pd.Series[float]]":
        """Start, end and the time spent running, which leaves out suspension. A running job has no end."""
        if "elapsed" not in rows:
            start_s, end_s = seconds(rows, "start", self.zone), seconds(rows, "end", self.zone)
            rows.refuse(end_s.isna(), "end", "This job is still running. Add the column Elapsed to the export.")
            return start_s, end_s, end_s - start_s
        # A time that is ambiguous as clocks go back is accepted: Elapsed gives the hours, so they can only shift.
        start_s, end_s = seconds(rows, "start", self.zone, "earlier"), seconds(rows, "end", self.zone, "later")
        busy_s = rows.text("elapsed").map(_parsed(rows, "elapsed", elapsed_s)).astype(float)
        rows.refuse(end_s < start_s, "end", "This is before the start.")
        cause = "This is longer than from Start to End. If the clocks changed, give the export's timezone."
        rows.refuse(busy_s > end_s - start_s + 60, "elapsed", cause)
        return start_s, end_s.clip(lower=start_s + busy_s // 1), busy_s


def _is_step(rows: Rows) -> "pd.Series[bool]":
    """Marks the rows that are job steps, whose GPUs their job already counts.

    A spreadsheet turns the step 41001.0 into 41001, but it still has no partition.
    """
    job, has_partition = rows.text("job"), rows.text("partition") != ""
    return job.str.contains(".", regex=False) | (~has_partition & job.isin(job[has_partition]))


def _parsed(rows: Rows, name: str, parse: Callable[[str], Value]) -> dict[str, Value]:
    """Parses each distinct cell of a column once, and returns the values by their text."""
    values = {}
    for line, text in rows.text(name).drop_duplicates().items():
        try:
            values[text] = parse(text)
        except ValueError as cause:
            raise rows.refusal(cast(int, line), name, str(cause)) from None
    return values
