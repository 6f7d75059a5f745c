"""The formulas behind a plan's figures, written out with its numbers. Nothing is computed here."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from costmodel.curves.roofline import DecodeTerms
from costmodel.hardware.device import Roof
from costmodel.inference.result import InferenceResult
from costmodel.training.result import TrainingResult
from planner.presentation.words import days, in_unit, number, percent, usd, whole

_TERM = re.compile(r"\{([^}]+)\}")
Terms = Mapping[str, float | None]


@dataclass(frozen=True)
class Formula:
    name: str
    answer: str
    rule: str
    worked: str
    value: float
    """What `worked` comes to, in the rule's own units."""
    note: str


def _written(terms: Terms, *rows: tuple[str, str, float | None, str, str]) -> list[Formula]:
    """A row is a name, an answer, its value, a rule with {terms} and a note. One that lacks a figure is left out."""

    def figure(match: re.Match[str]) -> str:
        value = terms[match[1]]
        return whole(value) if isinstance(value, int) and value < 10**7 else number(value)

    return [
        Formula(name, answer, _TERM.sub(r"\1", rule), _TERM.sub(figure, rule), value, note)
        for name, answer, value, rule, note in rows
        if value is not None and all(terms[term] is not None for term in _TERM.findall(rule))
    ]


def training_formulas(plan: TrainingResult, roof: Roof | None) -> list[Formula]:
    napkin = plan["napkin"]
    terms: Terms = {
        "active parameters": plan["model"]["params_active"],
        "tokens": plan["tokens"],
        "6ND": plan["flops_6nd"],
        "FLOPs needed": plan["flops_total"],
        "peak FLOP/s": roof.flops_per_s if roof else None,
        "assumed MFU": napkin["mfu"],
        "GPUs": plan["gpus"],
        "global batch": plan["global_batch"],
        "sequence length": plan["seq_len"],
        "step seconds": plan["step_time_s"],
        "tokens/s a GPU": plan["tokens_per_s_per_gpu"],
        "goodput": plan["goodput"],
        "days": plan["days"],
        "GPU-hours": plan["gpu_hours"],
        "price of a GPU-hour": plan["hardware"]["usd_per_gpu_hour"],
    }
    return _written(
        terms,
        (
            "FLOPs by 6ND",
            number(plan["flops_6nd"]),
            plan["flops_6nd"],
            "6 × {active parameters} × {tokens}",
            "For each token, a parameter takes two FLOPs forward and four back. Attention is not counted.",
        ),
        (
            "GPU-hours on a napkin",
            number(napkin["gpu_hours"]),
            napkin["gpu_hours"],
            "{6ND} ÷ ({peak FLOP/s} × {assumed MFU}) ÷ 3,600",
            "What a spreadsheet would say. The plan does not assume an MFU: it prices every operator and message.",
        ),
        (
            "Tokens a second on a GPU",
            number(plan["tokens_per_s_per_gpu"]),
            plan["tokens_per_s_per_gpu"],
            "{global batch} × {sequence length} ÷ ({step seconds} × {GPUs})",
            "A step's time is that of its kernels, plus the traffic and the waiting that they do not hide.",
        ),
        (
            "MFU",
            percent(plan["mfu"]),
            plan["mfu"],
            "{FLOPs needed} ÷ {tokens} × {tokens/s a GPU} ÷ {peak FLOP/s}",
            "The FLOPs needed are the matmuls and causal attention, without recomputation. The peak is the dense one.",
        ),
        (
            "Days",
            days(plan["days"]),
            plan["days"],
            "{tokens} ÷ ({tokens/s a GPU} × {GPUs} × {goodput}) ÷ 86,400",
            "Goodput is the share of the time that is left after checkpoints, failures and restarts.",
        ),
        (
            "GPU-hours",
            number(plan["gpu_hours"]),
            plan["gpu_hours"],
            "{GPUs} × {days} × 24",
            "Spare GPUs are not counted.",
        ),
        (
            "Cost",
            usd(plan["cost_usd"]),
            plan["cost_usd"],
            "{GPU-hours} × {price of a GPU-hour}",
            "For the GPUs that compute. Spares, storage and trial runs come on top.",
        ),
    ) + _ridge_point(roof)


def serving_formulas(plan: InferenceResult, roof: Roof | None, decode: DecodeTerms | None) -> list[Formula]:
    step_ms, critical = plan["roofline"]["decode_step_ms"], plan["roofline"]["critical_batch"]
    tokens_per_s, price = plan["output_tokens_per_s"], plan["usd_per_million_output_tokens"]
    terms: Terms = {
        "GPUs": plan["gpus"],
        "tp": plan["layout"]["tp"],
        "pp": plan["layout"]["pp"],
        "replicas": plan["replicas"],
        "requests a second": plan["requests_per_s"],
        "output tokens": plan["output_tokens"],
        "output tokens a second": tokens_per_s,
        "price of a GPU-hour": plan["hardware"]["usd_per_gpu_hour"],
        "cost of an hour": plan["usd_per_hour"],
        "GiB for the KV cache": plan["memory_breakdown_gib"]["kv_cache"],
        "bytes for a request": decode.cache_held if decode else None,
        "batch": plan["decode_batch"],
        "KV bytes of a request": decode.cache_read if decode else None,
        "weight bytes read": decode.weights_read if decode else None,
        "weight bytes": decode.all_weights if decode else None,
        "active parameters": plan["model"]["params_active"],
        "peak FLOP/s": roof.flops_per_s if roof else None,
        "memory bytes/s": roof.bytes_per_s if roof else None,
    }
    return _written(
        terms,
        (
            "Replicas",
            whole(plan["replicas"]),
            plan["replicas"],
            "{GPUs} ÷ ({tp} × {pp})",
            "Each replica serves its own requests.",
        ),
        (
            "Decode step at the roofline",
            in_unit("ms")(step_ms),
            step_ms,
            "1,000 × ({batch} × {KV bytes of a request} ÷ {memory bytes/s} + max("
            "2 × {batch} × {active parameters} ÷ ({tp} × {peak FLOP/s}), {weight bytes read} ÷ {memory bytes/s}))",
            "At datasheet peaks, on each GPU: reading the caches, then the longer of the maths and the weights.",
        ),
        (
            "Critical batch",
            number(critical),
            critical,
            "{weight bytes} ÷ {memory bytes/s} × {tp} × {peak FLOP/s} ÷ (2 × {active parameters})",
            "The batch at which the maths takes as long as each GPU takes to read its weights.",
        ),
        (
            "Room for requests",
            whole(plan["max_concurrency"]),
            plan["max_concurrency"] or None,
            "{replicas} × ⌊{GiB for the KV cache} × 2³⁰ ÷ {bytes for a request}⌋",
            "On each GPU, the cache gets what the weights and the runtime leave. A request is taken at its longest.",
        ),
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
    ) + _ridge_point(roof)


def _ridge_point(roof: Roof | None) -> list[Formula]:
    if roof is None:
        return []
    return _written(
        {"peak FLOP/s": roof.flops_per_s, "memory bytes/s": roof.bytes_per_s},
        (
            "Ridge point",
            in_unit("FLOPs a byte")(roof.ridge_point),
            roof.ridge_point,
            "{peak FLOP/s} ÷ {memory bytes/s}",
            "An operator that does fewer FLOPs for each byte that it moves waits for memory.",
        ),
    )
