"""A shell script that brings Slurm's reservations in line with the bookings.

The bookings are written as `scontrol` commands. `slurm.sh` compares those with the cluster, and runs what is needed.
"""

import shlex
from collections.abc import Collection
from datetime import datetime
from importlib.resources import files
from string import Template

from django.db.models import Q, QuerySet

from planner.capacity.models import Booking, Pool
from planner.core.moments import LATEST, now

FLAGS = "IGNORE_JOBS,MAGNETIC"
"""Nodes can be reserved while other jobs run on them, and the team's jobs need not name the reservation."""


class _Script(Template):
    delimiter = "@"


def slurm_script(bookings: QuerySet[Booking], *, whole_pools: Collection[Pool]) -> str:
    """The script for these bookings. Where they are all of a pool's, it also deletes reservations that have none."""
    at = now()
    open_grants = bookings.filter(Q(granted_end=None) | Q(granted_end__gt=at)).prefetch_related("pool", "team")
    deletes, updates, creates, gpus_per_node = [], [], [], {}
    for booking in open_grants.order_by("start", "id"):
        name = f"ReservationName=cap-{booking.request_id:04}"
        if booking.phase_at(at) in ("void", "ended"):
            deletes.append(["delete", name])
            continue
        if booking.end != booking.granted_end:  # For programs that run the commands themselves, one by one.
            updates.append(["update", name, _end(booking)])
        creates.append(["create", "reservation", name, *_reservation(booking, at)])
        gpus_per_node[_partitions(booking.pool)[0]] = booking.pool.gpus_per_node
    return _Script(files(__package__).joinpath("slurm.sh").read_text()).substitute(
        gpus_per_node=shlex.quote(" ".join(f"{name}={gpus}" for name, gpus in sorted(gpus_per_node.items()))),
        whole_partitions=shlex.quote(" ".join(sorted(_own_partitions(whole_pools)))),
        commands="".join(f"TZ=UTC scontrol {shlex.join(command)}\n" for command in deletes + updates + creates),
    )


def _partitions(pool: Pool) -> list[str]:
    return list(pool.partitions) or [pool.slug]


def _own_partitions(pools: Collection[Pool]) -> set[str]:
    """The partitions of these pools that no other pool shares."""
    others = Pool.objects.exclude(pk__in=[pool.pk for pool in pools])
    shared = {name for pool in others for name in _partitions(pool)}
    return {name for pool in pools for name in _partitions(pool)} - shared


def _reservation(booking: Booking, at: datetime) -> list[str]:
    """The arguments of `scontrol create reservation`.

    With no size, Slurm would reserve the whole partition. It also refuses a start that is long past.
    """
    nodes, part = divmod(booking.gpus, booking.pool.gpus_per_node)
    # More than a node is left over only if the pool's nodes have changed since the grant.
    size = f"NodeCnt={nodes + bool(part)}" if nodes else f"TRES=gres/gpu={booking.gpus}"
    return [
        f"StartTime={_time(booking.start) if booking.start > at else 'now'}",
        _end(booking),
        f"Accounts={booking.team.scheduler_account}",
        f"PartitionName={_partitions(booking.pool)[0]}",
        size,
        f"Flags={FLAGS}",
    ]


def _end(booking: Booking) -> str:
    """With no end it lasts as long as any booking can, since Slurm's `Duration=infinite` is 365 days."""
    return f"EndTime={_time(booking.end or LATEST)}"


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%S}"
