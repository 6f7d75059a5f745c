"""Splits a time window into calendar hours, days, weeks, months, quarters or years, in UTC."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from planner.capacity.levels import Floats

_FREQUENCIES = {"hour": "h", "day": "D", "week": "W-SUN", "month": "M", "quarter": "Q", "year": "Y"}


@dataclass(frozen=True)
class Buckets:
    whole_s: Floats
    """Where each bucket starts, and where the last ends. Weeks start on Monday."""
    bounds_s: Floats
    """The same, with the first and the last cut to the window."""

    @classmethod
    def over(cls, start: datetime, end: datetime, step: str) -> "Buckets":
        last = pd.Timestamp(end.replace(tzinfo=None)) - pd.Timedelta(microseconds=1)
        periods = pd.period_range(start.replace(tzinfo=None), last, freq=_FREQUENCIES[step])
        starts = periods.append(periods[-1:].shift(1)).to_timestamp()  # type: ignore[attr-defined]
        whole_s = starts.to_numpy("datetime64[s]").astype(float)
        return cls(whole_s, np.clip(whole_s, start.timestamp(), end.timestamp()))

    def __len__(self) -> int:
        return len(self.whole_s) - 1
