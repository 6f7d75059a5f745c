"""Puts a serving result together."""

from costmodel.inference.engine import MEMORY_SHARE, STEP_TOKENS
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import describe
from costmodel.inference.loads import Service, serve, static_batch
from costmodel.inference.memory import Memory, kv_bytes_per_token, serving_memory
from costmodel.inference.result import InferenceResult, ServingOption
from costmodel.inference.roofline import critical_batch, decode_curve, roofline_step_s
from costmodel.inference.search import Served, ranked, what_would_fit
from costmodel.inference.step import Step, engine_step
from costmodel.units import GIB, HOUR_S, MEGA, MILLI, scalar


def plan_inference(job: ServingJob) -> InferenceResult:
    spec, options, precisions = job.spec, ranked(job), job.precisions
    chosen, option = options[:1], _options(job, options)[0]
    service, memory = serve(job, chosen), serving_memory(job, chosen)
    step, fits = engine_step(job, chosen, decodes=service.batch), bool(scalar(memory.fits))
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
        "input_tokens": spec.input_tokens,
        "output_tokens": spec.output_tokens,
        "precision": {"weights": precisions.weights, "activations": precisions.activations, "kv": precisions.kv},
        "fits": fits,
        "reason": None if fits else _out_of_memory(memory, remedy),
        "would_fit": remedy,
        "memory_gib": sum(memory_gib.values()),
        "memory_breakdown_gib": memory_gib,
        "kv_bytes_per_token_per_gpu": scalar(kv_bytes_per_token(job, chosen)),
        "max_concurrency": int(scalar(memory.requests * chosen.replicas)) * fits,
        "decode_batch": scalar(service.batch),
        "decode_step_breakdown_ms": {name: scalar(part_s) / MILLI for name, part_s in step.parts_s.items()},
        "prefill_ms": scalar(static_batch(job, chosen, 1).ttft_s) / MILLI,
        "prefill_share": scalar(service.prefill_share),
        "mfu": option["requests_per_s"] * _request_flops(job) / (option["gpus"] * peak),
        "mbu": scalar(step.weight_and_kv_bytes / step.time_s) / job.device.memory_bytes_per_s,
        "bottleneck": _bottleneck(service, step, critical) if fits else "memory",
        "roofline": {
            "decode_step_ms": scalar(roofline_step_s(job, chosen, service.batch)) / MILLI,
            "critical_batch": critical,
        },
        "curve": decode_curve(job, chosen),
        "alternatives": _options(job, options[1:]),
        "ranges": {},
        "assumptions": _assumptions(job),
        "warnings": job.model.context_warnings(int(job.longest_tokens)) + job.device.format_warnings(precisions.maths),
    }


def _options(job: ServingJob, table: Served) -> list[ServingOption]:
    tokens_per_s = table.requests_per_s * job.spec.output_tokens
    return [
        {
            "gpus": int(table.gpus[row]),
            "replicas": int(table.replicas[row]),
            "layout": table.row(row),
            "ttft_ms": float(table.ttft_s[row] / MILLI),
            "tpot_ms": float(table.tpot_s[row] / MILLI) if job.spec.output_tokens > 1 else None,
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
    """Every token but the last goes through the layers, and only the answer's tokens through the head."""
    tokens = int(job.longest_tokens) - 1
    flops = job.model.forward_flops(tokens, causal=True)
    return flops.layers + flops.attention + flops.head * job.spec.output_tokens / tokens


def _bottleneck(service: Service, step: Step, critical: float) -> str:
    if scalar(service.queued) >= 1:
        return "kv_capacity"
    if scalar(service.prefill_share) > 0.5:
        return "prefill"
    largest = max(step.parts_s, key=lambda name: scalar(step.parts_s[name]))
    if largest == "matmuls":
        return "compute" if scalar(service.batch) > critical else "weight_bandwidth"
    return {"attention": "kv_bandwidth", "traffic": "traffic"}.get(largest, "overhead")


def _out_of_memory(memory: Memory, remedy: ServingOption | None) -> str:
    need = (
        f"The weights and one request need {scalar(memory.least_bytes) / GIB:,.1f} GiB on a GPU that has "
        f"{memory.capacity_bytes / GIB:,.1f}."
    )
    if remedy is None:
        return f"{need} No layout was found that fits: use a narrower precision, or GPUs with more memory."
    return f"{need} It fits on {remedy['gpus']:,} GPUs with {describe(remedy['layout'])}."


def _assumptions(job: ServingJob) -> list[str]:
    spec, precisions = job.spec, job.precisions
    engine = "a typical well-tuned engine" if job.engine.name == "other" else job.engine.name
    searched = [name for name in ("tp", "pp", "ep") if name not in spec.layout.model_fields_set]
    sentences = [
        (
            len(spec.precision.model_fields_set) < 3,
            f"Weights are {precisions.weights}, activations {precisions.activations} and the KV cache {precisions.kv}.",
        ),
        (precisions.only_experts, "Only the experts are in fp4, as in most published checkpoints."),
        ("load" not in spec.model_fields_set, "The load is as many requests at once as the GPUs can hold."),
        (not (spec.stack.year and spec.stack.name != "other"), f"The software is {engine} of {job.engine.year}."),
        (searched, f"The search chose {', '.join(searched)} for the most tokens from each GPU."),
        (spec.gpus is None, "The GPUs are the fewest that the layout needs."),
        (True, f"The engine uses {MEMORY_SHARE:.0%} of memory, and reads prompts in chunks of {STEP_TOKENS:,} tokens."),
    ]
    return [
        *job.model.assumptions,
        *job.hardware.node_assumptions,
        *job.hardware.price_assumptions,
        *(sentence for applies, sentence in sentences if applies),
    ]
