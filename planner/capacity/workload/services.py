"""Checks a request for a service: its GPUs against those that its traffic and SLO need."""

import math

from costmodel.kinds.base import ServiceDemand
from costmodel.kinds.booking import whole_nodes
from planner.capacity.terms import Terms, gpus_in_words
from planner.capacity.workload.findings import UNCHECKED, Verdict, WorkloadCheck, does_not_fit, too_much
from planner.capacity.workload.on_pool import JobOnPool
from planner.presentation import words


def gpus_to_serve(job: JobOnPool, demand: ServiceDemand, duration_s: float, contingency: float) -> int:
    """The peak GPUs that a service's traffic needs within `duration_s`, or the plan's own if it gives no traffic."""
    gpus = demand.peak_gpus(job.sized(), duration_s) if demand.has_traffic(job.planned) else int(job.planned["gpus"])
    return math.ceil(round(gpus * (1 + contingency), 6))


def check_service(job: JobOnPool, demand: ServiceDemand, terms: Terms, contingency: float) -> WorkloadCheck:
    sized = job.sized() if demand.has_traffic(job.planned) else None
    # Fewer GPUs than the load needs may not hold the model at all, or only in another layout.
    carries_the_load = sized and sized["gpus_breakdown"] and terms.gpus >= sized["gpus_breakdown"]["load"]
    served = sized if sized and carries_the_load else job.on(terms.gpus)
    if not served["fits"]:
        return does_not_fit(terms, served["reason"])
    if sized is None:
        summary = f"The model fits and serves {words.number(served['requests_per_s'])} requests a second."
        unknown = "Its plan gives no rate of requests, so the number of GPUs is unchecked."
        if idle := served["idle_gpus"]:
            summary += f" It leaves {gpus_in_words(idle)} idle, too few for another instance."
        return {**UNCHECKED, "summary": f"{summary} {unknown}", "fits": True, "meets_slo": served["meets_target"]}
    needed = demand.peak_gpus(sized, terms.duration_s)
    spread, growth = sized["ranges"].get("gpus", {"low": sized["gpus"], "high": sized["gpus"]}), needed / sized["gpus"]
    needs = f"{gpus_in_words(terms.gpus)} asked for, and {needed:,} needed"
    verdict: Verdict
    if sized["meets_target"] is False:
        verdict, summary = "too_little", str(sized["reason"])
    elif terms.gpus < (sized["gpus_breakdown"] or {"load": needed})["load"]:
        verdict, summary = "too_little", f"Too few for its traffic and SLO: {needs}."
    elif terms.gpus < needed:
        verdict, summary = "tight", f"Serves today's mean traffic, without the headroom that it plans: {needs}."
    elif terms.gpus > whole_nodes(math.ceil(spread["high"] * growth * (1 + contingency)), job.pool.gpus_per_node):
        verdict, summary = too_much(terms.gpus / needed, "its traffic")
    else:
        verdict, summary = "matches", f"Matches its traffic and SLO: {needs}."
    return {
        **UNCHECKED,
        "verdict": verdict,
        "summary": summary,
        "fits": True,
        "asked_over_needed": terms.gpus / needed,
        "planned_gpu_hours": Terms(needed, terms.start, terms.end).gpu_hours,
        "needed_gpus": needed,
        "needed_gpus_range": {"low": spread["low"] * growth, "high": spread["high"] * growth},
        "meets_slo": verdict != "too_little",
        "warnings": sized["warnings"],
    }
