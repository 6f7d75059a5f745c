"""A model's operators as points on its device's roofline."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from costmodel.core.units import scalar
from costmodel.hardware.device import Device
from costmodel.hardware.operators import Operator, operator_s
from costmodel.models.model import Model
from costmodel.models.work import Phase, Work


@dataclass(frozen=True)
class OperatorPoint:
    """All the operators of one name in one pass, on one GPU."""

    name: str
    phase: Phase
    intensity: float
    flops_per_s: float
    time_share: float
    """Of the time of all the pass's operators, those without FLOPs included."""


def operator_points(model: Model, device: Device, work: Work) -> list[OperatorPoint]:
    """For a forward pass that is all in one phase."""
    (phase,) = {sequences.phase for sequences in work.batch}
    by_name: dict[str, list[tuple[int, Operator]]] = defaultdict(list)
    for layer, count in model.layers:
        for op in layer.operators(work):
            by_name[op.name].append((count, op))
    totals = {name: _totals(ops, device) for name, ops in by_name.items()}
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
