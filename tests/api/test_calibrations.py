import json
from urllib.parse import urlencode

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from jsonschema import Draft202012Validator

from costmodel import estimate
from planner.calibrations.models import Calibration
from planner.jobs.runner import run_job
from tests.support.client import refusal, run_jobs
from tests.support.measured import CLUSTER, NCCL, SETTINGS, VLLM, steps_csv, training

FITS = f"clusters/{CLUSTER}/calibrations/"
JOB = training(24)


def send(user, content, cluster=CLUSTER, **parameters):
    return user.post(f"clusters/{cluster}/runs/?{urlencode(parameters)}", content)


def record(user, content, **parameters):
    response = send(user, content, **parameters)
    assert response.status_code == 200, response.content
    return response.json()


def fit(admin):
    queued = admin.create(FITS, None)
    run_jobs()
    return admin.read(f"calibrations/{queued['id']}/")


def slowdown(user):
    return user.post("estimates/", JOB).json()["step_time_s"] / estimate(JOB)["step_time_s"]


@pytest.fixture
def runs(owner):
    return record(owner, steps_csv(1.3), file="march.csv", **SETTINGS)["runs"]


@pytest.fixture
def calibration(runs, admin):
    return fit(admin)


def test_a_dry_run_shows_what_an_import_then_does_and_a_second_import_changes_nothing(owner):
    dry = record(owner, steps_csv(1.3), dry_run="true", **SETTINGS)
    assert (dry["added"], owner.read("runs/")["count"]) == (3, 0)
    assert dry["runs"][0]["predicted"] == {"step_time_s": estimate(training(8))["step_time_s"]}
    real = record(owner, steps_csv(1.3), **SETTINGS)
    assert [run | {"id": None} for run in real["runs"]] == dry["runs"]
    again = record(owner, steps_csv(1.3).replace(",", ";").replace(".", ",").encode("utf-16"), **SETTINGS)
    assert (again["added"], again["unchanged"], owner.read("runs/")["count"]) == (0, 3, 3)
    assert [run["id"] for run in again["runs"]] == [run["id"] for run in real["runs"]]


def test_the_same_figures_under_corrected_settings_point_at_the_runs_to_remove(owner, runs):
    [warning] = record(owner, steps_csv(1.3), **SETTINGS | {"stack": "fsdp"})["warnings"]
    assert warning.endswith(f"remove runs {', '.join(str(run['id']) for run in runs)}.")


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("8,60,3", "Row 5: "),
        ("8,64,0.003", "Row 5 is faster than the datasheet's peak"),
        ("8,64,3000", "times slower than predicted"),
    ],
)
def test_one_impossible_row_refuses_the_whole_file(owner, row, words):
    assert words in refusal(send(owner, steps_csv(1.3) + row, **SETTINGS))["file"]
    assert owner.read("runs/")["count"] == 0


def test_bad_parameters_and_places_are_named(owner, admin):
    assert "gpus" in refusal(send(owner, NCCL, gpus="many"))
    assert "gups" in refusal(send(owner, NCCL, gups=8))
    assert "dgx-h100" in refusal(send(owner, NCCL, cluster="dgx-h10"), 404)[""]
    assert "no measured runs" in refusal(admin.post(FITS), 409)[""]
    other = "accelerator,gpus,global_batch,step_time_s\nb200,8,64,3"
    assert "dgx-h100 has h100-sxm" in refusal(send(owner, other, **SETTINGS))["file"]


def test_a_cluster_holds_only_so_many_runs(owner, runs, monkeypatch):
    monkeypatch.setattr("planner.calibrations.runs.MAX_CLUSTER_RUNS", 4)
    assert "at most 4 runs" in refusal(send(owner, NCCL), 409)[""]


def test_members_record_and_remove_their_own_runs_and_only_admins_calibrate(
    owner, outsider, viewer, admin, runs, calibration
):
    first, second, _ = (f"runs/{run['id']}/" for run in runs)
    assert viewer.read(first).items() >= {"file": "march.csv", "author": "owner", "cluster": CLUSTER}.items()
    refusal(send(viewer, NCCL), 403)
    refusal(outsider.delete(first), 403)
    assert (owner.delete(first).status_code, admin.delete(second).status_code) == (204, 204)
    assert viewer.read(f"runs/?cluster={CLUSTER}&kind=training")["count"] == 1
    for route in (FITS, *(f"calibrations/{calibration['id']}/{verb}/" for verb in ("activate", "deactivate"))):
        refusal(owner.post(route), 403)
        assert admin.post(route).status_code in (200, 201)


def test_runs_change_no_estimate_until_they_are_fitted(owner, admin, runs):
    assert slowdown(owner) == 1
    calibration = fit(admin)
    [error] = calibration["result"]["errors"]
    assert (calibration["status"], calibration["version"], calibration["active"]) == ("done", 1, True)
    assert (error["runs"], error["before"]) == (3, pytest.approx(0.3, abs=1e-4))
    assert error["after"] < 0.03
    assert slowdown(owner) == pytest.approx(1.3, rel=0.025)


def test_all_three_kinds_are_fitted_together_even_after_their_model_is_deleted(owner, admin, runs):
    record(owner, NCCL)
    record(owner, json.dumps(VLLM), gpus=1, precision="bf16")
    assert admin.delete("models/llama-3.1-8b/").status_code == 204
    assert set(fit(admin)["result"]["factors"]) == {"collective", "training", "inference"}


def test_a_plan_keeps_the_calibration_that_was_on_when_it_was_saved(owner, admin, calibration):
    expected, scenario = owner.post("estimates/", JOB).json(), owner.save("Calibrated", JOB)
    assert admin.post(f"calibrations/{calibration['id']}/deactivate/").json()["active"] is False
    run_jobs()
    plan = owner.plan_of(scenario)
    assert plan["result"] == expected
    assert plan["result"]["calibration"]["version"] == plan["catalog"]["calibrations"][CLUSTER]["version"] == 1
    assert owner.post("estimates/", JOB).json() == estimate(JOB)


def test_a_new_version_takes_over_and_an_old_one_can_be_brought_back(owner, admin, runs, calibration):
    for run in runs:
        owner.delete(f"runs/{run['id']}/")
    record(owner, steps_csv(1.6), **SETTINGS)
    assert fit(admin)["version"] == 2
    assert slowdown(owner) == pytest.approx(1.6, rel=0.025)
    admin.post(f"calibrations/{calibration['id']}/activate/")
    assert [(one["version"], one["active"]) for one in owner.read("calibrations/")["results"]] == [
        (2, False),
        (1, True),
    ]
    assert slowdown(owner) == pytest.approx(1.3, rel=0.025)


def test_a_fit_that_is_cancelled_or_overtaken_is_not_switched_on(admin, runs):
    overtaken, newer, cancelled = (Calibration.objects.get(pk=admin.create(FITS, None)["id"]) for _ in range(3))
    admin.post(f"calibrations/{cancelled.pk}/cancel/")
    for calibration in (newer, overtaken, cancelled):
        run_job(calibration.job_id)
    assert list(Calibration.objects.filter(active=True)) == [newer]
    assert "cancelled" in refusal(admin.post(f"calibrations/{cancelled.pk}/activate/"), 409)[""]


def test_an_edit_to_the_clusters_figures_sets_its_calibration_aside_until_the_next_fit(owner, admin, calibration):
    admin.patch(f"clusters/{CLUSTER}/", {"name": "Ours"})
    assert owner.post("estimates/", JOB).json()["calibration"]
    admin.patch(f"clusters/{CLUSTER}/", {"node_network_gbit_per_gpu": 200})
    result = owner.post("estimates/", JOB).json()
    assert result["calibration"] is None
    assert "node_network_gbit_per_gpu changed" in result["warnings"][-1]
    fit(admin)
    assert slowdown(owner) == pytest.approx(1.3, rel=0.04)


def test_a_cluster_with_runs_cannot_be_deleted_from_under_them(admin, runs):
    assert "measured run" in refusal(admin.delete(f"clusters/{CLUSTER}/"), 409)[""]


@pytest.mark.parametrize("listed", ["runs/", "calibrations/"])
def test_a_list_makes_as_many_queries_for_more_rows(admin, calibration, listed):
    def queries():
        with CaptureQueriesContext(connection) as made:
            admin.read(listed)
        return len(made)

    before = queries()
    record(admin, NCCL)
    admin.create(FITS, None)
    assert queries() == before


def test_responses_match_the_openapi_document(owner, calibration):
    document = owner.read("schema/")
    answers = {
        ("clusters/{key}/runs/", "post"): record(owner, NCCL, dry_run=1),
        ("runs/", "get"): owner.read("runs/"),
        ("calibrations/{id}/", "get"): calibration,
        ("estimates/", "post"): owner.post("estimates/", JOB).json(),
    }
    for (route, method), answer in answers.items():
        content = document["paths"][f"/api/v1/{route}"][method]["responses"]["200"]["content"]
        Draft202012Validator(content["application/json"]["schema"] | {"components": document["components"]}).validate(
            answer
        )
