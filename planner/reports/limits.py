"""The limits on a report's window and rows. Exceeding one is an error, since a cut table would pass for the whole."""

from datetime import datetime

from django.conf import settings

from costmodel.core.errors import SpecError
from planner.core.moments import EARLIEST, LATEST, OUT_OF_RANGE

USUAL_STEPS = {"hour": 193, "day": 121, "week": 19, "month": 17, "quarter": 5, "year": 2}
"""The most steps that a default window touches. So many are allowed however many teams and pools there are."""


def check_row_limit(rows: int, advice: str) -> None:
    if rows > settings.REPORT_MAX_ROWS:
        raise SpecError.at("", f"This report has over {settings.REPORT_MAX_ROWS:,} rows. {advice}")


def check_rows_over_time(rows: int, steps: int, step: str) -> None:
    if steps > min(USUAL_STEPS[step], settings.REPORT_MAX_ROWS):
        check_row_limit(rows, "Narrow it with from, to, pool or team, or take a longer step.")


def check_window(start: datetime | None, end: datetime | None) -> None:
    for name, given in (("from", start), ("to", end)):
        if given and not EARLIEST <= given <= LATEST:
            raise SpecError.at(name, OUT_OF_RANGE)
    if start and end and end <= start:
        raise SpecError.at("to", "This must come after from.")
