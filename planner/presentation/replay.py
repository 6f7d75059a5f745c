"""A replayed trace in words."""

from costmodel.core.units import DAY_S
from costmodel.inference.layouts import describe
from costmodel.inference.replay import ReplayResult
from planner.presentation.summary import Figure, Row, Section, Summary
from planner.presentation.words import ABSENT, days, gpus, number, pool_split, usd


def summarise_replay(replay: ReplayResult) -> Summary:
    hardware, needed = gpus(replay["gpus"], replay["hardware"]["name"]), replay["replicas_needed"]
    share, prefill, month_usd = f"{replay['slo_attainment']:.1%}", replay.get("prefill"), replay.get("usd_per_month")
    if prefill:
        hardware += f" ({pool_split(prefill['gpus'], replay['gpus'])})"
    cost, replicas = (
        "" if month_usd is None else f", at {usd(month_usd)} a month",
        "Decode replicas" if prefill else "Replicas",
    )
    refused, launch = replay.get("refused_requests"), replay.get("launch")
    lengths = f"{number(replay['mean_input_tokens'])} in and {number(replay['mean_output_tokens'])} out on average"
    rows = [
        Row([name, number(ttft_ms), number(replay["tpot_ms"].get(name))]) for name, ttft_ms in replay["ttft_ms"].items()
    ]
    return Summary(
        answer=f"{replay['model']['name']} on {hardware} serves {share} of the trace within the targets{cost}.",
        problem=replay["reason"],
        figures=[
            Figure("Requests", f"{replay['requests']:,}", lengths),
            Figure("Requests a second", number(replay["requests_per_s"]), f"over {days(replay['duration_s'] / DAY_S)}"),
            *([Figure("Refused", f"{refused:,}", "beyond the context limit")] if refused else []),
            *([Figure("Prefill GPUs", f"{prefill['gpus']:,}", describe(prefill["layout"]))] if prefill else []),
            Figure(replicas, f"{replay['replicas']:,}", describe(replay["layout"])),
            Figure(f"{replicas} needed", ABSENT if needed is None else f"{needed:,}"),
            Figure("An hour", usd(replay["usd_per_hour"])),
            *([] if month_usd is None else [Figure("A month", usd(month_usd))]),
        ],
        sections=[Section("Latency", ["", "TTFT ms", "TPOT ms"], rows)],
        command=launch["command"] if launch else None,
        warnings=replay["warnings"],
        assumptions=replay["assumptions"],
    )
