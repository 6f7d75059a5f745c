import pytest

from tests.costmodel.specs import SERVING, refusal, serve, size

TP_4 = {"tp": 4, "pp": 1}
BARE = {"bursts": False, "lost_replica": False}


def pools(prefill_gpus=None):
    return {"layout": TP_4, "prefill": {"gpus": prefill_gpus, "layout": TP_4}}


def test_a_sizing_of_both_pools_meets_the_slo_and_needs_every_instance():
    result = size(**pools(), headroom=BARE)
    total, prefill = result["gpus"], result["prefill"]["gpus"]
    assert (result["ttft_percentile_ms"] <= 1000, result["tpot_percentile_ms"] <= 50) == (True, True)
    assert total == prefill + 4 * result["replicas"]
    splits = ((total, prefill), (total - 8, prefill - 8), (total - 8, prefill))
    assert [size(gpus=gpus, **pools(part))["meets_target"] for gpus, part in splits] == [True, False, False]


def test_each_way_names_the_other():
    one, two = size(), size(prefill={})
    assert (one["separate_pools"]["gpus"], two["one_pool"]["gpus"]) == (two["gpus"], one["gpus"])
    assert sum(two["gpus_breakdown"].values()) == two["gpus"]


def test_given_gpus_are_split_so_that_the_target_is_met():
    needed = size(**pools(), headroom=BARE)["gpus"]
    result = size(**pools(), gpus=needed + 10)
    assert (result["meets_target"], result["gpus"], result["idle_gpus"]) == (True, needed + 8, 2)
    assert "at most" in size(**pools(), gpus=16)["reason"]


def test_a_prefill_pool_that_is_given_keeps_its_size_while_the_other_is_found():
    result = size(**pools(400), traffic={"daily_profile": [1, 3], "months": 1})
    assert (result["prefill"]["gpus"], result["meets_target"]) == (400, True)
    assert 400 < min(result["forecast"][0]["gpus_by_period"]) < result["gpus"]


def test_prompts_never_hold_up_answers():
    result = serve(**pools(4), gpus=8, load={"concurrency": 32})
    assert result["tpot_ms"] == pytest.approx(sum(result["decode_step_breakdown_ms"].values()))


@pytest.mark.parametrize("users", [1, 64, 5000])
def test_closed_loop_users_keep_littles_law(users):
    result = serve(**pools(4), gpus=12, load={"concurrency": users})
    assert result["requests_per_s"] * (result["ttft_ms"] + 299 * result["tpot_ms"]) / 1000 == pytest.approx(users)


def test_the_slower_pool_sets_the_rate():
    reads_per_s = serve(gpus=4, layout=TP_4, output_tokens=1)["requests_per_s"]
    for load in ({"saturated": True}, {"concurrency": 5000}):
        result = serve(**pools(4), gpus=40, load=load)
        assert result["requests_per_s"] == pytest.approx(reads_per_s, rel=0.02)
        assert result["bottleneck"] == "prefill"


def test_the_searched_split_beats_its_neighbours():
    best = serve(**pools(), gpus=64)
    others = [serve(**pools(best["prefill"]["gpus"] + more), gpus=64) for more in (-8, 8)]
    assert best["requests_per_s"] > max(other["requests_per_s"] for other in others)


def test_a_pool_that_does_not_start_is_named():
    result = serve(gpus=5, layout=TP_4, prefill={"gpus": 1})
    assert (result["fits"], result["reason"].startswith("The prefill pool does not start")) == (False, True)


def test_each_pool_has_its_own_servers():
    result = size(**pools(), stack="sglang")
    counts = {servers["pool"]: servers["count"] for servers in result["launch"]["servers"]}
    assert counts == {"prefill": result["prefill"]["gpus"] / 4, "decode": result["replicas"]}


@pytest.mark.parametrize(
    ("changes", "field", "advice"),
    [
        ({"gpus": 8, "prefill": {"gpus": 8}}, "prefill.gpus", "total of both"),
        ({"gpus": 6, **pools()}, "gpus", "at least 8"),
        ({"prefill": {"layout": {"tp": 3}}}, "prefill.layout.tp", "divides"),
        ({"prefill": {}, "output_tokens": 1}, "prefill", "Remove"),
        ({"prefill": {"gpus": 4}, "deadline_days": 1, "load": {"requests": 9}}, "prefill.gpus", "sizes both"),
    ],
)
def test_impossible_pools_name_the_field_and_the_fix(changes, field, advice):
    error = refusal(SERVING | changes)
    assert (error["field"], advice in error["message"]) == (field, True)
