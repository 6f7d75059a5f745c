"""Prefill and decode on separate GPUs, so that prompts never hold up answers."""

from dataclasses import replace

import numpy as np
from typing_extensions import TypedDict

from costmodel.core.units import MILLI, scalar
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import ServingLayoutFields
from costmodel.inference.memory import kv_bytes
from costmodel.inference.search import Instance, cheapest
from costmodel.inference.workload import Workload

DECODE_WAIT_FRACTION = 0.1
"""The part of the TTFT target that is left for a wait at the decode pool."""


class ServingPool(TypedDict):
    gpus: int
    layout: ServingLayoutFields


class SeparatePools(TypedDict):
    """Each pool has its own headroom."""

    gpus: int
    usd_per_hour: float | None
    prefill: ServingPool
    decode: ServingPool
    ttft_percentile_ms: float
    tpot_percentile_ms: float
    kv_transfer_ms: float


def _transfer_s(workload: Workload, instance: Instance) -> float:
    """Each GPU sends its own part of a prompt's KV cache, over the network."""
    cache_bytes = kv_bytes(workload, instance.layout, float(workload.input_tokens))
    return scalar(cache_bytes / (workload.fabric.network_bytes_per_s * workload.constants["network_efficiency"]))


def _prefill_only(workload: Workload, instance: Instance) -> Instance:
    """A request leaves with its first token, once its cache has been sent."""
    engine, target = instance.engine, instance.target
    return Instance(
        instance.layout,
        replace(engine, output_tokens=1, frontend_s=engine.frontend_s + _transfer_s(workload, instance)),
        replace(target, ttft_s=(1 - DECODE_WAIT_FRACTION) * target.ttft_s, tpot_s=np.inf),
    )


def _decode_only(instance: Instance) -> Instance:
    """A request arrives with its cache, so its prompt is one token that costs nothing."""
    engine, target = instance.engine, instance.target
    free_s = np.repeat(engine.decode_steps_s[:, np.newaxis], len(engine.tokens), axis=1)
    return Instance(
        instance.layout,
        replace(engine, prompt_tokens=1.0, frontend_s=0.0, mixed_steps_s=free_s),
        replace(target, ttft_s=DECODE_WAIT_FRACTION * target.ttft_s + 2 * float(engine.decode_s(engine.max_batch))),
    )


def separate_pools(job: ServingJob, instances: list[Instance]) -> SeparatePools | None:
    """None where either pool cannot meet its part of the target, or there is nothing to decode."""
    service, workload = job.service, job.workload
    if workload.output_tokens == 1:
        return None
    found = cheapest(service, [_prefill_only(workload, each) for each in instances], 1)
    found += cheapest(service, [_decode_only(each) for each in instances], 1)
    if len(found) < 2:
        return None
    prefill, decode = (each.serving(workload, service.peak_requests_per_s, sum(counts)) for each, counts in found)
    gpus = int(prefill.gpus[0] + decode.gpus[0])
    return {
        "gpus": gpus,
        "usd_per_hour": job.hardware.cost_usd(gpus),
        "prefill": {"gpus": int(prefill.gpus[0]), "layout": prefill.row(0)},
        "decode": {"gpus": int(decode.gpus[0]), "layout": decode.row(0)},
        "ttft_percentile_ms": float(prefill.ttft_tail_s[0] / MILLI),
        "tpot_percentile_ms": float(decode.tpot_tail_s[0] / MILLI),
        "kv_transfer_ms": _transfer_s(workload, found[0][0]) / MILLI,
    }
