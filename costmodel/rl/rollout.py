"""Sampling a step's answers. They all start together, the batch drains as they end, and the longest sets the end."""

from dataclasses import dataclass, replace

import numpy as np

from costmodel.core.checkpoints import checkpoint
from costmodel.core.pareto import pareto_front
from costmodel.core.table import Column
from costmodel.inference.layouts import Layouts, candidates
from costmodel.inference.loads import reading_s, virtual_engines
from costmodel.inference.memory import kv_bytes, serving_memory
from costmodel.inference.search import fitting, fitting_or_nearest
from costmodel.inference.step import instance_step
from costmodel.inference.workload import Workload
from costmodel.rl.job import RlJob

COLOCATED_MEMORY_SHARE = 0.8
"""Of a GPU, for an engine that takes turns on it. The trainer's own context and buffers stay."""
SEGMENTS = 12
"""The stretches of an answer, each of which is priced at one batch and one context. Early ones are the shortest."""
TAIL_SHARE = 0.1
"""The tail is the time in which fewer than this share of the answers are still being written."""
EVERY_COUNT = 64
"""Every number of instances up to this is tried, and beyond it their doubles."""


@dataclass(frozen=True)
class Rollouts(Layouts):
    """Times are the serving model's own, before what an RL loop adds."""

    rollout_s: Column
    tail_s: Column


def engine_workload(job: RlJob, *, colocated: bool) -> Workload:
    workload = job.sampler.workload
    share = {"memory_share": COLOCATED_MEMORY_SHARE} if colocated else {}
    return replace(workload, limits=workload.limits.model_copy(update=share))


def priced(job: RlJob, workload: Workload, layouts: Layouts) -> Rollouts:
    """Follows the engine that has the longest answer. What its KV pool cannot hold at once takes more rounds.

    A group's answers share one reading of their prompt, and its cache.
    """
    checkpoint()
    spec, lengths, prompt_tokens = job.spec, job.lengths, float(job.spec.prompt_tokens)
    answers = np.ceil(spec.samples_per_step / virtual_engines(layouts, spec.samples_per_step))
    prompts = np.ceil(answers / spec.answers_per_prompt)
    edges = lengths.longest_tokens * np.linspace(0, 1, SEGMENTS + 1) ** 2
    share, context_tokens = lengths.running_share(edges), prompt_tokens + (edges[:-1] + edges[1:])[:, np.newaxis] / 2
    running = 1 + (answers - 1) * share[:, np.newaxis]

    shared_bytes = kv_bytes(workload, layouts, prompt_tokens) * np.maximum(1 - prompts / running, 0)
    each_bytes = np.maximum(kv_bytes(workload, layouts, context_tokens) - shared_bytes, 1)
    in_a_replica = np.clip(serving_memory(workload, layouts).pool_bytes / each_bytes, 1, workload.max_sequences)
    batch = np.minimum(running, np.maximum(in_a_replica * layouts.attention_replicas / layouts.pp, 1))
    step_s = instance_step(workload, layouts, decodes=batch, context_tokens=context_tokens).time_s
    segments_s = np.diff(edges)[:, np.newaxis] / workload.tokens_per_step * running / batch * step_s
    total_s = reading_s(workload, layouts, prompts) + segments_s.sum(axis=0)
    in_the_tail = np.clip((edges[1:] - lengths.outlasted_by(TAIL_SHARE)) / np.diff(edges), 0, 1)
    return Rollouts(layouts.tp, layouts.pp, layouts.ep, layouts.gpus, total_s, in_the_tail @ segments_s)


def engine_layouts(job: RlJob, workload: Workload, gpus: int | None = None) -> Layouts:
    """A given `tp` is a whole engine, as RL frameworks mean it, unless `ep` is given too."""
    pinned = job.spec.rollout.layout
    layouts = candidates(workload, pinned, gpus, "rollout.layout")
    return layouts[layouts.ep <= layouts.tp] if pinned.tp and not pinned.ep else layouts


def curve(job: RlJob, workload: Workload) -> Rollouts:
    """The fastest rollout on each number of GPUs that beats every smaller number, of those whose engines start."""
    samples, instances = job.spec.samples_per_step, fitting(workload, engine_layouts(job, workload))
    if not instances:
        return Rollouts.one()[:0]
    counts = np.unique(np.outer(np.arange(1.0, EVERY_COUNT + 1), 2 ** np.arange(samples.bit_length())))
    # Of the counts that leave the busiest engine as many answers, only the smallest is of use.
    counts = counts[np.unique(np.ceil(samples / counts), return_index=True)[1]]
    grid = instances.cross("gpus", counts)
    tables = [grid.times(grid.gpus)]
    if isinstance(pool := job.spec.rollout.gpus, int):
        tables.append(instances[instances.gpus <= pool].within(pool))
    options = priced(job, workload, Layouts.stacked(tables))
    return options[pareto_front(options.gpus, options.rollout_s)]


def nearest(job: RlJob, workload: Workload, gpus: int | None) -> Rollouts:
    """For GPUs on which the curve has nothing."""
    options = priced(job, workload, fitting_or_nearest(workload, engine_layouts(job, workload, gpus)))
    return options[[np.argmin(options.rollout_s)]]
