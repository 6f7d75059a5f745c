"""A training plan in words."""

import json
import math
from collections.abc import Mapping
from typing import Any

from costmodel.core.wording import SOFTWARE_NAMES, counted, time_unit
from costmodel.training.launch import Launch
from costmodel.training.layouts import describe
from costmodel.training.result import COMPUTE_PARTS, TrainingOption, TrainingResult
from planner.presentation.basis import basis
from planner.presentation.booking import run_to_book
from planner.presentation.kinds import runs
from planner.presentation.kinds.base import GPUS, JOB_FIGURES, VERDICT, Column, KindWords
from planner.presentation.summary import Command, Figure, Remedy, Row, Section, Summary
from planner.presentation.words import (
    breakdown,
    count,
    days,
    in_unit,
    model_on_gpus,
    number,
    percent,
    ranking,
    seconds,
    size,
    usd,
)

PARTS = {
    "6nd_at_peak": "6ND at the datasheet peak",
    "exact_count": "Exact count of the matmuls",
    "attention": "Attention",
    "kernels": "Kernels below peak",
    "frozen_model": "The frozen model's pass",
    "host": "Waiting for the host",
    "recompute": "Recomputation",
    "tensor_traffic": "Tensor-parallel traffic",
    "context_traffic": "Context-parallel traffic",
    "expert_traffic": "Expert-parallel traffic",
    "bubble": "Pipeline bubble",
    "pipeline_traffic": "Pipeline traffic",
    "data_traffic": "Data-parallel traffic",
    "optimizer": "Optimizer step",
    "offload": "Offloading to the host",
    "stragglers": "Waiting for the slowest GPU",
    "failures": "Failures and checkpoints",
}
REMEDIES = {
    "attention": "Shorter sequences would help most.",
    "frozen_model": "Storing its outputs once, where they serve several epochs or runs, would help most.",
    "host": "A larger micro-batch or a smaller tp would help most.",
    "recompute": "More GPUs, or more memory on each, would avoid it.",
    "tensor_traffic": "A smaller tp, kept within a node, would help most.",
    "context_traffic": "A smaller cp, kept within a node, would help most.",
    "expert_traffic": "Keeping the experts within one fast domain would help most.",
    "bubble": "A larger global batch, or more even stages, would help most.",
    "pipeline_traffic": "Fewer stages or a faster network would help most.",
    "data_traffic": "A larger global batch or a faster network would help most.",
    "optimizer": "A larger global batch would help most.",
    "offload": "A larger global batch, a faster host link, or enough GPUs to need no offload would help most.",
    "stragglers": "Fewer GPUs would waste less.",
    "failures": "Faster restarts and checkpoints would help most.",
}
MEMORY = {
    "weights": "Weights",
    "gradients": "Gradients",
    "optimizer": "Optimizer, master weights",
    "frozen_model": "Frozen model",
    "workspace": "Logits and workspace",
    "activations": "Activations",
    "runtime": "Runtime and fragmentation",
}


def summarise_training(plan: TrainingResult) -> Summary:
    launch = plan["launch"]
    command = _command(launch) if plan["fits"] else None
    sections = [
        ranking(plan["hardware_ranking"], "Steady cost"),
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
        _options("Time against cost", plan, plan["frontier"][:: len(plan["frontier"]) // 8 + 1]),
    ]
    return Summary(
        answer=_answer(plan),
        budget=runs.budget(plan),
        problem=plan["reason"],
        remedies=[Remedy(each["change"], each["spec"]) for each in plan.get("remedies", [])],
        bottleneck=_bottleneck(plan) if plan["fits"] else None,
        basis=basis(plan),
        figures=_figures(plan),
        sections=[section for section in sections if section.rows],
        command=command,
        commands=[Command(_where(plan), command)] if command else [],
        command_note=launch.get("note") if plan["fits"] else None,
    )


def days_section(plan: TrainingResult) -> Section:
    unit, per_day = time_unit(plan["days"])
    parts = {name: part * per_day for name, part in plan["days_breakdown"].items()}
    return breakdown(f"From 6ND to the planned {unit}", unit.capitalize(), parts, PARTS)


def memory_section(plan: TrainingResult) -> Section:
    return breakdown("Memory on the fullest GPU", "GiB", plan["memory_breakdown_gib"], MEMORY)


def _answer(plan: TrainingResult) -> str:
    verb = "Training" if plan["method"] == "full" else "Fine-tuning"
    job = f"{verb} {plan['model']['name']}"
    if teacher := plan.get("teacher"):
        job = f"Distilling {teacher['name']} into {plan['model']['name']}"
    job += f"{' by DPO' * (plan.get('objective') == 'dpo')} on {count(plan['tokens'])} tokens"
    return runs.answer(job, plan)


def _command(launch: Launch) -> str | None:
    """The first release wrote no command, so its plans show the settings that they have."""
    if "command" in launch:
        return launch["command"]
    return launch["megatron_args"] or f"FSDP settings: {json.dumps(launch['fsdp_settings'])}"


def _where(plan: TrainingResult) -> str:
    nodes = math.ceil(plan["gpus"] / plan["hardware"]["gpus_per_node"])
    if "command" not in plan["launch"]:
        return f"The settings, for {counted(nodes, 'node')}"
    return "Run this once, on one node" if nodes == 1 else f"Run this {nodes:,} times: once on each node"


def _bottleneck(plan: TrainingResult) -> str:
    shares = {name: part / plan["days"] for name, part in plan["days_breakdown"].items() if name not in COMPUTE_PARTS}
    name, total = plan["bottleneck"], percent(sum(shares.values()))
    if name == "compute":
        largest = max(shares, key=shares.__getitem__)
        return (
            f"The bottleneck is compute, at {percent(plan['mfu'])} MFU. Overheads take {total} of the run in all, "
            f"and the largest is {_in_a_sentence(largest)}, at {percent(shares[largest])}."
        )
    return (
        f"The bottleneck is overheads, which take {total} of the run. "
        f"The largest is {_in_a_sentence(name)}, at {percent(shares[name])}. {REMEDIES[name]}"
    )


def _in_a_sentence(part: str) -> str:
    return PARTS[part][0].lower() + PARTS[part][1:]


def _software(plan: TrainingResult) -> list[Figure]:
    if "recipe" not in plan:
        return []
    stack, recipe = plan["stack"], plan["recipe"]
    kernels = [
        f"{'' if stack['flash_attention'] else 'no '}flash attention",
        "fused loss" if recipe["fused_loss"] else "unfused loss",
        "compiled" if recipe["compiled"] else "not compiled",
    ]
    states = [
        "fp32 master weights" if recipe["master_weights"] else "no master weights",
        f"{recipe['gradient_precision']} gradients",
        *([f"offloads {' and '.join(recipe['offload'])}"] if recipe["offload"] else []),
    ]
    host_gib = plan["host_memory_gib"]
    return [
        *([Figure("Host memory", in_unit("GiB")(host_gib), "offloaded, on each node")] if host_gib else []),
        Figure("Stack", f"{SOFTWARE_NAMES[stack['name']]} of {stack['year']}", ", ".join(kernels)),
        Figure("Recipe", SOFTWARE_NAMES[recipe["optimizer"]], ", ".join(states)),
    ]


def _figures(plan: TrainingResult) -> list[Figure]:
    napkin, slow_end = plan["napkin"], plan["gpus_at_slow_end"]
    spares = f"plus {plan['spare_gpus']:,} spare" if plan["spare_gpus"] else ""
    if spares and plan["spare_cost_usd"]:
        spares += f", for {usd(plan['spare_cost_usd'])} more"
    return [
        Figure("GPUs", f"{plan['gpus']:,}", spares, leads=plan["fits"]),
        *([Figure("GPUs at the slow end", f"{slow_end:,}", "to make the deadline, if steady")] if slow_end else []),
        *runs.totals(plan),
        Figure("Data-parallel ranks", f"{plan['data_parallel']:,}", describe(plan["layout"])),
        Figure("Step", seconds(plan["step_time_s"]), f"{number(plan['tokens_per_s_per_gpu'])} tokens/s a GPU"),
        Figure("MFU", percent(plan["mfu"]), f"{percent(plan['mfu_full_square'])} counting the full attention square"),
        Figure("Goodput", percent(plan["goodput"]), _failures(plan["expected_failures"])),
        Figure("Memory", in_unit("GiB")(plan["memory_gib"]), f"of {number(plan['hardware']['memory_gib'])} GiB"),
        *_software(plan),
        Figure("FLOPs", number(plan["flops_total"]), f"6ND gives {number(plan['flops_6nd'])}"),
        Figure(
            "Attention over matmuls",
            percent(plan["attention_ratio"]),
            f"T/8D gives {percent(plan['attention_ratio_rule'])}",
        ),
        Figure("Energy", _energy(plan["energy_mwh"]), "boards alone, at full power"),
        Figure("Napkin estimate", days(napkin["days"]), f"6ND at {percent(napkin['mfu'])} MFU"),
    ]


def _failures(expected: float) -> str:
    return f"{number(expected)} failures expected" if expected >= 0.01 else "a failure is unlikely"


def _energy(mwh: float | None) -> str:
    return in_unit("kWh")(1000 * mwh) if mwh and mwh < 1 else in_unit("MWh")(mwh)


def _options(title: str, plan: TrainingResult, options: list[TrainingOption]) -> Section:
    rows = [
        Row(
            [describe(o["layout"]), f"{o['gpus']:,}", days(o["days"]), usd(o["cost_usd"]), number(o["memory_gib"])],
            marked=(o["gpus"], o["layout"]) == (plan["gpus"], plan["layout"]),
        )
        for o in options
    ]
    return Section(title, ["", "GPUs", "Steady time", "Steady cost", "GiB"], rows)


def _describe_run(spec: Mapping[str, Any]) -> str:
    return f"{model_on_gpus(spec)}, batch {spec['global_batch']:,} × {spec['seq_len']:,}"


WORDS = KindWords(
    label="Training",
    verb=lambda spec: "Fine-tune" if spec.is_fine_tune else "Train",
    summarise=summarise_training,
    columns=(GPUS, runs.TIME, runs.COST, runs.HOURS, Column("mfu", "MFU", percent)),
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
    appended=(
        *runs.WHOLE_RUN_FIGURES,
        *("spare_gpus", "stack", "host_memory_gib"),
    ),
    compared=("days", "gpu_hours", "cost_usd"),
    tradeoff=runs.tradeoff_words(PARTS),
    describe_run=_describe_run,
    to_book=run_to_book,
    overrun=runs.overrun,
)
