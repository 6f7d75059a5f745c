"""What each team is charged in each pool, by period."""

from collections.abc import Sequence
from datetime import datetime

import pandas as pd

from planner.accounts.models import Team
from planner.capacity.buckets import Buckets
from planner.capacity.ledger.entries import ledger_entries
from planner.capacity.models import Pool
from planner.capacity.usage.accounts import UNASSIGNED
from planner.core.moments import midnight, now
from planner.reports.limits import check_rows_over_time, check_window

STEPS = ("day", "week", "month", "quarter", "year")
COLUMNS = (
    *("time", "team", "pool", "booked_gpu_hours", "used_gpu_hours", "idle_gpu_hours", "unbooked_gpu_hours"),
    *("booked_usd", "idle_usd", "unbooked_usd", "charged_usd", "unmeasured_gpu_hours", "cost_centre"),
)
DEFAULT_MONTHS = 12


def chargeback_window(start: datetime | None, end: datetime | None) -> tuple[datetime, datetime]:
    """The report's start and end, validated. By default it is the twelve months that end with this one."""
    check_window(start, end)
    end = end or _month_start(max(now(), start or now()), 1)
    return start or _month_start(end - pd.Timedelta(seconds=1), 1 - DEFAULT_MONTHS), end


def chargeback_report(
    *,
    pools: Sequence[Pool],
    teams: Sequence[Team] = (),
    start: datetime | None = None,
    end: datetime | None = None,
    step: str = "month",
) -> pd.DataFrame:
    """A row for each step, team and pool with any hours. `time` is where the step starts.

    Dollars are in whole cents, and NaN in a pool with no price. Booked hours that no import covers are
    `unmeasured_gpu_hours`: they are charged, and never idle. Usage that no team has is under `UNASSIGNED`.
    """
    buckets = Buckets.over(*chargeback_window(start, end), step)
    check_rows_over_time(len(buckets), len(buckets), step)
    table = ledger_entries(pools, {team.pk for team in teams} or None, buckets.bounds_s)
    check_rows_over_time(len(table), len(buckets), step)
    named = teams or Team.objects.all()
    table = table.assign(
        time=pd.to_datetime(buckets.whole_s[table["period"]], unit="s", utc=True),
        team=table["team_id"].map({team.pk: team.slug for team in named}).astype(object).fillna(UNASSIGNED),
        pool=table["pool_id"].map({pool.pk: pool.slug for pool in pools}),
        cost_centre=table["team_id"].map({team.pk: team.cost_centre for team in named}).astype(object).fillna(""),
    )
    return table.sort_values(["time", "team", "pool"], ignore_index=True)[list(COLUMNS)]


def _month_start(at: datetime, months_later: int) -> datetime:
    year, month = divmod(at.year * 12 + at.month - 1 + months_later, 12)
    return midnight(at).replace(year=year, month=month + 1, day=1)
