"""One engine's step times as look-up tables, for the queueing model, which asks for them again and again."""

from dataclasses import dataclass

import numpy as np

from costmodel.core.table import Column
from costmodel.core.units import Array, scalar
from costmodel.inference.engine import STEP_TOKENS
from costmodel.inference.layouts import Layouts
from costmodel.inference.loads import max_batch
from costmodel.inference.step import engine_step
from costmodel.inference.workload import Workload

BATCH_POINTS = 14
TOKEN_POINTS = 10


@dataclass(frozen=True)
class VirtualEngine:
    """A replica or, as vLLM has it, one of the `pp` batches that a pipelined replica keeps in flight."""

    max_batch: int
    prompt_tokens: float
    output_tokens: int
    frontend_s: float
    batches: Column
    tokens: Column
    decode_steps_s: Column
    """By batch."""
    mixed_steps_s: Column
    """By batch, then by prompt tokens."""

    def decode_s(self, batch: Array) -> Column:
        return np.asarray(np.interp(batch, self.batches, self.decode_steps_s))

    def mixed_s(self, batch: float, tokens: Array) -> Column:
        """Reading this many prompt tokens beside `batch` decodes, over as many steps as it takes."""
        at_batch = [np.interp(batch, self.batches, column) for column in self.mixed_steps_s.T]
        return np.asarray(np.maximum(tokens / STEP_TOKENS, 1) * np.interp(tokens, self.tokens, at_batch))

    def prompt_s(self, batch: float, tokens: float) -> float:
        """What one prompt adds to the time of the steps that carry it, where each carries this many tokens."""
        return float(self.prompt_tokens / tokens * (self.mixed_s(batch, tokens) - self.decode_s(batch)))

    @property
    def most_requests_per_s(self) -> float:
        """With the batch full and every prompt read in full chunks, as under saturation."""
        tokens = min(STEP_TOKENS, self.max_batch * self.prompt_tokens)
        return float(self.completions_per_s(self.max_batch, self.prompt_s(self.max_batch, tokens)))

    def completions_per_s(self, requests: Array, prompt_s: float) -> Column:
        """With this many requests in the engine, each step serving all of them."""
        own_steps = max(self.prompt_tokens / STEP_TOKENS, 1) + self.output_tokens - 1
        steps = np.maximum(own_steps, requests * self.prompt_tokens / STEP_TOKENS)
        decoding = requests * (self.output_tokens - 1) / steps
        return np.asarray(requests / (steps * self.decode_s(decoding) + requests * prompt_s))


def virtual_engines_of(workload: Workload, layouts: Layouts) -> list[VirtualEngine]:
    """One for each layout, all priced in one pass."""
    largest = np.maximum(np.floor(max_batch(workload, layouts)), 1)
    batches = np.vstack([np.full(len(layouts), 1e-9), largest ** np.linspace(0, 1, BATCH_POINTS)[:, np.newaxis]])
    tokens = np.geomspace(min(workload.prompt_tokens, STEP_TOKENS) / 8, STEP_TOKENS, TOKEN_POINTS)
    tokens = np.unique([*np.maximum(tokens, 1), min(workload.prompt_tokens, STEP_TOKENS)])
    decode_s = np.asarray(engine_step(workload, layouts, decodes=np.maximum(batches, 1)).time_s)
    mixed = engine_step(workload, layouts, decodes=batches[:, np.newaxis], prompts=tokens[:, np.newaxis])
    mixed_s = np.maximum(mixed.time_s, decode_s[:, np.newaxis])
    return [
        VirtualEngine(
            max_batch=int(largest[row]),
            prompt_tokens=workload.prompt_tokens,
            output_tokens=workload.output_tokens,
            frontend_s=scalar(workload.engine.frontend_s),
            batches=batches[:, row],
            tokens=tokens,
            decode_steps_s=decode_s[:, row],
            mixed_steps_s=mixed_s[..., row],
        )
        for row in range(len(layouts))
    ]
