"""Dates and times as people, programs and spreadsheets write them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache

DAY_FIRST, MONTH_FIRST = "day first", "month first"
YEARS = range(1900, 2200)

_CLOCK = re.compile(
    r"(?:t|\b)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?:(?P<half>[ap])\.?m\b\.?)?"
    r" ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?(?: utc)?)?(?= |$)",
    re.ASCII,
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.] ?(\d\d?)[-/.] ?(\d\d?)\.?", re.ASCII)
# With dashes, 26-11-02 could as well start with its year.
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|(?<!-)\d\d)", re.ASCII)
_FILLER = re.compile(r"\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|at|of)\b|(?<=\d)(?:st|nd|rd|th)\b|(?<=\bsep)t\b")
_NAMED_MONTHS = [
    form.replace("%b", month) for form in ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y") for month in ("%b", "%B")
]
_COMPACT = re.compile(r"((?:19|20)\d{6})(?:t?(\d{6}z?))?", re.ASCII)
_EPOCH = re.compile(r"([1-4]\d{9})(?:[.,](\d+)|((?:\d{3}){1,3}))?", re.ASCII)
_SERIAL = re.compile(r"[3-6]\d{4}(?:[.,]\d+)?", re.ASCII)
_SERIAL_ZERO = date(1899, 12, 30)


def _either_way(value: datetime) -> dict[str, datetime]:
    return {DAY_FIRST: value, MONTH_FIRST: value}


def _microseconds(fraction: str | None) -> int:
    return int((fraction or "")[:6].ljust(6, "0"))


def _from_number(text: str) -> datetime | None:
    """Parses 20261102T083000Z, Unix time in seconds down to nanoseconds, or a spreadsheet's serial date."""
    if match := _COMPACT.fullmatch(text):
        return datetime.fromisoformat(f"{match[1]}T{match[2] or '00'}".upper())
    if match := _EPOCH.fullmatch(text):
        return datetime.fromtimestamp(int(match[1]), UTC).replace(microsecond=_microseconds(match[2] or match[3]))
    if _SERIAL.fullmatch(text):
        milliseconds = round(timedelta(days=float(text.replace(",", "."))) / timedelta(milliseconds=1))
        return datetime.combine(_SERIAL_ZERO, time()) + timedelta(milliseconds=milliseconds)
    return None


@lru_cache(maxsize=4096)
def _days(text: str) -> dict[str, date]:
    """The date under each order of day and month that makes sense of the text."""
    text = " ".join(_FILLER.sub("", text).replace(",", " ").split())
    if match := _YEAR_FIRST.fullmatch(text):
        return dict.fromkeys((DAY_FIRST, MONTH_FIRST), date(*map(int, match.groups())))
    days = {}
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = int(match[1]), int(match[3]), int(match[4] if len(match[4]) == 4 else f"20{match[4]}")
        for order, (day, month) in {DAY_FIRST: (first, second), MONTH_FIRST: (second, first)}.items():
            with suppress(ValueError):
                days[order] = date(year, month, day)
        return days
    for form in _NAMED_MONTHS:
        with suppress(ValueError):
            named = datetime.strptime(" ".join(re.split(r"[-/. ]+", text)), form).replace(tzinfo=UTC)
            return dict.fromkeys((DAY_FIRST, MONTH_FIRST), named.date())
    return days


def _zone(clock: re.Match[str]) -> tzinfo | None:
    if not clock["sign"]:
        return UTC if clock["utc"] else None
    offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
    return timezone(-offset if clock["sign"] == "-" else offset)


def _time(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"]:
        if hour > 12:
            raise ValueError
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    return time(hour, int(clock["minute"]), int(clock["second"] or 0), _microseconds(clock["fraction"]), _zone(clock))


def _readings(text: str) -> dict[str, datetime]:
    if value := _from_number(text):
        return _either_way(value)
    clock = _CLOCK.search(text)
    days = _days(f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text)
    of_day = _time(clock) if clock else time()
    return {order: datetime.combine(day, of_day) for order, day in days.items()}


def time_readings(text: str) -> dict[str, datetime]:
    """The time under each order of day and month that makes sense of the text. It has a zone if the text gives one."""
    try:
        readings = _readings(" ".join(text.lower().split())) if len(text) < 100 else {}
    except ValueError:
        return {}
    return {order: value for order, value in readings.items() if value.year in YEARS}


def default_date_order(text: str) -> str | None:
    """Day first for a date with dots, as it is wherever they are written so. Other dates have no default."""
    return DAY_FIRST if re.match(r"\d\d?\. ?\d\d?\.", text) else None
