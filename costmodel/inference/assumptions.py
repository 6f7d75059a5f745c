"""Every default that a serving plan filled in, in words, and what the measurements do not cover."""

from costmodel.core.formats import BYTES_PER_VALUE
from costmodel.core.units import MIB, scalar
from costmodel.inference.capacity import UTILIZATION_WITHOUT_SLO
from costmodel.inference.choice import Choice
from costmodel.inference.engine import MEMORY_SHARE, NEWEST_YEAR, OLDEST_YEAR, STEP_TOKENS
from costmodel.inference.job import ServingJob


def serving_assumptions(job: ServingJob, choice: Choice) -> list[str]:
    spec, precisions, rate = job.spec, job.precisions, job.spec.load.requests_per_s
    engine = "a typical well-tuned engine" if job.engine.name == "other" else job.engine.name
    searched = [name for name in ("tp", "pp", "ep") if name not in spec.layout.model_fields_set]
    state_bytes = scalar(job.model.state_bytes(precisions))
    index_bytes = job.model.index_values_per_token * BYTES_PER_VALUE[precisions.kv]
    sentences = [
        (
            len(spec.precision.model_fields_set) < 3,
            f"Weights are {precisions.weights}, activations {precisions.activations} and the KV cache {precisions.kv}.",
        ),
        (precisions.only_experts, "Only the experts are in fp4, as in most published checkpoints."),
        (state_bytes, f"Beside its KV cache, a request holds {state_bytes / MIB:,.1f} MiB of fp32 recurrent state."),
        (index_bytes, f"Beside its KV cache, a token holds {index_bytes:,.0f} bytes of index keys, copied by tp."),
        ("load" not in spec.model_fields_set, "The load is as many requests at once as the GPUs can hold."),
        (not (spec.stack.year and spec.stack.name != "other"), f"The software is {engine} of {job.engine.year}."),
        (searched, f"The search chose {', '.join(searched)}."),
        (spec.gpus is None and not rate, "The GPUs are the fewest that the layout needs."),
        (True, f"The engine uses {MEMORY_SHARE:.0%} of memory, and reads prompts in chunks of {STEP_TOKENS:,} tokens."),
        (rate, "Requests are all of one size, arrive at random, and go to a replica at random."),
        (rate and not spec.slo, f"With no slo, the rate is kept within {UTILIZATION_WITHOUT_SLO:.0%} of capacity."),
        (rate and spec.slo and "percentile" not in spec.slo.model_fields_set, "The slo is for the 95th percentile."),
        (spec.slo and not rate, "The slo is compared with mean latencies. For percentiles, give load.requests_per_s."),
        (choice.units and spec.headroom.bursts, f"Bursts reach {spec.headroom.burst_ratio:g} times the rate."),
        (choice.units and spec.headroom.lost_replica, "One replica is spare. Latencies are with every replica up."),
        (spec.traffic, "The GPUs and latencies are for the first month's busiest part of the day."),
        (spec.prefix_cache_hit_rate, "A cached prefix saves prefill, but each request still has its own KV cache."),
        (choice.separate_pools, "No measurement behind the model covers separate prefill and decode pools."),
    ]
    return job.assumptions(sentences)


def unmeasured(job: ServingJob, choice: Choice) -> tuple[str, ...]:
    chosen = choice.options[:1]
    beyond = {
        "a prefix cache": job.spec.prefix_cache_hit_rate > 0,
        "a pipeline's stalls": chosen.pp[0] > 1,
        "data-parallel attention": chosen.ep[0] > chosen.tp[0],
        "a replica that spans nodes": chosen.unit_gpus[0] > job.fabric.domain_gpus,
        f"software of {job.engine.year}": not OLDEST_YEAR <= job.engine.year <= NEWEST_YEAR,
    }
    return (*job.model.unmeasured, *(what for what, applies in beyond.items() if applies))
