"""A step's time as plain lists, for the event simulation, which asks for millions of them."""

from bisect import bisect_right

import numpy as np

from costmodel.core.table import Column
from costmodel.core.units import Array, scalar
from costmodel.inference.layouts import Layouts
from costmodel.inference.step import engine_step, least_prompt_step_s, step_over
from costmodel.inference.workload import Workload
from costmodel.models.work import Sequences

CONTEXT_POINTS, COUNT_POINTS, RATIO_POINTS = 200, 40, 8
MANY = 1024.0
"""Sequences enough that a kernel's launch is no part of one sequence's attention."""


class StepCosts:
    """`engine_step` taken apart. Attention follows each request's length. The rest is priced at the mean lengths."""

    def __init__(self, workload: Workload, layout: Layouts, max_batch: int, longest_tokens: float) -> None:
        # Matmuls work in whole tiles, so time rises in stairs. Steps of a few mean prompts are priced exactly.
        usual = np.minimum(round(workload.prompt_tokens) * np.arange(1, 5), workload.step_tokens)
        batches, tokens = _counts(max_batch), np.union1d(_counts(workload.step_tokens), usual)
        replicas = scalar(layout.attention_replicas)
        ratios = np.geomspace(1 / replicas, 1, RATIO_POINTS if replicas > 1 else 1)
        self._rows, self._columns = _places(batches), _places(tokens)
        self._ratios: list[float] = ratios.tolist()
        self._tables_s: list[list[list[float]]] = _beside_attention_s(
            workload, layout, ratios, batches, tokens
        ).tolist()
        self._host_s: list[float] = np.asarray(workload.engine.host_s(np.arange(max_batch + 1.0))).tolist()
        self._least_prompt_step_s = scalar(least_prompt_step_s(workload))

        def attention_s(group: Sequences) -> Column:
            return np.asarray(step_over(workload, layout, group).parts_s["attention"])

        contexts = np.concatenate([[0], np.geomspace(1, longest_tokens + workload.draft_tokens + 2, CONTEXT_POINTS)])
        self._contexts: list[float] = contexts.tolist()
        self._launch_s = scalar(attention_s(Sequences.prefill(1e-9, 1.0)))
        self._decode_attention_s, self._prompt_attention_s = (
            ((attention_s(group) - self._launch_s) / MANY).tolist()
            for group in (
                Sequences.decode(MANY, contexts, workload.draft_tokens),
                Sequences.prefill(MANY, np.maximum(contexts, 1e-9)),
            )
        )

    def _at(self, table: list[float], context: float) -> float:
        upper = bisect_right(self._contexts, context)
        low, high = self._contexts[upper - 1], self._contexts[upper]
        return table[upper - 1] + (table[upper] - table[upper - 1]) * (context - low) / (high - low)

    def _between(self, table: list[list[float]], decodes: int, tokens: int) -> float:
        row, down = self._rows[decodes]
        column, across = self._columns[tokens]
        above, below = table[row], table[row + 1]
        left = above[column] + (below[column] - above[column]) * down
        if not across:
            return left
        return left + (above[column + 1] + (below[column + 1] - above[column + 1]) * down - left) * across

    def chunk_attention_s(self, cached: float, new: float) -> float:
        return self._at(self._prompt_attention_s, cached + new) - self._at(self._prompt_attention_s, cached)

    def step_s(
        self, decodes: int, context: float, ratio: float, prompts: int = 0, tokens: int = 0, attention_s: float = 0
    ) -> float:
        """The busiest replica's step. `ratio` is the mean replica's tokens over its own."""
        if ratio < 1:
            upper = bisect_right(self._ratios, ratio, 1)
            low, high = self._ratios[upper - 1 : upper + 1]
            low_s = self._between(self._tables_s[upper - 1], decodes, tokens)
            gpu_s = low_s + (self._between(self._tables_s[upper], decodes, tokens) - low_s) * (ratio - low) / (
                high - low
            )
        else:
            gpu_s = self._between(self._tables_s[-1], decodes, tokens)
        if decodes:
            gpu_s += self._launch_s + decodes * self._at(self._decode_attention_s, context)
        if prompts:
            gpu_s = max(gpu_s + self._launch_s + attention_s, self._least_prompt_step_s)
        return gpu_s + self._host_s[min(decodes + prompts, len(self._host_s) - 1)]


def _counts(most: int) -> Column:
    """0, and whole numbers from 1 to `most` at about equal ratios."""
    return np.unique([0, *np.geomspace(1, most, COUNT_POINTS).round()])


def _places(counts: Column) -> list[tuple[int, float]]:
    """For every whole number in their span, the last of `counts` before it, and how far it lies toward the next."""
    places = np.interp(np.arange(counts[-1] + 1), counts, np.arange(len(counts)))
    lower = np.minimum(places.astype(int), len(counts) - 2)
    return list(zip(lower.tolist(), (places - lower).tolist(), strict=True))


def _beside_attention_s(workload: Workload, layout: Layouts, ratios: Column, batches: Column, tokens: Column) -> Column:
    """The GPU's time less attention: by routed ratio, by decodes, and by prompt tokens."""

    def priced_s(decodes: Array | None, prompts: Array | None) -> Array:
        step = engine_step(workload, layout, decodes=decodes, prompts=prompts, routed_ratio=ratios.reshape(-1, 1, 1))
        return step.time_s - step.parts_s["attention"] - step.parts_s["host"]

    table_s = np.zeros((len(ratios), len(batches), len(tokens)))
    decodes, prompts = batches[1:, np.newaxis], tokens[1:]
    if workload.role != "decode":
        table_s[:, :1, 1:] = priced_s(None, prompts)
    if workload.role != "prefill":
        table_s[:, 1:, :1] = priced_s(decodes, None)
    if workload.role == "both":
        table_s[:, 1:, 1:] = priced_s(decodes, prompts)
    return table_s
