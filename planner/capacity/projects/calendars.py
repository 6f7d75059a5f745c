"""The room that is left for a project as its stages are put on the calendar, one by one."""

import math
from collections.abc import Collection
from datetime import datetime

import numpy as np

from planner.capacity.calendar import free_by_pool
from planner.capacity.levels import ZERO_GPUS, Level
from planner.capacity.models import Pool
from planner.capacity.terms import Terms
from planner.core.moments import LATEST


class Calendars:
    """Each pool's free GPUs from `since` on, and those that the project holds in all of them, up to `max_gpus`."""

    def __init__(self, pools: Collection[Pool], since: datetime, max_gpus: int | None) -> None:
        self.max_gpus = max_gpus or math.inf
        self.free = free_by_pool(pools, since)
        self.held = ZERO_GPUS

    def most_free(self, pool: Pool, since: datetime) -> int:
        return max(int(self.free[pool].peak(since.timestamp(), math.inf)), 0)

    def under_the_cap(self, terms: Terms) -> float:
        """The GPUs that the project may still add throughout this window."""
        return self.max_gpus - self.held.peak(*terms.interval[:2])

    def earliest(
        self, pool: Pool, gpus: int, duration_s: float, since: datetime, *, spare_gpus: int = 0
    ) -> Terms | None:
        """The first window with room, from `since` itself or a later whole hour. Only the pool is asked for spares."""
        barred = Level(self.held.edges_s, np.where(self.held.gpus + gpus > self.max_gpus, math.inf, 0))
        room = self.free[pool] - barred
        start_s = room.earliest_start(gpus + spare_gpus, duration_s, since.timestamp())
        if start_s is None or LATEST.timestamp() <= start_s + duration_s < math.inf:
            return None
        return Terms.lasting(gpus + spare_gpus, start_s, duration_s)

    def take(self, pool: Pool, terms: Terms) -> None:
        self.free[pool] -= Level.of([terms.interval])

    def count(self, terms: Terms) -> None:
        """Counts these GPUs towards `max_gpus`."""
        self.held += Level.of([terms.interval])
