"""The charts of a serving plan."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt

from costmodel.inference.options import ServingOption
from costmodel.inference.result import InferenceResult
from costmodel.inference.what_if import SpeculationFacts
from planner.presentation.kinds.inference import tables
from planner.presentation.kinds.inference.sentences import where_it_pays
from planner.presentation.summary import Row, Section
from planner.presentation.words import ms, number, percent, usd, whole
from web.charts.chart import Chart, rows
from web.charts.marks import DASHED, chosen, horizontal_rule, log_x, powers, short_axis, tooltip, vertical_rule
from web.charts.theme import SERIES
from web.charts.waterfall import waterfall

STEPS = {"Expected": "decode_step_ms", "Roofline": "roofline_step_ms"}
OPTION_COLUMNS = ("TTFT ms", "TPOT ms", "Tokens/s", "A million")


def memory_chart(plan: InferenceResult) -> Chart:
    table, capacity = tables.memory_section(plan), plan["hardware"]["memory_gib"]
    share = percent(plan["engine"]["memory_share"]) if "engine" in plan else "most"
    held = whole(tables.memory_limit(plan) * plan["replicas"])
    description = (
        f"The engine takes {share} of the memory. What the weights and the runtime leave goes to the KV "
        f"cache, which holds {held} requests in all."
        if plan["fits"]
        else f"With one request it needs {number(plan['memory_gib'])} GiB, and the engine may use {share} of the GPU's "
        f"{number(capacity)}."
    )
    against = (f"Capacity {number(capacity)}", capacity)
    drawing = waterfall(plan["memory_breakdown_gib"], tables.MEMORY, "GiB", against=against)
    return Chart(table.title, description, drawing, table)


def step_chart(plan: InferenceResult) -> Chart:
    table, floor_ms = tables.step_section(plan), plan["roofline"]["decode_step_ms"]
    description = f"Each step gives every request one token. At datasheet peaks it would take {ms(floor_ms)}."
    if drafts := plan.get("speculation"):
        description = (
            f"Each step gives a request {number(drafts['accepted_per_step'])} tokens on average. "
            f"At datasheet peaks, a plain step of one token would take {ms(floor_ms)}."
        )
    drawing = waterfall(plan["decode_step_breakdown_ms"], tables.STEP, "ms", against=("Roofline", floor_ms))
    return Chart(table.title, description, drawing, table)


def decode_charts(plan: InferenceResult) -> list[Chart]:
    """Throughput, and the step's time, against the batch."""
    table, curve = tables.curve_section(plan), plan["curve"]
    critical, limit = plan["roofline"]["critical_batch"], tables.memory_limit(plan)
    batches = [point["batch"] for point in curve]
    x = log_x("batch", "Batch on a replica", batches)
    limits = [(critical, f"Critical batch {number(critical)}"), (limit, f"KV limit {whole(limit)}")]
    if (allowed := plan["engine"]["max_requests"] if "engine" in plan else limit) < limit:
        limits.append((allowed, f"Engine limit {whole(allowed)}"))
    rules = [
        layer
        for line, (at, label) in enumerate(sorted(limits))
        for layer in vertical_rule("batch", at, label, line=line, before=at**2 > max(batches))
    ]

    points: list[dict[str, Any]] = [
        {**point, "Batch": whole(point["batch"]), "Tokens/s": number(point["output_tokens_per_s"])} for point in curve
    ]
    y = alt.Y("output_tokens_per_s:Q", axis=short_axis("Tokens a second"), scale=_with_headroom(points))
    fitting = alt.Chart(rows(point for point in points if point["fits"])).mark_line(point=alt.OverlayMarkDef(size=30))
    beyond = alt.Chart(rows(point for point in points if point["batch"] >= limit)).mark_line(strokeDash=[2, 3])
    throughput = [line.encode(x=x, y=y, tooltip=tooltip("Batch", "Tokens/s")) for line in (beyond, fitting)]

    steps = [{"batch": p["batch"], "ms": p[field], "Step": name} for p in points for name, field in STEPS.items()]
    names, legend = list(STEPS), alt.Legend(title=None, symbolType="stroke")
    times = (
        alt.Chart(rows(steps))
        .mark_line()
        .encode(
            x=x,
            y=alt.Y("ms:Q", axis=short_axis("Step in ms")),
            color=alt.Color("Step:N", scale=alt.Scale(domain=names, range=[SERIES[0], SERIES[7]]), legend=legend),
            strokeDash=alt.StrokeDash("Step:N", scale=alt.Scale(domain=names, range=[[1, 0], DASHED]), legend=legend),
        )
    )
    where = "the decode pool" if plan.get("prefill") else "all the GPUs"
    first = "Memory runs out before" if limit < critical else "There is room to pass"
    return [
        Chart(
            table.title,
            f"Decoding alone, on {where}. {first} the critical batch. The dotted part does not fit.",
            alt.layer(*throughput, *rules),
            table,
            height=270,
        ),
        Chart(
            "A step's time against batch size",
            f"From {ms(curve[0]['decode_step_ms'])} for one request. "
            "Small batches share one reading of the weights, and large ones wait for their caches.",
            alt.layer(times, *rules),
            table,
            height=270,
        ),
    ]


def speculation_chart(drafts: SpeculationFacts, batch: float) -> Chart:
    own = {"batch": max(batch, 1), "speedup": drafts["speedup"]}
    known: list[Mapping[str, Any]] = [*drafts["curve"], own]
    points = [{**point, "Batch": number(point["batch"]), "Speed-up": f"{point['speedup']:.2f}×"} for point in known]
    batches, highest = [point["batch"] for point in points], max(1, *(point["speedup"] for point in points))
    curve = (
        alt.Chart(rows(points))
        .mark_line(point=alt.OverlayMarkDef(size=30))
        .encode(
            x=log_x("batch", "Batch on a replica", batches),
            y=alt.Y("speedup:Q", axis=short_axis("Speed-up"), scale=alt.Scale(domain=[0, 1.25 * highest], nice=False)),
            tooltip=tooltip("Batch", "Speed-up"),
        )
    )
    layers = [curve, *horizontal_rule("speedup", 1, "Plain decoding"), *chosen(own, "batch", "speedup")]
    if (last := drafts["break_even_batch"]) and last > 1:
        layers += vertical_rule("batch", last, f"Stops paying at {whole(last)}", before=last**2 > max(batches))
    table = tables.speculation_section(drafts)
    description = f"Decoding with {drafts['drafter']}, against decoding without. {where_it_pays(drafts)}"
    return Chart(table.title, description, alt.layer(*layers), table, height=280)


def frontier_chart(plan: InferenceResult) -> Chart:
    """Latency against cost for a plan sized to a rate: other layouts and numbers of GPUs at that rate."""
    points = [
        _point(o) | {"Option": f"{whole(o['gpus'])} GPUs, {tables.describe_option(plan, o)}"} for o in plan["frontier"]
    ]
    description = (
        f"Ways to serve this rate, at percentile {plan['percentile']:g}. "
        "They have no headroom. This plan pays for its own, so it may lie above them."
    )
    return _latency_against_cost(plan, points, description, tables.frontier_section(plan))


def loads_chart(plan: InferenceResult, loads: Mapping[int, ServingOption]) -> Chart:
    """Latency against cost for a plan with given GPUs: fewer and more users on the same layout."""
    points = [_point(result) | {"Option": f"{whole(users)} at once"} for users, result in loads.items()]
    lines = [Row([point[column] for column in ("Option", *OPTION_COLUMNS)]) for point in points]
    description = "The same GPUs with fewer and more users. More users share the cost, and each waits longer."
    table = Section("Latency against cost", ["Users", *OPTION_COLUMNS], lines)
    return _latency_against_cost(plan, points, description, table)


def _latency_against_cost(
    plan: InferenceResult, points: list[dict[str, Any]], description: str, table: Section
) -> Chart:
    own = _point(plan, means=not plan["frontier"])
    latency = "Time to first token" if plan["tpot_ms"] is None else "Time per output token"
    priced = plan["usd_per_million_output_tokens"] is not None
    costs = [point["cost"] for point in [*points, own]]
    is_steep = min(costs) > 0 and max(costs) > 10 * min(costs)
    ticks = [step * power for power in powers(10, [min(costs) / 10, max(costs)]) for step in (1, 3)]
    title = "A million output tokens" if priced else "Tokens a second a GPU"
    axis = short_axis(title, in_usd=priced, values=ticks if is_steep else None)
    curve = (
        alt.Chart(rows(points))
        .mark_line(point=alt.OverlayMarkDef(size=36))
        .encode(
            x=alt.X("latency:Q", axis=short_axis(f"{latency} in ms"), scale=alt.Scale(zero=False, padding=30)),
            y=alt.Y("cost:Q", axis=axis, scale=alt.Scale(type="log", padding=10) if is_steep else alt.Scale()),
            tooltip=tooltip("Option", *OPTION_COLUMNS),
        )
    )
    return Chart(table.title, description, alt.layer(curve, *chosen(own, "latency", "cost")), table, height=280)


def _point(option: ServingOption, *, means: bool = False) -> dict[str, Any]:
    """An option's latency and cost, as a row of chart data.

    The latency is at the percentile where there is one. Without a price, tokens a second a GPU stand for the cost.
    """
    ttft_ms, tpot_ms = option["ttft_ms"], option["tpot_ms"]
    if not means:
        ttft_ms, tpot_ms = option["ttft_percentile_ms"] or ttft_ms, option["tpot_percentile_ms"] or tpot_ms
    price, tokens_per_s = option["usd_per_million_output_tokens"], option["output_tokens_per_s"]
    words = (number(ttft_ms), number(tpot_ms), number(tokens_per_s), usd(price))
    place = {"latency": tpot_ms or ttft_ms, "cost": tokens_per_s / option["gpus"] if price is None else price}
    return place | dict(zip(OPTION_COLUMNS, words, strict=True))


def _with_headroom(points: Sequence[Mapping[str, Any]]) -> alt.Scale:
    """A y scale that leaves room at the top for the rules' labels."""
    return alt.Scale(domain=[0, 1.2 * max(point["output_tokens_per_s"] for point in points)], nice=False)
