"""The ledger as docs/capacity.md and docs/chargeback.md describe it, with sets of hours and no arithmetic on windows.

Hour h runs from h to h + 1. Each change returns whether it is allowed, and is undone by the caller if not.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

POOL_GPUS = 8
HOURS = range(96)


@dataclass
class Held:
    series: int
    team: str
    gpus: int
    rate: float
    granted: range
    hours: set[int]
    status: str = "approved"

    def runs_at(self, now):
        return now in self.hours

    def starts_after(self, now):
        return min(self.hours, default=now) > now


@dataclass
class UsageFile:
    covered: range
    jobs: dict[str, tuple[str, range, int]]
    """By id: the team, the hours and the GPUs."""


@dataclass
class SheetRow:
    request: int
    before: tuple[int, range] | None
    """The GPUs and hours that it corrected, or None if it made the booking."""


@dataclass
class HourModel:
    now: int = 1
    rates: list[float] = field(default_factory=lambda: [2.0] * len(HOURS))
    bookings: dict[int, Held] = field(default_factory=dict)
    files: dict[int, UsageFile] = field(default_factory=dict)
    sheets: dict[int, SheetRow] = field(default_factory=dict)

    @property
    def fits(self):
        return all(sum(each.gpus for each in self.bookings.values() if h in each.hours) <= POOL_GPUS for h in HOURS)

    def book(self, request, team, gpus, hours, rate, series=None):
        self.bookings[request] = Held(series or request, team, gpus, rate, hours, set(hours))
        return self.fits

    def amend(self, request, amendment, gpus, hours):
        old = self.bookings[request]
        if any(h <= self.now for each in self._series(old) for h in each.hours):
            hours = range(max(hours.start, self.now), hours.stop)
        if not hours:
            return False
        self._make_way(old, hours.start)
        old.status = "amended"
        return self.book(amendment, old.team, gpus, hours, self.rates[self.now], old.series)

    def cancel(self, request):
        booking = self.bookings[request]
        if booking.starts_after(self.now):
            for each in self._series(booking):
                if each.runs_at(self.now):
                    each.status = "approved"
            self._make_way(booking, len(HOURS))
        elif booking.runs_at(self.now):
            for each in self._series(booking):
                if each.starts_after(self.now):
                    each.status = "cancelled"
            self._make_way(booking, self.now)
        else:
            return False
        booking.status = "cancelled"
        return self.fits

    def void(self, request):
        booking = self.bookings[request]
        if booking.starts_after(self.now):
            return self.cancel(request)
        had_hours, booking.hours, booking.status = bool(booking.hours), set(), "cancelled"
        return had_hours

    def correct(self, request, gpus, hours):
        booking = self.bookings[request]
        return self.book(request, booking.team, gpus, hours, booking.rate)

    def undo_sheet(self, record):
        row = self.sheets.pop(record)
        booking = self.bookings[row.request]
        if any(each.hours for each in self._series(booking) if each is not booking):
            return False
        if not booking.hours:
            return True
        if any(later > record and each.request == row.request for later, each in self.sheets.items()):
            return False
        if row.before is None:
            booking.hours, booking.status = set(), "cancelled"
            return True
        return booking.status == "approved" and self.correct(row.request, *row.before)

    def set_rate(self, rate):
        has_record = self.files or any(each.hours for each in self.bookings.values()) or len(set(self.rates)) > 1
        self.rates = [rate if h >= self.now or not has_record else self.rates[h] for h in HOURS]

    def entries(self):
        """The chargeback's figures by hour and team, and each booking's measured and used GPU-hours."""
        jobs = {name: job for file in self.files.values() for name, job in file.jobs.items()}
        figures, by_booking = defaultdict(Counter), defaultdict(Counter)
        for h in HOURS:
            is_measured = any(h in file.covered for file in self.files.values())
            for team in {each.team for each in self.bookings.values()} | {job[0] for job in jobs.values()}:
                held = {key: each for key, each in self.bookings.items() if each.team == team and h in each.hours}
                booked = sum(each.gpus for each in held.values())
                used = sum(gpus for who, hours, gpus in jobs.values() if who == team and h in hours)
                unbooked, entry = max(used - booked, 0), figures[h, team]
                entry.update(booked_gpu_hours=booked, used_gpu_hours=used, unbooked_gpu_hours=unbooked)
                entry.update(unbooked_usd=unbooked * self.rates[h], charged_usd=unbooked * self.rates[h])
                for key, each in held.items():
                    entry.update(booked_usd=each.gpus * each.rate, charged_usd=each.gpus * each.rate)
                    if is_measured:
                        idle = each.gpus * max(booked - used, 0) / booked
                        entry.update(idle_gpu_hours=idle, idle_usd=idle * each.rate)
                        by_booking[key].update(measured_gpu_hours=each.gpus, used_gpu_hours=each.gpus - idle)
                    else:
                        entry.update(unmeasured_gpu_hours=each.gpus)
        return figures, by_booking

    def _series(self, booking):
        return [each for each in self.bookings.values() if each.series == booking.series]

    def _make_way(self, booking, hour):
        for each in self._series(booking):
            if each.runs_at(self.now):
                each.hours = {h for h in each.granted if h < hour}
            elif each.starts_after(self.now):
                each.hours = set()
