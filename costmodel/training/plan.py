"""Puts a training result together."""

import numpy as np

from costmodel.core.results import Range, RangeFactors, ranges_around
from costmodel.core.units import DAY_S, GIB, MEGA, scalar
from costmodel.training import sizing
from costmodel.training.assumptions import training_assumptions
from costmodel.training.flops import RunFlops, run_flops
from costmodel.training.job import TrainingJob
from costmodel.training.launch import launch
from costmodel.training.memory import USABLE_SHARE
from costmodel.training.reliability import interruptions, spare_nodes
from costmodel.training.result import TrainingOption, TrainingResult
from costmodel.training.search import Priced
from costmodel.training.step import Step, training_step
from costmodel.training.uncertainty import exposure, memory_spread, throughput_spread

NOTABLE_SHARE = 0.15
"""An overhead that takes this much of the run is its bottleneck. Otherwise compute is."""


def plan_training(asked: TrainingJob) -> TrainingResult:
    sized = sizing.size(asked)
    job, spec = sized.job, asked.spec
    chosen, option = sized.options[:1], _options(job, sized.options)[0]
    gpus, step_s, days = option["gpus"], option["step_time_s"], option["days"]
    step, flops = training_step(job, chosen), run_flops(job)
    peak = job.device.peak_flops_per_s(spec.precision)
    peak_flops = peak * gpus * job.steps * step_s
    stops = interruptions(job, float(gpus), job.steps * step_s)
    breakdown = _days_breakdown(job, step, flops, peak * gpus, days)
    fullest = max(step.memories, key=lambda memory: scalar(memory.total_bytes))

    fits = bool(chosen.memory_bytes[0] <= job.device.memory_bytes)
    remedy = chosen[:0] if fits else sizing.what_would_fit(job, gpus)
    reason = sizing.missed_target(job, chosen) if fits else sizing.out_of_memory(job, chosen, remedy)
    step_exposure = scalar(exposure(step))
    speed, features = throughput_spread(job, gpus, step_exposure), job.features(gpus, step_exposure)
    mfu, watts = flops.total / peak_flops, job.hardware.sheet.tdp_w
    spare_gpus = spare_nodes(job, gpus) * job.hardware.gpus_per_node
    napkin_gpus = spec.gpus or gpus
    napkin_days = flops.six_nd / (napkin_gpus * peak * spec.assumed_mfu) / DAY_S
    return {
        "kind": spec.kind,
        **option,
        "model": job.named.facts,
        "hardware": job.hardware.facts,
        "calibration": job.calibration.facts(features),
        "tokens": spec.tokens,
        "seq_len": job.seq_len,
        "global_batch": job.global_batch,
        "precision": spec.precision,
        "method": spec.method,
        "fits": fits,
        "meets_target": reason is None if spec.deadline_days or spec.budget_usd else None,
        "reason": reason,
        "would_fit": next(iter(_options(job, remedy)), None),
        "mfu": mfu,
        "mfu_full_square": (flops.matmuls + flops.full_square_attention) / peak_flops,
        "goodput": float(stops.goodput),
        "checkpoint_interval_s": float(stops.interval_s),
        "expected_failures": gpus * days * spec.reliability.failures_per_gpu_day,
        "spare_gpus": spare_gpus,
        "spare_cost_usd": job.hardware.cost_usd(float(sizing.gpu_hours(spare_gpus, days))),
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
        "alternatives": _options(job, sized.options[1:]),
        "frontier": _options(asked, sizing.frontier(sized.stairs)) if sized.stairs else [],
        "gpus_at_slow_end": _gpus_at_slow_end(asked, sized.stairs),
        "launch": launch(job, chosen, max(scalar(memory.redone_share) for memory in step.memories)),
        "hardware_ranking": [],
        "ranges": _ranges(job, option, mfu, speed),
        "assumptions": job.calibration.assumptions(features) + training_assumptions(job, stops),
        "warnings": sized.warnings + _warnings(job, chosen) + speed.warnings + job.calibration.warnings,
    }


def _options(job: TrainingJob, priced: Priced) -> list[TrainingOption]:
    hours = np.asarray(sizing.gpu_hours(priced.gpus, priced.days))
    return [
        {
            "gpus": int(priced.gpus[row]),
            "layout": priced.row(row),
            "data_parallel": int(priced.dp[row]),
            "memory_gib": float(priced.memory_bytes[row] / GIB),
            "step_time_s": float(priced.step_s[row]),
            "tokens_per_s_per_gpu": float(job.tokens_per_step / priced.step_s[row] / priced.gpus[row]),
            "days": float(priced.days[row]),
            "gpu_hours": float(hours[row]),
            "cost_usd": job.hardware.cost_usd(float(hours[row])),
        }
        for row in range(len(priced))
    ]


def _days_breakdown(job: TrainingJob, step: Step, flops: RunFlops, flops_per_s: float, days: float) -> dict[str, float]:
    """From 6ND at peak to the planned days. `exact_count` takes off what 6ND counts but is never multiplied."""
    steps = {name: scalar(part_s) * job.steps / DAY_S for name, part_s in step.time_parts_s.items()}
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
    overheads = {
        name: days for name, days in breakdown.items() if name not in ("6nd_at_peak", "exact_count", "kernels")
    }
    worst = max(overheads, key=overheads.__getitem__)
    return worst if overheads[worst] >= NOTABLE_SHARE * sum(breakdown.values()) else "compute"


def _ranges(job: TrainingJob, option: TrainingOption, mfu: float, speed: RangeFactors) -> dict[str, Range]:
    # No run beats the datasheet.
    speed = RangeFactors(speed.low, max(min(speed.high, 1 / mfu), 1), [])
    return (
        ranges_around(speed, tokens_per_s_per_gpu=option["tokens_per_s_per_gpu"], mfu=mfu)
        | ranges_around(speed.inverse, step_time_s=option["step_time_s"], days=option["days"])
        | ranges_around(speed.inverse, gpu_hours=option["gpu_hours"], cost_usd=option["cost_usd"])
        | ranges_around(memory_spread(job), memory_gib=option["memory_gib"])
    )


def _gpus_at_slow_end(job: TrainingJob, stairs: Priced | None) -> int | None:
    """The fewest GPUs that make the deadline even at the slow end of their own range."""
    if not stairs or job.spec.deadline_days is None:
        return None
    stairs = stairs[stairs.days <= job.spec.deadline_days]
    if not len(stairs):
        return None
    for gpus, days, width in zip(
        stairs.gpus, stairs.days, np.asarray(exposure(training_step(job, stairs))), strict=True
    ):
        if days / throughput_spread(job, int(gpus), float(width)).low <= job.spec.deadline_days:
            return int(gpus)
    return None


def _warnings(job: TrainingJob, chosen: Priced) -> list[str]:
    warnings = job.model.context_warnings(job.seq_len) + job.device.format_warnings(job.spec.precision)
    if USABLE_SHARE < chosen.memory_bytes[0] / job.device.memory_bytes <= 1:
        warnings.append(f"Less than {1 - USABLE_SHARE:.0%} of memory is free, so this may still run out.")
    if job.steps < 1:
        warnings.append("The run is shorter than one step. Give more tokens, or a smaller global_batch.")
    return warnings
