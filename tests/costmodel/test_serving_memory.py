"""A plan fits where its engine starts, and holds what its KV pool has room for."""

import pytest

from tests.costmodel.specs import GIB, SERVING, refusal, serve, size

ONE_NODE = {"gpus": 8, "layout": {"tp": 8, "pp": 1}}
LONG_PROMPTS = {"precision": "fp8", "input_tokens": 100_000, "output_tokens": 500, "gpus": 4, "layout": {"tp": 4}}


def pool_bytes(result):
    return result["memory_breakdown_gib"]["kv_cache"] * GIB


def test_the_kv_pool_is_what_the_weights_and_the_runtime_leave_of_the_share():
    result = serve(**ONE_NODE, engine={"memory_share": 0.8})
    assert result["memory_gib"] == pytest.approx(0.8 * 81559 / 1024)
    assert result["memory_breakdown_gib"]["weights"] == pytest.approx(2 * 70.554e9 / 8 / GIB, rel=0.001)
    assert result["max_concurrency"] == pool_bytes(result) // (2300 * 40_960)


@pytest.mark.parametrize(("tp", "logged_gib"), [(1, 58.53), (2, 63.84), (4, 67.34)])
def test_the_pool_is_as_vllm_logged_it_for_qwen_7b(tp, logged_gib):
    result = serve(model="qwen2-7b", gpus=tp, layout={"tp": tp}, engine={"memory_share": 0.95})
    assert pool_bytes(result) / GIB == pytest.approx(logged_gib, abs=0.25)


def test_a_request_that_fits_the_gpu_but_not_the_share_does_not_start():
    """49,000 tokens take 5.98 GiB, and the weights 14.96 of the 22.07 that are allowed."""
    spec = {"model": "llama-3.1-8b", "hardware": "rtx-4090", "gpus": 1, "input_tokens": 48_000, "output_tokens": 1000}
    result = serve(**spec)
    assert (result["fits"], result["would_fit"]["gpus"]) == (False, 2)
    assert "needs 5.98" in result["reason"]
    assert serve(**spec, engine={"memory_share": 1})["fits"]


def test_a_small_gpu_keeps_room_for_a_smaller_batch_of_logits():
    """Gemma 2 9B's weights leave 4.9 GiB of an RTX 4090's share, and logits for 1,024 requests would take 3.7."""
    result = serve(model="gemma-2-9b", hardware="rtx-4090", gpus=1, input_tokens=7000)
    assert (result["fits"], result["engine"]["max_requests"] <= 256) == (True, True)


def test_the_runtime_of_two_gpus_leaves_qwen_72b_no_room_for_8k_tokens():
    result = serve(model="qwen2.5-72b", gpus=2, layout={"tp": 2, "pp": 1}, input_tokens=8000, output_tokens=192)
    assert not result["fits"]
    assert float(result["reason"].split("That leaves ")[1].split()[0]) == pytest.approx(0.66, abs=0.15)


def test_a_share_that_leaves_no_room_for_cuda_graphs_is_warned_of():
    warned = [any("CUDA graphs" in w for w in serve(engine={"memory_share": s})["warnings"]) for s in (0.95, 0.99)]
    assert warned == [False, True]


def test_the_engine_needs_room_for_its_context_limit_whatever_the_requests():
    two = {"gpus": 2, "layout": {"tp": 2, "pp": 1}}
    assert [serve(**two, engine={"max_context": tokens})["fits"] for tokens in (4096, 131_072)] == [True, False]


def test_the_context_limit_is_the_models_own_or_what_the_pool_holds():
    tight = serve(gpus=2, layout={"tp": 2, "pp": 1})
    assert serve(**ONE_NODE)["engine"]["max_context"] == 131_072
    assert 2300 < tight["engine"]["max_context"] < pool_bytes(tight) / 163_840
    assert f"--max-model-len {tight['engine']['max_context']} " in tight["launch_command"]


def test_a_spread_needs_room_for_its_longest_request_and_holds_long_answers_longer():
    """With cv 1 the log's variance is ln 2, so the 99.9th percentile is exp(3.09 √ln 2 - ln 2 / 2) = 9.26 means."""
    spec = {"gpus": 2, "layout": {"tp": 2, "pp": 1}, "input_tokens": 9700}
    result = serve(**spec, input_tokens_stdev=10_000)
    assert (serve(**spec)["fits"], result["fits"]) == (True, False)
    assert "one request of 92,6" in result["reason"]
    varied = serve(**ONE_NODE, output_tokens_stdev=300)
    assert varied["max_concurrency"] == pool_bytes(varied) // ((2000 + 2 * 300) * 40_960)


def test_the_engines_limits_cap_the_batch_and_the_chunk():
    limited = serve(**ONE_NODE, engine={"max_requests": 16}, load={"concurrency": 64})
    assert (limited["decode_batch"], limited["max_concurrency"], limited["bottleneck"]) == (16, 16, "max_requests")
    small, large = (serve(**ONE_NODE, engine={"max_batch_tokens": tokens})["prefill_ms"] for tokens in (64, 8192))
    assert small > 2 * large


def test_a_shared_prefix_is_held_once_and_read_once():
    result = serve(**LONG_PROMPTS, shared_prefix_tokens=98_000)
    assert result["max_concurrency"] == (pool_bytes(result) - 98_000 * 81_920) // (2500 * 81_920)
    assert result["prefill_ms"] == serve(**LONG_PROMPTS, prefix_cache_hit_rate=0.98)["prefill_ms"]
    assert not any("prefix" in warning for warning in result["warnings"])


def test_other_hits_need_room_beside_the_running_requests():
    result = serve(**LONG_PROMPTS, prefix_cache_hit_rate=0.98)
    assert result["max_concurrency"] == (pool_bytes(result) - 98_000 * 81_920) // (100_500 * 81_920)
    assert "shared_prefix_tokens" in result["warnings"][0]


def test_a_replica_with_no_room_for_a_cache_is_credited_with_no_hits():
    spec = {"gpus": 2, "layout": {"tp": 2, "pp": 1}, "input_tokens": 15_000}
    cold, warm = serve(**spec), serve(**spec, prefix_cache_hit_rate=0.9)
    assert warm["prefill_ms"] == cold["prefill_ms"]
    assert "no cache hits are credited" in warm["warnings"][0]
    assert size(input_tokens=15_000, prefix_cache_hit_rate=0.9, slo=None)["layout"]["tp"] > 2


@pytest.mark.parametrize(("given", "used"), [(40, 32), (56, 48)])
def test_spare_gpus_are_left_idle(given, used):
    result = serve(model="deepseek-v3", gpus=given, hardware={"accelerator": "h100-sxm", "usd_per_gpu_hour": 2})
    assert (result["fits"], result["gpus"], result["idle_gpus"]) == (True, used, given - used)
    assert (result["usd_per_hour"], result["usd_per_month"]) == (2 * used, 2 * used * 730)
    assert f"uses {used} of the {given} GPUs" in result["warnings"][0]


@pytest.mark.parametrize(
    ("changes", "field", "advice"),
    [
        ({"engine": {"max_context": 2048}}, "engine.max_context", "at least 2,300"),
        ({"shared_prefix_tokens": 2001}, "shared_prefix_tokens", "at most input_tokens"),
        ({"load": {"concurrency": 4, "arrivals": "even"}}, "load.arrivals", "requests_per_s"),
        ({"output_tokens_stdev": 1e5}, "output_tokens_stdev", "at most 6,000"),
        ({"deadline_days": 2}, "deadline_days", "load.requests"),
        ({"load": {"requests": 1000}}, "gpus", "deadline_days"),
    ],
)
def test_an_impossible_combination_names_the_field_and_the_fix(changes, field, advice):
    error = refusal(SERVING | changes)
    assert (error["field"], advice in error["message"]) == (field, True)
