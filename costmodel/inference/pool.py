"""A pool of like servers, with the limits that they were planned with and are started with."""

from dataclasses import dataclass

from costmodel.inference.layouts import Layouts
from costmodel.inference.workload import Role, Workload


@dataclass(frozen=True)
class Pool:
    role: Role
    workload: Workload
    layout: Layouts
    """One row, whose `gpus` are all that the pool uses."""
    max_requests: int
    """In one replica, over all the stages of its pipeline."""
    max_context_tokens: int
    overlap: bool = False
    """Whether steps run as two half-batches, one computing while the other's tokens travel to their experts."""
