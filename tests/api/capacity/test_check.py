from datetime import datetime, timedelta

import pytest

from tests.support.capacity import POOL, act, booked, column, day, submitted, upload
from tests.support.client import refusal, run_jobs
from tests.support.specs import CHAIN, SERVING, TRAINING

START = datetime.fromisoformat(day(1))
WITH_A_SPARE = TRAINING | {"gpus": 16, "global_batch": 384, "reliability": {"spare_nodes": 1}}
SERVICE = SERVING | {"model": "llama-3.1-8b", "gpus": None, "load": {"requests_per_s": 200}, "slo": {"ttft_ms": 500}}


@pytest.fixture
def plan(plan_for):
    return plan_for(TRAINING)


def check(api, plan, days=None, **terms):
    end = days and (START + timedelta(days=days)).isoformat()
    return api.read(f"requests/{submitted(api, plan=plan['id'], end=end, **terms)['id']}/check/")


def days_of(request):
    return (datetime.fromisoformat(request["end"]) - datetime.fromisoformat(request["start"])) / timedelta(days=1)


def test_a_plan_alone_files_a_request_that_matches_it(owner, plan):
    made = owner.create("requests/", {"plan": plan["id"], "submit": True})
    assert (made["team"], made["pool"], made["gpus"], made["status"]) == ("pretraining", "atlas", 8, "submitted")
    assert made["start"] == "2030-01-01T00:00:00Z"
    assert 0 <= days_of(made) - plan["result"]["days"] < 1 / 24
    assert made["verdict"] == "matches"


def test_a_plan_that_no_worker_has_reached_files_the_same(owner, scenario):
    early = owner.create("requests/", {"plan": scenario["plan"]["id"]})
    run_jobs()
    late = owner.create("requests/", {"plan": scenario["plan"]["id"]})
    assert (early["end"], early["summary"]) == (late["end"], late["summary"])


def test_runs_and_contingency_lengthen_it_and_it_starts_when_there_is_room(owner, admin, plan):
    booked(admin, gpus=64, start="2030-01-20", end="2030-02-01T05:30")
    made = owner.create("requests/", {"plan": plan["id"], "runs": 3, "contingency": 0.2})
    assert made["start"] == "2030-02-01T06:00:00Z"
    assert days_of(made) == pytest.approx(3 * 1.2 * plan["result"]["days"], abs=1 / 24)
    assert made["verdict"] == "matches"


def test_a_request_for_steady_training_is_told_that_a_whole_run_will_overrun_it(owner, plan):
    assert "A whole run will likely overrun it" in owner.create("requests/", {"plan": plan["id"]})["summary"]
    cut = check(owner, plan, plan["result"]["days"] + 0.01, gpus=8, whole_run=True)
    assert (cut["verdict"], "A whole run will likely overrun it" in cut["summary"]) == ("tight", True)


def test_a_whole_run_is_booked_with_its_spares_which_do_not_compute(owner, plan_for):
    plan = plan_for(WITH_A_SPARE)
    days, made = plan["result"]["whole_run_days"], owner.create("requests/", {"plan": plan["id"], "whole_run": True})
    found = owner.read(f"requests/{made['id']}/check/")
    assert (made["gpus"], found["spare_gpus"], made["verdict"], found["concerns"]) == (24, 8, "matches", [])
    assert 0 <= days_of(made) - days < 1 / 24
    assert found["planned_days"] == pytest.approx(plan["result"]["days"])
    assert found["planned_gpu_hours"] == found["whole_run_gpu_hours"] == pytest.approx(24 * days * 24)
    assert owner.read("reports/requests/")[0]["spare_gpus"] == 8


def test_a_whole_run_sized_by_hand_is_not_too_much_even_at_its_slow_end(owner, plan_for):
    plan = plan_for(WITH_A_SPARE)
    slow_days = plan["result"]["ranges"]["whole_run_days"]["high"]
    found = [
        check(owner, plan, days, gpus=24) for days in (plan["result"]["whole_run_days"], slow_days, 1.1 * slow_days)
    ]
    assert column(found, "verdict") == ["matches", "matches", "too_much"]
    assert column(found, "planned_days") == pytest.approx([plan["result"]["days"]] * 3)
    assert "overrun" not in found[0]["summary"]


def test_without_whole_run_all_the_gpus_compute_where_the_window_needs_them(owner, plan_for):
    plan = plan_for(WITH_A_SPARE)
    made = owner.create("requests/", {"plan": plan["id"], "gpus": 24})
    assert (made["verdict"], days_of(made) < plan["result"]["days"]) == ("matches", True)


def test_spares_come_out_of_any_other_number_of_gpus(owner, plan_for):
    found = check(owner, plan_for(WITH_A_SPARE), gpus=40, whole_run=True)
    on_the_rest = owner.post("estimates/", WITH_A_SPARE | {"gpus": 32}).json()
    assert (found["spare_gpus"], found["whole_run_days"]) == (8, pytest.approx(on_the_rest["whole_run_days"]))


def test_a_plan_that_fills_its_pool_goes_without_spares_and_is_warned(owner, plan_for):
    found = check(owner, plan_for(WITH_A_SPARE | {"gpus": 64}), gpus=None, whole_run=True)
    assert (found["gpus"], found["spare_gpus"], found["verdict"]) == (64, 0, "matches")
    assert any("no spare node" in warning for warning in found["warnings"])


def test_a_contingency_is_not_stacked_on_the_slow_end_of_a_whole_run(owner, plan):
    days, slow_days = plan["result"]["whole_run_days"], plan["result"]["ranges"]["whole_run_days"]["high"]
    terms = {"gpus": 8, "whole_run": True, "contingency": slow_days / days - 1}
    assert check(owner, plan, slow_days, **terms)["verdict"] == "matches"
    assert check(owner, plan, 1.1 * slow_days, **terms)["verdict"] == "too_much"
    assert "contingency" in check(owner, plan, **terms | {"contingency": terms["contingency"] + 0.2})["concerns"][0]


def test_only_a_run_has_a_whole_run(owner, plan_for):
    refused = owner.post("requests/", {"plan": plan_for(SERVING)["id"], "whole_run": True})
    assert "Only training" in refusal(refused)["whole_run"]


def test_a_large_contingency_cannot_hide_in_a_match(owner, plan):
    made = owner.create("requests/", {"plan": plan["id"], "contingency": 4})
    assert made["summary"].endswith("plus its 400% contingency.")
    assert "400%" in owner.read(f"requests/{made['id']}/check/")["concerns"][0]


def test_asking_for_too_much_is_said_as_a_multiple(owner, plan):
    found = check(owner, plan, 4.3 * plan["result"]["days"], gpus=8)
    assert (found["verdict"], found["summary"]) == ("too_much", "Asks for 4.3 times what the plan needs.")
    assert found["planned_gpu_hours_range"] == pytest.approx(plan["result"]["ranges"]["gpu_hours"])
    assert found["cost_usd"] == pytest.approx(2 * 4.3 * plan["result"]["gpu_hours"])


@pytest.mark.parametrize(("share", "verdict"), [(0.99, "tight"), (0.6, "too_little")])
def test_asking_for_too_little_is_said_as_the_mfu_that_it_implies(owner, plan, share, verdict):
    found, mfu = check(owner, plan, share * plan["result"]["days"], gpus=8), plan["result"]["mfu"] / share
    assert (found["verdict"], found["implied_mfu"]) == (verdict, pytest.approx(mfu))
    assert found["summary"].startswith(f"Would need {mfu:.0%} MFU to finish in time")


def test_an_impossible_window_is_called_that(owner, plan):
    assert "even at the GPUs' peak" in check(owner, plan, 1, gpus=8)["summary"]


def test_the_check_runs_on_the_pools_nodes_and_the_gpus_asked_for(owner, admin, plan):
    admin.create("pools/", POOL | {"slug": "slow", "gpus_per_node": 4, "node_network_gbit_per_gpu": 10})
    hardware = {"accelerator": "h100-sxm", "gpus_per_node": 4, "node_network_gbit_per_gpu": 10}
    there = owner.post("estimates/", TRAINING | {"hardware": hardware, "gpus": 4}).json()
    assert check(owner, plan, 30, gpus=4, pool="slow")["planned_days"] == pytest.approx(there["days"])
    assert check(owner, plan, 30, gpus=8, pool="slow")["planned_days"] > plan["result"]["days"]


def test_runs_go_side_by_side_where_that_is_quicker(owner, plan):
    found = check(owner, plan, plan["result"]["days"] + 0.01, gpus=64, runs=8)
    assert (found["verdict"], found["planned_days"]) == ("matches", pytest.approx(plan["result"]["days"]))


def test_a_model_that_does_not_fit_the_gpus_asked_for_is_caught(owner, plan_for):
    large = plan_for(TRAINING | {"model": "llama-3.1-70b", "gpus": 64, "layout": {"tp": 8, "pp": 8}})
    found = check(owner, large, 30, gpus=8)  # 16 bytes for each of 70B parameters are more than 8 × 80 GiB.
    assert (found["verdict"], found["fits"]) == ("does_not_fit", False)


def test_a_request_with_no_plan_is_unchecked(owner):
    assert submitted(owner)["verdict"] == "unchecked"


def test_a_plan_for_other_hardware_or_of_another_kind_is_refused(owner, plan_for):
    for spec, cause in ((TRAINING | {"hardware": "b200"}, "is for b200"), (CHAIN, "kind chain")):
        assert cause in refusal(owner.post("requests/", {"plan": plan_for(spec)["id"], "pool": "atlas"}))["plan"]


def test_a_scenario_that_backs_a_request_can_change_but_not_go(owner, plan):
    made, route = submitted(owner, plan=plan["id"]), f"scenarios/{plan['scenario']}/"
    owner.patch(route, {"spec": TRAINING | {"tokens": "9T"}})
    assert "request" in refusal(owner.delete(route), 409)[""]
    assert owner.read(f"requests/{made['id']}/") == made


def test_a_service_is_checked_against_what_its_traffic_needs(owner, plan_for):
    service = plan_for(SERVICE)
    needed, load = service["result"]["gpus"], service["result"]["gpus_breakdown"]["load"]
    made = owner.create("requests/", {"plan": service["id"]})
    assert (made["end"], made["verdict"]) == (None, "matches")
    found = [check(owner, service, gpus=gpus) for gpus in (1, load, 64)]
    assert column(found, "verdict") == ["too_little", "tight", "too_much"]
    assert column(found, "needed_gpus") == [needed] * 3
    assert column(found, "meets_slo") == [False, True, True]
    assert (found[2]["cost_usd"], found[2]["usd_per_hour"]) == (None, 128)


def test_a_growing_service_needs_the_gpus_of_the_months_that_it_asks_for(owner, plan_for):
    service = plan_for(SERVICE | {"traffic": {"monthly_growth": 0.3, "months": 6}})
    months = column(service["result"]["forecast"], "gpus")
    assert [check(owner, service, days)["needed_gpus"] for days in (45, None)] == [months[1], months[5]]


def test_the_budget_is_split_between_its_periods_and_a_breach_is_said(owner, admin):
    admin.patch("teams/pretraining/", {"budget_gpu_hours": 10_000, "budget_period": "month"})
    booked(admin)
    made = submitted(owner, gpus=16, start="2030-03-22", end="2030-04-03")
    found = owner.read(f"requests/{made['id']}/check/")
    assert column(found["budget"], "left_gpu_hours") == [10_000 - 32 * 240 - 16 * 240, 10_000 - 16 * 48]
    assert found["concerns"] == ["It puts the team 1,520 GPU-hours over budget in the month from 2030-03-01."]
    act(admin, made, "approve")
    assert owner.read(f"requests/{made['id']}/check/")["budget"] == found["budget"]


def test_the_check_shows_the_teams_record_and_the_competition(owner, admin):
    booked(admin, start="2029-06-01", end="2029-06-11")
    upload(admin, "team,start,end,gpus\npretraining,2029-06-01,2029-06-11,8\n")
    rival, _ = submitted(admin, start="2030-03-10", end="2030-04-01"), submitted(admin, start=day(11), end=day(12))
    found = owner.read(f"requests/{submitted(owner)['id']}/check/")
    assert found["track_record"] == {"booked_gpu_hours": 32 * 240, "used_gpu_hours": 8 * 240, "used_share": 0.25}
    assert column(found["competing"], "request") == [rival["id"]]


def test_a_start_that_passed_in_the_queue_is_a_concern_until_a_later_one_is_tried(owner, clock):
    route = f"requests/{submitted(owner)['id']}/check/"
    clock(day(3))
    assert "has passed" in owner.read(route)["concerns"][0]
    assert owner.read(f"{route}?start=2030-03-03")["concerns"] == []


def test_a_reviewer_can_try_smaller_terms_before_granting_them(owner, reviewer, plan):
    made = owner.create("requests/", {"plan": plan["id"], "submit": True})
    assert reviewer.read(f"requests/{made['id']}/check/?gpus=4")["verdict"] == "too_little"
