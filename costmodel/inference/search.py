"""Finds the layout that serves the most for each GPU."""

from dataclasses import dataclass, replace

import numpy as np

from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import Layouts, candidates
from costmodel.inference.loads import serve
from costmodel.inference.memory import serving_memory
from costmodel.spec.inference import ServingLayout
from costmodel.table import Column

AS_GOOD = 1.03
"""Layouts within this ratio of the best count as equal, and the one with the smallest unit wins."""
ALTERNATIVES = 4


@dataclass(frozen=True)
class Served(Layouts):
    ttft_s: Column
    tpot_s: Column
    requests_per_s: Column
    least_bytes: Column


def served(job: ServingJob, layouts: Layouts) -> Served:
    service, memory = serve(job, layouts), serving_memory(job, layouts)
    figures = np.broadcast_arrays(service.ttft_s, service.tpot_s, service.requests_per_s, memory.least_bytes)
    return Served(layouts.tp, layouts.pp, layouts.ep, layouts.gpus, *figures)


def ranked(job: ServingJob) -> Served:
    """The chosen layout and then its alternatives. Where nothing fits, the layout that comes nearest, alone."""
    everything = served(job, candidates(job, job.spec.gpus))
    options = everything[everything.least_bytes <= job.device.memory_bytes]
    if not len(options):
        return everything[[np.argmin(everything.least_bytes)]]
    options = options[np.argsort(-options.requests_per_s / options.gpus, kind="stable")]
    rate = options.requests_per_s / options.gpus
    chosen = np.lexsort((options.ep, options.pp, options.unit_gpus, rate * AS_GOOD < rate[0]))[0]
    return options[[chosen, *np.delete(np.arange(len(options)), chosen)[:ALTERNATIVES]]]


def what_would_fit(job: ServingJob) -> Served:
    """The layout that fits on the fewest GPUs. Empty if there is none."""
    free = replace(job, spec=job.spec.model_copy(update={"layout": ServingLayout()}))
    everything = served(free, candidates(free, None))
    options = everything[everything.least_bytes <= job.device.memory_bytes]
    return options[np.lexsort((options.pp, options.gpus))[:1]]
