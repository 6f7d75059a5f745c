"""Puts a training result together: its figures, their ranges, and the assumptions behind them."""

import numpy as np

from costmodel.core.results import Range, RangeFactors, range_factors, ranges_around
from costmodel.core.units import DAY_S, GIB, MEGA, scalar
from costmodel.training import remedies, sizing
from costmodel.training.flops import RunFlops, run_flops
from costmodel.training.job import TrainingJob
from costmodel.training.launch import launch
from costmodel.training.memory import USABLE_SHARE
from costmodel.training.recipe import NEWEST_YEAR, OLDEST_YEAR
from costmodel.training.reliability import Interruptions, interruptions, spare_nodes
from costmodel.training.result import TrainingOption, TrainingResult
from costmodel.training.runnable import layout_warnings
from costmodel.training.search import PricedLayouts
from costmodel.training.spec import TrainingLayout
from costmodel.training.step import Step, training_step
from costmodel.training.workload import TrainingRun, Workload

NOTABLE_SHARE = 0.15
"""An overhead that takes this much of the run is its bottleneck. Otherwise compute is."""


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

    fits = remedies.fits(workload, chosen)
    offers = [] if fits else remedies.remedies(job, run, chosen)
    offered = [(offer, training_options(offer.job, offer.workload, offer.chosen)[0]) for offer in offers]
    reason = sizing.missed_target(job, sized) if fits else remedies.out_of_memory(workload, chosen, offers)

    width_scale = scalar(step.width_scale)
    speed, features = _throughput_range(job, workload, gpus, width_scale), job.features(workload, gpus, width_scale)
    mfu, watts = flops.total / peak_flops, job.hardware.sheet.tdp_w
    spare_gpus = spare_nodes(run, gpus) * job.hardware.gpus_per_node
    whole_run = {f"whole_run_{name}": option[name] and 1.4 * option[name] for name in ("days", "gpu_hours", "cost_usd")}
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
        "stack": workload.recipe.stack_fields,
        "recipe": workload.recipe.fields,
        **whole_run,
        "host_memory_gib": scalar(step.host_bytes) / GIB,
        "fits": fits,
        "meets_target": reason is None if spec.deadline_days or spec.budget_usd else None,
        "reason": reason,
        "would_fit": next((figures for offer, figures in offered if offer.keeps_the_job), None),
        "remedies": [{"change": offer.change, "spec": offer.patch, **figures} for offer, figures in offered],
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
        "alternatives": training_options(job, workload, sized.options[1:]),
        "frontier": training_options(job, job.run.workload, sizing.frontier(sized.curve)),
        "gpus_at_slow_end": _gpus_at_slow_end(job, sized.curve),
        "launch": launch(job, run, chosen, max(scalar(part.recompute_fraction) for part in step.memories), fits=fits),
        "hardware_ranking": [],
        "ranges": _ranges(job, option, mfu, speed) | ranges_around(RangeFactors(0.75, 1.5, []), **whole_run),
        "assumptions": job.calibration.assumptions(features) + _assumptions(job, workload, stops),
        "warnings": sized.warnings + _warnings(run, chosen) + speed.warnings + job.calibration.warnings,
    }


def training_options(job: TrainingJob, workload: Workload, priced: PricedLayouts) -> list[TrainingOption]:
    hours = np.asarray(sizing.gpu_hours(priced.gpus, priced.days))
    tokens_per_step = priced.global_batch * workload.tokens_per_sequence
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
        | ranges_around(_memory_range(job), memory_gib=option["memory_gib"])
    )


def _throughput_range(job: TrainingJob, workload: Workload, gpus: int, width_scale: float) -> RangeFactors:
    year = workload.recipe.year
    beyond = {
        "LoRA or QLoRA": workload.recipe.lora_rank > 0,
        "training in 32 bits": workload.recipe.precision in ("fp32", "tf32"),
        f"software of {year}": not OLDEST_YEAR <= year <= NEWEST_YEAR,
        "training over PCIe": workload.fabric.topology == "pcie" and gpus > 1,
    }
    unmeasured = tuple(what for what, applies in beyond.items() if applies) + job.model.unmeasured
    family = job.hardware.sheet.family
    usual = range_factors("training", family=family, gpus=gpus, width_scale=width_scale, unmeasured=unmeasured)
    return job.calibration.range_factors(usual, "tokens_per_s_per_gpu", job.features(workload, gpus, width_scale))


def _memory_range(job: TrainingJob) -> RangeFactors:
    unmeasured = (*(() if job.spec.method == "full" else ("LoRA or QLoRA",)), *job.model.unmeasured)
    return range_factors("training_memory", family=job.hardware.sheet.family, unmeasured=unmeasured)


def _gpus_at_slow_end(job: TrainingJob, curve: PricedLayouts) -> int | None:
    """The fewest GPUs that make the deadline even at the slow end of their own range."""
    deadline_days, workload = job.spec.deadline_days, job.run.workload
    if deadline_days is None or not len(in_time := curve[curve.days <= deadline_days]):
        return None
    width_scales = np.asarray(training_step(in_time.workload(workload), in_time).width_scale)
    for gpus, days, batch, scale in zip(in_time.gpus, in_time.days, in_time.global_batch, width_scales, strict=True):
        speed = _throughput_range(job, job.run_with(int(batch)).workload, int(gpus), float(scale))
        if days / speed.low <= deadline_days:
            return int(gpus)
    return None


def _warnings(run: TrainingRun, chosen: PricedLayouts) -> list[str]:
    workload, device = run.workload, run.workload.device
    warnings = workload.model.context_warnings(workload.seq_len) + device.format_warnings(workload.recipe.precision)
    warnings += layout_warnings(workload, chosen)
    if USABLE_SHARE < chosen.memory_bytes[0] / device.memory_bytes <= 1:
        warnings.append(f"Less than {1 - USABLE_SHARE:.0%} of memory is free, so this may still run out.")
    if run.steps < 1:
        warnings.append("The run is shorter than one step. Give more tokens, or a smaller global_batch.")
    return warnings


def _assumptions(job: TrainingJob, workload: Workload, stops: Interruptions) -> list[str]:
    """Every default that the plan filled in, in words."""
    spec, software, given = job.spec, workload.recipe, job.spec.reliability
    stack = software.stack
    searched = [name for name in TrainingLayout.model_fields if name not in spec.layout.model_fields_set]
    searched = [name for name in searched if name != "zero_group" or spec.layout.zero_stage in (None, 3)]
    sentences = [
        (spec.seq_len is None, f"Sequences are {job.seq_len:,} tokens long."),
        (
            spec.global_batch is None,
            f"A step takes {workload.global_batch:,} sequences, or {workload.tokens_per_step:,.0f} tokens.",
        ),
        ("precision" not in spec.model_fields_set, "The maths is in bf16."),
        (not workload.recipe.lora_rank, "Every weight is trained, with Adam and fp32 master weights."),
        (
            workload.recipe.lora_rank,
            f"Adapters of rank {workload.recipe.lora_rank} are trained on every linear layer but the head.",
        ),
        (
            len(spec.stack.model_fields_set) < 3,
            f"The software is {stack} of {software.year}, {'with' if software.flash_attention else 'without'} "
            "flash attention.",
        ),
        (
            True,
            "The plan is steady training in a tuned layout. It leaves out evaluation, ramp-up and trials, and "
            "published whole runs have typically taken half as long again.",
        ),
        (job.model.experts, "Tokens spread evenly over the experts. Real routing runs 8 to 20% slower."),
        (
            searched,
            f"The search chose {', '.join(searched)}, keeping {1 - USABLE_SHARE:.0%} of memory free where it could.",
        ),
        (
            not {"failures_per_gpu_day", "restart_s"} <= given.model_fields_set,
            f"The run stops {given.failures_per_gpu_day:g} times a GPU-day, and a restart takes {given.restart_s:g} s.",
        ),
        (
            not {"checkpoint_s", "checkpoint_interval_s"} <= given.model_fields_set,
            f"A checkpoint takes {stops.checkpoint_s:,.0f} s, every {stops.interval_s / 60:,.0f} minutes.",
        ),
        (
            given.spare_nodes is None,
            f"Spares cover nodes that are away {given.repair_days:g} days for repair. Their cost is shown apart.",
        ),
        ("assumed_mfu" not in spec.model_fields_set, f"The napkin estimate takes {spec.assumed_mfu:.0%} MFU."),
    ]
    return job.assumptions(sentences)
