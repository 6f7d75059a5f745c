import itertools

import pytest

from tests.costmodel.specs import serve, size

BARE = {"bursts": False, "lost_replica": False}


def test_a_sizing_meets_the_slo_with_the_fewest_replicas():
    result = size(headroom=BARE)
    replica = result["layout"]["tp"]
    assert result["meets_target"]
    assert result["ttft_percentile_ms"] <= 1000
    assert result["tpot_percentile_ms"] <= 50
    assert [size(gpus=result["gpus"] - fewer)["meets_target"] for fewer in (0, replica)] == [True, False]


def test_no_other_layout_needs_fewer_gpus():
    assert size()["gpus"] == min(size(layout={"tp": tp})["gpus"] for tp in (2, 4, 8, 16))


def test_headroom_is_shown_apart_and_can_be_switched_off():
    layout = {"tp": 4}
    whole, bare = size(layout=layout), size(layout=layout, headroom=BARE)
    burst = size(layout=layout, headroom=BARE, load={"requests_per_s": 250})
    assert whole["gpus_breakdown"] == {"load": bare["gpus"], "bursts": burst["gpus"] - bare["gpus"], "lost_replica": 4}
    assert whole["gpus"] == burst["gpus"] + 4


@pytest.mark.parametrize("stricter", [{"tpot_ms": 30}, {"ttft_ms": 400}, {"percentile": 99.9}])
def test_a_stricter_target_needs_more_gpus(stricter):
    assert size(slo={"ttft_ms": 1000, "tpot_ms": 50} | stricter)["gpus"] > size()["gpus"]


def test_an_impossible_target_says_what_is_achievable():
    result = size(slo={"tpot_ms": 1})
    assert (result["meets_target"], result["fits"]) == (False, True)
    best_ms = float(result["reason"].split("TPOT of ")[1].split()[0])
    assert [size(slo={"tpot_ms": share * best_ms})["meets_target"] for share in (0.95, 1.05)] == [False, True]


def test_the_best_achievable_latency_is_no_worse_than_the_plans_own():
    """Very short requests, whose batch fills at a far lower rate than the engine's most."""
    result = size(model="mistral-7b-v0.1", input_tokens=1, output_tokens=2, layout={"tp": 2}, slo={"tpot_ms": 1})
    best_ms = float(result["reason"].split("TPOT of ")[1].split()[0])
    assert best_ms - 0.05 <= result["tpot_percentile_ms"] <= 1.5 * (best_ms + 0.05)


def test_too_few_gpus_say_how_much_they_can_serve():
    result = size(gpus=8)
    assert result["meets_target"] is False
    assert result["requests_per_s"] == pytest.approx(serve(gpus=8, layout=result["layout"])["requests_per_s"])
    assert "at most" in result["reason"]


def test_without_an_slo_the_rate_stays_within_85_percent_of_capacity():
    assert 0.8 < size(slo=None, headroom=BARE)["utilization"] <= 0.85


def test_along_the_frontier_paying_more_buys_speed():
    points = [(p["usd_per_hour"], p["ttft_percentile_ms"] + 299 * p["tpot_percentile_ms"]) for p in size()["frontier"]]
    assert len(points) > 3
    assert all(a[0] < b[0] and a[1] > b[1] for a, b in itertools.pairwise(points))


def test_separate_pools_meet_the_slo_and_pay_for_moving_the_cache():
    pools = size(layout={"tp": 4})["separate_pools"]
    assert pools["gpus"] == pools["prefill"]["gpus"] + pools["decode"]["gpus"]
    assert pools["ttft_percentile_ms"] <= 1000
    assert pools["tpot_percentile_ms"] <= 50
    assert 1 < pools["kv_transfer_ms"] / (1000 * 2000 * 327_680 / 4 / 50e9) < 1.5


def test_a_forecast_sizes_each_part_of_the_day_in_each_month():
    hardware, layout = {"accelerator": "h100-sxm", "usd_per_gpu_hour": 2}, {"tp": 4}
    traffic = {"daily_profile": [1, 3], "monthly_growth": 1, "months": 2}
    result = size(hardware=hardware, layout=layout, traffic=traffic)
    alone = [size(layout=layout, load={"requests_per_s": rate})["gpus"] for rate in (100, 300, 200, 600)]
    first, second = result["forecast"]
    assert first["gpus_by_period"] + second["gpus_by_period"] == alone
    assert result["gpus"] == first["gpus"] == alone[1]
    assert (first["cost_usd"], first["autoscaled_cost_usd"]) == (alone[1] * 2 * 730, (alone[0] + alone[1]) * 730)
    assert first["utilization"] == pytest.approx(result["utilization"] * 200 / 300, rel=0.02)


def test_hardware_that_misses_the_target_ranks_last_however_cheap():
    free = {"accelerator": "l4", "usd_per_gpu_hour": 0}
    ranking = size(compare_hardware=[free, "b200"])["hardware_ranking"]
    assert [row["feasible"] for row in ranking] == [True, True, False]
    assert ranking[0]["cost_usd"] < ranking[1]["cost_usd"]


def test_a_sizing_gives_a_month_of_730_hours_with_its_range():
    result = size(hardware={"accelerator": "h100-sxm", "usd_per_gpu_hour": 2})
    assert result["usd_per_month"] == result["gpus"] * 2 * 730
    assert (
        result["ranges"]["usd_per_month"]["low"] < result["usd_per_month"] < result["ranges"]["usd_per_month"]["high"]
    )


def test_even_arrivals_need_fewer_gpus_and_a_spread_more():
    even, varied = {"load": {"requests_per_s": 200, "arrivals": "even"}}, {"input_tokens_stdev": 2000}
    assert size(**even)["gpus"] < size()["gpus"] < size(**varied)["gpus"]


def test_a_target_that_one_prompt_nearly_takes_leads_with_what_a_looser_one_needs():
    spec = {"precision": "fp8", "input_tokens": 100_000, "load": {"requests_per_s": 10}, "layout": {"tp": 8}}
    alone_ms = serve(**spec | {"load": {"batch": 1}})["prefill_ms"]
    result = size(**spec, slo={"ttft_ms": 1.05 * alone_ms})
    looser = result["looser_target"]
    assert result["ttft_percentile_ms"] >= alone_ms
    assert result["warnings"][0].startswith("One prompt alone takes")
    assert size(**spec, slo={"ttft_ms": looser["ttft_ms"]})["gpus"] == looser["gpus"] < result["gpus"] / 3
    assert size()["looser_target"] is None


def test_the_engine_barely_changes_the_first_token_of_64_users():
    vllm, sglang = (
        serve(gpus=8, layout={"tp": 8}, load={"concurrency": 64}, stack=s)["ttft_ms"] for s in ("vllm", "sglang")
    )
    assert sglang == pytest.approx(vllm, rel=0.1)


def test_serving_is_another_name_for_inference():
    assert serve(kind="Serving") == serve()
