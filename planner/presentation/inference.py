"""A serving plan in words."""

from costmodel.inference.layouts import describe
from costmodel.inference.result import InferenceResult, ServingOption
from planner.presentation.summary import Figure, Row, Section, Summary
from planner.presentation.words import breakdown, gpus, in_unit, number, percent, size, span, usd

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
ms = in_unit("ms")


def summarise_inference(plan: InferenceResult) -> Summary:
    sections = [
        breakdown(
            f"A decode step at batch {number(plan['decode_batch'])}", "ms", plan["decode_step_breakdown_ms"], STEP
        ),
        breakdown("Memory on each GPU", "GiB", plan["memory_breakdown_gib"], MEMORY),
        _curve(plan),
        _options("Layouts", plan, [plan, *plan["alternatives"]] if plan["alternatives"] else []),
    ]
    return Summary(
        answer=_answer(plan),
        problem=plan["reason"],
        bottleneck=f"The bottleneck is {BOTTLENECKS[plan['bottleneck']]}" if plan["fits"] else None,
        figures=_figures(plan),
        sections=[section for section in sections if section.rows],
    )


def _answer(plan: InferenceResult) -> str:
    job, hardware = f"Serving {plan['model']['name']}", gpus(plan["gpus"], plan["hardware"]["name"])
    if not plan["fits"]:
        return f"{job} does not fit on {hardware}."
    price, gap_ms = plan["usd_per_million_output_tokens"], plan["tpot_ms"]
    cost = "" if price is None else f" at {usd(price)} a million"
    gaps = "" if gap_ms is None else f", and the rest {ms(gap_ms)} apart"
    return (
        f"{job} on {hardware} gives {number(plan['output_tokens_per_s'])} output tokens a second{cost}. "
        f"The first token comes in {ms(plan['ttft_ms'])}{gaps}."
    )


def _figures(plan: InferenceResult) -> list[Figure]:
    ranges, roofline, price = plan["ranges"], plan["roofline"], "usd_per_million_output_tokens"
    return [
        Figure("GPUs", f"{plan['gpus']:,}", f"{usd(plan['usd_per_hour'])} an hour" if plan["usd_per_hour"] else ""),
        Figure("Replicas", f"{plan['replicas']:,}", describe(plan["layout"])),
        Figure("Time to first token", ms(plan["ttft_ms"]), span(ranges, "ttft_ms", ms)),
        Figure("Time per output token", ms(plan["tpot_ms"]), span(ranges, "tpot_ms", ms)),
        Figure("Output tokens a second", number(plan["output_tokens_per_s"]), span(ranges, "output_tokens_per_s")),
        Figure("Requests a second", number(plan["requests_per_s"]), span(ranges, "requests_per_s")),
        Figure("A million output tokens", usd(plan["usd_per_million_output_tokens"]), span(ranges, price, usd)),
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
    ]


def _curve(plan: InferenceResult) -> Section:
    best, critical = max(point["output_tokens_per_s"] for point in plan["curve"]), plan["roofline"]["critical_batch"]
    rows = []
    for point in plan["curve"]:
        notes = {
            "critical": 0 <= point["batch"] - critical < 1,
            "memory limit": point["batch"] * plan["replicas"] == plan["max_concurrency"],
            "does not fit": not point["fits"],
        }
        label = ", ".join([f"{point['batch']:,}", *(note for note, applies in notes.items() if applies)])
        figures = (point["decode_step_ms"], point["roofline_step_ms"], point["output_tokens_per_s"])
        rows.append(Row([label, *map(number, figures)], point["output_tokens_per_s"] / best, notes["memory limit"]))
    return Section("Decoding against batch size", ["Batch on a replica", "Step ms", "Roofline ms", "Tokens/s"], rows)


def _options(title: str, plan: InferenceResult, options: list[ServingOption]) -> Section:
    rows = [
        Row(
            [
                describe(o["layout"]),
                f"{o['gpus']:,}",
                *map(number, (o["ttft_ms"], o["tpot_ms"], o["output_tokens_per_s"])),
                usd(o["usd_per_million_output_tokens"]),
            ],
            marked=(o["gpus"], o["layout"]) == (plan["gpus"], plan["layout"]),
        )
        for o in options
    ]
    return Section(title, ["", "GPUs", "TTFT ms", "TPOT ms", "Tokens/s", "A million"], rows)
