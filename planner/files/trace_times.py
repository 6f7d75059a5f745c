"""Finds the unit of a trace's times where they are plain numbers, and says what it took."""

from dataclasses import dataclass
from typing import Literal, TypeVar, cast

import numpy as np

from costmodel.core.errors import SpecError
from costmodel.core.table import Column
from costmodel.core.units import DAY_S
from planner.files.headers import bare_title

TimeUnit = Literal["s", "ms", "us", "ns", "days"]
Times = TypeVar("Times", float, Column)
Layout = Literal["Azure", "BurstGPT", "Mooncake"]

UNIT_S: dict[TimeUnit, float] = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "days": DAY_S}
SPELLINGS: dict[TimeUnit, tuple[str, ...]] = {
    "s": ("seconds", "s", "sec", "secs"),
    "ms": ("milliseconds", "ms", "millis"),
    "us": ("microseconds", "us", "µs", "micros"),
    "ns": ("nanoseconds", "ns", "nanos"),
    "days": ("days",),
}
"""The first of each is its name in messages."""
TITLES: dict[str, TimeUnit | None] = {
    "TIMESTAMP": None,
    **{f"timestamp_{word}": unit for unit, words in SPELLINGS.items() for word in words},
}

_UNIX_S = (1e9, 5e9)
_RECENT_UNIX_S = (1.4e9, 2.2e9)
"""2014 to 2039. Mooncake's milliseconds are taken for Unix seconds only here, as they could be weeks into a trace."""
_SERIAL_DAYS = (41_640, 51_136)
"""The same years, as a spreadsheet counts days."""
_BUSY_PER_S = 100
"""A trace in seconds that is read as milliseconds seems at least this busy, unless its requests are very rare."""


@dataclass(frozen=True)
class TimeColumn:
    title: str
    layout: Layout
    has_dates: bool = False
    """Dates are held as microseconds of Unix time."""

    @property
    def named_unit(self) -> TimeUnit | None:
        if self.title.lower() == "timestamps":  # A plural, not timestamp_s.
            return None
        return {bare_title(title): unit for title, unit in TITLES.items()}[bare_title(self.title)]


@dataclass(frozen=True)
class Extent:
    """A trace's times, in the file's own unit."""

    count: int
    first: float
    last: float
    decimals: int
    """The most that any time has, up to 4."""

    @property
    def span(self) -> float:
        return self.last - self.first

    @property
    def mean_gap(self) -> float:
        return self.span / max(self.count - 1, 1)

    def lies_within(self, bounds: tuple[float, float], scale: float = 1) -> bool:
        return bounds[0] <= self.first * scale and self.last * scale < bounds[1]


@dataclass(frozen=True)
class UnitTaken:
    unit: TimeUnit
    note: str = ""
    is_doubtful: bool = False
    is_calendar: bool = False
    """Whether the times are dates in some form, and not a count from the trace's own start."""

    def seconds(self, times: Times) -> Times:
        """A spreadsheet's days hold no more than milliseconds."""
        return cast(Times, np.round(times * UNIT_S[self.unit], 3 if self.unit == "days" else 6))


def unit_of(column: TimeColumn, times: Extent, given: TimeUnit | None) -> UnitTaken:
    """Raises `SpecError` on `time_unit` where nothing settles it."""

    def taken(unit: TimeUnit, why: str, *, is_doubtful: bool = False, is_calendar: bool = False) -> UnitTaken:
        lasts = f"The trace then lasts {in_seconds(times.span * UNIT_S[unit])}."
        advice = " If that is wrong, give time_unit." * is_doubtful
        note = f"{column.title} is read as {SPELLINGS[unit][0]}, {why}. {lasts}{advice}"
        return UnitTaken(unit, note, is_doubtful, is_calendar)

    if column.has_dates:
        unused = f"time_unit is not used, since {column.title} holds dates." if given else ""
        return UnitTaken("us", unused, is_doubtful=bool(given), is_calendar=True)
    if given:
        return taken(given, "as time_unit says")
    if column.named_unit:
        return taken(column.named_unit, "as its name says")
    unix_s = _RECENT_UNIX_S if column.layout == "Mooncake" else _UNIX_S
    for unit, unit_s in UNIT_S.items():
        if unit != "days" and times.lies_within(unix_s, unit_s):
            return taken(unit, "since it has the size of Unix time in that unit", is_calendar=True)
    if times.last >= _UNIX_S[0] and column.layout != "Mooncake":
        raise _ambiguous(column, times)
    if column.layout == "BurstGPT":
        return taken("s", "as BurstGPT writes it")
    if column.layout == "Mooncake":
        is_unlike_it = times.decimals > 0 or 0 < times.mean_gap * UNIT_S["ms"] < 1 / _BUSY_PER_S
        return taken("ms", "as Mooncake writes it", is_doubtful=is_unlike_it)
    # A day needs five decimals to show its seconds, and a trace has more than a request an hour.
    if times.lies_within(_SERIAL_DAYS) and times.decimals > 3 and times.mean_gap < 1 / 24:
        is_sparse = times.mean_gap * DAY_S > 60
        return taken("days", "as a spreadsheet counts its dates", is_doubtful=is_sparse, is_calendar=True)
    if times.span * UNIT_S["ms"] < 1:
        return taken("s", "since in any smaller unit it would be over within a second", is_doubtful=True)
    raise _ambiguous(column, times)


def _ambiguous(column: TimeColumn, times: Extent) -> SpecError:
    return SpecError.at(
        "time_unit",
        f"{column.title} holds plain numbers with no unit. The trace lasts {in_seconds(times.span)} if they are "
        f"seconds, and {in_seconds(times.span * UNIT_S['ms'])} if milliseconds. Give time_unit as one of "
        f"{', '.join(UNIT_S)}, or name the column like timestamp_ms.",
    )


def in_seconds(time_s: float) -> str:
    """Exact enough to be given back as `start_s` or `duration_s`."""
    return f"{time_s:,.6f}".rstrip("0").removesuffix(".") + " s"
