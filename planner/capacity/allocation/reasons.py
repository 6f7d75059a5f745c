"""Says what bound each grant, and why a request has none."""

import math
from collections.abc import Sequence

from costmodel.core.units import DAY_S, HOUR_S
from planner.capacity.allocation.queue import Queue
from planner.capacity.allocation.schedule import Placed, Slot
from planner.capacity.calendar import capacity
from planner.capacity.models import Priority
from planner.capacity.terms import gpus_in_words, moment
from planner.core.moments import next_hour, written
from planner.presentation import words


def reason(queue: Queue, placed: Placed, earlier: Sequence[Placed]) -> str:
    """`earlier` are those whose turns came before."""
    if placed.slot is None:
        return _left_out(queue, placed, earlier)
    inherited = f" It has the {Priority.values[placed.priority]} priority of a stage that waits for it."
    return _granted(queue, placed, placed.slot, earlier) + inherited * (placed.priority > placed.ask.priority)


def _granted(queue: Queue, placed: Placed, slot: Slot, earlier: Sequence[Placed]) -> str:
    ask, as_asked = placed.ask, placed.as_asked
    asked_s, asked = queue.requests[ask.request].start.timestamp(), ask.sizes[0]
    if slot.gpus < asked.gpus:
        offer = (
            f"It gets {slot.gpus:,} of its {asked.gpus:,} GPUs, for {_length(slot.end_s - slot.start_s)} "
            f"in place of {_length(asked.duration_s)} by its plan's scaling"
        )
        if as_asked is None:
            return f"{offer}, since {_never(queue, placed)}."
        sooner = _length(as_asked.end_s - slot.end_s)
        return f"{offer}, and ends {sooner} sooner than if it waited until {_freed(queue, placed, as_asked, earlier)}."
    if slot.start_s == asked_s:
        return "There is room for it as asked."
    later = f"It starts {_length(slot.start_s - asked_s)} later than asked"
    if slot.start_s > placed.ready_s:
        return f"{later}: there is no room until {_freed(queue, placed, slot, earlier)}."
    if placed.waits_for:
        return f"{later}, when request {placed.waits_for}, the stage before it, ends."
    if asked_s < queue.at.timestamp() and slot.start_s == next_hour(queue.at).timestamp():
        return "Its start has passed, so it starts at the next whole hour and keeps its length."
    return f"{later}, when the booking of the stage before it ends."


def _left_out(queue: Queue, placed: Placed, earlier: Sequence[Placed]) -> str:
    ask, as_asked = placed.ask, placed.as_asked
    if ask.barred:
        return ask.barred
    if placed.ready_s == math.inf:
        return f"It must follow request {placed.waits_for}, which is left out."
    if ask.amendment and placed.waits_for:
        return f"It would start before request {placed.waits_for}, the stage before it, ends."
    if as_asked:
        return f"It cannot end by {written(moment(ask.end_by_s))}, when a stage that must follow it is booked to start."
    if ask.amendment:
        return "There is no room for this amendment as asked. Its booking keeps the terms that it has."
    smaller = " No smaller size fits either." * (len(ask.sizes) > 1)
    return f"There is no room: {_never(queue, placed)}.{smaller}"


def _never(queue: Queue, placed: Placed) -> str:
    gpus, most = placed.ask.sizes[0].gpus, capacity(queue.pool).peak(placed.ready_s, math.inf)
    if gpus > most:
        return f"the pool has at most {gpus_in_words(most)}"
    if placed.is_capped:
        return f"{gpus:,} would take its project past its GPU cap"
    return f"the pool never has {gpus_in_words(gpus)} free for that long"


def _freed(queue: Queue, placed: Placed, slot: Slot, earlier: Sequence[Placed]) -> str:
    """What gives way just before the slot starts, and why that went first."""
    if placed.is_capped:
        return "its project's GPU cap leaves enough"

    def is_last(end_s: float) -> bool:
        return max(slot.start_s - HOUR_S, placed.ready_s) < end_s <= slot.start_s

    ahead = next((each for each in reversed(earlier) if each.slot and is_last(each.slot.end_s)), None)
    if ahead:
        return f"request {ahead.ask.request} ends, which {_went_first(queue, ahead, placed)}"
    if booked := next((each for each in queue.bookings if each.end and is_last(each.end.timestamp())), None):
        return f"request {booked.request_id} ends, which is already booked"
    return f"the pool has enough, on {written(moment(slot.start_s))}"


def _went_first(queue: Queue, ahead: Placed, placed: Placed) -> str:
    if ahead.ask.amendment and ahead.ask.amendment.only_gives_back:
        return "is already booked"
    if ahead.priority > placed.priority:
        return f"has {Priority.values[ahead.priority]} priority"
    if ahead.ask.project and ahead.ask.project == placed.ask.project:
        return "is a stage of the same project"
    theirs, ours = (queue.requests[each.ask.request].team for each in (ahead, placed))
    their_share, our_share = ahead.shares[theirs.pk], ahead.shares[ours.pk]
    if their_share < our_share:
        figures = f"{words.whole(their_share)} GPU-hours against {words.whole(our_share)}"
        return f"went first as {theirs} had less for its weight than {ours} ({figures})"
    if their_share == our_share and theirs.weight > ours.weight:
        return f"went first as {theirs} has more weight than {ours}"
    return "was ahead in the queue"


def _length(length_s: float) -> str:
    return words.days(length_s / DAY_S)
