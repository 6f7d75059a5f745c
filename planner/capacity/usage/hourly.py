"""Usage that comes as each account's GPU-hours in whole hours, as from Prometheus, and not as jobs.

Each account's hour is kept as one job, so that it is reported, cleared and undone as any other usage is. Such jobs
match none of a file's, so an hour takes its usage from files or from here, never from both.
"""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime

import numpy as np
import pandas as pd

from costmodel.core.units import HOUR_S
from planner.capacity.levels import Level
from planner.capacity.models import Import, Pool, UsageDay, UsageWindow
from planner.capacity.terms import moment
from planner.capacity.usage.accounts import UNASSIGNED
from planner.capacity.usage.batches import new_batches, save_batches
from planner.capacity.usage.changes import UsageChanges
from planner.capacity.usage.coverage import covered_windows, merged
from planner.capacity.usage.days import used_gpu_hours
from planner.capacity.usage.jobs import Accounts, Jobs, id_number
from planner.capacity.usage.packing import PackedJobs
from planner.capacity.usage.summary import UsageImport, empty_summary, overuse_warnings
from planner.core.errors import Outdated
from planner.core.moments import midnight, now
from planner.core.names import folded

ORIGIN = "Prometheus"


def open_hours(pool: Pool, start: datetime, end: datetime) -> list[int]:
    """The starts of the whole hours that no import measures or has usage in, and that no admin has cleared."""
    if end <= start:
        return []
    bounds_s = np.arange(start.timestamp(), end.timestamp() + 1, HOUR_S)
    cleared = UsageWindow.objects.filter(record__pool=pool, record__undone_at=None, is_cleared=True)
    windows = [*covered_windows([pool.pk]).get(pool.pk, []), *cleared.values_list("start_s", "end_s")]
    is_open = Level.of((start_s, end_s, 1) for start_s, end_s in windows).peaks(bounds_s) == 0
    days = UsageDay.objects.filter(pool=pool)
    is_open &= used_gpu_hours(days, bounds_s, "pool").get(pool.pk, np.zeros(len(is_open))) < 1e-6
    return [int(hour_s) for hour_s in bounds_s[:-1][is_open]]


def add_hours(pool: Pool, hours: Mapping[int, Mapping[str, float]]) -> None:
    """Adds each account's GPU-hours by the hour's start. Raises `Outdated` if one of the hours is no longer open."""
    if not hours:
        return
    changes, span_s = UsageChanges(pool, Accounts()), (min(hours), max(hours) + int(HOUR_S))
    if not hours.keys() <= set(open_hours(pool, *map(moment, span_s))):
        raise Outdated
    jobs = _as_jobs(hours, changes.accounts)
    changes.add(jobs)
    changes.days.prepare()
    batches = new_batches(pool, PackedJobs(chunks=[jobs]), changes.accounts)
    warnings = overuse_warnings(changes, span_s, "Check the pool's size, and that the query counts only its GPUs.")
    with changes.saving():
        record = _todays_import(pool)
        known = list(record.usage_windows.values_list("start_s", "end_s"))
        windows = merged([*known, *((hour_s, hour_s + HOUR_S) for hour_s in hours)])
        record.usage_windows.all().delete()
        UsageWindow.objects.bulk_create(UsageWindow(record=record, start_s=each[0], end_s=each[1]) for each in windows)
        record.start, record.end = moment(windows[0][0]), moment(windows[-1][1])
        record.summary = _summary(record, jobs, changes.accounts, warnings)
        record.save()
        save_batches(record, batches)


def _as_jobs(hours: Mapping[int, Mapping[str, float]], accounts: Accounts) -> Jobs:
    gpus = defaultdict[tuple[int, str], float](float)
    for hour_s, by_account in hours.items():
        for account, gpu_hours in by_account.items():
            gpus[hour_s, folded("".join(filter(str.isprintable, account)))[:200]] += gpu_hours
    rows = [
        (id_number(f"{ORIGIN} {hour_s} {account}"), account, hour_s, hour_s + HOUR_S, each, each * HOUR_S)
        for (hour_s, account), each in gpus.items()
        if each > 0
    ]
    return accounts.jobs(pd.DataFrame(rows, columns=["job", "account", "start_s", "end_s", "gpus", "gpu_seconds"]))


def _todays_import(pool: Pool) -> Import:
    """A day's hours share one import, unless another has come between. An undo replays imports in their order."""
    last = pool.imports.order_by("pk").last()
    if last and last.is_hourly and last.undone_at is None and last.created_at >= midnight(now()):
        return last
    return Import.objects.create(kind=Import.Kind.USAGE, pool=pool, is_hourly=True, file_name=ORIGIN)


def _summary(record: Import, jobs: Jobs, accounts: Accounts, warnings: list[str]) -> UsageImport:
    """The import's summary, with these jobs added."""
    assert record.start is not None
    assert record.end is not None
    before: UsageImport = record.summary or empty_summary(None)
    by_team = dict(before["gpu_hours_by_team"])
    for account, gpu_hours in zip(jobs["account"].tolist(), jobs["gpus"].tolist(), strict=True):
        slug = team.slug if (team := accounts.teams.get(accounts.names[account])) else UNASSIGNED
        by_team[slug] = round(by_team.get(slug, 0) + gpu_hours, 6)
    total, count = round(sum(by_team.values()), 6), before["jobs"] + len(jobs)
    return empty_summary((int(record.start.timestamp()), int(record.end.timestamp()))) | {
        "id": record.pk,
        "gpu_hours": total,
        "added_gpu_hours": total,
        "jobs": count,
        "new_jobs": count,
        "gpu_hours_by_team": by_team,
        "warnings": warnings or before["warnings"],
    }
