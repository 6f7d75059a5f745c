"""What a serving plan says first: its answer, and what separate pools and speculation are worth."""

from collections.abc import Mapping
from typing import Any

from costmodel.inference.options import ServingOption
from costmodel.inference.result import InferenceResult
from costmodel.inference.what_if import SpeculationFacts
from planner.presentation.figures import figure
from planner.presentation.kinds import runs
from planner.presentation.words import count, days, gpus, ms, number, percent, pool_split, span, usd, whole

AT_THE_FLOOR = "One prompt alone takes"
"""How the cost model's warning of a target at the floor begins, and the answer that takes its place."""
LEAST_GAIN = 0.01
"""Two ways to serve that differ by less than this share are level."""


def answer(plan: InferenceResult) -> str:
    job, hardware = f"Serving {plan['model']['name']}", gpus(plan["gpus"], plan["hardware"]["name"])
    if not plan["fits"]:
        return f"{job} does not fit on {hardware}."
    prefill, idle = plan.get("prefill"), plan.get("idle_gpus")
    uses = [pool_split(prefill["gpus"], plan["gpus"]) if prefill else "", f"{idle:,} more left idle" if idle else ""]
    hardware += f" ({', with '.join(filter(None, uses))})" if any(uses) else ""
    if plan.get("requests"):
        return _for_an_offline_job(plan, job, hardware)
    if plan["percentile"] and plan["ttft_percentile_ms"]:
        return _at_the_floor(plan) + _for_a_rate(plan, job, hardware)
    price, gap_ms = plan["usd_per_million_output_tokens"], plan["tpot_ms"]
    cost = "" if price is None else f" at {usd(price)} a million"
    gaps = "" if gap_ms is None else f", and the rest {ms(gap_ms)} apart"
    return (
        f"{job} on {hardware} gives {number(plan['output_tokens_per_s'])} output tokens a second{cost}"
        f"{_monthly(plan, ', or') if plan['percentile'] else ''}. "
        f"The first token comes in {ms(plan['ttft_ms'])}{gaps}."
    )


def within_deadline(plan: InferenceResult, spec: Mapping[str, Any]) -> str | None:
    """A deadline that is missed is the plan's `reason`."""
    deadline, taken_days = runs.target_in(spec, "deadline_days"), plan.get("days")
    if not (plan["fits"] and deadline and taken_days) or taken_days > deadline:
        return None
    return f"That is within the deadline of {days(deadline)}."


def findings(plan: InferenceResult) -> list[str]:
    if not plan["fits"]:
        return []
    pools = _against_one_pool(plan) if plan.get("prefill") else _against_two_pools(plan)
    drafts = plan.get("speculation")
    return [sentence for sentence in (pools, drafts and _speculation(plan, drafts)) if sentence]


def _monthly(plan: InferenceResult, joint: str) -> str:
    cost_usd, low, high = (figure(plan, f"usd_per_month{end}") for end in ("", "_low", "_high"))
    if cost_usd is None:
        return ""
    spread = f" (80% range: {usd(low)} to {usd(high)})" if high else ""
    return f"{joint} {usd(cost_usd)} a month{' at first' if plan['forecast'] else ''}{spread}"


def _at_the_floor(plan: InferenceResult) -> str:
    looser = plan.get("looser_target")
    if not looser:
        return ""
    cost = "" if looser["usd_per_month"] is None else f", at {usd(looser['usd_per_month'])} a month"
    share = "about" if plan["meets_target"] else "all or nearly all of"
    return (
        f"{AT_THE_FLOOR} {ms(plan['prefill_ms'])}, {share} the target for a first token, so the GPUs stand "
        f"mostly idle. A target of {ms(looser['ttft_ms'])} needs only {looser['gpus']:,} GPUs{cost}. "
    )


def _for_a_rate(plan: InferenceResult, job: str, hardware: str) -> str:
    peak = "a peak of " if plan["forecast"] else ""
    load = f"{job} at {peak}{number(plan['requests_per_s'])} requests a second"
    if plan.get("looser_target"):
        return f"{load} with the given target takes {hardware}{_monthly(plan, ', at')}."
    verb = "takes" if plan["gpus_breakdown"] else "runs on"
    gaps = "" if plan["tpot_percentile_ms"] is None else f" and the rest within {ms(plan['tpot_percentile_ms'])} each"
    return (
        f"{load} {verb} {hardware}{_monthly(plan, ', at')}. "
        f"{plan['percentile']:g}% of requests get their first token within {ms(plan['ttft_percentile_ms'])}{gaps}."
    )


def _for_an_offline_job(plan: InferenceResult, job: str, hardware: str) -> str:
    requests, taken_days = figure(plan, "requests"), figure(plan, "days")
    cost = "" if plan["cost_usd"] is None else f" and costs {usd(plan['cost_usd'])}"
    return (
        f"{job} for {count(requests)} request{'s' * (requests != 1)} takes {days(taken_days)} "
        f"(80% range: {span(plan['ranges'], 'days', days)}) on {hardware}{cost}."
    )


def _against_two_pools(plan: InferenceResult) -> str | None:
    """Only a sizing tries two pools unasked. Earlier releases, which gave no `one_pool`, did not always try."""
    pools = plan["separate_pools"]
    if pools is None:
        tried = "one_pool" in plan and plan["gpus_breakdown"] and plan["utilization"] and plan["output_tokens"] > 1
        either = "" if plan["meets_target"] else " either"
        return f"Separate prefill and decode pools cannot meet the target{either}." if tried else None
    split, how = pool_split(pools["prefill"]["gpus"], pools["gpus"]), "To plan them, give the spec a prefill pool."
    if not plan["meets_target"]:
        return f"Separate pools would meet the target, on {pools['gpus']:,} GPUs ({split}). {how}"
    if pools["gpus"] >= plan["gpus"]:
        return f"Separate pools do not beat one pool here: they would take {pools['gpus']:,} GPUs ({split})."
    saving = _saving(plan, pools["gpus"], plan["gpus"])
    return f"Separate pools would beat one pool by {saving}. They take {pools['gpus']:,} GPUs ({split}). {how}"


def _against_one_pool(plan: InferenceResult) -> str:
    one, missed = plan["one_pool"], plan["meets_target"] is False
    if one is None:
        if missed:
            return "One pool cannot meet the target either."
        return f"Separate pools beat one pool, which cannot {'meet the target' if plan['meets_target'] else 'start'}."
    if missed:
        return f"One pool would meet the target, on {one['gpus']:,} GPUs. To plan it, remove the spec's prefill pool."
    if not plan["percentile"]:
        return _by_throughput(plan, one)
    if not plan["gpus_breakdown"]:
        return _by_latency(plan, one)
    if plan["gpus"] >= one["gpus"]:
        return f"Separate pools do not beat one pool, which would take {one['gpus']:,} GPUs."
    saving = _saving(plan, plan["gpus"], one["gpus"])
    return f"Separate pools beat one pool by {saving}. One pool would take {one['gpus']:,} GPUs."


def _saving(plan: InferenceResult, fewer_gpus: int, more_gpus: int) -> str:
    share, month_usd = percent(1 - fewer_gpus / more_gpus), figure(plan, "usd_per_month")
    return f"{share}, or {usd(month_usd / plan['gpus'] * (more_gpus - fewer_gpus))} a month" if month_usd else share


def _by_throughput(plan: InferenceResult, one: ServingOption) -> str:
    ours, theirs = (each["output_tokens_per_s"] / each["gpus"] for each in (plan, one))
    gain = ours / theirs - 1
    verdict = f"beat one pool by {percent(gain)}" if gain >= LEAST_GAIN else "do not beat one pool on throughput"
    return f"Separate pools {verdict}: a GPU gives {number(ours)} output tokens a second, against {number(theirs)}."


def _by_latency(plan: InferenceResult, one: ServingOption) -> str:
    """Given GPUs and a given rate leave only the latencies to differ."""
    first, later = ([figure(each, f"{name}_percentile_ms") for each in (plan, one)] for name in ("ttft", "tpot"))
    wins = sum(ours < (1 - LEAST_GAIN) * theirs for ours, theirs in (first, later))
    verdict = ("do not beat one pool", "beat one pool on only one latency", "beat one pool on both latencies")[wins]
    return (
        f"On these GPUs, separate pools {verdict}: the first token comes within {ms(first[0])} against "
        f"{ms(first[1])}, and the rest within {ms(later[0])} against {ms(later[1])}."
    )


def _speculation(plan: InferenceResult, drafts: SpeculationFacts) -> str:
    return (
        f"Speculation with {drafts['drafter']} makes decoding {number(drafts['speedup'])} times as fast at this "
        f"plan's batch of {number(plan['decode_batch'])}. {where_it_pays(drafts)}"
    )


def where_it_pays(drafts: SpeculationFacts) -> str:
    batch = drafts["break_even_batch"]
    if batch is None:
        return f"It still pays at {whole(drafts['curve'][-1]['batch'])}, the largest batch that a replica holds."
    return "It pays at no batch." if batch == 1 else f"It stops paying at a batch of {whole(batch)}."
