import json

import pytest

from planner.calibrations.models import Calibration, MeasuredRun
from tests.support.client import run_jobs
from tests.support.forms import chosen, confirm, errors, send, signed_in
from tests.support.measured import CLUSTER, NCCL, SETTINGS, VLLM, steps_csv, training

PAGE = f"/calibration/{CLUSTER}/"


@pytest.fixture
def runs(owner):
    site = signed_in(owner)
    confirm(site, site.post(f"{PAGE}runs/", {"file": chosen("<b>march.csv", steps_csv(1.3)), **SETTINGS}))
    return list(MeasuredRun.objects.values_list("pk", flat=True))


@pytest.fixture
def site(admin):
    return signed_in(admin)


def version_in_plans(who):
    used = who.post("estimates/", training(24)).json()["calibration"]
    return used and used["version"]


def test_missing_settings_are_asked_for_beside_their_fields_while_the_files_are_kept(owner):
    site, files = signed_in(owner), [chosen("nccl.log", NCCL), chosen("vllm.json", json.dumps(VLLM))]
    assert "No measured runs yet" in site.get(PAGE).text
    asked = send(site, site.get(f"{PAGE}runs/"), file=files)
    assert errors(asked).keys() == {"gpus", "tp", "precision"}
    preview = send(site, asked, gpus="2", tp="2", precision="bf16")
    assert "3 new runs" in preview.text
    assert not MeasuredRun.objects.exists()
    confirm(site, preview)
    assert sorted(MeasuredRun.objects.values_list("file", flat=True)) == ["nccl.log", "nccl.log", "vllm.json"]


def test_members_remove_only_their_own_runs(runs, owner, teammate):
    assert "&lt;b&gt;march.csv" in signed_in(teammate).get(PAGE).text
    assert signed_in(teammate).post(f"{PAGE}runs/remove/", {"runs": runs}).status_code == 403
    signed_in(owner).post(f"{PAGE}runs/remove/", {"runs": runs[1:]})
    assert MeasuredRun.objects.get().pk == runs[0]


def test_a_fit_shows_progress_then_its_errors_and_can_be_switched(runs, site, admin):
    assert "is being fitted" in site.post(f"{PAGE}fit/", follow=True).text
    fit = f"/fits/{Calibration.objects.get().pk}/"
    assert "<progress" in site.get(f"{fit}progress/").text
    run_jobs()
    assert site.get(f"{fit}progress/")["HX-Refresh"] == "true"

    page = site.get(PAGE)
    [row] = page.context["errors"].rows
    assert row.cells[1:3] == ["3", "30.0%"]
    assert float(row.cells[3].rstrip("%")) < 15
    assert "use version 1" in page.text
    assert "Version 1" in site.get("/calibration/").text

    assert "built-in constants" in site.post(f"{fit}off/", follow=True).text
    assert version_in_plans(admin) is None
    site.post(f"{fit}on/")
    assert version_in_plans(admin) == 1
    assert site.get(f"{PAGE}?version=2").status_code == 404

    admin.patch(f"clusters/{CLUSTER}/", {"gpus_per_node": 4})
    assert "plans do not use it" in site.get(PAGE).text


def test_a_cancelled_fit_cannot_be_switched_on(runs, site):
    site.post(f"{PAGE}fit/")
    fit = f"/fits/{Calibration.objects.get().pk}/"
    assert "Cancelled" in site.post(f"{fit}cancel/", follow=True).text
    assert site.post(f"{fit}on/").status_code == 409


def test_a_fit_needs_runs(site):
    assert site.post(f"{PAGE}fit/").status_code == 409


def test_a_calibration_that_the_first_release_fitted_asks_for_a_new_fit_until_it_has_one(runs, site, admin):
    def asks(text):
        return "earlier cost model, 0.1.0" in text

    site.post(f"{PAGE}fit/")
    run_jobs()
    assert not asks(site.get(PAGE).text)
    fitted = Calibration.objects.get().fitted
    del fitted["cost_model_version"]
    Calibration.objects.update(fitted=fitted)
    assert asks(site.get(PAGE).text)
    assert asks(admin.post("estimates/", training(24)).text)
    site.post(f"{PAGE}fit/")
    run_jobs()
    assert (asks(site.get(PAGE).text), asks(site.get(f"{PAGE}?version=1").text)) == (False, True)
