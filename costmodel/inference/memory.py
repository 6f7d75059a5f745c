"""What a serving GPU holds: weights, the engine's own needs, and a pool for the KV cache."""

from dataclasses import dataclass

import numpy as np

from costmodel.core.formats import BYTES_PER_VALUE
from costmodel.core.units import Array
from costmodel.inference.engine import MEMORY_SHARE, RUNTIME_BYTES
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import Layouts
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
    def requests(self) -> Array:
        """How many the pool holds. One where nothing fits, so that the other figures still exist."""
        return np.floor(self.pool_bytes / self.request_bytes)


def stage_share(job: ServingJob, layouts: Layouts) -> Array:
    """The fullest pipeline stage's share of the blocks."""
    return np.ceil(len(job.model.blocks) / layouts.pp) / len(job.model.blocks)


def kv_bytes_per_token(job: ServingJob, layouts: Layouts) -> Array:
    return job.model.kv_values_per_token(layouts.split) * BYTES_PER_VALUE[job.precisions.kv] * stage_share(job, layouts)


def kv_bytes(job: ServingJob, layouts: Layouts, tokens: Array) -> Array:
    """All that one request keeps in the pool: its keys and values, any index keys, and any recurrent state."""
    split = layouts.split
    whole_bytes = job.model.over_blocks(lambda layer: layer.cache_bytes(tokens, split, job.precisions))
    return whole_bytes * stage_share(job, layouts)


def serving_memory(job: ServingJob, layouts: Layouts) -> Memory:
    model, split, plain_bytes = job.model, layouts.split, BYTES_PER_VALUE[job.precisions.plain]

    def stored_bytes(layer: Layer) -> Array:
        total = layer.params(split) * plain_bytes
        for linear in layer.linears(split):
            size = BYTES_PER_VALUE[linear.formats(job.precisions).weights]
            total = total + linear.weights * (size + (size < 1) * SCALE_BYTES_PER_4_BIT_WEIGHT - plain_bytes)
        return total

    inlet_bytes, outlet_bytes = (sum(map(stored_bytes, layers)) for layers in (model.inlet, model.outlet))
    ends_bytes = np.where(
        (layouts.pp > 1) | model.tied, np.maximum(inlet_bytes, outlet_bytes), inlet_bytes + outlet_bytes
    )
    return Memory(
        weight_bytes=model.over_blocks(stored_bytes) * stage_share(job, layouts) + ends_bytes,
        runtime_bytes=RUNTIME_BYTES,
        request_bytes=kv_bytes(job, layouts, job.longest_tokens),
        capacity_bytes=job.device.memory_bytes,
    )
