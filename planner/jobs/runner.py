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


def _attempt(claim: Claim) -> None:
    try:
        with renewing(claim):
            handler: Handler = import_string(settings.JOB_HANDLERS[claim.kind])
            with time_limit(settings.JOB_TIME_LIMIT_S):
                outcome = handler(claim)
        if isinstance(outcome, Pause):
            claim.pause(outcome.save, rank=outcome.rank)
        else:
            claim.finish(outcome)
    except JobTimeout:
        logger.warning("Job %s was stopped at the time limit", claim.job_id)
        connection.close()  # It may have been interrupted in the middle of a query.
        claim.fail(
            f"It was stopped at the time limit of {settings.JOB_TIME_LIMIT_S:,} s. "
            "Ask for less, or have an operator raise RIDGELINE_JOB_TIME_LIMIT_S."
        )
    except SpecError as error:
        claim.fail(str(error))
    except Exception as error:
        full = disk_full(error)
        if isinstance(error, OperationalError | InterfaceError) and not full:
            raise  # The database is away, which is no fault of the job. Its lease runs out, and it is tried again.
        logger.exception("Job %s failed", claim.job_id)
        claim.fail(str(full or f"Ridgeline failed with {type(error).__name__}. The worker's log has the cause."))
