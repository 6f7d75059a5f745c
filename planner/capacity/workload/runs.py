"""Checks a request for runs: its GPU-hours against its plan's."""

import math
from contextlib import suppress
from dataclasses import dataclass

from costmodel.core.errors import SpecError
from costmodel.core.results import Range
from costmodel.core.units import DAY_S, HOUR_S
from costmodel.kinds.base import Figures
from costmodel.kinds.booking import scaled_range
from planner.capacity.terms import Terms
from planner.capacity.workload.findings import UNCHECKED, Verdict, WorkloadCheck, does_not_fit, too_much
from planner.capacity.workload.on_pool import JobOnPool
from planner.presentation import words

ROUNDING_DAYS = 60 / DAY_S
"""An end is typed to the minute."""


@dataclass(frozen=True)
class Runs:
    """Several runs of one job on a number of GPUs, in turn or side by side."""

    each: Figures
    count: int
    turns: int
    spare_gpus: int

    @classmethod
    def on(cls, job: JobOnPool, gpus: int, count: int, *, keeps_spares: bool) -> "Runs":
        """Schedules `count` runs on `gpus` GPUs. Spares are kept out of them only if the job fits on the rest."""
        if keeps_spares and (computing := job.spares.computing_in(gpus, count)) < gpus:
            with suppress(SpecError):
                if (runs := cls._computing_on(job, computing, count, booked=gpus)).each["fits"]:
                    return runs
        return cls._computing_on(job, gpus, count, booked=gpus)

    @classmethod
    def asked_for(cls, job: JobOnPool, terms: Terms, count: int, *, whole_run: bool) -> "Runs":
        """The runs that these terms are for. The plan's own spares stand by wherever the window allows it."""
        if not whole_run and job.spares.as_planned(terms.gpus, count) not in (None, terms.gpus):
            runs = cls.on(job, terms.gpus, count, keeps_spares=True)
            if runs.days * DAY_S <= terms.duration_s:
                return runs
        return cls.on(job, terms.gpus, count, keeps_spares=whole_run)

    @classmethod
    def _computing_on(cls, job: JobOnPool, gpus: int, count: int, *, booked: int) -> "Runs":
        """Each run takes all of `gpus`, or only the plan's number if that is no slower overall."""

        def scheduled(each: Figures) -> "Runs":
            at_once = min(gpus // each["gpus"], count)
            busy = at_once * each["gpus"]
            return cls(each, count, math.ceil(count / at_once), min(job.spares.booked_for(busy), booked) - busy)

        results = []
        if job.planned["gpus"] < gpus:
            with suppress(SpecError):
                results.append(job.on(job.planned["gpus"]))
        with suppress(*([SpecError] if results else [])):
            results.append(job.on(gpus))
        return min(map(scheduled, results), key=lambda way: (not way.each["fits"], way.days))

    @property
    def days(self) -> float:
        return float(self.turns * self.each["days"])

    @property
    def has_whole_run(self) -> bool:
        """If not, as for an offline job, its `days` are all that it takes."""
        return "whole_run_days" in self.each

    @property
    def whole_run_days(self) -> float:
        return float(self.turns * self.each["whole_run_days"]) if self.has_whole_run else self.days

    def days_to_book(self, *, whole_run: bool) -> float:
        return self.whole_run_days if whole_run else self.days

    def days_range(self, name: str) -> Range:
        """The range of `days` or `whole_run_days`, for all the runs."""
        return scaled_range(self.each["ranges"][name if self.has_whole_run else "days"], self.turns)

    @property
    def gpu_hours_a_day(self) -> float:
        """On average over the turns, with the spares."""
        return float(self.count * self.each["gpus"] / self.turns + self.spare_gpus) * DAY_S / HOUR_S


def check_runs(runs: Runs, terms: Terms, contingency: float, *, whole_run: bool) -> WorkloadCheck:
    """With `whole_run`, what the plan needs is the whole run with its spares. Otherwise it is steady training."""
    each = runs.each
    if not each["fits"]:
        return does_not_fit(terms, each["reason"])
    steady_hours, steady_range = each["gpu_hours"] * runs.count, scaled_range(each["ranges"]["gpu_hours"], runs.count)
    whole_hours = runs.whole_run_days * runs.gpu_hours_a_day
    whole_range = scaled_range(runs.days_range("whole_run_days"), runs.gpu_hours_a_day)
    needed, spread = (whole_hours, whole_range) if whole_run else (steady_hours, steady_range)
    stretch, asked, window_days = 1 + contingency, terms.gpus * terms.duration_s / HOUR_S, terms.duration_s / DAY_S
    # A whole run's range already holds the delays that a contingency is for, so the two are never multiplied.
    most = max(whole_range["high"], needed * stretch, steady_range["high"] * stretch)
    implied_mfu = each["mfu"] * runs.days / window_days
    overruns = window_days + ROUNDING_DAYS < runs.whole_run_days
    overrun = f"A whole run will likely overrun it: expect {words.days(runs.whole_run_days)}."
    verdict: Verdict
    if implied_mfu > 1:
        verdict = "too_little"
        summary = f"Cannot finish in time even at the GPUs' peak: the plan needs {words.days(runs.days)}."
    elif window_days < runs.days:
        verdict = "tight" if window_days >= runs.days_range("days")["low"] else "too_little"
        summary = f"Would need {implied_mfu:.0%} MFU to finish in time, where the plan expects {each['mfu']:.0%}."
    # A booking is filled in to the next whole hour, which is not asking for too much.
    elif asked - terms.gpus > most:
        verdict, summary = too_much(asked / (needed * stretch), "the plan")
    elif overruns and whole_run:
        verdict, summary = "tight", f"Has time for steady training only. {overrun}"
    else:
        verdict = "matches"
        spares = f" with {runs.spare_gpus:,} spare GPUs" * bool(runs.spare_gpus)
        needs = f"{words.count(whole_hours)} for the whole run{spares}"
        if not runs.has_whole_run:
            needs = words.count(steady_hours)
        elif not whole_run and (overruns or contingency):
            needs = f"{words.count(steady_hours)} for steady training"
        needs += f" plus its {contingency:.0%} contingency" * bool(contingency)
        summary = f"Matches its plan: asks for {words.exact_hours(asked)} GPU-hours, and needs about {needs}."
        summary += f" {overrun}" * overruns
    warnings = []
    if not overruns and window_days < (slow := runs.days_range("whole_run_days")["high"]):
        what = "a whole run" if runs.has_whole_run else "the job"
        warnings.append(f"At the slow end of its range {what} takes {words.days(slow)}, which is past the end.")
    if each["meets_target"] is False:
        warnings.append(each["reason"])
    if whole_run and each["spare_gpus"] and not runs.spare_gpus:
        warnings.append("It has no spare node, so a failed one stops the run until it is repaired.")
    return {
        **UNCHECKED,
        "verdict": verdict,
        "summary": summary,
        "fits": True,
        "asked_over_needed": asked / (needed * stretch),
        "planned_gpu_hours": needed * stretch,
        "planned_gpu_hours_range": scaled_range(spread, stretch),
        "planned_days": runs.days,
        "whole_run_days": runs.whole_run_days if runs.has_whole_run else None,
        "whole_run_gpu_hours": whole_hours if runs.has_whole_run else None,
        "whole_run_gpu_hours_range": whole_range if runs.has_whole_run else None,
        "spare_gpus": runs.spare_gpus,
        "planned_mfu": each["mfu"],
        "implied_mfu": implied_mfu,
        "warnings": warnings + each["warnings"],
    }
