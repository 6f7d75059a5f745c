"""Clears a window of a pool's usage. That is recorded among its imports, and can be undone as they can."""

import math
from datetime import datetime

from costmodel.core.errors import SpecError
from costmodel.core.units import HOUR_S
from planner.accounts.access import require_admin
from planner.accounts.models import User
from planner.capacity.models import Import, Pool
from planner.capacity.usage.changes import UsageChanges
from planner.capacity.usage.jobs import Accounts
from planner.capacity.usage.summary import empty_summary
from planner.core.editing import until_current


def clear_usage(*, user: User, pool: Pool, start: datetime, end: datetime) -> float:
    """Takes out the jobs that began in the window, which is then not measured. Returns their GPU-hours."""
    require_admin(user)
    if end < start:
        raise SpecError.at("to", "This is before from.")
    start_s, end_s = (math.ceil(edge.timestamp()) for edge in (start, end))

    def attempt() -> float:
        changes, count = UsageChanges(pool, Accounts()), 0
        for jobs in changes.stored(start_s__gte=start_s, start_s__lt=end_s, end_s__gte=start_s):
            changes.remove(jobs)
            count += len(jobs)
        changes.days.prepare()
        gpu_hours = abs(changes.added_gpu_seconds) / HOUR_S
        with changes.saving():
            record = Import.objects.create(kind=Import.Kind.USAGE, pool=pool, author=user, start=start, end=end)
            record.usage_windows.create(start_s=start_s, end_s=end_s, is_cleared=True)
            figures = {"id": record.pk, "removed_jobs": count, "added_gpu_hours": 0 - round(gpu_hours, 6)}
            record.summary = {**empty_summary((start_s, end_s)), **figures, "cleared": True}
            record.save(update_fields=["summary"])
        return gpu_hours

    return until_current(attempt)
