"""Latency and throughput under a static batch, closed-loop users, or saturation."""

from dataclasses import dataclass

import numpy as np

from costmodel.core.units import Array
from costmodel.inference.engine import MAX_SEQUENCES, STEP_TOKENS
from costmodel.inference.layouts import Layouts
from costmodel.inference.memory import serving_memory
from costmodel.inference.spec import Load
from costmodel.inference.step import engine_step
from costmodel.inference.workload import Workload


@dataclass(frozen=True)
class ServingMetrics:
    """Mean latencies, and the throughput of all the GPUs together."""

    ttft_s: Array
    tpot_s: Array
    requests_per_s: Array
    batch: Array
    """Sequences in one step."""
    queued: Array
    """Requests that wait for room in the KV pool."""
    prefill_share: Array
    """Of the engine's time."""


def virtual_engines(layouts: Layouts, requests: Array) -> Array:
    """The batches in flight. A pipeline keeps one in each stage, so it acts as `pp` engines that share a KV pool."""
    return np.minimum(layouts.replicas * layouts.pp, requests)


def max_batch(workload: Workload, layouts: Layouts) -> Array:
    """The largest batch that one virtual engine can hold."""
    return np.clip(serving_memory(workload, layouts).max_requests / layouts.pp, 1 / layouts.pp, MAX_SEQUENCES)


def static_batch(workload: Workload, layouts: Layouts, requests: int) -> ServingMetrics:
    """Every prompt is read, then every answer is written. What the KV pool cannot hold waits for a later round."""
    engines = virtual_engines(layouts, requests)
    each = np.ceil(requests / engines)
    rounds = np.ceil(each / np.maximum(max_batch(workload, layouts), 1))
    batch = each / rounds
    prompt_tokens = batch * workload.prompt_tokens
    steps = np.ceil(prompt_tokens / STEP_TOKENS)
    prefill_s = steps * engine_step(workload, layouts, prompts=prompt_tokens / steps).time_s
    tpot_s = engine_step(workload, layouts, decodes=batch).time_s
    round_s = prefill_s + (workload.output_tokens - 1) * tpot_s
    return ServingMetrics(
        ttft_s=prefill_s + (rounds - 1) / 2 * round_s,
        tpot_s=tpot_s,
        requests_per_s=requests / (rounds * round_s),
        batch=batch,
        queued=(each - batch) * engines,
        prefill_share=prefill_s / round_s,
    )


def closed_loop(workload: Workload, layouts: Layouts, users: Array) -> ServingMetrics:
    """Continuous batching. While one request is answered, every other user's prompt passes through the same steps."""
    constants, engines = workload.constants, virtual_engines(layouts, users)
    batch = np.minimum(users / engines, np.maximum(max_batch(workload, layouts), 1))
    decode_s = engine_step(workload, layouts, decodes=batch).time_s

    # Users who finish together come back together, so their prompts share steps.
    convoy = 1 + constants["convoy_share"] * (
        np.clip(STEP_TOKENS / workload.prompt_tokens, 1, np.maximum(batch, 1)) - 1
    )
    step_tokens = np.minimum(np.maximum(convoy, batch / workload.output_tokens) * workload.prompt_tokens, STEP_TOKENS)
    mixed_s = engine_step(workload, layouts, prompts=step_tokens, decodes=batch).time_s
    steps_per_prompt = workload.prompt_tokens / step_tokens
    prompt_s = steps_per_prompt * (mixed_s - decode_s)
    own_steps = np.maximum(steps_per_prompt, 1)
    steps = np.maximum(own_steps + workload.output_tokens - 1, batch * steps_per_prompt)
    request_s = steps * decode_s + batch * prompt_s

    others_fraction = 1 - 1 / batch
    first_token_s = (own_steps + constants["steps_before_prefill"] * others_fraction) * mixed_s
    first_token_s = first_token_s + workload.engine.burst_share * (batch - 1) / 2 * steps_per_prompt * mixed_s
    first_token_s = np.minimum(first_token_s, request_s - (workload.output_tokens - 1) * decode_s)
    # Little's law gives the wait of those that the KV pool cannot hold.
    waiting = users / engines - batch
    frontend_s = workload.engine.frontend_s
    return ServingMetrics(
        ttft_s=frontend_s + first_token_s + waiting / batch * request_s,
        tpot_s=np.maximum((request_s - first_token_s) / max(workload.output_tokens - 1, 1), decode_s),
        requests_per_s=users / (frontend_s + request_s * (1 + waiting / batch)),
        batch=batch,
        queued=waiting * engines,
        prefill_share=batch * prompt_s / request_s,
    )


def saturated(workload: Workload, layouts: Layouts) -> ServingMetrics:
    """As many users as there is room for."""
    return closed_loop(workload, layouts, max_batch(workload, layouts) * layouts.replicas * layouts.pp)


def serve(workload: Workload, layouts: Layouts, load: Load) -> ServingMetrics:
    """A rate of requests is left to `queueing`, and here stands for saturation."""
    if load.batch:
        return static_batch(workload, layouts, load.batch)
    return closed_loop(workload, layouts, float(load.concurrency)) if load.concurrency else saturated(workload, layouts)
