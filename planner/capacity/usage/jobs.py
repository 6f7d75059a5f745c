"""The data frame of jobs that every usage export is read into, and its validation."""

from datetime import tzinfo
from typing import Literal

import pandas as pd

from costmodel.core.units import DAY_S
from costmodel.hardware.datasheet import MAX_GPUS
from planner.core.moments import EARLIEST, LATEST, OUT_OF_RANGE
from planner.core.names import folded
from planner.files.tables import Rows

LONGEST_YEARS = 5
NO_TIME = ("Unknown", "None")
STORED = ["key", "account", "start_s", "end_s", "gpu_seconds"]


def seconds(
    rows: Rows, name: str, zone: tzinfo, repeated: Literal["refuse", "earlier", "later"] = "refuse"
) -> "pd.Series[float]":
    """A column of times as Unix seconds, with NaN where a cell has none."""
    times = rows.times(name, zone, NO_TIME, repeated)
    rows.refuse((times < EARLIEST) | (times >= LATEST), name, OUT_OF_RANGE)
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds() // 1


def accounts(rows: Rows) -> "pd.Series[str]":
    return rows.text("account").map(folded).astype("str")


def as_text(whole: "pd.Series[float]") -> "pd.Series[str]":
    return whole.astype("int64").astype(str)


def checked_jobs(
    rows: Rows,
    *,
    key: "pd.Series[str]",
    start_s: "pd.Series[float]",
    end_s: "pd.Series[float]",
    gpus: "pd.Series[float]",
    busy_s: "pd.Series[float]",
    running: "pd.Series[bool] | bool" = False,
) -> pd.DataFrame:
    """Validates jobs, and returns those that used GPUs, with the `STORED` columns and whether each is `running`."""
    account = accounts(rows)
    rows.refuse(account.str.len() > 200, "account", "Give at most 200 characters.")
    rows.refuse(key.str.len() > 500, "job", "This id is too long.")
    rows.refuse(end_s < start_s, "end", "This is before the start.")
    rows.refuse(end_s - start_s > LONGEST_YEARS * 366 * DAY_S, "end", f"No job runs for over {LONGEST_YEARS} years.")
    rows.refuse(~gpus.between(0, MAX_GPUS), "tres" if "tres" in rows else "gpus", f"Give 0 to {MAX_GPUS:,} GPUs.")
    columns = {"key": key, "account": account, "start_s": start_s, "end_s": end_s, "gpu_seconds": gpus * busy_s}
    jobs = pd.DataFrame(columns | {"running": running}).astype({"start_s": "int64", "end_s": "int64"})
    return jobs[jobs["gpu_seconds"] > 0]
