"""Replays a trace of real requests against a serving spec, and finds the replicas that it needs."""

from dataclasses import replace
from typing import NotRequired

import numpy as np

from costmodel.catalog.calibration import CalibrationFacts
from costmodel.catalog.resolve import HardwareFacts, ModelFacts
from costmodel.core.errors import SpecError
from costmodel.core.results import Result
from costmodel.core.table import Column
from costmodel.core.units import MILLI
from costmodel.inference.forecast import HOURS_PER_MONTH
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import Layouts, ServingLayoutFields, candidates
from costmodel.inference.memory import context_limit_tokens
from costmodel.inference.options import ServingPool, serving_pool
from costmodel.inference.plan import NO_ROOM_TO_CACHE
from costmodel.inference.pool import Pool
from costmodel.inference.search import fitting
from costmodel.inference.separate_pools import pool_candidates
from costmodel.inference.servers import ServingLaunch, first_command, launch
from costmodel.inference.simulation import Requests, Simulator
from costmodel.inference.step import engine_step
from costmodel.inference.trials import Counts, Traced, Trial, best_layout, split
from costmodel.inference.workload import Role, Workload

PERCENTILES = (50, 90, 95, 99)


class ReplayResult(Result):
    """With a `prefill` pool, the GPUs are those of both pools, and the layout and replicas the decode pool's."""

    model: ModelFacts
    hardware: HardwareFacts
    calibration: CalibrationFacts | None
    requests: int
    refused_requests: NotRequired[int]
    """Those beyond `engine.max_context`. They miss the target, and are in no latency."""
    duration_s: float
    requests_per_s: float
    mean_input_tokens: float
    mean_output_tokens: float
    layout: ServingLayoutFields
    gpus: int
    replicas: int
    prefill: NotRequired[ServingPool | None]
    usd_per_hour: float | None
    usd_per_month: NotRequired[float | None]
    ttft_ms: dict[str, float]
    tpot_ms: dict[str, float]
    slo_attainment: float
    meets_target: bool
    reason: str | None
    replicas_needed: int | None
    gpus_needed: int | None
    launch: NotRequired[ServingLaunch]
    launch_command: NotRequired[str]


def _traced(job: ServingJob, requests: Requests) -> Traced:
    """The trace's lengths take the place of the spec's."""
    limit = job.spec.engine.max_context
    accepted = requests[requests.tokens <= limit] if limit else requests
    if not len(accepted):
        advice = f"The engine would refuse every request of the trace. Give up to {requests.longest_tokens:,}."
        raise SpecError.at("engine.max_context", advice)
    inputs, outputs = accepted.input_tokens, accepted.output_tokens
    workload = replace(
        job.workload,
        input_tokens=round(inputs.mean()),
        output_tokens=max(round(outputs.mean()), min(int(outputs.max()), 2)),
        input_tokens_stdev=float(inputs.std()),
        output_tokens_stdev=float(outputs.std()),
        shared_prefix_tokens=job.spec.shared_prefix_tokens * bool(inputs.max() >= job.spec.shared_prefix_tokens),
        limits=job.spec.engine.model_copy(update={"max_context": limit or accepted.longest_tokens}),
    )
    return Traced(replace(job.service, workload=workload), accepted, len(accepted) / len(requests))


def _that_start(job: ServingJob, workload: Workload, layouts: Layouts) -> Layouts:
    if len(layouts := fitting(workload, layouts)):
        return layouts
    field, tokens = "prefill.layout" if workload.role == "prefill" else "layout", int(workload.longest_tokens)
    if job.spec.engine.max_context:
        raise SpecError.at(field, f"No layout holds engine.max_context, {tokens:,} tokens. Lower it, or use more GPUs.")
    advice = "Use more GPUs, or give engine.max_context to refuse the longest."
    raise SpecError.at(field, f"No layout holds the trace's longest request, of {tokens:,} tokens. {advice}")


def check_replay(job: ServingJob, requests: Requests) -> dict[Role, Layouts]:
    """Each pool's layouts that hold the trace's longest request. Raises `SpecError` where there can be no replay."""
    spec = job.spec
    if spec.slo is None:
        raise SpecError.at("slo", "A replay is judged against latency targets. Give one, as in slo: {ttft_ms: 1000}.")
    job.workload.device.compute_format(job.precisions.compute)
    service = _traced(job, requests).service
    workload = service.workload
    if spec.prefill is None:
        return {"both": _that_start(job, workload, candidates(workload, spec.layout, spec.gpus))}
    readers, writers = pool_candidates(service, spec.prefill)
    readers = _that_start(job, workload.in_pool("prefill"), readers)
    writers = _that_start(job, workload.in_pool("decode"), writers)
    if spec.gpus and (least := int(readers.instance_gpus.min() + writers.instance_gpus.min())) > spec.gpus:
        advice = f"Two pools that hold {workload.longest_tokens:,.0f} tokens need {least:,} GPUs, not {spec.gpus:,}."
        raise SpecError.at("gpus", advice)
    return {"prefill": readers, "decode": writers}


def _in_one_pool(traced: Traced, layouts: Layouts, gpus: int | None) -> tuple[Trial, Counts, Counts]:
    """The best layout, the instances that it needs, and those that are replayed."""
    layout, guess = best_layout(traced, layouts, gpus)
    trial = Trial(traced, layout)
    needed = trial.fewest((guess,))
    return trial, needed, (gpus // trial.instance_gpus[0],) if gpus else needed


def _in_two_pools(
    traced: Traced, readers: Layouts, writers: Layouts, gpus: int | None, prefill_gpus: int | None
) -> tuple[Trial, Counts, Counts]:
    """Each pool's layout is chosen by itself, and then their sizes together."""
    total, decode_gpus = gpus or np.inf, gpus - prefill_gpus if gpus and prefill_gpus else None
    readers = readers[readers.instance_gpus + writers.instance_gpus.min() <= total]
    reader, prefill = best_layout(traced.in_pool("prefill"), readers, prefill_gpus)
    writers = writers[writers.instance_gpus + reader.instance_gpus <= total]
    writer, decode = best_layout(traced.in_pool("decode"), writers, decode_gpus)
    trial = Trial(traced, reader, writer)
    needed = trial.fewest((prefill, decode))
    if not prefill_gpus:
        return trial, needed, split(trial, needed, gpus) if gpus else needed
    prefill = prefill_gpus // trial.instance_gpus[0]
    if decode_gpus:
        return trial, needed, (prefill, decode_gpus // trial.instance_gpus[1])
    return trial, needed, trial.with_prefill(prefill, needed[1])


def replay(job: ServingJob, requests: Requests) -> ReplayResult:
    spec, layouts, traced = job.spec, check_replay(job, requests), _traced(job, requests)
    if spec.prefill:
        trial, needed, counts = _in_two_pools(
            traced, layouts["prefill"], layouts["decode"], spec.gpus, spec.prefill.gpus
        )
    else:
        trial, needed, counts = _in_one_pool(traced, layouts["both"], spec.gpus)
    ttft_s, tpot_s = trial.times(counts).latencies_s(traced.requests)
    gpus, met, pools = trial.gpus(counts), trial.attainment(counts) >= trial.target.quantile, _pools(job, trial, counts)
    refused, started = len(requests) - len(traced.requests), launch(pools)
    return {
        "kind": "replay",
        "model": job.named.facts,
        "hardware": job.hardware.facts,
        "calibration": job.calibration.facts(),
        "requests": len(requests),
        "refused_requests": refused,
        "duration_s": requests.duration_s,
        "requests_per_s": requests.per_s,
        "mean_input_tokens": float(requests.input_tokens.mean()),
        "mean_output_tokens": float(requests.output_tokens.mean()),
        "layout": pools[-1].layout.row(0),
        "gpus": gpus,
        "replicas": int(pools[-1].layout.replicas[0]),
        "prefill": serving_pool(pools[0].layout) if spec.prefill else None,
        "usd_per_hour": job.hardware.cost_usd(gpus),
        "usd_per_month": job.hardware.cost_usd(gpus * HOURS_PER_MONTH),
        "ttft_ms": _percentiles_ms(ttft_s),
        "tpot_ms": _percentiles_ms(tpot_s[traced.requests.output_tokens > 1]),
        "slo_attainment": trial.attainment(counts),
        "meets_target": met,
        "reason": None if met else _why_it_misses(trial, needed),
        "replicas_needed": int(trial.layouts[-1].times(needed[-1]).replicas[0]) if trial.reachable else None,
        "gpus_needed": trial.gpus(needed) if trial.reachable else None,
        "launch": started,
        "launch_command": first_command(started),
        "ranges": {},
        "assumptions": _assumptions(job, trial),
        "warnings": _warnings(job, trial, requests, counts),
    }


def _pools(job: ServingJob, trial: Trial, counts: Counts) -> list[Pool]:
    """As they were simulated. Their context limit is found for the trace's longest request."""
    requests = trial.traced.requests
    row = requests.tokens.argmax()
    longest = [
        replace(
            pool.workload,
            input_tokens=int(requests.input_tokens[row]),
            output_tokens=int(requests.output_tokens[row]),
            input_tokens_stdev=0.0,
            output_tokens_stdev=0.0,
            limits=job.spec.engine,
        )
        for pool in trial.simulators
    ]
    context_tokens = min(map(context_limit_tokens, longest, trial.layouts))
    return [
        Pool(work.role, work, pool.layout.times(count), pool.max_requests, context_tokens, _overlaps(pool))
        for work, pool, count in zip(longest, trial.simulators, counts, strict=True)
    ]


def _overlaps(pool: Simulator) -> bool:
    """Whether a full step gains by it. A smaller one is then run whole."""
    workload = pool.workload
    full = {"decodes": float(pool.max_batch)} if workload.role == "decode" else {"prompts": float(workload.step_tokens)}
    return bool(np.any(engine_step(workload, pool.layout, **full).overlapped))


def _why_it_misses(trial: Trial, needed: Counts) -> str:
    if trial.reachable:
        prefill = f", {needed[0] * trial.instance_gpus[0]:,} of them for prefill," * (len(needed) > 1)
        return f"It takes {trial.gpus(needed):,} GPUs{prefill} to meet the target."
    reason = f"No number of these replicas meets the target: at best {trial.best_attainment:.1%} of requests do."
    if trial.traced.accepted_share < trial.target.quantile:
        return f"{reason} Raise engine.max_context, which refuses {1 - trial.traced.accepted_share:.1%} of them."
    return reason


def _assumptions(job: ServingJob, trial: Trial) -> list[str]:
    workload = trial.traced.service.workload
    speculation = workload.speculation
    sentences = [
        "The trace's lengths and times take the place of the spec's. Requests go to the instances in turn.",
        f"The target is met when {100 * trial.target.quantile:g}% of requests are within every limit.",
        "No replica is spare.",
        speculation
        and f"Steps draft {speculation.draft_tokens} and give {speculation.accepted_per_step:.3g} tokens on average.",
        workload.shared_prefix_tokens
        and f"Prompts start with the same {workload.shared_prefix_tokens:,} tokens, which each replica holds once.",
        job.spec.prefill and "Each prompt's KV cache crosses the network before its first token is sent.",
    ]
    said = (sentence for sentence in sentences if isinstance(sentence, str))
    return [*job.name_assumptions, *job.calibration.assumptions(), *said, *job.hardware.price_assumptions]


def _warnings(job: ServingJob, trial: Trial, requests: Requests, counts: Counts) -> list[str]:
    spec, accepted, gpus = job.spec, trial.traced.requests, trial.gpus(counts)
    refused, short = len(requests) - len(accepted), int((accepted.input_tokens < spec.shared_prefix_tokens).sum())
    sentences = [
        refused
        and f"The engine would refuse {refused:,} of the {len(requests):,} requests, which are longer than "
        f"engine.max_context. They count as misses. The longest has {requests.longest_tokens:,} tokens.",
        not trial.keeps_up(counts)
        and "These GPUs barely keep up with the trace, or fall behind. Give slo.ttft_ms to count long waits as misses.",
        spec.prefix_cache_hit_rate and not trial.simulators[0].workload.prefix_cache_hit_rate and NO_ROOM_TO_CACHE,
        short and f"The prompt is shorter than shared_prefix_tokens in {short:,} of the requests, which share nothing.",
        spec.gpus
        and spec.gpus > gpus
        and f"The replay uses {gpus:,} of the {spec.gpus:,} GPUs, since the rest make no whole instance. They are left "
        "idle, and are not in the cost.",
    ]
    return [
        *(sentence for sentence in sentences if isinstance(sentence, str)),
        *job.model.context_warnings(accepted.longest_tokens),
        *(f"No measurement behind the model covers {what}." for what in job.model.unmeasured),
        *job.checkpoint.warnings,
        *job.calibration.warnings,
    ]


def _percentiles_ms(times_s: Column) -> dict[str, float]:
    if not len(times_s):
        return {}
    tails = {f"p{percentile}": float(np.percentile(times_s, percentile) / MILLI) for percentile in PERCENTILES}
    return {"mean": float(times_s.mean() / MILLI), **tails}
