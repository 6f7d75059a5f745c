"""How much of its bookings each team used, and how much of its budget it has booked."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from planner.accounts.models import Team
from planner.capacity.models import Pool, UsageSpan
from planner.capacity.terms import moment
from planner.reports.fleet import teams_report
from planner.reports.utilization import utilization_report

HOUR_COLUMNS = ["booked_gpu_hours", "pending_gpu_hours", "used_gpu_hours"]


def team_hours(*, pools: Sequence[Pool], start: datetime, end: datetime) -> list[dict[str, Any]]:
    """Each team's GPU-hours in the window, and `used_share`: used hours over booked hours.

    The share counts only the hours booked while a pool's usage is known, so that the future does not look idle.
    """
    measured: dict[str, float] = defaultdict(float)
    for span in UsageSpan.objects.filter(pool__in=pools).select_related("pool"):
        since, until = max(start, moment(span.start_s or 0)), min(end, moment(span.end_s or 0))
        for team, hours in _total_hours([span.pool], since, until).items() if since < until else ():
            measured[team] += hours["booked_gpu_hours"]
    return [
        {"team": team, **hours, "used_share": hours["used_gpu_hours"] / measured[team] if measured[team] else None}
        for team, hours in _total_hours(pools, start, end).items()
    ]


def team_budgets(*, teams: Sequence[Team]) -> list[dict[str, Any]]:
    """The rows of `teams_report`, each with the share of the budget that is booked and the GPU-hours over it."""
    rows: list[dict[Any, Any]] = teams_report(teams=teams).to_dict("records")
    for row in rows:
        row["booked_share"] = row["booked_gpu_hours"] / row["budget_gpu_hours"] if row["budget_gpu_hours"] else None
        row["over_gpu_hours"] = max(-(row["left_gpu_hours"] or 0), 0)
    return rows


def _total_hours(pools: Sequence[Pool], start: datetime, end: datetime) -> dict[Any, dict[Any, Any]]:
    report = utilization_report(pools=pools, start=start, end=end, step="month", by="team")
    return report.groupby("team", sort=False)[HOUR_COLUMNS].sum().to_dict("index")
