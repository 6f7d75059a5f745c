"""Prefill and decode on separate GPUs, so that prompts never hold up answers."""

from dataclasses import replace

import numpy as np
from typing_extensions import TypedDict

from costmodel.core.units import MILLI, scalar
from costmodel.inference.capacity import Capacity, Target
from costmodel.inference.job import ServingJob
from costmodel.inference.lane import Lane
from costmodel.inference.layouts import ServingLayoutFields
from costmodel.inference.memory import kv_bytes
from costmodel.inference.sizing import Option, cheapest, peak_requests_per_s

SLOT_WAIT_SHARE = 0.1
"""Of the TTFT target, the part left for a wait at the decode pool."""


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


def _decode_only(lane: Lane) -> Lane:
    """A request arrives with its cache, so its prompt is one token that costs nothing."""
    free_s = np.repeat(lane.decode_steps_s[:, np.newaxis], len(lane.tokens), axis=1)
    return replace(lane, prompt_tokens=1.0, frontend_s=0.0, mixed_steps_s=free_s)


def _transfer_s(job: ServingJob, option: Option) -> float:
    """Each GPU sends its own part of the cache, over the network."""
    cache_bytes = kv_bytes(job, option.layout, float(job.spec.input_tokens))
    return scalar(cache_bytes / (job.fabric.network_bytes_per_s * job.constants["network_efficiency"]))


def separate_pools(job: ServingJob, options: list[Option], target: Target) -> SeparatePools | None:
    """None where either pool cannot meet its part of the target, or there is nothing to decode."""
    if job.spec.output_tokens == 1:
        return None
    rate = peak_requests_per_s(job)
    prefill_target = replace(target, ttft_s=(1 - SLOT_WAIT_SHARE) * target.ttft_s, tpot_s=np.inf)
    prefills, decodes = [], []
    for option in options:
        lane, lanes = option.capacity.lane, option.capacity.lanes_per_unit
        prefill = replace(lane, output_tokens=1, frontend_s=lane.frontend_s + _transfer_s(job, option))
        prefills.append(replace(option, capacity=Capacity(prefill, lanes, prefill_target)))
        decode_target = replace(target, ttft_s=SLOT_WAIT_SHARE * target.ttft_s + 2 * float(lane.decode_s(lane.slots)))
        decodes.append(replace(option, capacity=Capacity(_decode_only(lane), lanes, decode_target)))
    found = cheapest(job, prefills, rate, 1) + cheapest(job, decodes, rate, 1)
    if len(found) < 2:
        return None
    first, rest = (option.serving(job, rate, sum(units)) for option, units in found)
    gpus = int(first.gpus[0] + rest.gpus[0])
    return {
        "gpus": gpus,
        "usd_per_hour": job.hardware.cost_usd(gpus),
        "prefill": {"gpus": int(first.gpus[0]), "layout": first.row(0)},
        "decode": {"gpus": int(rest.gpus[0]), "layout": rest.row(0)},
        "ttft_percentile_ms": float(first.ttft_tail_s[0] / MILLI),
        "tpot_percentile_ms": float(rest.tpot_tail_s[0] / MILLI),
        "kv_transfer_ms": _transfer_s(job, found[0][0]) / MILLI,
    }
