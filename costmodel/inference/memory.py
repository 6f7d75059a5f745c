"""What a serving GPU holds: weights, the engine's own needs, and a pool for the KV cache."""

from dataclasses import dataclass

import numpy as np

from costmodel.core.formats import BYTES_PER_VALUE
from costmodel.core.units import Array
from costmodel.inference.engine import MEMORY_SHARE, RUNTIME_BYTES
from costmodel.inference.layouts import Layouts
from costmodel.inference.weights import stage_fraction, weight_bytes
from costmodel.inference.workload import Workload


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


def kv_bytes_per_token(workload: Workload, layouts: Layouts) -> Array:
    return (
        workload.model.kv_values_per_token(layouts.split)
        * BYTES_PER_VALUE[workload.precisions.kv]
        * stage_fraction(workload.model, layouts.pp)
    )


def kv_bytes(workload: Workload, layouts: Layouts, tokens: Array) -> Array:
    """All that one request keeps in the pool: its keys and values, any index keys, and any recurrent state."""
    split = layouts.split
    whole_bytes = workload.model.sum_over_blocks(lambda layer: layer.cache_bytes(tokens, split, workload.precisions))
    return whole_bytes * stage_fraction(workload.model, layouts.pp)


def serving_memory(workload: Workload, layouts: Layouts) -> Memory:
    return Memory(
        weight_bytes=weight_bytes(workload.model, workload.precisions, layouts.split, layouts.pp),
        runtime_bytes=RUNTIME_BYTES,
        request_bytes=kv_bytes(workload, layouts, workload.longest_tokens),
        capacity_bytes=workload.device.memory_bytes,
    )
