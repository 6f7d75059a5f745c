"""Latency and its percentiles when requests reach one engine at random."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from costmodel.core.table import Column
from costmodel.inference.engine import STEP_TOKENS
from costmodel.inference.lane import Lane
from costmodel.inference.prompt_queue import PromptQueue

ROUNDS = 2
_FREQUENCIES = np.linspace(0.01, 40, 400)  # in radians over one answer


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
    """Of those that hold a slot."""
    idle_chance: float
    full_chance: float
    utilization: float


def occupancy(lane: Lane, requests_per_s: float, prompt_s: float) -> Occupancy | None:
    """None where requests come faster than they can leave."""
    counts = np.arange(lane.slots + 1.0)
    rates = np.maximum.accumulate(lane.completions_per_s(counts[1:], prompt_s))
    # A full pool frees slots in convoys, whose prompts then share steps and hide less behind the decodes.
    utilization = requests_per_s / min(float(rates[-1]), lane.most_requests_per_s)
    if utilization >= 1:
        return None
    # The chain spreads a prompt's cost over its request's life. Really it is paid at once and holds up every answer,
    # so an answer also waits for the prompts queued behind its own, and the count varies by 1 / (1 - load) times more.
    answer_share = 1 - lane.slots / (lane.slots + (lane.output_tokens - 1) * STEP_TOKENS / lane.prompt_tokens)
    load = min(requests_per_s * prompt_s, 0.95) * answer_share
    held_up_s = prompt_s * load / (1 - load)
    logs = np.concatenate([[0], np.cumsum(np.log(requests_per_s * (1 / rates + held_up_s / counts[1:])))])
    chances, burstier = _with_queue(logs, utilization), _with_queue(logs * (1 - load), utilization)
    return Occupancy(float(chances @ counts), float(chances[0]), float(burstier[-1]), utilization)


def _with_queue(log_chances: Column, utilization: float) -> Column:
    """The last chance takes in the geometric tail of those who wait."""
    chances = np.exp(log_chances - log_chances.max())
    chances[-1] /= 1 - utilization
    return np.asarray(chances / chances.sum())


def latency(lane: Lane, requests_per_s: float, quantile: float) -> Latency | None:
    """None where the engine is overloaded. The batch and the cost of a prompt depend on each other, so both iterate."""
    prompt_s = lane.prompt_s(lane.slots, min(STEP_TOKENS, lane.slots * lane.prompt_tokens))
    held = occupancy(lane, requests_per_s, prompt_s)
    for _ in range(ROUNDS):
        if held is None:
            return None
        decoding_share = 1 - held.idle_chance / max(1 - requests_per_s * prompt_s, held.idle_chance, 1e-9)
        queue = PromptQueue(
            lane,
            requests_per_s,
            _decoding(lane, held, requests_per_s, prompt_s),
            decoding_share * (lane.output_tokens > 1),
        )
        prompt_s = queue.prompt_s
        held = occupancy(lane, requests_per_s, prompt_s)
    if held is None:
        return None

    times_s, chances, followers = queue.first_tokens()
    slot_wait_s = _slot_wait_s(lane, requests_per_s, held)
    batch = min(_decoding(lane, held, requests_per_s, prompt_s) + 1, lane.slots)
    tpot_s, tpot_tail_s = token_gaps_s(lane, requests_per_s, batch, prompt_s, followers, quantile)
    return Latency(
        ttft_s=lane.frontend_s + float(chances @ times_s) + held.full_chance * slot_wait_s,
        tpot_s=tpot_s,
        ttft_tail_s=lane.frontend_s + _quantile_s(times_s, chances, held.full_chance, slot_wait_s, quantile),
        tpot_tail_s=tpot_tail_s,
        batch=batch,
        queued=requests_per_s * held.full_chance * slot_wait_s,
        prefill_share=requests_per_s * prompt_s,
        utilization=held.utilization,
    )


def _decoding(lane: Lane, held: Occupancy, requests_per_s: float, prompt_s: float) -> float:
    """The requests that hold a slot, less those still at their prompt."""
    return max(held.mean - requests_per_s * prompt_s, 0) * (lane.output_tokens > 1)


def _slot_wait_s(lane: Lane, requests_per_s: float, held: Occupancy) -> float:
    """The mean wait of those who find no slot: M/D/c by Cosmetatos's correction to half of M/M/c."""
    load, slots = held.utilization, lane.slots
    correction = (1 - load) * (slots - 1) * (math.sqrt(4 + 5 * slots) - 2) / (16 * load * slots)
    return load / (requests_per_s * (1 - load)) * min((1 + correction) / 2, 1)


def _quantile_s(times_s: Column, chances: Column, wait_chance: float, wait_s: float, quantile: float) -> float:
    """Of a time from the table plus, with some chance, an exponential wait."""
    longest_s = times_s[-1] - wait_s * math.log((1 - quantile) / 2)
    trials_s = np.union1d(times_s, np.geomspace(times_s[0], longest_s, 150)) if wait_chance > 1e-4 else times_s
    slack_s = trials_s[:, np.newaxis] - times_s
    within = ((slack_s >= 0) * (1 - wait_chance * np.exp(-np.maximum(slack_s, 0) / wait_s))) @ chances
    return float(np.interp(quantile, within, trials_s))


def token_gaps_s(
    lane: Lane, requests_per_s: float, batch: float, prompt_s: float, followers: float, quantile: float
) -> tuple[float, float]:
    """The mean and the quantile of a request's TPOT.

    It starts with `followers` more prompts waiting than usual: those that came while its own was read.
    Each arrival lengthens an answer by its prompt at once, and by its decodes over the length of its own answer.
    Longer answers see more arrivals in turn, so the noise of the arrivals passes through a linear filter with feedback.
    """
    gaps, decode_s = max(lane.output_tokens - 1, 1), float(lane.decode_s(batch))
    prompt_load = requests_per_s * prompt_s * (lane.slots > 1)
    longest_s = float(lane.mixed_s(lane.slots, STEP_TOKENS))
    mean_s = min((decode_s + followers * prompt_s * (lane.slots > 1) / gaps) / (1 - prompt_load), longest_s)
    if lane.slots == 1:
        return mean_s, mean_s
    arrivals = requests_per_s * mean_s * gaps

    fewer, more = batch / 2, min(1.5 * batch + 1, lane.slots)
    decodes_s = gaps * max(float(lane.decode_s(more) - lane.decode_s(fewer)), 0) / (more - fewer)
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
    crowded_s = float(lane.decode_s(lane.slots)) + (lane.slots - 1) * prompt_s / gaps
    return min(mean_s, crowded_s), float(np.clip(tail_s, min(decode_s, crowded_s), min(crowded_s, longest_s)))
