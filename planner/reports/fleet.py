"""Where each pool and each team stands now."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import pandas as pd
from django.db.models import Count

from planner.accounts.models import Period, Team
from planner.capacity.access import named_pools
from planner.capacity.buckets import Buckets
from planner.capacity.calendar import booked_by_holder, capacity, pending_by_holder, pending_requests, summed
from planner.capacity.models import Booking, Pool, UsageDay, UsageSpan
from planner.capacity.rates import rate_at
from planner.capacity.terms import moment, overlapping
from planner.capacity.usage.accounts import accounts_of
from planner.capacity.usage.days import used_gpu_hours
from planner.core.moments import DAY, now

POOL_COLUMNS = (
    *("pool", "name", "accelerator", "usd_per_gpu_hour", "capacity_gpus", "booked_gpus", "free_gpus"),
    *("pending_requests", "demand_exceeds_supply_at", "overbooked_at", "usage_until"),
)
TEAM_COLUMNS = (
    *("team", "name", "budget_period", "period_start", "period_end", "budget_gpu_hours"),
    *("booked_gpu_hours", "pending_gpu_hours", "used_gpu_hours", "left_gpu_hours"),
)


def pools_report(*, pools: Sequence[Pool]) -> pd.DataFrame:
    """A row for each pool, as it is now.

    It includes the first time from now at which bookings and waiting requests, or bookings alone, exceed the pool.
    """
    at, waiting = now(), pending_requests(pools).order_by()
    booked = booked_by_holder(Booking.objects.filter(overlapping(at), pool__in=pools))
    pending, counts = pending_by_holder(waiting), dict(waiting.values_list("pool").annotate(Count("id")))
    usage_until_s = dict(UsageSpan.objects.values_list("pool", "end_s"))
    rows = []
    for pool in pools:
        size, held = capacity(pool), summed(booked, {pool.pk})
        size_now, held_now = (int(level.at(at.timestamp())) for level in (size, held))
        firsts_s = [
            left.first_below(0, at.timestamp()) for left in (size - held - summed(pending, {pool.pk}), size - held)
        ]
        rows.append(
            [
                *(pool.slug, pool.name, pool.accelerator_id, rate_at(pool, at)),
                *(size_now, held_now, max(size_now - held_now, 0), counts.get(pool.pk, 0)),
                *(time_s and moment(time_s) for time_s in (*firsts_s, usage_until_s.get(pool.pk))),
            ]
        )
    return pd.DataFrame(rows, columns=POOL_COLUMNS, dtype=object)


def teams_report(*, teams: Sequence[Team]) -> pd.DataFrame:
    """Each team's hours in all pools, over the budget period that holds today."""
    at, accounts = now(), accounts_of({team.pk for team in teams})
    window = overlapping(at - 366 * DAY, at + 366 * DAY)
    booked = booked_by_holder(Booking.objects.filter(window, team__in=teams))
    pending = pending_by_holder(pending_requests(named_pools([])).filter(window))
    periods = {name: Buckets.over(at, at + timedelta(seconds=1), name).whole_s for name in Period.values}
    used: dict[tuple[int, str], float] = defaultdict(float)
    for name, bounds_s in periods.items():
        for account, hours in used_gpu_hours(
            UsageDay.objects.filter(account__in=accounts), bounds_s, "account"
        ).items():
            used[accounts[str(account)], name] += float(np.sum(hours))
    rows = []
    for team in teams:
        bounds_s, budget = periods[team.budget_period], team.budget_gpu_hours
        held, asked = (float(summed(each, None, {team.pk}).gpu_hours(bounds_s)[0]) for each in (booked, pending))
        rows.append(
            [
                *(team.slug, team.name, team.budget_period, *map(moment, bounds_s), budget, held, asked),
                *(round(used[team.pk, team.budget_period], 6), None if budget is None else budget - held),
            ]
        )
    return pd.DataFrame(rows, columns=TEAM_COLUMNS, dtype=object)
