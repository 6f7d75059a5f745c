"""Latency and throughput under a static batch, closed-loop users, or saturation.

The figures are for a virtual engine: an instance or, as vLLM has it, one of the `pp` batches that it has in flight.
"""

from dataclasses import dataclass

import numpy as np

from costmodel.core.units import MILLI, Array
from costmodel.inference.layouts import Layouts
from costmodel.inference.memory import serving_memory
from costmodel.inference.spec import Load
from costmodel.inference.step import instance_step
from costmodel.inference.traffic import kv_transfer_s
from costmodel.inference.workload import Workload


@dataclass(frozen=True)
class ServingMetrics:
    """Mean latencies, and the throughput of all the GPUs together."""

    ttft_s: Array
    tpot_s: Array
    requests_per_s: Array
    batch: Array
    """Sequences in one step of one replica."""
    queued: Array
    """Requests that wait for room in the KV pool, or under the engine's limit."""
    prefill_share: Array
    """Of the engine's time."""


def virtual_engines(layouts: Layouts, requests: Array) -> Array:
    return np.minimum(layouts.instances * layouts.pp, requests)


def max_requests(workload: Workload, layouts: Layouts) -> Array:
    """The most that one replica runs at once."""
    return np.minimum(serving_memory(workload, layouts).max_requests, workload.max_sequences)


def max_batch(workload: Workload, layouts: Layouts) -> Array:
    """The largest batch of one virtual engine. A pipeline's stages share their KV pool and their limit."""
    return np.maximum(max_requests(workload, layouts) * layouts.attention_replicas / layouts.pp, 1)


def step_tokens(workload: Workload, layouts: Layouts) -> Array:
    """The most prompt tokens in one step of a virtual engine."""
    return workload.step_tokens * layouts.attention_replicas


def outside_s(workload: Workload, layouts: Layouts) -> Array:
    """What a first token waits for outside the engine. With separate pools, the prefill pool counts it all."""
    if workload.role == "decode":
        return 0.0
    if workload.role == "both":
        return workload.engine.frontend_s
    return workload.engine.frontend_s + workload.constants["handoff_ms"] * MILLI + kv_transfer_s(workload, layouts)


def reading_s(workload: Workload, layouts: Layouts, prompts: Array = 1.0) -> Array:
    """The time to read so many prompts, with nothing to decode."""
    tokens = prompts * workload.prompt_tokens
    steps: Array = np.ceil(tokens / (workload.step_tokens * np.minimum(layouts.attention_replicas, prompts)))
    return steps * instance_step(workload, layouts, prompts=tokens / steps).time_s


def in_each_replica(layouts: Layouts, batch: Array) -> Array:
    return np.maximum(batch / layouts.attention_replicas, 1)


def static_batch(workload: Workload, layouts: Layouts, requests: int) -> ServingMetrics:
    """Every prompt is read, then every answer is written. What the KV pool cannot hold waits for a later round."""
    engines = virtual_engines(layouts, requests)
    each = np.ceil(requests / engines)
    rounds = np.ceil(each / max_batch(workload, layouts))
    batch = each / rounds
    prefill_s = 0.0 if workload.role == "decode" else reading_s(workload, layouts, batch)
    decode_s = instance_step(workload, layouts, decodes=batch).time_s
    round_s = prefill_s + workload.decode_steps * decode_s
    return ServingMetrics(
        ttft_s=prefill_s + (rounds - 1) / 2 * round_s,
        tpot_s=decode_s / workload.tokens_per_step,
        requests_per_s=requests / (rounds * round_s),
        batch=in_each_replica(layouts, batch),
        queued=(each - batch) * engines,
        prefill_share=prefill_s / round_s,
    )


@dataclass(frozen=True)
class _Request:
    """One request's time in a virtual engine that always holds the same number."""

    first_token_s: Array
    whole_s: Array
    decode_step_s: Array
    prefill_share: Array


def _decoded(workload: Workload, layouts: Layouts, batch: Array) -> _Request:
    decode_s = instance_step(workload, layouts, decodes=batch).time_s
    return _Request(0.0, workload.decode_steps * decode_s, decode_s, 0.0)


def _read(workload: Workload, layouts: Layouts, batch: Array) -> _Request:
    tokens = batch * workload.prompt_tokens
    each_step = np.minimum(tokens, workload.step_tokens * np.minimum(layouts.attention_replicas, batch))
    whole_s = tokens / each_step * instance_step(workload, layouts, prompts=each_step).time_s
    return _Request(whole_s, whole_s, 0.0, 1.0)


def _read_and_decoded(workload: Workload, layouts: Layouts, batch: Array) -> _Request:
    """Continuous batching. While one request is answered, every other user's prompt passes through the same steps."""
    constants, prompt_tokens, budget = workload.constants, workload.prompt_tokens, step_tokens(workload, layouts)
    decode_s = instance_step(workload, layouts, decodes=batch).time_s

    # Users who finish together come back together, so their prompts share steps.
    convoy = 1 + constants["convoy_share"] * (np.clip(budget / prompt_tokens, 1, batch) - 1)
    tokens = np.minimum(np.maximum(convoy, batch / (workload.decode_steps + 1)) * prompt_tokens, budget)
    mixed_s = instance_step(workload, layouts, prompts=tokens, decodes=batch).time_s
    steps_per_prompt = prompt_tokens / tokens
    prompt_s = steps_per_prompt * (mixed_s - decode_s)
    own_steps = np.maximum(steps_per_prompt, 1)
    steps = np.maximum(own_steps + workload.decode_steps, batch * steps_per_prompt)
    whole_s = steps * decode_s + batch * prompt_s

    running_s = constants["steps_before_prefill"] * mixed_s + workload.engine.steps_ahead * decode_s
    first_token_s = own_steps * mixed_s + (1 - 1 / batch) * running_s
    first_token_s = first_token_s + constants["burst_share"] * (batch - 1) / 2 * steps_per_prompt * mixed_s
    first_token_s = np.minimum(first_token_s, whole_s - workload.decode_steps * decode_s)
    decode_step_s = (whole_s - first_token_s) / workload.decode_steps
    return _Request(first_token_s, whole_s, decode_step_s, batch * prompt_s / whole_s)


def closed_loop(workload: Workload, layouts: Layouts, users: Array) -> ServingMetrics:
    """Each user sends a request as soon as their last one ends."""
    engines = virtual_engines(layouts, users)
    batch = np.minimum(users / engines, max_batch(workload, layouts))
    phases = _decoded if workload.role == "decode" else _read_and_decoded if workload.decode_steps else _read
    request = phases(workload, layouts, batch)
    # Little's law gives the wait of those that the engine cannot hold.
    waiting = users / engines - batch
    waiting_s = outside_s(workload, layouts) + waiting / batch * request.whole_s
    return ServingMetrics(
        ttft_s=waiting_s + request.first_token_s,
        tpot_s=request.decode_step_s / workload.tokens_per_step,
        requests_per_s=users / (waiting_s + request.whole_s),
        batch=in_each_replica(layouts, batch),
        queued=waiting * engines,
        prefill_share=request.prefill_share,
    )


def room_for_users(workload: Workload, layouts: Layouts) -> Array:
    return max_requests(workload, layouts) * layouts.replicas


def saturated(workload: Workload, layouts: Layouts) -> ServingMetrics:
    """As many users as there is room for."""
    return closed_loop(workload, layouts, room_for_users(workload, layouts))


def serve(workload: Workload, layouts: Layouts, load: Load) -> ServingMetrics:
    """A rate of requests is left to `queueing`, and here stands for saturation."""
    if load.batch:
        return static_batch(workload, layouts, load.batch)
    if load.concurrency:
        return closed_loop(workload, layouts, float(load.concurrency))
    return closed_loop(workload, layouts, np.minimum(room_for_users(workload, layouts), load.requests or np.inf))
