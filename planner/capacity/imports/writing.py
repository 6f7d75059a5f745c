"""Writes bookings by the thousand, for an import or its undoing. Call these under the pools' locks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from costmodel.core.errors import listed
from planner.accounts.models import Team, User
from planner.capacity.calendar import booked, capacity
from planner.capacity.decisions import booking_for
from planner.capacity.imports.known import Entry
from planner.capacity.levels import Level
from planner.capacity.life_cycle import record
from planner.capacity.models import UNDECIDED, Booking, Event, Pool, Request, Status
from planner.capacity.rates import rate_at
from planner.capacity.terms import Terms, moment
from planner.capacity.workload.findings import UNCHECKED
from planner.capacity.workload.kinds import DEFAULT_RUN_KIND, DEFAULT_SERVICE_KIND
from planner.core.errors import Conflict
from planner.core.moments import written

_BATCH = 1000

Item = TypeVar("Item")


class Edit(NamedTuple):
    """What one row of a sheet does to the ledger. It makes a booking if there was none `before`."""

    line: int
    pool_id: int
    request_id: int | None
    before: Entry | None
    after: Entry


def batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[first : first + _BATCH] for first in range(0, len(items), _BATCH))


def require_room(pool: Pool, edits: Sequence[Edit], freed: Sequence[Terms] = ()) -> None:
    """Raises `Conflict` if the edits, taken together, add GPUs at a time when the pool is then short."""
    given_up = [*freed, *(edit.before.terms for edit in edits if edit.before)]
    added = Level.of(edit.after.terms.interval for edit in edits) - Level.of(terms.interval for terms in given_up)
    left = capacity(pool) - booked(pool.bookings.all()) - added
    for time_s in left.edges_s[(left.gpus < 0) & (added.at(left.edges_s) > 0)][:1]:
        held = ((edit.line, *edit.after.terms.interval) for edit in edits)
        lines = [f"{line:,}" for line, start_s, end_s, _ in held if start_s <= time_s < end_s]
        raise Conflict(
            f"The pool {pool} would be short by {-left.at(time_s):,.0f} GPUs on {written(moment(time_s))}. "
            f"Rows that hold it then: {listed(lines, most=10)}."
        )


def book(user: User, edits: Sequence[Edit], pools: Mapping[int, Pool], source: str) -> list[int]:
    """Makes an approved, unchecked request of each edit, at the pool's rate on its start, and gives their ids."""
    requests = Request.objects.bulk_create(
        Request(
            team_id=edit.after.team_id,
            pool_id=edit.pool_id,
            author=user,
            status=Status.APPROVED,
            kind=_kind(edit.after),
            purpose=edit.after.purpose,
            workload=UNCHECKED,
            **vars(edit.after.asked),
        )
        for edit in edits
    )
    made = [(request, edit.after.terms, edit.line) for request, edit in zip(requests, edits, strict=True)]
    Booking.objects.bulk_create(
        booking_for(request, terms, rate_at(pools[request.pool_id], terms.start)) for request, terms, _ in made
    )
    Event.objects.bulk_create(
        Event(
            request=request,
            actor=user,
            action="import",
            to_status=Status.APPROVED,
            note=f"Imported as {terms}. {source}, row {line:,}.",
        )
        for request, terms, line in made
    )
    return [request.pk for request in requests]


def correct(user: User, edits: Sequence[Edit], source: str) -> None:
    """Rewrites approved bookings in place, at the rates that they have, and says so in their histories."""
    requests = Request.objects.select_related("booking").in_bulk([edit.request_id for edit in edits])
    slugs, events = dict(Team.objects.values_list("pk", "slug")), []
    for edit in edits:
        assert edit.before
        request, after = requests[edit.request_id], edit.after
        request.gpus, request.kind, request.purpose = after.asked.gpus, _kind(after), after.purpose
        request.booking.gpus, request.booking.granted_end = after.booked_gpus, after.asked.end
        for row in (request, request.booking):
            row.team_id, row.start, row.end = after.team_id, after.asked.start, after.asked.end
        note = f"{_difference(edit.before, after, slugs)} {source}, row {edit.line:,}."
        events.append(_event(user, request, "correct", Status.APPROVED, note=note))
    shared = ["team", "gpus", "start", "end"]
    _save(Booking, [request.booking for request in requests.values()], [*shared, "granted_end"])
    _save(Request, list(requests.values()), [*shared, "kind", "purpose", "updated_at"])
    Event.objects.bulk_create(events)
    moved = [edit.request_id for edit in edits if edit.before and edit.before.team_id != edit.after.team_id]
    _withdraw_amendments(user, moved, "The booking that it amends was found to be another team's.")


def void(user: User, request_ids: Sequence[int], reason: str) -> None:
    """As `decisions.void`, for bookings that no amendment continues, and with no mail."""
    requests, events = list(Request.objects.select_related("booking").filter(pk__in=request_ids)), []
    for request in requests:
        note = f"Voided {Terms.of(request.booking)}."
        events.append(_event(user, request, "void", Status.CANCELLED, reason=reason, note=note))
        request.status, request.booking.end = Status.CANCELLED, request.booking.start
    _save(Booking, [request.booking for request in requests], ["end"])
    _save(Request, requests, ["status", "updated_at"])
    Event.objects.bulk_create(events)
    _withdraw_amendments(user, request_ids, "The booking that it amends was voided.")


def _kind(entry: Entry) -> str:
    return DEFAULT_RUN_KIND if entry.asked.end else DEFAULT_SERVICE_KIND


def _event(user: User, request: Request, action: str, to: Status, **words: str) -> Event:
    return Event(request=request, actor=user, action=action, from_status=request.status, to_status=to, **words)


def _difference(before: Entry, after: Entry, slugs: Mapping[int, str]) -> str:
    parts = {
        "The terms were": (before.terms, after.terms),
        "The team was": (slugs[before.team_id], slugs[after.team_id]),
        "The purpose was": tuple(f"“{entry.purpose}”" if entry.purpose else "blank" for entry in (before, after)),
        "The id in the sheet was": (before.sheet_id or "blank", after.sheet_id or "blank"),
    }
    return " ".join(f"{what} {old}. Now: {new}." for what, (old, new) in parts.items() if old != new)


def _save(model: type[Booking | Request], rows: list[Booking] | list[Request], fields: list[str]) -> None:
    """An upsert, since `bulk_update` spends a millisecond a row on building its SQL."""
    model.objects.bulk_create(rows, update_conflicts=True, unique_fields=["id"], update_fields=fields)  # type: ignore[arg-type]


def _withdraw_amendments(user: User, request_ids: Sequence[int | None], note: str) -> None:
    for amendment in Request.objects.filter(amends__request__in=request_ids, status__in=UNDECIDED):
        record(user, amendment, "withdraw", note=note)
