import csv
import io
import itertools

import openpyxl
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

import costmodel
from planner.jobs.models import Job
from planner.jobs.runner import run_next_job
from planner.presentation.kinds import words_for
from planner.sweeps.models import Point
from tests.support.client import refusal, run_jobs
from tests.support.specs import CHAIN, EVERY_KIND, SERVING, TRAINING

MATMUL = {"kind": "matmul", "hardware": "h100-sxm", "m": 64, "n": 64, "k": 64}
PRICE = "hardware.usd_per_gpu_hour"


def start(api, spec, vary):
    return f"sweeps/{api.create('sweeps/', {'scenario': api.save('Base', spec)['id'], 'vary': vary})['id']}/"


def swept(api, spec, vary):
    route = start(api, spec, vary)
    run_jobs()
    return api.read(f"{route}points/")


@pytest.fixture
def route(owner, scenario):
    run_jobs()
    response = owner.post(
        "sweeps/", {"scenario": scenario["id"], "vary": {"gpus": [8, 16], "tokens": ["1T", "2T", "3T"]}}
    )
    assert response.status_code == 201, response.content
    return response["Location"].partition("/api/v1/")[2]


def test_each_point_has_the_figures_of_its_own_estimate(owner, route):
    queued = owner.read(route)
    assert (queued["status"], queued["progress"], queued["points_total"], queued["finished_at"]) == (
        "queued",
        0,
        6,
        None,
    )
    assert queued["name"] == "Baseline, by GPUs and tokens"
    run_jobs()
    done = owner.read(route)
    assert (done["status"], done["progress"], done["points_done"], done["error"]) == ("done", 1, 6, "")
    assert done["finished_at"]
    grid = itertools.product([8, 16], [10**12, 2 * 10**12, 3 * 10**12])
    for number, (row, (gpus, tokens)) in enumerate(zip(owner.read(f"{route}points/"), grid, strict=True), 1):
        expected = costmodel.estimate(TRAINING | {"gpus": gpus, "tokens": tokens})
        assert (row["point"], row["spec.gpus"], row["spec.tokens"]) == (number, gpus, tokens)
        assert (row["days"], row["cost_usd"]) == (expected["days"], expected["cost_usd"])
        assert row["days_high"] == expected["ranges"]["days"]["high"]


@pytest.mark.parametrize("spec", EVERY_KIND, ids=lambda spec: spec["kind"])
def test_every_kind_can_be_swept_and_fills_its_columns(owner, spec):
    path = list(spec)[-1]
    [row] = swept(owner, spec, {path: [spec[path]]})
    # Serving's later columns are each for one sort of plan, such as a sizing. `test_every_kind.py` fills them all.
    later = set(words_for("inference").appended if spec["kind"] == "inference" else ()) - {"usd_per_month", "idle_gpus"}
    assert {name for name, value in row.items() if value is None} <= {"error", "meets_target", "reason", "sum", *later}
    assert row["error"] is None
    assert not [value for value in row.values() if isinstance(value, dict | list)]


def test_a_bad_point_is_a_row_with_its_error(owner):
    route = start(owner, MATMUL, {"hardware": ["h100-sxm", "h1000"], "m": [128, 0]})
    run_jobs()
    good, zero, unknown, _ = owner.read(f"{route}points/")
    assert (good["flops"], good["error"]) == (2 * 128 * 64 * 64, None)
    assert (zero["flops"], zero["error"]) == (None, "m: Give at least 1.")
    assert "Did you mean" in unknown["error"]
    assert (owner.read(route)["status"], owner.read(route)["points_failed"]) == ("done", 3)


def test_a_fault_at_one_point_spares_the_others(owner, monkeypatch):
    def faulty(result, name):
        return 1 / (result["m"] - 2)

    monkeypatch.setattr("planner.sweeps.chunks.figure", faulty)
    rows = swept(owner, MATMUL, {"m": [1, 2, 3]})
    assert [row["flops"] for row in rows] == [-1, None, 1]
    assert "ZeroDivisionError" in rows[1]["error"]


def test_later_edits_do_not_reach_a_running_sweep(admin):
    admin.create("prices/", {"key": "ours", "accelerator": "h100-sxm", "usd_per_gpu_hour": 2})
    route = start(admin, TRAINING, {"hardware.price": ["ours"]})
    assert admin.patch("prices/ours/", {"usd_per_gpu_hour": 9}).status_code == 200
    assert admin.delete(f"scenarios/{admin.read(route)['scenario']}/").status_code == 204
    run_jobs()
    assert admin.read(f"{route}points/")[0]["usd_per_gpu_hour"] == 2
    assert admin.read(route)["scenario"] is None


def test_the_frontier_is_what_nothing_beats_at_the_same_work(owner):
    vary = {"tokens": ["1T", "2T"], "gpus": [8, 16, 32], PRICE: [1, 2], "deadline_days": [1000, 0.001]}
    route = start(owner, TRAINING, vary)
    run_jobs()
    rows = owner.read(f"{route}points/")
    options = [row for row in rows if row["meets_target"]]

    def is_beaten(row):
        rivals = [(each["days"], each["cost_usd"]) for each in options if each["spec.tokens"] == row["spec.tokens"]]
        ours = (row["days"], row["cost_usd"])
        return any(days <= ours[0] and cost <= ours[1] and (days, cost) != ours for days, cost in rivals)

    expected = [row for row in options if not is_beaten(row)]
    assert {(row["spec.tokens"], row[f"spec.{PRICE}"]) for row in expected} == {(10**12, 1), (2 * 10**12, 1)}
    assert [row for row in rows if row["on_frontier"]] == expected == owner.read(f"{route}points/?on_frontier=true")
    assert len(owner.read(f"{route}points/?on_frontier=false")) == len(rows) - len(expected)


def test_in_serving_the_frontier_trades_latency_against_the_cost_of_a_token(owner):
    rows = swept(owner, SERVING, {"load.concurrency": [1, 64], PRICE: [1, 2]})
    assert [row["on_frontier"] for row in rows] == [True, False, True, False]


def test_cancelling_keeps_the_points_that_are_done(owner, teammate, route):
    run_next_job()
    assert (owner.read(route)["status"], owner.read(route)["progress"]) == ("running", 0.5)
    assert teammate.post(f"{route}cancel/").json()["status"] == "cancelled"
    run_jobs()
    assert [row["point"] for row in owner.read(f"{route}points/")] == [1, 3, 5]
    refusal(owner.post(f"{route}cancel/"), 409)


def test_deleting_leaves_no_job_or_point(owner, route):
    run_next_job()
    assert owner.delete(route).status_code == 204
    assert not Point.objects.exists()
    assert not Job.objects.filter(kind="sweep").exists()
    refusal(owner.get(f"{route}points/"), 404)


def test_a_saved_point_plans_to_the_figures_of_its_row(owner, outsider, route):
    saved = outsider.create(f"{route}points/5/save/", None)
    assert (saved["name"], saved["team"]) == ("Baseline (GPUs: 16; tokens: 2T)", None)
    assert saved["spec"] == TRAINING | {"gpus": 16, "tokens": 2 * 10**12}
    run_jobs()
    assert owner.plan_of(saved)["result"]["days"] == owner.read(f"{route}points/")[4]["days"]
    named = owner.create(f"{route}points/1/save/", {"name": "Chosen"})
    assert (named["name"], named["team"]) == ("Chosen", "pretraining")
    for number in (0, 7):
        refusal(owner.post(f"{route}points/{number}/save/"), 404)


def test_the_three_formats_hold_the_same_rows_and_text_stays_text(owner):
    route = start(owner, MATMUL, {"hardware": ["h100-sxm", "=1+1"]})
    run_jobs()
    rows = owner.read(f"{route}points/")
    as_csv = list(csv.DictReader(io.StringIO(owner.get(f"{route}points/?format=csv").content.decode())))
    header, first, second = openpyxl.load_workbook(io.BytesIO(owner.get(f"{route}points/?format=xlsx").content)).active
    assert list(rows[0]) == list(as_csv[0]) == [cell.value for cell in header]
    assert float(as_csv[0]["time_us"]) == rows[0]["time_us"] == pytest.approx(first[3].value)
    assert (as_csv[1]["spec.hardware"], second[1].value, second[1].data_type) == ("'=1+1", "=1+1", "s")


@pytest.mark.parametrize(
    ("change", "field", "fix"),
    [
        ({"scenario": 999_999}, "scenario", "no scenario"),
        ({"colour": "red"}, "colour", "Unknown key"),
        ({"vary": None}, "vary", "required"),
        ({"vary": ["gpus"]}, "vary", "fields with their values"),
        ({"vary": {}}, "vary", "from 1 to 8"),
        ({"vary": {"layout.pt": [1]}}, "vary.layout.pt", "layout.tp"),
        ({"vary": {"kind": ["model"]}}, "vary.kind", "no such field"),
        ({"vary": {"gpus": []}}, "vary.gpus", "one or more"),
        ({"vary": {"gpus": 8}}, "vary.gpus", "list"),
        ({"vary": {"gpus": {"first": 1, "last": 8}}}, "vary.gpus", "either a step"),
        ({"vary": {"gpus": {"first": "few", "last": 8, "step": 1}}}, "vary.gpus.first", "Cannot read"),
        ({"vary": {"gpus": {"first": True, "last": 8, "step": 1}}}, "vary.gpus.first", "Give a number"),
        ({"vary": {"gpus": {"first": 9, "last": 8, "step": 1}}}, "vary.gpus.last", "no less"),
        ({"vary": {"gpus": {"first": 1, "last": 8, "step": 0}}}, "vary.gpus.step", "above 0"),
        ({"vary": {"gpus": {"first": 0, "last": 8, "factor": 2}}}, "vary.gpus.factor", "first value above 0"),
        ({"vary": {"model": {"first": 1, "last": 8, "step": 1}}}, "vary.model", "not a number"),
        ({"vary": {"tokens": {"first": 1, "last": "1T", "step": 1}}}, "vary.tokens", "over 10,000"),
        ({"vary": {"gpus": list(range(101)), "tokens": list(range(100))}}, "vary", "101 × 100 = 10,100"),
        ({"vary": {"gpus": list(range(1000)), "model": ["x" * 30_000]}}, "vary", "too long"),
    ],
)
def test_a_bad_request_names_its_field_and_starts_nothing(owner, scenario, change, field, fix):
    body = {"scenario": scenario["id"], "vary": {"gpus": [8]}} | change
    assert fix in refusal(owner.post("sweeps/", body))[field]
    assert owner.read("sweeps/")["count"] == 0


def test_the_largest_grid_is_taken(owner):
    assert owner.read(start(owner, MATMUL, {"m": {"first": 1, "last": 10_000, "step": 1}}))["points_total"] == 10_000


def test_a_viewer_reads_and_does_nothing_else(viewer, route):
    assert viewer.read(route)["id"] == viewer.read("sweeps/")["results"][0]["id"]
    assert viewer.read(f"{route}points/") == []
    for refused in ("sweeps/", f"{route}cancel/", f"{route}points/1/save/"):
        refusal(viewer.post(refused), 403)
    refusal(viewer.delete(route), 403)


def test_an_outsider_sweeps_any_scenario_but_stops_only_their_own_sweep(outsider, owner, scenario, route):
    refusal(outsider.post(f"{route}cancel/"), 403)
    refusal(outsider.delete(route), 403)
    theirs = outsider.create("sweeps/", {"scenario": scenario["id"], "vary": {"gpus": [8]}})
    refusal(owner.delete(f"sweeps/{theirs['id']}/"), 403)
    assert outsider.delete(f"sweeps/{theirs['id']}/").status_code == 204


def test_nobody_gets_in_without_a_token(client, route):
    for each in ("sweeps/", route, f"{route}points/"):
        refusal(client.get(f"/api/v1/{each}"), 401)


def test_filters_narrow_the_list_and_unknown_ones_are_refused(owner, scenario, route):
    run_jobs()
    start(owner, CHAIN, {"dims": [[1, 2, 3]]})
    for query in ("status=done", f"scenario={scenario['id']}", "team=pretraining", "kind=training"):
        assert [row["name"] for row in owner.read(f"sweeps/?{query}")["results"]] == ["Baseline, by GPUs and tokens"]
    assert [row["kind"] for row in owner.read("sweeps/")["results"]] == ["chain", "training"]
    assert "limit" in refusal(owner.get("sweeps/?taem=x"))["taem"]
    assert "on_frontier" in refusal(owner.get(f"{route}points/?on_frontier=yes"))


def test_lists_make_as_many_queries_for_many_rows_as_for_one(owner):
    def queries_after_adding(sweeps, points):
        routes = [start(owner, MATMUL, {"m": list(range(1, points + 1))}) for _ in range(sweeps)]
        run_jobs()
        with CaptureQueriesContext(connection) as queries:
            owner.read("sweeps/")
            assert len(owner.read(f"{routes[0]}points/")) == points
        return len(queries)

    assert queries_after_adding(1, 1) == queries_after_adding(3, 9)
