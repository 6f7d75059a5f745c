"""One engine's step times as look-up tables, for the queueing model, which asks for them again and again."""

from dataclasses import dataclass

import numpy as np

from costmodel.core.table import Column
from costmodel.core.units import Array, scalar
from costmodel.inference.engine import STEP_TOKENS
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import Layouts
from costmodel.inference.loads import lane_slots
from costmodel.inference.step import engine_step

BATCH_POINTS = 14
TOKEN_POINTS = 10


@dataclass(frozen=True)
class Lane:
    """A replica, or with a pipeline one of the batches that it keeps in flight."""

    slots: int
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
        """With every slot full and every prompt read in full chunks, as under saturation."""
        tokens = min(STEP_TOKENS, self.slots * self.prompt_tokens)
        return float(self.completions_per_s(self.slots, self.prompt_s(self.slots, tokens)))

    def completions_per_s(self, requests: Array, prompt_s: float) -> Column:
        """With this many requests in the engine, each step serving all of them."""
        own_steps = max(self.prompt_tokens / STEP_TOKENS, 1) + self.output_tokens - 1
        steps = np.maximum(own_steps, requests * self.prompt_tokens / STEP_TOKENS)
        decoding = requests * (self.output_tokens - 1) / steps
        return np.asarray(requests / (steps * self.decode_s(decoding) + requests * prompt_s))


def lanes_of(job: ServingJob, layouts: Layouts) -> list[Lane]:
    """One for each layout, all priced in one pass."""
    slots = np.maximum(np.floor(lane_slots(job, layouts)), 1)
    batches = np.vstack([np.full(len(layouts), 1e-9), slots ** np.linspace(0, 1, BATCH_POINTS)[:, np.newaxis]])
    tokens = np.geomspace(min(job.prompt_tokens, STEP_TOKENS) / 8, STEP_TOKENS, TOKEN_POINTS)
    tokens = np.unique([*np.maximum(tokens, 1), min(job.prompt_tokens, STEP_TOKENS)])
    decode_s = np.asarray(engine_step(job, layouts, decodes=np.maximum(batches, 1)).time_s)
    mixed = engine_step(job, layouts, decodes=batches[:, np.newaxis], prompts=tokens[:, np.newaxis])
    mixed_s = np.maximum(mixed.time_s, decode_s[:, np.newaxis])
    return [
        Lane(
            slots=int(slots[row]),
            prompt_tokens=job.prompt_tokens,
            output_tokens=job.spec.output_tokens,
            frontend_s=scalar(job.engine.frontend_s),
            batches=batches[:, row],
            tokens=tokens,
            decode_steps_s=decode_s[:, row],
            mixed_steps_s=mixed_s[..., row],
        )
        for row in range(len(layouts))
    ]
