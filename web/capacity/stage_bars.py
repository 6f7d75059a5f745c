"""The scale of dates on which a project's stages are drawn as bars, a table's row each."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from planner.capacity.terms import Terms
from planner.core.moments import DAY, HOUR, midnight, now

MOST_TICKS = 5
LEAST_SHARE = 0.006
"""The narrowest bar, so that a stage of an hour shows beside one of months."""
_STEPS = [hours * HOUR for hours in (1, 3, 6, 12)] + [days * DAY for days in (1, 2, 4, 7, 14)]


@dataclass(frozen=True)
class DateScale:
    """Its places are percentages, as SVG takes them."""

    start: datetime
    end: datetime

    @classmethod
    def around(cls, shown: Collection[Terms]) -> "DateScale":
        start = min((terms.start for terms in shown), default=now())
        return cls(start, max((terms.end or terms.start + 30 * DAY for terms in shown), default=start + DAY))

    def bar(self, terms: Terms) -> dict[str, str]:
        width = max(self._share(terms.end or self.end) - self._share(terms.start), LEAST_SHARE)
        return {"left": f"{min(self._share(terms.start), 1 - width):.2%}", "width": f"{width:.2%}"}

    @property
    def now_at(self) -> str | None:
        return f"{self._share(now()):.2%}" if self.start < now() < self.end else None

    @property
    def ticks(self) -> list[tuple[str, str]]:
        """Each one's place and label. None is so near the end that its label would not fit."""
        times, label = self._round_times()
        return [(f"{self._share(at):.2%}", f"{at:{label}}") for at in times if 0 <= self._share(at) < 0.9]

    def _round_times(self) -> tuple[list[datetime], str]:
        length, first = self.end - self.start, midnight(self.start)
        if step := next((step for step in _STEPS if length / step <= MOST_TICKS), None):
            times = [first + count * step for count in range((self.end - first) // step + 1)]
            return times, "%-d %b" if step >= DAY else "%H:%M"
        every = -(-length // (30 * DAY * MOST_TICKS))
        months = range(first.month, first.month + every * (MOST_TICKS + 1), every)
        label = "%-d %b" if length < 365 * DAY else "%b ’%y"
        return [first.replace(year=first.year + month // 12, month=month % 12 + 1, day=1) for month in months], label

    def _share(self, at: datetime) -> float:
        return (at - self.start) / (self.end - self.start)
