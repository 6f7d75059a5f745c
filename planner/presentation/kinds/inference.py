"""A serving plan in words."""

from collections.abc import Mapping
from typing import Any

from costmodel.hardware.device import Roof
from costmodel.inference.layouts import describe
from costmodel.inference.options import ServingOption
from costmodel.inference.result import InferenceResult
from costmodel.inference.roofline import DecodeTerms
from costmodel.kinds.inference import BETWEEN_STEPS
from planner.presentation.basis import basis
from planner.presentation.formulas import Formula, Terms, ridge_point_formula, written_out
from planner.presentation.kinds.base import GPUS, JOB_FIGURES, VERDICT, Column, KindWords, TradeoffWords
from planner.presentation.summary import Figure, Row, Section, Summary
from planner.presentation.words import (
    breakdown,
    gpus,
    in_unit,
    model_on_gpus,
    number,
    percent,
    ranking,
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
    "drafting": "drafting. A smaller drafter or fewer draft_tokens would help most.",
    "overhead": "the fixed cost of each kernel and step. A larger batch or a smaller tp would help most.",
}
STEP = {
    "matmuls": "Matmuls",
    "attention": "Attention",
    "elementwise": "Norms and activations",
    "traffic": "Traffic between GPUs",
    "drafting": "Drafting",
    "host": "Waiting for the host",
}
MEMORY = {"weights": "Weights", "kv_cache": "KV cache", "runtime": "Runtime"}
HEADROOM = {"load": "The load", "bursts": "Bursts", "lost_replica": "A lost replica"}
ms = in_unit("ms")


def summarise_inference(plan: InferenceResult) -> Summary:
    sections = [
        *(
            [breakdown("What the GPUs are for", "GPUs", plan["gpus_breakdown"], HEADROOM)]
            if plan["gpus_breakdown"]
            else []
        ),
        ranking(plan["hardware_ranking"], "A million tokens"),
        _forecast(plan),
        step_section(plan),
        memory_section(plan),
        curve_section(plan),
        frontier_section(plan),
        _options("Layouts", plan, [plan, *plan["alternatives"]] if plan["alternatives"] else []),
    ]
    return Summary(
        answer=_answer(plan),
        problem=plan["reason"],
        bottleneck=f"The bottleneck is {BOTTLENECKS[plan['bottleneck']]}" if plan["fits"] else None,
        basis=basis(plan),
        figures=_figures(plan),
        sections=[section for section in sections if section.rows],
        command=plan["launch_command"] if plan["fits"] else None,
    )


def step_section(plan: InferenceResult) -> Section:
    title = f"A decode step at batch {number(plan['decode_batch'])}"
    return breakdown(title, "ms", plan["decode_step_breakdown_ms"], STEP)


def memory_section(plan: InferenceResult) -> Section:
    return breakdown("Memory on each GPU", "GiB", plan["memory_breakdown_gib"], MEMORY)


def frontier_section(plan: InferenceResult) -> Section:
    """The table of latency against cost.

    The frontier has no headroom, so the plan is seldom one of its points, and is inserted among them.
    """
    others = [option for option in plan["frontier"] if not _is_chosen(plan, option)]
    options = sorted([plan, *others], key=lambda option: option["gpus"]) if plan["frontier"] else []
    return _options("Latency against cost", plan, options, chosen=", this plan with its headroom")


def _answer(plan: InferenceResult) -> str:
    job, hardware = f"Serving {plan['model']['name']}", gpus(plan["gpus"], plan["hardware"]["name"])
    if not plan["fits"]:
        return f"{job} does not fit on {hardware}."
    if plan["percentile"] and plan["ttft_percentile_ms"]:
        return _answer_for_a_rate(plan, job, hardware)
    price, gap_ms = plan["usd_per_million_output_tokens"], plan["tpot_ms"]
    cost = "" if price is None else f" at {usd(price)} a million"
    gaps = "" if gap_ms is None else f", and the rest {ms(gap_ms)} apart"
    return (
        f"{job} on {hardware} gives {number(plan['output_tokens_per_s'])} output tokens a second{cost}. "
        f"The first token comes in {ms(plan['ttft_ms'])}{gaps}."
    )


def _answer_for_a_rate(plan: InferenceResult, job: str, hardware: str) -> str:
    peak = "a peak of " if plan["forecast"] else ""
    verb = "takes" if plan["gpus_breakdown"] else "on"
    cost = "" if plan["usd_per_hour"] is None else f", at {usd(plan['usd_per_hour'])} an hour"
    gaps = "" if plan["tpot_percentile_ms"] is None else f" and the rest within {ms(plan['tpot_percentile_ms'])} each"
    return (
        f"{job} at {peak}{number(plan['requests_per_s'])} requests a second {verb} {hardware}{cost}. "
        f"{plan['percentile']:g}% of requests get their first token within {ms(plan['ttft_percentile_ms'])}{gaps}."
    )


def _figures(plan: InferenceResult) -> list[Figure]:
    ranges, roofline, price = plan["ranges"], plan["roofline"], "usd_per_million_output_tokens"
    fits = plan["fits"]
    return [
        Figure("GPUs", f"{plan['gpus']:,}", span(ranges, "gpus", whole), leads=fits),
        Figure("An hour", usd(plan["usd_per_hour"]), span(ranges, "usd_per_hour", usd), leads=fits),
        *(
            [Figure("Utilization", percent(plan["utilization"]), "of the most they can serve")]
            if plan["utilization"]
            else []
        ),
        Figure("Replicas", f"{plan['replicas']:,}", describe(plan["layout"])),
        Figure("Mean time to first token", ms(plan["ttft_ms"]), span(ranges, "ttft_ms", ms), leads=fits),
        Figure("Mean time per output token", ms(plan["tpot_ms"]), span(ranges, "tpot_ms", ms), leads=fits),
        Figure("Output tokens a second", number(plan["output_tokens_per_s"]), span(ranges, "output_tokens_per_s")),
        Figure("Requests a second", number(plan["requests_per_s"]), span(ranges, "requests_per_s")),
        Figure(
            "A million output tokens", usd(plan["usd_per_million_output_tokens"]), span(ranges, price, usd), leads=fits
        ),
        Figure(
            "One prompt alone", ms(plan["prefill_ms"]), f"prompts take {percent(plan['prefill_share'])} of the time"
        ),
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
        *_separate_pools(plan),
    ]


def _separate_pools(plan: InferenceResult) -> list[Figure]:
    pools = plan["separate_pools"]
    if pools is None:
        return []
    parts = (("prefill", pools["prefill"]), ("decode", pools["decode"]))
    note = "; ".join(f"{pool['gpus']:,} {name} at {describe(pool['layout'])}" for name, pool in parts)
    return [Figure("GPUs in separate pools", f"{pools['gpus']:,}", note)]


def _forecast(plan: InferenceResult) -> Section:
    rows = [
        Row(
            [
                str(month["month"]),
                number(month["requests_per_s"]),
                f"{min(month['gpus_by_period']):,} to {month['gpus']:,}",
                percent(month["utilization"]),
                usd(month["cost_usd"]),
                usd(month["autoscaled_cost_usd"]),
            ]
        )
        for month in plan["forecast"]
    ]
    return Section("Month by month", ["Month", "Requests/s", "GPUs", "Utilization", "Cost", "If autoscaled"], rows)


def curve_section(plan: InferenceResult) -> Section:
    best, critical = max(point["output_tokens_per_s"] for point in plan["curve"]), plan["roofline"]["critical_batch"]
    rows = []
    for point in plan["curve"]:
        notes = {
            "critical": point["batch"] == round(critical),
            "memory limit": point["batch"] * plan["replicas"] == plan["max_concurrency"],
            "does not fit": not point["fits"],
        }
        label = ", ".join([f"{point['batch']:,}", *(note for note, applies in notes.items() if applies)])
        figures = (point["decode_step_ms"], point["roofline_step_ms"], point["output_tokens_per_s"])
        rows.append(Row([label, *map(number, figures)], point["output_tokens_per_s"] / best, notes["memory limit"]))
    return Section("Decoding against batch size", ["Batch on a replica", "Step ms", "Roofline ms", "Tokens/s"], rows)


def _is_chosen(plan: InferenceResult, option: ServingOption) -> bool:
    return (option["gpus"], option["layout"]) == (plan["gpus"], plan["layout"])


def _options(title: str, plan: InferenceResult, options: list[ServingOption], chosen: str = "") -> Section:
    rows = [
        Row(
            [
                describe(o["layout"]) + (chosen if _is_chosen(plan, o) else ""),
                f"{o['gpus']:,}",
                *map(
                    number,
                    (
                        o["ttft_percentile_ms"] or o["ttft_ms"],
                        o["tpot_percentile_ms"] or o["tpot_ms"],
                        o["output_tokens_per_s"],
                    ),
                ),
                usd(o["usd_per_million_output_tokens"]),
            ],
            marked=_is_chosen(plan, o),
        )
        for o in options
    ]
    tail = f"p{plan['percentile']:g} " if plan["ttft_percentile_ms"] else ""
    return Section(title, ["", "GPUs", f"{tail}TTFT ms", f"{tail}TPOT ms", "Tokens/s", "A million"], rows)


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
        "active parameters": decode.active_params if decode else plan["model"]["params_active"],
        "peak FLOP/s": roof.flops_per_s if roof else None,
        "memory bytes/s": roof.bytes_per_s if roof else None,
    }
    return written_out(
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
    ) + ridge_point_formula(roof)


def _describe_run(spec: Mapping[str, Any]) -> str:
    lengths = f"{spec['input_tokens']:,} in, {spec['output_tokens']:,} out"
    return f"{model_on_gpus(spec)}, {spec['load']['concurrency']:,} users, {lengths}"


_TIME, _COST = Column("tpot_ms", "Each token", ms), Column("usd_per_million_output_tokens", "A million tokens", usd)
WORDS = KindWords(
    label="Serving",
    summarise=summarise_inference,
    columns=(
        GPUS,
        Column("ttft_ms", "First token", ms),
        _TIME,
        Column("output_tokens_per_s", "Tokens/s", number),
        _COST,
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
    compared=("ttft_ms", "tpot_ms", "usd_per_million_output_tokens"),
    tradeoff=TradeoffWords(
        _TIME,
        _COST,
        time_axis="Milliseconds a token",
        cost_axis="USD a million tokens",
        parts=STEP | {BETWEEN_STEPS: "Prompts and waiting between steps"},
        parts_unit="ms a token",
        time_per="a token",
        cost_per="a million tokens",
    ),
    describe_run=_describe_run,
)
