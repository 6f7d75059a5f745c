"""What a serving GPU holds within the engine's share of its memory: weights, the runtime, and a KV pool."""

from dataclasses import dataclass, replace

import numpy as np

from costmodel.core.formats import BYTES_PER_VALUE
from costmodel.core.units import GIB, Array, scalar
from costmodel.inference.layouts import Layouts
from costmodel.inference.weights import stage_fraction, weight_bytes
from costmodel.inference.workload import Workload
from costmodel.models.layers import Embedding, Head
from costmodel.models.work import Split

MEMORY_CONSTANTS = ("context_gib", "nccl_gib", "sampler_bytes_per_logit")
"""Only the engines' own logs show these, so a fit keeps measured speeds from moving them."""
CONTEXT_POINTS = 64
CONTEXT_SHARE = 0.8
"""A context limit that is chosen takes at most this much of the KV pool, so that the engine starts if we are off."""


@dataclass(frozen=True)
class Memory:
    """On the fullest GPU of a replica."""

    weight_bytes: Array
    runtime_bytes: Array
    """What the driver reserves, the CUDA context, NCCL's buffers and the peak of a step's activations."""
    longest_bytes: Array
    """The cache of the longest request. An engine does not start without room for it."""
    request_bytes: Array
    """What one more running request takes, beside any shared prefix."""
    prefix_bytes: Array
    """The shared prefix, held once, and room to keep one other cached prefix while its request is not running."""
    capacity_bytes: float
    allowed_bytes: Array
    """The engine's share. CUDA graphs are captured outside it."""

    @property
    def least_bytes(self) -> Array:
        return self.weight_bytes + self.runtime_bytes + self.longest_bytes

    @property
    def fits(self) -> Array:
        return self.least_bytes <= self.allowed_bytes

    @property
    def pool_bytes(self) -> Array:
        """Where nothing fits it is what the longest request needs, so that the other figures exist."""
        return np.maximum(self.allowed_bytes - self.weight_bytes - self.runtime_bytes, self.longest_bytes)

    @property
    def has_room_to_cache(self) -> Array:
        return self.pool_bytes >= self.prefix_bytes + self.request_bytes

    @property
    def max_requests(self) -> Array:
        """How many running requests the pool holds, and at least one."""
        return np.maximum(np.floor((self.pool_bytes - self.prefix_bytes) / self.request_bytes), 1)


def drafter_split(workload: Workload, layouts: Layouts) -> Split:
    """An MTP layer's experts are spread as the model's are. Any other drafter is copied in each replica."""
    own = workload.speculation is not None and workload.speculation.method == "mtp"
    return layouts.split if own else Split(layouts.tp, 1.0, layouts.tp)


def kv_bytes_per_token(workload: Workload, layouts: Layouts) -> Array:
    values = workload.model.kv_values_per_token(layouts.split) * stage_fraction(workload.model, layouts.pp)
    drafted = kv_bytes_per_token(workload.drafter, replace(layouts, pp=layouts.pp**0)) if workload.drafter else 0
    return values * BYTES_PER_VALUE[workload.precisions.kv] + drafted


def kv_bytes(workload: Workload, layouts: Layouts, tokens: Array) -> Array:
    """All that one request keeps in the pool: its keys and values, any index keys, and any recurrent state."""
    split = layouts.split
    whole_bytes = workload.model.sum_over_blocks(lambda layer: layer.cache_bytes(tokens, split, workload.precisions))
    drafted = kv_bytes(workload.drafter, replace(layouts, pp=layouts.pp**0), tokens) if workload.drafter else 0
    return whole_bytes * stage_fraction(workload.model, layouts.pp) + drafted


def own_kv_bytes(workload: Workload, layouts: Layouts, tokens: Array) -> Array:
    """What a request of this length adds to the shared prefix. Its windows and recurrent state are its own."""
    shared = float(workload.shared_prefix_tokens)
    if not shared:
        return kv_bytes(workload, layouts, tokens)
    beyond_bytes = kv_bytes(workload, layouts, tokens) - kv_bytes(workload, layouts, shared)
    return np.maximum(beyond_bytes, kv_bytes(workload, layouts, np.maximum(tokens - shared, 1)))


def shared_prefix_bytes(workload: Workload, layouts: Layouts) -> Array:
    return kv_bytes(workload, layouts, float(workload.shared_prefix_tokens)) if workload.shared_prefix_tokens else 0.0


def idle_prefix_bytes(workload: Workload, layouts: Layouts) -> Array:
    """What must stay in the pool between requests for one of them to hit. A decode pool reads no prompts."""
    caches = workload.cached_tokens > workload.shared_prefix_tokens and workload.role != "decode"
    return own_kv_bytes(workload, layouts, workload.cached_tokens) if caches else 0.0


def _drafter_bytes(workload: Workload, layouts: Layouts) -> Array:
    """MTP shares the model's embedding and head, and EAGLE its embedding. A drafter sits on the last stage."""
    if workload.speculation is None:
        return 0.0
    drafter, method = workload.speculation.drafter, workload.speculation.method
    if method != "model":
        embedding = (Embedding(drafter.hidden, 0), *drafter.embedding[1:])
        head = Head(drafter.hidden, 0) if method == "mtp" else drafter.lm_head[-1]
        drafter = replace(drafter, embedding=embedding, lm_head=(head,), tied=False)
    return weight_bytes(drafter, workload.speculation.precisions, drafter_split(workload, layouts), 1.0)


def context_bytes(workload: Workload, layouts: Layouts) -> Array:
    """What is gone before the weights load."""
    return (workload.constants["context_gib"] + (layouts.instance_gpus > 1) * workload.constants["nccl_gib"]) * GIB


def _runtime_bytes(workload: Workload, layouts: Layouts) -> Array:
    """The engine finds its peak by running a full step, and then sampling for a full batch."""
    model, constants, split = workload.model, workload.constants, layouts.split
    saved = (layer.saved(split) for layer in model.block_layers)
    widest_values = np.max(np.broadcast_arrays(*(each.other + each.linear_inputs for each in saved)), axis=0)
    step_bytes = (
        workload.step_tokens * (widest_values + model.hidden) * BYTES_PER_VALUE[workload.precisions.unquantized]
    )
    logits = (workload.limits.max_requests or workload.engine.sampled_sequences) * model.vocab
    peak_bytes: Array = np.maximum(step_bytes, logits * constants["sampler_bytes_per_logit"])
    return context_bytes(workload, layouts) + peak_bytes


def serving_memory(workload: Workload, layouts: Layouts) -> Memory:
    capacity_bytes = workload.device.memory_bytes
    own_bytes = weight_bytes(workload.model, workload.precisions, layouts.split, layouts.pp)
    return Memory(
        weight_bytes=own_bytes + _drafter_bytes(workload, layouts),
        runtime_bytes=_runtime_bytes(workload, layouts),
        longest_bytes=kv_bytes(workload, layouts, workload.longest_tokens),
        request_bytes=own_kv_bytes(workload, layouts, workload.held_tokens),
        prefix_bytes=shared_prefix_bytes(workload, layouts) + idle_prefix_bytes(workload, layouts),
        capacity_bytes=capacity_bytes,
        allowed_bytes=workload.memory_share * capacity_bytes,
    )


def context_limit_tokens(workload: Workload, layout: Layouts) -> int:
    """The spec's own, or as much of the model's context as the pool safely holds, and at least the longest request."""
    longest = workload.longest_tokens
    if workload.limits.max_context:
        return workload.limits.max_context
    trials = np.geomspace(longest, max(workload.model.max_positions or 4 * longest, longest), CONTEXT_POINTS).round()
    room_bytes = CONTEXT_SHARE * scalar(serving_memory(workload, layout).pool_bytes)
    return int(trials[kv_bytes(workload, layout, trials) <= room_bytes].max(initial=longest))
