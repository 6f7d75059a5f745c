"""The wait for a first token. Prompts that arrive during one step join the next, up to its budget of tokens.

The backlog at the start of each step is a Markov chain, counted in equal pieces of a prompt.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from costmodel.core.table import Column
from costmodel.core.units import Array
from costmodel.inference.engine import STEP_TOKENS
from costmodel.inference.lane import Lane

PIECES_PER_STEP = 6
MAX_PIECES_PER_PROMPT = 8
LONGEST_BACKLOG_PROMPTS = 32
MAX_STATES = 400
ARRIVAL_MOMENTS = (np.arange(4) + 0.5) / 4
COUNT_POINTS = 10
BINS = 300
_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(MAX_STATES + 1)])


def poisson(counts: np.ndarray, mean: Array) -> Column:
    """Over the counts on the last axis, scaled to add up to 1."""
    logs = counts * np.log(np.maximum(mean, 1e-300)) - _LOG_FACTORIALS[counts]
    chances = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return np.asarray(chances / chances.sum(axis=-1, keepdims=True))


def _likely_counts(mean: Column) -> np.ndarray:
    """A few evenly spaced counts that span a Poisson distribution, on a new last axis."""
    reach = 3.5 * np.sqrt(mean) + 1
    first = np.floor(np.maximum(mean - reach, 0))
    stride = np.ceil((mean + reach - first) / COUNT_POINTS)
    return np.minimum(first + stride * np.arange(COUNT_POINTS), MAX_STATES).astype(int)


class FirstTokens(NamedTuple):
    times_s: Column
    chances: Column
    followers: float
    """Prompts waiting as a request gets its first token, beyond those that wait at a typical step."""


@dataclass(frozen=True)
class PromptQueue:
    lane: Lane
    requests_per_s: float
    batch: float
    """Requests decoding beside the prompts."""
    decoding_share: float
    """Of the time without prompts, the share in which the engine runs steps rather than standing idle."""

    @cached_property
    def pieces(self) -> int:
        """In one prompt."""
        return int(np.clip(round(PIECES_PER_STEP * self.lane.prompt_tokens / STEP_TOKENS), 1, MAX_PIECES_PER_PROMPT))

    @cached_property
    def budget(self) -> int:
        """Pieces in one step."""
        by_tokens = round(self.pieces * STEP_TOKENS / self.lane.prompt_tokens)
        # Short prompts never fill a step, so the chain need only reach as many as could arrive during one.
        longest_s = self.lane.mixed_s(self.batch, min(STEP_TOKENS, self.lane.slots * self.lane.prompt_tokens))
        ever_needed = self.pieces * (2 * self.requests_per_s * float(longest_s) + 16)
        return int(np.clip(by_tokens, 1, min(self.pieces * self.lane.slots, ever_needed, MAX_STATES // 2)))

    @cached_property
    def step_s(self) -> Column:
        """By the pieces in the step. A full step holds the true budget, which the pieces only approximate."""
        tokens = np.arange(self.budget + 1) * self.lane.prompt_tokens / self.pieces
        times_s = self.lane.mixed_s(self.batch, tokens)
        times_s[0] = self.lane.decode_s(self.batch) * max(self.decoding_share, 0.01)
        return times_s

    @cached_property
    def backlog(self) -> Column:
        """The long-run chance of each backlog at the start of a step."""
        states = np.arange(min(max(LONGEST_BACKLOG_PROMPTS * self.pieces, 2 * self.budget), MAX_STATES))
        arrivals = np.arange(len(states) // self.pieces)
        taken = np.minimum(states, self.budget)
        chances = poisson(arrivals, self.requests_per_s * self.step_s[:, np.newaxis])[taken]
        following = np.minimum((states - taken)[:, np.newaxis] + self.pieces * arrivals, states[-1])
        cells = (following * len(states) + states[:, np.newaxis]).ravel()
        balance = np.bincount(cells, chances.ravel(), len(states) ** 2).reshape(len(states), -1) - np.eye(len(states))
        balance[-1] = 1
        return np.maximum(np.linalg.solve(balance, states == states[-1]), 0)

    @property
    def prompt_s(self) -> float:
        """What one prompt adds to the steps, on average. It falls under load, as prompts share steps."""
        taken = np.minimum(np.arange(len(self.backlog)), self.budget)[1:]
        steps = np.maximum(taken * self.lane.prompt_tokens / self.pieces / STEP_TOKENS, 1)
        added_s = self.step_s[taken] - steps * self.lane.decode_s(self.batch)
        return float(self.pieces * (self.backlog[1:] @ added_s) / (self.backlog[1:] @ taken))

    def first_tokens(self) -> FirstTokens:
        """Over the step that a request lands in, its moment, and who comes before and after."""
        taken = np.minimum(np.arange(len(self.backlog)), self.budget)
        time_share = self.backlog * self.step_s[taken]
        states = np.flatnonzero(time_share > 1e-4 * time_share.sum())[:, np.newaxis, np.newaxis]
        running_s, moment = self.step_s[taken[states]], ARRIVAL_MOMENTS[:, np.newaxis]

        earlier_mean = self.requests_per_s * running_s * moment
        earlier = _likely_counts(earlier_mean)
        chances = time_share[states] * poisson(earlier, earlier_mean)
        full_steps, own = np.divmod(states - taken[states] + self.pieces * (earlier + 1) - 1, self.budget)
        waited_s = (running_s * (1 - moment) + full_steps * self.step_s[-1])[..., np.newaxis]

        later = _likely_counts(self.requests_per_s * waited_s)
        chances = chances[..., np.newaxis] * poisson(later, self.requests_per_s * waited_s)
        waiting = own[..., np.newaxis] + 1 + self.pieces * later
        last_step_s = self.step_s[np.minimum(waiting, self.budget)]
        times_s = waited_s + last_step_s
        behind = np.maximum(waiting - self.budget, 0) / self.pieces + self.requests_per_s * last_step_s
        behind = np.minimum(behind, self.lane.slots - 1)
        usual = self.backlog @ np.arange(len(self.backlog)) / self.pieces
        followers = max(float(np.average(behind, weights=chances) - usual), 0)

        logs = np.log(times_s / times_s.min()).ravel()
        bins = (logs * (BINS / max(logs.max(), 1e-9))).astype(int)
        weights, sums = np.bincount(bins, chances.ravel()), np.bincount(bins, (chances * times_s).ravel())
        filled = weights > 1e-12 * weights.sum()
        return FirstTokens(sums[filled] / weights[filled], weights[filled] / weights.sum(), followers)
