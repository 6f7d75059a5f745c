"""What the readers of Slurm's exports and of plain tables share: partitions, validation, and the jobs' columns."""

from dataclasses import dataclass, field
from datetime import UTC, tzinfo

import numpy as np
import pandas as pd

from costmodel.core.units import DAY_S
from costmodel.hardware.datasheet import MAX_GPUS
from planner.capacity.usage.jobs import NO_TIME, Accounts, Jobs, id_number, name_number, unix_seconds
from planner.capacity.usage.window import JobTimes
from planner.core.names import folded
from planner.files.tables import Rows

LONGEST_YEARS = 5


@dataclass
class JobReader:
    zone: tzinfo
    partitions: list[str]
    """The partitions whose jobs are taken. Empty takes all."""
    accounts: Accounts
    times: JobTimes = field(default_factory=JobTimes)
    other_partitions: set[str] = field(default_factory=set)

    def in_partitions(self, rows: Rows) -> "pd.Series[bool]":
        partition = rows.text("partition").str.lower()
        return partition.isin([name.lower() for name in self.partitions]) | (not self.partitions)

    def checked_jobs(self, rows: Rows, jobs: pd.DataFrame, *, ours: "pd.Series[bool]") -> Jobs:
        """Validates and completes `start_s`, `end_s`, `gpus`, `busy_s` and any other columns of `JOB`.

        A job that is not `ours`, or has an id and no GPUs, gets no `gpu_seconds`: it takes out the job, if stored.
        """
        account, job_id = rows.text("account").map(folded).astype("str"), rows.text("job")
        length_s = jobs["end_s"] - jobs["start_s"]
        rows.refuse(account.str.len() > 200, "account", "Give at most 200 characters.")
        rows.refuse(job_id.str.len() > 500, "job", "This id is too long.")
        rows.refuse(length_s < 0, "end", "This is before the start.")
        rows.refuse(length_s > LONGEST_YEARS * 366 * DAY_S, "end", f"No job runs for over {LONGEST_YEARS} years.")
        column = "tres" if "tres" in rows else "gpus"
        rows.refuse(~jobs["gpus"].between(0, MAX_GPUS), column, f"Give 0 to {MAX_GPUS:,} GPUs.")
        self.other_partitions.update(rows.text("partition")[~ours & (jobs["gpus"] > 0)].str.lower().unique())
        self.times.add(jobs["start_s"], jobs["end_s"])
        cluster = rows.text("cluster").str.lower()
        start_offset_s = self._offset_s(rows, "start", jobs["start_s"])
        ran = (jobs["busy_s"] > 0) & ((jobs["gpus"] > 0) | (job_id != ""))
        jobs = jobs.assign(
            job=np.array([id_number(text) for text in job_id.tolist()], np.int64),
            cluster=cluster.map({name: name_number(name) for name in cluster.unique()}),
            account=account,
            start_offset_s=start_offset_s,
            end_offset_s=self._offset_s(rows, "end", jobs["end_s"]).fillna(start_offset_s),
            gpu_seconds=(jobs["gpus"] * jobs["busy_s"]).where(ours, 0),
            row=rows.lines,
        )
        return self.accounts.jobs(jobs[ran].drop(columns="busy_s"))

    def _offset_s(self, rows: Rows, name: str, times_s: "pd.Series[float]") -> "pd.Series[float]":
        """What the time zone took from each time as it was written."""
        if str(self.zone) == "UTC" and "timezone" not in rows:
            return 0 * times_s
        written_s = unix_seconds(rows.times(name, UTC, NO_TIME))
        return written_s - times_s
