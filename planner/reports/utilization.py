"""Capacity, bookings, waiting requests and usage over time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from planner.accounts.models import Team
from planner.capacity.buckets import Buckets
from planner.capacity.calendar import (
    Holder,
    booked_by_holder,
    capacity,
    pending_by_holder,
    pending_requests,
    summed,
    unmet_demand,
)
from planner.capacity.levels import ZERO_GPUS, Floats, Interval
from planner.capacity.models import Booking, Pool
from planner.capacity.terms import overlapping
from planner.capacity.usage.accounts import UNASSIGNED, Owners
from planner.capacity.usage.days import used_gpu_hours
from planner.core.moments import DAY, HOUR, midnight, now
from planner.reports.limits import check_rows_over_time, check_window

STEPS = {"hour": HOUR, "day": DAY, "week": 7 * DAY, "month": 31 * DAY}
GROUPINGS = ("pool", "team", "fleet")
FIGURES = (
    *("capacity_gpus", "peak_booked_gpus", "peak_pending_gpus", "peak_demand_gpus", "least_free_gpus", "short_gpus"),
    *("capacity_gpu_hours", "booked_gpu_hours", "pending_gpu_hours", "used_gpu_hours"),
)


@dataclass(frozen=True)
class _Calendar:
    booked: dict[Holder, list[Interval]]
    pending: dict[Holder, list[Interval]]
    bounds_s: Floats

    def supply(self, pools: Sequence[Pool]) -> dict[str, Floats]:
        """The pools' capacity, free GPUs and shortfall in each bucket.

        All teams' bookings count, whichever teams the report is filtered by. One pool's free GPUs do not make up for
        what another lacks.
        """
        size = free = short = ZERO_GPUS
        for pool in pools:
            own = capacity(pool)
            left = own - summed(self.booked, {pool.pk})
            size, free = size + own, free + left.at_least(0)
            short += unmet_demand(pool, self.booked, self.pending)
        return {
            "capacity_gpus": size.peaks(self.bounds_s),
            "least_free_gpus": -(-free).peaks(self.bounds_s),
            "short_gpus": short.peaks(self.bounds_s),
            "capacity_gpu_hours": size.gpu_hours(self.bounds_s),
        }

    def demand(self, pool_ids: set[int] | None, team_ids: set[int] | None) -> dict[str, Floats]:
        booked, pending = (summed(held, pool_ids, team_ids) for held in (self.booked, self.pending))
        return {
            "peak_booked_gpus": booked.peaks(self.bounds_s),
            "peak_pending_gpus": pending.peaks(self.bounds_s),
            "peak_demand_gpus": (booked + pending).peaks(self.bounds_s),
            "booked_gpu_hours": booked.gpu_hours(self.bounds_s),
            "pending_gpu_hours": pending.gpu_hours(self.bounds_s),
        }


def window_with_defaults(start: datetime | None, end: datetime | None, step: str) -> tuple[datetime, datetime]:
    """The report's start and end, validated. With neither given, a quarter of the window lies before today."""
    length = {"hour": 8, "month": 480}.get(step, 120) * DAY
    check_window(start, end)
    start = start or (end - length if end else midnight(now()) - length / 4)
    return start, end or start + length


def utilization_report(
    *,
    pools: Sequence[Pool],
    teams: Sequence[Team] = (),
    start: datetime | None = None,
    end: datetime | None = None,
    step: str = "day",
    by: str = "pool",
) -> pd.DataFrame:
    """A row for each bucket and each pool or team, or for the fleet. `time` is where the bucket starts.

    With `teams`, only what is theirs counts as booked, pending and used. Capacity, free and short GPUs are the pools'.
    """
    start, end = window_with_defaults(start, end, step)
    steps = (end - start) // STEPS[step]
    check_rows_over_time(steps, steps, step)
    buckets, window = Buckets.over(start, end, step), overlapping(start, end)
    listed = {team.slug: {team.pk} for team in teams or Team.objects.all()} if by == "team" else {}
    check_rows_over_time(len(buckets) * (len(pools) if by == "pool" else len(listed)), len(buckets), step)
    calendar = _Calendar(
        booked_by_holder(Booking.objects.filter(window, pool__in=pools)),
        pending_by_holder(pending_requests(pools).filter(window)),
        buckets.bounds_s,
    )
    used, team_ids = _used(pools, teams, buckets.bounds_s, by), {team.pk for team in teams} or None
    if by == "team":
        supply, unassigned = calendar.supply(pools), {UNASSIGNED: set[int]()} if UNASSIGNED in used else {}
        blocks = {name: supply | calendar.demand(None, ids) for name, ids in (listed | unassigned).items()}
    elif by == "pool":
        blocks = {pool.slug: calendar.supply([pool]) | calendar.demand({pool.pk}, team_ids) for pool in pools}
    else:
        blocks = {"": calendar.supply(pools) | calendar.demand(None, team_ids)}
    return _table({name: block | {"used_gpu_hours": used[name]} for name, block in blocks.items()}, buckets, by)


def _used(pools: Sequence[Pool], teams: Sequence[Team], bounds_s: Floats, by: str) -> dict[str, Floats]:
    owners = Owners()
    days = owners.days({team.pk for team in teams} or None).filter(pool__in=pools)
    if by == "team":
        names: dict[object, str] = {owner: team.slug for owner, team in owners.teams.items()}
    else:
        names = {pool.pk: pool.slug if by == "pool" else "" for pool in pools}
    used: dict[str, Floats] = defaultdict(lambda: np.zeros(len(bounds_s) - 1))
    for key, hours in used_gpu_hours(days, bounds_s, "owner" if by == "team" else "pool").items():
        used[names.get(key, UNASSIGNED)] += hours
    return used


def _table(blocks: dict[str, dict[str, Floats]], buckets: Buckets, by: str) -> pd.DataFrame:
    """Joins the blocks into one table, sorted by time as charts need it."""
    figures = np.array([[block[name] for name in FIGURES] for block in blocks.values()])
    figures = figures.reshape(len(blocks), len(FIGURES), len(buckets))
    table = pd.DataFrame(figures.transpose(2, 0, 1).reshape(-1, len(FIGURES)).round(6) + 0.0, columns=FIGURES)
    if by != "fleet":
        table.insert(0, by, list(blocks) * len(buckets))
    table.insert(0, "time", pd.to_datetime(buckets.whole_s[:-1].repeat(len(blocks)), unit="s", utc=True))
    return table.astype({name: int for name in FIGURES if name.endswith("_gpus")})
