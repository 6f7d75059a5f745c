"""Decoding at datasheet peaks, as in *How to Scale Your Model*, and the curve of decoding against batch size."""

import numpy as np
from typing_extensions import TypedDict

from costmodel.core.formats import BYTES_PER_VALUE
from costmodel.core.units import MILLI, Array, scalar
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import Layouts
from costmodel.inference.memory import serving_memory
from costmodel.inference.step import engine_step
from costmodel.models.work import WHOLE


class CurvePoint(TypedDict):
    """Decoding alone, with `batch` sequences on each replica."""

    batch: int
    decode_step_ms: float
    roofline_step_ms: float
    output_tokens_per_s: float
    fits: bool


def weights_s(job: ServingJob, layouts: Layouts, batch: Array) -> Array:
    """Reading the weights once: all of a dense model's, and of experts those that the batch touches."""
    model, sharing = job.model, layouts.unit_gpus / layouts.pp
    params: Array = model.params_total
    if model.experts:
        touched = model.experts.touched_share(batch * sharing / layouts.tp, job.constants["routing_spread"])
        routed = model.over_blocks(lambda layer: layer.routed_params(WHOLE))
        params = params - routed + routed * touched * layouts.tp / sharing
    return params * BYTES_PER_VALUE[job.precisions.weights] / (layouts.tp * job.device.memory_bytes_per_s)


def _maths_s(job: ServingJob, layouts: Layouts, batch: Array) -> Array:
    return 2 * batch * job.model.params_active / (layouts.tp * job.device.peak_flops_per_s(job.precisions.maths))


def roofline_step_s(job: ServingJob, layouts: Layouts, batch: Array) -> Array:
    """batch × KV bytes / bandwidth + max(2 × batch × parameters / peak, weight bytes / bandwidth)."""
    tokens, split = job.mean_context_tokens, layouts.split
    cache_bytes = batch * job.model.over_blocks(lambda layer: layer.decode_cache_bytes(tokens, split, job.precisions))
    reading_s, maths_s = weights_s(job, layouts, batch), _maths_s(job, layouts, batch)
    return cache_bytes / job.device.memory_bytes_per_s + np.maximum(maths_s, reading_s)


def critical_batch(job: ServingJob, layouts: Layouts) -> Array:
    """The batch at which the maths takes as long as reading all the weights."""
    return weights_s(job, layouts, np.inf) / _maths_s(job, layouts, 1.0)


def decode_curve(job: ServingJob, chosen: Layouts) -> list[CurvePoint]:
    """Powers of two to past the critical batch and the memory limit, and those two themselves."""
    memory, critical = serving_memory(job, chosen), round(scalar(critical_batch(job, chosen)))
    limit = int(scalar(memory.requests * memory.fits))
    powers = (2**power for power in range(max(limit, critical).bit_length() + 1))
    batches = np.array(sorted({*powers, critical, limit} - {0}), dtype=float)
    each_lane = np.maximum(batches / chosen.pp, 1)
    steps_s = np.asarray(engine_step(job, chosen, decodes=each_lane).time_s)
    floors_s = np.asarray(roofline_step_s(job, chosen, each_lane))
    return [
        {
            "batch": int(batch),
            "decode_step_ms": float(step_s / MILLI),
            "roofline_step_ms": float(floor_s / MILLI),
            "output_tokens_per_s": float(batch * chosen.replicas[0] / step_s),
            "fits": bool(batch <= limit),
        }
        for batch, step_s, floor_s in zip(batches, steps_s, floors_s, strict=True)
    ]
