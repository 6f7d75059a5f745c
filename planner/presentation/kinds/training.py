"""A training plan in words."""

import json
from collections.abc import Mapping
from typing import Any

from costmodel.hardware.device import Roof
from costmodel.training.layouts import describe
from costmodel.training.result import TrainingOption, TrainingResult
from planner.presentation.basis import basis
from planner.presentation.formulas import Formula, Terms, ridge_point_formula, written_out
from planner.presentation.kinds.base import GPUS, JOB_FIGURES, VERDICT, Column, KindWords, TradeoffWords
from planner.presentation.summary import Figure, Row, Section, Summary
from planner.presentation.words import (
    breakdown,
    count,
    days,
    gpus,
    in_unit,
    model_on_gpus,
    number,
    percent,
    ranking,
    size,
    span,
    usd,
)

PARTS = {
    "6nd_at_peak": "6ND at the datasheet peak",
    "exact_count": "Exact count of the matmuls",
    "attention": "Attention",
    "kernels": "Kernels below peak",
    "host": "Waiting for the host",
    "recompute": "Recomputation",
    "tensor_traffic": "Tensor-parallel traffic",
    "context_traffic": "Context-parallel traffic",
    "expert_traffic": "Expert-parallel traffic",
    "bubble": "Pipeline bubble",
    "pipeline_traffic": "Pipeline traffic",
    "data_traffic": "Data-parallel traffic",
    "optimizer": "Optimizer step",
    "stragglers": "Waiting for the slowest GPU",
    "failures": "Failures and checkpoints",
}
REMEDIES = {
    "attention": "Shorter sequences would help most.",
    "host": "A larger micro-batch or a smaller tp would help most.",
    "recompute": "More GPUs, or more memory on each, would avoid it.",
    "tensor_traffic": "A smaller tp, kept within a node, would help most.",
    "context_traffic": "A smaller cp, kept within a node, would help most.",
    "expert_traffic": "Keeping the experts within one fast domain would help most.",
    "bubble": "A larger global batch, or more even stages, would help most.",
    "pipeline_traffic": "Fewer stages or a faster network would help most.",
    "data_traffic": "A larger global batch or a faster network would help most.",
    "optimizer": "A larger global batch would help most.",
    "stragglers": "Fewer GPUs would waste less.",
    "failures": "Faster restarts and checkpoints would help most.",
}
MEMORY = {
    "weights": "Weights",
    "gradients": "Gradients",
    "optimizer": "Optimizer states",
    "workspace": "Logits and workspace",
    "activations": "Activations",
    "runtime": "Runtime and fragmentation",
}


def summarise_training(plan: TrainingResult) -> Summary:
    launch = plan["launch"]
    sections = [
        ranking(plan["hardware_ranking"], "Cost"),
        days_section(plan),
        memory_section(plan),
        Section(
            "Traffic from each GPU in a step",
            ["", "Sent"],
            [
                Row([PARTS[f"{kind}_traffic"], size(sent)])
                for kind, sent in plan["traffic_bytes_per_step_per_gpu"].items()
                if sent
            ],
        ),
        _options("Layouts", plan, [plan, *plan["alternatives"]] if plan["alternatives"] else []),
        _options("Days against cost", plan, plan["frontier"][:: len(plan["frontier"]) // 8 + 1]),
    ]
    return Summary(
        answer=_answer(plan),
        problem=plan["reason"],
        bottleneck=_bottleneck(plan) if plan["fits"] else None,
        basis=basis(plan),
        figures=_figures(plan),
        sections=[section for section in sections if section.rows],
        command=(launch["megatron_args"] or f"FSDP settings: {json.dumps(launch['fsdp_settings'])}")
        if plan["fits"]
        else None,
    )


def days_section(plan: TrainingResult) -> Section:
    return breakdown("From 6ND to the planned days", "Days", plan["days_breakdown"], PARTS)


def memory_section(plan: TrainingResult) -> Section:
    return breakdown("Memory on the fullest GPU", "GiB", plan["memory_breakdown_gib"], MEMORY)


def _answer(plan: TrainingResult) -> str:
    verb = "Training" if plan["method"] == "full" else "Fine-tuning"
    job = f"{verb} {plan['model']['name']} on {count(plan['tokens'])} tokens"
    hardware = gpus(plan["gpus"], plan["hardware"]["name"])
    if not plan["fits"]:
        return f"{job} does not fit on {hardware}."
    cost = "" if plan["cost_usd"] is None else f" and costs {usd(plan['cost_usd'])}"
    return f"{job} takes {days(plan['days'])} (80% range: {span(plan['ranges'], 'days', days)}) on {hardware}{cost}."


def _bottleneck(plan: TrainingResult) -> str:
    name = plan["bottleneck"]
    if name == "compute":
        return (
            f"The bottleneck is compute, at {percent(plan['mfu'])} MFU. No overhead is large, so only faster GPUs "
            "or a narrower format would cut the GPU-hours much."
        )
    share = percent(plan["days_breakdown"][name] / plan["days"])
    return f"The bottleneck is {PARTS[name][0].lower()}{PARTS[name][1:]}: {share} of the run. {REMEDIES[name]}"


def _figures(plan: TrainingResult) -> list[Figure]:
    ranges, napkin, slow_end = plan["ranges"], plan["napkin"], plan["gpus_at_slow_end"]
    fits = plan["fits"]
    spares = f"plus {plan['spare_gpus']:,} spare" if plan["spare_gpus"] else ""
    if spares and plan["spare_cost_usd"]:
        spares += f", for {usd(plan['spare_cost_usd'])} more"
    return [
        Figure("GPUs", f"{plan['gpus']:,}", spares, leads=fits),
        *([Figure("GPUs to be safe", f"{slow_end:,}", "make the deadline at the slow end")] if slow_end else []),
        Figure("Time", days(plan["days"]), span(ranges, "days", days), leads=fits),
        Figure("GPU-hours", count(plan["gpu_hours"]), span(ranges, "gpu_hours", count), leads=fits),
        Figure("Cost", usd(plan["cost_usd"]), span(ranges, "cost_usd", usd), leads=fits),
        Figure("Data-parallel ranks", f"{plan['data_parallel']:,}", describe(plan["layout"])),
        Figure("Step", in_unit("s")(plan["step_time_s"]), f"{number(plan['tokens_per_s_per_gpu'])} tokens/s a GPU"),
        Figure("MFU", percent(plan["mfu"]), f"{percent(plan['mfu_full_square'])} counting the full attention square"),
        Figure("Goodput", percent(plan["goodput"]), f"{number(plan['expected_failures'])} failures expected"),
        Figure("Memory", in_unit("GiB")(plan["memory_gib"]), f"of {number(plan['hardware']['memory_gib'])} GiB"),
        Figure("FLOPs", number(plan["flops_total"]), f"6ND gives {number(plan['flops_6nd'])}"),
        Figure(
            "Attention over matmuls",
            percent(plan["attention_ratio"]),
            f"T/8D gives {percent(plan['attention_ratio_rule'])}",
        ),
        Figure("Energy", in_unit("MWh")(plan["energy_mwh"]), "boards alone, at full power"),
        Figure("Napkin estimate", days(napkin["days"]), f"6ND at {percent(napkin['mfu'])} MFU"),
    ]


def _options(title: str, plan: TrainingResult, options: list[TrainingOption]) -> Section:
    rows = [
        Row(
            [describe(o["layout"]), f"{o['gpus']:,}", number(o["days"]), usd(o["cost_usd"]), number(o["memory_gib"])],
            marked=(o["gpus"], o["layout"]) == (plan["gpus"], plan["layout"]),
        )
        for o in options
    ]
    return Section(title, ["", "GPUs", "Days", "Cost", "GiB"], rows)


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
    return written_out(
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
    ) + ridge_point_formula(roof)


def _describe_run(spec: Mapping[str, Any]) -> str:
    return f"{model_on_gpus(spec)}, batch {spec['global_batch']:,} × {spec['seq_len']:,}"


_TIME, _COST = Column("days", "Time", days), Column("cost_usd", "Cost", usd)
WORDS = KindWords(
    label="Training",
    summarise=summarise_training,
    columns=(GPUS, _TIME, _COST, Column("gpu_hours", "GPU-hours", count), Column("mfu", "MFU", percent)),
    swept=(
        *("gpus", "days", "days_low", "days_high", "cost_usd", "cost_usd_low", "cost_usd_high", "gpu_hours"),
        *("usd_per_gpu_hour", "mfu", "goodput", "step_time_s", "tokens_per_s_per_gpu", "memory_gib"),
        *("tp", "pp", "cp", "ep", *VERDICT),
    ),
    reported=(
        *JOB_FIGURES,
        *("tokens", "seq_len", "global_batch", "days", "gpu_hours", "cost_usd"),
        *("days_low", "days_high", "cost_usd_low", "cost_usd_high"),
        *("step_time_s", "tokens_per_s_per_gpu", "goodput", "flops_total"),
    ),
    compared=("days", "gpu_hours", "cost_usd"),
    tradeoff=TradeoffWords(_TIME, _COST, time_axis="Days", cost_axis="Cost (USD)", parts=PARTS, parts_unit="days"),
    describe_run=_describe_run,
)
