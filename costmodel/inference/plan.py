"""Puts a serving result together."""

import math

from costmodel.catalog.calibration import JobFeatures
from costmodel.core.results import Range, ranges_around, spread
from costmodel.core.units import GIB, HOUR_S, MEGA, MILLI, scalar
from costmodel.inference.assumptions import serving_assumptions, unmeasured
from costmodel.inference.capacity import Target
from costmodel.inference.choice import Choice, choose
from costmodel.inference.job import ServingJob
from costmodel.inference.launch import launch_command
from costmodel.inference.layouts import describe
from costmodel.inference.loads import lane_slots, static_batch
from costmodel.inference.memory import Memory, kv_bytes_per_token, serving_memory
from costmodel.inference.result import InferenceResult, ServingOption
from costmodel.inference.roofline import critical_batch, decode_curve, roofline_step_s
from costmodel.inference.search import Served, what_would_fit
from costmodel.inference.step import Step, engine_step

NOTABLE_QUEUE_SHARE = 0.1


def plan_inference(job: ServingJob) -> InferenceResult:
    spec, choice, precisions = job.spec, choose(job), job.precisions
    chosen, option = choice.options[:1], _options(job, choice.options)[0]
    memory, rate = serving_memory(job, chosen), spec.load.requests_per_s
    step, fits = engine_step(job, chosen, decodes=chosen.batch), bool(scalar(memory.fits))
    features = job.features(scalar(chosen.unit_gpus), scalar(chosen.batch))
    ranges, range_warnings = _ranges(job, choice, option, features)
    remedy = next(iter(_options(job, chosen[:0] if fits else what_would_fit(job))), None)
    memory_gib = {
        "weights": scalar(memory.weight_bytes) / GIB,
        "kv_cache": scalar(memory.pool_bytes) / GIB,
        "runtime": scalar(memory.runtime_bytes) / GIB,
    }
    peak = job.device.peak_flops_per_s(precisions.maths)
    critical = scalar(critical_batch(job, chosen))
    return {
        "kind": spec.kind,
        **option,
        "model": job.named.facts,
        "hardware": job.hardware.facts,
        "calibration": job.calibration.facts(features),
        "input_tokens": spec.input_tokens,
        "output_tokens": spec.output_tokens,
        "precision": {"weights": precisions.weights, "activations": precisions.activations, "kv": precisions.kv},
        "fits": fits,
        "meets_target": fits and choice.missed is None if rate or spec.slo else None,
        "percentile": 100 * Target.of(spec.slo, spec.output_tokens).quantile if rate else None,
        "gpus_breakdown": choice.units
        and {name: units * int(chosen.unit_gpus[0]) for name, units in choice.units._asdict().items()},
        "reason": choice.missed if fits else _out_of_memory(memory, remedy),
        "would_fit": remedy,
        "memory_gib": sum(memory_gib.values()),
        "memory_breakdown_gib": memory_gib,
        "kv_bytes_per_token_per_gpu": scalar(kv_bytes_per_token(job, chosen)),
        "max_concurrency": int(scalar(memory.requests * chosen.replicas)) * fits,
        "decode_batch": scalar(chosen.batch),
        "decode_step_breakdown_ms": {name: scalar(part_s) / MILLI for name, part_s in step.parts_s.items()},
        "prefill_ms": scalar(static_batch(job, chosen, 1).ttft_s) / MILLI,
        "prefill_share": scalar(chosen.prefill_share),
        "mfu": option["requests_per_s"] * _request_flops(job) / (option["gpus"] * peak),
        "mbu": scalar(step.weight_and_kv_bytes / step.time_s) / job.device.memory_bytes_per_s,
        "bottleneck": _bottleneck(chosen, step, critical) if fits else "memory",
        "roofline": {
            "decode_step_ms": scalar(roofline_step_s(job, chosen, chosen.batch)) / MILLI,
            "critical_batch": critical,
        },
        "curve": decode_curve(job, chosen),
        "alternatives": _options(job, choice.options[1:]),
        "frontier": _options(job, choice.frontier) if choice.frontier else [],
        "separate_pools": choice.separate_pools,
        "forecast": choice.forecast,
        "hardware_ranking": [],
        "launch_command": launch_command(job, option["layout"], max(int(scalar(lane_slots(job, chosen))), 1)),
        "ranges": ranges,
        "assumptions": job.calibration.assumptions(features) + serving_assumptions(job, choice),
        "warnings": job.model.context_warnings(int(job.longest_tokens))
        + job.device.format_warnings(precisions.maths)
        + range_warnings
        + job.calibration.warnings,
    }


def _ranges(
    job: ServingJob, choice: Choice, option: ServingOption, features: JobFeatures
) -> tuple[dict[str, Range], list[str]]:
    """Under a given rate the throughput is no prediction, so the doubt falls on the GPUs that it takes."""
    family, beyond = job.hardware.sheet.family, unmeasured(job, choice)
    figures = {"inference": "output_tokens_per_s", "inference_ttft": "ttft_ms", "inference_tpot": "tpot_ms"}
    speed, ttft, tpot = (
        job.calibration.spread(spread(figure, family=family, unmeasured=beyond), field, features)
        for figure, field in figures.items()
    )
    ranges = ranges_around(ttft, ttft_ms=option["ttft_ms"], ttft_percentile_ms=option["ttft_percentile_ms"])
    ranges |= ranges_around(tpot, tpot_ms=option["tpot_ms"], tpot_percentile_ms=option["tpot_percentile_ms"])
    if option["utilization"] is None:
        ranges |= ranges_around(
            speed, output_tokens_per_s=option["output_tokens_per_s"], requests_per_s=option["requests_per_s"]
        )
    if choice.units:
        ranges |= ranges_around(speed.inverse, gpus=option["gpus"], usd_per_hour=option["usd_per_hour"])
    if choice.units or option["utilization"] is None:
        ranges |= ranges_around(speed.inverse, usd_per_million_output_tokens=option["usd_per_million_output_tokens"])
    return ranges, speed.warnings


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _options(job: ServingJob, table: Served) -> list[ServingOption]:
    tokens_per_s = table.requests_per_s * job.spec.output_tokens
    return [
        {
            "gpus": int(table.gpus[row]),
            "replicas": int(table.replicas[row]),
            "layout": table.row(row),
            "ttft_ms": float(table.ttft_s[row] / MILLI),
            "tpot_ms": float(table.tpot_s[row] / MILLI) if job.spec.output_tokens > 1 else None,
            "ttft_percentile_ms": _known(table.ttft_tail_s[row] / MILLI),
            "tpot_percentile_ms": _known(table.tpot_tail_s[row] / MILLI) if job.spec.output_tokens > 1 else None,
            "utilization": _known(table.utilization[row]),
            "output_tokens_per_s": float(tokens_per_s[row]),
            "requests_per_s": float(table.requests_per_s[row]),
            "usd_per_hour": job.hardware.cost_usd(float(table.gpus[row])),
            "usd_per_million_output_tokens": job.hardware.cost_usd(
                float(table.gpus[row] * MEGA / tokens_per_s[row] / HOUR_S)
            ),
        }
        for row in range(len(table))
    ]


def _request_flops(job: ServingJob) -> float:
    """Every uncached token but the last goes through the layers, and only the answer's tokens through the head."""
    tokens, cached = int(job.longest_tokens) - 1, int(job.spec.input_tokens - job.prompt_tokens)
    flops, saved = (job.model.forward_flops(length, causal=True) for length in (tokens, max(cached, 1)))
    head = flops.head * job.spec.output_tokens / tokens
    return flops.layers + flops.attention - (saved.layers + saved.attention if cached else 0) + head


def _bottleneck(chosen: Served, step: Step, critical: float) -> str:
    if scalar(chosen.queued / (chosen.batch * chosen.replicas * chosen.pp)) >= NOTABLE_QUEUE_SHARE:
        return "kv_capacity"
    if scalar(chosen.prefill_share) > 0.5:
        return "prefill"
    largest = max(step.parts_s, key=lambda name: scalar(step.parts_s[name]))
    if largest == "matmuls":
        return "compute" if scalar(chosen.batch) > critical else "weight_bandwidth"
    return {"attention": "kv_bandwidth", "traffic": "traffic"}.get(largest, "overhead")


def _out_of_memory(memory: Memory, remedy: ServingOption | None) -> str:
    need = (
        f"The weights and one request need {scalar(memory.least_bytes) / GIB:,.1f} GiB on a GPU that has "
        f"{memory.capacity_bytes / GIB:,.1f}."
    )
    if remedy is None:
        return f"{need} No layout was found that fits: use a narrower precision, or GPUs with more memory."
    return f"{need} It fits on {remedy['gpus']:,} GPUs with {describe(remedy['layout'])}."
