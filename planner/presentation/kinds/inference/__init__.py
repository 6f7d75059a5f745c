"""A serving plan in words."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from costmodel.core.wording import counted, exact
from costmodel.inference.layouts import describe
from costmodel.inference.result import InferenceResult
from costmodel.kinds.booking import Booking
from costmodel.kinds.inference import BETWEEN_STEPS
from planner.presentation.basis import basis
from planner.presentation.booking import in_range, run_to_book, service_to_book
from planner.presentation.figures import figure
from planner.presentation.kinds.base import GPUS, JOB_FIGURES, VERDICT, Column, KindWords, TradeoffWords, WholeJob
from planner.presentation.kinds.inference.commands import with_commands
from planner.presentation.kinds.inference.sentences import AT_THE_FLOOR, answer, findings, within_deadline
from planner.presentation.kinds.inference.tables import STEP, sections
from planner.presentation.summary import Figure, Summary, ToBook
from planner.presentation.words import (
    count,
    days,
    model_on_gpus,
    ms,
    number,
    percent,
    pool_split,
    size,
    span,
    usd,
    whole,
)

BOTTLENECKS = {
    "kv_capacity": "room for the KV cache, so requests queue. An fp8 cache or more GPUs would help most.",
    "prefill": "reading prompts. Faster GPUs or a narrower format would help most.",
    "compute": "compute, since the batch is past the critical one. A narrower format would help most.",
    "weight_bandwidth": "reading the weights at every step. A larger batch or narrower weights would help most.",
    "kv_bandwidth": "reading the KV cache at every step. An fp8 cache or faster memory would help most.",
    "traffic": "traffic between GPUs. A smaller tp or a faster link would help most.",
    "max_requests": "the engine's limit on requests, so they queue. A higher engine.max_requests would help most.",
    "drafting": "drafting. A smaller drafter or fewer drafts would help most.",
    "overhead": "the fixed cost of each kernel and step. A larger batch or a smaller tp would help most.",
}


def summarise_inference(plan: InferenceResult) -> Summary:
    summary = Summary(
        answer=answer(plan),
        problem=plan["reason"],
        findings=findings(plan),
        bottleneck=_bottleneck(plan) if plan["fits"] else None,
        basis=basis(plan),
        figures=[*_totals(plan), *_speeds(plan), *_speculation(plan), *_separate_pools(plan)],
        sections=sections(plan),
    )
    return with_commands(summary, plan) if plan["fits"] else summary


def _bottleneck(plan: InferenceResult) -> str:
    if plan["bottleneck"] == "prefill" and plan.get("prefill"):
        return "The bottleneck is the prefill pool, which fills first. More GPUs in it would help most."
    return f"The bottleneck is {BOTTLENECKS[plan['bottleneck']]}"


def _to_book(plan: InferenceResult, bookings: list[Booking]) -> ToBook:
    is_offline = plan.get("requests")
    to_book = run_to_book(plan, bookings) if is_offline else service_to_book(plan, bookings[0], _delivered(plan))
    if not (prefill := plan.get("prefill")):
        return to_book
    return replace(to_book, basis=f"{to_book.basis} The plan has {pool_split(prefill['gpus'], plan['gpus'])}.")


def _delivered(plan: InferenceResult) -> Figure:
    """At a given rate, how soon the first token comes. Otherwise, the throughput."""
    label, column = "Output tokens a second", _TOKENS
    if plan["ttft_percentile_ms"]:
        label, column = f"First token, for {exact(figure(plan, 'percentile'))}%", Column("ttft_percentile_ms", "", ms)
    value, low, high = (column.write(figure(plan, column.name + end)) for end in ("", "_low", "_high"))
    return Figure(label, value, in_range(low, high))


def _ranged(plan: InferenceResult, label: str, column: Column, *, leads: bool = False) -> Figure:
    value, low, high = (figure(plan, column.name + end) for end in ("", "_low", "_high"))
    spread = "" if low is None else f"{column.writer(low)} to {column.writer(high)}"
    return Figure(label, column.writer(value), spread, leads=leads and plan["fits"])


def _totals(plan: InferenceResult) -> list[Figure]:
    """The headline figures are a whole job's if it has an end, and otherwise a service's."""
    idle, offline, at_a_rate = plan.get("idle_gpus"), bool(plan.get("requests")), plan["percentile"] is not None
    spread = f"{idle:,} more left idle" if idle else span(plan["ranges"], "gpus", whole)
    costs = (
        [_ranged(plan, column.label, column, leads=True) for column in (_DAYS, _JOB_COST, _HOURS)]
        if offline
        else [_ranged(plan, _MONTH.label, _MONTH, leads=at_a_rate)]
    )
    return [
        Figure("GPUs", whole(plan["gpus"]), spread, leads=plan["fits"]),
        *costs,
        _ranged(plan, "An hour", Column("usd_per_hour", "An hour", usd), leads=not (offline or at_a_rate)),
        _ranged(plan, "Mean time to first token", _FIRST_TOKEN, leads=not offline),
        _ranged(plan, "Mean time per output token", _TIME, leads=not offline),
        _ranged(plan, "A million output tokens", _COST, leads=True),
    ]


def _speeds(plan: InferenceResult) -> list[Figure]:
    ranges, roofline, utilization, has_pools = (
        plan["ranges"],
        plan["roofline"],
        plan["utilization"],
        plan.get("prefill"),
    )
    prompts = f"prompts take {percent(plan['prefill_share'])} of the {'GPUs' if has_pools else 'time'}"
    return [
        *([Figure("Utilization", percent(utilization), "of the most they can serve")] if utilization else []),
        Figure("Decode replicas" if has_pools else "Replicas", f"{plan['replicas']:,}", describe(plan["layout"])),
        Figure("Output tokens a second", number(plan["output_tokens_per_s"]), span(ranges, "output_tokens_per_s")),
        Figure("Requests a second", number(plan["requests_per_s"]), span(ranges, "requests_per_s")),
        Figure("One prompt alone", ms(plan["prefill_ms"]), prompts),
        Figure(
            "Room for requests",
            f"{plan['max_concurrency']:,}",
            f"{size(plan['kv_bytes_per_token_per_gpu'])} a token on each GPU",
        ),
        Figure("MFU", percent(plan["mfu"]), f"{percent(plan['mbu'])} of memory bandwidth while decoding"),
        Figure(
            "Roofline decode step",
            ms(roofline["decode_step_ms"]),
            f"critical batch {number(roofline['critical_batch'])}",
        ),
    ]


def _speculation(plan: InferenceResult) -> list[Figure]:
    drafts = plan.get("speculation")
    if not drafts:
        return []
    made = f"from {counted(drafts['draft_tokens'], 'draft')} by {drafts['drafter']}"
    return [
        Figure("Tokens a step", number(drafts["accepted_per_step"]), made),
        Figure("Speed-up from speculation", f"{number(drafts['speedup'])}×", "of decoding alone"),
    ]


def _separate_pools(plan: InferenceResult) -> list[Figure]:
    pools = plan["separate_pools"]
    if pools is None:
        return []
    if plan.get("prefill"):
        return [Figure("Sending a KV cache", ms(pools["kv_transfer_ms"]), "from prefill to decode")]
    parts = (("prefill", pools["prefill"]), ("decode", pools["decode"]))
    note = "; ".join(f"{pool['gpus']:,} {name} at {describe(pool['layout'])}" for name, pool in parts)
    return [Figure("GPUs in separate pools", f"{pools['gpus']:,}", note)]


def _describe_run(spec: Mapping[str, Any]) -> str:
    lengths = f"{spec['input_tokens']:,} in, {spec['output_tokens']:,} out"
    return f"{model_on_gpus(spec)}, {spec['load']['concurrency']:,} users, {lengths}"


def _is_offline(figures: Mapping[str, Any]) -> bool:
    return figures.get("days") is not None


def _has_a_month(figures: Mapping[str, Any]) -> bool:
    return figure(figures, "usd_per_month") is not None and not _is_offline(figures)


_FIRST_TOKEN, _MONTH = (
    Column("ttft_ms", "First token", ms, unit="ms"),
    Column("usd_per_month", "A month", usd, _has_a_month),
)
_DAYS, _JOB_COST = Column("days", "Time", days, _is_offline), Column("cost_usd", "Cost", usd, _is_offline)
_HOURS, _TOKENS = Column("gpu_hours", "GPU-hours", count), Column("output_tokens_per_s", "Tokens/s", number)
_TIME, _COST = (
    Column("tpot_ms", "Each token", ms, unit="ms"),
    Column("usd_per_million_output_tokens", "A million tokens", usd),
)
WORDS = KindWords(
    label="Serving",
    verb=lambda spec: "Offline inference with" if spec.load.requests else "Serve",
    summarise=summarise_inference,
    columns=(
        *(GPUS, _DAYS, _JOB_COST, _FIRST_TOKEN, _TIME),
        *(_TOKENS, _COST, _MONTH),
    ),
    swept=(
        *("gpus", "replicas", "ttft_ms", "ttft_ms_low", "ttft_ms_high", "tpot_ms", "tpot_ms_low", "tpot_ms_high"),
        *("usd_per_million_output_tokens", "usd_per_million_output_tokens_low", "usd_per_million_output_tokens_high"),
        *("usd_per_gpu_hour", "output_tokens_per_s", "requests_per_s", "max_concurrency", "memory_gib"),
        *("tp", "pp", "ep", *VERDICT),
    ),
    reported=(
        *JOB_FIGURES,
        *("input_tokens", "output_tokens", "replicas", "ttft_ms", "tpot_ms"),
        *("output_tokens_per_s", "requests_per_s", "usd_per_million_output_tokens"),
    ),
    appended=(
        *(each.name + end for each in (_MONTH, _DAYS, _JOB_COST) for end in ("", "_low", "_high")),
        *("gpu_hours", "requests", "ttft_percentile_ms", "tpot_percentile_ms", "idle_gpus", "prefill_gpus"),
        *("separate_pools_gpus", "one_pool_gpus", "speculation_speedup", "speculation_break_even_batch"),
    ),
    compared=("ttft_ms", "tpot_ms", "usd_per_million_output_tokens"),
    tradeoff=TradeoffWords(
        _TIME,
        _COST,
        parts=STEP | {BETWEEN_STEPS: "Prompts and waiting between steps"},
        time_per="a token",
        cost_per="a million tokens",
    ),
    whole_job=WholeJob(
        ("load", "requests"),
        TradeoffWords(_DAYS, _JOB_COST, parts={}),
    ),
    describe_run=_describe_run,
    to_book=_to_book,
    within_target=within_deadline,
    answered_warnings=(AT_THE_FLOOR,),
)
