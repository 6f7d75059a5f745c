"""A number of GPUs over a window: what is asked for, granted or offered."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol

from django.db.models import F, Q

from costmodel.core.errors import SpecError
from costmodel.core.units import DAY_S, HOUR_S
from costmodel.core.wording import counted
from costmodel.kinds.booking import whole_nodes
from planner.capacity.levels import Interval
from planner.capacity.models import Pool
from planner.core.moments import LATEST, OUT_OF_RANGE, written


class HasTerms(Protocol):
    @property
    def gpus(self) -> int: ...
    @property
    def start(self) -> datetime: ...
    @property
    def end(self) -> datetime | None: ...


@dataclass(frozen=True)
class Terms:
    """A number of GPUs from a start until an end, where None means no end."""

    gpus: int
    start: datetime
    end: datetime | None

    @classmethod
    def of(cls, row: HasTerms) -> "Terms":
        return cls(row.gpus, row.start, row.end)

    @classmethod
    def lasting(cls, gpus: int, start_s: float, duration_s: float) -> "Terms":
        """Terms from a start in Unix seconds and a duration, which may be infinite."""
        if LATEST.timestamp() <= start_s + duration_s < math.inf:
            raise SpecError.at("end", f"This would end too late. {OUT_OF_RANGE}")
        return cls(gpus, moment(start_s), moment(start_s + duration_s) if duration_s < math.inf else None)

    @property
    def interval(self) -> Interval:
        return interval(self.start, self.end, self.gpus)

    @property
    def duration_s(self) -> float:
        return (self.end - self.start).total_seconds() if self.end else math.inf

    @property
    def days(self) -> float | None:
        return self.duration_s / DAY_S if self.end else None

    @property
    def gpu_hours(self) -> float | None:
        return self.gpus * self.duration_s / HOUR_S if self.end else None

    def in_whole_nodes(self, pool: Pool) -> "Terms":
        return Terms(whole_nodes(self.gpus, pool.gpus_per_node), self.start, self.end)

    def __str__(self) -> str:
        until = f"to {written(self.end)}" if self.end else "with no end"
        return f"{gpus_in_words(self.gpus)} from {written(self.start)} {until}"


def gpus_in_words(gpus: float) -> str:
    return counted(gpus, "GPU")


def interval(start: datetime, end: datetime | None, gpus: float) -> Interval:
    return start.timestamp(), end.timestamp() if end else math.inf, gpus


def moment(time_s: float) -> datetime:
    return datetime.fromtimestamp(time_s, UTC)


def require_order(start: datetime, end: datetime | None) -> None:
    if end is not None and end <= start:
        raise SpecError.at("end", f"The end, {written(end)}, must come after the start, {written(start)}.")


def holding(at: datetime) -> Q:
    """A filter for the rows whose window contains this instant."""
    return overlapping(at) & Q(start__lte=at)


def overlapping(start: datetime | None, end: datetime | None = None) -> Q:
    """A filter for the rows that overlap the window, which may be open on either side."""
    lasts = Q(end=None) | Q(end__gt=F("start"))
    return lasts & (Q(end=None) | Q(end__gt=start) if start else Q()) & (Q(start__lt=end) if end else Q())
