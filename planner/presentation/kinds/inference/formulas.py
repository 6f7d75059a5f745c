"""The formulas behind a serving plan's figures."""

from costmodel.core.units import DAY_S, GIB, scalar
from costmodel.hardware.device import Roof
from costmodel.inference.forecast import HOURS_PER_MONTH
from costmodel.inference.memory import serving_memory
from costmodel.inference.plan import layouts_of
from costmodel.inference.result import InferenceResult
from costmodel.inference.roofline import decode_terms
from costmodel.inference.workload import Workload
from planner.presentation.figures import figure
from planner.presentation.formulas import Exact, Formula, RunTime, Terms, ridge_point_formula, written_out
from planner.presentation.words import ms, number, usd, whole


def serving_formulas(plan: InferenceResult, workload: Workload | None) -> list[Formula]:
    """`workload` is that of the pool that decodes. Without it, there are only those that the result alone gives."""
    roof = Roof.of(workload.device, workload.precisions.compute) if workload else None
    return [
        *_replicas(plan),
        *(_decoding(plan, workload, roof) + _room(plan, workload) if workload and roof else []),
        *_rates(plan),
        *(_offline_job(plan) if plan.get("requests") else _month(plan)),
        *ridge_point_formula(roof),
    ]


def _replicas(plan: InferenceResult) -> list[Formula]:
    prefill, layout = plan.get("prefill"), plan["layout"]
    terms: Terms = {
        "GPUs": plan["gpus"],
        "prefill GPUs": prefill["gpus"] if prefill else None,
        "tp": layout["tp"],
        "pp": layout["pp"],
    }
    name, rule = ("Decode replicas", "({GPUs} − {prefill GPUs})") if prefill else ("Replicas", "{GPUs}")
    note = "Each replica serves its own requests."
    return written_out(terms, (name, whole(plan["replicas"]), plan["replicas"], rule + " ÷ ({tp} × {pp})", note))


def _decoding(plan: InferenceResult, workload: Workload, roof: Roof) -> list[Formula]:
    step_ms, critical = plan["roofline"]["decode_step_ms"], plan["roofline"]["critical_batch"]
    decode = decode_terms(workload, layouts_of(plan)[0], plan["decode_batch"])
    terms: Terms = {
        "tp": plan["layout"]["tp"],
        "batch": plan["decode_batch"],
        "KV bytes of a request": decode.cache_read,
        "weight bytes read": decode.weights_read,
        "weight bytes": decode.all_weights,
        "active parameters": decode.active_params,
        "peak FLOP/s": roof.flops_per_s,
        "memory bytes/s": roof.bytes_per_s,
    }
    drafts = workload.draft_tokens
    return written_out(
        terms,
        (
            "Decode step at the roofline",
            ms(step_ms),
            step_ms,
            "1,000 × ({batch} × {KV bytes of a request} ÷ {memory bytes/s} + max("
            "2 × {batch} × {active parameters} ÷ ({tp} × {peak FLOP/s}), {weight bytes read} ÷ {memory bytes/s}))",
            "At datasheet peaks, on each GPU: reading the caches, then the longer of the maths and the weights."
            + " It is a plain step, with no drafts to make or verify." * bool(drafts),
        ),
        (
            "Critical batch",
            number(critical),
            critical,
            "{weight bytes} ÷ {memory bytes/s} × {tp} × {peak FLOP/s} ÷ (2 × {active parameters})",
            "The batch at which the maths takes as long as each GPU takes to read its weights."
            + f" With its drafts, a request counts as {drafts + 1}." * bool(drafts),
        ),
    )


def _room(plan: InferenceResult, workload: Workload) -> list[Formula]:
    memory, room = serving_memory(workload, layouts_of(plan)[0]), plan["max_concurrency"]
    terms: Terms = {
        "replicas": plan["replicas"],
        "the engine's limit": workload.max_sequences,
        "bytes for the KV cache": Exact(plan["memory_breakdown_gib"]["kv_cache"] * GIB),
        "bytes of cached prefixes": Exact(scalar(memory.prefix_bytes)),
        "bytes for a request": Exact(scalar(memory.request_bytes)),
    }
    pool = "{bytes for the KV cache}"
    pool = f"({pool} − {{bytes of cached prefixes}})" if scalar(memory.prefix_bytes) else pool
    held = f"⌊{pool} ÷ {{bytes for a request}}⌋"
    held = f"max(1, {held})" if room == plan["replicas"] else held
    note = (
        "On each GPU, the cache gets what the weights and the runtime leave of the engine's share. "
        "A request holds its prompt and all of its answer."
        + " The shared prefix is held once, and is not in a request's bytes." * bool(workload.shared_prefix_tokens)
        + " Long answers stay longer, so a running one is longer than the mean." * bool(workload.output_tokens_stdev)
    )
    held = f"min({{the engine's limit}}, {held})" if workload.limits.max_requests else held
    rule = f"{{replicas}} × {held}"
    return written_out(terms, ("Room for requests", whole(room), room or None, rule, note))


def _rates(plan: InferenceResult) -> list[Formula]:
    tokens_per_s, price = plan["output_tokens_per_s"], plan["usd_per_million_output_tokens"]
    terms: Terms = {
        "GPUs": plan["gpus"],
        "requests a second": plan["requests_per_s"],
        "output tokens": plan["output_tokens"],
        "output tokens a second": tokens_per_s,
        "price of a GPU-hour": plan["hardware"]["usd_per_gpu_hour"],
        "cost of an hour": plan["usd_per_hour"],
    }
    return written_out(
        terms,
        (
            "Output tokens a second",
            number(tokens_per_s),
            tokens_per_s,
            "{requests a second} × {output tokens}",
            "Over all the GPUs, with the time that prompts take included.",
        ),
        (
            "Cost of an hour",
            usd(plan["usd_per_hour"]),
            plan["usd_per_hour"],
            "{GPUs} × {price of a GPU-hour}",
            "Any headroom is paid for too.",
        ),
        (
            "Cost of a million output tokens",
            usd(price),
            price,
            "{cost of an hour} ÷ 3,600 ÷ {output tokens a second} × 1,000,000",
            "The output tokens carry the cost of the prompts.",
        ),
    )


def _month(plan: InferenceResult) -> list[Formula]:
    month_usd, rule = figure(plan, "usd_per_month"), f"{{cost of an hour}} × {HOURS_PER_MONTH}"
    note = "The GPUs are held day and night, for a twelfth of a year."
    return written_out(
        {"cost of an hour": plan["usd_per_hour"]}, ("Cost of a month", usd(month_usd), month_usd, rule, note)
    )


def _offline_job(plan: InferenceResult) -> list[Formula]:
    requests, taken_days = figure(plan, "requests"), figure(plan, "days")
    time = RunTime(taken_days)
    draining_s = round(taken_days * DAY_S - requests / plan["requests_per_s"], 3)
    terms: Terms = {
        "requests": requests,
        "requests a second": plan["requests_per_s"],
        "seconds to finish the longest answer": draining_s,
        "GPUs": plan["gpus"],
        time.unit.name: time.amount,
        "GPU-hours": plan["gpu_hours"],
        "price of a GPU-hour": plan["hardware"]["usd_per_gpu_hour"],
    }
    seconds = "{requests} ÷ {requests a second}"
    seconds = f"({seconds} + {{seconds to finish the longest answer}})" if draining_s else seconds
    return written_out(
        terms,
        time.row(seconds, "Every replica is kept as full as it can be."),
        (
            "GPU-hours",
            number(plan["gpu_hours"]),
            plan["gpu_hours"],
            time.gpu_hours_rule(),
            "Starting the servers is not counted.",
        ),
        (
            "Cost of the job",
            usd(plan["cost_usd"]),
            plan["cost_usd"],
            "{GPU-hours} × {price of a GPU-hour}",
            "The GPUs are given back as soon as it ends.",
        ),
    )
