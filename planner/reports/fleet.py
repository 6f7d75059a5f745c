"""Where each pool and each team stands now."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import pandas as pd
from django.db.models import Count

from planner.accounts.models import Period, Team
from planner.capacity.access import named_pools
from planner.capacity.buckets import Buckets
from planner.capacity.budgets import left_of
from planner.capacity.calendar import booked_by_holder, capacity, pending_by_holder, pending_requests, summed
from planner.capacity.ledger.entries import ledger_entries
from planner.capacity.models import Booking, Pool
from planner.capacity.rates import rate_at
from planner.capacity.terms import moment, overlapping
from planner.capacity.usage.coverage import covered_windows
from planner.core.moments import now

POOL_COLUMNS = (
    *("pool", "name", "accelerator", "usd_per_gpu_hour", "capacity_gpus", "booked_gpus", "free_gpus"),
    *("pending_requests", "demand_exceeds_supply_at", "overbooked_at", "usage_until"),
)
TEAM_COLUMNS = (
    *("team", "name", "budget_period", "period_start", "period_end", "budget_gpu_hours"),
    *("booked_gpu_hours", "pending_gpu_hours", "used_gpu_hours", "left_gpu_hours", "unbooked_gpu_hours"),
    *("cost_centre", "budget_usd", "charged_usd", "left_usd"),
)
_SPENT = ["booked_gpu_hours", "used_gpu_hours", "unbooked_gpu_hours", "charged_usd"]


def pools_report(*, pools: Sequence[Pool]) -> pd.DataFrame:
    """A row for each pool, as it is now.

    It includes the first time from now at which bookings and waiting requests, or bookings alone, exceed the pool.
    """
    at, waiting = now(), pending_requests(pools).order_by()
    booked = booked_by_holder(Booking.objects.filter(overlapping(at), pool__in=pools))
    pending, counts = pending_by_holder(waiting), dict(waiting.values_list("pool").annotate(Count("id")))
    usage_until_s = {pk: windows[-1][1] for pk, windows in covered_windows([pool.pk for pool in pools]).items()}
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
    """Each team's hours and dollars in all pools, over the budget period that holds today."""
    at, pools = now(), named_pools([])
    periods = {name: Buckets.over(at, at + timedelta(seconds=1), name).whole_s for name in Period.values}
    start_s, end_s = max((periods[team.budget_period] for team in teams), key=np.ptp, default=periods[Period.MONTH])
    months_s = Buckets.over(moment(start_s), moment(end_s), "month").whole_s
    entries = ledger_entries(pools, {team.pk for team in teams}, months_s)
    month_s = months_s[entries["period"]]
    spent = {
        name: entries[(since_s <= month_s) & (month_s < until_s)].groupby("team_id")[_SPENT].sum().round(6)
        for name, (since_s, until_s) in periods.items()
    }
    pending = pending_by_holder(pending_requests(pools).filter(overlapping(moment(start_s), moment(end_s))))
    rows = []
    for team in teams:
        bounds_s, own = periods[team.budget_period], spent[team.budget_period]
        booked, used, unbooked, charged = own.loc[team.pk].tolist() if team.pk in own.index else [0.0] * len(_SPENT)
        asked = float(summed(pending, None, {team.pk}).gpu_hours(bounds_s)[0])
        rows.append(
            [
                *(team.slug, team.name, team.budget_period, *map(moment, bounds_s), team.budget_gpu_hours),
                *(booked, asked, used, left_of(team.budget_gpu_hours, booked, unbooked), unbooked),
                *(team.cost_centre, team.budget_usd, charged, left_of(team.budget_usd, charged)),
            ]
        )
    return pd.DataFrame(rows, columns=TEAM_COLUMNS, dtype=object)
