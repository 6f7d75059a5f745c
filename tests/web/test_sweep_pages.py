import pytest

from costmodel.catalog.builtin import builtin_catalog
from hardware_catalog.models import Price
from planner.jobs.runner import run_next_job
from planner.presentation.words import days
from planner.scenarios.models import Scenario
from planner.sweeps.models import Sweep
from planner.sweeps.tradeoff import traded_in
from tests.support.client import run_jobs
from tests.support.downloads import downloaded
from tests.support.pages import charts_in, rows_in
from tests.support.specs import EVERY_KIND, FINE_TUNE, OFFLINE, SERVING, TRAINING
from web.sweeps.rows import read_row


def form(*rows):
    return {
        f"{part}_{place}": text
        for place, row in enumerate(rows)
        for part, text in zip(("field", "values"), row, strict=True)
    }


def start(site, scenario, *rows, **others):
    run_jobs()
    return site.post(f"/sweeps/new/?scenario={scenario['id']}", form(*rows) | others).url


def previewed(site, scenario, *rows, **others):
    return site.post(f"/sweeps/new/preview/?scenario={scenario['id']}", form(*rows) | others).context["form"]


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
        ("gpus", "128-4096", [128, 256, 512, 1024, 2048, 4096]),
        ("gpus", "1,024 – 4,096", [1024, 2048, 4096]),
        ("gpus", "8..24 by 8", [8, 16, 24]),
        ("seq_len", "2k to 8k", [2048, 4096, 8192]),
        ("layout.zero_stage", "1-3", [1, 2, 3]),
        ("reliability.failures_per_gpu_day", "1e-3", [0.001]),
        ("hardware", "H100, H200, h100-sxm", ["h100-sxm", "h200-sxm"]),
        ("hardware", "H100 PCIe; t4 L4", ["h100-pcie", "t4", "l4"]),
        ("model", "Llama 3.1 8B, deepseek-r1", ["llama-3.1-8b", "deepseek-v3"]),
        ("hardware.usd_per_gpu_hour", "$2.50, $3, auto", [2.5, 3, None]),
        ("hardware.usd_per_gpu_hour", "$1-$2 by $0.50", [1, 1.5, 2]),
        ("budget_usd", "$1,000, $5M", [1000, 5_000_000]),
        ("deadline_days", "36 hours, 2 weeks", [1.5, 14]),
        ("deadline_days", "1 week to 3 weeks by 1 week", [7, 14, 21]),
        ("deadline_days", "1-3 weeks by 1 week", [7, 14, 21]),
        ("tokens", "1-4T", [10**12, 2 * 10**12, 4 * 10**12]),
        ("seq_len", "512-2k", [512, 1024, 2048]),
        ("gpus", "1 to 2k x10", [1, 10, 100, 1000]),
        ("recipe.compiled", "yes no", [True, False]),
    ],
)
def test_values_are_read_as_people_type_them(path, text, values):
    reading = read_row("training", path, text, builtin_catalog())
    assert (reading.values, reading.problem) == (values, "")


def test_auto_is_kept_where_it_is_one_of_a_fields_own_values():
    assert read_row("rl", "rollout.gpus", "none auto 8", builtin_catalog()).values == [None, "auto", 8]


@pytest.mark.parametrize(
    ("path", "text", "cause", "mended"),
    [
        ("hardware", "H100, B20", "Unknown hardware 'b20'", "H100, b200"),
        ("model", "llama-3.1", "Choose from", "llama-3.1-8b"),
        ("precision", "bf16, fp9", "fp9 cannot be used", "bf16, fp8"),
        ("hardware", "", "Give the values", "h200-sxm"),
        ("gpus", "100-500", "Say how to get from 100 to 500", "100 to 500 by 100"),
        ("tokens", "1T to 15T", "Say how to get from 1T to 15T", "1T to 15T by 1T"),
    ],
)
def test_what_cannot_be_read_is_one_pick_from_what_can(path, text, cause, mended):
    reading = read_row("training", path, text, builtin_catalog())
    assert cause in reading.problem
    assert mended in [picked for _, picked in reading.picks]
    assert read_row("training", path, mended, builtin_catalog()).problem == ""


@pytest.mark.parametrize(
    ("rows", "field", "cause"),
    [
        ([("gpus", "")], "values_0", "Give the values"),
        ([("gpus", "8, 0")], "values_0", "0 cannot be used. Give at least 1"),
        ([("gpus", "8, lots")], "values_0", "Cannot read 'lots'"),
        ([("gpus", "few-many")], "values_0", "Cannot read 'few'"),
        ([("model", "auto")], "__all__", "required"),
        ([("hardware.price", "cheap")], "values_0", "Unknown price"),
        ([("hardware", "[{accelerator: t4, colour: red}]")], "values_0", "Unknown key"),
        ([("layout.tp", "3, 5")], "__all__", "None of these points can run"),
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


def test_the_preview_foretells_just_the_points_that_fail(site, scenario):
    rows = [("hardware", "H100, A100"), ("layout.tp", "1, 3")]
    preview = previewed(site, scenario, *rows).preview()
    assert preview.axes[0] == ("Hardware", "NVIDIA H100 SXM5 80GB, NVIDIA A100 SXM4 80GB")
    assert [warning.partition(".")[0] for warning in preview.warnings] == ["2 of the 4 points cannot run"]
    route = start(site, scenario, *rows)
    run_jobs()
    assert [row.error for row in site.get(route).context["rows"]] == [False, True, False, True]


def test_the_preview_of_a_large_grid_says_how_much_it_checked(site, scenario, monkeypatch):
    monkeypatch.setattr("planner.sweeps.checks.MAX_TRIED", 5)
    preview = previewed(site, scenario, ("tokens", "1T to 9T by 1T")).preview()
    assert preview.warnings == ["Every value was checked, and 5 of the combinations. All those can run."]


def test_a_pick_opens_the_form_with_all_else_as_typed(site, scenario):
    typed = previewed(site, scenario, ("gpus", "8-32"), ("hardware", "h100, b20"), name="Mine & yours")
    picked = site.get(typed.rows()[1].picks[0][1]).context["form"]
    assert (picked["name"].value(), picked["values_0"].value(), picked.preview().points) == ("Mine & yours", "8-32", 6)


@pytest.mark.parametrize("spec", EVERY_KIND, ids=lambda spec: spec["kind"])
def test_fields_are_offered_by_labels_that_differ(site, owner, spec):
    choices = previewed(site, owner.save("Any", spec)).fields["field_0"].choices[1:]
    labels = [label for _, fields in choices for _, label in fields]
    assert len(set(labels)) == len(labels)
    assert not [label for label in labels + [group for group, _ in choices] if "_" in label]


@pytest.mark.parametrize(
    ("choice", "prices", "cheapest", "note"),
    [
        ({}, ["$1.00", "$3.00"], "The cheapest is point 1", "applies only to NVIDIA H100 SXM5 80GB"),
        ({"price": "all"}, ["$1.00", "$1.00"], "the cheapest is point 2", "Every point has the scenario’s own price"),
        ({"price": "none"}, ["$4.00", "$3.00"], "the cheapest is point 2", "is not used at any point"),
    ],
)
def test_sweeping_hardware_says_what_becomes_of_the_scenarios_own_price(site, owner, choice, prices, cheapest, note):
    for accelerator, usd in (("h100-sxm", 4), ("h200-sxm", 3)):
        Price.objects.filter(accelerator=accelerator).update(usd_per_gpu_hour=usd)
    scenario = owner.save("Ours", TRAINING | {"hardware": {"accelerator": "h100-sxm", "usd_per_gpu_hour": 1}})
    preview = previewed(site, scenario, ("hardware", "H100, H200"), **choice).preview()
    assert ([price[:5] for _, price in preview.prices], note in preview.warnings[0]) == (prices, True)
    route = start(site, scenario, ("hardware", "H100, H200"), **choice)
    run_jobs()
    page = site.get(route)
    assert [row.figures[-1][:2] for row in page.context["rows"]] == [("A GPU-hour", price) for price in prices]
    assert (cheapest in page.text, note in page.text) == (True, True)


def test_a_download_has_the_pages_headings_and_no_figures_for_what_does_not_fit(site, scenario):
    route = start(site, scenario, ("model", "llama-3.2-1b, llama-3.1-405b"))
    run_jobs()
    fits, too_big = downloaded(site, f"{route}?format=xlsx")
    assert (fits["Input: Model"], fits["Marks"]) == ("Llama 3.2 1B", "Frontier")
    assert fits["Cost (USD)"] == pytest.approx(24 * fits["Time (days)"] * fits["GPUs"] * fits["A GPU-hour (USD)"])
    assert (too_big["Marks"], too_big["Time (days)"], too_big["Cost (USD)"]) == ("Does not fit", None, None)


def test_a_sweep_of_minutes_is_charted_in_minutes(site, owner):
    route = start(site, owner.save("Tune", FINE_TUNE), ("hardware", "h100, a100"))
    run_jobs()
    chart = charts_in(site.get(route))["The frontier"]
    minutes = sorted(point.time * 24 * 60 for point in Sweep.objects.get().points.all())
    assert chart["layer"][0]["encoding"]["x"]["title"] == "Minutes"
    assert sorted({mark["time"] for mark in rows_in(chart)}) == pytest.approx(minutes)


def test_a_point_of_a_scenario_with_a_made_up_name_gets_a_name_that_is_true_of_it(site, owner):
    route = start(site, owner.save("Train Llama 3.2 1B on NVIDIA H100 SXM5 80GB", TRAINING), ("hardware", "b200"))
    site.post(f"{route}save/", {"point": "1"})
    assert Scenario.objects.latest("id").name == "Train Llama 3.2 1B on NVIDIA B200 SXM 180GB"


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


def test_the_table_is_filtered_and_sorted_and_a_point_is_saved(site, owner, scenario):
    vary = {"hardware.usd_per_gpu_hour": [3, 1, "<b>", 2]}
    route = f"/sweeps/{owner.create('sweeps/', {'scenario': scenario['id'], 'vary': vary})['id']}/"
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
    suggested = site.get(f"/sweeps/new/?scenario={scenario['id']}").context["form"].data
    path = start(site, scenario, (suggested["field_0"], suggested["values_0"]))
    run_jobs()
    assert [label for label, _ in site.get(path).context["headings"]][1:4] == ["GPUs", "Time", "Cost"]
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
