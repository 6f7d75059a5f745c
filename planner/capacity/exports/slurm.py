"""`scontrol` commands that bring Slurm's reservations in line with the bookings."""

import shlex
from datetime import datetime

from django.db.models import Q, QuerySet

from planner.capacity.models import Booking
from planner.core.moments import now


def slurm_script(bookings: QuerySet[Booking]) -> str:
    """The commands, a line each. Deletions come first, so that their nodes are free for the other reservations."""
    at = now()
    open_grants = bookings.filter(Q(granted_end=None) | Q(granted_end__gt=at)).select_related("pool", "team")
    deletes, updates, creates = [], [], []
    for booking in open_grants:
        name = f"ReservationName=cap-{booking.request_id:04}"
        if booking.phase_at(at) in ("void", "ended"):
            deletes.append(["delete", name])
        elif booking.end != booking.granted_end:
            updates.append(["update", name, _end(booking)])
        else:
            creates.append(["create", "reservation", name, *_reservation(booking, at)])
    # Slurm reads times as local.
    return "".join(f"TZ=UTC scontrol {shlex.join(command)}\n" for command in deletes + updates + creates)


def _reservation(booking: Booking, at: datetime) -> list[str]:
    """The arguments of `scontrol create reservation`.

    With no size, Slurm would reserve the whole partition. It also refuses a start that is long past.
    """
    pool = booking.pool
    nodes, part = divmod(booking.gpus, pool.gpus_per_node)
    return [
        f"StartTime={_time(booking.start) if booking.start > at else 'now'}",
        _end(booking),
        f"Accounts={booking.team.scheduler_account}",
        f"PartitionName={pool.partitions[0] if pool.partitions else pool.slug}",
        f"TRES=gres/gpu={booking.gpus}" if part else f"NodeCnt={nodes}",
    ]


def _end(booking: Booking) -> str:
    return f"EndTime={_time(booking.end)}" if booking.end else "Duration=infinite"


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%S}"
