"""A serving plan's 80% ranges, from the errors on the measured runs that are most like it."""

from collections.abc import Mapping
from typing import Any

from costmodel.catalog.calibration import JobFeatures
from costmodel.catalog.resolve import ModelFacts
from costmodel.core.results import Range, RangeFactors, range_factors, ranges_around
from costmodel.inference.engine import NEWEST_YEAR, OLDEST_YEAR
from costmodel.inference.job import ServingJob
from costmodel.inference.options import ServingOption
from costmodel.inference.search import Choice


def _unmeasured(job: ServingJob, choice: Choice) -> tuple[str, ...]:
    """What the plan has that no measurement behind the model covers."""
    chosen, workload = choice.options[:1], job.workload
    beyond = {
        "a pipeline's stalls": max(chosen.pp[0], chosen.prefill_pp[0]) > 1,
        "a drafter other than MTP": workload.speculation and workload.speculation.method != "mtp",
        f"software of {workload.engine.year}": not OLDEST_YEAR <= workload.engine.year <= NEWEST_YEAR,
    }
    return (*job.model.unmeasured, *(what for what, applies in beyond.items() if applies))


def serving_doubt(table: str, option: Mapping[str, Any], model: ModelFacts) -> float:
    """What widens the range of each table's runs: a rate near capacity, separate pools, or else experts."""
    if table == "open_loop":
        return float(option["utilization"] or 1) ** 2
    return float(bool(option["prefill"]) if table == "advanced" else model["params_active"] < model["params_total"])


def serving_ranges(
    job: ServingJob, choice: Choice, option: ServingOption, offline: dict[str, float | None], features: JobFeatures
) -> tuple[dict[str, Range], list[str]]:
    """Under a given rate the throughput is no prediction, so the doubt falls on the GPUs that it takes."""
    chosen, at_a_rate = choice.options[:1], option["utilization"] is not None
    table = "advanced" if job.spec.speculative or job.spec.prefill or chosen.ep[0] > chosen.tp[0] else "inference"
    latencies = "open_loop" if at_a_rate and table == "inference" else table

    def factors(runs: str, suffix: str, field: str) -> RangeFactors:
        doubt, family = serving_doubt(runs, option, job.named.facts), job.hardware.sheet.family
        usual = range_factors(runs + suffix, family=family, doubt=doubt, unmeasured=_unmeasured(job, choice))
        return job.calibration.range_factors(usual, field, features)

    speed = factors(table, "", "output_tokens_per_s")
    ttft, tpot = factors(latencies, "_ttft", "ttft_ms"), factors(latencies, "_tpot", "tpot_ms")
    ranges = ranges_around(ttft, ttft_ms=option["ttft_ms"], ttft_percentile_ms=option["ttft_percentile_ms"])
    ranges |= ranges_around(tpot, tpot_ms=option["tpot_ms"], tpot_percentile_ms=option["tpot_percentile_ms"])
    if not at_a_rate:
        ranges |= ranges_around(
            speed, output_tokens_per_s=option["output_tokens_per_s"], requests_per_s=option["requests_per_s"]
        )
    if choice.sized:
        costs = {"usd_per_hour": option["usd_per_hour"], "usd_per_month": option["usd_per_month"]}
        ranges |= ranges_around(speed.inverse, gpus=option["gpus"], **costs)
    if choice.sized or not at_a_rate:
        ranges |= ranges_around(speed.inverse, usd_per_million_output_tokens=option["usd_per_million_output_tokens"])
    return ranges | ranges_around(speed.inverse, **offline), speed.warnings
