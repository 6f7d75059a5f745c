"""Decoding at datasheet peaks, as in *How to Scale Your Model*, and the curve of decoding against batch size."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from typing_extensions import TypedDict

from costmodel.core.formats import BYTES_PER_VALUE, Scheme, is_low_precision
from costmodel.core.units import MILLI, Array, scalar
from costmodel.inference.layouts import Layouts
from costmodel.inference.memory import serving_memory
from costmodel.inference.step import engine_step, step_work
from costmodel.inference.workload import Workload
from costmodel.models.roofline import OperatorPoint, operator_points
from costmodel.models.work import UNSPLIT, Sequences


class CurvePoint(TypedDict):
    """Decoding alone, with `batch` sequences on each replica."""

    batch: int
    decode_step_ms: float
    roofline_step_ms: float
    output_tokens_per_s: float
    fits: bool


@dataclass(frozen=True)
class DecodeTerms:
    """The bytes in the formulas for decoding, on one GPU."""

    weights_read: float
    all_weights: float
    active_params: float
    """A matrix whose format has half the plan's peak counts twice."""
    cache_read: float
    """Of one request, at its mean context."""


def weights_s(workload: Workload, layouts: Layouts, batch: Array) -> Array:
    """Reading the weights once: all of a dense model's, and of experts those that the batch touches."""
    model, sharing = workload.model, layouts.instance_gpus / layouts.pp
    routed_fraction: Array = 1.0
    if model.experts:
        activated = model.experts.activated_fraction(batch * sharing / layouts.tp, workload.constants["routing_spread"])
        routed_fraction = activated * layouts.tp / sharing
    read_bytes = _sum_over_params(workload, routed_fraction, lambda scheme: BYTES_PER_VALUE[scheme.weights])
    return read_bytes / (layouts.tp * workload.device.memory_bytes_per_s)


def _maths_s(workload: Workload, layouts: Layouts, batch: Array) -> Array:
    """Each matrix at the peak of its own format."""
    experts, peak = workload.model.experts, workload.device.peak_flops_per_s
    routed_fraction = experts.per_token / experts.count if experts else 1.0
    return batch * _sum_over_params(workload, routed_fraction, lambda scheme: 2 / peak(scheme.compute)) / layouts.tp


def _sum_over_params(workload: Workload, routed_fraction: Array, each: Callable[[Scheme], float]) -> Array:
    """The textbook takes every parameter in one format. Where formats differ, only the matrices count, by module."""
    model, precisions = workload.model, workload.precisions
    matrices = [(count, linear) for layer, count in model.layers for linear in layer.stored_linears(UNSPLIT)]
    total = sum(
        count * linear.params * (routed_fraction if linear.routed else 1.0) * each(linear.formats(precisions))
        for count, linear in matrices
    )
    if is_low_precision(precisions.weights):
        return total
    other_params = model.params_total - sum(count * linear.params for count, linear in matrices)
    return total + other_params * each(Scheme(precisions.weights, precisions.activations))


def _cache_read_bytes(workload: Workload, layouts: Layouts) -> Array:
    """For one token of a request at its mean context, in all the pipeline's stages."""
    tokens, split = workload.mean_context_tokens, layouts.split
    return workload.model.sum_over_blocks(lambda layer: layer.decode_cache_bytes(tokens, split, workload.precisions))


def roofline_step_s(workload: Workload, layouts: Layouts, batch: Array) -> Array:
    """batch × KV bytes / bandwidth + max(2 × batch × parameters / peak, weight bytes / bandwidth)."""
    cache_bytes = batch * _cache_read_bytes(workload, layouts)
    reading_s, maths_s = weights_s(workload, layouts, batch), _maths_s(workload, layouts, batch)
    return cache_bytes / workload.device.memory_bytes_per_s + np.maximum(maths_s, reading_s)


def critical_batch(workload: Workload, layouts: Layouts) -> Array:
    """The batch at which the maths takes as long as reading all the weights."""
    return weights_s(workload, layouts, np.inf) / _maths_s(workload, layouts, 1.0)


def decode_curve(workload: Workload, chosen: Layouts) -> list[CurvePoint]:
    """Powers of two to past the critical batch and the memory limit, and those two themselves."""
    memory, critical = serving_memory(workload, chosen), round(scalar(critical_batch(workload, chosen)))
    limit = int(scalar(memory.max_requests * memory.fits))
    powers = (2**power for power in range(max(limit, critical).bit_length() + 1))
    batches = np.array(sorted({*powers, critical, limit} - {0}), dtype=float)
    each_engine = np.maximum(batches / chosen.pp, 1)
    steps_s = np.asarray(engine_step(workload, chosen, decodes=each_engine).time_s)
    floors_s = np.asarray(roofline_step_s(workload, chosen, each_engine))
    return [
        {
            "batch": int(batch),
            "decode_step_ms": float(step_s / MILLI),
            "roofline_step_ms": float(floor_s / MILLI),
            "output_tokens_per_s": float(batch * chosen.replicas[0] * workload.tokens_per_step / step_s),
            "fits": bool(batch <= limit),
        }
        for batch, step_s, floor_s in zip(batches, steps_s, floors_s, strict=True)
    ]


def decode_terms(workload: Workload, chosen: Layouts, batch: float) -> DecodeTerms:
    """What is read counts every pipeline stage, since a token passes through them all."""
    bytes_per_s = workload.device.memory_bytes_per_s
    flops_per_s = workload.device.peak_flops_per_s(workload.precisions.compute)
    return DecodeTerms(
        weights_read=scalar(weights_s(workload, chosen, batch)) * bytes_per_s,
        all_weights=scalar(weights_s(workload, chosen, np.inf)) * bytes_per_s,
        active_params=scalar(_maths_s(workload, chosen, 1.0) * chosen.tp) * flops_per_s / 2,
        cache_read=scalar(_cache_read_bytes(workload, chosen)),
    )


def serving_points(workload: Workload, chosen: Layouts, decode_batch: float) -> list[OperatorPoint]:
    """The operators of one prompt read alone, and of one decode step."""
    prompt = Sequences.prefill(1.0, workload.prompt_tokens, workload.cached_tokens)
    return [
        point
        for batch in (prompt, workload.decodes(max(decode_batch, 1)))
        for point in operator_points(workload.model, workload.device, step_work(workload, chosen, batch))
    ]
