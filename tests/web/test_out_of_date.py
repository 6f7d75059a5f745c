"""Figures that are out of date: where they are marked, and running them again."""

import pytest
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext

import costmodel
from costmodel.catalog import Catalog
from costmodel.catalog.builtin import builtin_catalog
from hardware_catalog.models import Accelerator, Cluster, Price
from planner.catalog.tables import current_catalog
from planner.model_configs.models import ModelConfig
from planner.scenarios.models import Plan, Scenario
from planner.scenarios.staleness import Basis, out_of_date
from planner.sweeps.models import Point, Sweep
from planner.sweeps.staleness import out_of_date_sweeps
from tests.support.client import run_jobs
from tests.support.downloads import downloaded
from tests.support.measured import CLUSTER, SETTINGS, steps_csv
from tests.support.pages import charts_in, rows_in
from tests.support.specs import PROJECT, SERVING, TINY_CONFIG, TRAINING

MATMUL = {"kind": "matmul", "hardware": "h100-sxm", "m": 64, "n": 64, "k": 64}
OWN_PRICE = {"accelerator": "h100-sxm", "usd_per_gpu_hour": 2}
H100, H200 = (builtin_catalog().accelerators[key].name for key in ("h100-sxm", "h200-sxm"))


def set_price(accelerator, usd):
    Price.objects.filter(accelerator=accelerator).update(usd_per_gpu_hour=usd)


def changes(*scenarios):
    stale = out_of_date(scenario["plan"]["id"] for scenario in scenarios)
    return [stale.get(scenario["plan"]["id"], []) for scenario in scenarios]


@pytest.fixture
def overtaken(owner):
    """The H100 was the cheaper, at $1 against $2, and then its price went to $9."""
    set_price("h100-sxm", 1)
    set_price("h200-sxm", 2)
    scenarios = [owner.save(name, TRAINING | {"hardware": name}) for name in ("H100", "H200")]
    run_jobs()
    set_price("h100-sxm", 9)
    return ",".join(str(scenario["id"]) for scenario in scenarios)


def test_a_comparison_marks_its_verdict_rows_chart_and_files_and_one_click_mends_it(site, owner, overtaken):
    address, change = f"/compare/?scenarios={overtaken}", f"A GPU-hour on {H100} has gone from $1.00 to $9.00."
    page = site.get(address)
    (group,) = page.context["groups"]
    assert ("“H100” is the cheapest" in group.summary.answer, group.is_out_of_date) == (True, True)
    assert group.summary.caveats[0].startswith("The figures of “H100” are out of date")
    assert [("Out of date", "warn") in row.badges for row in group.rows] == [True, False]
    assert page.context["stale"].changes == [change]
    points = rows_in(charts_in(page)["Time against cost"])
    assert [point["standing"] for point in points] == ["Out of date", "Unbeaten"]
    for file in ("csv", "xlsx"):
        rows = downloaded(site, f"{address}&format={file}")
        assert rows[0]["Marks"] == "Cheapest; Baseline; Out of date"
        assert [row["What is out of date"] for row in rows] == [change, None]
    assert [row["out_of_date"] for row in owner.read(f"reports/comparison/?scenarios={overtaken}")] == [True, False]

    assert site.post(page.context["rerun_url"]).url == address
    site.post(page.context["rerun_url"])
    run_jobs()
    mended = site.get(address)
    assert mended.context["groups"][0].summary.why_title == "Why “H200” is the cheapest"
    assert ("Out of date" in mended.text, Plan.objects.count()) == (False, 3)


def test_a_comparison_of_fixed_plans_moves_on_to_the_new_ones(site, overtaken):
    old, fresh = Plan.objects.order_by("id").values_list("id", flat=True)
    rerun = site.post(f"/compare/rerun/?plans={old},{fresh}&baseline={old}")
    new = Plan.objects.latest("id").pk
    assert rerun.url == f"/compare/?plans={new},{fresh}&baseline={new}"
    earlier = site.get(f"/compare/?plans={old},{fresh}").context["stale"]
    assert (earlier.count, earlier.rerunnable) == (1, [])


def test_the_list_marks_all_and_reruns_only_those_that_the_user_may_change(site, owner, outsider, overtaken):
    theirs = outsider.save("Theirs", SERVING)
    run_jobs()
    set_price("h100-sxm", 8)
    page = site.get("/")
    assert (page.text.count(">Out of date</span>"), "Run 1 of them again" in page.text) == (2, True)
    assert [row["Marks"] for row in downloaded(site, "/?format=xlsx")] == ["Out of date", None, "Out of date"]
    every_plan = ",".join(map(str, Plan.objects.values_list("id", flat=True)))
    assert site.post("/scenarios/rerun/?search=h100", {"plans": every_plan}).url == "/?search=h100"
    assert {each.name: each.plans.count() for each in Scenario.objects.all()} == {"H100": 2, "H200": 1, "Theirs": 1}
    assert changes(theirs) == [[f"A GPU-hour on {H100} has gone from $9.00 to $8.00."]]


def test_a_scenario_that_can_no_longer_run_is_named_and_does_not_stop_the_others(site, owner, overtaken):
    owner.save("On a cluster", TRAINING | {"hardware": "dgx-a100"})
    run_jobs()
    Cluster.objects.filter(key="dgx-a100").delete()
    plans = ",".join(map(str, site.get("/").context["stale"].rerunnable))
    page = site.post("/scenarios/rerun/", {"plans": plans}, follow=True)
    assert "1 plan is being run again" in page.text
    assert "“On a cluster” needs an edit before it can run again." in page.text


def test_a_price_counts_only_where_it_moves_a_cost(owner):
    ranking = TRAINING | {"hardware": "h200-sxm", "compare_hardware": ["h100-sxm"]}
    specs = (PROJECT, ranking, TRAINING | {"hardware": OWN_PRICE}, MATMUL, TRAINING | {"hardware": "h200-sxm"})
    saved = [owner.save("Any", spec) for spec in specs]
    run_jobs()
    dearest = Price.objects.filter(accelerator="h100-sxm", basis="on_demand").latest("usd_per_gpu_hour")
    Price.objects.filter(pk=dearest.pk).update(usd_per_gpu_hour=F("usd_per_gpu_hour") + 1)  # The median stays.
    assert changes(*saved) == [[]] * 5
    set_price("h100-sxm", 9)
    assert [len(each) for each in changes(*saved)] == [1, 1, 0, 0, 0]


def test_edits_are_told_by_names_and_labels(owner):
    saved = owner.save("Any", TRAINING | {"hardware": "dgx-h100"})
    run_jobs()
    Accelerator.objects.filter(key="h100-sxm").update(memory_bandwidth_gb_s=3000)
    Cluster.objects.filter(key="dgx-h100").update(gpus_per_node=4)
    ModelConfig.objects.filter(key="llama-3.2-1b").update(hf_config=TINY_CONFIG)
    cluster = builtin_catalog().clusters["dgx-h100"].name
    assert changes(saved)[0] == [
        f"The catalog has changed for {H100}: memory bandwidth in GB/s from 3350 to 3000.",
        f"The catalog has changed for {cluster}: GPUs per node from 8 to 4.",
        "The catalog has changed for Llama 3.2 1B: its config.json.",
    ]


def test_a_name_that_has_come_to_mean_another_model_is_a_change(owner):
    saved = owner.save("Any", {"kind": "model", "model": "deepseek-r1"})
    run_jobs()
    owner.create("models/", {"key": "deepseek-r1", "name": "Our R1", "hf_config": TINY_CONFIG})
    assert changes(saved)[0] == [f"What was taken to be {builtin_catalog().models['deepseek-v3'].name} is now Our R1."]


def test_a_calibration_outdates_the_kinds_that_use_it_until_they_are_run_again(admin):
    def save_both():
        saved = [admin.save("Any", spec | {"hardware": CLUSTER}) for spec in (TRAINING, MATMUL)]
        run_jobs()
        return saved

    before = save_both()
    settings = "&".join(f"{name}={value}" for name, value in SETTINGS.items())
    admin.post(f"clusters/{CLUSTER}/runs/?{settings}", steps_csv(1.3))
    fit = admin.create(f"clusters/{CLUSTER}/calibrations/", None)
    run_jobs()
    admin.post(f"calibrations/{fit['id']}/activate/")
    (change,), unchanged = changes(*before)
    assert (change.endswith("now has version 1 of its calibration switched on."), unchanged) == (True, [])
    assert changes(*save_both()) == [[], []]


def test_no_entry_differs_from_its_own_stored_copy(db):
    today = current_catalog()
    stored = Catalog.from_stored(today.model_dump(mode="json"))
    hardware, version = [*today.accelerators, *today.clusters], costmodel.__version__
    assert Basis("training", version, stored, hardware, list(today.models)).changes(today) == []


def sweep_of(api, spec, vary):
    return api.create("sweeps/", {"scenario": api.save("Any", spec)["id"], "vary": vary})["id"]


def test_a_sweep_is_marked_in_its_list_page_and_file_and_is_run_again_once(site, owner):
    set_price("h100-sxm", 1)
    set_price("h200-sxm", 2)
    old = sweep_of(owner, TRAINING, {"hardware": ["h100-sxm", "h200-sxm"]})
    run_jobs()
    assert "Out of date" not in site.get("/sweeps/").text
    set_price("h100-sxm", 9)
    assert "1 sweep here is out of date" in site.get("/sweeps/").text
    assert "The cheapest is point 1" in site.get(f"/sweeps/{old}/").text
    assert "This sweep is out of date" in site.get(f"/sweeps/{old}/").text
    assert [row["Marks"] for row in downloaded(site, f"/sweeps/{old}/?format=csv")] == ["Frontier; Out of date"] * 2

    new = site.post("/sweeps/rerun/", {"sweeps": old}).url
    site.post("/sweeps/rerun/", {"sweeps": old})
    run_jobs()
    assert Sweep.objects.count() == 2
    assert "Both the fastest and the cheapest is point 2" in site.get(new).text
    for page in (site.get("/sweeps/").text, site.get(f"/sweeps/{old}/").text):
        assert ("Out of date" in page, f'<a href="{new}">run again</a>' in page, "Run it again" in page) == (
            True,
            True,
            False,
        )


def test_a_sweep_rests_only_on_what_its_points_use(owner):
    sweeps = [
        sweep_of(owner, TRAINING, {"gpus": [8]}),
        sweep_of(owner, TRAINING, {"hardware.usd_per_gpu_hour": [1, None]}),
        sweep_of(owner, TRAINING, {"hardware.usd_per_gpu_hour": [0, 1]}),
        sweep_of(owner, TRAINING, {"hardware": ["h200-sxm", "nonsense", 5]}),
        sweep_of(owner, {"kind": "model", "model": "gpt2"}, {"model": ["phi-4"]}),
    ]
    run_jobs()
    set_price("h100-sxm", 9)
    ModelConfig.objects.filter(key="gpt2").update(hf_config=TINY_CONFIG)
    assert sorted(out_of_date_sweeps(sweeps)) == sweeps[:2]
    ModelConfig.objects.filter(key="phi-4").update(hf_config=TINY_CONFIG)
    Point.objects.filter(sweep=sweeps[2]).update(cost_model_version="0.0.1")
    assert sorted(out_of_date_sweeps(sweeps)) == [*sweeps[:3], sweeps[4]]


def test_marking_many_takes_as_many_queries_as_marking_two(site, owner):
    def queries(count, memory_gb):
        scenarios = [owner.save("Any", MATMUL, team="pretraining")["id"] for _ in range(count)]
        for scenario in scenarios:
            owner.create("sweeps/", {"scenario": scenario, "vary": {"m": [scenario]}})
        run_jobs()
        Accelerator.objects.filter(key="h100-sxm").update(memory_gb=memory_gb)
        with CaptureQueriesContext(connection) as captured:
            for path in ("/", "/sweeps/", f"/compare/?scenarios={','.join(map(str, scenarios))}"):
                assert "Run them all again" in site.get(path).text
        return len(captured)

    assert queries(2, 81) == queries(5, 82)


def test_dashboards_are_told_which_plans_and_points_are_out_of_date(owner, overtaken):
    dearer, same = map(int, overtaken.split(","))
    marks = {row["scenario_id"]: row["out_of_date"] for row in owner.read("reports/plans/")}
    assert marks == {dearer: True, same: False}
    sweep = owner.create("sweeps/", {"scenario": same, "vary": {"gpus": [8]}})
    run_jobs()
    assert [row["out_of_date"] for row in owner.read(f"sweeps/{sweep['id']}/points/")] == [False]
    set_price("h200-sxm", 3)
    assert [row["out_of_date"] for row in owner.read(f"sweeps/{sweep['id']}/points/")] == [True]
