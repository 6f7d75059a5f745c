"""A project's plan in words."""

import math
from collections.abc import Mapping
from typing import Any

from costmodel.core.errors import joined, listed
from costmodel.core.wording import counted
from costmodel.kinds import KINDS
from costmodel.kinds.booking import Booking
from costmodel.projects.result import ProjectResult, StageResult
from costmodel.projects.schedule import gpus_held
from planner.presentation.basis import basis
from planner.presentation.booking import booking_totals, in_range
from planner.presentation.kinds import words_for
from planner.presentation.kinds.base import Column, KindWords
from planner.presentation.kinds.runs import COST, HOURS, TIME, WHOLE_RUN_FIGURES, totals, tradeoff_words
from planner.presentation.summary import Figure, Row, Section, Summary, ToBook
from planner.presentation.words import ABSENT, count, days, number, percent, span, usd, whole

STAGES = "Stages"
MOST_NAMED = 8


def summarise_project(plan: ProjectResult) -> Summary:
    if not plan["fits"]:
        return Summary(answer=f"This project of {_size(plan)} does not fit.", problem=plan["reason"])
    cost = "" if plan["cost_usd"] is None else f" and costs {usd(plan['cost_usd'])}"
    time = f"{days(plan['days'])} (80% range: {span(plan['ranges'], 'days', days)})"
    return Summary(
        answer=f"This project of {_size(plan)} takes {time} on up to {counted(plan['peak_gpus'], 'GPU')}{cost}.",
        budget=_budget(plan),
        problem=plan["reason"],
        findings=_before_the_services(plan),
        bottleneck=_largest(plan),
        basis=_basis(plan),
        figures=_figures(plan),
        sections=[_stages_section(plan), *([_hardware_section(plan)] if len(plan["by_hardware"]) > 1 else [])],
    )


def in_order_of_start(plan: ProjectResult) -> list[StageResult]:
    return sorted(plan["stages"], key=lambda stage: stage["start_day"])


def stage_gpus(stage: Mapping[str, Any]) -> str:
    """As in "12 × 64", for runs that go side by side."""
    at_once = f"{stage['runs_at_once']:,} × " * (stage["runs_at_once"] > 1)
    return f"{at_once}{stage['gpus_per_run']:,}"


def stage_terms(stage: StageResult) -> str:
    """What sets the stage apart from one run of its spec."""
    runs = f"{stage['runs']:,} runs" * (stage["runs"] > 1)
    contingency = f"{number(100 * stage['contingency'])}% contingency" * (stage["contingency"] > 0)
    return ", ".join(filter(None, (runs, contingency)))


def _size(plan: Mapping[str, Any]) -> str:
    return counted(plan["stage_count"], "stage")


def _budget(plan: ProjectResult) -> str | None:
    if plan["whole_run_gpu_hours"] == plan["gpu_hours"]:
        return None
    return f"That is with steady runs. Budget for whole runs: {_TRADEOFF.write_whole_run(plan)}."


def _before_the_services(plan: ProjectResult) -> list[str]:
    """A service's days are the user's own choice, and hide when the work is done."""
    runs = [stage for stage in plan["stages"] if not stage["is_service"]]
    if not runs or (end_day := max(stage["end_day"] for stage in runs)) == plan["days"]:
        return []
    whole_run = days(max(stage["whole_run_end_day"] for stage in runs))
    as_whole_runs = f", or {whole_run} as whole runs" * (whole_run != days(end_day))
    return [f"The last run ends after {days(end_day)}{as_whole_runs}. The rest of the time is serving."]


def _largest(plan: ProjectResult) -> str | None:
    if plan["stage_count"] == 1:
        return None
    critical = (stage for stage in plan["stages"] if stage["name"] in plan["critical_path"])
    longest = max(critical, key=lambda stage: stage["days"])
    sentence = f"On the critical path, “{longest['name']}” is {percent(longest['days'] / plan['days'])} of the time."
    if not plan["cost_usd"]:
        return sentence
    cost_usd, name = max((stage["cost_usd"] or 0, stage["name"]) for stage in plan["stages"])
    return f"{sentence} “{name}” is {percent(cost_usd / plan['cost_usd'])} of the cost."


def _basis(plan: ProjectResult) -> list[str]:
    """Each hardware's prices and calibrations, once."""
    found = (" ".join([f"{stage['plan']['hardware']['name']}.", *basis(stage["plan"])]) for stage in plan["stages"])
    return list(dict.fromkeys(found))


def _figures(plan: ProjectResult) -> list[Figure]:
    cap = "with no cap" if plan["max_gpus"] is None else f"of at most {plan['max_gpus']:,}"
    return [
        Figure("Peak GPUs", whole(plan["peak_gpus"]), cap, leads=True),
        *totals(plan),
    ]


def _stages_section(plan: ProjectResult) -> Section:
    rows = [
        Row(
            [
                stage["name"] + " *" * (stage["name"] in plan["critical_path"]),
                *(stage_gpus(stage), days(stage["start_day"]) if stage["start_day"] else ABSENT, days(stage["days"])),
                *(usd(stage["cost_usd"]), usd(stage["whole_run_cost_usd"])),
            ]
        )
        for stage in in_order_of_start(plan)
    ]
    sums = [whole(plan["peak_gpus"]), "", days(plan["days"]), usd(plan["cost_usd"]), usd(plan["whole_run_cost_usd"])]
    columns = ["* on the critical path", "GPUs", "Starts after", "Steady time", "Steady cost", "Whole-run cost"]
    return Section(STAGES, columns, [*rows, Row(["Project", *sums], marked=True)])


def _hardware_section(plan: ProjectResult) -> Section:
    rows = [
        Row([each["name"], whole(each["peak_gpus"]), count(each["gpu_hours"]), usd(each["cost_usd"])])
        for each in plan["by_hardware"]
    ]
    return Section("By hardware", ["", "Peak GPUs", "Steady GPU-hours", "Steady cost"], rows)


def _to_book(plan: ProjectResult, bookings: list[Booking]) -> ToBook:
    stages = list(zip(in_order_of_start(plan), bookings, strict=True))
    held = gpus_held((stage["whole_run_start_day"], stage["whole_run_end_day"], each.gpus) for stage, each in stages)
    peak = min(max(gpus for _, gpus in held), plan["max_gpus"] or math.inf)
    per_node = {each.hardware["gpus_per_node"] for each in bookings}
    nodes = f"{counted(math.ceil(peak / min(per_node)), 'node')} of {min(per_node)}, " * (len(per_node) == 1)
    hardware = joined(dict.fromkeys(each.hardware["name"] for each in bookings))
    spread = plan["ranges"]["whole_run_days"]
    rows = [
        Row(
            [
                stage["name"],
                each.hardware["name"],
                whole(each.gpus),
                whole(each.nodes),
                days(each.days),
                usd(each.cost_usd()),
            ]
        )
        for stage, each in stages
    ]
    return ToBook(
        [
            Figure(hardware, counted(peak, "GPU"), f"{nodes}at the peak"),
            Figure("For", days(plan["whole_run_days"]), in_range(days(spread["low"]), days(spread["high"]))),
            *booking_totals(bookings),
        ],
        f"This is {counted(len(bookings), 'booking')}, one for each stage, as whole runs in whole hours, "
        f"with spare nodes{' where the cap leaves room' * bool(plan['max_gpus'])}.",
        by_stage=Section("What to book for each stage", ["", "Hardware", "GPUs", "Nodes", "For", "Cost"], rows),
    )


def _overrun(plan: ProjectResult, spec: Mapping[str, Any]) -> str | None:
    stages = KINDS[plan["kind"]].stages
    if not (spec and stages and plan["fits"]):
        return None
    late = [f"“{job.name}”" for job in stages(dict(spec), plan) if words_for(job.kind).overrun(job.result, job.spec)]
    if not late:
        return None
    names = listed(late, most=MOST_NAMED)
    return f"A steady run meets the deadline or budget of {names}, but a whole run likely will not."


_PEAK = Column("peak_gpus", "Peak GPUs", whole)
_TRADEOFF = tradeoff_words({name: words_for(name).label for name, kind in KINDS.items() if kind.demands})
_TOTALS = ("days", "days_low", "days_high", "cost_usd", "cost_usd_low", "cost_usd_high", "gpu_hours")
WORDS = KindWords(
    label="Project",
    summarise=summarise_project,
    columns=(_PEAK, TIME, COST, HOURS),
    swept=(*_TOTALS, "fits", "meets_target", "reason"),
    reported=("fits", "meets_target", *_TOTALS),
    appended=(*WHOLE_RUN_FIGURES, "peak_gpus", "stage_count"),
    compared=("days", "gpu_hours", "cost_usd"),
    tradeoff=_TRADEOFF,
    to_book=_to_book,
    overrun=_overrun,
    subject=_size,
    gpus=_PEAK,
)
