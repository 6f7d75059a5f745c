"""Checks a request for runs: its GPU-hours against its plan's."""

import math
from contextlib import suppress
from dataclasses import dataclass

from costmodel.core.errors import SpecError
from costmodel.core.units import DAY_S, HOUR_S
from costmodel.kinds.base import Figures
from planner.capacity.terms import Terms
from planner.capacity.workload.findings import UNCHECKED, Verdict, WorkloadCheck, does_not_fit, too_much
from planner.capacity.workload.on_pool import JobOnPool
from planner.presentation import words


@dataclass(frozen=True)
class Runs:
    """Several runs of one job on a number of GPUs, in turn or side by side."""

    each: Figures
    count: int
    turns: int

    @classmethod
    def on(cls, job: JobOnPool, gpus: int, count: int) -> "Runs":
        """Schedules `count` runs on `gpus` GPUs.

        Each takes them all, or only the plan's number if that is no slower overall.
        """
        results = []
        if job.planned["gpus"] < gpus:
            with suppress(SpecError):
                results.append(job.on(job.planned["gpus"]))
        with suppress(*([SpecError] if results else [])):
            results.append(job.on(gpus))
        ways = [cls(each, count, math.ceil(count / (gpus // each["gpus"]))) for each in results]
        return min(ways, key=lambda way: (not way.each["fits"], way.days))

    @property
    def days(self) -> float:
        return float(self.turns * self.each["days"])


def booking_s(days: float, contingency: float) -> float:
    """The length of a booking in seconds: the days plus the contingency, rounded up to whole hours."""
    return math.ceil(days * (1 + contingency) * DAY_S / HOUR_S) * HOUR_S


def check_runs(runs: Runs, terms: Terms, contingency: float) -> WorkloadCheck:
    each = runs.each
    if not each["fits"]:
        return does_not_fit(terms, each["reason"])
    scale = runs.count * (1 + contingency)
    planned, spread = each["gpu_hours"] * scale, each["ranges"]["gpu_hours"]
    asked, days_share = terms.gpus * terms.duration_s / HOUR_S, terms.duration_s / DAY_S / runs.days
    implied_mfu = each["mfu"] / days_share
    expects = f"where the plan expects {each['mfu']:.0%}"
    verdict: Verdict
    if implied_mfu > 1:
        verdict = "too_little"
        summary = f"Cannot finish in time even at the GPUs' peak: the plan needs {words.days(runs.days)}."
    elif days_share < 1:
        verdict = "tight" if days_share >= spread["low"] / each["gpu_hours"] else "too_little"
        summary = f"Would need {implied_mfu:.0%} MFU to finish in time, {expects}."
    # A booking is filled in to the next whole hour, which is not asking for too much.
    elif asked - terms.gpus > spread["high"] * scale:
        verdict, summary = too_much(asked / planned, "the plan")
    else:
        verdict = "matches"
        needs = words.count(each["gpu_hours"] * runs.count) + (
            f" plus its {contingency:.0%} contingency" * bool(contingency)
        )
        summary = f"Matches its plan: asks for {words.count(asked)} GPU-hours, and needs {needs}."
    slow_days = runs.turns * each["ranges"]["days"]["high"]
    late = [f"At the slow end of its range it takes {words.days(slow_days)}, which is past the end."]
    return {
        **UNCHECKED,
        "verdict": verdict,
        "summary": summary,
        "fits": True,
        "asked_over_needed": asked / planned,
        "planned_gpu_hours": planned,
        "planned_gpu_hours_range": {"low": spread["low"] * scale, "high": spread["high"] * scale},
        "planned_days": runs.days,
        "planned_mfu": each["mfu"],
        "implied_mfu": implied_mfu,
        "warnings": (late if runs.days <= terms.duration_s / DAY_S < slow_days else []) + each["warnings"],
    }
