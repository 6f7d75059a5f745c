import json

import pytest

import costmodel
from planner.jobs.models import Job
from planner.scenarios.models import Plan, Scenario
from tests.support.client import refusal, run_jobs
from tests.support.specs import CHAIN, EVERY_KIND, TRAINING


@pytest.mark.parametrize("spec", EVERY_KIND, ids=lambda spec: spec["kind"])
def test_a_stored_plan_is_the_librarys_result_to_the_character(owner, spec):
    scenario = owner.save("Any", spec)
    assert scenario["plan"]["status"] == "queued"
    run_jobs()
    plan, expected = owner.plan_of(scenario), json.dumps(costmodel.estimate(spec))
    assert (plan["status"], plan["progress"], plan["cost_model_version"]) == ("done", 1, costmodel.__version__)
    assert json.dumps(plan["result"]) == expected
    assert json.dumps(plan["spec"]) == json.dumps(spec)
    assert json.dumps(owner.post("estimates/", spec).json()) == expected


def test_an_estimate_saves_nothing(viewer):
    assert viewer.post("estimates/", CHAIN).json()["best_multiplications"] == 10 * 100 * 5 + 10 * 5 * 50
    assert "tokens" in refusal(viewer.post("estimates/", TRAINING | {"tokens": "lots"}))
    assert not Job.objects.exists()


def test_a_changed_spec_queues_a_new_plan_and_keeps_the_old(owner, scenario):
    run_jobs()
    first = owner.plan_of(scenario)
    changed = owner.patch(f"scenarios/{scenario['id']}/", {"spec": TRAINING | {"gpus": 16}}).json()
    run_jobs()
    assert owner.plan_of(changed)["result"]["gpus"] == 16
    assert owner.plan_of(scenario) == first
    listed = owner.read(f"plans/?scenario={scenario['id']}")["results"]
    assert [plan["id"] for plan in listed] == [changed["plan"]["id"], first["id"]]


def test_a_refused_edit_changes_nothing(owner, scenario):
    route = f"scenarios/{scenario['id']}/"
    assert "spec.gpus" in refusal(owner.patch(route, {"name": "New", "spec": TRAINING | {"gpus": 0}}))
    assert owner.read(route) == scenario


def test_a_plan_uses_the_catalog_as_it_was_when_saved_and_a_rerun_todays(admin):
    admin.create("prices/", {"key": "ours", "accelerator": "h100-sxm", "usd_per_gpu_hour": 1})
    scenario = admin.save("Priced", TRAINING | {"hardware": {"accelerator": "h100-sxm", "price": "ours"}})
    admin.patch("prices/ours/", {"usd_per_gpu_hour": 3})
    rerun = admin.post(f"scenarios/{scenario['id']}/rerun/").json()
    assert admin.delete("prices/ours/").status_code == 204
    run_jobs()
    before, after = admin.plan_of(scenario), admin.plan_of(rerun)
    assert after["result"]["cost_usd"] == pytest.approx(3 * before["result"]["cost_usd"])
    assert before["catalog"]["prices"]["ours"]["usd_per_gpu_hour"] == 1


def test_a_spec_that_todays_rules_refuse_can_still_be_read_and_renamed(owner, scenario):
    old = TRAINING | {"retired_key": 1}
    Scenario.objects.update(spec=old)
    Plan.objects.update(spec=old)
    assert owner.plan_of(scenario)["spec"] == old
    assert owner.patch(f"scenarios/{scenario['id']}/", {"name": "Renamed"}).json()["plan"] == scenario["plan"]


@pytest.mark.parametrize(
    ("who", "team_slug", "status"),
    [
        *[(who, "pretraining", 200) for who in ("owner", "teammate", "admin")],
        *[(who, "pretraining", 403) for who in ("outsider", "reviewer", "viewer")],
        *[(who, None, 200) for who in ("owner", "admin")],
        *[(who, None, 403) for who in ("teammate", "outsider", "reviewer", "viewer")],
    ],
)
def test_a_scenario_is_its_teams_to_change_or_else_its_authors(request, owner, who, team_slug, status):
    scenario, user = owner.save("Mine", CHAIN, team=team_slug), request.getfixturevalue(who)
    assert user.plan_of(scenario)["scenario"] == scenario["id"]
    assert user.patch(f"scenarios/{scenario['id']}/", {"name": "Ours"}).status_code == status
    assert user.post(f"plans/{scenario['plan']['id']}/cancel/").status_code == status
    assert user.post(f"scenarios/{scenario['id']}/rerun/").status_code == status


def test_a_cancelled_plan_is_never_run_nor_cancelled_twice(owner, scenario):
    route = f"plans/{scenario['plan']['id']}/cancel/"
    assert owner.post(route).json()["status"] == "cancelled"
    run_jobs()
    assert owner.plan_of(scenario)["result"] is None
    refusal(owner.post(route), 409)


def test_deleting_a_scenario_takes_its_plans_and_jobs_only(owner, scenario):
    kept = owner.save("Kept", CHAIN)
    assert owner.delete(f"scenarios/{scenario['id']}/").status_code == 204
    assert list(Job.objects.values_list("plan", flat=True)) == [kept["plan"]["id"]]


@pytest.mark.parametrize("query", ["team=pretraining", "kind=training,model", "author=owner", "status=done"])
@pytest.mark.parametrize("route", ["scenarios", "plans"])
def test_lists_filter(outsider, scenario, route, query):
    run_jobs()
    outsider.save("Other", CHAIN)
    assert [row["kind"] for row in outsider.read(f"{route}/?{query}")["results"]] == ["training"]
