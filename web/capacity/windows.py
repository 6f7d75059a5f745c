"""The form that picks the dates that a capacity page shows."""

from datetime import UTC, datetime, time
from urllib.parse import urlencode

from django import forms

from costmodel.core.errors import SpecError
from planner.core.moments import DAY
from planner.reports.utilization import window_with_defaults
from web.capacity import fields

LONGEST = 5 * 366 * DAY


def report_query(start: datetime, end: datetime, **filters: str | None) -> str:
    """The query parameters that narrow a report's download to what the page shows."""
    given = {name: value for name, value in filters.items() if value}
    return "&" + urlencode({"from": start.date(), "to": end.date(), **given})


class DatesForm(fields.Form):
    start = forms.DateField(label="From", required=False, widget=forms.DateInput({"type": "date"}))
    end = forms.DateField(label="To", required=False, widget=forms.DateInput({"type": "date"}))

    def midnight_of(self, name: str) -> datetime | None:
        day = self.cleaned_data[name]
        return datetime.combine(day, time(), UTC) if day else None


class WindowForm(DatesForm):
    def window(self) -> tuple[datetime, datetime]:
        """The chosen start and end, which also fill the fields. An invalid choice gets an error and the default."""
        if self.is_valid():
            try:
                start, end = window_with_defaults(self.midnight_of("start"), self.midnight_of("end"), "day")
                if end - start > LONGEST:
                    raise SpecError.at("to", "Choose at most five years.")
            except SpecError as refusal:
                self.refuse(refusal, {"from": "start", "to": "end"})
            else:
                self.data = dict(self.data.items()) | {"start": start.date(), "end": end.date()}
                return start, end
        return window_with_defaults(None, None, "day")
