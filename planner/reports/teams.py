"""How much of its bookings each team used, and how much of its budgets it has drawn."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np

from planner.accounts.models import Team
from planner.capacity.buckets import Buckets
from planner.capacity.calendar import pending_by_holder, pending_requests, summed
from planner.capacity.ledger.entries import GPU_HOURS, USD, ledger_entries
from planner.capacity.ledger.hours import NO_TEAM
from planner.capacity.models import Pool
from planner.capacity.terms import overlapping
from planner.capacity.usage.accounts import UNASSIGNED
from planner.reports.fleet import teams_report

HOUR_COLUMNS = ["booked_gpu_hours", "pending_gpu_hours", "used_gpu_hours"]


def team_hours(*, pools: Sequence[Pool], start: datetime, end: datetime) -> list[dict[str, Any]]:
    """Each team's figures in the ledger over the window, as the chargeback by month sums them, and its waiting hours.

    `used_share` is how much of its measured bookings it used. Unbooked use is no part of that.
    """
    entries = ledger_entries(pools, None, Buckets.over(start, end, "month").bounds_s)
    totals = entries.groupby("team_id")[[*GPU_HOURS, *USD]].sum()
    slugs = dict(Team.objects.values_list("pk", "slug")) | ({NO_TEAM: UNASSIGNED} if NO_TEAM in totals.index else {})
    rows: list[dict[Any, Any]] = totals.reindex(list(slugs), fill_value=0).round(6).to_dict("records")
    pending = pending_by_holder(pending_requests(pools).filter(overlapping(start, end)))
    window_s = np.array([start.timestamp(), end.timestamp()])
    for row, (team_id, slug) in zip(rows, slugs.items(), strict=True):
        measured = row["measured_gpu_hours"]
        row["team"], row["used_share"] = slug, 1 - row["idle_gpu_hours"] / measured if measured else None
        row["pending_gpu_hours"] = float(summed(pending, None, {team_id}).gpu_hours(window_s)[0])
    return rows


def team_budgets(*, teams: Sequence[Team]) -> list[dict[str, Any]]:
    """The rows of `teams_report`, each with the shares of its two budgets that are drawn, and how far it is over."""
    rows: list[dict[Any, Any]] = teams_report(teams=teams).to_dict("records")
    for row in rows:
        for unit, share in (("gpu_hours", "booked_share"), ("usd", "charged_share")):
            budget, left = row[f"budget_{unit}"], row[f"left_{unit}"]
            row[share], row[f"over_{unit}"] = 1 - left / budget if budget else None, max(-(left or 0), 0)
    return rows
