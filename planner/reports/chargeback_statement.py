"""The chargeback of some whole months, as its page and its workbook show it: named, summed and with its caveats."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import pandas as pd

from costmodel.core.errors import listed
from planner.accounts.access import named_teams
from planner.accounts.models import Team
from planner.capacity.access import named_pools
from planner.capacity.buckets import Buckets
from planner.capacity.terms import moment
from planner.capacity.usage.accounts import UNASSIGNED
from planner.core.moments import now
from planner.presentation import words
from planner.reports.chargeback import chargeback_report, month_start


@dataclass(frozen=True)
class Column:
    name: str
    label: str
    meaning: str


HOURS = (
    Column("booked_gpu_hours", "Booked", "What the team held, used or not."),
    Column("unbooked_gpu_hours", "Unbooked", "What it ran outside its bookings."),
    Column("used_gpu_hours", "Used", "All that it ran, inside its bookings and outside."),
    Column("idle_gpu_hours", "Idle", "The booked hours that it did not use."),
    Column("unmeasured_gpu_hours", "Not measured", "The booked hours that no import of usage covers."),
)
DOLLARS = (
    Column("booked_usd", "Booked", "The booked hours, each at the rate at which its booking was granted."),
    Column("idle_usd", "Of which idle", "The part of that which paid for idle hours. It is not charged again."),
    Column("unbooked_usd", "Unbooked", "The unbooked hours, at the pool's rate when they ran."),
    Column("charged_usd", "Charged", "Booked plus unbooked."),
)
HOUR_NAMES, DOLLAR_NAMES = [column.name for column in HOURS], [column.name for column in DOLLARS]
_DECIMALS = dict.fromkeys(HOUR_NAMES, 6) | dict.fromkeys(DOLLAR_NAMES, 2)
HOW_HOURS_ADD_UP = (
    "Booked plus unbooked hours are used plus idle plus not measured. Hours on different accelerators are not added up."
)


@dataclass(frozen=True)
class Caveat:
    """A way in which the figures may mislead."""

    title: str
    text: str


@dataclass(frozen=True)
class Statement:
    months: list[datetime]
    end: datetime
    scope: str
    """The teams and pools that it covers, in words."""
    rows: pd.DataFrame
    """The chargeback report with `team_name`, `pool_name` and `accelerator`, by month and then by name."""

    @property
    def period(self) -> str:
        first, last = self.months[0], self.months[-1]
        return f"{first:%B %Y}" if first == last else f"{first:%B %Y} to {last:%B %Y}"

    def sums(self, *keys: str) -> pd.DataFrame:
        """The hours and dollars of each group. Hours mean something only if the keys include the accelerator."""
        return self.rows.groupby(list(keys))[HOUR_NAMES + DOLLAR_NAMES].sum(min_count=1).round(_DECIMALS).reset_index()

    @cached_property
    def total(self) -> dict[str, float]:
        return {name: round(float(self.rows[name].sum()), 2) for name in DOLLAR_NAMES}

    def charged_by_month(self, *keys: str) -> list[tuple[tuple[str, ...], list[float]]]:
        """Each group's keys, with what it is charged in each month and then in all of them."""
        table = self.rows.groupby([*keys, "time"])["charged_usd"].sum().unstack("time")
        table = table.reindex(columns=pd.DatetimeIndex(self.months)).fillna(0.0)
        groups = table.index.to_frame().itertuples(index=False, name=None)
        return list(zip(groups, table.assign(total=table.sum(axis=1)).round(2).to_numpy().tolist(), strict=True))

    def charged_in_all(self) -> list[float]:
        """What all teams are charged in each month, and then in all of them."""
        by_month = self.rows.groupby("time")["charged_usd"].sum()
        return [*(round(float(by_month.get(month, 0)), 2) for month in self.months), self.total["charged_usd"]]

    def caveats(self) -> list[Caveat]:
        return [caveat for find in (_not_over, _unmeasured, _unpriced, _unassigned) if (caveat := find(self))]


def statement(*, start: datetime, end: datetime, pool: str | None = None, team: str | None = None) -> Statement:
    """The statement from the start of one month until that of another. `team` is a slug, or `UNASSIGNED`."""
    pools, teams = named_pools([pool] if pool else []), named_teams([team]) if team and team != UNASSIGNED else []
    rows = chargeback_report(pools=pools, teams=teams, start=start, end=end, step="month")
    names = dict(Team.objects.values_list("slug", "name")) | {UNASSIGNED: UNASSIGNED}
    scope = f"{names[team] if team else 'All teams'} in {pools[0].name if pool else 'all pools'}"
    if team:
        rows = rows[rows["team"] == team]
    rows = rows.assign(
        team_name=rows["team"].map(names),
        pool_name=rows["pool"].map({pool.slug: pool.name for pool in pools}),
        accelerator=rows["pool"].map({pool.slug: pool.accelerator.name or pool.accelerator_id for pool in pools}),
    )
    months = [moment(start_s) for start_s in Buckets.over(start, end, "month").whole_s[:-1]]
    return Statement(months, end, scope, rows.sort_values(["time", "team_name", "team", "pool_name"]))


def _not_over(statement: Statement) -> Caveat | None:
    at = now()
    if statement.end <= at:
        return None
    begun = [month for month in statement.months if month <= at]
    if not begun:
        return Caveat("This period has not begun.", "It shows what is booked so far, which may still change.")
    later = "" if begun == statement.months else " The months after it show only what is booked so far."
    text = f"Its bookings count to the month's end and may still change. Its usage is not all in.{later}"
    return Caveat(f"{begun[-1]:%B %Y} is not over.", text)


def _unmeasured(statement: Statement) -> Caveat | None:
    rows = statement.rows
    rows = rows[(rows["time"] < month_start(now())) & (rows["unmeasured_gpu_hours"] > 0)]
    if rows.empty:
        return None
    text = "They are charged, and count as neither used nor idle. Unbooked use in that time is not charged yet."
    return Caveat(f"No import of usage covers some past booked hours in {_pools(rows)}.", text)


def _unpriced(statement: Statement) -> Caveat | None:
    rows = statement.rows[statement.rows["charged_usd"].isna()]
    if rows.empty:
        return None
    return Caveat(
        f"There is no price for {_pools(rows)}.", "Those hours are counted and not charged, so the dollars are too low."
    )


def _unassigned(statement: Statement) -> Caveat | None:
    rows = statement.rows[statement.rows["team"] == UNASSIGNED]
    if rows.empty:
        return None
    usd = words.exact_usd(rows["charged_usd"].sum())
    text = f"It is in the totals as {UNASSIGNED}. Give a team the account, and its past hours move to that team."
    return Caveat(f"{usd} of use was under accounts that belong to no team.", text)


def _pools(rows: pd.DataFrame) -> str:
    return listed(sorted(rows["pool_name"].unique()), most=5)
