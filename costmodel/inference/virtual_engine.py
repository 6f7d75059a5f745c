"""One engine's step times as look-up tables, for the queueing model, which asks for them again and again."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from costmodel.core.table import Column
from costmodel.core.units import Array, scalar
from costmodel.inference import lengths
from costmodel.inference.layouts import Layouts
from costmodel.inference.loads import max_batch, outside_s, reading_s, step_tokens
from costmodel.inference.step import instance_step, step_over
from costmodel.inference.workload import Workload
from costmodel.models.work import Sequences

BATCH_POINTS = 14
TOKEN_POINTS = 10


@dataclass(frozen=True)
class VirtualEngine:
    """An instance or, as vLLM has it, one of the `pp` batches that a pipelined instance keeps in flight."""

    max_batch: int
    step_tokens: float
    prompt_tokens: float
    """0 in a decode pool, where a request arrives with its cache."""
    decode_steps: float
    tokens_per_step: float
    outside_s: float
    alone_s: float
    """A prompt of the mean length, on an idle engine."""
    steps_ahead: float
    prompt_variation: float
    answer_variation: float
    """These two are the lengths' squared coefficients of variation."""
    longer_by_s: Column | None
    """What each of `lengths.spread_over`'s prompts takes beyond the mean one, where lengths vary."""
    batches: Column
    tokens: Column
    decode_steps_s: Column
    """By batch."""
    mixed_steps_s: Column
    """By batch, then by prompt tokens."""
    _mixed_at: dict[float, Column] = field(default_factory=dict, init=False)
    """The rows of that table that have been interpolated, by batch."""

    def decode_s(self, batch: Array) -> Column:
        return np.asarray(np.interp(batch, self.batches, self.decode_steps_s))

    def mixed_s(self, batch: float, tokens: Array) -> Column:
        """Reading this many prompt tokens beside `batch` decodes, over as many steps as it takes."""
        if batch not in self._mixed_at:
            place = float(np.interp(batch, self.batches, np.arange(len(self.batches))))
            lower = min(int(place), len(self.batches) - 2)
            below_s, above_s = self.mixed_steps_s[lower : lower + 2]
            self._mixed_at[batch] = below_s + (place - lower) * (above_s - below_s)
        step_s = np.interp(tokens, self.tokens, self._mixed_at[batch])
        return np.asarray(np.maximum(tokens / self.step_tokens, 1) * step_s)

    def prompt_s(self, batch: float, tokens: float) -> float:
        """What one prompt adds to the time of the steps that carry it, where each carries this many tokens."""
        return (
            float(self.prompt_tokens / tokens * (self.mixed_s(batch, tokens) - self.decode_s(batch))) if tokens else 0
        )

    @cached_property
    def saturated_prompt_s(self) -> float:
        """With the batch full and every prompt read in full chunks."""
        return self.prompt_s(self.max_batch, min(self.step_tokens, self.max_batch * self.prompt_tokens))

    def shared_prompt_s(self, batch: float, requests: Array) -> Column:
        """What a prompt adds to steps of `batch` decodes, when so many requests are replaced one by one as they end.

        The more requests, the more prompts share a step. On data-parallel replicas, several cost little more than one.
        """
        per_step = requests / (self.decode_steps + 1)
        tokens = np.minimum(per_step / -np.expm1(-per_step) * self.prompt_tokens, self.step_tokens)
        return np.asarray(self.prompt_tokens / tokens * (self.mixed_s(batch, tokens) - self.decode_s(batch)))

    @cached_property
    def most_requests_per_s(self) -> float:
        """The slower of a full engine that frees its slots one by one, and one that frees them in convoys."""
        both = self.prompt_tokens and self.decode_steps
        one_by_one_s = float(self.shared_prompt_s(self.max_batch, self.max_batch)) if both else 0.0
        return float(self.completions_per_s(self.max_batch, max(one_by_one_s, self.saturated_prompt_s)))

    def completions_per_s(self, requests: Array, prompt_s: float) -> Column:
        """With this many requests in the engine, each step serving all of them."""
        own_steps = max(self.prompt_tokens / self.step_tokens, self.prompt_tokens > 0) + self.decode_steps
        steps = np.maximum(own_steps, requests * self.prompt_tokens / self.step_tokens)
        decoding = requests * self.decode_steps / steps
        return np.asarray(requests / (steps * self.decode_s(decoding) + requests * prompt_s))


def _longer_by_s(workload: Workload, layouts: Layouts) -> Column:
    tokens = lengths.spread_over(workload.prompt_tokens, workload.prompt_tokens_stdev)[:, np.newaxis]
    prompts = Sequences.prefill(1.0, np.minimum(tokens, workload.longest_tokens), workload.cached_tokens)
    each_s = np.asarray(step_over(workload, layouts, prompts, routed_ratio=1 / layouts.attention_replicas).time_s)
    return np.asarray(each_s - lengths.PROBABILITIES @ each_s)


def virtual_engines_of(workload: Workload, layouts: Layouts) -> list[VirtualEngine]:
    """One for each layout, all priced in one pass."""
    largest, budget = np.floor(max_batch(workload, layouts)), np.asarray(step_tokens(workload, layouts))
    batches = np.vstack([np.full(len(layouts), 1e-9), largest ** np.linspace(0, 1, BATCH_POINTS)[:, np.newaxis]])
    reads, one_prompt = workload.role != "decode", np.minimum(workload.prompt_tokens, budget)
    every_replica = np.minimum(one_prompt * layouts.attention_replicas, budget)
    tokens = np.vstack([np.geomspace(np.maximum(one_prompt / 8, 1), budget, TOKEN_POINTS), one_prompt, every_replica])
    tokens = np.sort(tokens, axis=0)
    decode_s = np.asarray(instance_step(workload, layouts, decodes=np.maximum(batches, 1)).time_s)
    mixed_s: Array = np.zeros_like(tokens)
    if reads:
        beside = batches[:, np.newaxis] if workload.decode_steps else None
        mixed_s = instance_step(workload, layouts, decodes=beside, prompts=tokens).time_s
    if not workload.decode_steps:  # an engine with nothing to decode never holds a batch
        decode_s = np.broadcast_to(decode_s[0], decode_s.shape)
    mixed_s = np.maximum(mixed_s, decode_s[:, np.newaxis])
    waits_s = np.broadcast_to(outside_s(workload, layouts), len(layouts))
    alone_s = np.broadcast_to(reading_s(workload, layouts) if reads else 0.0, len(layouts))
    longer_by_s = _longer_by_s(workload, layouts) if reads and workload.input_tokens_stdev else None
    return [
        VirtualEngine(
            max_batch=int(largest[row]),
            step_tokens=float(budget[row]),
            prompt_tokens=workload.prompt_tokens * reads,
            decode_steps=workload.decode_steps,
            tokens_per_step=workload.tokens_per_step,
            outside_s=float(waits_s[row]),
            alone_s=float(alone_s[row]),
            steps_ahead=scalar(workload.engine.steps_ahead),
            prompt_variation=reads * (workload.prompt_tokens_stdev / workload.prompt_tokens) ** 2,
            answer_variation=(workload.output_tokens_stdev / workload.output_tokens) ** 2,
            longer_by_s=None if longer_by_s is None else longer_by_s[:, row],
            batches=batches[:, row],
            tokens=tokens[:, row],
            decode_steps_s=decode_s[:, row],
            mixed_steps_s=mixed_s[..., row],
        )
        for row in range(len(layouts))
    ]
