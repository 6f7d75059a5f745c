"""Puts a serving result together from the search's choice."""

import numpy as np

from costmodel.core.units import DAY_S, GIB, HOUR_S, MILLI, scalar
from costmodel.inference import caveats, what_if
from costmodel.inference.deployment import deploy, parts_of, pools_of
from costmodel.inference.forecast import forecast
from costmodel.inference.instances import PricedLayouts, Target, priced
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import Layouts
from costmodel.inference.loads import closed_loop, reading_s, serve
from costmodel.inference.memory import kv_bytes_per_token, serving_memory
from costmodel.inference.offline import job_s
from costmodel.inference.options import ServingOption, serving_options
from costmodel.inference.ranges import serving_ranges
from costmodel.inference.result import InferenceResult
from costmodel.inference.roofline import critical_batch, decode_curve, roofline_step_s
from costmodel.inference.search import Choice, fewest_that_fit, starts
from costmodel.inference.separate_pools import closed_loop_of_pools, serve_in_pools, slower_pool
from costmodel.inference.servers import first_command, launch
from costmodel.inference.step import Step, engine_step
from costmodel.inference.workload import Workload

NOTABLE_QUEUE_SHARE = 0.1
"""With this many requests waiting for each one in the batch, the KV pool is the bottleneck."""
USER_COUNTS = 9
NO_ROOM_TO_CACHE = (
    "A replica has no room to keep a prefix beside one running request, so no cache hits are credited. "
    "If the requests share one prefix, give shared_prefix_tokens: it is then held once."
)


def plan_inference(job: ServingJob) -> InferenceResult:
    choice = deploy(job)
    if job.spec.prefix_cache_hit_rate and _cannot_cache(*parts_of(job.workload, choice.options[:1])[0]):
        plan = plan_inference(job.changed(prefix_cache_hit_rate=0))
        plan["warnings"].insert(0, NO_ROOM_TO_CACHE)
        return plan
    return _plan(job, choice)


def _cannot_cache(workload: Workload, layout: Layouts) -> bool:
    memory = serving_memory(workload, layout)
    return bool(scalar(memory.fits) and not scalar(memory.has_room_to_cache))


def _plan(job: ServingJob, choice: Choice) -> InferenceResult:
    spec, precisions, rate = job.spec, job.precisions, job.spec.load.requests_per_s
    chosen, option = choice.options[:1], serving_options(job, choice.options)[0]
    parts, pools = parts_of(job.workload, chosen), pools_of(job.workload, chosen)
    workload, failing = parts[-1][0], next((part for part in parts if not starts(*part)[0]), None)
    memory, step, fits = (
        serving_memory(workload, chosen),
        engine_step(workload, chosen, decodes=chosen.batch),
        not failing,
    )
    features, offline = job.features(scalar(chosen.instance_gpus), scalar(chosen.batch)), _offline_figures(job, chosen)
    ranges, range_warnings = serving_ranges(job, choice, option, offline, features)
    remedy = None if fits else _what_would_fit(job)
    memory_gib = {
        "weights": scalar(memory.weight_bytes) / GIB,
        "kv_cache": scalar(memory.pool_bytes) / GIB,
        "runtime": scalar(memory.runtime_bytes) / GIB,
    }
    servers, held = launch(pools), min(scalar(memory.max_requests), spec.engine.max_requests or np.inf)
    peak = workload.device.peak_flops_per_s(precisions.compute)
    critical = scalar(critical_batch(workload, chosen))
    plan: InferenceResult = {
        "kind": spec.kind,
        **option,
        "model": job.named.facts,
        "hardware": job.hardware.facts,
        "calibration": job.calibration.facts(features),
        "input_tokens": spec.input_tokens,
        "output_tokens": spec.output_tokens,
        "precision": {"weights": precisions.weights, "activations": precisions.activations, "kv": precisions.kv},
        "fits": fits,
        "meets_target": fits and choice.missed is None if rate or spec.slo or spec.deadline_days else None,
        "percentile": 100 * Target.of(job.service).quantile if rate else None,
        "gpus_breakdown": _gpus_breakdown(choice, option["gpus"]),
        "idle_gpus": (spec.gpus or option["gpus"]) - option["gpus"],
        "requests": spec.load.requests,
        "days": offline["days"],
        "gpu_hours": offline["gpu_hours"],
        "cost_usd": offline["cost_usd"],
        "reason": caveats.why_it_does_not_start(*failing, remedy) if failing else choice.missed,
        "would_fit": remedy,
        "memory_gib": sum(memory_gib.values()),
        "memory_breakdown_gib": memory_gib,
        "kv_bytes_per_token_per_gpu": scalar(kv_bytes_per_token(workload, chosen)),
        "max_concurrency": int(held * scalar(chosen.replicas)) * fits,
        "engine": {
            "memory_share": workload.memory_share,
            "max_context": pools[-1].max_context_tokens,
            "max_requests": pools[-1].max_requests,
            "max_batch_tokens": workload.step_tokens,
        },
        "decode_batch": scalar(chosen.batch),
        "decode_step_breakdown_ms": {name: scalar(part_s) / MILLI for name, part_s in step.parts_s.items()},
        "prefill_ms": scalar(reading_s(*parts[0])) / MILLI,
        "prefill_share": scalar(chosen.prefill_gpus / chosen.all_gpus if spec.prefill else chosen.prefill_share),
        "mfu": option["requests_per_s"] * _request_flops(workload) / (option["gpus"] * peak),
        "mbu": scalar(step.weight_and_kv_bytes / step.time_s) / workload.device.memory_bytes_per_s,
        "bottleneck": _bottleneck(job.workload, chosen, step, critical) if fits else "memory",
        "roofline": {
            "decode_step_ms": scalar(roofline_step_s(workload, chosen, chosen.batch)) / MILLI,
            "critical_batch": critical,
        },
        "curve": decode_curve(workload, chosen),
        "alternatives": serving_options(job, choice.options[1:]),
        "frontier": serving_options(job, choice.tradeoffs()) if choice.tradeoffs else [],
        "separate_pools": what_if.separate_pools(job, choice),
        "one_pool": what_if.one_pool(job, choice) if fits else None,
        "looser_target": what_if.looser_target(job, choice),
        "speculation": what_if.speculation_facts(job, chosen),
        "forecast": forecast(job, choice.sized, option["gpus"]),
        "hardware_ranking": [],
        "launch_command": first_command(servers),
        "launch": servers,
        "ranges": ranges,
        "assumptions": job.calibration.assumptions(features) + caveats.assumptions(job, choice, pools),
        "warnings": [],
    }
    thin = caveats.thin_evidence(job.workload, chosen) if fits else []
    if plan["looser_target"]:  # the GPUs are idle, so their steps say nothing
        plan["bottleneck"] = "prefill"
    plan["warnings"] = caveats.warnings(job, chosen, plan) + range_warnings + thin + job.calibration.warnings
    return plan


def _gpus_breakdown(choice: Choice, gpus: int) -> dict[str, int] | None:
    """A prefill pool whose size was given counts as the load's."""
    if not choice.sized:
        return None
    bursts = sum(pool.counts.bursts * pool.instance.gpus for pool in choice.sized)
    spare = sum(pool.counts.lost_replica * pool.instance.gpus for pool in choice.sized)
    return {"load": gpus - bursts - spare, "bursts": bursts, "lost_replica": spare}


def _offline_figures(job: ServingJob, chosen: PricedLayouts) -> dict[str, float | None]:
    if not job.spec.load.requests:
        return dict.fromkeys(("days", "gpu_hours", "cost_usd"))
    taken_s = scalar(job_s(job.service, chosen))
    gpu_hours = scalar(chosen.all_gpus) * taken_s / HOUR_S
    return {"days": taken_s / DAY_S, "gpu_hours": gpu_hours, "cost_usd": job.hardware.cost_usd(gpu_hours)}


def _what_would_fit(job: ServingJob) -> ServingOption | None:
    workload, load, fewest = job.workload, job.spec.load, fewest_that_fit(job.workload)
    if not len(fewest):
        return None
    if job.spec.prefill:
        return serving_options(job, priced(fewest, serve_in_pools(workload, fewest, fewest, load), fewest))[0]
    return serving_options(job, priced(fewest, serve(workload, fewest, load)))[0]


def layouts_of(plan: InferenceResult) -> tuple[Layouts, Layouts | None]:
    """The plan's pool that decodes, and any prefill pool."""
    pool = plan.get("prefill")
    prefill = Layouts.of(pool["layout"], pool["gpus"]) if pool else None
    return Layouts.of(plan["layout"], plan["gpus"] - (pool["gpus"] if pool else 0)), prefill


def options_by_users(job: ServingJob, plan: InferenceResult) -> dict[int, ServingOption]:
    """The plan's GPUs and layout under closed-loop users: from one a replica to as many as memory holds."""
    workload, (layout, prefill) = job.workload, layouts_of(plan)
    each = np.geomspace(1, max(plan["max_concurrency"] // plan["replicas"], 1), USER_COUNTS)
    found = {}
    for users in np.unique(each.round()) * plan["replicas"]:
        metrics = (
            closed_loop_of_pools(workload, prefill, layout, users) if prefill else closed_loop(workload, layout, users)
        )
        found[int(users)] = serving_options(job, priced(layout, metrics, prefill))[0]
    return found


def _request_flops(workload: Workload) -> float:
    """Every uncached token but the last goes through the layers, and only the answer's tokens through the head."""
    tokens, cached = workload.input_tokens + workload.output_tokens - 1, int(workload.cached_tokens)
    flops, saved = (workload.model.forward_flops(length, causal=True) for length in (tokens, max(cached, 1)))
    head = flops.head * workload.output_tokens / tokens
    return flops.layers + flops.attention - (saved.layers + saved.attention if cached else 0) + head


def _bottleneck(workload: Workload, chosen: PricedLayouts, step: Step, critical: float) -> str:
    if scalar(chosen.queued / (chosen.batch * chosen.replicas * chosen.pp)) >= NOTABLE_QUEUE_SHARE:
        by_memory = scalar(serving_memory(workload, chosen).max_requests) < workload.max_sequences
        return "kv_capacity" if by_memory else "max_requests"
    if chosen.prefill_gpus[0] and slower_pool(workload, chosen.prefill, chosen) == "prefill":
        return "prefill"
    if scalar(chosen.prefill_share) > 0.5:
        return "prefill"
    largest = max(step.parts_s, key=lambda name: scalar(step.parts_s[name]))
    if largest == "matmuls":
        return "compute" if scalar(chosen.batch) * (1 + workload.draft_tokens) > critical else "weight_bandwidth"
    return {"attention": "kv_bandwidth", "traffic": "traffic", "drafting": "drafting"}.get(largest, "overhead")
