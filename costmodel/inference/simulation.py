"""An event simulation of continuous batching with chunked prefill, on the step costs that the estimates use."""

from bisect import bisect_right
from collections import deque
from dataclasses import dataclass
from heapq import heappop, heappush

import numpy as np

from costmodel.core.table import Column
from costmodel.core.units import scalar
from costmodel.inference.engine import MAX_SEQUENCES, STEP_TOKENS
from costmodel.inference.layouts import Layouts
from costmodel.inference.memory import kv_bytes, serving_memory
from costmodel.inference.step import Step, least_prompt_step_s, step_over
from costmodel.inference.workload import Workload
from costmodel.models.work import Sequences

CONTEXT_POINTS = 200
MAX_STEPS_AT_ONCE = 64  # decode steps priced together, at their middle context


@dataclass(frozen=True)
class Requests:
    """In order of arrival."""

    arrival_s: Column
    input_tokens: Column
    output_tokens: Column

    def __len__(self) -> int:
        return len(self.arrival_s)

    def __getitem__(self, rows: slice) -> "Requests":
        return Requests(*(column[rows] for column in vars(self).values()))

    @property
    def longest_tokens(self) -> int:
        return int((self.input_tokens + self.output_tokens).max())


class StepCosts:
    """`step_over` taken apart into what depends on the tokens, the sequences and their lengths, as plain lists."""

    def __init__(self, workload: Workload, layout: Layouts, longest_tokens: float) -> None:
        def step(*batch: Sequences) -> Step:
            return step_over(workload, layout, *batch)

        def linear_s(priced: Step) -> Column:
            return np.asarray(priced.time_s - priced.parts_s["attention"] - priced.parts_s["host"])

        tokens = np.maximum(np.arange(STEP_TOKENS + MAX_SEQUENCES + 1.0), 1)
        by_tokens_s = linear_s(step(Sequences.prefill(1.0, tokens)))
        self.by_tokens_s: list[float] = by_tokens_s.tolist()
        self.by_sequences_s: list[float] = (linear_s(step(Sequences.decode(tokens, 0.0))) - by_tokens_s).tolist()
        self.host_s: list[float] = np.asarray(workload.engine.host_s(tokens)).tolist()
        self.least_prompt_step_s = scalar(least_prompt_step_s(workload))

        contexts = np.concatenate([[0], np.geomspace(1, longest_tokens + 1, CONTEXT_POINTS)])
        many = float(MAX_SEQUENCES)
        self.contexts: list[float] = contexts.tolist()
        self.attention_launch_s = scalar(step(Sequences.prefill(1e-9, 1.0)).parts_s["attention"])
        self.decode_attention_s, self.prompt_attention_s = (
            ((np.asarray(step(group).parts_s["attention"]) - self.attention_launch_s) / many).tolist()
            for group in (Sequences.decode(many, contexts), Sequences.prefill(many, np.maximum(contexts, 1e-9)))
        )

    def _at(self, table: list[float], context: float) -> float:
        upper = bisect_right(self.contexts, context)
        low, high = self.contexts[upper - 1], self.contexts[upper]
        return table[upper - 1] + (table[upper] - table[upper - 1]) * (context - low) / (high - low)

    def chunk_attention_s(self, cached: float, new: float) -> float:
        return self._at(self.prompt_attention_s, cached + new) - self._at(self.prompt_attention_s, cached)

    def step_s(self, decodes: int, context: float, prompts: int = 0, tokens: int = 0, attention_s: float = 0) -> float:
        gpu_s = self.by_tokens_s[decodes + tokens] + self.by_sequences_s[decodes + prompts]
        if decodes:
            gpu_s += self.attention_launch_s + decodes * self._at(self.decode_attention_s, context)
        if prompts:
            gpu_s = max(gpu_s + self.attention_launch_s + attention_s, self.least_prompt_step_s)
        return gpu_s + self.host_s[decodes + prompts]


class Simulator:
    """Requests go to the engines in turn. Each admits them in order, reserving all the cache that they will need."""

    def __init__(self, workload: Workload, layout: Layouts, requests: Requests) -> None:
        self.workload, self.layout, self.requests = workload, layout, requests
        self.costs = StepCosts(workload, layout, requests.longest_tokens)
        self.pool_bytes = scalar(serving_memory(workload, layout).pool_bytes / layout.pp)

    def run(self, replicas: int) -> tuple[Column, Column]:
        """Each request's TTFT and TPOT in seconds. The TPOT of a one-token answer is 0."""
        requests, engines = self.requests, replicas * int(self.layout.pp[0])
        first_s, last_s = np.empty(len(requests)), np.empty(len(requests))
        cache_bytes = np.asarray(kv_bytes(self.workload, self.layout, requests.input_tokens + requests.output_tokens))
        for first in range(min(engines, len(requests))):
            engine = _Engine(self, requests[first::engines], cache_bytes[first::engines].tolist())
            first_s[first::engines], last_s[first::engines] = engine.run()
        ttft_s = first_s - requests.arrival_s + self.workload.engine.frontend_s
        return ttft_s, (last_s - first_s) / np.maximum(requests.output_tokens - 1, 1)


class _Engine:
    def __init__(self, simulator: Simulator, requests: Requests, cache_bytes: list[float]) -> None:
        self.costs, self.free_bytes, self.cache_bytes = simulator.costs, simulator.pool_bytes, cache_bytes
        self.arrival_s: list[float] = [*requests.arrival_s.tolist(), np.inf]
        self.inputs: list[int] = requests.input_tokens.astype(int).tolist()
        self.outputs: list[int] = requests.output_tokens.astype(int).tolist()
        hits = np.floor(requests.input_tokens * simulator.workload.prefix_cache_hit_rate)
        self.read: list[int] = np.minimum(hits, requests.input_tokens - 1).astype(int).tolist()
        self.first_s, self.last_s = [0.0] * len(requests), [0.0] * len(requests)
        self.now_s, self.steps, self.admitted, self.context_tokens = 0.0, 0, 0, 0
        self.prompting: deque[int] = deque()
        self.decoding: list[tuple[int, int]] = []  # a heap of (last step, request)

    def run(self) -> tuple[list[float], list[float]]:
        while self.admitted < len(self.inputs) or self.prompting or self.decoding:
            if not (self.prompting or self.decoding):
                self.now_s = max(self.now_s, self.arrival_s[self.admitted])
            while self.arrival_s[self.admitted] <= self.now_s and self._has_room():
                self.free_bytes -= self.cache_bytes[self.admitted]
                self.prompting.append(self.admitted)
                self.admitted += 1
            if self.prompting:
                self._mixed_step()
            else:
                self._decode_steps()
            while self.decoding and self.decoding[0][0] <= self.steps:
                _, request = heappop(self.decoding)
                self.last_s[request] = self.now_s
                self.free_bytes += self.cache_bytes[request]
                self.context_tokens -= self.inputs[request] + self.outputs[request] - 1
        return self.first_s, self.last_s

    def _has_room(self) -> bool:
        held = len(self.prompting) + len(self.decoding)
        return held == 0 or (held < MAX_SEQUENCES and self.cache_bytes[self.admitted] <= self.free_bytes)

    def _advance(self, steps: int, step_s: float) -> None:
        self.now_s += steps * step_s
        self.steps += steps
        self.context_tokens += steps * len(self.decoding)

    def _mixed_step(self) -> None:
        tokens, prompts, attention_s, finished = 0, 0, 0.0, []
        while self.prompting and tokens < STEP_TOKENS:
            request = self.prompting[0]
            chunk = min(self.inputs[request] - self.read[request], STEP_TOKENS - tokens)
            attention_s += self.costs.chunk_attention_s(self.read[request], chunk)
            self.read[request] += chunk
            tokens, prompts = tokens + chunk, prompts + 1
            if self.read[request] == self.inputs[request]:
                finished.append(self.prompting.popleft())
        decodes = len(self.decoding)
        self._advance(
            1, self.costs.step_s(decodes, self.context_tokens / max(decodes, 1), prompts, tokens, attention_s)
        )
        for request in finished:
            self.first_s[request] = self.now_s
            self.context_tokens += self.inputs[request]
            heappush(self.decoding, (self.steps + self.outputs[request] - 1, request))

    def _decode_steps(self) -> None:
        """As many as pass before a request ends, or one arrives that could be admitted."""
        decodes, steps = len(self.decoding), min(self.decoding[0][0] - self.steps, MAX_STEPS_AT_ONCE)
        step_s = self.costs.step_s(decodes, self.context_tokens / decodes + (steps - 1) / 2)
        until_arrival_s = self.arrival_s[self.admitted] - self.now_s
        if 0 < until_arrival_s < steps * step_s:
            steps = int(until_arrival_s / step_s) + 1
        self._advance(steps, step_s)
