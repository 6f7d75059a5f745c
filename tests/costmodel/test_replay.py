"""A replay's search and its result."""

import re

import numpy as np
import pytest

from costmodel import SpecError
from costmodel.catalog.builtin import builtin_catalog
from costmodel.inference.plan import NO_ROOM_TO_CACHE
from costmodel.kinds import prepare_replay
from planner.presentation.replay import summarise_replay
from tests.costmodel.specs import SIZING, serve
from tests.costmodel.traces import at_random, log_normal, replay, requests

TP4 = {"tp": 4, "pp": 1, "ep": 1}
POOLS = {"layout": TP4, "prefill": {"layout": TP4}}
VARIED = at_random(30, 1000, log_normal(2000, 1000, 1000, 1), log_normal(300, 150, 1000, 2))
TENTH_IS_LONG = requests(np.arange(100) * 10, [1000] * 90 + [9000] * 10, 100)


def split(prefill_gpus, decode_gpus):
    return {"layout": TP4, "gpus": prefill_gpus + decode_gpus, "prefill": {"gpus": prefill_gpus, "layout": TP4}}


def test_a_replay_finds_the_fewest_replicas_that_attain_the_slo():
    trace = at_random(30, 3000)
    result = replay(trace)
    fewer = replay(trace, gpus=result["gpus"] - result["layout"]["tp"], layout=result["layout"])
    assert fewer["slo_attainment"] < 0.95 <= result["slo_attainment"]
    assert (result["meets_target"], fewer["meets_target"]) == (True, False)
    assert fewer["gpus_needed"] == result["gpus_needed"] == result["gpus"]
    assert result["tpot_ms"]["p50"] < result["tpot_ms"]["p95"] <= 50


def test_no_layout_needs_fewer_gpus_than_the_one_chosen():
    assert replay(VARIED)["gpus"] == min(replay(VARIED, layout={"tp": tp, "pp": 1})["gpus"] for tp in (4, 8))


def test_a_replay_says_when_no_number_of_replicas_will_do():
    result = replay(at_random(1, 50), slo={"ttft_ms": 1})
    assert (result["replicas_needed"], result["slo_attainment"]) == (None, 0)
    assert "No number" in result["reason"]


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"slo": None}, "slo"),
        ({"gpus": 2}, "layout"),
        ({"engine": {"max_context": 4096}}, "engine.max_context"),
        ({"gpus": 10, "prefill": {"gpus": 2}}, "prefill.layout"),
        ({"gpus": 5, "prefill": {}}, "gpus"),
    ],
)
def test_a_replay_that_cannot_run_is_refused_before_it_starts(changes, field):
    with pytest.raises(SpecError) as refused:
        prepare_replay(SIZING | changes, requests([0], 120_000), builtin_catalog())
    assert refused.value.errors[0]["field"] == field


@pytest.mark.parametrize("changes", [{"layout": TP4}, POOLS, {"speculative": {"drafter": "eagle"}}])
def test_the_specs_own_lengths_change_nothing(changes):
    lengths = {"input_tokens": 90_000, "output_tokens": 2, "input_tokens_stdev": 50_000, "output_tokens_stdev": 40}
    assert replay(VARIED[:200], **changes, **lengths) == replay(VARIED[:200], **changes)


def test_requests_beyond_the_context_limit_are_counted_and_miss():
    result = replay(TENTH_IS_LONG, layout=TP4, engine={"max_context": 4096})
    assert (result["requests"], result["refused_requests"], result["slo_attainment"]) == (100, 10, 0.9)
    assert result["ttft_ms"]["p99"] == pytest.approx(result["ttft_ms"]["p50"])
    assert "Raise engine.max_context, which refuses 10.0%" in result["reason"]
    assert "refuse 10 of the 100 requests" in result["warnings"][0]
    assert "--max-model-len 4096 " in result["launch_command"]


def test_the_command_accepts_the_longest_request():
    result = replay(TENTH_IS_LONG, layout=TP4)
    assert int(re.search(r"--max-model-len (\d+)", result["launch_command"])[1]) > 9100


def test_no_hits_are_credited_without_room_for_a_cache():
    spec = {"model": "llama-3.1-8b", "input_tokens": 200_000, "gpus": 1, "engine": {"memory_share": 0.6}}
    assert serve(**spec)["max_concurrency"] == 1
    result = replay(requests([0], 200_000), **spec, prefix_cache_hit_rate=0.9)
    assert result["ttft_ms"] == replay(requests([0], 200_000), **spec)["ttft_ms"]
    assert NO_ROOM_TO_CACHE in result["warnings"]


def test_a_prompt_that_is_shorter_than_the_shared_prefix_is_read_whole():
    plain, shared = (replay(TENTH_IS_LONG, layout=TP4, shared_prefix_tokens=tokens) for tokens in (0, 2000))
    assert shared["ttft_ms"]["p50"] == pytest.approx(plain["ttft_ms"]["p50"], rel=0.01)
    assert shared["ttft_ms"]["p99"] < 0.9 * plain["ttft_ms"]["p99"]
    assert "in 90 of the requests" in shared["warnings"][0]


def test_gpus_that_make_no_whole_instance_are_left_idle_and_cost_nothing():
    result = replay(VARIED[:50], layout=TP4, gpus=11, hardware={"accelerator": "h100-sxm", "usd_per_gpu_hour": 2.5})
    assert (result["gpus"], result["replicas"], result["usd_per_month"]) == (8, 2, 8 * 2.5 * 730)
    assert "uses 8 of the 11 GPUs" in result["warnings"][0]
    assert summarise_replay(result).answer.endswith("at $14,600 a month.")


def test_data_parallel_replicas_come_in_whole_instances():
    result = replay(VARIED, model="qwen3-30b-a3b", layout={"tp": 1, "ep": 4})
    assert result["replicas"] == result["gpus"] == 4 * result["launch"]["servers"][0]["count"]


def test_two_pools_are_sized_so_that_neither_can_lose_an_instance():
    result = replay(VARIED, **POOLS)
    prefill, decode = result["prefill"]["gpus"], result["gpus"] - result["prefill"]["gpus"]
    assert (result["meets_target"], result["replicas"]) == (True, decode // 4)
    assert [4 * each["count"] for each in result["launch"]["servers"]] == [prefill, decode]
    assert replay(VARIED, **split(prefill, decode))["ttft_ms"] == result["ttft_ms"]
    assert replay(VARIED, **POOLS, gpus=result["gpus"])["prefill"] == result["prefill"]
    for fewer in (replay(VARIED, **split(prefill - 4, decode)), replay(VARIED, **split(prefill, decode - 4))):
        assert (fewer["meets_target"], fewer["gpus_needed"]) == (False, result["gpus"])
    summary = summarise_replay(result)
    assert f"({prefill} for prefill and {decode} for decode)" in summary.answer
    assert result["launch"]["router"] in summary.command


def test_a_given_prefill_pool_is_kept_and_the_decode_pool_is_sized():
    result = replay(VARIED, layout=TP4, prefill={"gpus": 40, "layout": TP4})
    assert (result["prefill"]["gpus"], result["meets_target"]) == (40, True)
    assert not replay(VARIED, **split(40, result["gpus"] - 44))["meets_target"]


@pytest.mark.parametrize(("pools", "fewest"), [({"layout": TP4}, {"gpus": 4}), (POOLS, split(4, 4))])
def test_pools_are_sized_to_keep_up_even_with_no_target_for_the_first_token(pools, fewest):
    """The trace lasts half a minute, and the fewest GPUs need several for it."""
    sized, behind = (replay(VARIED, **pools | given, slo={"tpot_ms": 1000}) for given in ({}, fewest))
    assert sized["ttft_ms"]["p99"] < 10_000 < behind["ttft_ms"]["p50"]
    assert (sized["warnings"], behind["gpus_needed"]) == ([], sized["gpus"])
    assert "fall behind" in behind["warnings"][0]


def test_a_result_of_an_earlier_release_is_still_summarised():
    newer = ("refused_requests", "prefill", "usd_per_month", "launch", "launch_command")
    summary = summarise_replay({name: value for name, value in replay(VARIED[:20]).items() if name not in newer})
    assert (summary.answer.endswith("within the targets."), summary.command) == (True, None)


def test_a_replay_warns_of_a_quantization_that_is_not_understood():
    config = builtin_catalog().models["llama-3.1-8b"].hf_config | {"quantization_config": {"quant_method": "aqlm"}}
    result = replay(at_random(1, 20), model={"hf_config": config})
    assert any("aqlm" in warning and "priced in bf16" in warning for warning in result["warnings"])
