"""Whether a request's GPUs and time are what its plan needs, on the pool's own hardware."""

from costmodel.core.errors import SpecError
from costmodel.kinds.base import RunDemand, ServiceDemand
from planner.capacity.models import Request
from planner.capacity.terms import Terms
from planner.capacity.workload.findings import UNCHECKED, WorkloadCheck, does_not_fit
from planner.capacity.workload.on_pool import JobOnPool
from planner.capacity.workload.planned import requested_job
from planner.capacity.workload.runs import Runs, check_runs
from planner.capacity.workload.services import check_service
from planner.catalog.tables import current_catalog


def check_workload(request: Request, terms: Terms | None = None) -> WorkloadCheck:
    """Checks a request's GPUs and time against its plan. `terms`, if given, replace the request's own."""
    terms = (terms or Terms.of(request)).in_whole_nodes(request.pool)
    try:
        planned = requested_job(request)
    except SpecError as error:
        return does_not_fit(terms, error.errors[0]["message"])
    if planned is None:
        return UNCHECKED
    job = JobOnPool(planned, request.pool, current_catalog())
    return check_job(job, terms, request.runs, request.contingency, whole_run=request.whole_run)


def check_job(job: JobOnPool, terms: Terms, runs: int, contingency: float, *, whole_run: bool) -> WorkloadCheck:
    try:
        match job.demand:
            case RunDemand():
                asked = Runs.asked_for(job, terms, runs, whole_run=whole_run)
                return check_runs(asked, terms, contingency, whole_run=whole_run)
            case ServiceDemand() as demand:
                return check_service(job, demand, terms, contingency)
    except SpecError as error:
        return does_not_fit(terms, error.errors[0]["message"])
