"""What a serving plan says beside its figures: why it does not start, what may mislead, and what it assumed."""

from dataclasses import replace

from costmodel.core.constants import Constants, leaning_warnings
from costmodel.core.formats import BYTES_PER_VALUE
from costmodel.core.units import GIB, MIB, Array, scalar
from costmodel.core.wording import SOFTWARE_NAMES, counted, days, exact, milliseconds, number
from costmodel.inference.deployment import parts_of
from costmodel.inference.instances import UTILIZATION_WITHOUT_SLO, PricedLayouts
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import Layouts, describe, redundant_experts
from costmodel.inference.lengths import LONGEST_QUANTILE
from costmodel.inference.loads import closed_loop
from costmodel.inference.memory import idle_prefix_bytes, serving_memory, shared_prefix_bytes
from costmodel.inference.options import ServingOption
from costmodel.inference.pool import Pool
from costmodel.inference.result import InferenceResult
from costmodel.inference.search import Choice
from costmodel.inference.weights import why_it_will_not_load
from costmodel.inference.workload import Workload

GRAPH_BYTES = 2 * GIB
"""The most that vLLM logged for its CUDA graphs, which it captures outside its share."""
VOCAB_PADDING = 0.01
"""Models of one tokenizer pad their tables differently, by less than this share."""


def cause_of_not_starting(workload: Workload, layout: Layouts) -> str:
    memory, cause = (
        serving_memory(workload, layout),
        why_it_will_not_load(workload.model, workload.precisions, layout.split),
    )
    if cause is None:
        allowed_gib, fixed_gib = (
            scalar(memory.allowed_bytes) / GIB,
            scalar(memory.weight_bytes + memory.runtime_bytes) / GIB,
        )
        cause = (
            f"The engine may use {allowed_gib:,.1f} of the GPU's {memory.capacity_bytes / GIB:,.1f} GiB, and the "
            f"weights and the runtime need {fixed_gib:,.1f}."
        )
        if fixed_gib < allowed_gib:
            cause += (
                f" That leaves {allowed_gib - fixed_gib:,.2f} for the KV cache, and one request of "
                f"{workload.longest_tokens:,.0f} tokens needs {scalar(memory.longest_bytes) / GIB:,.2f}."
            )
    return cause


def why_it_does_not_start(workload: Workload, layout: Layouts, remedy: ServingOption | None) -> str:
    cause = cause_of_not_starting(workload, layout)
    cause = cause if workload.role == "both" else f"The {workload.role} pool does not start. {cause}"
    if remedy is None:
        return f"{cause} No layout was found that fits: use a narrower precision, or GPUs with more memory."
    if remedy["prefill"]:
        return f"{cause} It fits on {remedy['gpus']:,} GPUs, with {describe(remedy['layout'])} in each pool."
    return f"{cause} It fits on {remedy['gpus']:,} GPUs with {describe(remedy['layout'])}."


def warnings(job: ServingJob, chosen: PricedLayouts, plan: InferenceResult) -> list[str]:
    spec, workload, looser, drafts = job.spec, job.workload, plan["looser_target"], plan["speculation"]
    draft_vocab = job.draft_model.model.vocab if job.draft_model else job.model.vocab
    late_days = plan["ranges"].get("days", {"high": 0.0})["high"]
    sentences = [
        looser
        and f"One prompt alone takes {milliseconds(plan['prefill_ms'])}, about the whole TTFT target, so almost none "
        f"may wait and the GPUs stand mostly idle. A target of {milliseconds(looser['ttft_ms'])} needs "
        f"{looser['gpus']:,} GPUs.",
        plan["fits"]
        and plan["idle_gpus"]
        and f"The plan uses {plan['gpus']:,} of the {spec.gpus:,} GPUs, since the other {plan['idle_gpus']:,} make no "
        "whole instance of it. They are left idle, and are not in the cost.",
        plan["meets_target"]
        and spec.deadline_days
        and late_days > spec.deadline_days
        and f"At the slow end of its range the job takes {days(late_days)}, and misses the deadline on "
        f"{counted(plan['gpus'], 'GPU')}.",
        drafts
        and drafts["speedup"] < 1
        and f"At this plan's batch of {plan['decode_batch']:,.0f}, speculation slows decoding. Remove speculative.",
        drafts
        and drafts["method"] == "mtp"
        and not job.model.mtp_layers
        and "The config names no MTP layer, so one is assumed. Check that the checkpoint has one.",
        abs(draft_vocab / job.model.vocab - 1) > VOCAB_PADDING
        and f"The drafter knows {draft_vocab:,} tokens and the model {job.model.vocab:,}. Engines need one tokenizer.",
        spec.engine.memory_share
        and (1 - spec.engine.memory_share) * workload.device.memory_bytes < GRAPH_BYTES
        and "engine.memory_share leaves under 2 GiB for CUDA graphs, so the engine may run out of memory as it starts.",
        plan["fits"] and _small_cache(*parts_of(workload, chosen)[0], scalar(chosen.batch)),
    ]
    return [
        *(sentence for sentence in sentences if isinstance(sentence, str)),
        *job.model.context_warnings(int(workload.longest_tokens)),
        *job.model.split_warnings(plan["layout"]["tp"]),
        *workload.device.format_warnings(job.precisions.compute),
        *job.checkpoint.warnings,
    ]


def _small_cache(workload: Workload, layout: Layouts, batch: float) -> str | None:
    """Hits on anything but a shared prefix need each conversation's cache to outlast the wait for its next turn."""
    each_bytes, memory = scalar(idle_prefix_bytes(workload, layout)), serving_memory(workload, layout)
    if not each_bytes:
        return None
    running = 1 if workload.role == "prefill" else batch * scalar(layout.pp)
    free_bytes = scalar(memory.pool_bytes - shared_prefix_bytes(workload, layout) - running * memory.request_bytes)
    if (kept := max(int(free_bytes / each_bytes), 1)) >= batch:
        return None
    return (
        f"Beside a replica's running requests, its prefix cache has room for only {kept:,} more, so the hit rate may "
        "well be lower. If the requests share one prefix, give shared_prefix_tokens: it is then held once."
    )


def thin_evidence(workload: Workload, chosen: PricedLayouts) -> list[str]:
    """How far each constant moves the time of a request in each pool, at the plan's batch."""

    def cycles_s(constants: Constants) -> list[Array]:
        parts = parts_of(replace(workload, constants=constants), chosen)
        return [closed_loop(*part, chosen.batch * part[1].replicas * part[1].pp).requests_per_s for part in parts]

    return leaning_warnings("inference", workload.constants, cycles_s)


def assumptions(job: ServingJob, choice: Choice, pools: list[Pool]) -> list[str]:
    """Every default that the plan filled in, in words."""
    spec, precisions, workload, rate = job.spec, job.precisions, job.workload, job.spec.load.requests_per_s
    engine, speculation, varied = (
        workload.engine,
        workload.speculation,
        spec.input_tokens_stdev or spec.output_tokens_stdev,
    )
    software = "an engine that is tuned to its chip," if engine.name == "other" else SOFTWARE_NAMES[engine.name]
    searched = [name for name in ("tp", "pp", "ep") if name not in spec.layout.model_fields_set]
    state_bytes = scalar(job.model.state_bytes(precisions))
    index_bytes = job.model.index_values_per_token * BYTES_PER_VALUE[precisions.kv]
    copies = max(redundant_experts(job.model, int(pool.layout.ep[0])) for pool in pools)
    overlapping = " and ".join(
        "steps" if pool.role == "both" else f"{pool.role} steps" for pool in pools if pool.overlap
    )
    arriving = (
        "evenly, and go to the instances in turn"
        if spec.load.arrivals == "even"
        else "at random, and go to an instance at random"
    )
    sentences = [
        (
            len(spec.precision.model_fields_set) < 3,
            f"Weights are {precisions.weights}, activations {precisions.activations} and the KV cache {precisions.kv}.",
        ),
        *((True, sentence) for sentence in job.checkpoint.assumptions),
        (state_bytes, f"Beside its KV cache, a request holds {state_bytes / MIB:,.1f} MiB of fp32 recurrent state."),
        (index_bytes, f"Beside its KV cache, a token holds {index_bytes:,.0f} bytes of index keys, copied by tp."),
        ("load" not in spec.model_fields_set, "The load is as many requests at once as the GPUs can hold."),
        (not (spec.stack.year and spec.stack.name != "other"), f"The software is {software} of {engine.year}."),
        (searched, f"The search chose {', '.join(searched)}."),
        (not (spec.gpus or rate or spec.deadline_days), "The GPUs are the fewest that the layout needs."),
        (
            True,
            f"The engine uses {workload.memory_share:.0%} of memory, runs at most {workload.max_sequences:,} requests "
            f"in a replica, and reads prompts in chunks of {workload.step_tokens:,} tokens.",
        ),
        (
            speculation and spec.speculative and not spec.speculative.accepted_per_step,
            speculation
            and f"A step drafts {speculation.draft_tokens} and gives {number(speculation.accepted_per_step)} tokens, "
            "as others have measured. That depends on the text, so give accepted_per_step from your own.",
        ),
        (copies, f"{copies} redundant experts fill the GPUs' slots, and a balancer places them."),
        (overlapping, f"The {overlapping} run as two half-batches, each computing while the other's tokens travel."),
        (spec.prefill, "Each prompt's KV cache crosses the network to the decode pool before its first token is sent."),
        (
            varied,
            f"Lengths are log-normal. {LONGEST_QUANTILE:.1%} of requests are within the {workload.longest_tokens:,.0f} "
            "tokens that a replica must hold.",
        ),
        (
            not varied and (rate or spec.load.requests),
            "Requests are all of one size. For a spread, give input_tokens_stdev and output_tokens_stdev.",
        ),
        (rate, f"Requests arrive {arriving}."),
        (rate and not spec.slo, f"With no slo, the rate is kept within {UTILIZATION_WITHOUT_SLO:.0%} of capacity."),
        (rate and spec.slo and "percentile" not in spec.slo.model_fields_set, "The slo is for the 95th percentile."),
        (spec.slo and not rate, "The slo is compared with mean latencies. For percentiles, give load.requests_per_s."),
        (choice.sized and spec.headroom.bursts, f"Bursts reach {exact(spec.headroom.burst_ratio)} times the rate."),
        (
            choice.sized and spec.headroom.lost_replica,
            f"One instance is spare{' in each pool' * (len(choice.sized) > 1)}. Latencies are with every one up.",
        ),
        (spec.traffic, "The GPUs and latencies are for the first month's busiest part of the day."),
        (spec.load.requests, "The job keeps every replica full. Starting the servers is not counted, nor any failure."),
        (
            spec.shared_prefix_tokens,
            "Each replica reads the shared prefix once and holds it once. Every request attends to it.",
        ),
        (
            workload.cached_tokens > spec.shared_prefix_tokens,
            "A cache hit saves prefill, but each running request still holds its own KV cache of it.",
        ),
    ]
    return job.assumptions((applies, str(sentence)) for applies, sentence in sentences)
