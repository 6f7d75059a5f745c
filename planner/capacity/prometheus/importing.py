"""The periodic job that asks each pool's Prometheus for the whole hours that nothing has measured yet.

A pass goes from a source's cursor to the last whole hour, a day in each turn of the job. The next starts again as far
back as Prometheus usually keeps data, so that an hour that was missing or partial is caught up.
"""

import logging
from datetime import datetime, timedelta

from django.db.models import F

from planner.capacity.models import PrometheusSource
from planner.capacity.prometheus.client import NoAnswer, PartialAnswer, whole_hours
from planner.capacity.terms import moment
from planner.capacity.usage.hourly import add_hours, open_hours
from planner.core.errors import NotFound, Outdated
from planner.core.moments import DAY, HOUR, next_hour, now
from planner.jobs.claims import Claim
from planner.jobs.runner import Pause, Save

logger = logging.getLogger(__name__)

RETENTION = 15 * DAY
SETTLING = timedelta(minutes=5)
"""How long an hour's last samples may take to arrive."""
RETRY_AFTER = timedelta(minutes=5)


def last_whole_hour() -> datetime:
    """When the last hour that can be imported ended."""
    return (now() - SETTLING).replace(minute=0, second=0)


def import_due_hours(claim: Claim) -> Save | Pause:
    """It saves as it goes, since no hour can be added twice."""
    due = PrometheusSource.objects.filter(due_at__lte=now()).select_related("pool")
    source = due.order_by(F("checked_at").asc(nulls_first=True)).first()
    if source is None:
        return lambda: None
    # If an admin has changed the settings meanwhile, those have set a cursor of their own.
    changes = _take_turn(source)
    due.filter(pk=source.pk, updated_at=source.updated_at).update(checked_at=now(), **changes)
    return Pause(lambda: None, rank=claim.rank)


def _take_turn(source: PrometheusSource) -> dict[str, object]:
    """Imports up to a day of open hours, and gives the changes to make to the source."""
    until = last_whole_hour()
    is_new_pass = source.checked_at is None or source.checked_at < source.due_at
    changes: dict[str, object] = {"error": ""} if is_new_pass else {}
    if not (open_s := open_hours(source.pool, source.cursor, until)):
        cursor = max(source.since, next_hour(until - RETENTION))
        return changes | {"cursor": cursor, "due_at": until + HOUR + SETTLING}
    wanted_s = [hour_s for hour_s in open_s if hour_s < open_s[0] + DAY.total_seconds()]
    try:
        add_hours(source.pool, whole_hours(source, wanted_s))
    except (Outdated, NotFound):
        return changes
    except (NoAnswer, PartialAnswer) as error:
        logger.warning("The usage of the pool %s was not imported: %s", source.pool, error)
        changes["error"] = str(error)
        if isinstance(error, NoAnswer):
            return changes | {"due_at": now() + RETRY_AFTER}
    return changes | {"cursor": moment(wanted_s[-1]) + HOUR}
