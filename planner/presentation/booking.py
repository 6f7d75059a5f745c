"""What to book, in words: the GPUs, the time and the cost, each with its range."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from costmodel.core.errors import joined
from costmodel.core.wording import counted
from costmodel.inference.forecast import HOURS_PER_MONTH
from costmodel.kinds.booking import Booking
from planner.presentation.summary import Figure, ToBook
from planner.presentation.words import count, days, usd, whole

ENDS = ("low", "high")
NOTICED_ROUNDING = 1.05
"""Where whole hours make a booking this much longer than its work, the work's own time is given too."""


def in_range(low: str, high: str) -> str:
    return "" if low == high else f"80% range: {low} to {high}"


def run_to_book(plan: Mapping[str, Any], bookings: list[Booking]) -> ToBook:
    (booking,) = bookings
    if "whole_run_days" in plan:
        basis = "This is the whole run, with its ramp-up and downtime, in whole hours."
        basis += " Only this cost includes the spares." * bool(booking.spare_gpus)
    elif "requests" in plan:
        basis = "This is the job alone, in whole hours. Starting the servers and any failure come on top."
        if booking.working_gpus % plan["gpus"]:
            basis += " More servers than planned fill the last node, so it ends sooner."
    else:
        basis = "This earlier plan has only steady training. A request adds the rest of the run."
    return ToBook([_gpus(booking), _time(booking), *booking_totals([booking])], basis)


def service_to_book(plan: Mapping[str, Any], booking: Booking, delivers: Figure) -> ToBook:
    """A request sizes a service again, unless it is told the GPUs that the spec gave."""
    if not plan["gpus_breakdown"]:
        basis, given_gpus = "The GPUs were not sized for any traffic, so the range is in what they serve.", booking.gpus
    elif plan["forecast"]:
        first = f"The first month needs {counted(plan['gpus'], 'GPU')}."
        basis, given_gpus = f"This is for the busiest hour of the forecast that the booking covers. {first}", None
    else:
        basis, given_gpus = "This is for the given traffic and its headroom, held day and night.", None
    cost = _cost([booking], "Cost") if booking.days else _cost([booking], "Cost a month", HOURS_PER_MONTH)
    return ToBook([_gpus(booking), _time(booking), cost, delivers], basis, given_gpus)


def booking_totals(bookings: Sequence[Booking]) -> list[Figure]:
    """The cost and the GPU-hours of bookings that have an end."""
    return [_cost(bookings, "Cost"), _summed("GPU-hours", count, lambda end: sum(b.gpu_hours(end) for b in bookings))]


def _gpus(booking: Booking) -> Figure:
    per_node, idle = booking.hardware["gpus_per_node"], booking.gpus - booking.working_gpus - booking.spare_gpus
    nodes = f"{counted(booking.nodes, 'node')} of {per_node}" if booking.gpus >= per_node else "part of 1 node"
    beyond = [f"{booking.spare_gpus:,} spare" * bool(booking.spare_gpus), f"{idle:,} to fill a node" * bool(idle)]
    if any(beyond):
        nodes += ": " + joined([f"{booking.working_gpus:,} at work", *filter(None, beyond)])
    spread = in_range(*(whole(booking.gpus_at(end)) for end in ENDS))
    return Figure(booking.hardware["name"], counted(booking.gpus, "GPU"), "; ".join(filter(None, (nodes, spread))))


def _time(booking: Booking) -> Figure:
    if not (booking.days and booking.work_days):
        return Figure("For", "No end", "until it is released")
    spread = booking.days_range
    notes = [
        f"the work takes {days(booking.work_days)}" * (booking.days > NOTICED_ROUNDING * booking.work_days),
        in_range(days(spread["low"]), days(spread["high"])) if spread else "",
    ]
    return Figure("For", days(booking.days), "; ".join(filter(None, notes)))


def _cost(bookings: Sequence[Booking], label: str, times: float = 1) -> Figure:
    if any(booking.cost_usd() is None for booking in bookings):
        return Figure(label, "No price", "none is listed for the hardware")
    return _summed(label, usd, lambda end: times * sum(booking.cost_usd(end) or 0 for booking in bookings))


def _summed(label: str, write: Callable[[float], str], total: Callable[[str | None], float]) -> Figure:
    return Figure(label, write(total(None)), in_range(*(write(total(end)) for end in ENDS)))
