"""Puts an RL result together."""

import math
from dataclasses import replace

from costmodel.core.results import RangeFactors, range_factors, ranges_around
from costmodel.core.units import DAY_S, GIB, scalar
from costmodel.inference.memory import serving_memory
from costmodel.rl import caveats, scaling
from costmodel.rl.job import RlJob
from costmodel.rl.result import RlResult, RolloutResult, TrainerResult
from costmodel.rl.search import Chosen, choose, whole_job, work_s
from costmodel.rl.step import host_bytes
from costmodel.rl.trainer import with_all_samples
from costmodel.training.flops import forward_flops, run_flops
from costmodel.training.ranges import whole_run, whole_run_ranges
from costmodel.training.recipe import NEWEST_YEAR
from costmodel.training.reliability import spare_gpus
from costmodel.training.step import training_step

OLDEST_MEASURED_YEAR = 2025


def plan_rl(job: RlJob) -> RlResult:
    spec, (search, chosen) = job.spec, choose(job)
    option, phases = scaling.option(job, chosen.placement, chosen.pair), chosen.phases_s(job.constants)
    gpus, step_s, days = option["gpus"], option["step_time_s"], option["days"]
    breakdown_s, busy_days = (
        {name: scalar(part_s) for name, part_s in phases.items()},
        scalar(work_s(job, phases)) / DAY_S,
    )
    by_phase = {name: part_s * (spec.steps - (name == "overlap")) / DAY_S for name, part_s in breakdown_s.items()}
    rollout, trainer = _rollout(chosen), _trainer(chosen)
    by_role = _memory_by_role_gib(job, rollout, trainer)
    problem = caveats.why_it_does_not_fit(job, search, chosen)
    reason = problem or caveats.missed_deadline(job, option)
    time, whole = _time_range(job, gpus), whole_run(option)
    peak_flops_per_s = job.update.device.peak_flops_per_s(spec.precision)
    result: RlResult = {
        "kind": spec.kind,
        **option,
        "model": job.named.facts,
        "hardware": job.hardware.facts,
        "calibration": job.trainer.calibration.facts() or job.sampler.calibration.facts(),
        "algorithm": spec.algorithm,
        "precision": spec.precision,
        "steps": spec.steps,
        "samples_per_step": spec.samples_per_step,
        "updates_per_step": spec.updates_per_step,
        "max_tokens": job.max_tokens,
        "tokens": spec.steps * spec.tokens_per_step,
        "fits": problem is None,
        "meets_target": reason is None if spec.deadline_days else None,
        "reason": reason,
        "step_breakdown_s": breakdown_s,
        "days_breakdown": by_phase | {"failures": days - busy_days},
        "bottleneck": "memory" if problem else "rollout" if _samples_longest(breakdown_s) else "trainer",
        "tokens_per_s_per_gpu": spec.tokens_per_step / step_s / gpus,
        "mfu": _step_flops(job) / (step_s * gpus * peak_flops_per_s),
        "goodput": busy_days / days,
        "spare_gpus": spare_gpus(whole_job(job), gpus),
        "whole_run_days": whole.days,
        "whole_run_gpu_hours": whole.gpu_hours,
        "whole_run_cost_usd": whole.cost_usd,
        "rollout": rollout,
        "trainer": trainer,
        "memory_gib": max(by_role.values()),
        "memory_by_role_gib": by_role,
        "host_memory_gib": scalar(host_bytes(job, chosen.trainer, colocated=chosen.is_colocated)) / GIB,
        "placements": scaling.placements(search, search.every_up_to or gpus),
        "most_useful_gpus": scaling.most_useful_gpus(search),
        "scaling": scaling.scaling(search, gpus),
        "ranges": ranges_around(time, step_time_s=step_s, days=days)
        | ranges_around(time, gpu_hours=option["gpu_hours"], cost_usd=option["cost_usd"])
        | whole_run_ranges(whole, time),
        "assumptions": caveats.assumptions(job, chosen),
        "warnings": [],
    }
    return result | {"warnings": caveats.warnings(job, chosen, result) + time.warnings}


def _samples_longest(breakdown_s: dict[str, float]) -> bool:
    others_s = sum(part_s for name, part_s in breakdown_s.items() if name not in ("rollout", "overlap", "switching"))
    return breakdown_s["rollout"] >= others_s


def _rollout(chosen: Chosen) -> RolloutResult:
    layout, lengths, memory = chosen.rollout, chosen.job.lengths, serving_memory(chosen.engine, chosen.rollout)
    parts = {"weights": memory.weight_bytes, "kv_cache": memory.pool_bytes, "runtime": memory.runtime_bytes}
    return {
        "gpus": int(layout.gpus[0]),
        "layout": layout.row(0),
        "replicas": int(layout.replicas[0]),
        "precision": chosen.engine.precisions.weights,
        "memory_breakdown_gib": {name: scalar(part) / GIB for name, part in parts.items()},
        "longest_response_tokens": lengths.longest_tokens,
        "capped_share": lengths.capped_share,
        "tail_share": scalar(layout.tail_s / layout.rollout_s),
    }


def _trainer(chosen: Chosen) -> TrainerResult:
    layout, recipe = chosen.trainer, chosen.job.trainer.recipe
    memories = training_step(with_all_samples(chosen.job, layout).workload(chosen.update), layout).memories
    fullest = max(memories, key=lambda memory: scalar(memory.total_bytes))
    return {
        "gpus": int(layout.gpus[0]),
        "layout": layout.row(0),
        "data_parallel": int(layout.dp[0]),
        "method": recipe.method,
        "stack": recipe.stack_fields,
        "recipe": recipe.fields,
        "memory_breakdown_gib": {name: scalar(part) / GIB for name, part in fullest.parts.items()},
    }


def _memory_by_role_gib(job: RlJob, rollout: RolloutResult, trainer: TrainerResult) -> dict[str, float]:
    """The reference's weights take the place of the policy's, and its pass keeps no activations."""
    parts, algorithm = trainer["memory_breakdown_gib"], job.spec.algorithm
    roles = {"rollout": sum(rollout["memory_breakdown_gib"].values()), "policy": sum(parts.values())}
    if algorithm != "dapo":
        roles["reference"] = roles["policy"] - parts["activations"]
    return roles | ({"critic": roles["policy"]} if algorithm == "ppo" else {})


def _step_flops(job: RlJob) -> float:
    """Sampling and each scoring are a forward pass."""
    spec, workload = job.spec, job.update
    length = workload.document_tokens or workload.seq_len
    forward = forward_flops(job.model, length) * spec.tokens_per_step / length
    trained, scored = 1 + (spec.algorithm == "ppo"), {"dapo": 2, "grpo": 3, "ppo": 4}[spec.algorithm]
    return trained * run_flops(workload, spec.tokens_per_step).total + scored * forward


def _time_range(job: RlJob, gpus: int) -> RangeFactors:
    """From the errors on each measured model, as predicted by constants that were fitted without it."""
    spec, recipe = job.spec, job.trainer.recipe
    beyond = {
        "any RL framework but NeMo RL": True,
        "PPO": spec.algorithm == "ppo",
        "RL with adapters": recipe.lora_rank,
        "speculation in a rollout": spec.rollout.speculative,
        f"software of {recipe.year}": not OLDEST_MEASURED_YEAR <= recipe.year <= NEWEST_YEAR,
    }
    unmeasured = tuple(what for what, applies in beyond.items() if applies) + job.model.unmeasured
    usual = range_factors("rl", family=job.hardware.sheet.family, gpus=gpus, unmeasured=unmeasured)
    # Three models cannot show which way the errors lean, so the slow side is never the shorter half of their span.
    return replace(usual, high=max(usual.high, math.sqrt(usual.high / usual.low)))
