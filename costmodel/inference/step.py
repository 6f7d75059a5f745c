"""One step of the engine. Prefill, decode and a mixture of the two are the same pass over different sequences."""

from dataclasses import dataclass, replace

import numpy as np

from costmodel.core.units import MICRO, Array
from costmodel.hardware.network import Group, collective_s
from costmodel.hardware.operators import Attention, Elementwise, Operator, Scan, operator_s
from costmodel.inference.layouts import Layouts
from costmodel.inference.workload import Workload
from costmodel.models.experts import Experts
from costmodel.models.layers import Layer
from costmodel.models.model import relative_launch_cost
from costmodel.models.work import Sequences, Work


@dataclass(frozen=True)
class Step:
    """From the first pipeline stage to the last. Bytes are those of one GPU in each stage, summed."""

    parts_s: dict[str, Array]
    weight_and_kv_bytes: Array

    @property
    def time_s(self) -> Array:
        return sum(self.parts_s.values())


def _part(op: Operator) -> str:
    """A scan stands where attention would, and like it moves each sequence's own cache."""
    if isinstance(op, Attention | Scan):
        return "attention"
    return "elementwise" if isinstance(op, Elementwise) else "matmuls"


def engine_step(
    workload: Workload, layouts: Layouts, *, decodes: Array | None = None, prompts: Array | None = None
) -> Step:
    """A step that adds a token to `decodes` typical requests, and reads `prompts` tokens of new ones."""
    batch = [] if decodes is None else [workload.decodes(decodes)]
    if prompts is None:
        return step_over(workload, layouts, *batch)
    step = step_over(workload, layouts, workload.prompts(prompts), *batch)
    gpu_s = step.time_s - step.parts_s["host"]
    waiting_s = np.maximum(least_prompt_step_s(workload) - gpu_s, 0)
    return replace(step, parts_s=step.parts_s | {"host": step.parts_s["host"] + waiting_s})


def least_prompt_step_s(workload: Workload) -> Array:
    """A step with prompts replays no CUDA graph, so it lasts at least as long as the host takes to launch it."""
    blocks = sum(count * relative_launch_cost(block) for block, count in workload.model.distinct_blocks.items())
    return workload.engine.launch_s(round(blocks), experts=workload.model.experts is not None)


def step_work(workload: Workload, layouts: Layouts, *batch: Sequences) -> Work:
    scores, spread = workload.device.kernels.scores, workload.constants["routing_spread"]
    return Work(batch, layouts.split, workload.precisions, scores, spread)


def step_over(workload: Workload, layouts: Layouts, *batch: Sequences) -> Step:
    """Prices one forward pass over these sequences, under every one of the layouts at once."""
    model, constants, sequences = workload.model, workload.constants, sum(group.count for group in batch)
    work = step_work(workload, layouts, *batch)
    parts_s: dict[str, Array] = dict.fromkeys(("matmuls", "attention", "elementwise", "traffic"), 0.0)
    moved_bytes: Array = 0.0
    for layer, count in model.layers:
        for op in layer.operators(work):
            parts_s[_part(op)] = parts_s[_part(op)] + count * operator_s(op, workload.device)
            moved_bytes = moved_bytes + count * op.bytes * (not isinstance(op, Elementwise))
        parts_s["traffic"] = parts_s["traffic"] + count * _layer_traffic_s(workload, layer, work)
        if isinstance(layer, Experts):
            parts_s["elementwise"] = parts_s["elementwise"] + count * constants["routing_us_per_layer"] * MICRO
    neighbours = Group(
        np.minimum(layouts.pp, 2), np.where(layouts.instance_gpus > workload.fabric.domain_gpus, np.inf, 1)
    )
    hop_s = collective_s("send_recv", _residual_bytes(workload, work) / layouts.tp, neighbours, workload.fabric)
    parts_s["traffic"] = parts_s["traffic"] + (layouts.pp - 1) * hop_s
    parts_s["host"] = workload.engine.host_s(sequences)
    return Step(parts_s, moved_bytes)


def _residual_bytes(workload: Workload, work: Work) -> Array:
    return work.tokens * workload.model.hidden * work.value_bytes


def _layer_traffic_s(workload: Workload, layer: Layer, work: Work) -> Array:
    if not layer.all_reduces:
        return 0.0
    split, residual_bytes = work.split, _residual_bytes(workload, work)
    reduce_s = collective_s("all_reduce", residual_bytes, Group(split.tp), workload.fabric)
    if not isinstance(layer, Experts):
        return reduce_s
    # Within one replica every GPU already has every token. Experts shared between replicas need them sent, and back.
    routed_bytes = residual_bytes * layer.dispatch_width_ratio * layer.rows_per_token(split)
    exchange_s = 2 * collective_s("all_to_all", routed_bytes, Group(split.ep), workload.fabric)
    return reduce_s + (split.ep > split.tp) * exchange_s
