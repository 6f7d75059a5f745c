"""A serving plan's tables."""

from costmodel.inference.layouts import describe
from costmodel.inference.options import ServingOption
from costmodel.inference.plan import layouts_of
from costmodel.inference.result import InferenceResult
from costmodel.inference.what_if import SpeculationFacts
from planner.presentation.summary import Row, Section
from planner.presentation.words import breakdown, number, percent, ranking, usd, whole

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


def sections(plan: InferenceResult) -> list[Section]:
    one_pool, drafts, uses = plan.get("one_pool"), plan.get("speculation"), plan["gpus_breakdown"]
    found = [
        _pools(plan) if plan.get("prefill") else None,
        breakdown("What the GPUs are for", "GPUs", uses, HEADROOM) if uses else None,
        _engine(plan) if plan["fits"] and "engine" in plan else None,
        ranking(plan["hardware_ranking"], "A million tokens"),
        _options("Two pools against one", plan, [plan, one_pool], ", beside the prefill pool") if one_pool else None,
        _forecast(plan),
        speculation_section(drafts) if drafts and plan["fits"] else None,
        step_section(plan),
        memory_section(plan),
        curve_section(plan),
        frontier_section(plan),
        _options("Layouts", plan, [plan, *plan["alternatives"]] if plan["alternatives"] else []),
    ]
    return [section for section in found if section and section.rows]


def describe_option(plan: InferenceResult, option: ServingOption) -> str:
    """Its layout, with its prefill pool only where that is not the plan's."""
    prefill, layout = option.get("prefill"), describe(option["layout"])
    if prefill is None:
        return f"One pool at {layout}" if plan.get("prefill") else layout
    own = "" if prefill == plan["prefill"] else f"; {prefill['gpus']:,} prefill at {describe(prefill['layout'])}"
    return f"Decode at {layout}{own}"


def _pools(plan: InferenceResult) -> Section:
    decode, prefill = layouts_of(plan)
    rows = [
        Row(
            [
                f"{name}, {describe(pool.row(0))}",
                *(whole(each[0]) for each in (pool.gpus, pool.instances, pool.replicas)),
            ],
            share=pool.gpus[0] / plan["gpus"],
        )
        for name, pool in (("Prefill", prefill), ("Decode", decode))
        if pool is not None
    ]
    return Section("The two pools", ["", "GPUs", "Servers", "Replicas"], rows)


def _engine(plan: InferenceResult) -> Section:
    limits = plan["engine"]
    rows = [
        Row(["Share of a GPU's memory", percent(limits["memory_share"])]),
        Row(["Tokens in the longest request", whole(limits["max_context"])]),
        Row(["Requests at once", whole(limits["max_requests"])]),
        Row(["Prompt tokens in a step", whole(limits["max_batch_tokens"])]),
    ]
    return Section(f"The engine's limits on a {'decode ' * bool(plan.get('prefill'))}replica", ["", "At most"], rows)


def speculation_section(drafts: SpeculationFacts) -> Section:
    best = max(point["speedup"] for point in drafts["curve"])
    rows = [
        Row(
            [whole(point["batch"]) + ", slower" * (point["speedup"] < 1), f"{point['speedup']:.2f}×"],
            share=point["speedup"] / best,
        )
        for point in drafts["curve"]
    ]
    return Section("Speculation against batch size", ["Batch on a replica", "Speed-up"], rows)


def step_section(plan: InferenceResult) -> Section:
    title = f"A decode step at batch {number(plan['decode_batch'])}"
    return breakdown(title, "ms", plan["decode_step_breakdown_ms"], STEP)


def memory_section(plan: InferenceResult) -> Section:
    title = f"Memory on each {'decode ' * bool(plan.get('prefill'))}GPU"
    return breakdown(title, "GiB", plan["memory_breakdown_gib"], MEMORY)


def frontier_section(plan: InferenceResult) -> Section:
    """The table of latency against cost.

    The frontier has no headroom, so the plan is seldom one of its points, and is inserted among them.
    """
    others = [option for option in plan["frontier"] if not _is_chosen(plan, option)]
    options = sorted([plan, *others], key=lambda option: option["gpus"]) if plan["frontier"] else []
    return _options("Latency against cost", plan, options, chosen=", this plan with its headroom")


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


def memory_limit(plan: InferenceResult) -> int:
    """The batch that a replica's KV pool holds. The engine's limit on requests may be lower."""
    return max((point["batch"] for point in plan["curve"] if point["fits"]), default=0)


def curve_section(plan: InferenceResult) -> Section:
    best, critical = max(point["output_tokens_per_s"] for point in plan["curve"]), plan["roofline"]["critical_batch"]
    rows, limit = [], memory_limit(plan)
    for point in plan["curve"]:
        notes = {
            "critical": point["batch"] == round(critical),
            "memory limit": point["batch"] == limit,
            "does not fit": not point["fits"],
        }
        label = ", ".join([f"{point['batch']:,}", *(note for note, applies in notes.items() if applies)])
        figures = (point["decode_step_ms"], point["roofline_step_ms"], point["output_tokens_per_s"])
        rows.append(Row([label, *map(number, figures)], point["output_tokens_per_s"] / best, notes["memory limit"]))
    return Section("Decoding against batch size", ["Batch on a replica", "Step ms", "Roofline ms", "Tokens/s"], rows)


def _is_chosen(plan: InferenceResult, option: ServingOption) -> bool:
    return all(option.get(name) == plan.get(name) for name in ("gpus", "layout", "prefill"))


def _options(title: str, plan: InferenceResult, options: list[ServingOption], chosen: str = "") -> Section:
    rows = [
        Row(
            [
                describe_option(plan, o) + (chosen if _is_chosen(plan, o) else ""),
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
