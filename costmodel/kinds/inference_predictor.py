"""A measured serving run's figures as a function of the constants, for fits that try many values at once."""

from dataclasses import replace

import numpy as np

from costmodel.catalog import Catalog
from costmodel.core.constants import Constants
from costmodel.core.units import GIB, MILLI, Array, scalar
from costmodel.inference.deployment import deploy
from costmodel.inference.instances import PricedLayouts
from costmodel.inference.job import ServingJob
from costmodel.inference.loads import closed_loop, serve
from costmodel.inference.memory import MEMORY_CONSTANTS, serving_memory
from costmodel.inference.separate_pools import serve_in_pools
from costmodel.inference.spec import InferenceSpec
from costmodel.inference.step import instance_step
from costmodel.inference.workload import Workload
from costmodel.kinds.base import Predictor

KV_POOL_GIB = "memory_breakdown_gib.kv_cache"


def predictor(spec: InferenceSpec, catalog: Catalog, constants: Constants) -> Predictor:
    job = ServingJob.of(spec, catalog, constants)
    chosen = deploy(job).options[:1]
    memory_constants = {name: job.constants[name] for name in MEMORY_CONSTANTS}

    def predict(trial: Constants) -> dict[str, Array]:
        workload = replace(job.workload, constants={**trial, **memory_constants})
        pool = {KV_POOL_GIB: serving_memory(replace(workload, constants=trial), chosen).pool_bytes / GIB}
        if not np.isnan(chosen.utilization[0]):
            return pool | _near_a_rate(job.workload, workload, chosen)
        metrics = (
            serve_in_pools(workload, chosen.prefill, chosen, spec.load)
            if spec.prefill
            else serve(workload, chosen, spec.load)
        )
        return pool | {
            "output_tokens_per_s": metrics.requests_per_s * spec.output_tokens,
            "tpot_ms": metrics.tpot_s / MILLI,
            "ttft_ms": metrics.ttft_s / MILLI,
        }

    return Predictor(predict, job.features(scalar(chosen.instance_gpus), scalar(chosen.batch)))


def _near_a_rate(solved: Workload, trial: Workload, chosen: PricedLayouts) -> dict[str, Array]:
    """The queueing model takes one setting at a time, so its answer for `solved` is scaled to the trials.

    Slower steps keep more requests in the engine, which slows them further: a change grows by 1 / (1 - elasticity).
    """
    users = chosen.batch * chosen.replicas * chosen.pp
    tpot_s, more_s = (closed_loop(solved, chosen, users * share).tpot_s for share in (1, 1.1))
    feedback = 1 / (1 - np.clip(np.log(more_s / tpot_s) / np.log(1.1), 0, 0.9))
    slowdown = (closed_loop(trial, chosen, users).tpot_s / tpot_s) ** feedback

    def own_and_ahead_s(workload: Workload, slower: Array) -> tuple[Array, Array]:
        batch = chosen.batch * chosen.attention_replicas
        own_s = instance_step(workload, chosen, prompts=workload.prompt_tokens, decodes=batch * slower).time_s
        decode_s = instance_step(workload, chosen, decodes=batch * slower).time_s
        return own_s + decode_s / 2, workload.engine.frontend_s + workload.engine.steps_ahead * decode_s

    (solved_s, solved_ahead_s), (own_s, ahead_s) = own_and_ahead_s(solved, 1.0), own_and_ahead_s(trial, slowdown)
    ttft_s = ahead_s + np.maximum(chosen.ttft_s - solved_ahead_s, solved_s / 2) * own_s / solved_s
    return {"tpot_ms": chosen.tpot_s * slowdown / MILLI, "ttft_ms": ttft_s / MILLI}
