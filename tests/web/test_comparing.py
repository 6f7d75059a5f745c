"""The list of scenarios and the compare page."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import escape

from planner.jobs.claims import claim_job
from planner.jobs.queue import waiting
from planner.presentation.words import days, usd
from planner.scenarios.models import Scenario
from tests.support.client import run_jobs
from tests.support.specs import CHAIN, EVERY_KIND, OFFLINE, SERVING, TRAINING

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
        f"B is both the fastest, at {days(result['days'] / 2)}, and the cheapest, at {usd(result['cost_usd'])}."
        in group.answer
    )
    assert "a token" in site.get(address(service, job, one_user)).context["groups"][0].answer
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
    scenarios = [owner.save(HTML, spec) for spec in (priced(2), recomputed, priced(2.5, gpus=32))]
    run_jobs()
    page = site.get(address(*scenarios))
    [group] = page.context["groups"]
    assert group.answer.startswith("C is the fastest")
    assert "A is the cheapest" in group.answer
    assert [("Slower and dearer", "warn") in row.badges for row in group.rows] == [False, True, False]
    assert "slower than A" in group.rows[1].verdict
    assert group.rows[1].verdict.endswith("A is faster and cheaper.")
    assert [row.cells[0].note for row in group.rows] == ["", "−50%", "4×"]
    assert [each.path for each in group.inputs] == ["gpus", "layout.recompute", "hardware.usd_per_gpu_hour"]
    assert "Recomputation" in [row.cells[0] for row in group.time.rows]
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
    assert site.get(f"{pinned.context['report_url']}&format=xlsx").status_code == 200


def test_two_plans_of_one_scenario_are_told_apart(site, owner, scenario):
    newer = owner.patch(f"scenarios/{scenario['id']}/", {"spec": TRAINING | {"tokens": "2T"}}).json()
    run_jobs()
    [group] = site.get(f"/compare/?plans={scenario['plan']['id']},{newer['plan']['id']}").context["groups"]
    assert group.rows[1].name.startswith(f"Baseline, plan {newer['plan']['id']} of")
    assert [(each.path, each.cells) for each in group.inputs] == [("tokens", [("1T", False), ("2T", True)])]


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


def test_with_one_scenario_the_page_offers_the_others(site, owner, scenario):
    other = owner.save("Other", CHAIN)
    assert site.get(address(scenario)).context["others"] == [(other["id"], "Other")]
    assert "Choose what to compare" in site.get("/compare/").text


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("scenarios=one,2", "where an id should be"),
        ("scenarios=999998,999999", "There is no scenario 999998, 999999"),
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
