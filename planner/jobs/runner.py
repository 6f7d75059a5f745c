"""Running one job. Celery's workers and the embedded ones both come here."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection
from django.utils.module_loading import import_string
from structlog.contextvars import bound_contextvars

from costmodel.core.errors import SpecError
from planner.core.disk import disk_full
from planner.jobs.claims import Claim, claim_job, renewing
from planner.jobs.outages import until_answered
from planner.jobs.queue import waiting
from planner.jobs.time_limit import JobTimeout, time_limit

logger = logging.getLogger(__name__)

Save: TypeAlias = Callable[[], object]


@dataclass(frozen=True)
class Pause:
    """What a handler returns to give up its worker part-way. It is called again when `rank` comes up."""

    save: Save
    rank: int


Handler: TypeAlias = Callable[[Claim], Save | Pause]
"""Computes without writing, since it may run twice. What it returns writes the result, and runs at most once."""


def run_job(job_id: int) -> None:
    if claim := claim_job(job_id):
        _run(claim)


def run_next_job() -> bool:
    """Runs the first job in the queue, and says whether there was one."""
    while (job_id := waiting().values_list("id", flat=True).first()) is not None:
        # Whoever loses the race for one job takes the next, or else that job's message would be spent on nothing.
        if claim := claim_job(job_id):
            _run(claim)
            return True
    return False


def _run(claim: Claim) -> None:
    with bound_contextvars(job_id=claim.job_id, kind=claim.kind):
        _attempt(claim)


def _record(claim: Claim, outcome: Save | Pause) -> None:
    """Saves the outcome, waiting out a busy or absent database. It gives up only on one that takes other writes."""
    for _ in range(settings.JOB_MAX_ATTEMPTS):
        try:
            return claim.pause(outcome.save, rank=outcome.rank) if isinstance(outcome, Pause) else claim.finish(outcome)
        except (OperationalError, InterfaceError) as error:
            if disk_full(error):
                raise
            logger.warning("The result of job %s could not be saved: %s", claim.job_id, error)
            until_answered(claim.renew)
    return _fail(claim, "The database would not take its result. The worker's log has the cause. Run it again.")


def _attempt(claim: Claim) -> None:
    try:
        with renewing(claim):
            handler: Handler = import_string(settings.JOB_HANDLERS[claim.kind])
            with time_limit(settings.JOB_TIME_LIMIT_S):
                outcome = handler(claim)
        _record(claim, outcome)
    except JobTimeout:
        logger.warning("Job %s was stopped at the time limit", claim.job_id)
        connection.close()  # It may have been interrupted in the middle of a query.
        _fail(
            claim,
            f"It was stopped at the time limit of {settings.JOB_TIME_LIMIT_S:,} s. "
            "Ask for less, or have an operator raise RIDGELINE_JOB_TIME_LIMIT_S.",
        )
    except SpecError as error:
        _fail(claim, str(error))
    except Exception as error:
        full = disk_full(error)
        if isinstance(error, OperationalError | InterfaceError) and not full:
            until_answered(claim.excuse)  # It is no fault of the job. Its lease runs out, and it is tried again.
            raise
        logger.exception("Job %s failed", claim.job_id)
        _fail(claim, str(full or f"Ridgeline failed with {type(error).__name__}. The worker's log has the cause."))


def _fail(claim: Claim, message: str) -> None:
    until_answered(lambda: claim.fail(message))
