"""Times as people and dashboards send them. Everything is kept in UTC, to the second."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from django.utils import timezone
from pydantic import PlainValidator

from costmodel.core.errors import SpecError, quoted, suggestion

EARLIEST, LATEST = datetime(2000, 1, 1, tzinfo=UTC), datetime(2100, 1, 1, tzinfo=UTC)
OUT_OF_RANGE = f"Give a time from {EARLIEST.year} to {LATEST.year - 1}."
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def now() -> datetime:
    return timezone.now().replace(microsecond=0)


def parse_moment(value: object) -> datetime:
    """An ISO date or time, in UTC unless it says otherwise, or milliseconds since 1970."""
    text = str(value).strip()
    try:
        if re.fullmatch(r"[0-9]{10,15}", text):
            return datetime.fromtimestamp(int(text) / 1000, UTC)
        # In a query, an offset's plus sign arrives as a space when the client did not escape it.
        moment = datetime.fromisoformat(re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError("Give a date like 2030-03-11, an ISO time, or epoch milliseconds.") from None


def _parse_in_range(value: object) -> datetime:
    moment = parse_moment(value).replace(microsecond=0)
    if not EARLIEST <= moment < LATEST:
        raise ValueError(OUT_OF_RANGE)
    return moment


Moment = Annotated[datetime, PlainValidator(_parse_in_range, json_schema_input_type=str | int)]


def time_zone(name: str) -> ZoneInfo:
    known = {zone.lower(): zone for zone in available_timezones()}
    if name.lower() not in known:
        raise SpecError.at("timezone", f"Unknown time zone {quoted(name)}. {suggestion(name, known.values())}")
    return ZoneInfo(known[name.lower()])


def midnight(moment: datetime) -> datetime:
    return moment.replace(hour=0, minute=0, second=0, microsecond=0)


def next_hour(moment: datetime) -> datetime:
    """The first whole hour that is not before this."""
    return moment + (EARLIEST - moment) % HOUR


def written(moment: datetime) -> str:
    """A time formatted for a message: the date alone at midnight, or else the date and the time in UTC."""
    return f"{moment:%Y-%m-%d}" if moment == midnight(moment) else f"{moment:%Y-%m-%d %H:%M} UTC"


def iso(moment: datetime) -> str:
    """A time in UTC as the API gives it, for JSON that is stored or sent."""
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"
