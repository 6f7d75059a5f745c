import pytest

from tests.support.capacity import POOL, act, booked, column
from tests.support.client import refusal, run_jobs
from tests.support.specs import SERVING, TRAINING

JOB = TRAINING | {"tokens": "300B", "layout": None}


@pytest.fixture
def options(owner):
    def find(query="", spec=JOB):
        return owner.read(f"scenarios/{owner.save('Job', spec, team='pretraining')['id']}/options/{query}")

    return find


def test_an_empty_pool_finishes_soonest_whole_and_costs_least_small(options):
    found = options()
    assert (found["soonest"][0]["gpus"], found["soonest"][0]["start"]) == (64, "2030-01-01T00:00:00Z")
    assert found["cheapest"][0]["gpus"] <= 8
    assert found["cheapest"][0]["cost_usd"] == 2 * found["cheapest"][0]["gpu_hours"] < found["soonest"][0]["cost_usd"]


def test_the_soonest_is_no_later_than_any_size_filed_by_hand(options, admin, owner):
    booked(admin, gpus=48, start="2030-01-01", end="2030-01-04")
    booked(admin, gpus=32, start="2030-01-04", end="2030-01-06")
    best = options()["soonest"][0]
    by_hand = [owner.create("requests/", {"plan": best["request"]["plan"], "gpus": gpus}) for gpus in range(8, 72, 8)]
    assert best["end"] == min(column(by_hand, "end"))


def test_with_the_batch_left_open_all_that_is_free_is_offered(options, admin):
    booked(admin, gpus=8, start="2030-01-01", end="2031-01-01")
    assert options(spec=JOB | {"global_batch": None})["soonest"][0]["gpus"] == 56


def test_every_option_can_be_filed_and_approved_even_on_other_gpus(options, owner, admin):
    admin.create("pools/", POOL | {"slug": "cheap", "accelerator": "a100-sxm-80gb", "usd_per_gpu_hour": 0.1})
    found = options("?runs=2&contingency=0.1")
    assert (found["soonest"][0]["pool"], found["cheapest"][0]["pool"]) == ("atlas", "cheap")
    for option in (found["soonest"][0], *found["cheapest"][:2]):
        made = owner.create("requests/", option["request"] | {"submit": True})
        assert made["verdict"] == "matches"
        act(admin, act(admin, made, "approve"), "cancel")
    run_jobs()
    assert owner.read(f"plans/{made['plan']}/")["result"]["hardware"]["accelerator"] == "a100-sxm-80gb"


def test_an_option_for_the_whole_run_holds_its_spares_and_is_checked_as_it_was_offered(options, owner, admin):
    admin.create("pools/", POOL | {"slug": "cheap", "accelerator": "a100-sxm-80gb", "usd_per_gpu_hour": 0.1})
    found = options("?whole_run=true", JOB | {"global_batch": None, "reliability": {"spare_nodes": 1}})
    assert (found["soonest"][0]["gpus"], found["cheapest"][0]["pool"]) == (64, "cheap")
    for option in (found["soonest"][0], found["cheapest"][0]):
        made = owner.create("requests/", option["request"])
        checked = owner.read(f"requests/{made['id']}/check/")
        assert (checked["verdict"], checked["spare_gpus"], option["spare_gpus"]) == ("matches", 8, 8)
        assert 0 <= option["gpu_hours"] / option["gpus"] - 24 * checked["whole_run_days"] < 1
    assert owner.read(f"plans/{made['plan']}/")["spec"]["gpus"] == option["gpus"] - 8


def test_a_window_bounds_the_options(options):
    found = options("?start=2030-02-01&end=2030-02-06")
    listed = found["soonest"] + found["cheapest"]
    assert min(column(listed, "start")) == "2030-02-01T00:00:00Z"
    assert max(column(listed, "end")) <= "2030-02-06T00:00:00Z"
    assert "in time" in options("?end=2030-01-01T01:00")["unavailable"]["atlas"]


def test_a_pool_that_cannot_hold_the_model_says_so(options, admin):
    admin.create("pools/", POOL | {"slug": "small", "gpus": 8})
    found = options(spec=JOB | {"model": "llama-3.1-70b", "tokens": "10B", "gpus": 64})
    assert set(column(found["soonest"], "pool")) == {"atlas"}
    assert "to fit in memory" in found["unavailable"]["small"]


def test_a_service_or_an_unknown_parameter_is_refused(owner, scenario):
    assert "training" in refusal(owner.get(f"scenarios/{owner.save('x', SERVING)['id']}/options/"))[""]
    assert "runs" in refusal(owner.get(f"scenarios/{scenario['id']}/options/?run=2"))["run"]
