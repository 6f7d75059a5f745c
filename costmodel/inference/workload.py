"""What a serving step is priced from, and a service that runs such steps. Neither knows the spec that it came from."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from costmodel.core.constants import Constants
from costmodel.core.formats import Precisions
from costmodel.core.units import Array
from costmodel.hardware.device import Device
from costmodel.hardware.network import Fabric, Nodes
from costmodel.inference import lengths
from costmodel.inference.engine import MEMORY_SHARE, STEP_TOKENS, Engine
from costmodel.inference.spec import EngineLimits, Headroom, Load, ServingLayout, ServingStack, Slo, Traffic
from costmodel.inference.speculation import Speculation
from costmodel.models.model import Model
from costmodel.models.work import Sequences

Role = Literal["both", "prefill", "decode"]
"""The phases that a pool of GPUs runs."""


@dataclass(frozen=True)
class Workload:
    """Requests on one engine, before they are given a layout or a load. Their lengths are means."""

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
    role: Role = "both"

    def in_pool(self, role: Role) -> "Workload":
        return replace(self, role=role)

    @cached_property
    def drafter(self) -> "Workload | None":
        """The same requests, as the drafter sees them."""
        if self.speculation is None:
            return None
        return replace(self, model=self.speculation.drafter, precisions=self.speculation.precisions, speculation=None)

    @cached_property
    def engine(self) -> Engine:
        return Engine.of(self.stack, self.constants, self.nodes.sheet)

    @cached_property
    def device(self) -> Device:
        blockwise = self.engine.recent and self.model.experts is not None and self.precisions.activations == "fp8"
        return Device(self.nodes.sheet, self.engine.own_constants, self.engine.kernels(blockwise=blockwise))

    @cached_property
    def fabric(self) -> Fabric:
        return self.nodes.fabric(self.engine.own_constants)

    @property
    def memory_share(self) -> float:
        return self.limits.memory_share or MEMORY_SHARE

    @property
    def step_tokens(self) -> int:
        """The most prompt tokens that one step of one replica takes on."""
        return self.limits.max_batch_tokens or STEP_TOKENS

    @property
    def max_sequences(self) -> int:
        """In one replica."""
        return self.limits.max_requests or self.engine.max_sequences

    @property
    def cached_tokens(self) -> float:
        """The tokens of a prompt that the prefix cache already holds. A shared prefix is among the hits."""
        return min(
            max(self.input_tokens * self.prefix_cache_hit_rate, self.shared_prefix_tokens), self.input_tokens - 1
        )

    @property
    def prompt_tokens(self) -> float:
        """The tokens of a prompt that must be read."""
        return self.input_tokens - self.cached_tokens

    @property
    def prompt_tokens_stdev(self) -> float:
        """A shared prefix has one length, so all the spread lies in the rest. Other hits are a share of each prompt."""
        return self.input_tokens_stdev * self.prompt_tokens / max(self.input_tokens - self.shared_prefix_tokens, 1)

    @property
    def answer_tokens(self) -> float:
        """The length of a running request's answer. Long answers stay longer, so it is above the mean."""
        return 1.0 if self.role == "prefill" else lengths.length_biased(self.output_tokens, self.output_tokens_stdev)

    @property
    def held_tokens(self) -> float:
        """What the KV pool keeps for a running request: its prompt and all of its answer."""
        return self.input_tokens + self.answer_tokens

    @property
    def mean_context_tokens(self) -> float:
        """A request's length, averaged over all decode steps."""
        return self.input_tokens + self.answer_tokens / 2

    @property
    def longest_tokens(self) -> float:
        """The request that a replica must have room for. The model's own context cuts off a spread's tail."""
        if self.limits.max_context:
            return float(self.limits.max_context)
        mean = float(self.input_tokens + self.output_tokens)
        tail = lengths.longest(mean, math.hypot(self.input_tokens_stdev, self.output_tokens_stdev))
        return max(mean, min(tail, self.model.max_positions or tail))

    @property
    def draft_tokens(self) -> int:
        return self.speculation.draft_tokens if self.speculation else 0

    @property
    def decode_steps(self) -> float:
        """The steps that an answer takes in this pool, after its first token."""
        tokens = 0 if self.role == "prefill" else self.output_tokens - 1
        return max(tokens / (self.speculation.accepted_per_step if self.speculation else 1), min(tokens, 1))

    @property
    def tokens_per_step(self) -> float:
        """What one decode step adds to an answer."""
        return (self.output_tokens - 1) / self.decode_steps if self.decode_steps else 1.0

    def decodes(self, count: Array, context_tokens: Array | None = None) -> Sequences:
        """This many requests, each at this length or else halfway through its answer."""
        context_tokens = self.mean_context_tokens if context_tokens is None else context_tokens
        return Sequences.decode(count, context_tokens - 1, self.draft_tokens)

    def prompts(self, tokens: Array) -> Sequences:
        """This many prompt tokens in one step: several whole prompts, or the average chunk of a long one."""
        chunk = np.minimum(tokens, self.prompt_tokens)
        cached = self.cached_tokens + (lengths.length_biased(self.prompt_tokens, self.prompt_tokens_stdev) - chunk) / 2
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
    deadline_s: float | None = None
    """For an offline job."""

    @property
    def peak_requests_per_s(self) -> float:
        """In the busiest part of the day."""
        profile = self.traffic.daily_profile if self.traffic else [1.0]
        return float((self.load.requests_per_s or 0) * max(profile) / np.mean(profile))
