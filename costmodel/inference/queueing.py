"""Latency and its percentiles when requests reach one engine at a rate: as a Poisson process, or evenly.

For random arrivals three models are coupled. `test_simulation.py` checks them against the event simulation.

- The requests in the engine are a birth-death chain with load-dependent service (`occupancy`): Kleinrock, *Queueing
  Systems* vol. 1, 1975, ch. 3. Those that find the batch full wait as in M/D/c, by the approximation of Cosmetatos,
  "Approximate explicit formulae for the average queueing time in the processes (M/D/r) and (D/M/r)", INFOR 13, 1975.
- Prompts wait in a `PromptQueue`.
- The time between tokens is shot noise from the arrivals (`step_mean_and_tail_s`). Its variance is by Campbell's
  theorem, and its quantile by the expansion of Cornish and Fisher, "Moments and cumulants in the specification of
  distributions", 1938.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from costmodel.core.table import Column
from costmodel.core.units import Array
from costmodel.inference.lengths import PROBABILITIES
from costmodel.inference.prompt_queue import PromptQueue, TtftDistribution
from costmodel.inference.virtual_engine import VirtualEngine

ITERATIONS, EVEN_ITERATIONS = 2, 8
EVEN_MOMENTS = 20
NO_PROMPT = TtftDistribution(np.array([1e-9]), np.ones(1), 0.0)
"""In a decode pool a request waits only for a slot."""
_FREQUENCIES = np.linspace(0.01, 40, 400)  # in radians over one answer
_BOX = (1 - np.exp(-1j * _FREQUENCIES)) / (1j * _FREQUENCIES)  # the spectrum of what lasts as long as an answer
_WINDOW = np.abs(_BOX) ** 2 / (np.abs(_BOX) ** 2).sum()
_TRIAL_POWERS = np.linspace(0, 1, 150)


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


def occupancy(
    engine: VirtualEngine, requests_per_s: float, utilization: float, prompt_s: float, batch: float
) -> Occupancy:
    """`prompt_s` is a prompt's cost beside `batch` decodes. With more requests than usual it may be less."""
    counts = np.arange(engine.max_batch + 1.0)
    each_s: Array = prompt_s
    if engine.prompt_tokens:
        step_s = float(engine.decode_s(batch)) / max(1 - requests_per_s * prompt_s, 1e-3)
        usual = max(batch, requests_per_s * (engine.decode_steps + 1) * step_s)  # by Little's law
        shared_s = engine.shared_prompt_s(batch, np.maximum(counts, usual))
        each_s = prompt_s * np.minimum(shared_s[1:] / max(shared_s[0], 1e-12), 1)
    rates = np.maximum.accumulate(1 / (1 / engine.completions_per_s(counts[1:], 0) + each_s))
    # The chain spreads a prompt's cost over its request's life. Really it is paid at once and holds up every answer,
    # so an answer also waits for the prompts queued behind its own, and the count varies by 1 / (1 - load) times more.
    answer_tokens = engine.decode_steps * engine.step_tokens
    answer_share = answer_tokens / (answer_tokens + engine.max_batch * engine.prompt_tokens)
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


def latency(engine: VirtualEngine, requests_per_s: float, quantile: float, *, even: bool = False) -> Latency | None:
    """None where the engine is overloaded."""
    if (utilization := requests_per_s / engine.most_requests_per_s) >= 1:
        return None
    if even:
        return _evenly(engine, requests_per_s, utilization, quantile)
    return _at_random(engine, requests_per_s, utilization, quantile)


def _at_random(engine: VirtualEngine, requests_per_s: float, utilization: float, quantile: float) -> Latency:
    """The batch and the cost of a prompt depend on each other, so both iterate."""
    prompt_s, queue = engine.saturated_prompt_s, None
    occupied = occupancy(engine, requests_per_s, utilization, prompt_s, engine.max_batch)
    for _ in range(ITERATIONS if engine.prompt_tokens else 0):
        idle = occupied.idle_probability
        decoding_fraction = (1 - idle / max(1 - requests_per_s * prompt_s, idle, 1e-9)) * (engine.decode_steps > 0)
        beside = _decoding(engine, occupied.mean, requests_per_s, prompt_s)
        queue = PromptQueue(engine, requests_per_s, beside, decoding_fraction)
        prompt_s = queue.prompt_s
        occupied = occupancy(engine, requests_per_s, utilization, prompt_s, beside)

    batch = min(_decoding(engine, occupied.mean, requests_per_s, prompt_s) + 1, engine.max_batch)
    first = NO_PROMPT
    if queue:
        first = _behind_longer_prompts(queue)
        first = _as_lengths_vary(engine, first, queue.batch, queue.decoding_fraction)
    slot_wait_s = _slot_wait_s(engine, requests_per_s, occupied)
    step_s, tail_step_s = step_mean_and_tail_s(engine, requests_per_s, batch, queue, first.followers, quantile)
    return Latency(
        ttft_s=engine.outside_s + float(first.probabilities @ first.times_s) + occupied.full_probability * slot_wait_s,
        tpot_s=step_s / engine.tokens_per_step,
        ttft_tail_s=engine.outside_s + _quantile_s(first, occupied.full_probability, slot_wait_s, quantile),
        tpot_tail_s=tail_step_s / engine.tokens_per_step,
        batch=batch,
        queued=requests_per_s * occupied.full_probability * slot_wait_s,
        prefill_share=requests_per_s * prompt_s,
        utilization=utilization,
    )


def _evenly(engine: VirtualEngine, requests_per_s: float, utilization: float, quantile: float) -> Latency:
    """The engine settles at the batch that completes requests as fast as they come. Only their lengths vary."""
    counts, held, prompts = np.arange(engine.max_batch + 1.0), float(engine.max_batch), 1.0
    for _ in range(EVEN_ITERATIONS):
        beside = held * (engine.decode_steps > 0)
        prompt_s = engine.prompt_s(beside, min(prompts * engine.prompt_tokens, engine.step_tokens))
        rates = np.maximum.accumulate(engine.completions_per_s(counts, prompt_s))
        held = float(np.interp(requests_per_s, rates, counts))
        own_s = float(engine.mixed_s(beside, prompts * engine.prompt_tokens))
        prompts = float(np.clip(requests_per_s * own_s, 1, max(engine.step_tokens / max(engine.prompt_tokens, 1), 1)))
    batch, load = max(_decoding(engine, held, requests_per_s, prompt_s), 1), min(requests_per_s * prompt_s, 0.99)
    decode_s, steps = float(engine.decode_s(batch)), max(engine.decode_steps, 1)
    others = max(held - 1, 0) * (engine.max_batch > 1)
    step_s = decode_s + others * prompt_s / steps
    first = NO_PROMPT
    if engine.prompt_tokens:
        busy = float(held > 1)
        running_s = busy * (own_s if prompts > 1 else decode_s) * (np.arange(EVEN_MOMENTS) + 0.5) / EVEN_MOMENTS
        first = TtftDistribution.binned(own_s + running_s, np.ones(EVEN_MOMENTS))
        first = _as_lengths_vary(engine, first, beside, busy)
    wait_probability, wait_s = _wait_in_turn(engine, requests_per_s, beside, prompts)
    # The prompts that an answer meets vary in length, and so does the number of answers beside it.
    slope_s = float(engine.decode_s(batch + 1)) - decode_s
    variance = others * (engine.prompt_variation * (prompt_s / steps) ** 2 + engine.answer_variation * slope_s**2 / 2)
    tail_step_s = step_s + NormalDist().inv_cdf(quantile) * math.sqrt(variance) / (1 - load)
    return Latency(
        ttft_s=engine.outside_s + float(first.probabilities @ first.times_s) + wait_probability * wait_s,
        tpot_s=step_s / engine.tokens_per_step,
        ttft_tail_s=engine.outside_s + _quantile_s(first, wait_probability, wait_s, quantile),
        tpot_tail_s=tail_step_s / engine.tokens_per_step,
        batch=batch,
        queued=0.0,
        prefill_share=load,
        utilization=utilization,
    )


def _lone_prompt_s(engine: VirtualEngine, batch: float) -> float:
    return max(engine.prompt_s(batch, min(engine.prompt_tokens, engine.step_tokens)), 1e-9)


def _wait_in_turn(engine: VirtualEngine, requests_per_s: float, batch: float, prompts: float) -> tuple[float, float]:
    """The chance of a wait behind a long prompt in D/G/1, and its mean length.

    Both are by Krämer and Langenbach-Belz, "Approximate formulae for the delay in the queueing system GI/G/1", 1976.
    """
    if engine.longer_by_s is None:
        return 0.0, 1.0
    prompt_s = _lone_prompt_s(engine, batch)
    variation = max(float(PROBABILITIES @ engine.longer_by_s**2) / prompt_s**2, 1e-9)
    if prompts > 1:  # they share steps, so one more costs what it adds at the margin
        prompt_s = float(np.ptp(engine.mixed_s(batch, np.array([prompts, prompts + 1]) * engine.prompt_tokens)))
    load = float(np.clip(requests_per_s * prompt_s, 1e-9, 0.99))
    mean_s = prompt_s * load / (1 - load) * variation / 2 * math.exp(-2 * (1 - load) / (3 * load * variation))
    probability = load - load * (1 - load) * (1 + load * variation) / (1 - load + load * variation * (1 + load))
    return (probability, mean_s / probability) if mean_s > 1e-9 else (0.0, 1.0)


def _behind_longer_prompts(queue: PromptQueue) -> TtftDistribution:
    """The queue's first tokens, where the prompts ahead vary in length.

    The mean wait grows by the variance's term in the Pollaczek-Khinchine formula. The prompt that an arrival finds in
    hand is drawn by its length, since a long one is in hand for longer. Of prompts that replicas read side by side,
    only one holds up the step.
    """
    engine, alike = queue.engine, queue.ttft_distribution()
    if engine.longer_by_s is None:
        return alike
    own_s = float(engine.mixed_s(queue.batch, engine.prompt_tokens))
    behind_s = np.maximum(alike.times_s - own_s - queue.decoding_fraction * float(engine.decode_s(queue.batch)) / 2, 0)
    load = min(queue.requests_per_s * queue.marginal_prompt_s, 0.99)
    in_turn = min(queue.prompt_s / _lone_prompt_s(engine, queue.batch), 1)
    longer_s = in_turn * queue.requests_per_s * float(PROBABILITIES @ engine.longer_by_s**2) / (2 * (1 - load))
    times_s = alike.times_s + longer_s * behind_s / max(float(alike.probabilities @ behind_s), 1e-12)
    sizes = np.maximum(1 + engine.longer_by_s / own_s, 0)
    found = PROBABILITIES * sizes / (PROBABILITIES @ sizes)
    varied_s = times_s[:, np.newaxis] + np.outer(np.minimum(behind_s, own_s), sizes - found @ sizes)
    varied_s = np.maximum(varied_s, alike.times_s[0])
    return TtftDistribution.binned(varied_s, np.outer(alike.probabilities, found), alike.followers)


def _as_lengths_vary(
    engine: VirtualEngine, alike: TtftDistribution, batch: float, busy_fraction: float
) -> TtftDistribution:
    """From the first tokens of prompts of the mean length, those of real ones. None beats a prompt read alone.

    A busy engine has its next step scheduled already. Where lengths vary, a request's own prompt may be longer.
    """
    decode_s = float(engine.decode_s(batch))
    times_s = np.maximum(alike.times_s, engine.alone_s) + engine.steps_ahead * busy_fraction * decode_s
    if engine.longer_by_s is None:
        return alike._replace(times_s=times_s)
    varied_s = np.maximum(times_s[:, np.newaxis] + engine.longer_by_s, decode_s)
    return TtftDistribution.binned(varied_s, np.outer(alike.probabilities, PROBABILITIES), alike.followers)


def _decoding(engine: VirtualEngine, held: float, requests_per_s: float, prompt_s: float) -> float:
    """The requests that hold a slot, less those still at their prompt."""
    return max(held - requests_per_s * prompt_s, 0) * (engine.decode_steps > 0)


def _slot_wait_s(engine: VirtualEngine, requests_per_s: float, occupied: Occupancy) -> float:
    """The mean wait of those who find the batch full: half that of M/M/c, times Cosmetatos's correction.

    It grows toward all of M/M/c's as answers vary in length.
    """
    load, slots = occupied.utilization, engine.max_batch
    correction = (1 - load) * (slots - 1) * (math.sqrt(4 + 5 * slots) - 2) / (16 * load * slots)
    alike = min((1 + correction) / 2, 1)
    return load / (requests_per_s * (1 - load)) * (alike + engine.answer_variation * (1 - alike))


def _quantile_s(first: TtftDistribution, wait_probability: float, wait_s: float, quantile: float) -> float:
    """The quantile of a time drawn from the table plus, with `wait_probability`, an exponential wait."""
    times_s, probabilities, _ = first
    within = np.cumsum(probabilities)
    if wait_probability <= 1e-4:
        return float(np.interp(quantile, within, times_s))
    longest_s = times_s[-1] - wait_s * math.log((1 - quantile) / 2)
    trials_s = np.union1d(times_s, times_s[0] * (longest_s / times_s[0]) ** _TRIAL_POWERS)
    last = np.searchsorted(times_s, trials_s, side="right") - 1
    # Of the times up to a trial t, those whose wait goes beyond it: the sum of p × exp((time - t) / wait).
    waiting = np.exp(np.logaddexp.accumulate(np.log(probabilities) + times_s / wait_s)[last] - trials_s / wait_s)
    return float(np.interp(quantile, within[last] - wait_probability * waiting, trials_s))


def step_mean_and_tail_s(
    engine: VirtualEngine,
    requests_per_s: float,
    batch: float,
    queue: PromptQueue | None,
    followers: float,
    quantile: float,
) -> tuple[float, float]:
    """The mean and the quantile of the time from step to step, averaged over a request's answer.

    It starts with `followers` more prompts waiting than usual: those that came while its own was read.
    Each arrival lengthens an answer by its prompt at once, and by its decodes over the length of its own answer.
    Longer answers see more arrivals in turn, so the noise of the arrivals passes through a linear filter with feedback.
    """
    gaps, decode_s = max(engine.decode_steps, 1), float(engine.decode_s(batch))
    if engine.max_batch == 1:
        return decode_s, decode_s
    # The queue's own mean step, and then what this request's batch and followers add, each at the margin.
    mean_prompt_s, prompt_s = (queue.prompt_s, queue.marginal_prompt_s) if queue else (0.0, 0.0)
    usual_s = float(engine.decode_s(queue.batch)) if queue else decode_s
    prompt_load = min(requests_per_s * prompt_s, 0.999)
    longest_s = float(engine.mixed_s(engine.max_batch, engine.step_tokens))
    mean_s = usual_s / max(1 - requests_per_s * mean_prompt_s, 1e-3)
    mean_s = min(
        max(mean_s + (decode_s - usual_s + followers * prompt_s / gaps) / (1 - prompt_load), decode_s), longest_s
    )
    arrivals = requests_per_s * mean_s * gaps

    fewer, more = batch / 2, min(1.5 * batch + 1, engine.max_batch)
    decodes_s = gaps * max(float(engine.decode_s(more) - engine.decode_s(fewer)), 0) / (more - fewer)
    decode_load = min(requests_per_s * decodes_s, 0.98 * (1 - prompt_load))
    gain_s = (prompt_s + decodes_s * _BOX) / (1 - prompt_load - decode_load * _BOX)
    deviation_s = math.sqrt(arrivals * float(np.abs(gain_s) ** 2 @ _WINDOW)) / gaps
    # Prompts that vary are larger shots, and short answers average over fewer of them.
    prompts_part = prompt_s / (prompt_s + decodes_s / 2 + 1e-12)
    deviation_s *= math.sqrt(1 + prompts_part**2 * engine.prompt_variation + prompts_part * engine.answer_variation)

    # Cornish-Fisher, with the skew of a Poisson count of clusters.
    load, z = prompt_load + decode_load / 2, NormalDist().inv_cdf(quantile)
    skew = min((1 + 2 * load) / math.sqrt(arrivals * (1 - load)), 2)
    tail_s = mean_s + deviation_s * (z + skew * (z**2 - 1) / 6)
    # An answer cannot outlast the prompts of everyone who could take a slot beside it.
    crowded_s = float(engine.decode_s(engine.max_batch)) + (engine.max_batch - 1) * mean_prompt_s / gaps
    return min(mean_s, crowded_s), float(np.clip(tail_s, min(decode_s, crowded_s), min(crowded_s, longest_s)))
