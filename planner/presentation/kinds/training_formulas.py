"""The formulas behind a training plan's figures."""

import math

from costmodel.hardware.device import Roof
from costmodel.training.result import TrainingResult
from planner.presentation.formulas import Formula, RunTime, Terms, ridge_point_formula, written_out
from planner.presentation.kinds import runs
from planner.presentation.words import number, percent, usd


def training_formulas(plan: TrainingResult, roof: Roof | None) -> list[Formula]:
    napkin, whole_run_days = plan["napkin"], plan.get("whole_run_days")
    whole_run_hours, whole_run_usd = plan.get("whole_run_gpu_hours"), plan.get("whole_run_cost_usd")
    time = RunTime(plan["days"])
    unit, whole_run = time.unit.name, whole_run_days and whole_run_days * time.unit.per_day
    # An unpacked sequence holds one example, and its padding is not counted.
    filled = plan["tokens_per_s_per_gpu"] * plan["step_time_s"] * plan["gpus"] / plan["global_batch"]
    sequence = "{sequence length}" if math.isclose(filled, plan["seq_len"]) else "{mean tokens in an example}"
    if plan.get("objective") == "dpo":
        sequence = "{mean tokens in a pair}"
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
        "mean tokens in an example": filled,
        "mean tokens in a pair": filled,
        "step seconds": plan["step_time_s"],
        "tokens/s a GPU": plan["tokens_per_s_per_gpu"],
        "goodput": plan["goodput"],
        unit: time.amount,
        "GPU-hours": plan["gpu_hours"],
        "whole run over steady": whole_run_days and whole_run_days / plan["days"],
        f"whole-run {unit}": whole_run,
        "whole-run GPU-hours": whole_run_hours,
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
            "{global batch} × " + sequence + " ÷ ({step seconds} × {GPUs})",
            "A step's time is that of its kernels, plus the traffic and the waiting that they do not hide.",
        ),
        (
            "MFU",
            percent(plan["mfu"]),
            plan["mfu"],
            "{FLOPs needed} ÷ {tokens} × {tokens/s a GPU} ÷ {peak FLOP/s}",
            "The FLOPs needed are the matmuls and causal attention, without recomputation. The peak is the dense one.",
        ),
        time.row("{tokens} ÷ ({tokens/s a GPU} × {GPUs} × {goodput})", runs.GOODPUT_NOTE),
        *runs.total_formulas(plan),
        (
            f"Whole-run {unit}",
            f"{number(whole_run)} {unit}",
            whole_run,
            f"{{{unit}}} × {{whole run over steady}}",
            "The ratio is fitted to published whole runs, which also ramp up, evaluate, stall and redo work.",
        ),
        (
            "Whole-run GPU-hours",
            runs.HOURS.write(whole_run_hours),
            whole_run_hours,
            time.gpu_hours_rule(f"whole-run {unit}"),
            "Spare GPUs are not counted.",
        ),
        (
            "Whole-run cost",
            usd(whole_run_usd),
            whole_run_usd,
            "{whole-run GPU-hours} × {price of a GPU-hour}",
            "The figure to budget. Spares and storage come on top.",
        ),
    ) + ridge_point_formula(roof)
