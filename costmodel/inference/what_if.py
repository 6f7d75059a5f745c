"""What a plan sets beside itself: the other number of pools, a looser target, and decoding without speculation."""

import math
from dataclasses import replace

import numpy as np
from typing_extensions import TypedDict

from costmodel.core.units import MILLI, scalar
from costmodel.inference.deployment import deploy, parts_of
from costmodel.inference.instances import PricedLayouts
from costmodel.inference.job import ServingJob
from costmodel.inference.loads import max_requests
from costmodel.inference.options import ServingOption, ServingPool, serving_options, serving_pool
from costmodel.inference.search import Choice, starts
from costmodel.inference.spec import PrefillPool, ServingLayout
from costmodel.inference.speculation import Method
from costmodel.inference.step import engine_step
from costmodel.inference.traffic import kv_transfer_s

NEAR_THE_FLOOR = 0.6
"""A TTFT target is near the floor where one prompt alone takes this share of it, so that almost none may wait."""
LOW_UTILIZATION = 0.35
LOOSER = 3
"""A looser target is this many times one prompt's own time."""
BATCH_POINTS = 49


class SeparatePools(TypedDict):
    """Each pool has its own headroom."""

    gpus: int
    usd_per_hour: float | None
    prefill: ServingPool
    decode: ServingPool
    ttft_percentile_ms: float
    tpot_percentile_ms: float
    kv_transfer_ms: float


class LooserTarget(TypedDict):
    ttft_ms: float
    gpus: int
    usd_per_month: float | None


class SpeedupPoint(TypedDict):
    batch: int
    speedup: float


class SpeculationFacts(TypedDict):
    """A speed-up is that of decoding alone, with so many requests on each replica."""

    drafter: str
    method: Method
    draft_tokens: int
    accepted_per_step: float
    speedup: float
    break_even_batch: int | None
    """The batch from which plain decoding is quicker. Null if there is none that a replica can hold."""
    curve: list[SpeedupPoint]


def _working(job: ServingJob) -> PricedLayouts | None:
    """The job's plan, if it starts and meets its target."""
    choice = deploy(job, layouts_to_size=1)
    chosen = choice.options[:1]
    return (
        chosen if choice.missed is None and all(starts(*part)[0] for part in parts_of(job.workload, chosen)) else None
    )


def separate_pools(job: ServingJob, choice: Choice) -> SeparatePools | None:
    """For a sizing: its own two pools, or the two that would replace its one. None if they miss the target."""
    if not choice.sized or job.spec.output_tokens == 1 or np.isnan(choice.options.utilization[0]):
        return None
    pools = (
        choice.options[:1] if job.spec.prefill else _working(job.changed(prefill=PrefillPool(layout=job.spec.layout)))
    )
    if pools is None:
        return None
    return {
        "gpus": int(pools.all_gpus[0]),
        "usd_per_hour": job.hardware.cost_usd(int(pools.all_gpus[0])),
        "prefill": serving_pool(pools.prefill),
        "decode": serving_pool(pools),
        "ttft_percentile_ms": float(pools.ttft_tail_s[0] / MILLI),
        "tpot_percentile_ms": float(pools.tpot_tail_s[0] / MILLI),
        "kv_transfer_ms": scalar(kv_transfer_s(job.workload, pools.prefill)) / MILLI,
    }


def one_pool(job: ServingJob, choice: Choice) -> ServingOption | None:
    """For separate pools, the best single pool: sized if they were, and otherwise on the same GPUs."""
    if job.spec.prefill is None:
        return None
    gpus = None if choice.sized or job.spec.deadline_days else int(choice.options.all_gpus[0])
    found = _working(job.changed(prefill=None, layout=ServingLayout(), gpus=job.spec.gpus or gpus))
    return None if found is None else serving_options(job, found)[0]


def looser_target(job: ServingJob, choice: Choice) -> LooserTarget | None:
    """Where GPUs stand idle because one prompt takes about the whole TTFT target, what a looser one needs."""
    slo, chosen = job.spec.slo, choice.options[:1]
    if not (choice.sized and slo and slo.ttft_ms):
        return None
    alone_ms = choice.sized[0].instance.engine.alone_s / MILLI
    utilization = choice.sized[0].utilization_without_headroom(job.service.peak_requests_per_s)
    if alone_ms < NEAR_THE_FLOOR * slo.ttft_ms or utilization > LOW_UTILIZATION:
        return None
    ttft_ms = round(LOOSER * alone_ms, 1 - math.floor(math.log10(LOOSER * alone_ms)))
    found = _working(job.changed(slo=slo.model_copy(update={"ttft_ms": ttft_ms})))
    if found is None or found.all_gpus[0] >= chosen.all_gpus[0]:
        return None
    option = serving_options(job, found)[0]
    return {"ttft_ms": ttft_ms, "gpus": option["gpus"], "usd_per_month": option["usd_per_month"]}


def speculation_facts(job: ServingJob, chosen: PricedLayouts) -> SpeculationFacts | None:
    workload = parts_of(job.workload, chosen)[-1][0]
    if workload.speculation is None:
        return None
    most = int(scalar(max_requests(workload, chosen)))
    powers = [2**power for power in range(most.bit_length())]
    batches = np.unique([*powers, *np.geomspace(1, most, BATCH_POINTS).round(), scalar(chosen.batch)])
    plain_s, drafted_s = (
        engine_step(each, chosen, decodes=batches).time_s for each in (replace(workload, speculation=None), workload)
    )
    speedups = np.asarray(plain_s / drafted_s * workload.tokens_per_step)
    paying = batches[speedups > 1]
    beyond = batches[batches > paying.max(initial=0)]
    return {
        "drafter": job.draft_model.name
        if job.draft_model
        else {"mtp": "MTP", "eagle": "EAGLE"}[workload.speculation.method],
        "method": workload.speculation.method,
        "draft_tokens": workload.draft_tokens,
        "accepted_per_step": workload.speculation.accepted_per_step,
        "speedup": float(np.interp(scalar(chosen.batch), batches, speedups)),
        "break_even_batch": math.ceil(beyond[0]) if len(beyond) else None,
        "curve": [
            {"batch": batch, "speedup": float(np.interp(batch, batches, speedups))} for batch in sorted({*powers, most})
        ],
    }
