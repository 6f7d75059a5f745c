"""Running one job. Celery's workers and the embedded ones both come here."""

import logging
from collections.abc import Callable
from typing import TypeAlias

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.utils.module_loading import import_string

from costmodel.errors import SpecError
from planner.jobs.claims import Claim, claim_job, renewing
from planner.jobs.models import Job, Status

logger = logging.getLogger(__name__)

Save: TypeAlias = Callable[[], object]
Handler: TypeAlias = Callable[[Claim], Save]
"""Computes without writing, since it may run twice. What it returns writes the result, and runs at most once."""


def run_job(job_id: int) -> None:
    claim = claim_job(job_id)
    if claim is None:
        return
    try:
        handler: Handler = import_string(settings.JOB_HANDLERS[claim.kind])
        with renewing(claim):
            save = handler(claim)
        claim.finish(save)
    except (OperationalError, InterfaceError):
        raise  # The database is away, which is no fault of the job. Its lease runs out, and it is tried again.
    except SpecError as error:
        claim.fail(str(error))
    except Exception as error:
        logger.exception("Job %s failed", job_id)
        claim.fail(f"Ridgeline failed with {type(error).__name__}. The worker's log has the cause.")


def run_next_job() -> bool:
    """Runs the oldest queued job, and says whether there was one."""
    job_id = Job.objects.filter(status=Status.QUEUED).order_by("id").values_list("id", flat=True).first()
    if job_id is not None:
        run_job(job_id)
    return job_id is not None
