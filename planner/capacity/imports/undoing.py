"""Undoing an import. Its record stays, with who undid it."""

from collections import defaultdict

from django.db import transaction

from costmodel.core.errors import listed
from planner.accounts.access import require_admin
from planner.accounts.models import Team, User
from planner.capacity.access import locked_pools
from planner.capacity.imports import writing
from planner.capacity.imports.known import Entry, known_bookings, standing_rows
from planner.capacity.models import Booking, Import, Pool
from planner.capacity.terms import Terms, overlapping
from planner.capacity.usage.importing import undo_usage
from planner.core.errors import Conflict
from planner.core.moments import now


def undo_import(*, user: User, record: Import) -> None:
    """Takes back all that an import did, or raises `Conflict` and changes nothing."""
    require_admin(user)
    if record.kind == Import.Kind.USAGE:
        undo_usage(user=user, record=record)
    else:
        _undo_bookings(user, record)
    record.refresh_from_db()


@transaction.atomic
def _undo_bookings(user: User, record: Import) -> None:
    """Voids the bookings that it made, and reverts its corrections. One that holds no hours any more is passed over."""
    bookings = Booking.objects.filter(request__in=record.rows.values("request"))
    pools = list(locked_pools().filter(pk__in=bookings.values("pool")).order_by("pk"))
    known = {each.request_id: each for each in known_bookings(bookings)}
    if not Import.objects.filter(pk=record.pk, undone_at=None).update(undone_by=user, undone_at=now()):
        raise Conflict("This import has already been undone.")
    holding = Booking.objects.filter(overlapping(None), series__in=record.rows.values("request"))
    held, amendments = {}, {}
    for booking in holding.iterator():
        if booking.request_id == booking.series:
            held[booking.series] = Terms.of(booking)
        else:
            amendments[booking.series] = booking.request_id
    later = standing_rows().filter(record__gt=record.pk, request__in=record.rows.values("request"))
    corrected_by, teams = dict(later.values_list("request", "record")), set(Team.objects.values_list("pk", flat=True))

    voided, reverted, obstacles = [], [], []
    for line, request_id, before in record.rows.order_by("line").values_list("line", "request", "before"):
        booking_now, row = known[request_id], f"row {line:,} (request {request_id})"
        if request_id in amendments:
            obstacles.append(f"{row} was amended, so void request {amendments[request_id]} first")
        elif request_id not in held:
            continue
        elif request_id in corrected_by:
            obstacles.append(f"{row} was corrected later, so undo import {corrected_by[request_id]} first")
        elif before is None:
            voided.append(booking_now)
        elif booking_now.fate:
            obstacles.append(f"{row} was {booking_now.fate} on its corrected terms, so void it first")
        elif (old := Entry.from_json(before)).team_id not in teams:
            obstacles.append(f"{row} was taken from a team that has been deleted, so void it first")
        else:
            reverted.append(writing.Edit(line, booking_now.pool_id, request_id, booking_now.entry, old))
    if obstacles:
        raise Conflict(f"This import cannot be undone yet: {listed(obstacles, most=10)}.")

    freed = defaultdict(list)
    for each in voided:
        freed[each.pool_id].append(held[each.request_id])
    for pool in pools:
        _require_room_to_revert(pool, [edit for edit in reverted if edit.pool_id == pool.pk], freed[pool.pk])
    for batch in writing.batches(voided):
        writing.void(user, [each.request_id for each in batch], f"Import {record} was undone.")
    for edits in writing.batches(reverted):
        writing.correct(user, edits, f"Undoing import {record}")


def _require_room_to_revert(pool: Pool, edits: list[writing.Edit], freed: list[Terms]) -> None:
    try:
        writing.require_room(pool, edits, freed)
    except Conflict as lack:
        raise Conflict(f"There is no longer room for the terms that this import corrected. {lack}") from None
