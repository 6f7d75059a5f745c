import pytest

from planner.jobs.runner import run_next_job
from planner.presentation.words import days
from planner.scenarios.models import Scenario
from planner.sweeps.grid import read_values
from planner.sweeps.models import Sweep
from planner.sweeps.tradeoff import traded_in
from tests.support.client import run_jobs
from tests.support.specs import EVERY_KIND, OFFLINE, SERVING, TRAINING
from web.sweeps.typed_values import read_typed


def form(*rows):
    return {
        f"{part}_{place}": text
        for place, row in enumerate(rows)
        for part, text in zip(("field", "values"), row, strict=True)
    }


def start(site, scenario, *rows):
    run_jobs()
    return site.post(f"/sweeps/new/?scenario={scenario['id']}", form(*rows)).url


@pytest.mark.parametrize(
    ("path", "text", "values"),
    [
        ("gpus", "8, 16,32;\u00a064 128,", [8, 16, 32, 64, 128]),
        ("gpus", "128,256,512", [128, 256, 512]),
        ("gpus", "1,024", [1024]),
        ("gpus", "8,192, 16,384, Auto", [8192, 16384, None]),
        ("gpus", "256 to 1,024 x2", [256, 512, 1024]),
        ("gpus", "From 2 to 8×2", [2, 4, 8]),
        ("gpus", "2 to 8 by x2", [2, 4, 8]),
        ("tokens", "1T to 2T by 0.5T", [10**12, 15 * 10**11, 2 * 10**12]),
        ("tokens", "1 T, 1.5 T", [10**12, 15 * 10**11]),
        ("seq_len", "2k, 8K", [2048, 8192]),
        ("layout.recompute", "None, full", ["none", "full"]),
        ("layout.sequence_parallel", "TRUE, false", [True, False]),
        ("hardware", "[t4, {accelerator: t4, gpus_per_node: 2}]", ["t4", {"accelerator": "t4", "gpus_per_node": 2}]),
        ("model.hf_config.hidden_size", "64, 128", [64, 128]),
    ],
)
def test_values_are_read_as_people_type_them(path, text, values):
    assert read_values("training", path, read_typed(text)) == values


@pytest.mark.parametrize(
    ("rows", "field", "cause"),
    [
        ([("gpus", "")], "values_0", "Give values"),
        ([("precision", "")], "values_0", "bf16"),
        ([("", "8")], "field_0", "Choose the field"),
        ([("colour", "red")], "field_0", "valid choice"),
        ([("gpus", "8"), ("gpus", "16")], "field_1", "twice"),
        ([("gpus", "8 to")], "values_0", "Write steps like"),
        ([("gpus", "[8, ")], "values_0", "Not valid YAML"),
        ([("gpus", "8"), ("tokens", "2T to 1T by 1T")], "values_1", "no less than"),
        ([("gpus", "1 to 101 by 1"), ("tokens", "1 to 100 by 1")], "__all__", "10,100 points"),
        ([], "__all__", "from 1 to 8"),
    ],
)
def test_a_bad_form_puts_the_error_beside_its_row(site, scenario, rows, field, cause):
    page = site.post(f"/sweeps/new/?scenario={scenario['id']}", form(*rows))
    assert page.status_code == 400
    assert cause in page.context["form"].errors[field][0]
    assert not Sweep.objects.exists()


def test_the_preview_counts_the_points_and_starts_nothing(site, scenario):
    route = f"/sweeps/new/preview/?scenario={scenario['id']}"
    assert "6 points" in site.post(route, form(("gpus", "8 to 32 x2"), ("precision", "bf16, fp8"))).text
    assert "Write steps like" in site.post(route, form(("gpus", "8 to 32 and so on"))).text
    assert not Sweep.objects.exists()


def test_progress_reloads_the_page_for_the_first_points_and_the_last(site, scenario):
    route = start(site, scenario, ("tokens", "1T to 6T by 1T"))
    assert "0 of 6 points" in site.get(f"{route}progress/?shown=0").text
    run_next_job()
    assert site.get(f"{route}progress/?shown=0")["HX-Refresh"]
    assert "Show the new points" in site.get(f"{route}progress/?shown=1").text
    assert [row.number for row in site.get(route).context["rows"]] == [1, 3, 5]
    site.post(f"{route}cancel/")
    assert site.get(f"{route}progress/?shown=3")["HX-Refresh"]
    assert "already ended" in site.post(f"{route}cancel/", follow=True).text
    assert "3 of" in site.get("/sweeps/").text
    assert "No sweeps yet" in site.post(f"{route}delete/", follow=True).text


def test_the_table_is_filtered_and_sorted_and_a_point_is_saved(site, scenario):
    route = start(site, scenario, ("hardware.usd_per_gpu_hour", "3, 1, <b>, 2"))
    run_jobs()

    def numbers(query):
        return [row.number for row in site.get(f"{route}?{query}").context["rows"]]

    assert [numbers(query) for query in ("show=frontier", "show=errors", "sort=cost_usd")] == [[2], [3], [2, 4, 1, 3]]
    assert numbers("show=x&sort=x&page=x") == [1, 2, 3, 4]
    assert "Both the fastest and the cheapest is point 2" in site.get(route).text
    assert "<b>" not in site.get(route).text
    assert "cannot be saved" in site.post(f"{route}save/", {"point": "3"}, follow=True).text
    assert site.post(f"{route}save/", {"point": "x"}).status_code == 404
    site.post(f"{route}save/", {"point": "2"})
    assert Scenario.objects.first().spec == TRAINING | {"hardware": {"accelerator": "h100-sxm", "usd_per_gpu_hour": 1}}


@pytest.mark.parametrize("spec", EVERY_KIND, ids=lambda spec: spec["kind"])
def test_every_kind_has_a_form_and_a_page(site, owner, spec):
    rows = {
        "project": ("max_gpus", "8, 16"),
        "model": ("seq_len", "1k, 2k"),
        "chain": ("dims", "[[1, 2, 3], [4, 5, 6]]"),
        "precision": ("precision", "fp16, bf16"),
    }
    scenario = owner.save("Any", spec)
    route = start(site, scenario, rows.get(spec["kind"], ("gpus", "2, 4")))
    run_jobs()
    assert site.get(f"/sweeps/new/?scenario={scenario['id']}").status_code == 200
    page = site.get(route).context
    assert [row.error for row in page["rows"]] == [False, False]
    assert (page["chart"] is None) == (spec["kind"] in ("chain", "precision"))


def test_a_large_sweep_is_paged_and_its_chart_thinned_across_the_whole_grid(site, owner, monkeypatch):
    monkeypatch.setattr("web.sweeps.charts.MAX_MARKS", 20)
    scenario = owner.save("Any", {"kind": "matmul", "hardware": "h100-sxm", "m": 1, "n": 64, "k": 64})
    route = start(site, scenario, ("m", "1 to 20 by 1"), ("precision", "bf16, fp8"))
    run_jobs()
    page = site.get(f"{route}?page=2").context
    assert [row.number for row in page["rows"]] == list(range(26, 41))
    marks = page["chart"].drawing.data["values"]
    assert (len(marks), {mark["series"] for mark in marks}) == (20, {"bf16", "fp8"})


@pytest.mark.parametrize(
    ("who", "statuses"), [("teammate", [200, 302, 302, 302]), ("outsider", [200, 302, 403, 403]), ("viewer", [403] * 4)]
)
def test_roles_hold_on_the_pages_as_in_the_api(site, request, scenario, who, statuses):
    route = start(site, scenario, ("gpus", "8"))
    site.force_login(request.getfixturevalue(who).user)
    assert site.get(route).status_code == 200
    posts = [site.post(f"{route}{action}/", {"point": 1}) for action in ("save", "cancel", "delete")]
    assert [each.status_code for each in (site.get("/sweeps/new/"), *posts)] == statuses


@pytest.mark.parametrize("path", ["/compare/", "/sweeps/", "/sweeps/new/", "/sweeps/1/", "/sweeps/1/progress/"])
def test_the_pages_need_a_sign_in(client, path):
    assert client.get(path).url == f"/sign-in/?next={path}"


def test_a_sweep_of_an_offline_job_starts_from_its_gpus_and_shows_its_days(site, owner):
    scenario = owner.save("Job", OFFLINE)
    run_jobs()
    suggested = site.get(f"/sweeps/new/?scenario={scenario['id']}").context["form"].initial
    path = start(site, scenario, (suggested["field_0"], suggested["values_0"]))
    run_jobs()
    assert [label for label, _ in site.get(path).context["headings"]][1:4] == ["gpus", "Time", "Cost"]
    points = owner.read(f"sweeps/{Sweep.objects.get().pk}/points/")
    assert [point["gpus"] for point in points] == [1, 2, 4, 8]
    assert [point["gpu_hours"] for point in points] == pytest.approx([24 * p["days"] * p["gpus"] for p in points])
    assert [point.time for point in Sweep.objects.get().points.all()] == pytest.approx([p["days"] for p in points])
    assert f"is point 4, at {days(points[3]['days'])} and" in site.get(path).text


@pytest.mark.parametrize(
    ("spec", "vary", "time"),
    [
        (OFFLINE, {"gpus": [1, 2]}, "days"),
        (SERVING, {"load.requests": [10, 20]}, "days"),
        (OFFLINE, {"load.requests": [None, 20]}, "tpot_ms"),
        (OFFLINE, {"load.concurrency": [1, 2]}, "tpot_ms"),
        (OFFLINE, {"load": [{"requests": 5}, "nonsense"]}, "tpot_ms"),
    ],
)
def test_points_compete_on_days_only_if_every_one_is_an_offline_job(spec, vary, time):
    assert traded_in(Sweep(kind="inference", spec=spec, vary=vary)).tradeoff.time == time


def test_a_spec_of_the_kind_serving_is_listed_and_swept_with_and_without_pools_and_speculation(site, owner):
    scenario = owner.save("Service", SERVING | {"kind": "serving", "gpus": 2})
    start(site, scenario, ("prefill", "[null, {}]"), ("speculative.drafter", "null, mtp"))
    run_jobs()
    points = owner.read(f"sweeps/{Sweep.objects.get().pk}/points/")
    found = [(point["prefill_gpus"], point["speculation_speedup"] is not None, point["error"]) for point in points]
    assert found == [(None, False, None), (None, True, None), (1, False, None), (1, True, None)]
    for route in ("scenarios", "plans", "sweeps"):
        assert [row["kind"] for row in owner.read(f"{route}/?kind=Serving")["results"]] == ["inference"]
    assert len(site.get("/?kind=serving").context["rows"]) == 1
    assert site.get(f"/scenarios/{scenario['id']}/edit/").context["tab"] == "serving"
