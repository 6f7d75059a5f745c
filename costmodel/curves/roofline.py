"""A model's operators on its device's roofline."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from costmodel.core.units import scalar
from costmodel.hardware.device import Device
from costmodel.hardware.operators import Operator, operator_s
from costmodel.inference import layouts as serving
from costmodel.inference.job import ServingJob
from costmodel.inference.memory import kv_bytes
from costmodel.inference.roofline import weights_s
from costmodel.models.work import Sequences, Work
from costmodel.training import layouts as training
from costmodel.training.job import TrainingJob
from costmodel.training.passes import micro_batch_work


@dataclass(frozen=True)
class OperatorPoint:
    """All the operators of one name in one pass, on one GPU."""

    name: str
    phase: str
    intensity: float
    flops_per_s: float
    time_share: float
    """Of the time of all the pass's operators, those without FLOPs included."""


@dataclass(frozen=True)
class DecodeTerms:
    """The bytes in the formulas for decoding, on one GPU."""

    weights_read: float
    all_weights: float
    cache_read: float
    """Of one request, at its mean context."""
    cache_held: float
    """Of one request, at its longest."""


def decode_terms(job: ServingJob, layout: serving.ServingLayoutFields, batch: float) -> DecodeTerms:
    """What is read counts every pipeline stage, since a token passes through them all."""
    chosen = serving.Layouts.one(tp=layout["tp"], pp=layout["pp"], ep=layout["ep"])
    tokens, split = job.mean_context_tokens, chosen.split
    return DecodeTerms(
        weights_read=scalar(weights_s(job, chosen, batch)) * job.device.memory_bytes_per_s,
        all_weights=scalar(weights_s(job, chosen, math.inf)) * job.device.memory_bytes_per_s,
        cache_read=scalar(job.model.over_blocks(lambda layer: layer.decode_cache_bytes(tokens, split, job.precisions))),
        cache_held=scalar(kv_bytes(job, chosen, job.longest_tokens)),
    )


def training_points(job: TrainingJob, layout: training.TrainingLayoutFields, ranks: int) -> list[OperatorPoint]:
    """The forward pass of one micro-batch, with this many data-parallel ranks."""
    sizes = {name: value for name, value in layout.items() if isinstance(value, int)}
    return _points(job, "forward", micro_batch_work(job, training.Layouts.one(**sizes, dp=ranks)))


def serving_points(job: ServingJob, layout: serving.ServingLayoutFields, decode_batch: float) -> list[OperatorPoint]:
    """One prompt read alone, and one decode step."""
    split = serving.Layouts.one(tp=layout["tp"], pp=layout["pp"], ep=layout["ep"]).split
    phases = {
        "prefill": Sequences(1.0, job.prompt_tokens, job.spec.input_tokens - job.prompt_tokens),
        "decode": Sequences(max(decode_batch, 1), 1.0, job.mean_context_tokens - 1),
    }
    flash, spread = job.engine.flash_attention, job.constants["routing_spread"]
    return [
        point
        for phase, batch in phases.items()
        for point in _points(job, phase, Work((batch,), split, job.precisions, flash, batch.count, spread))
    ]


def _points(job: TrainingJob | ServingJob, phase: str, work: Work) -> list[OperatorPoint]:
    model = job.model
    by_name: dict[str, list[tuple[int, Operator]]] = defaultdict(list)
    for layer, count in (*model.block_layers.items(), *((end, 1) for end in (*model.inlet, *model.outlet))):
        for op in layer.operators(work):
            by_name[op.name].append((count, op))
    totals = {name: _totals(ops, job.device) for name, ops in by_name.items()}
    pass_s = sum(time_s for _, _, time_s in totals.values())
    return [
        OperatorPoint(name, phase, flops / moved_bytes, flops / time_s, time_s / pass_s)
        for name, (flops, moved_bytes, time_s) in totals.items()
        if flops
    ]


def _totals(ops: Iterable[tuple[int, Operator]], device: Device) -> tuple[float, float, float]:
    flops = moved_bytes = time_s = 0.0
    for count, op in ops:
        flops += count * scalar(op.flops)
        moved_bytes += count * scalar(op.bytes)
        time_s += count * scalar(operator_s(op, device))
    return flops, moved_bytes, time_s
