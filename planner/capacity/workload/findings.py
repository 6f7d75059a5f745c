"""What the check of a workload finds."""

from typing import Literal

from typing_extensions import TypedDict

from costmodel.core.results import Range
from planner.capacity.terms import Terms, gpus_in_words

Verdict = Literal["unchecked", "does_not_fit", "too_little", "tight", "matches", "too_much"]


class WorkloadCheck(TypedDict):
    """The result of checking a request against its plan. A figure that does not apply is null."""

    verdict: Verdict
    summary: str
    fits: bool | None
    asked_over_needed: float | None
    """What is asked for over what is needed: GPU-hours for a run, and GPUs for a service."""
    planned_gpu_hours: float | None
    """The GPU-hours of all the runs, with the contingency. Of steady training, unless it asks for the `whole_run`."""
    planned_gpu_hours_range: Range | None
    planned_days: float | None
    """The steady training of all the runs, without the contingency."""
    whole_run_days: float | None
    whole_run_gpu_hours: float | None
    """What all the runs should expect to use, with the spares and without the contingency."""
    whole_run_gpu_hours_range: Range | None
    spare_gpus: int | None
    """Those of the GPUs asked for that stand by."""
    planned_mfu: float | None
    implied_mfu: float | None
    """The MFU that it would take to finish just in time."""
    needed_gpus: int | None
    """The GPUs needed for the traffic, its SLO and the plan's headroom."""
    needed_gpus_range: Range | None
    meets_slo: bool | None
    warnings: list[str]


UNCHECKED: WorkloadCheck = {
    "verdict": "unchecked",
    "summary": "Has no plan, so it is unchecked.",
    "fits": None,
    "asked_over_needed": None,
    "planned_gpu_hours": None,
    "planned_gpu_hours_range": None,
    "planned_days": None,
    "whole_run_days": None,
    "whole_run_gpu_hours": None,
    "whole_run_gpu_hours_range": None,
    "spare_gpus": None,
    "planned_mfu": None,
    "implied_mfu": None,
    "needed_gpus": None,
    "needed_gpus_range": None,
    "meets_slo": None,
    "warnings": [],
}


def does_not_fit(terms: Terms, reason: str | None) -> WorkloadCheck:
    summary = f"The model does not fit on {gpus_in_words(terms.gpus)} of this pool. {reason}"
    return {**UNCHECKED, "verdict": "does_not_fit", "summary": summary, "fits": False}


def too_much(ratio: float, what: str) -> tuple[Verdict, str]:
    amount = f"{ratio:,.1f} times what" if ratio >= 1.5 else f"{ratio - 1:.0%} more than"
    return "too_much", f"Asks for {amount} {what} needs."
