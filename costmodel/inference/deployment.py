"""The GPUs that a job is served on, in one pool or two: which search finds them, and what each pool is started with."""

import numpy as np

from costmodel.core.units import scalar
from costmodel.inference.instances import PricedLayouts
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import Layouts, candidates
from costmodel.inference.loads import max_requests
from costmodel.inference.memory import context_limit_tokens
from costmodel.inference.offline import size_for_deadline, with_deadline
from costmodel.inference.pool import Pool
from costmodel.inference.search import ALTERNATIVES, Choice, choose
from costmodel.inference.separate_pools import choose_pools, pool_candidates
from costmodel.inference.step import engine_step
from costmodel.inference.workload import Workload


def check(job: ServingJob) -> None:
    """Raises the `SpecError` that `deploy` would."""
    job.workload.device.compute_format(job.precisions.compute)
    if job.spec.prefill:
        pool_candidates(job.service, job.spec.prefill)
    else:
        candidates(job.workload, job.spec.layout, job.spec.gpus)


def deploy(job: ServingJob, layouts_to_size: int = ALTERNATIVES) -> Choice:
    """A sizing is quicker with fewer `layouts_to_size`, and then has fewer alternatives."""
    service, pool = job.service, job.spec.prefill
    if service.deadline_s and not service.gpus:
        return size_for_deadline(service, pool)
    choice = choose_pools(service, pool, layouts_to_size) if pool else choose(service, layouts_to_size)
    return with_deadline(service, choice)


def parts_of(workload: Workload, chosen: PricedLayouts) -> list[tuple[Workload, Layouts]]:
    """Each pool's workload and layout. The one that decodes comes last."""
    if not chosen.prefill_gpus[0]:
        return [(workload, chosen)]
    return [(workload.in_pool("prefill"), chosen.prefill), (workload.in_pool("decode"), chosen)]


def pools_of(workload: Workload, chosen: PricedLayouts) -> list[Pool]:
    parts = parts_of(workload, chosen)
    context_tokens = min(context_limit_tokens(*part) for part in parts)
    pools = []
    for work, layout in parts:
        usual = {"prompts": float(work.step_tokens)} if work.role == "prefill" else {"decodes": chosen.batch}
        overlap = bool(np.any(layout.ep > layout.tp) and np.any(engine_step(work, layout, **usual).overlapped))
        pools.append(Pool(work.role, work, layout, int(scalar(max_requests(work, layout))), context_tokens, overlap))
    return pools
