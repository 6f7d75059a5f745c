"""Puts a serving result together: its figures, their ranges, and the assumptions behind them."""

import math

import numpy as np

from costmodel.catalog.calibration import JobFeatures
from costmodel.core.formats import BYTES_PER_VALUE
from costmodel.core.results import Range, range_factors, ranges_around
from costmodel.core.units import GIB, HOUR_S, MEGA, MIB, MILLI, scalar
from costmodel.inference.engine import MEMORY_SHARE, NEWEST_YEAR, OLDEST_YEAR, STEP_TOKENS
from costmodel.inference.forecast import forecast
from costmodel.inference.job import ServingJob
from costmodel.inference.launch import launch_command
from costmodel.inference.layouts import Layouts, describe
from costmodel.inference.loads import closed_loop, max_batch, static_batch
from costmodel.inference.memory import Memory, kv_bytes_per_token, serving_memory
from costmodel.inference.result import InferenceResult, ServingOption
from costmodel.inference.roofline import critical_batch, decode_curve, roofline_step_s
from costmodel.inference.search import (
    UTILIZATION_WITHOUT_SLO,
    Choice,
    PricedLayouts,
    Target,
    choose,
    frontier,
    priced,
    what_would_fit,
)
from costmodel.inference.separate_pools import SeparatePools, separate_pools
from costmodel.inference.step import Step, engine_step
from costmodel.inference.workload import Workload

NOTABLE_QUEUE_SHARE = 0.1
"""With this many requests waiting for each one in the batch, the KV pool is the bottleneck."""
USER_COUNTS = 9


def plan_inference(job: ServingJob) -> InferenceResult:
    spec, service, workload, precisions = job.spec, job.service, job.workload, job.precisions
    choice = choose(service)
    tradeoffs = frontier(service, choice.considered) if choice.instance else choice.options[:0]
    months = forecast(job, choice.instance) if choice.instance else []
    pools = separate_pools(job, choice.considered) if choice.instance else None
    chosen, option = choice.options[:1], serving_options(job, choice.options)[0]
    memory, rate = serving_memory(workload, chosen), spec.load.requests_per_s
    step, fits = engine_step(workload, chosen, decodes=chosen.batch), bool(scalar(memory.fits))
    features = job.features(scalar(chosen.instance_gpus), scalar(chosen.batch))
    ranges, range_warnings = _ranges(job, choice, option, features)
    remedy = next(iter(serving_options(job, chosen[:0] if fits else what_would_fit(service))), None)
    memory_gib = {
        "weights": scalar(memory.weight_bytes) / GIB,
        "kv_cache": scalar(memory.pool_bytes) / GIB,
        "runtime": scalar(memory.runtime_bytes) / GIB,
    }
    peak = workload.device.peak_flops_per_s(precisions.compute)
    critical = scalar(critical_batch(workload, chosen))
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
        "gpus_breakdown": choice.counts
        and {name: count * int(chosen.instance_gpus[0]) for name, count in choice.counts._asdict().items()},
        "reason": choice.missed if fits else _out_of_memory(memory, remedy),
        "would_fit": remedy,
        "memory_gib": sum(memory_gib.values()),
        "memory_breakdown_gib": memory_gib,
        "kv_bytes_per_token_per_gpu": scalar(kv_bytes_per_token(workload, chosen)),
        "max_concurrency": int(scalar(memory.max_requests * chosen.replicas)) * fits,
        "decode_batch": scalar(chosen.batch),
        "decode_step_breakdown_ms": {name: scalar(part_s) / MILLI for name, part_s in step.parts_s.items()},
        "prefill_ms": scalar(static_batch(workload, chosen, 1).ttft_s) / MILLI,
        "prefill_share": scalar(chosen.prefill_share),
        "mfu": option["requests_per_s"] * _request_flops(workload) / (option["gpus"] * peak),
        "mbu": scalar(step.weight_and_kv_bytes / step.time_s) / workload.device.memory_bytes_per_s,
        "bottleneck": _bottleneck(chosen, step, critical) if fits else "memory",
        "roofline": {
            "decode_step_ms": scalar(roofline_step_s(workload, chosen, chosen.batch)) / MILLI,
            "critical_batch": critical,
        },
        "curve": decode_curve(workload, chosen),
        "alternatives": serving_options(job, choice.options[1:]),
        "frontier": serving_options(job, tradeoffs),
        "separate_pools": pools,
        "forecast": months,
        "hardware_ranking": [],
        "launch_command": launch_command(workload, option["layout"], max(int(scalar(max_batch(workload, chosen))), 1)),
        "ranges": ranges,
        "assumptions": job.calibration.assumptions(features) + _assumptions(job, choice, pools),
        "warnings": job.model.context_warnings(int(workload.longest_tokens))
        + job.model.split_warnings(option["layout"]["tp"])
        + workload.device.format_warnings(precisions.compute)
        + list(job.checkpoint.warnings)
        + range_warnings
        + job.calibration.warnings,
    }


def _ranges(
    job: ServingJob, choice: Choice, option: ServingOption, features: JobFeatures
) -> tuple[dict[str, Range], list[str]]:
    """Under a given rate the throughput is no prediction, so the doubt falls on the GPUs that it takes."""
    family, beyond = job.hardware.sheet.family, _unmeasured(job, choice)
    figures = {"inference": "output_tokens_per_s", "inference_ttft": "ttft_ms", "inference_tpot": "tpot_ms"}
    speed, ttft, tpot = (
        job.calibration.range_factors(range_factors(figure, family=family, unmeasured=beyond), field, features)
        for figure, field in figures.items()
    )
    ranges = ranges_around(ttft, ttft_ms=option["ttft_ms"], ttft_percentile_ms=option["ttft_percentile_ms"])
    ranges |= ranges_around(tpot, tpot_ms=option["tpot_ms"], tpot_percentile_ms=option["tpot_percentile_ms"])
    if option["utilization"] is None:
        ranges |= ranges_around(
            speed, output_tokens_per_s=option["output_tokens_per_s"], requests_per_s=option["requests_per_s"]
        )
    if choice.counts:
        ranges |= ranges_around(speed.inverse, gpus=option["gpus"], usd_per_hour=option["usd_per_hour"])
    if choice.counts or option["utilization"] is None:
        ranges |= ranges_around(speed.inverse, usd_per_million_output_tokens=option["usd_per_million_output_tokens"])
    return ranges, speed.warnings


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def serving_options(job: ServingJob, table: PricedLayouts) -> list[ServingOption]:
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


def options_by_users(job: ServingJob, plan: InferenceResult) -> dict[int, ServingOption]:
    """The plan's GPUs and layout under closed-loop users: from one a replica to as many as memory holds."""
    layout = Layouts.of(plan["layout"], plan["gpus"])
    each = np.geomspace(1, max(plan["max_concurrency"] // plan["replicas"], 1), USER_COUNTS)
    return {
        int(users): serving_options(job, priced(layout, closed_loop(job.workload, layout, users)))[0]
        for users in np.unique(each.round()) * plan["replicas"]
    }


def _request_flops(workload: Workload) -> float:
    """Every uncached token but the last goes through the layers, and only the answer's tokens through the head."""
    tokens, cached = int(workload.longest_tokens) - 1, int(workload.input_tokens - workload.prompt_tokens)
    flops, saved = (workload.model.forward_flops(length, causal=True) for length in (tokens, max(cached, 1)))
    head = flops.head * workload.output_tokens / tokens
    return flops.layers + flops.attention - (saved.layers + saved.attention if cached else 0) + head


def _bottleneck(chosen: PricedLayouts, step: Step, critical: float) -> str:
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


def _assumptions(job: ServingJob, choice: Choice, pools: SeparatePools | None) -> list[str]:
    """Every default that the plan filled in, in words."""
    spec, precisions, rate = job.spec, job.precisions, job.spec.load.requests_per_s
    engine = job.workload.engine
    software = "a typical well-tuned engine" if engine.name == "other" else engine.name
    searched = [name for name in ("tp", "pp", "ep") if name not in spec.layout.model_fields_set]
    state_bytes = scalar(job.model.state_bytes(precisions))
    index_bytes = job.model.index_values_per_token * BYTES_PER_VALUE[precisions.kv]
    sentences = [
        (
            len(spec.precision.model_fields_set) < 3,
            f"Weights are {precisions.weights}, activations {precisions.activations} and the KV cache {precisions.kv}.",
        ),
        *((True, sentence) for sentence in job.checkpoint.assumptions),
        (state_bytes, f"Beside its KV cache, a request holds {state_bytes / MIB:,.1f} MiB of fp32 recurrent state."),
        (index_bytes, f"Beside its KV cache, a token holds {index_bytes:,.0f} bytes of index keys, copied by tp."),
        ("load" not in spec.model_fields_set, "The load is as many requests at once as the GPUs can hold."),
        (not (spec.stack.year and spec.stack.name != "other"), f"The software is {software} of {engine.year}."),
        (searched, f"The search chose {', '.join(searched)}."),
        (spec.gpus is None and not rate, "The GPUs are the fewest that the layout needs."),
        (True, f"The engine uses {MEMORY_SHARE:.0%} of memory, and reads prompts in chunks of {STEP_TOKENS:,} tokens."),
        (rate, "Requests are all of one size, arrive at random, and go to a replica at random."),
        (rate and not spec.slo, f"With no slo, the rate is kept within {UTILIZATION_WITHOUT_SLO:.0%} of capacity."),
        (rate and spec.slo and "percentile" not in spec.slo.model_fields_set, "The slo is for the 95th percentile."),
        (spec.slo and not rate, "The slo is compared with mean latencies. For percentiles, give load.requests_per_s."),
        (choice.counts and spec.headroom.bursts, f"Bursts reach {spec.headroom.burst_ratio:g} times the rate."),
        (choice.counts and spec.headroom.lost_replica, "One replica is spare. Latencies are with every replica up."),
        (spec.traffic, "The GPUs and latencies are for the first month's busiest part of the day."),
        (spec.prefix_cache_hit_rate, "A cached prefix saves prefill, but each request still has its own KV cache."),
        (pools, "No measurement behind the model covers separate prefill and decode pools."),
    ]
    return job.assumptions(sentences)


def _unmeasured(job: ServingJob, choice: Choice) -> tuple[str, ...]:
    """What the plan has that no measurement behind the model covers."""
    chosen, year = choice.options[:1], job.workload.engine.year
    beyond = {
        "a prefix cache": job.spec.prefix_cache_hit_rate > 0,
        "a pipeline's stalls": chosen.pp[0] > 1,
        "data-parallel attention": chosen.ep[0] > chosen.tp[0],
        "a replica that spans nodes": chosen.instance_gpus[0] > job.workload.fabric.domain_gpus,
        f"software of {year}": not OLDEST_YEAR <= year <= NEWEST_YEAR,
    }
    return (*job.model.unmeasured, *(what for what, applies in beyond.items() if applies))
