"""One step of the engine. Prefill, decode and a mixture of the two are the same pass over different sequences."""

from dataclasses import dataclass, replace

import numpy as np

from costmodel.core.units import MICRO, Array
from costmodel.hardware.network import exposed_s
from costmodel.hardware.operators import Attention, Elementwise, Matmul, Operator, Scan, operator_s
from costmodel.inference.layouts import Layouts
from costmodel.inference.lengths import largest_deviate, log_normal
from costmodel.inference.memory import drafter_split
from costmodel.inference.runnable import overlaps_half_batches
from costmodel.inference.traffic import all_reduce_s, exchange_s, pipeline_s
from costmodel.inference.workload import Workload
from costmodel.models.experts import Experts
from costmodel.models.model import relative_launch_cost
from costmodel.models.work import Phase, Sequences, Work

ROUTING_SKEW = 0.15
"""The busiest GPU's extra tokens beyond chance. LMSYS (5 May 2025) found real routing 15% slower than balanced."""
_ON_THE_GPU = ("matmuls", "attention", "elementwise", "traffic")


@dataclass(frozen=True)
class Step:
    """From the first pipeline stage to the last. Bytes are those of one GPU in each stage, summed."""

    parts_s: dict[str, Array]
    weight_and_kv_bytes: Array
    exchange_s: Array = 0.0
    """The part of the traffic that takes tokens to their experts and back."""
    overlapped: Array = False
    """Whether it runs as two half-batches."""

    @property
    def time_s(self) -> Array:
        return sum(self.parts_s.values())


def _part(op: Operator) -> str:
    """A scan stands where attention would, and like it moves each sequence's own cache."""
    if isinstance(op, Attention | Scan):
        return "attention"
    return "elementwise" if isinstance(op, Elementwise) else "matmuls"


def _most_prompt_tokens(workload: Workload, replicas: Array, tokens: Array) -> Array:
    """Those of the busiest replica. Where lengths vary, it has the largest of several log-normal sums."""
    each = np.maximum(tokens / replicas, np.minimum(tokens, workload.prompt_tokens))
    if not workload.input_tokens_stdev:
        return each
    stdev = workload.prompt_tokens_stdev * np.sqrt(each / workload.prompt_tokens)
    largest = log_normal(each, stdev, largest_deviate(tokens / each))
    return np.asarray(np.maximum(np.minimum(largest, workload.step_tokens), each))


def instance_step(
    workload: Workload,
    layouts: Layouts,
    *,
    decodes: Array | None = None,
    prompts: Array | None = None,
    context_tokens: Array | None = None,
) -> Step:
    """A step of one instance, with this many requests and prompt tokens over all its replicas.

    It lasts as long as the busiest replica's. A prompt is read by one replica while the others wait, so until there is
    one for each, only the experts share its work.
    """
    replicas, verified = layouts.attention_replicas, 1 + workload.draft_tokens
    if not np.any(replicas > 1):
        return engine_step(workload, layouts, decodes=decodes, prompts=prompts, context_tokens=context_tokens)
    busiest: dict[str, Array] = {}
    tokens: Array = 0.0
    if decodes is not None:
        busiest["decodes"], tokens = np.maximum(decodes / replicas, np.minimum(decodes, 1)), decodes * verified
    if prompts is not None:
        busiest["prompts"] = _most_prompt_tokens(workload, replicas, prompts)
        tokens = tokens + prompts
    routed_ratio = tokens / replicas / (busiest.get("decodes", 0) * verified + busiest.get("prompts", 0))
    return engine_step(workload, layouts, **busiest, context_tokens=context_tokens, routed_ratio=routed_ratio)


def engine_step(
    workload: Workload,
    layouts: Layouts,
    *,
    decodes: Array | None = None,
    prompts: Array | None = None,
    context_tokens: Array | None = None,
    routed_ratio: Array = 1.0,
) -> Step:
    """A step in which each replica decodes `decodes` typical requests, and reads `prompts` tokens of new ones."""
    batch = [] if decodes is None else [workload.decodes(decodes, context_tokens)]
    if prompts is None:
        return step_over(workload, layouts, *batch, routed_ratio=routed_ratio)
    step = step_over(workload, layouts, workload.prompts(prompts), *batch, routed_ratio=routed_ratio)
    gpu_s = step.time_s - step.parts_s["host"]
    waiting_s = np.maximum(least_prompt_step_s(workload) - gpu_s, 0)
    return replace(step, parts_s=step.parts_s | {"host": step.parts_s["host"] + waiting_s})


def least_prompt_step_s(workload: Workload) -> Array:
    """A step with prompts replays no CUDA graph, so it lasts at least as long as the host takes to launch it."""
    blocks = sum(count * relative_launch_cost(block) for block, count in workload.model.distinct_blocks.items())
    return workload.engine.launch_s(round(blocks), experts=workload.model.experts is not None)


def step_work(workload: Workload, layouts: Layouts, *batch: Sequences, routed_ratio: Array = 1.0) -> Work:
    scores, spread = workload.device.kernels.scores, workload.constants["routing_spread"]
    return Work(batch, layouts.split, workload.precisions, scores, spread, routed_ratio)


def step_over(workload: Workload, layouts: Layouts, *batch: Sequences, routed_ratio: Array = 1.0) -> Step:
    """Prices one replica's step over these sequences, with any drafting, under every one of the layouts at once."""
    work = step_work(workload, layouts, *batch, routed_ratio=routed_ratio)
    step = _with_overlap(workload, layouts, work)
    parts_s = step.parts_s | {"traffic": step.parts_s["traffic"] + pipeline_s(workload, layouts, work)}
    if workload.drafter:
        parts_s["drafting"] = _drafting_s(workload, workload.drafter, layouts, work)
    parts_s["host"] = workload.engine.host_s(sum(group.count for group in batch))
    return replace(step, parts_s=parts_s)


def _as_run(workload: Workload, op: Operator) -> Operator:
    """Experts get unequal rows. Recent kernels attend to an fp8 cache in fp8, and early ones decoded on CUDA cores."""
    if isinstance(op, Matmul) and op.name.startswith("expert"):
        return replace(op, ragged=True)
    if not isinstance(op, Attention):
        return op
    if workload.engine.recent:
        return replace(op, precision="fp8") if workload.precisions.kv == "fp8" else op
    return replace(op, redundancy=op.redundancy / workload.constants["decode_attention_early"]) if op.decoding else op


def _on_the_busiest_gpu(workload: Workload, layer: Experts, work: Work) -> Work:
    """Under expert parallelism a layer waits for the GPU with most tokens: by chance, and as some experts are popular.

    Its lead by chance is the expected largest of `ep` normal deviates.
    """
    ep = work.split.ep
    if not np.any(ep > 1):
        return work
    lead = largest_deviate(ep) * np.sqrt((1 - 1 / ep) / layer.rows(work)) + ROUTING_SKEW * (ep > 1)
    return replace(work, routed_ratio=work.routed_ratio * np.minimum(1 + lead, ep))


def _forward_pass(workload: Workload, work: Work) -> Step:
    parts_s: dict[str, Array] = dict.fromkeys(_ON_THE_GPU, 0.0)
    moved_bytes: Array = 0.0
    exchanges_s: Array = 0.0
    for layer, count in workload.model.layers:
        for op in layer.operators(_on_the_busiest_gpu(workload, layer, work) if isinstance(layer, Experts) else work):
            parts_s[_part(op)] = parts_s[_part(op)] + count * operator_s(_as_run(workload, op), workload.device)
            moved_bytes = moved_bytes + count * op.bytes * (not isinstance(op, Elementwise))
        if isinstance(layer, Experts):
            parts_s["elementwise"] = parts_s["elementwise"] + count * workload.engine.routing_s
            exchanges_s = exchanges_s + count * exchange_s(workload, layer, work)
    sums = sum(count * layer.all_reduces for layer, count in workload.model.layers)
    parts_s["traffic"] = sums * all_reduce_s(workload, work) + exchanges_s
    return Step(parts_s, moved_bytes, exchanges_s)


def _with_overlap(workload: Workload, layouts: Layouts, work: Work) -> Step:
    """Where experts span the network, the quicker of one batch and of two halves that hide each other's exchanges.

    Each half reads all the weights again, so small batches lose by it.
    """
    whole = _forward_pass(workload, work)
    possible = (layouts.ep > np.maximum(layouts.tp, workload.fabric.domain_gpus)) & overlaps_half_batches(workload)
    if not np.any(possible):
        return whole
    half = _forward_pass(
        workload, replace(work, batch=tuple(replace(each, count=each.count / 2) for each in work.batch))
    )
    left_s = exposed_s(half.exchange_s, half.time_s - half.exchange_s, workload.constants["half_batch_overlap"])
    halves_s = half.parts_s | {"traffic": half.parts_s["traffic"] - half.exchange_s + left_s}
    overlapped = possible & (work.tokens >= 2) & (2 * sum(halves_s.values()) < whole.time_s)
    return Step(
        {name: np.where(overlapped, 2 * halves_s[name], whole.parts_s[name]) for name in _ON_THE_GPU},
        np.where(overlapped, 2 * half.weight_and_kv_bytes, whole.weight_and_kv_bytes),
        np.where(overlapped, 2 * left_s, whole.exchange_s),
        overlapped,
    )


def _drafting_s(workload: Workload, drafter: Workload, layouts: Layouts, work: Work) -> Array:
    """The drafter reads all that the model has read, and then makes each further draft in a pass of its own."""
    work = replace(work, split=drafter_split(workload, layouts), precisions=drafter.precisions)
    one_each = tuple(replace(each, new_tokens=1.0) for each in work.batch if each.phase is Phase.DECODE)
    prompts = tuple(each for each in work.batch if each.phase is Phase.PREFILL)
    first_s = _forward_pass(drafter, replace(work, batch=one_each + prompts)).time_s
    if not one_each:
        return first_s
    later_s = _forward_pass(drafter, replace(work, batch=one_each, routed_ratio=1.0)).time_s if prompts else first_s
    between_s = workload.constants["draft_host_us"] * MICRO
    return first_s + between_s + (workload.draft_tokens - 1) * (later_s + between_s)
