"""What a serving GPU holds: weights, the engine's own needs, and a pool for the KV cache."""

from dataclasses import dataclass

import numpy as np

from costmodel.core.formats import BYTES_PER_VALUE
from costmodel.core.units import Array
from costmodel.inference.engine import MEMORY_SHARE, RUNTIME_BYTES
from costmodel.inference.layouts import Layouts
from costmodel.inference.workload import Workload
from costmodel.models.layers import Layer

SCALE_BYTES_PER_4_BIT_WEIGHT = 1 / 32  # a one-byte scale for each 32 weights, or a four-byte one for each 128


@dataclass(frozen=True)
class Memory:
    """On the fullest GPU of a replica."""

    weight_bytes: Array
    runtime_bytes: Array
    request_bytes: Array
    """The cache of one request at its longest."""
    capacity_bytes: float

    @property
    def least_bytes(self) -> Array:
        return self.weight_bytes + self.runtime_bytes + self.request_bytes

    @property
    def fits(self) -> Array:
        """A replica that cannot hold one longest request does not fit."""
        return self.least_bytes <= self.capacity_bytes

    @property
    def pool_bytes(self) -> Array:
        return np.maximum(
            MEMORY_SHARE * self.capacity_bytes - self.weight_bytes - self.runtime_bytes, self.request_bytes
        )

    @property
    def max_requests(self) -> Array:
        """How many longest requests the pool holds. One where nothing fits, so that the other figures exist."""
        return np.floor(self.pool_bytes / self.request_bytes)


def stage_fraction(workload: Workload, layouts: Layouts) -> Array:
    """The fullest pipeline stage's share of the blocks."""
    return np.ceil(len(workload.model.blocks) / layouts.pp) / len(workload.model.blocks)


def kv_bytes_per_token(workload: Workload, layouts: Layouts) -> Array:
    return (
        workload.model.kv_values_per_token(layouts.split)
        * BYTES_PER_VALUE[workload.precisions.kv]
        * stage_fraction(workload, layouts)
    )


def kv_bytes(workload: Workload, layouts: Layouts, tokens: Array) -> Array:
    """All that one request keeps in the pool: its keys and values, any index keys, and any recurrent state."""
    split = layouts.split
    whole_bytes = workload.model.sum_over_blocks(lambda layer: layer.cache_bytes(tokens, split, workload.precisions))
    return whole_bytes * stage_fraction(workload, layouts)


def serving_memory(workload: Workload, layouts: Layouts) -> Memory:
    model, split, unquantized_bytes = workload.model, layouts.split, BYTES_PER_VALUE[workload.precisions.unquantized]

    def stored_bytes(layer: Layer) -> Array:
        total = layer.params(split) * unquantized_bytes
        for linear in layer.linears(split):
            size = BYTES_PER_VALUE[linear.formats(workload.precisions).weights]
            total = total + linear.weights * (size + (size < 1) * SCALE_BYTES_PER_4_BIT_WEIGHT - unquantized_bytes)
        return total

    embedding_bytes, lm_head_bytes = (sum(map(stored_bytes, layers)) for layers in (model.embedding, model.lm_head))
    ends_bytes = np.where(
        (layouts.pp > 1) | model.tied, np.maximum(embedding_bytes, lm_head_bytes), embedding_bytes + lm_head_bytes
    )
    return Memory(
        weight_bytes=model.sum_over_blocks(stored_bytes) * stage_fraction(workload, layouts) + ends_bytes,
        runtime_bytes=RUNTIME_BYTES,
        request_bytes=kv_bytes(workload, layouts, workload.longest_tokens),
        capacity_bytes=workload.device.memory_bytes,
    )
