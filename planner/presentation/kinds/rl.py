"""An RL plan in words."""

import math

from costmodel.core.units import DAY_S
from costmodel.core.wording import SOFTWARE_NAMES, counted
from costmodel.inference.layouts import describe as describe_engine
from costmodel.rl.result import RlOption, RlResult
from costmodel.training.layouts import describe
from planner.presentation.basis import basis
from planner.presentation.booking import run_to_book
from planner.presentation.formulas import Formula, RunTime, written_out
from planner.presentation.kinds import runs
from planner.presentation.kinds.base import GPUS, VERDICT, Column, KindWords, Scale, time_scale
from planner.presentation.summary import Figure, Row, Section, Summary
from planner.presentation.words import (
    breakdown,
    count,
    days,
    in_unit,
    number,
    percent,
    seconds,
    span,
    usd,
    whole,
)

PHASES = {
    "rollout": "Sampling",
    "log_probs": "Log-probabilities",
    "reference": "Reference model",
    "update": "Update",
    "critic": "Critic",
    "weight_sync": "Weight sync",
    "switching": "Switching roles",
    "overlap": "Both pools at once",
    "failures": "Failures and checkpoints",
}
ROLES = {"rollout": "Rollout engine", "policy": "Policy", "reference": "Reference", "critic": "Critic"}
PLACEMENTS = {"colocated": "Taking turns", "separate": "Separate pools"}
ABOUT_THE_SAME = 0.03


def summarise_rl(plan: RlResult) -> Summary:
    steps = counted(plan["steps"], "step")
    answer = runs.answer(f"Training {plan['model']['name']} for {steps} of {plan['algorithm'].upper()}", plan)
    if not plan["fits"]:
        return Summary(answer, problem=plan["reason"], basis=basis(plan), sections=[memory_section(plan)])
    return Summary(
        answer=answer,
        budget=runs.budget(plan),
        problem=plan["reason"],
        findings=[_better_placement(plan), _more_gpus(plan)],
        bottleneck=_bottleneck(plan),
        basis=basis(plan),
        figures=_figures(plan),
        sections=[step_section(plan), memory_section(plan), scaling_section(plan)],
        command_note=_what_to_start(plan),
    )


def _what_to_start(plan: RlResult) -> str:
    rollout, trainer, per_node = plan["rollout"], plan["trainer"], plan["hardware"]["gpus_per_node"]

    def on_nodes(gpus: int) -> str:
        return f"{counted(gpus, 'GPU')} ({counted(math.ceil(gpus / per_node), 'node')})"

    shared = " The two take turns on the same GPUs." * (plan["placement"] == "colocated")
    return (
        "No command is written for RL, since each framework starts its own engines. Have yours start 1 trainer on "
        f"{on_nodes(trainer['gpus'])}, with {describe(trainer['layout'])}, and "
        f"{counted(rollout['replicas'], 'replica')} of the rollout engine on {on_nodes(rollout['gpus'])}, "
        f"with {describe_engine(rollout['layout'])}.{shared}"
    )


def step_scale(plan: RlResult) -> Scale:
    """The unit that suits a step, with its factor from seconds."""
    scale = time_scale([plan["step_time_s"] / DAY_S])
    return scale._replace(factor=scale.factor / DAY_S)


def step_section(plan: RlResult) -> Section:
    scale = step_scale(plan)
    parts = {name: part_s * scale.factor for name, part_s in plan["step_breakdown_s"].items()}
    return breakdown("Where a step goes", scale.title, parts, PHASES)


def memory_section(plan: RlResult) -> Section:
    capacity_gib = plan["hardware"]["memory_gib"]
    rows = [
        Row([ROLES[role], number(gib), percent(gib / capacity_gib)], share=min(gib / capacity_gib, 1))
        for role, gib in plan["memory_by_role_gib"].items()
    ]
    return Section("A GPU's memory in each role", ["", "GiB", "Of the GPU"], rows)


def sizes(plan: RlResult) -> list[RlOption]:
    """Each placement's sizes, with the plan among its own."""
    others = (
        each for each in plan["scaling"] if (each["placement"], each["gpus"]) != (plan["placement"], plan["gpus"])
    )
    return sorted([plan, *others], key=lambda each: (each["placement"], each["gpus"]))


def scaling_section(plan: RlResult) -> Section:
    """Of the sizes, only those that are a power of two of nodes, or near one."""
    shown: dict[tuple[str, int], RlOption] = {
        (each["placement"], (-(-each["gpus"] // plan["hardware"]["gpus_per_node"]) - 1).bit_length()): each
        for each in sizes(plan)
    }
    rows = [
        Row(
            [
                placed(each),
                whole(each["gpus"]),
                seconds(each["step_time_s"]),
                days(each["days"]),
                usd(each["cost_usd"]),
            ],
            marked=each is plan,
        )
        for each in sizes(plan)
        if each is plan or each in shown.values()
    ]
    return Section("Time against GPUs", ["", "GPUs", "Step", "Steady time", "Steady cost"], rows)


def placed(option: RlOption) -> str:
    sampling = f", {option['rollout_gpus']:,} sampling" * (option["placement"] == "separate")
    return PLACEMENTS[option["placement"]] + sampling


def _better_placement(plan: RlResult) -> str:
    """Against the best of the other placement, or another split of this one."""
    other = next((each for each in plan["placements"] if each["placement"] != plan["placement"]), None)
    best = min(plan["placements"], key=lambda each: each["days"], default=plan)
    if (saving := 1 - best["days"] / plan["days"]) >= ABOUT_THE_SAME:
        faster = f"{percent(saving)} less time, {days(best['days'])}"
        if best["placement"] == "colocated":
            return f"Taking turns on the same GPUs would take {faster}. Remove rollout.gpus."
        if plan["placement"] == "separate":
            return f"Another split would take {faster}. Set rollout.gpus to {best['rollout_gpus']:,}."
        return (
            f"Separate pools would take {faster}, if answers may come from weights that are one step old. "
            f"Set rollout.gpus to {best['rollout_gpus']:,}."
        )
    name = "taking turns" if plan["placement"] == "separate" else "separate pools"
    if other is None:
        return f"On these GPUs the job does not fit with {name}."
    if (loss := other["days"] / plan["days"] - 1) < ABOUT_THE_SAME:
        return f"It would take about as long with {name}."
    return f"This is the better placement: it would take {percent(loss)} longer with {name}."


def _more_gpus(plan: RlResult) -> str:
    if (most := plan["most_useful_gpus"]) is None:
        return "More GPUs still help at every size that was tried."
    return f"More GPUs stop helping at about {most:,}: beyond that, twice as many save less than a fifth of the time."


def _bottleneck(plan: RlResult) -> str:
    parts, rollout = plan["step_breakdown_s"], plan["rollout"]
    sampling = percent(parts["rollout"] / plan["step_time_s"])
    if plan["bottleneck"] == "rollout":
        tail = f" For {percent(rollout['tail_share'])} of that, under a tenth of the answers are still being written."
        return (
            f"The bottleneck is sampling, which fills {sampling} of a step.{tail * (rollout['tail_share'] >= 0.05)} "
            "Shorter answers, or an engine that writes each one faster, would help most."
        )
    largest = max((name for name in parts if name != "rollout"), key=parts.__getitem__)
    return (
        f"The bottleneck is the trainer, as sampling fills only {sampling} of a step. Its largest part is "
        f"{PHASES[largest].lower()}, at {percent(parts[largest] / plan['step_time_s'])}."
    )


def _figures(plan: RlResult) -> list[Figure]:
    rollout, trainer, updates = plan["rollout"], plan["trainer"], plan["updates_per_step"]
    spares = f", plus {plan['spare_gpus']:,} spare" * bool(plan["spare_gpus"])
    engines = f"{rollout['replicas']:,} × {describe_engine(rollout['layout'])}, in {rollout['precision']}"
    stack = f"{SOFTWARE_NAMES[trainer['stack']['name']]}, {trainer['data_parallel']:,} × {describe(trainer['layout'])}"
    return [
        Figure("GPUs", whole(plan["gpus"]), placed(plan).lower() + spares, leads=True),
        *runs.totals(plan),
        Figure("Step", seconds(plan["step_time_s"]), span(plan["ranges"], "step_time_s", seconds)),
        Figure("Answers in a step", whole(plan["samples_per_step"]), f"in {counted(updates, 'update')}"),
        Figure(
            "Longest answer",
            f"{rollout['longest_response_tokens']:,.0f} tokens",
            f"{percent(rollout['capped_share'])} reach the cap",
        ),
        Figure("GPUs that sample", whole(rollout["gpus"]), engines),
        Figure("GPUs that train", whole(trainer["gpus"]), stack),
        Figure("Tokens", count(plan["tokens"]), f"{number(plan['tokens_per_s_per_gpu'])} a second on each GPU"),
        Figure("MFU", percent(plan["mfu"]), "over sampling, scoring and the update"),
        Figure("Host memory", in_unit("GiB")(plan["host_memory_gib"]), "on each node, for the roles that wait"),
    ]


def rl_formulas(plan: RlResult) -> list[Formula]:
    first_s, time = -plan["step_breakdown_s"].get("overlap", 0), RunTime(plan["days"])
    terms = {
        "steps": plan["steps"],
        "step seconds": plan["step_time_s"],
        "seconds to fill the pools": first_s,
        "goodput": plan["goodput"],
        "GPUs": plan["gpus"],
        time.unit.name: time.amount,
        "GPU-hours": plan["gpu_hours"],
        "price of a GPU-hour": plan["hardware"]["usd_per_gpu_hour"],
    }
    work = "({steps} × {step seconds} + {seconds to fill the pools})" if first_s else "{steps} × {step seconds}"
    return written_out(
        terms,
        time.row(work + " ÷ {goodput}", runs.GOODPUT_NOTE),
        *runs.total_formulas(plan),
    )


WORDS = KindWords(
    label="RL",
    verb=lambda _spec: "Post-train",
    summarise=summarise_rl,
    columns=(GPUS, runs.TIME, runs.COST, runs.HOURS, Column("step_time_s", "Step", seconds, unit="s")),
    swept=(
        *("gpus", "days", "days_low", "days_high", "cost_usd", "cost_usd_low", "cost_usd_high", "gpu_hours"),
        *("usd_per_gpu_hour", "mfu", "step_time_s", "tokens_per_s_per_gpu", "memory_gib", *VERDICT),
    ),
    reported=(
        *("model", "params_total", "accelerator", "usd_per_gpu_hour", "price", "price_as_of"),
        *("gpus", "fits", "meets_target", "memory_gib", "mfu", "bottleneck", "tokens", "days", "gpu_hours", "cost_usd"),
        *("days_low", "days_high", "cost_usd_low", "cost_usd_high", "step_time_s", "tokens_per_s_per_gpu", "goodput"),
    ),
    appended=(*runs.WHOLE_RUN_FIGURES, "spare_gpus", "host_memory_gib", "placement", "rollout_gpus"),
    compared=("days", "gpu_hours", "cost_usd"),
    tradeoff=runs.tradeoff_words(PHASES),
    to_book=run_to_book,
    overrun=runs.overrun,
)
