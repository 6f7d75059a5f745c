"""Sums a project's stages, and schedules them: at their estimates, as whole runs, and at each end of their ranges."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from costmodel.core.errors import listed, quoted
from costmodel.core.results import Range
from costmodel.core.units import DAY_S, HOUR_S
from costmodel.inference.forecast import HOURS_PER_MONTH
from costmodel.projects.result import HardwareUse, ProjectResult, StageResult, Totals
from costmodel.projects.schedule import Schedule, Task, critical_path, length_days, peak_gpus, retimed, schedule
from costmodel.projects.spec import ProjectSpec, Stage

End = Literal["low", "high"]
ENDS: tuple[End, ...] = ("low", "high")
BASES = ("", "whole_run_")
"""How the names of the steady figures and of the whole run's begin."""


@dataclass(frozen=True)
class PlannedStage:
    """A stage with the result of its spec."""

    stage: Stage
    plan: Mapping[str, Any]
    service_gpus: int | None
    """For a service, those that its traffic needs at the most."""

    @property
    def gpus_per_run(self) -> int:
        if self.service_gpus is None:
            return int(self.plan["gpus"])
        return math.ceil(round(self.service_gpus * (1 + self.stage.contingency), 6))

    def _scale(self, figure: str, end: End | None) -> float:
        spread = self.plan["ranges"].get(figure)
        return float(spread[end] / self.plan[figure]) if spread and end else 1.0

    def days_per_run(self, basis: str = "", end: End | None = None) -> float:
        """An offline job has no figures for a whole run, and a service lasts as long as it is given."""
        if self.stage.days:
            return self.stage.days
        figure = f"{basis}days" if f"{basis}days" in self.plan else "days"
        return float(self.plan[figure] * self._scale(figure, end) * (1 + self.stage.contingency))

    def gpu_hours(self, basis: str = "", end: End | None = None) -> float:
        """A run's doubt is in its time, and a service's in its GPUs."""
        gpus = self.gpus_per_run * (self._scale("gpus", end) if self.stage.days else 1)
        return self.stage.runs * gpus * self.days_per_run(basis, end) * DAY_S / HOUR_S

    def cost_usd(self, basis: str = "", end: End | None = None) -> float | None:
        price = self.plan["hardware"]["usd_per_gpu_hour"]
        return None if price is None else price * self.gpu_hours(basis, end)

    @property
    def task(self) -> Task:
        return Task(self.stage.name, self.stage.after, self.stage.runs, self.gpus_per_run, self.days_per_run())


Schedules = Mapping[tuple[str, End | None], Schedule]
"""For each basis: at the estimates, and with every stage at one end of its range."""


def plan_project(spec: ProjectSpec, stages: Sequence[PlannedStage]) -> ProjectResult:
    slots, is_shortest = schedule([each.task for each in stages], spec.max_gpus)
    schedules: Schedules = {
        (basis, end): retimed(slots, {each.stage.name: each.days_per_run(basis, end) for each in stages}, spec.max_gpus)
        for basis in BASES
        for end in (None, *ENDS)
    } | {("", None): slots}
    path = critical_path(slots)
    problems = [problem for each in stages if (problem := _does_not_fit(each, spec.max_gpus))]
    missed = [
        f"Stage {quoted(each.stage.name)} misses its target. {each.plan['reason']}"
        for each in stages
        if each.plan["fits"] and each.plan["meets_target"] is False
    ]
    targets = [each.plan["meets_target"] for each in stages if each.plan["meets_target"] is not None]
    return {
        "kind": spec.kind,
        "fits": not problems,
        "meets_target": all(targets) if targets else None,
        "reason": " ".join(problems + missed) or None,
        **_totals(stages, schedules),
        "peak_gpus": _peak_gpus(stages, slots),
        "max_gpus": spec.max_gpus,
        "critical_path": path,
        "days_breakdown": _days_by_kind([each for each in stages if each.stage.name in path], slots),
        "stage_count": len(stages),
        "stages": [_stage_result(each, schedules, spec.max_gpus) for each in stages],
        "by_hardware": _by_hardware(stages, slots),
        "ranges": _ranges(stages, schedules),
        "assumptions": _assumptions(spec, stages, is_shortest=is_shortest),
        "warnings": _warnings(stages),
    }


def _sum_usd(costs_usd: Iterable[float | None]) -> float | None:
    costs = list(costs_usd)
    return None if None in costs else math.fsum(filter(None, costs))


def _totals(stages: Sequence[PlannedStage], schedules: Schedules, end: End | None = None) -> Totals:
    """Of one stage, or of them all."""

    def days(basis: str) -> float:
        slots = schedules[basis, end]
        return slots[stages[0].stage.name].days if len(stages) == 1 else length_days(slots)

    steady, whole = BASES
    return {
        "days": days(steady),
        "gpu_hours": math.fsum(each.gpu_hours(steady, end) for each in stages),
        "cost_usd": _sum_usd(each.cost_usd(steady, end) for each in stages),
        "whole_run_days": days(whole),
        "whole_run_gpu_hours": math.fsum(each.gpu_hours(whole, end) for each in stages),
        "whole_run_cost_usd": _sum_usd(each.cost_usd(whole, end) for each in stages),
    }


def _ranges(stages: Sequence[PlannedStage], schedules: Schedules) -> dict[str, Range]:
    """Under a cap, shorter runs can pack worse, so a range is made to hold its estimate."""
    cases: list[Mapping[str, Any]] = [_totals(stages, schedules, end) for end in (None, *ENDS)]
    figures = {name: [case[name] for case in cases] for name, value in cases[0].items() if value is not None}
    return {name: {"low": min(values), "high": max(values)} for name, values in figures.items()}


def _peak_gpus(stages: Sequence[PlannedStage], slots: Schedule) -> int:
    return peak_gpus(slots[each.stage.name] for each in stages)


def _days_by_kind(stages: Sequence[PlannedStage], slots: Schedule) -> dict[str, float]:
    days: dict[str, float] = {}
    for each in stages:
        days[each.plan["kind"]] = days.get(each.plan["kind"], 0) + slots[each.stage.name].days
    return days


def _does_not_fit(each: PlannedStage, max_gpus: int | None) -> str | None:
    name = quoted(each.stage.name)
    if not each.plan["fits"]:
        return f"Stage {name} does not fit. {each.plan['reason']}"
    if max_gpus and each.gpus_per_run > max_gpus:
        needs = f"Stage {name} needs {each.gpus_per_run:,} GPUs at once, and max_gpus is {max_gpus:,}."
        return f"{needs} Give the stage fewer, or raise max_gpus."
    return None


def _stage_result(each: PlannedStage, schedules: Schedules, max_gpus: int | None) -> StageResult:
    stage = each.stage
    slot, whole = (schedules[basis, None][stage.name] for basis in BASES)
    return {
        "name": stage.name,
        "kind": each.plan["kind"],
        "after": list(dict.fromkeys(stage.after)),
        "runs": stage.runs,
        "runs_at_once": slot.runs_at_once,
        "contingency": stage.contingency,
        "is_service": each.service_gpus is not None,
        "gpus": slot.gpus,
        "gpus_per_run": each.gpus_per_run,
        "start_day": slot.start_day,
        "end_day": slot.end_day,
        "whole_run_start_day": whole.start_day,
        "whole_run_end_day": whole.end_day,
        **_totals([each], schedules),
        "fits": _does_not_fit(each, max_gpus) is None,
        "ranges": _ranges([each], schedules),
        "plan": dict(each.plan),
    }


def _by_hardware(stages: Sequence[PlannedStage], slots: Schedule) -> list[HardwareUse]:
    groups: dict[tuple[str, str], list[PlannedStage]] = {}
    for each in stages:
        groups.setdefault((each.plan["hardware"]["accelerator"], each.plan["hardware"]["name"]), []).append(each)
    return [
        {
            "accelerator": accelerator,
            "name": name,
            "peak_gpus": _peak_gpus(group, slots),
            "gpu_hours": sum(each.gpu_hours() for each in group),
            "cost_usd": _sum_usd(each.cost_usd() for each in group),
        }
        for (accelerator, name), group in groups.items()
    ]


def _assumptions(spec: ProjectSpec, stages: Sequence[PlannedStage], *, is_shortest: bool) -> list[str]:
    sentences = {
        "The stages' errors are taken to move together, since they come from one model and often one cluster. So each "
        "end of a range has every stage at that end of its own, which is wider than for independent errors.": True,
        "Every run starts as soon as the stages that it is after have ended.": spec.max_gpus is None,
        f"At most {spec.max_gpus or 0:,} GPUs are held at once, and a stage holds its own from its start to its "
        "end.": spec.max_gpus,
        "The schedule is the shortest that a limited search found, and a shorter one may exist.": not is_shortest,
        "A stage starts with no pause to review the one before. Spare nodes and storage come on top.": True,
        "A contingency lengthens a stage's runs, steady and whole alike, and adds to a service's GPUs.": any(
            each.stage.contingency for each in stages
        ),
        "A service holds the GPUs of its busiest hour for all its days, and the project ends when it does.": any(
            each.stage.days for each in stages
        ),
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def _as_a_stage(each: PlannedStage) -> Iterator[str]:
    """The warnings that a stage's own plan does not give."""
    if each.cost_usd() is None:
        yield "The hardware has no price, so the project has no total cost. Give hardware.usd_per_gpu_hour."
    months = [month["gpus"] for month in each.plan.get("forecast", ())]
    if len(set(months)) > 1 and (each.stage.days or 0) * DAY_S > len(months) * HOURS_PER_MONTH * HOUR_S:
        yield (
            f"The service outlasts its forecast, and is not sized for growth after month {len(months)}. "
            "Raise traffic.months."
        )


def _warnings(stages: Sequence[PlannedStage]) -> list[str]:
    """Each of the stages' own warnings once, with the stages that have it."""
    names: dict[str, list[str]] = {}
    for each in stages:
        for warning in dict.fromkeys([*_as_a_stage(each), *each.plan["warnings"]]):
            names.setdefault(warning, []).append(quoted(each.stage.name))
    return [f"In stage{'s' * (len(each) > 1)} {listed(each, most=5)}: {warning}" for warning, each in names.items()]
