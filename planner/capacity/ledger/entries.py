"""The ledger's entries: a team's hours and dollars in one pool, over one period."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from costmodel.core.units import DAY_S
from planner.capacity.ledger.hours import LANE_S, PoolHours, hours_of, level, on_axis, pool_hours
from planner.capacity.levels import Floats, Level
from planner.capacity.models import Pool
from planner.capacity.rates import rates_at
from planner.capacity.usage.days import HOURS

GPU_HOURS = (
    *("booked_gpu_hours", "used_gpu_hours", "idle_gpu_hours", "unbooked_gpu_hours"),
    *("measured_gpu_hours", "unmeasured_gpu_hours"),
)
USD = ("booked_usd", "idle_usd", "unbooked_usd", "charged_usd")
_KEYS = ("period", "team_id", "pool_id")


def ledger_entries(pools: Sequence[Pool], team_ids: Collection[int] | None, bounds_s: Floats) -> pd.DataFrame:
    """A row for each period, team and pool with any hours. Dollars are in whole cents, and NaN without a price.

    `period` counts the bounds, of which all but the first and the last must be midnights. Booked hours are
    `measured` where an import covers them, and only those can be idle. Used hours include the unbooked ones.
    """
    by_id = {pool.pk: pool for pool in pools}
    blocks = [
        _entries(by_id[hours.pool_id], hours, bounds_s) for hours in pool_hours(by_id, team_ids, *bounds_s[[0, -1]])
    ]
    columns = (*_KEYS, *GPU_HOURS, *USD)
    table = pd.DataFrame({name: np.concatenate([[], *(block[name] for block in blocks)]) for name in columns})
    table = table.round(dict.fromkeys(GPU_HOURS, 6) | dict.fromkeys(USD, 2)) + 0.0
    return table[(table["booked_gpu_hours"] > 0) | (table["used_gpu_hours"] > 0)].astype(dict.fromkeys(_KEYS, int))


def _entries(pool: Pool, hours: PoolHours, bounds_s: Floats) -> dict[str, Floats]:
    teams, periods = np.union1d(hours.booked["team"], hours.days_s // LANE_S), len(bounds_s) - 1
    starts_s = on_axis(teams[:, None], bounds_s[:-1]).ravel()
    entry_of_day = np.searchsorted(starts_s, hours.days_s + DAY_S) - 1

    def held(over_time: Level) -> Floats:
        return over_time.gpu_hours_from(starts_s, np.tile(np.diff(bounds_s), len(teams)))

    def total(hourly: Floats) -> Floats:
        return np.bincount(entry_of_day, np.einsum("dh->d", hourly.reshape(-1, HOURS)), len(starts_s)).astype(float)

    booked, measured = held(level(hours.booked)), held(level(hours.measured))
    measured_usd = level(hours.measured, in_usd=True)
    usd = {
        "booked_usd": held(level(hours.booked, in_usd=True)),
        "idle_usd": held(measured_usd) - total(hours.used_share * hours.in_each_hour(measured_usd)),
        "unbooked_usd": total(hours.unbooked_gpu_hours * rates_at(pool, hours_of(hours.days_s % LANE_S))),
    }
    usd = {name: _in_cents(each) if pool.rates.all() else np.full(len(each), np.nan) for name, each in usd.items()}
    return {
        "period": np.tile(np.arange(periods, dtype=float), len(teams)),
        "team_id": teams.repeat(periods),
        "pool_id": np.full(len(starts_s), float(pool.pk)),
        "booked_gpu_hours": booked,
        "used_gpu_hours": total(hours.used_gpu_hours),
        "idle_gpu_hours": measured - total(hours.used_share * hours.measured_gpu_hours),
        "unbooked_gpu_hours": total(hours.unbooked_gpu_hours),
        "measured_gpu_hours": measured,
        "unmeasured_gpu_hours": booked - measured,
        "charged_usd": usd["booked_usd"] + usd["unbooked_usd"],
        **usd,
    }


def _in_cents(usd: Floats) -> Floats:
    """Rounds half a cent up. The order of a sum leaves an error far below the margin, which must not decide a tie."""
    return np.floor(usd * 100 + 0.5 + 1e-4) / 100
