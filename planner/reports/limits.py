"""The limit on a report's rows. Exceeding it is an error, since a truncated table would pass for the whole."""

from django.conf import settings

from costmodel.core.errors import SpecError


def check_row_limit(rows: int, advice: str) -> None:
    if rows > settings.REPORT_MAX_ROWS:
        raise SpecError.at("", f"This report has over {settings.REPORT_MAX_ROWS:,} rows. {advice}")
