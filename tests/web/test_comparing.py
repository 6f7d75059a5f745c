"""The list of scenarios and the compare page."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import escape

from planner.jobs.claims import claim_job
from planner.jobs.queue import waiting
from planner.presentation.words import days, usd
from planner.scenarios.models import Plan, Scenario
from planner.sweeps.models import Sweep
from tests.support.client import run_jobs
from tests.support.downloads import downloaded
from tests.support.pages import charts_in, rows_in
from tests.support.specs import CHAIN, EVERY_KIND, FINE_TUNE, OFFLINE, SERVING, TRAINING

H100, H200, B200 = "NVIDIA H100 SXM5 80GB", "NVIDIA H200 SXM 141GB", "NVIDIA B200 SXM 180GB"
HTML = '<img src=x onerror="alert(1)"></script>'


def listed(site, query=""):
    return [scenario.name for scenario, _ in site.get(f"/?{query}").context["rows"]]


def address(*scenarios):
    return f"/compare/?scenarios={','.join(str(scenario['id']) for scenario in scenarios)}"


def priced(usd, **changes):
    return TRAINING | {"hardware": {"accelerator": "h100-sxm", "usd_per_gpu_hour": usd}} | changes


def test_the_list_is_narrowed_by_words_owner_kind_and_tag(site, owner, outsider):
    assert "No scenarios yet" in site.get("/").text
    owner.save("Ours", TRAINING, team="pretraining", tags=["q3"])
    outsider.save("Theirs", CHAIN)
    assert listed(site) == ["Theirs", "Ours"]
    for query in ("search=h100", "owner=@me", "owner=pretraining", "kind=training", "tag=q3"):
        assert listed(site, query) == ["Ours"]
    for query in ("search=nothing", "search=%00", "tag=gone", "archived=on"):
        assert "Nothing matches" in site.get(f"/?{query}").text


def test_search_finds_what_a_row_shows(site, owner):
    owner.save("First", SERVING | {"hardware": "aws-p5"})
    owner.save("Second", TRAINING | {"hardware": "mi300x", "model": "llama-3.1-405b"})
    run_jobs()
    owner.save("Third", CHAIN)
    for words in ("serving", "NVIDIA", "h100", "Serving · Llama 3.2 1B on NVIDIA H100 SXM5 80GB"):
        assert listed(site, f"search={words}") == ["First"]
    assert listed(site, "search=amd") == listed(site, "search=does not fit") == ["Second"]
    assert listed(site, "search=queued") == ["Third"]
    assert listed(site, "search=bottleneck") == []


def test_ticks_go_with_the_filters_and_the_pages_and_then_to_the_comparison(site, owner, monkeypatch):
    monkeypatch.setattr("web.library.PAGE_SIZE", 1)
    old, new = (owner.save(name, CHAIN)["id"] for name in ("Old", "New"))
    ticks = f"scenarios={old}&scenarios={new}"
    for query, elsewhere in (("", {"Old"}), ("page=2", {"New"}), ("search=nothing", {"Old", "New"})):
        page = site.get(f"/?{ticks}&{query}")
        assert {name for _, name in page.context["ticked_elsewhere"]} == elsewhere
        assert page.text.count(" checked>") == 2
    assert site.get(f"/?{ticks}&search=old&then=compare").url == f"/compare/?scenarios={old},{new}"
    assert site.get(f"/?{ticks}&kind=chain&then=project").url == f"/scenarios/new/project/?scenarios={old},{new}"
    assert listed(site, "scenarios=x&then=y") == ["New"]


def test_offline_jobs_are_listed_and_compared_by_their_days_and_services_by_their_month(site, owner):
    doubled = OFFLINE | {"gpus": 2, "layout": {"tp": 1, "pp": 1}}
    specs = (SERVING | {"load": {"concurrency": 1}}, SERVING, OFFLINE, doubled)
    one_user, service, job, wider = (owner.save("Any", spec) for spec in specs)
    run_jobs()
    _, overview = site.get("/").context["rows"][1]
    result = owner.plan_of(job)["result"]
    assert (overview.time, overview.cost) == (days(result["days"]), usd(result["cost_usd"]))

    def cells(*scenarios):
        (group,) = site.get(address(*scenarios)).context["groups"]
        return [{cell.label: cell for cell in row.cells} for row in group.rows]

    jobs, mixed = cells(job, wider), cells(service, job)
    assert (jobs[1]["Time"].note.endswith("−50%"), "A month" in jobs[1]) == (True, False)
    (group,) = site.get(address(job, wider)).context["groups"]
    assert (
        f"“Any, plan {wider['plan']['id']}” is both the fastest, at {days(result['days'] / 2)}, "
        f"and the cheapest, at {usd(result['cost_usd'])}." == group.summary.answer
    )
    assert "a token" in site.get(address(service, job, one_user)).context["groups"][0].summary.answer
    assert (mixed[0]["Time"].value, mixed[1]["A month"].value) == ("–", "–")
    assert mixed[0]["A month"].value == usd(730 * result["hardware"]["usd_per_gpu_hour"])


def test_an_archived_scenario_leaves_the_list_until_it_is_restored(site, scenario):
    route = f"/scenarios/{scenario['id']}/archive/"
    assert site.get(route).status_code == 405
    site.post(route)
    assert (listed(site), listed(site, "archived=on")) == ([], ["Baseline"])
    site.post(route, {"restore": ""})
    assert listed(site) == ["Baseline"]


def test_a_bad_tag_leaves_the_old_ones_and_says_why(site, owner, scenario):
    route = f"/scenarios/{scenario['id']}/tags/"
    site.post(route, {"tags": " Q3 budget, shortlist;, "})
    assert "at most 40 characters" in site.post(route, {"tags": "x" * 41}, follow=True).text
    assert owner.read(f"scenarios/{scenario['id']}/")["tags"] == ["q3 budget", "shortlist"]


@pytest.mark.parametrize(
    ("who", "statuses"), [("teammate", [302] * 3), ("outsider", [302, 403, 403]), ("viewer", [403] * 3)]
)
def test_writers_clone_and_only_editors_tag_or_archive(client, request, scenario, who, statuses):
    client.force_login(request.getfixturevalue(who).user)
    actions = ("clone", "tags", "archive")
    assert [client.post(f"/scenarios/{scenario['id']}/{action}/").status_code for action in actions] == statuses


def test_a_clone_whose_hardware_has_gone_says_so(site, admin):
    admin.create("accelerators/", {"key": "ours", "memory_gb": 80, "memory_bandwidth_gb_s": 3000, "bf16_tflops": 900})
    scenario = admin.save("Ours", TRAINING | {"hardware": "ours"})
    assert admin.delete("accelerators/ours/").status_code == 204
    assert "Unknown hardware" in site.post(f"/scenarios/{scenario['id']}/clone/", follow=True).text
    assert Scenario.objects.count() == 1


def test_the_page_says_what_is_best_what_is_beaten_and_why(site, owner):
    recomputed = priced(4, layout=TRAINING["layout"] | {"recompute": "full"}, gpus=4)
    specs = {"Plain": priced(2), HTML: recomputed, "Wide": priced(2.5, gpus=32)}
    scenarios = [owner.save(name, spec) for name, spec in specs.items()]
    run_jobs()
    page = site.get(address(*scenarios))
    [group] = page.context["groups"]
    assert group.summary.answer.startswith("“Wide” is the fastest")
    assert "“Plain” is the cheapest" in group.summary.answer
    assert [("Slower and dearer", "warn") in row.badges for row in group.rows] == [False, True, False]
    assert "slower than “Plain”" in group.rows[1].verdict
    assert group.rows[1].verdict.endswith("“Plain” is faster and cheaper.")
    assert [row.cells[0].note for row in group.rows] == ["", "−50%", "4×"]
    inputs, time = group.tables
    assert [each.label for each in inputs.rows] == ["GPUs", "Recomputation", "Price per GPU-hour"]
    assert ("Recomputation" in [row.label for row in time.rows], time.names) == (True, list(specs))
    assert "Why “Plain” is the cheapest" in page.text
    assert escape(HTML) in page.text
    assert "<img src=x" not in page.text


def test_the_page_owns_up_to_close_calls_and_unlike_work(site, owner):
    scenarios = [owner.save("Any", spec) for spec in (TRAINING, TRAINING | {"global_batch": 72, "tokens": "0.99T"})]
    run_jobs()
    page = site.get(address(*scenarios))
    assert (
        "The lead on time and on cost is smaller than the uncertainty. They do not all do the same work." in page.text
    )
    assert "though it does different work, and by less than the uncertainty" in page.text
    assert page.context["groups"][0].rows[1].cells[1].note.startswith("≈ ")


def test_links_change_the_baseline_remove_a_row_and_pin_the_plans(site, owner):
    scenarios = [owner.save(name, CHAIN | {"dims": [2, 3, edge]}) for name, edge in (("a", 4), ("b", 8), ("c", 16))]
    run_jobs()
    rebased = site.get(site.get(address(*scenarios)).context["groups"][0].rows[1].baseline_url)
    rows = rebased.context["groups"][0].rows
    assert [row.cells[0].note for row in rows] == ["−50%", "", "2×"]
    assert rows[1].removal_url == address(scenarios[0], scenarios[2])
    owner.patch(f"scenarios/{scenarios[0]['id']}/", {"spec": CHAIN})
    run_jobs()
    pinned = site.get(rebased.context["pinned_url"])
    assert [row.cells[0].note for row in pinned.context["groups"][0].rows] == ["−50%", "", "2×"]


def test_two_plans_of_one_scenario_are_told_apart(site, owner, scenario):
    newer = owner.patch(f"scenarios/{scenario['id']}/", {"spec": TRAINING | {"tokens": "2T"}}).json()
    run_jobs()
    [group] = site.get(f"/compare/?plans={scenario['plan']['id']},{newer['plan']['id']}").context["groups"]
    assert group.rows[1].name == f"Baseline, plan {newer['plan']['id']}"
    (tokens,) = group.tables[0].rows
    assert (tokens.label, [(cell.value, cell.differs) for cell in tokens.cells]) == (
        "Tokens",
        [("1T", False), ("2T", True)],
    )


@pytest.mark.parametrize("half", [0, 1])
def test_every_kind_and_state_can_stand_side_by_side(site, owner, half):
    """Two of every kind are more than fit on the page, so half of the kinds have a second plan at a time."""
    failed = owner.save("Failed", TRAINING)
    claim_job(waiting().get().pk).fail("It ran out of memory.")
    specs = [*EVERY_KIND, *EVERY_KIND[half::2], TRAINING | {"model": "llama-3.1-405b"}, priced(0)]
    scenarios = [failed, *(owner.save("Any", spec) for spec in specs)]
    assert site.get(address(*scenarios)).context["is_waiting"]
    run_jobs()
    page = site.get(address(*scenarios))
    assert (len(page.context["groups"]), page.context["is_waiting"]) == (len(EVERY_KIND), False)
    assert "It ran out of memory." in page.text
    assert "Does not fit" in page.text
    assert len(downloaded(site, f"{address(*scenarios)}&format=csv")) == len(scenarios)
    assert len(downloaded(site, "/?format=csv")) == len(scenarios)


@pytest.mark.parametrize("file", ["csv", "xlsx"])
def test_a_download_is_as_on_the_page(site, owner, file):
    scenarios = [owner.save("Fits", priced(2)), owner.save("=Too big", priced(2, model="llama-3.1-405b"))]
    run_jobs()
    result = owner.plan_of(scenarios[0])["result"]
    fits, too_big = downloaded(site, f"{address(*scenarios)}&format={file}")
    figures = [float(fits[heading]) for heading in ("Time (days)", "Cost (USD)", "Cost, whole run (USD)")]
    assert figures == pytest.approx([result["days"], 2 * result["gpu_hours"], 2 * result["whole_run_gpu_hours"]])
    filled = {heading: str(cell) for heading, cell in too_big.items() if cell is not None}
    assert filled.pop("Findings").startswith("It needs")
    assert filled == {
        "Scenario": "'=Too big" if file == "csv" else "=Too big",
        **{"Kind": "Training", "Marks": "Does not fit", "GPUs": "8", "Input: Model": "Llama 3.1 405B"},
    }
    assert not [heading for heading in fits if "_" in heading]


def test_when_one_of_those_compared_is_deleted_the_rest_are_shown(site, owner):
    scenarios = [owner.save(name, CHAIN) for name in ("Gone", "Kept", "Also kept")]
    run_jobs()
    by_plan = "/compare/?plans=" + ",".join(str(each["plan"]["id"]) for each in scenarios)
    shared = f"{address(*scenarios)}&baseline={scenarios[0]['id']}"
    owner.delete(f"scenarios/{scenarios[0]['id']}/")
    for path in (shared, by_plan):
        page = site.get(path)
        assert [row.name for row in page.context["groups"][0].rows] == ["Kept", "Also kept"]
        assert "in this address has been deleted. The rest are shown." in page.text
    owner.delete(f"scenarios/{scenarios[1]['id']}/")
    assert "2 of the scenarios in this address have been deleted. Only one is left." in site.get(shared).text
    owner.delete(f"scenarios/{scenarios[2]['id']}/")
    assert "The scenarios in this address have been deleted." in site.get(f"{shared}&format=xlsx").text


def test_a_job_of_minutes_is_charted_and_tabled_in_minutes(site, owner):
    scenarios = [owner.save(f"Tune it on {key}", FINE_TUNE | {"hardware": key}) for key in ("h100", "a100")]
    run_jobs()
    minutes = [owner.plan_of(each)["result"]["days"] * 24 * 60 for each in scenarios]
    page = site.get(address(*scenarios))
    points, time = rows_in(charts_in(page)["Time against cost"]), page.context["groups"][0].tables[-1]
    assert [(point["label"], point["time"]) for point in points] == [
        ("… h100", pytest.approx(minutes[0])),
        ("… a100", pytest.approx(minutes[1])),
    ]
    assert time.title == "Where the time differs, in minutes"
    totals = [float(cell.value) for cell in time.rows[-1].cells]
    assert totals == pytest.approx([minutes[0], minutes[1] - minutes[0]], abs=0.01)


def test_clone_compare_and_sweep_act_on_the_plan_that_is_shown(site, owner):
    saved = owner.save(f"Train Llama 3.2 1B on {H100}", TRAINING)
    owner.patch(f"scenarios/{saved['id']}/", {"spec": TRAINING | {"hardware": "b200"}})
    run_jobs()
    earlier = saved["plan"]["id"]
    page = site.get(f"/plans/{earlier}/").text
    compare, sweep, clone = f"/compare/?plans={earlier}", f"/sweeps/new/?plan={earlier}", f"/plans/{earlier}/clone/"
    assert [f'="{path}"' in page for path in (compare, sweep, clone)] == [True] * 3
    both = site.get(f"{compare},{Plan.objects.latest('id').pk}").context["groups"][0]
    assert [row.name for row in both.rows] == [f"Train Llama 3.2 1B on {H100}", f"Train Llama 3.2 1B on {B200}"]
    site.post(sweep, {"field_0": "gpus", "values_0": "8"})
    assert (Sweep.objects.get().spec, Sweep.objects.get().name) == (TRAINING, f"Train Llama 3.2 1B on {H100}, by GPUs")
    site.post(clone)
    copy = Scenario.objects.latest("id")
    assert (copy.spec, copy.name) == (TRAINING, f"Train Llama 3.2 1B on {H100} (copy)")
    moved = owner.patch(f"scenarios/{copy.pk}/", {"spec": TRAINING | {"hardware": "h200-sxm"}}).json()
    assert moved["name"] == f"Train Llama 3.2 1B on {H200}"


def test_with_one_scenario_the_page_offers_the_others(site, owner, scenario):
    other = owner.save("Other", CHAIN)
    assert site.get(address(scenario)).context["others"] == [(other["id"], "Other")]
    assert "Choose what to compare" in site.get("/compare/").text


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("scenarios=one,2", "where an id should be"),
        ("scenarios=1&plans=1", "not both"),
        ("scenarios=" + ",".join(map(str, range(1, 22))), "at most 20"),
    ],
)
def test_a_bad_address_says_what_is_wrong(site, query, cause):
    page = site.get(f"/compare/?{query}")
    assert (page.status_code, cause in page.text) == (400, True)


def test_the_pages_make_as_many_queries_for_many_scenarios_as_for_two(site, owner):
    def queries(count):
        scenarios = [owner.save("Any", CHAIN, team="pretraining", tags=["q3"]) for _ in range(count)]
        run_jobs()
        with CaptureQueriesContext(connection) as captured:
            site.get("/")
            site.get(address(*scenarios))
        return len(captured)

    assert queries(2) == queries(8)
