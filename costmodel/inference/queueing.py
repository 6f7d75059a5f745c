"""Latency and its percentiles when requests reach one engine as a Poisson process.

Three models are coupled. `test_simulation.py` checks them against the event simulation.

- The requests in the engine are a birth-death chain with load-dependent service (`occupancy`): Kleinrock, *Queueing
  Systems* vol. 1, 1975, ch. 3. Those that find the batch full wait as in M/D/c, by the approximation of Cosmetatos,
  "Approximate explicit formulae for the average queueing time in the processes (M/D/r) and (D/M/r)", INFOR 13, 1975.
- Prompts form a bulk-service queue, solved as a Markov chain embedded at the start of each step (`PromptQueue`):
  Bailey, "On queueing processes with bulk service", JRSS B 16, 1954.
- The time between tokens is shot noise from the arrivals (`tpot_mean_and_tail_s`). Its variance is by Campbell's
  theorem, and its quantile by the expansion of Cornish and Fisher, "Moments and cumulants in the specification of
  distributions", 1938.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from costmodel.core.table import Column
from costmodel.core.units import Array
from costmodel.inference.engine import STEP_TOKENS
from costmodel.inference.virtual_engine import VirtualEngine

PIECES_PER_STEP = 6
MAX_PIECES_PER_PROMPT = 8
LONGEST_BACKLOG_PROMPTS = 32
MAX_STATES = 400
ARRIVAL_MOMENTS = (np.arange(4) + 0.5) / 4
COUNT_POINTS = 10
BINS = 300
_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(MAX_STATES + 1)])
ITERATIONS = 2
_FREQUENCIES = np.linspace(0.01, 40, 400)  # in radians over one answer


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
        return int(np.clip(round(PIECES_PER_STEP * self.engine.prompt_tokens / STEP_TOKENS), 1, MAX_PIECES_PER_PROMPT))

    @cached_property
    def budget(self) -> int:
        """The most pieces that one step takes."""
        by_tokens = round(self.pieces * STEP_TOKENS / self.engine.prompt_tokens)
        # Short prompts never fill a step, so the chain need only reach as many as could arrive during one.
        longest_s = self.engine.mixed_s(self.batch, min(STEP_TOKENS, self.engine.max_batch * self.engine.prompt_tokens))
        ever_needed = self.pieces * (2 * self.requests_per_s * float(longest_s) + 16)
        return int(np.clip(by_tokens, 1, min(self.pieces * self.engine.max_batch, ever_needed, MAX_STATES // 2)))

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

    @property
    def prompt_s(self) -> float:
        """What one prompt adds to the steps, on average. It falls under load, as prompts share steps."""
        taken = np.minimum(np.arange(len(self.backlog)), self.budget)[1:]
        steps = np.maximum(taken * self.engine.prompt_tokens / self.pieces / STEP_TOKENS, 1)
        added_s = self.step_s[taken] - steps * self.engine.decode_s(self.batch)
        return float(self.pieces * (self.backlog[1:] @ added_s) / (self.backlog[1:] @ taken))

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
        followers = max(float(np.average(behind, weights=probabilities) - usual), 0)

        logs = np.log(times_s / times_s.min()).ravel()
        bins = (logs * (BINS / max(logs.max(), 1e-9))).astype(int)
        weights, sums = np.bincount(bins, probabilities.ravel()), np.bincount(bins, (probabilities * times_s).ravel())
        filled = weights > 1e-12 * weights.sum()
        return TtftDistribution(sums[filled] / weights[filled], weights[filled] / weights.sum(), followers)


@dataclass(frozen=True)
class Latency:
    ttft_s: float
    tpot_s: float
    ttft_tail_s: float
    tpot_tail_s: float
    batch: float
    queued: float
    prefill_share: float
    utilization: float
    """The rate over the most that the engine could serve."""


@dataclass(frozen=True)
class Occupancy:
    """The requests in an engine, as a birth-death chain whose rate of completions depends on their number."""

    mean: float
    """The mean number in the batch."""
    idle_probability: float
    full_probability: float
    utilization: float


def occupancy(engine: VirtualEngine, requests_per_s: float, prompt_s: float) -> Occupancy | None:
    """None where requests come faster than they can leave."""
    counts = np.arange(engine.max_batch + 1.0)
    rates = np.maximum.accumulate(engine.completions_per_s(counts[1:], prompt_s))
    # A full pool frees slots in convoys, whose prompts then share steps and hide less behind the decodes.
    utilization = requests_per_s / min(float(rates[-1]), engine.most_requests_per_s)
    if utilization >= 1:
        return None
    # The chain spreads a prompt's cost over its request's life. Really it is paid at once and holds up every answer,
    # so an answer also waits for the prompts queued behind its own, and the count varies by 1 / (1 - load) times more.
    answer_share = 1 - engine.max_batch / (
        engine.max_batch + (engine.output_tokens - 1) * STEP_TOKENS / engine.prompt_tokens
    )
    load = min(requests_per_s * prompt_s, 0.95) * answer_share
    held_up_s = prompt_s * load / (1 - load)
    logs = np.concatenate([[0], np.cumsum(np.log(requests_per_s * (1 / rates + held_up_s / counts[1:])))])
    probabilities, burstier = _with_queue(logs, utilization), _with_queue(logs * (1 - load), utilization)
    return Occupancy(float(probabilities @ counts), float(probabilities[0]), float(burstier[-1]), utilization)


def _with_queue(log_probabilities: Column, utilization: float) -> Column:
    """Normalises the chain's distribution. The last state takes in the geometric tail of those who wait."""
    probabilities = np.exp(log_probabilities - log_probabilities.max())
    probabilities[-1] /= 1 - utilization
    return np.asarray(probabilities / probabilities.sum())


def latency(engine: VirtualEngine, requests_per_s: float, quantile: float) -> Latency | None:
    """None where the engine is overloaded. The batch and the cost of a prompt depend on each other, so both iterate."""
    prompt_s = engine.prompt_s(engine.max_batch, min(STEP_TOKENS, engine.max_batch * engine.prompt_tokens))
    occupied = occupancy(engine, requests_per_s, prompt_s)
    for _ in range(ITERATIONS):
        if occupied is None:
            return None
        decoding_fraction = 1 - occupied.idle_probability / max(
            1 - requests_per_s * prompt_s, occupied.idle_probability, 1e-9
        )
        queue = PromptQueue(
            engine,
            requests_per_s,
            _decoding(engine, occupied, requests_per_s, prompt_s),
            decoding_fraction * (engine.output_tokens > 1),
        )
        prompt_s = queue.prompt_s
        occupied = occupancy(engine, requests_per_s, prompt_s)
    if occupied is None:
        return None

    times_s, probabilities, followers = queue.ttft_distribution()
    slot_wait_s = _slot_wait_s(engine, requests_per_s, occupied)
    batch = min(_decoding(engine, occupied, requests_per_s, prompt_s) + 1, engine.max_batch)
    tpot_s, tpot_tail_s = tpot_mean_and_tail_s(engine, requests_per_s, batch, prompt_s, followers, quantile)
    return Latency(
        ttft_s=engine.frontend_s + float(probabilities @ times_s) + occupied.full_probability * slot_wait_s,
        tpot_s=tpot_s,
        ttft_tail_s=engine.frontend_s
        + _quantile_s(times_s, probabilities, occupied.full_probability, slot_wait_s, quantile),
        tpot_tail_s=tpot_tail_s,
        batch=batch,
        queued=requests_per_s * occupied.full_probability * slot_wait_s,
        prefill_share=requests_per_s * prompt_s,
        utilization=occupied.utilization,
    )


def _decoding(engine: VirtualEngine, occupied: Occupancy, requests_per_s: float, prompt_s: float) -> float:
    """The requests that hold a slot, less those still at their prompt."""
    return max(occupied.mean - requests_per_s * prompt_s, 0) * (engine.output_tokens > 1)


def _slot_wait_s(engine: VirtualEngine, requests_per_s: float, occupied: Occupancy) -> float:
    """The mean wait of those who find the batch full: half that of M/M/c, times Cosmetatos's correction."""
    load, slots = occupied.utilization, engine.max_batch
    correction = (1 - load) * (slots - 1) * (math.sqrt(4 + 5 * slots) - 2) / (16 * load * slots)
    return load / (requests_per_s * (1 - load)) * min((1 + correction) / 2, 1)


def _quantile_s(
    times_s: Column, probabilities: Column, wait_probability: float, wait_s: float, quantile: float
) -> float:
    """The quantile of a time drawn from the table plus, with `wait_probability`, an exponential wait."""
    longest_s = times_s[-1] - wait_s * math.log((1 - quantile) / 2)
    trials_s = np.union1d(times_s, np.geomspace(times_s[0], longest_s, 150)) if wait_probability > 1e-4 else times_s
    slack_s = trials_s[:, np.newaxis] - times_s
    within = ((slack_s >= 0) * (1 - wait_probability * np.exp(-np.maximum(slack_s, 0) / wait_s))) @ probabilities
    return float(np.interp(quantile, within, trials_s))


def tpot_mean_and_tail_s(
    engine: VirtualEngine, requests_per_s: float, batch: float, prompt_s: float, followers: float, quantile: float
) -> tuple[float, float]:
    """The mean and the quantile of a request's TPOT.

    It starts with `followers` more prompts waiting than usual: those that came while its own was read.
    Each arrival lengthens an answer by its prompt at once, and by its decodes over the length of its own answer.
    Longer answers see more arrivals in turn, so the noise of the arrivals passes through a linear filter with feedback.
    """
    gaps, decode_s = max(engine.output_tokens - 1, 1), float(engine.decode_s(batch))
    prompt_load = requests_per_s * prompt_s * (engine.max_batch > 1)
    longest_s = float(engine.mixed_s(engine.max_batch, STEP_TOKENS))
    mean_s = min((decode_s + followers * prompt_s * (engine.max_batch > 1) / gaps) / (1 - prompt_load), longest_s)
    if engine.max_batch == 1:
        return mean_s, mean_s
    arrivals = requests_per_s * mean_s * gaps

    fewer, more = batch / 2, min(1.5 * batch + 1, engine.max_batch)
    decodes_s = gaps * max(float(engine.decode_s(more) - engine.decode_s(fewer)), 0) / (more - fewer)
    decode_load = min(requests_per_s * decodes_s, 0.98 * (1 - prompt_load))
    box = (1 - np.exp(-1j * _FREQUENCIES)) / (1j * _FREQUENCIES)
    gain_s = (prompt_s + decodes_s * box) / (1 - prompt_load - decode_load * box)
    window = np.abs(box) ** 2
    deviation_s = math.sqrt(arrivals * float(np.average(np.abs(gain_s) ** 2, weights=window))) / gaps

    # Cornish-Fisher, with the skew of a Poisson count of clusters.
    load, z = prompt_load + decode_load / 2, NormalDist().inv_cdf(quantile)
    skew = min((1 + 2 * load) / math.sqrt(arrivals * (1 - load)), 2)
    tail_s = mean_s + deviation_s * (z + skew * (z**2 - 1) / 6)
    # An answer cannot outlast the prompts of everyone who could take a slot beside it.
    crowded_s = float(engine.decode_s(engine.max_batch)) + (engine.max_batch - 1) * prompt_s / gaps
    return min(mean_s, crowded_s), float(np.clip(tail_s, min(decode_s, crowded_s), min(crowded_s, longest_s)))
