"""Reads usage from a plain table of team, start, end and GPUs, from any scheduler."""

from dataclasses import dataclass, field
from datetime import tzinfo

import pandas as pd

from costmodel.core.errors import SpecError
from planner.capacity.usage.jobs import accounts, as_text, checked_jobs, seconds
from planner.capacity.usage.key_counter import KeyCounter
from planner.capacity.usage.sacct import COMMAND
from planner.files.tables import Rows


@dataclass
class PlainReader:
    zone: tzinfo
    _keys: KeyCounter = field(default_factory=KeyCounter)

    def jobs(self, rows: Rows) -> pd.DataFrame:
        """The jobs in a chunk of rows. Identical rows in one file are separate jobs, as the pods of one run are."""
        if not all(name in rows for name in ("account", "end", "gpus")):
            message = f"Give the columns team, start, end and gpus, or an export from: {COMMAND}"
            raise SpecError.at(rows.field, message)
        start_s, end_s, gpus = seconds(rows, "start", self.zone), seconds(rows, "end", self.zone), rows.numbers("gpus")
        rows.refuse(start_s.isna(), "start", "Give the time at which it started.")
        rows.refuse(end_s.isna(), "end", "Give an end. For a job that still runs, give the time of the export.")
        # With an id the end is no part of the key, so that the next export can lengthen a job that still runs.
        key = accounts(rows) + "|" + rows.text("job") + "|" + as_text(start_s)
        key += "|" + gpus.fillna(0).astype(str)
        key = key.where(rows.text("job") != "", key + "|" + as_text(end_s))
        key += "#" + self._keys.times_before(key).astype(str)
        return checked_jobs(rows, key=key, start_s=start_s, end_s=end_s, gpus=gpus, busy_s=end_s - start_s)
