"""A serving plan in words."""

from costmodel.inference.layouts import describe
from costmodel.inference.result import InferenceResult, ServingOption
from planner.presentation.basis import basis
from planner.presentation.summary import Figure, Row, Section, Summary
from planner.presentation.words import breakdown, gpus, in_unit, number, percent, ranking, size, span, usd, whole

BOTTLENECKS = {
    "kv_capacity": "room for the KV cache, so requests queue. An fp8 cache or more GPUs would help most.",
    "prefill": "reading prompts. Faster GPUs or a narrower format would help most.",
    "compute": "compute, since the batch is past the critical one. A narrower format would help most.",
    "weight_bandwidth": "reading the weights at every step. A larger batch or narrower weights would help most.",
    "kv_bandwidth": "reading the KV cache at every step. An fp8 cache or faster memory would help most.",
    "traffic": "traffic between GPUs. A smaller tp or a faster link would help most.",
    "overhead": "the fixed cost of each kernel and step. A larger batch or a smaller tp would help most.",
}
STEP = {
    "matmuls": "Matmuls",
    "attention": "Attention",
    "elementwise": "Norms and activations",
    "traffic": "Traffic between GPUs",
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
    """The frontier has no headroom, so the plan is seldom one of its points, and takes its place among them."""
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
