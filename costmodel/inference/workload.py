"""What a serving step is priced from, and a service that runs such steps. Neither knows the spec that it came from."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from costmodel.core.constants import Constants
from costmodel.core.formats import Precisions
from costmodel.core.units import Array
from costmodel.hardware.device import Device
from costmodel.hardware.network import Fabric, Nodes
from costmodel.inference.engine import MAX_SEQUENCES, MEMORY_SHARE, STEP_TOKENS, Engine
from costmodel.inference.spec import EngineLimits, Headroom, Load, ServingLayout, ServingStack, Slo, Traffic
from costmodel.inference.speculation import Speculation
from costmodel.models.model import Model
from costmodel.models.work import Sequences


@dataclass(frozen=True)
class Workload:
    """Requests of one size on one engine, before they are given a layout or a load."""

    model: Model
    nodes: Nodes
    constants: Constants
    stack: ServingStack
    precisions: Precisions
    input_tokens: int
    output_tokens: int
    prefix_cache_hit_rate: float = 0.0
    shared_prefix_tokens: int = 0
    input_tokens_stdev: float = 0.0
    output_tokens_stdev: float = 0.0
    limits: EngineLimits = field(default_factory=EngineLimits)
    speculation: Speculation | None = None

    @property
    def memory_share(self) -> float:
        return self.limits.memory_share or MEMORY_SHARE

    @property
    def step_tokens(self) -> int:
        """The most prompt tokens that one step of one replica takes on."""
        return self.limits.max_batch_tokens or STEP_TOKENS

    @property
    def max_sequences(self) -> int:
        return self.limits.max_requests or MAX_SEQUENCES

    @cached_property
    def engine(self) -> Engine:
        return Engine.of(self.stack, self.constants)

    @cached_property
    def device(self) -> Device:
        return Device(self.nodes.sheet, self.engine.own_constants, self.engine.kernels)

    @cached_property
    def fabric(self) -> Fabric:
        return self.nodes.fabric(self.engine.own_constants)

    @property
    def prompt_tokens(self) -> float:
        """The tokens of a prompt that the prefix cache does not already hold."""
        return max(self.input_tokens * (1 - self.prefix_cache_hit_rate), 1.0)

    @property
    def longest_tokens(self) -> float:
        return float(self.input_tokens + self.output_tokens)

    @property
    def mean_context_tokens(self) -> float:
        """A request's length, averaged over its decode steps."""
        return self.input_tokens + self.output_tokens / 2

    def decodes(self, count: Array) -> Sequences:
        """This many requests, each halfway through its answer."""
        return Sequences.decode(count, self.mean_context_tokens - 1)

    def prompts(self, tokens: Array) -> Sequences:
        """This many prompt tokens in one step: several whole prompts, or the average chunk of a long one."""
        chunk = np.minimum(tokens, self.prompt_tokens)
        cached = self.input_tokens - (self.prompt_tokens + chunk) / 2
        if self.prompt_tokens == 1 < self.input_tokens:  # The cache holds all but the last token.
            return Sequences.decode(tokens / chunk, cached)
        return Sequences.prefill(tokens / chunk, chunk, cached)


@dataclass(frozen=True)
class Service:
    """What the search finds a layout for: a workload under a load, with any latency targets."""

    workload: Workload
    load: Load
    slo: Slo | None = None
    gpus: int | None = None
    pinned: ServingLayout = field(default_factory=ServingLayout)
    """The layout fields that the search may not change."""
    headroom: Headroom = field(default_factory=Headroom)
    traffic: Traffic | None = None

    @property
    def peak_requests_per_s(self) -> float:
        """In the busiest part of the day."""
        profile = self.traffic.daily_profile if self.traffic else [1.0]
        return float((self.load.requests_per_s or 0) * max(profile) / np.mean(profile))
