"""Puts a training result together: its figures, their ranges, and the assumptions behind them."""

import numpy as np

from costmodel.core.units import DAY_S, GIB, MEGA, scalar
from costmodel.training import caveats, remedies, sizing
from costmodel.training.flops import RunFlops, run_flops
from costmodel.training.job import TrainingJob
from costmodel.training.launch import launch
from costmodel.training.ranges import plan_ranges, throughput_range, whole_run
from costmodel.training.reliability import interruptions, spare_gpus
from costmodel.training.result import COMPUTE_PARTS, TrainingOption, TrainingResult
from costmodel.training.search import PricedLayouts, that_fit
from costmodel.training.step import Step, training_step
from costmodel.training.workload import TrainingRun, Workload

NOTABLE_SHARE, NOTABLE_TOGETHER = 0.15, 0.25
"""Where one overhead or all together take this much of the run, the largest is its bottleneck. Otherwise compute is."""


def plan_training(job: TrainingJob) -> TrainingResult:
    spec, sized = job.spec, sizing.size(job)
    run, workload, chosen = sized.run, sized.run.workload, sized.options[:1]
    option = training_options(job, workload, chosen)[0]
    gpus, step_s, days = option["gpus"], option["step_time_s"], option["days"]
    step, flops = training_step(workload, chosen), run_flops(workload, run.tokens)
    peak = workload.device.peak_flops_per_s(spec.precision)
    peak_flops = peak * gpus * run.steps * step_s
    stops = interruptions(run, float(gpus), run.steps * step_s)
    breakdown = _days_breakdown(run, step, flops, peak * gpus, days)
    fullest = max(step.memories, key=lambda memory: scalar(memory.total_bytes))

    fits = bool(that_fit(run, chosen))
    offers = [] if fits else remedies.remedies(job, run, chosen)
    offered = [(offer, training_options(offer.job, offer.workload, offer.chosen)[0]) for offer in offers]
    reason = sizing.missed_target(job, sized) if fits else remedies.out_of_memory(workload, chosen, offers)

    traffic_share = scalar(step.traffic_share)
    speed, features = throughput_range(job, workload, gpus, traffic_share), job.features(workload, gpus, traffic_share)
    mfu, watts = flops.total / peak_flops, job.hardware.sheet.tdp_w
    spares = spare_gpus(run, gpus)
    whole = whole_run(option)
    napkin_gpus = spec.gpus or gpus
    napkin_days = flops.six_nd / (napkin_gpus * peak * spec.assumed_mfu) / DAY_S
    return {
        "kind": spec.kind,
        **option,
        "model": job.named.facts,
        "hardware": job.hardware.facts,
        "calibration": job.calibration.facts(features),
        "tokens": run.tokens,
        "seq_len": job.seq_len,
        "global_batch": workload.global_batch,
        "precision": spec.precision,
        "method": spec.method,
        "objective": spec.objective,
        "teacher": job.teacher.facts if job.teacher else None,
        "stack": workload.recipe.stack_fields,
        "recipe": workload.recipe.fields,
        "whole_run_days": whole.days,
        "whole_run_gpu_hours": whole.gpu_hours,
        "whole_run_cost_usd": whole.cost_usd,
        "host_memory_gib": scalar(step.host_bytes) / GIB,
        "fits": fits,
        "meets_target": reason is None if spec.deadline_days or spec.budget_usd else None,
        "reason": reason,
        "would_fit": next((figures for offer, figures in offered if offer.keeps_the_job), None),
        "remedies": [{"change": offer.change, "spec": offer.patch, **figures} for offer, figures in offered],
        "mfu": mfu,
        "mfu_full_square": (flops.matmuls + flops.full_square_attention + flops.frozen_model) / peak_flops,
        "goodput": float(stops.goodput),
        "checkpoint_interval_s": float(stops.interval_s),
        "expected_failures": gpus * days * spec.reliability.failures_per_gpu_day,
        "spare_gpus": spares,
        "spare_cost_usd": job.hardware.cost_usd(float(sizing.gpu_hours(spares, days))),
        "energy_mwh": option["gpu_hours"] * watts / MEGA if watts else None,
        "flops_6nd": flops.six_nd,
        "flops_total": flops.total,
        "attention_ratio": job.model.attention_ratio(job.seq_len),
        "attention_ratio_rule": job.model.attention_ratio_rule(job.seq_len),
        "bottleneck": _bottleneck(breakdown) if fits else "memory",
        "days_breakdown": breakdown,
        "memory_breakdown_gib": {name: scalar(part) / GIB for name, part in fullest.parts.items()},
        "traffic_bytes_per_step_per_gpu": {name: scalar(sent) for name, sent in step.traffic_bytes.items()},
        "napkin": {
            "mfu": spec.assumed_mfu,
            "days": napkin_days,
            "gpu_hours": float(sizing.gpu_hours(napkin_gpus, napkin_days)),
        },
        "alternatives": training_options(job, workload, sized.options[1:]),
        "frontier": training_options(job, job.run.workload, sizing.frontier(sized.curve)),
        "gpus_at_slow_end": _gpus_at_slow_end(job, sized.curve),
        "launch": launch(job, run, chosen, max(scalar(part.recompute_fraction) for part in step.memories), fits=fits),
        "hardware_ranking": [],
        "ranges": plan_ranges(job, option, mfu, speed),
        "assumptions": job.calibration.assumptions(features)
        + caveats.assumptions(job, workload, stops, whole.gpu_hours),
        "warnings": sized.warnings + caveats.warnings(run, chosen, step) + speed.warnings + job.calibration.warnings,
    }


def training_options(job: TrainingJob, workload: Workload, priced: PricedLayouts) -> list[TrainingOption]:
    hours = np.asarray(sizing.gpu_hours(priced.gpus, priced.days))
    tokens_per_step = np.asarray(priced.workload(workload).tokens_per_step)
    return [
        {
            "gpus": int(priced.gpus[row]),
            "layout": priced.row(row),
            "data_parallel": int(priced.dp[row]),
            "memory_gib": float(priced.memory_bytes[row] / GIB),
            "step_time_s": float(priced.step_s[row]),
            "tokens_per_s_per_gpu": float(tokens_per_step[row] / priced.step_s[row] / priced.gpus[row]),
            "days": float(priced.days[row]),
            "gpu_hours": float(hours[row]),
            "cost_usd": job.hardware.cost_usd(float(hours[row])),
        }
        for row in range(len(priced))
    ]


def options_around(job: TrainingJob, plan: TrainingResult) -> list[TrainingOption]:
    """What the spec gives on fewer and more GPUs than the plan's."""
    return training_options(job, job.run.workload, sizing.sizes_around(job, plan["gpus"]))


def _days_breakdown(run: TrainingRun, step: Step, flops: RunFlops, flops_per_s: float, days: float) -> dict[str, float]:
    """From 6ND at peak to the planned days. `exact_count` takes off what 6ND counts but is never multiplied."""
    steps = {name: scalar(part_s) * run.steps / DAY_S for name, part_s in step.time_parts_s.items()}
    needed = {
        "6nd_at_peak": flops.six_nd,
        "exact_count": flops.matmuls - flops.six_nd,
        "attention": flops.causal_attention,
    }
    parts = {name: count / flops_per_s / DAY_S for name, count in needed.items()}
    parts["kernels"] = steps.pop("compute") - sum(parts.values())
    parts |= steps
    return parts | {"failures": days - sum(parts.values())}


def _bottleneck(breakdown: dict[str, float]) -> str:
    overheads = {name: days for name, days in breakdown.items() if name not in COMPUTE_PARTS}
    worst, days = max(overheads, key=overheads.__getitem__), sum(breakdown.values())
    notable = overheads[worst] >= NOTABLE_SHARE * days or sum(overheads.values()) >= NOTABLE_TOGETHER * days
    return worst if notable else "compute"


def _gpus_at_slow_end(job: TrainingJob, curve: PricedLayouts) -> int | None:
    """The fewest GPUs that make the deadline even at the slow end of their own range."""
    deadline_days, workload = job.spec.deadline_days, job.run.workload
    if deadline_days is None or not len(in_time := curve[curve.days <= deadline_days]):
        return None
    shares = np.asarray(training_step(in_time.workload(workload), in_time).traffic_share)
    for gpus, days, batch, share in zip(in_time.gpus, in_time.days, in_time.global_batch, shares, strict=True):
        speed = throughput_range(job, job.run_with(int(batch)).workload, int(gpus), float(share))
        if days / speed.low <= deadline_days:
            return int(gpus)
    return None
