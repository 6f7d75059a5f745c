"""An event simulation of continuous batching with chunked prefill, on the step costs that the estimates use."""

from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property
from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from costmodel.core.checkpoints import checkpoint
from costmodel.core.table import Column
from costmodel.core.units import Array, scalar
from costmodel.inference.layouts import Layouts
from costmodel.inference.loads import max_requests, outside_s
from costmodel.inference.memory import kv_bytes, own_kv_bytes, serving_memory
from costmodel.inference.step_costs import StepCosts
from costmodel.inference.traffic import kv_transfer_s
from costmodel.inference.workload import Workload

MAX_STEPS_AT_ONCE = 64  # decode steps priced together, at their middle context
PROMPT_WEIGHT = 4
"""vLLM gives a request to the data-parallel replica with the fewest, counting one that waits as four that run."""
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class Requests:
    """In order of arrival."""

    arrival_s: Column
    input_tokens: Column
    output_tokens: Column

    def __len__(self) -> int:
        return len(self.arrival_s)

    def __getitem__(self, rows: slice | NDArray[np.bool_] | NDArray[np.intp]) -> "Requests":
        return Requests(*(column[rows] for column in vars(self).values()))

    @property
    def tokens(self) -> Column:
        return self.input_tokens + self.output_tokens

    @property
    def longest_tokens(self) -> int:
        return int(self.tokens.max())

    @property
    def duration_s(self) -> float:
        return float(np.ptp(self.arrival_s))

    @property
    def per_s(self) -> float:
        return len(self) / max(self.duration_s, 1)


class Times(NamedTuple):
    """When each request's first and last tokens reach its user."""

    first_s: Column
    last_s: Column

    def latencies_s(self, requests: Requests) -> tuple[Column, Column]:
        """TTFT and TPOT. The TPOT of a one-token answer is 0."""
        gaps = np.maximum(requests.output_tokens - 1, 1)
        return self.first_s - requests.arrival_s, (self.last_s - self.first_s) / gaps


class _Needs(NamedTuple):
    """What each request asks of an engine."""

    inputs: np.ndarray
    cached: np.ndarray
    decode_steps: np.ndarray
    cache_bytes: np.ndarray


class Simulator:
    """One pool. Requests go to its engines in turn. Each admits them in order, reserving all the cache they will need.

    The workload's lengths are the means of the requests'.
    """

    def __init__(self, workload: Workload, layout: Layouts, requests: Requests) -> None:
        if not scalar(serving_memory(workload, layout).has_room_to_cache):
            workload = replace(workload, prefix_cache_hit_rate=0.0)
        self.workload, self.layout, self.requests = workload, layout, requests
        memory, self.stages = serving_memory(workload, layout), int(layout.pp[0])
        self.replicas = int(layout.attention_replicas[0])
        self.pool_bytes = scalar(memory.pool_bytes - memory.prefix_bytes) / self.stages
        self.max_requests = int(scalar(max_requests(workload, layout)))
        self.max_batch = max(self.max_requests // self.stages, 1)
        self.costs = StepCosts(workload, layout, self.max_batch, requests.longest_tokens)
        self.tokens_per_step = workload.speculation.accepted_per_step if workload.speculation else 1.0
        self.steps_ahead = scalar(workload.engine.steps_ahead)
        self._needs = self._what_each_needs()

    def _what_each_needs(self) -> _Needs:
        workload, layout, inputs = self.workload, self.layout, self.requests.input_tokens
        answers = np.ones(len(inputs)) if workload.role == "prefill" else self.requests.output_tokens
        shares = inputs >= workload.shared_prefix_tokens
        hits = np.maximum(np.floor(inputs * workload.prefix_cache_hit_rate), shares * workload.shared_prefix_tokens)
        # Rounded up or down by an evenly spread sequence, so that a step gives the accepted tokens on average.
        steps = np.floor((answers - 1) / self.tokens_per_step + np.arange(len(inputs)) * _GOLDEN_RATIO % 1)
        held = inputs + answers
        return _Needs(
            inputs.astype(int),
            np.minimum(hits, inputs - 1).astype(int),
            np.maximum(steps, answers > 1).astype(int),
            np.where(shares, own_kv_bytes(workload, layout, held), kv_bytes(workload, layout, held)),
        )

    def run(self, instances: int, read: Times | None = None) -> Times:
        """A decode pool takes the requests as a prefill pool has `read` them."""
        checkpoint()
        arrival_s = read.first_s if read else self.requests.arrival_s
        first_s, last_s = arrival_s.copy(), arrival_s.copy()
        order = np.argsort(arrival_s, kind="stable")
        if self.workload.role == "decode":
            order = order[self._needs.decode_steps[order] > 0]
        engines = instances * self.stages
        for first in range(min(engines, len(order))):
            rows = order[first::engines]
            needs = (column[rows].tolist() for column in self._needs)
            first_s[rows], last_s[rows] = _Engine(self, arrival_s[rows].tolist(), *needs).run()
        return Times(first_s + self._outside_s, last_s + self._outside_s)

    @cached_property
    def _outside_s(self) -> Array:
        """As for the mean request, but each one's cache takes its own time to reach a decode pool."""
        workload, layout = self.workload, self.layout
        if workload.role != "prefill":
            return outside_s(workload, layout)
        mean_bytes = kv_bytes(workload, layout, float(workload.input_tokens))
        sizes = kv_bytes(workload, layout, self.requests.input_tokens) / mean_bytes
        return outside_s(workload, layout) + (sizes - 1) * kv_transfer_s(workload, layout)


class _Engine:
    """An instance, or one of a pipeline's batches. Its replicas have their own requests, and step together."""

    def __init__(
        self,
        pool: Simulator,
        arrival_s: list[float],
        inputs: list[int],
        cached: list[int],
        decode_steps: list[int],
        cache_bytes: list[float],
    ) -> None:
        self.pool, self.costs, self.arrival_s = pool, pool.costs, [*arrival_s, np.inf]
        self.inputs, self.read, self.decode_steps, self.cache_bytes = inputs, cached, decode_steps, cache_bytes
        self.step_tokens, self.verified = pool.workload.step_tokens, 1 + pool.workload.draft_tokens
        self.reads_prompts = pool.workload.role != "decode"
        self.first_s, self.last_s, self.ahead_s = [0.0] * len(inputs), [0.0] * len(inputs), [0.0] * len(inputs)
        self.now_s, self.steps, self.admitted, self.context_tokens, self.full = -np.inf, 0, 0, 0.0, False
        # By replica:
        self.free_bytes = [pool.pool_bytes] * pool.replicas
        self.held, self.decodes, self.weights = [0] * pool.replicas, [0] * pool.replicas, [0] * pool.replicas
        self.prompting: dict[int, deque[int]] = {}
        self.decoding: list[tuple[int, int, int]] = []  # a heap of (last step, request, replica)

    def run(self) -> tuple[list[float], list[float]]:
        arrival_s, prompting, decoding, count = self.arrival_s, self.prompting, self.decoding, len(self.inputs)
        while self.admitted < count or prompting or decoding:
            if not (prompting or decoding):
                self.now_s = max(self.now_s, arrival_s[self.admitted])
            if arrival_s[self.admitted] <= self.now_s:
                self._admit()
            if prompting:
                self._mixed_step()
            else:
                self._decode_steps()
            while decoding and decoding[0][0] <= self.steps:
                self._finish(*heappop(decoding)[1:])
        return self.first_s, self.last_s

    def _admit(self) -> None:
        was_full, self.full = self.full, False
        while self.arrival_s[self.admitted] <= self.now_s:
            request, replica = self.admitted, self.weights.index(min(self.weights))
            if not self._has_room(replica):
                replica = self.free_bytes.index(max(self.free_bytes))
                if not self._has_room(replica):
                    self.full = True
                    return
            self.admitted += 1
            self.free_bytes[replica] -= self.cache_bytes[request]
            self.held[replica] += 1
            self.weights[replica] += PROMPT_WEIGHT
            if self.reads_prompts:
                self.prompting.setdefault(replica, deque()).append(request)
            else:  # its first token is sent as soon as it has a slot
                self._start_answer(request, replica, self.now_s if was_full else self.arrival_s[request])

    def _has_room(self, replica: int) -> bool:
        held = self.held[replica]
        return not held or (held < self.pool.max_batch and self.cache_bytes[self.admitted] <= self.free_bytes[replica])

    def _start_answer(self, request: int, replica: int, first_s: float) -> None:
        self.first_s[request] = first_s + self.ahead_s[request]
        self.context_tokens += self.inputs[request]
        self.decodes[replica] += 1
        self.weights[replica] -= PROMPT_WEIGHT - 1
        heappush(self.decoding, (self.steps + self.decode_steps[request], request, replica))

    def _finish(self, request: int, replica: int) -> None:
        self.last_s[request] = self.now_s + self.ahead_s[request]
        self.context_tokens -= self.inputs[request] + self.decode_steps[request] * self.pool.tokens_per_step
        self.free_bytes[replica] += self.cache_bytes[request]
        self.held[replica] -= 1
        self.decodes[replica] -= 1
        self.weights[replica] -= 1

    def _advance(self, steps: int, step_s: float) -> None:
        self.now_s += steps * step_s
        self.steps += steps
        self.context_tokens += steps * len(self.decoding) * self.pool.tokens_per_step

    def _decode_s(self, steps_on: float) -> float:
        """A step without prompts. The busiest replica's requests are taken to be as long as all of them on average."""
        decodes, most = len(self.decoding), max(self.decodes)
        context = self.context_tokens / decodes + steps_on * self.pool.tokens_per_step
        return self.costs.step_s(most, context, decodes / (most * self.pool.replicas))

    def _read_chunks(self, queue: deque[int], replica: int, finished: list[tuple[int, int]]) -> tuple[int, int, float]:
        """One replica's part of a step: its prompt tokens, the prompts that they belong to, and their attention."""
        tokens, prompts, attention_s = 0, 0, 0.0
        while queue and tokens < self.step_tokens:
            request = queue[0]
            chunk = min(self.inputs[request] - self.read[request], self.step_tokens - tokens)
            attention_s += self.costs.chunk_attention_s(self.read[request], chunk)
            self.read[request] += chunk
            tokens, prompts = tokens + chunk, prompts + 1
            if self.read[request] == self.inputs[request]:
                finished.append((queue.popleft(), replica))
        return tokens, prompts, attention_s

    def _mixed_step(self) -> None:
        finished: list[tuple[int, int]] = []
        decodes, most = len(self.decoding), max(self.decodes)
        all_tokens, busiest = decodes * self.verified, (0, 0, 0.0)
        for replica, queue in list(self.prompting.items()):
            part = self._read_chunks(queue, replica, finished)
            all_tokens, busiest = all_tokens + part[0], max(busiest, part)
            if not queue:
                del self.prompting[replica]
        tokens, prompts, attention_s = busiest
        ratio = all_tokens / ((most * self.verified + tokens) * self.pool.replicas)
        # A busy engine had scheduled further steps when these prompts came. They delay the whole of each answer.
        ahead_s = self.pool.steps_ahead * self._decode_s(0) if decodes and finished else 0.0
        context = self.context_tokens / decodes if decodes else 0.0
        self._advance(1, self.costs.step_s(most, context, ratio, prompts, tokens, attention_s))
        for request, replica in finished:
            self.ahead_s[request] = ahead_s
            self._start_answer(request, replica, self.now_s)

    def _decode_steps(self) -> None:
        """As many as pass before a request ends, or one arrives that could be admitted."""
        steps = min(self.decoding[0][0] - self.steps, MAX_STEPS_AT_ONCE)
        step_s = self._decode_s((steps - 1) / 2)
        until_arrival_s = self.arrival_s[self.admitted] - self.now_s
        if 0 < until_arrival_s < steps * step_s:
            steps = int(until_arrival_s / step_s) + 1
        self._advance(steps, step_s)
