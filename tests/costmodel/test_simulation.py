"""The event simulation against hand-worked cases, and the queueing model against the simulation."""

import numpy as np
import pytest

from costmodel.core.units import scalar
from costmodel.inference.layouts import Layouts
from costmodel.inference.loads import outside_s
from costmodel.inference.step import instance_step
from tests.costmodel.specs import SERVING, job_of, serve
from tests.costmodel.traces import at_random, in_two_pools, log_normal, one_instance, requests, simulated_ms

CHAT = one_instance("llama-3.1-70b", 4, 2000, 300)
LONG_ANSWERS = one_instance("llama-3.1-70b", 2, 1000, 1000, precision="fp8")
LONG_PROMPTS = one_instance("llama-3.1-8b", 1, 6000, 400)
SHORT = one_instance("llama-3.1-8b", 1, 200, 50, hardware="l40s")
DATA_PARALLEL = one_instance("qwen3-30b-a3b", 1, 2000, 300, ep=4)
WIDE = one_instance("deepseek-v3", 1, 2000, 500, ep=32, precision="fp8")
EAGLE = {"speculative": {"drafter": "eagle", "draft_tokens": 3, "accepted_per_step": 2.3}}
EVEN = {"load": {"arrivals": "even"}}


def spread(spec, cv):
    return spec | {f"{name}_stdev": cv * spec[name] for name in ("input_tokens", "output_tokens")}


def step_ms(spec, **work):
    return 1000 * scalar(instance_step(job_of(SERVING | spec).workload, Layouts.of(spec["layout"]), **work).time_s)


@pytest.mark.parametrize(
    "spec",
    [
        *(CHAT | {"input_tokens": tokens} for tokens in (100, 2000, 30_000)),
        CHAT | {"engine": {"max_batch_tokens": 256}},
        CHAT | {"shared_prefix_tokens": 1500},
        CHAT | EAGLE,
        in_two_pools(CHAT),
        WIDE,
    ],
)
def test_a_request_alone_takes_what_the_estimate_says(spec):
    (ttft_ms,), (tpot_ms,) = simulated_ms(spec, requests([5], spec["input_tokens"], spec["output_tokens"]))
    alone = serve(**spec, load={"concurrency": 1})
    workload = job_of(SERVING | spec).workload.in_pool("prefill" if "prefill" in spec else "both")
    first_ms = alone["prefill_ms"] + 1000 * scalar(outside_s(workload, Layouts.of(spec["layout"])))
    assert (ttft_ms, tpot_ms) == pytest.approx((first_ms, alone["tpot_ms"]), rel=0.05)


@pytest.mark.parametrize("limit", [{"memory_share": 0.6, "max_context": 200_100}, {"max_requests": 1}])
def test_a_request_waits_for_room_in_the_engine(limit):
    spec = one_instance("llama-3.1-8b", 1, 200_000, 100, engine=limit)
    assert serve(**spec)["max_concurrency"] == 1
    ttft_ms, tpot_ms = simulated_ms(spec, requests([0, 0], 200_000, 100))
    assert ttft_ms[1] == pytest.approx(2 * ttft_ms[0] + 99 * tpot_ms[0], rel=0.01)


def test_a_shared_prefix_is_held_once():
    """Ten such requests need 122 GiB of cache apart, and 12.5 with the prefix held once."""
    spec, trace = one_instance("llama-3.1-8b", 1, 100_000, 100), requests([0] * 10, 100_000, 100)
    shared_ms, _ = simulated_ms(spec | {"shared_prefix_tokens": 99_900}, trace)
    cached_ms, tpot_ms = simulated_ms(spec | {"prefix_cache_hit_rate": 0.999}, trace)
    assert shared_ms.max() == shared_ms.min()
    assert cached_ms[-1] > 99 * tpot_ms[0]


def test_a_speculative_step_gives_the_accepted_tokens_on_average():
    """Each answer's 8 further tokens take 3 steps or 4."""
    spec = CHAT | EAGLE | {"output_tokens": 9}
    _, tpot_ms = simulated_ms(spec, requests(np.arange(1000) * 10, 2000, 9))
    assert tpot_ms.mean() == pytest.approx(step_ms(spec, decodes=1.0) / 2.3, rel=0.01)


def test_a_busy_engine_runs_the_steps_that_it_has_scheduled_before_a_new_prompt():
    """The second request waits for some of a running step, for those scheduled ahead, and for its own."""
    workload = job_of(SERVING | CHAT).workload
    ttft_ms, _ = simulated_ms(CHAT, requests([0, 2]))
    decode_ms, own_ms = step_ms(CHAT, decodes=1.0), step_ms(CHAT, decodes=1.0, prompts=2000.0)
    waited_steps = (ttft_ms[1] - own_ms - 1000 * workload.engine.frontend_s) / decode_ms
    assert -0.1 < waited_steps - workload.engine.steps_ahead < 1.1


def test_data_parallel_replicas_read_their_prompts_in_one_step():
    ttft_ms, tpot_ms = simulated_ms(DATA_PARALLEL, requests([0] * 4))
    frontend_ms = 1000 * job_of(SERVING | DATA_PARALLEL).workload.engine.frontend_s
    assert ttft_ms == pytest.approx(step_ms(DATA_PARALLEL, prompts=8000.0) + frontend_ms, rel=0.02)
    assert tpot_ms == pytest.approx(step_ms(DATA_PARALLEL, decodes=4.0), rel=0.02)


def test_a_prompt_holds_up_every_data_parallel_replica_and_no_decode_pool():
    def first_answer_ms(spec, arrival_s):
        return 299 * simulated_ms(spec, requests(arrival_s, 2000, [300, 1]))[1][0]

    def held_up_ms(spec):
        return first_answer_ms(spec, [0, 0.5]) - first_answer_ms(spec, [0, 1000])

    added_ms = step_ms(DATA_PARALLEL, decodes=1.0, prompts=2000.0) - step_ms(DATA_PARALLEL, decodes=1.0)
    assert held_up_ms(DATA_PARALLEL) == pytest.approx(added_ms, rel=0.05)
    assert held_up_ms(in_two_pools(DATA_PARALLEL)) == 0


def test_each_cache_takes_its_own_time_to_reach_the_decode_pool():
    """On a slow network the transfer is most of the difference. Llama 8B keeps 128 KiB a token."""
    slow = {"hardware": {"accelerator": "h100-sxm", "node_network_gbit_per_gpu": 1}}
    spec, trace = LONG_PROMPTS | slow, requests([0, 100], [1000, 9000])
    added_ms = simulated_ms(in_two_pools(spec), trace)[0] - simulated_ms(spec, trace)[0]
    bytes_per_s = 1e9 / 8 * job_of(SERVING | spec).workload.constants["network_efficiency"]
    assert added_ms[1] - added_ms[0] == pytest.approx(1000 * 8000 * 2**17 / bytes_per_s, rel=0.01)


# Each with the highest of the loads at which the two are held together.
QUEUES = {
    "chat": (CHAT, 0.85),
    "long answers": (LONG_ANSWERS, 0.85),
    "short": (SHORT, 0.85),
    "long prompts": (LONG_PROMPTS, 0.85),
    "experts": (one_instance("qwen3-30b-a3b", 1, 4000, 600, hardware="h200-sxm", prefix_cache_hit_rate=0.5), 0.85),
    "eagle": (CHAT | EAGLE, 0.85),
    "draft model": (CHAT | {"output_tokens": 1000, "speculative": {"drafter": "llama-3.1-8b"}}, 0.85),
    "even": (CHAT | EVEN, 0.85),
    "even long prompts": (LONG_PROMPTS | EVEN, 0.85),
    "even cv 0.5": (spread(CHAT, 0.5) | EVEN, 0.85),
    "even cv 1": (spread(LONG_ANSWERS, 1) | EVEN, 0.85),
    "cv 0.5": (spread(LONG_PROMPTS, 0.5), 0.85),
    "cv 0.5 chat": (spread(CHAT, 0.5), 0.85),
    "cv 1 long answers": (spread(LONG_ANSWERS, 1), 0.6),
    "cv 1 short": (spread(SHORT, 1), 0.3),
    "cv 1 chat": (spread(CHAT, 1), 0.3),
    "cv 1 long prompts": (spread(LONG_PROMPTS, 1), 0.3),
    "few requests": (CHAT | {"engine": {"max_requests": 32}}, 0.6),
    "small steps": (CHAT | {"engine": {"max_batch_tokens": 512}}, 0.85),
    "little memory": (CHAT | {"engine": {"memory_share": 0.6}}, 0.6),
    "shared prefix": (LONG_PROMPTS | {"shared_prefix_tokens": 5000}, 0.85),
    "data parallel": (DATA_PARALLEL, 0.85),
    "wide experts": (WIDE, 0.6),
    "two pools": (in_two_pools(CHAT), 0.85),
    "two pools long answers": (in_two_pools(LONG_ANSWERS), 0.85),
    "two pools cv 0.5": (in_two_pools(spread(CHAT, 0.5)), 0.85),
    "two wide pools": (in_two_pools(WIDE), 0.3),
}
QUICK = ("chat", "eagle", "even", "cv 0.5", "data parallel", "two pools")


@pytest.mark.parametrize(
    ("name", "load"),
    [
        pytest.param(name, load, marks=() if name in QUICK and load == 0.6 else pytest.mark.long)
        for name, (_, highest) in QUEUES.items()
        for load in (0.3, 0.6, 0.85)
        if load <= highest
    ],
)
def test_the_queueing_model_is_within_15_percent_of_the_simulation_at_p95(name, load):
    spec, count = QUEUES[name][0], 40_000
    rate = load * serve(**spec | {"load": None})["requests_per_s"]
    lengths = [
        log_normal(spec[name], spec.get(f"{name}_stdev", 0), count, seed)
        for seed, name in enumerate(("input_tokens", "output_tokens"))
    ]
    trace = requests(np.arange(count) / rate, *lengths) if "load" in spec else at_random(rate, count, *lengths)
    spec = spec | {"load": spec.get("load", {}) | {"requests_per_s": rate}}
    result, simulated = serve(**spec), np.percentile(simulated_ms(spec, trace), 95, axis=1)
    assert [result["ttft_percentile_ms"], result["tpot_percentile_ms"]] == pytest.approx(simulated, rel=0.15)
