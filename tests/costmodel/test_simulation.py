"""The event simulation against hand-worked cases, and the queueing model against the simulation."""

import numpy as np
import pytest

from costmodel import SpecError
from costmodel.catalog.builtin import builtin_catalog
from costmodel.inference.layouts import candidates
from costmodel.inference.simulation import Requests, Simulator
from costmodel.kinds import prepare_replay
from tests.costmodel.specs import SERVING, SIZING, job_of, serve


def requests(arrival_s, input_tokens=2000, output_tokens=300):
    lengths = (np.full(len(arrival_s), float(tokens)) for tokens in (input_tokens, output_tokens))
    return Requests(np.asarray(arrival_s, dtype=float), *lengths)


def at_random(rate, count, *lengths):
    return requests(np.cumsum(np.random.default_rng(7).exponential(1 / rate, count)), *lengths)


def simulated_ms(spec, trace):
    job = job_of(SERVING | spec)
    ttft_s, tpot_s = (
        Simulator(job.workload, candidates(job.workload, job.spec.layout, spec["gpus"]), trace)
        .run(1)
        .latencies_s(trace)
    )
    return 1000 * ttft_s, 1000 * tpot_s


def one_replica(model, tp, input_tokens, output_tokens, **more):
    lengths = {"input_tokens": input_tokens, "output_tokens": output_tokens}
    return {"model": model, "gpus": tp, "layout": {"tp": tp, "pp": 1, "ep": 1}} | lengths | more


def replay(trace, **changes):
    return prepare_replay(SIZING | changes, trace, builtin_catalog())()


@pytest.mark.parametrize("input_tokens", [100, 2000, 30_000])
def test_a_request_alone_takes_what_the_estimate_says(input_tokens):
    spec = one_replica("llama-3.1-70b", 4, input_tokens, 300)
    (ttft_ms,), (tpot_ms,) = simulated_ms(spec, requests([5], input_tokens))
    alone = serve(**spec, load={"concurrency": 1})
    assert (ttft_ms, tpot_ms) == pytest.approx((alone["ttft_ms"], alone["tpot_ms"]), rel=0.05)


def test_a_request_waits_for_room_in_the_kv_pool():
    spec = one_replica("llama-3.1-70b", 2, 20_000, 100)
    assert serve(**spec)["max_concurrency"] == 1
    ttft_ms, tpot_ms = simulated_ms(spec, requests([0, 0], 20_000, 100))
    assert ttft_ms[1] == pytest.approx(2 * ttft_ms[0] + 99 * tpot_ms[0], rel=0.01)


@pytest.mark.parametrize("load", [0.3, 0.6, 0.85])
@pytest.mark.parametrize(
    "spec",
    [
        one_replica("llama-3.1-70b", 4, 2000, 300),
        one_replica("llama-3.1-70b", 2, 1000, 1000, precision="fp8"),
        one_replica("llama-3.1-8b", 1, 200, 50, hardware="l40s"),
        one_replica("llama-3.1-8b", 1, 6000, 400),
        one_replica("qwen3-30b-a3b", 1, 4000, 600, hardware="h200-sxm", prefix_cache_hit_rate=0.5),
    ],
    ids=["chat", "long answers", "short", "long prompts", "experts"],
)
def test_the_queueing_model_is_within_15_percent_of_the_simulation_at_p95(spec, load):
    rate = load * serve(**spec)["requests_per_s"]
    trace = at_random(rate, 40_000, spec["input_tokens"], spec["output_tokens"])
    result = serve(**spec, load={"requests_per_s": rate})
    simulated = [np.percentile(times_ms, 95) for times_ms in simulated_ms(spec, trace)]
    assert [result["ttft_percentile_ms"], result["tpot_percentile_ms"]] == pytest.approx(simulated, rel=0.15)


def test_a_replay_finds_the_fewest_replicas_that_attain_the_slo():
    trace = at_random(30, 3000)
    result = replay(trace)
    fewer = replay(trace, gpus=result["gpus"] - result["layout"]["tp"], layout=result["layout"])
    assert fewer["slo_attainment"] < 0.95 <= result["slo_attainment"]
    assert (result["meets_target"], fewer["meets_target"]) == (True, False)
    assert fewer["gpus_needed"] == result["gpus_needed"] == result["gpus"]
    assert result["tpot_ms"]["p50"] < result["tpot_ms"]["p95"] <= 50


def test_a_replay_says_when_no_number_of_replicas_will_do():
    result = replay(at_random(1, 50), slo={"ttft_ms": 1})
    assert (result["replicas_needed"], result["slo_attainment"]) == (None, 0)
    assert "No number" in result["reason"]


@pytest.mark.parametrize(("changes", "field"), [({"slo": None}, "slo"), ({"gpus": 2}, "layout")])
def test_a_replay_that_cannot_run_is_refused_before_it_starts(changes, field):
    with pytest.raises(SpecError) as refused:
        prepare_replay(SIZING | changes, requests([0], 120_000), builtin_catalog())
    assert refused.value.errors[0]["field"] == field
