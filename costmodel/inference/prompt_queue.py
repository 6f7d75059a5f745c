"""The wait for a first token when prompts arrive at random.

Prompts form a bulk-service queue, solved as a Markov chain embedded at the start of each step: Bailey, "On queueing
processes with bulk service", JRSS B 16, 1954.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from costmodel.core.table import Column
from costmodel.core.units import Array
from costmodel.inference.virtual_engine import VirtualEngine

PIECES_PER_STEP = 6
MAX_PIECES_PER_PROMPT = 8
LONGEST_BACKLOG_PROMPTS = 32
MAX_STATES = 400
ARRIVAL_MOMENTS = (np.arange(4) + 0.5) / 4
COUNT_POINTS = 10
BINS = 300
_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(MAX_STATES + 1)])


def poisson_pmf(counts: np.ndarray, mean: Array) -> Column:
    """Truncated to the counts on the last axis, and normalised over them."""
    logs = counts * np.log(np.maximum(mean, 1e-300)) - _LOG_FACTORIALS[counts]
    probabilities = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return np.asarray(probabilities / probabilities.sum(axis=-1, keepdims=True))


def _likely_counts(mean: Column) -> np.ndarray:
    """A few evenly spaced counts that span a Poisson distribution, on a new last axis."""
    reach = 3.5 * np.sqrt(mean) + 1
    first = np.floor(np.maximum(mean - reach, 0))
    stride = np.ceil((mean + reach - first) / COUNT_POINTS)
    return np.minimum(first + stride * np.arange(COUNT_POINTS), MAX_STATES).astype(int)


class TtftDistribution(NamedTuple):
    times_s: Column
    probabilities: Column
    followers: float
    """Prompts waiting as a request gets its first token, beyond those that wait at a typical step."""

    @classmethod
    def binned(cls, times_s: Column, probabilities: Column, followers: float = 0.0) -> "TtftDistribution":
        """In order of time, with close times merged."""
        logs = np.log(times_s / times_s.min()).ravel()
        bins = (logs * (BINS / max(logs.max(), 1e-9))).astype(int)
        weights, sums = np.bincount(bins, probabilities.ravel()), np.bincount(bins, (probabilities * times_s).ravel())
        filled = weights > 1e-12 * weights.sum()
        return cls(sums[filled] / weights[filled], weights[filled] / weights.sum(), followers)


@dataclass(frozen=True)
class PromptQueue:
    """The wait for a first token. Prompts that arrive during one step join the next, up to its budget of tokens.

    The state is the backlog at the start of a step, counted in equal pieces of a prompt.
    """

    engine: VirtualEngine
    requests_per_s: float
    batch: float
    """Requests decoding beside the prompts."""
    decoding_fraction: float
    """The fraction of the time without prompts in which the engine runs steps rather than standing idle."""

    @cached_property
    def pieces(self) -> int:
        """The pieces in one prompt."""
        pieces = round(PIECES_PER_STEP * self.engine.prompt_tokens / self.engine.step_tokens)
        return min(max(pieces, 1), MAX_PIECES_PER_PROMPT)

    @cached_property
    def budget(self) -> int:
        """The most pieces that one step takes."""
        by_tokens = round(self.pieces * self.engine.step_tokens / self.engine.prompt_tokens)
        # Short prompts never fill a step, so the chain need only reach as many as could arrive during one.
        longest_s = self.engine.mixed_s(
            self.batch, min(self.engine.step_tokens, self.engine.max_batch * self.engine.prompt_tokens)
        )
        ever_needed = self.pieces * (2 * self.requests_per_s * float(longest_s) + 16)
        return int(min(max(by_tokens, 1), self.pieces * self.engine.max_batch, ever_needed, MAX_STATES // 2))

    @cached_property
    def step_s(self) -> Column:
        """A step's time, by the pieces in it. A full step holds the true budget, which the pieces only approximate."""
        tokens = np.arange(self.budget + 1) * self.engine.prompt_tokens / self.pieces
        times_s = self.engine.mixed_s(self.batch, tokens)
        times_s[0] = self.engine.decode_s(self.batch) * max(self.decoding_fraction, 0.01)
        return times_s

    @cached_property
    def backlog(self) -> Column:
        """The stationary distribution of the backlog at the start of a step."""
        states = np.arange(min(max(LONGEST_BACKLOG_PROMPTS * self.pieces, 2 * self.budget), MAX_STATES))
        arrivals = np.arange(len(states) // self.pieces)
        taken = np.minimum(states, self.budget)
        probabilities = poisson_pmf(arrivals, self.requests_per_s * self.step_s[:, np.newaxis])[taken]
        following = np.minimum((states - taken)[:, np.newaxis] + self.pieces * arrivals, states[-1])
        cells = (following * len(states) + states[:, np.newaxis]).ravel()
        balance = np.bincount(cells, probabilities.ravel(), len(states) ** 2).reshape(len(states), -1) - np.eye(
            len(states)
        )
        balance[-1] = 1
        return np.maximum(np.linalg.solve(balance, states == states[-1]), 0)

    @cached_property
    def prompt_s(self) -> float:
        """What one prompt adds to the steps, on average. It falls under load, as prompts share steps."""
        taken = np.minimum(np.arange(len(self.backlog)), self.budget)[1:]
        steps = np.maximum(taken * self.engine.prompt_tokens / self.pieces / self.engine.step_tokens, 1)
        added_s = self.step_s[taken] - steps * self.engine.decode_s(self.batch)
        return float(self.pieces * (self.backlog[1:] @ added_s) / (self.backlog[1:] @ taken))

    @cached_property
    def marginal_prompt_s(self) -> float:
        """What one more prompt adds. It is below the mean where it would be read beside others, as on idle replicas."""
        taken = np.minimum(np.arange(len(self.backlog)), self.budget)
        tokens = (taken + self.pieces) * self.engine.prompt_tokens / self.pieces
        without_s = np.where(taken > 0, self.step_s[taken], self.engine.decode_s(self.batch))
        added_s = self.engine.mixed_s(self.batch, tokens) - without_s
        time_share = self.backlog * self.step_s[taken]
        return min(float(added_s @ time_share / time_share.sum()), self.prompt_s)

    def ttft_distribution(self) -> TtftDistribution:
        """Sums over the step that a request arrives in, its moment in that step, and the arrivals before and after."""
        taken = np.minimum(np.arange(len(self.backlog)), self.budget)
        time_share = self.backlog * self.step_s[taken]
        states = np.flatnonzero(time_share > 1e-4 * time_share.sum())[:, np.newaxis, np.newaxis]
        running_s, moment = self.step_s[taken[states]], ARRIVAL_MOMENTS[:, np.newaxis]

        earlier_mean = self.requests_per_s * running_s * moment
        earlier = _likely_counts(earlier_mean)
        probabilities = time_share[states] * poisson_pmf(earlier, earlier_mean)
        full_steps, own = np.divmod(states - taken[states] + self.pieces * (earlier + 1) - 1, self.budget)
        waited_s = (running_s * (1 - moment) + full_steps * self.step_s[-1])[..., np.newaxis]

        later = _likely_counts(self.requests_per_s * waited_s)
        probabilities = probabilities[..., np.newaxis] * poisson_pmf(later, self.requests_per_s * waited_s)
        waiting = own[..., np.newaxis] + 1 + self.pieces * later
        last_step_s = self.step_s[np.minimum(waiting, self.budget)]
        times_s = waited_s + last_step_s
        behind = np.maximum(waiting - self.budget, 0) / self.pieces + self.requests_per_s * last_step_s
        behind = np.minimum(behind, self.engine.max_batch - 1)
        usual = self.backlog @ np.arange(len(self.backlog)) / self.pieces
        followers = max(float(np.vdot(behind, probabilities) / probabilities.sum() - usual), 0)
        return TtftDistribution.binned(times_s, probabilities, followers)
