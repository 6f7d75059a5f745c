"""Reads usage from a plain table of team, start, end and GPUs, from any scheduler."""

import pandas as pd

from costmodel.core.errors import SpecError
from planner.capacity.usage.jobs import Jobs, seconds
from planner.capacity.usage.reader import JobReader
from planner.capacity.usage.sacct import COMMAND
from planner.files.tables import Rows

UNUSED_COLUMNS = ("submit", "elapsed")
NEEDED_COLUMNS = f"Give the columns team, start, end and gpus, or an export from: {COMMAND}"


def plain_jobs(reader: JobReader, rows: Rows) -> Jobs:
    if not all(name in rows for name in ("account", "end", "gpus")):
        raise SpecError.at(rows.field, NEEDED_COLUMNS)
    start_s, end_s, gpus = seconds(rows, "start", reader.zone), seconds(rows, "end", reader.zone), rows.numbers("gpus")
    rows.refuse(start_s.isna(), "start", "Give the time at which it started.")
    rows.refuse(end_s.isna(), "end", "Give an end. For a job that still runs, give the time of the export.")
    jobs = pd.DataFrame({"start_s": start_s, "end_s": end_s, "gpus": gpus, "busy_s": end_s - start_s})
    return reader.checked_jobs(rows, jobs, ours=reader.in_partitions(rows) | (rows.text("partition") == ""))
