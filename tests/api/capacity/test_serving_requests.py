"""Requests for offline jobs, which are runs, and for plans with separate pools or idle GPUs."""

import math
from datetime import datetime, timedelta

import pytest

import costmodel
from costmodel.catalog.builtin import builtin_catalog
from costmodel.kinds import KINDS
from tests.support.capacity import POOL, act, day, submitted
from tests.support.capacity_pages import HTMX, as_shown, signed_in, text
from tests.support.client import run_jobs
from tests.support.specs import SERVING

ONE_GPU = {"tp": 1, "pp": 1}
JOB = SERVING | {"model": "llama-3.1-8b", "load": {"requests": "100M"}, "gpus": 16, "layout": ONE_GPU}
SERVICE = JOB | {"gpus": None, "load": {"requests_per_s": 400}, "slo": {"ttft_ms": 500, "tpot_ms": 20}}
SPLIT = {"gpus": 16, "prefill": {"gpus": 12, "layout": ONE_GPU}}


def check(api, plan, days=None, **terms):
    end = days and (datetime.fromisoformat(day(1)) + timedelta(days=days)).isoformat()
    return api.read(f"requests/{submitted(api, plan=plan['id'], end=end, **terms)['id']}/check/")


def hours_of(terms):
    return (datetime.fromisoformat(terms["end"]) - datetime.fromisoformat(terms["start"])) / timedelta(hours=1)


@pytest.mark.parametrize("spec", [JOB, JOB | SPLIT, JOB | {"prefill": {}}, JOB | {"load": {"Requests": 1e8}}])
def test_an_offline_job_is_booked_for_its_days(owner, reviewer, plan_for, spec):
    plan = plan_for(spec)
    made = owner.create("requests/", {"plan": plan["id"], "runs": 2, "contingency": 0.1, "submit": True})
    found, result = owner.read(f"requests/{made['id']}/check/"), plan["result"]
    assert (made["kind"], made["gpus"], hours_of(made)) == ("inference", 16, math.ceil(2.2 * 24 * result["days"]))
    assert (found["verdict"], found["spare_gpus"], found["whole_run_days"]) == ("matches", 0, None)
    assert found["planned_gpu_hours"] == pytest.approx(2.2 * result["gpu_hours"])
    assert "training" not in found["summary"]
    assert act(reviewer, made, "approve")["status"] == "approved"


@pytest.mark.parametrize(("stretch", "verdict"), [(0.3, "too_little"), (0.99, "tight"), (4, "too_much")])
def test_an_offline_jobs_window_is_checked_against_its_days(owner, plan_for, stretch, verdict):
    plan = plan_for(JOB)
    found = check(owner, plan, stretch * plan["result"]["days"], gpus=None)
    assert (found["verdict"], found["asked_over_needed"]) == (verdict, pytest.approx(stretch, rel=1e-3))


def test_a_request_takes_the_place_of_the_deadline_and_twice_the_gpus_take_half_the_days(owner, plan_for):
    plan = plan_for(JOB | {"gpus": None, "deadline_days": 1})
    few, many = (check(owner, plan, gpus=gpus) for gpus in (8, 16))
    assert few["planned_days"] == pytest.approx(2 * many["planned_days"])
    assert (few["verdict"], few["planned_days"] > 1) == ("matches", True)
    assert not any("deadline" in warning for warning in few["warnings"])


def test_an_offline_job_has_no_longer_whole_run(owner, plan_for):
    plan = plan_for(JOB)
    steady, whole = (owner.create("requests/", {"plan": plan["id"], "whole_run": each}) for each in (False, True))
    assert (whole["gpus"], whole["end"], whole["whole_run"]) == (steady["gpus"], steady["end"], False)


@pytest.mark.parametrize("spec", [JOB, JOB | SPLIT])
def test_the_soonest_option_for_an_offline_job_takes_the_whole_pool_and_files_a_match(owner, plan_for, spec):
    found = owner.read(f"scenarios/{plan_for(spec)['scenario']}/options/?whole_run=true")
    soonest = found["soonest"][0]
    assert soonest["days"] <= costmodel.estimate(spec)["days"] / 3.5
    assert hours_of(soonest) == math.ceil(24 * soonest["days"])
    made = owner.create("requests/", soonest["request"])
    assert owner.read(f"requests/{made['id']}/check/")["verdict"] == "matches"


def test_the_days_by_gpus_are_those_of_the_plans_on_so_many():
    spec = SERVING | {"model": "llama-3.1-405b", "load": {"requests": "1M"}, "gpus": None}
    days = KINDS["inference"].demand(spec).days_by_gpus(spec, builtin_catalog(), 50)
    assert min(days) == 16  # 756 GiB of weights
    assert days == {gpus: pytest.approx(costmodel.estimate(spec | {"gpus": gpus})["days"], rel=0.03) for gpus in days}


@pytest.mark.parametrize("pools", [{"prefill": {}}, SPLIT | {"gpus": None}, SPLIT | {"gpus": 32}])
def test_a_service_with_separate_pools_is_requested_and_checked(owner, plan_for, pools):
    plan = plan_for(SERVICE | pools | {"load": {"requests_per_s": 100}})
    found = check(owner, plan, gpus=None)
    assert (found["verdict"], found["end"]) == ("matches", None)
    assert check(owner, plan, gpus=2)["verdict"] == "too_little"
    assert check(owner, plan, gpus=1)["verdict"] == "does_not_fit"


def test_fewer_gpus_than_a_plans_prefill_pool_are_divided_afresh(owner, plan_for):
    found = check(owner, plan_for(JOB | SPLIT), gpus=8)
    expected = costmodel.estimate(JOB | {"gpus": 8, "prefill": {"layout": ONE_GPU}})
    assert (found["verdict"], found["planned_days"]) == ("matches", pytest.approx(expected["days"]))


def test_a_job_with_separate_pools_is_planned_again_on_other_gpus(admin, owner, plan_for):
    admin.create("pools/", POOL | {"slug": "older", "name": "Older", "accelerator": "a100-sxm-80gb"})
    made = owner.create("requests/", {"plan": plan_for(JOB | SPLIT)["id"], "pool": "older", "gpus": 8, "replan": True})
    run_jobs()
    result = owner.read(f"plans/{made['plan']}/")["result"]
    assert (result["gpus"], 0 < result["prefill"]["gpus"] < 8) == (8, True)


def test_gpus_left_idle_by_whole_nodes_are_not_too_much_and_whole_idle_nodes_are(owner, plan_for):
    plan = plan_for(JOB | {"layout": {"tp": 4, "pp": 3}})
    assert (plan["result"]["gpus"], plan["result"]["idle_gpus"]) == (12, 4)
    found = check(owner, plan, gpus=None)
    assert (found["gpus"], found["spare_gpus"], found["verdict"]) == (16, 4, "matches")
    wide = check(owner, plan_for(JOB | {"gpus": 32, "layout": {"tp": 8, "pp": 4}}), gpus=56)
    assert (wide["verdict"], wide["asked_over_needed"]) == ("too_much", pytest.approx(56 / 32, rel=0.05))


def test_the_pages_offer_an_offline_job_as_a_run_and_never_call_it_training(owner, plan_for):
    plan, site = plan_for(JOB), signed_in(owner)
    url = f"/requests/new/?plan={plan['id']}"
    form = site.get(url)
    assert (" data-runs" in form.text, " data-whole-run" in form.text) == (True, False)
    assert "When can I have it?" in text(site.get(f"/plans/{plan['id']}/"))
    preview = site.post(url, as_shown(form), headers=HTMX)
    made = submitted(owner, plan=plan["id"], gpus=None, end=None)
    for page in (
        preview,
        site.get(f"/requests/{made['id']}/"),
        site.get(f"/capacity/options/?scenario={plan['scenario']}"),
    ):
        shown = text(page).lower().replace("pretraining", "")
        assert page.status_code == 200
        assert not any(words in shown for words in ("training", "whole run"))
