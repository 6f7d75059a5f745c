"""Layouts with how they serve, and the choice among them for a load that is not a rate."""

from dataclasses import dataclass, replace

import numpy as np

from costmodel.core.table import Column
from costmodel.inference.capacity import Target
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import Layouts, candidates
from costmodel.inference.loads import Service, serve
from costmodel.inference.memory import serving_memory
from costmodel.inference.spec import ServingLayout

AS_GOOD = 1.03
"""Layouts within this ratio of the best count as equal, and the one with the smallest unit wins."""
ALTERNATIVES = 4


@dataclass(frozen=True)
class Served(Layouts):
    """`Service`'s figures for each layout. The tails are NaN unless requests arrive at random."""

    ttft_s: Column
    tpot_s: Column
    requests_per_s: Column
    batch: Column
    queued: Column
    prefill_share: Column
    ttft_tail_s: Column
    tpot_tail_s: Column
    utilization: Column


def served(layouts: Layouts, service: Service) -> Served:
    figures = vars(service) | dict.fromkeys(("ttft_tail_s", "tpot_tail_s", "utilization"), np.nan)
    columns = {name: np.broadcast_to(value, len(layouts)) for name, value in figures.items()}
    return Served(layouts.tp, layouts.pp, layouts.ep, layouts.gpus, **columns)


def fitting(job: ServingJob, layouts: Layouts) -> Layouts:
    """Real pipelines stall on uneven steps, which is not modelled. So one is tried only if a fast link will not do."""
    fits = layouts[np.asarray(serving_memory(job, layouts).fits)]
    flat = fits.pp == 1
    link_will_do = job.fabric.topology != "pcie" and (flat & (fits.unit_gpus <= job.fabric.domain_gpus)).any()
    return fits[flat] if link_will_do else fits


def nearest_to_fitting(job: ServingJob, layouts: Layouts) -> Served:
    nearest = layouts[[np.argmin(serving_memory(job, layouts).least_bytes)]]
    return served(nearest, serve(job, nearest))


def ranked(job: ServingJob) -> Served:
    """The layout that serves most for each GPU within the SLO, or comes nearest to it, and then its alternatives."""
    everything = candidates(job, job.spec.gpus)
    layouts = fitting(job, everything)
    if not len(layouts):
        return nearest_to_fitting(job, everything)
    options, target = served(layouts, serve(job, layouts)), Target.of(job.spec.slo, job.spec.output_tokens)
    miss = np.maximum([target.strain(*times_s) for times_s in zip(options.ttft_s, options.tpot_s, strict=True)], 1)
    rate = options.requests_per_s / options.gpus
    order = np.lexsort((-rate, miss))
    chosen = np.lexsort((options.ep, options.pp, options.unit_gpus, rate * AS_GOOD < rate[order[0]], miss))[0]
    return options[[chosen, *order[order != chosen][:ALTERNATIVES]]]


def what_would_fit(job: ServingJob) -> Served:
    """The layout that fits on the fewest GPUs. Empty if there is none."""
    free = replace(job, spec=job.spec.model_copy(update={"layout": ServingLayout()}))
    layouts = fitting(free, candidates(free, None))
    fewest = layouts[np.lexsort((layouts.pp, layouts.gpus))[:1]]
    return served(fewest, serve(free, fewest))
