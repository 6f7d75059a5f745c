"""A training plan's whole run, recipe, command and remedies, wherever the plan is shown."""

import gzip
import json
from pathlib import Path

import pytest
import yaml
from django.utils.html import escape

import costmodel
from planner.capacity.models import Request
from planner.presentation import words
from planner.presentation.kinds import summarise
from planner.scenarios.models import Plan
from tests.support.capacity_pages import text
from tests.support.client import run_jobs
from tests.support.pages import charts_in, submit
from tests.support.specs import FINE_TUNE, TRAINING

DATA = Path(__file__).parents[1] / "data"


def first_release(table):
    """The first row of a table in the first release's backup."""
    lines = map(json.loads, gzip.decompress((DATA / "backups" / "1.jsonl.gz").read_bytes()).splitlines())
    columns = next(line["columns"] for line in lines if isinstance(line, dict) and line.get("table") == table)
    return dict(zip(columns, next(lines), strict=True))


@pytest.fixture
def planned(owner):
    def finished_plan(spec):
        scenario = owner.save("Any", spec, team="pretraining")
        run_jobs()
        return Plan.objects.get(pk=scenario["plan"]["id"])

    return finished_plan


@pytest.fixture(scope="module")
def result():
    return costmodel.estimate(TRAINING)


def test_the_whole_run_and_its_ranges_lead_every_page(site, owner, planned):
    plan, slower = planned(TRAINING), planned(TRAINING | {"gpus": 4})
    time, cost = (
        f"{write(plan.result[name])} ({words.span(plan.result['ranges'], name, write)})"
        for name, write in (("whole_run_days", words.days), ("whole_run_cost_usd", words.usd))
    )
    sweep = owner.create("sweeps/", {"scenario": plan.scenario_id, "vary": {"gpus": [4, 8]}})
    run_jobs()
    live = submit(site, site.get(f"/plans/{plan.pk}/copy/"), "/scenarios/estimate/training/")
    paths = (f"/plans/{plan.pk}/", f"/compare/?plans={slower.pk},{plan.pk}", f"/sweeps/{sweep['id']}/")
    for page in (live, *map(site.get, paths)):
        assert f"Budget for the whole run: {time} and {cost}" in text(page)
    for path in ("/", *paths):
        assert f"whole run {words.usd(plan.result['whole_run_cost_usd'])}" in text(site.get(path))


@pytest.mark.parametrize(
    ("targets", "said"),
    [
        ({"deadline_days": "12"}, "the deadline of 12 days"),
        ({"Budget_USD": "1.2k"}, "the budget of $1,200"),
        ({"deadline_days": 10, "budget_usd": 1000}, "the deadline of 10 days and the budget of $1,000"),
        ({"deadline_days": 15, "budget_usd": 1500}, None),
        ({"deadline_days": 9, "budget_usd": None}, None),
    ],
)
def test_a_target_that_only_steady_training_meets_is_named(result, targets, said):
    figures = {"days": 10, "whole_run_days": 15, "cost_usd": 1000, "whole_run_cost_usd": 1500}
    expected = said and f"Steady training meets {said}, but a whole run likely will not."
    assert summarise(result | figures, targets).overrun == expected


def test_the_page_and_the_live_estimate_warn_of_a_deadline_that_a_whole_run_misses(site, planned, result):
    plan = planned(TRAINING | {"deadline_days": (result["days"] + result["whole_run_days"]) / 2})
    live = submit(site, site.get(f"/plans/{plan.pk}/copy/"), "/scenarios/estimate/training/")
    for page in (live, site.get(f"/plans/{plan.pk}/")):
        assert "but a whole run likely will not" in page.text


@pytest.mark.parametrize(
    ("bottleneck", "sentence"),
    [
        ("compute", "Overheads take 44% of the run in all, and the largest is offloading to the host, at 14%."),
        ("offload", "take 44% of the run. The largest is offloading to the host, at 14%. A larger global batch"),
    ],
)
def test_the_bottleneck_gives_the_largest_overhead_and_their_total(result, bottleneck, sentence):
    parts = {"6nd_at_peak": 28, "kernels": 28, "offload": 14, "bubble": 12, "stragglers": 10, "failures": 8}
    assert sentence in summarise(result | {"days": 100, "days_breakdown": parts, "bottleneck": bottleneck}).bottleneck


def test_a_short_fine_tune_reads_in_minutes_with_its_stack_and_its_command(site, planned):
    plan = planned(FINE_TUNE)
    page = site.get(f"/plans/{plan.pk}/")
    assert f"takes {words.number(1440 * plan.result['days'])} minutes" in page.text
    assert "From 6ND to the planned minutes" in charts_in(page)
    formulas = {formula.name: formula.rule for formula in page.context["display"].exhibits.formulas}
    assert (formulas["Minutes"][-4:], formulas["GPU-hours"]) == ("÷ 60", "GPUs × minutes ÷ 60")
    assert ("Stack Hugging Face Trainer of" in text(page), "Host memory" in page.text) == (True, False)
    assert f'<pre id="command-1">{escape(plan.result["launch"]["command"])}</pre>' in page.text


def test_offload_shows_the_hosts_memory(site, planned):
    plan = planned(TRAINING | {"recipe": {"offload": ["optimizer"]}})
    assert f"Host memory {words.number(plan.result['host_memory_gib'])} GiB" in text(site.get(f"/plans/{plan.pk}/"))


def test_without_a_command_the_reason_is_given_and_no_settings(result):
    summary = summarise(result | {"launch": {"command": None, "note": "None is known.", "megatron_args": "--bf16"}})
    assert (summary.command, summary.command_note) == (None, "None is known.")


def test_each_remedy_opens_in_the_editor_as_a_spec_that_fits(site, planned):
    plan = planned(TRAINING | {"model": "llama-3.1-8b", "tokens": "1B", "gpus": 1})
    page, remedies = site.get(f"/plans/{plan.pk}/"), plan.result["remedies"]
    assert len(remedies) > 1
    for number, remedy in enumerate(remedies, 1):
        path = f"/plans/{plan.pk}/copy/?remedy={number}"
        assert (escape(remedy["change"]) in page.text, f'href="{path}"' in page.text) == (True, True)
        live = submit(site, site.get(path), "/scenarios/estimate/training/")
        assert f"takes {words.days(remedy['days'])}" in live.context["summary"].answer
    assert site.get(f"/plans/{plan.pk}/copy/?remedy=0").status_code == 404


def test_a_dataset_and_a_recipe_are_swept_and_each_size_of_dataset_has_its_own_frontier(owner, planned):
    scenario = planned(FINE_TUNE).scenario_id
    grids = ({"dataset.examples": ["1k", "9k"], "recipe.offload": ["activations"]}, {"tokens": ["1M", "9M"]})
    sweeps = [owner.create("sweeps/", {"scenario": scenario, "vary": vary}) for vary in grids]
    run_jobs()
    for sweep in sweeps:
        points = owner.read(f"sweeps/{sweep['id']}/points/")
        assert [(point["error"], point["on_frontier"], point["stack"]) for point in points] == [(None, True, "hf")] * 2


@pytest.mark.usefixtures("pool")
def test_what_the_first_release_stored_is_shown_compared_exported_and_requested(site, owner, planned):
    old, new, stored = planned(TRAINING), planned(TRAINING | {"gpus": 4}), first_release("scenarios.plan")
    kept = {name: stored[name] for name in ("spec", "catalog", "result", "headline", "cost_model_version")}
    Plan.objects.filter(pk=old.pk).update(**kept)
    page = text(site.get(f"/plans/{old.pk}/"))
    assert (stored["result"]["launch"]["megatron_args"] in page, "whole run:" in page) == (True, False)
    for path in ("/", f"/compare/?plans={old.pk},{new.pk}", f"/capacity/options/?scenario={old.scenario_id}"):
        assert site.get(path).status_code == 200
    rows = owner.read(f"reports/comparison/?plans={old.pk},{new.pk}")
    assert [row["whole_run_days"] for row in rows] == [None, new.result["whole_run_days"]]
    assert owner.get("reports/plans/?format=xlsx").status_code == 200
    made = owner.create("requests/", {"plan": old.pk, "whole_run": True})
    assert made["verdict"] == "matches"
    Request.objects.update(workload=first_release("capacity.request")["workload"], whole_run=False)
    assert owner.read(f"requests/{made['id']}/check/")["whole_run_days"] is None
    assert site.get(f"/requests/{made['id']}/").status_code == 200


@pytest.mark.usefixtures("pool")
def test_new_columns_follow_all_the_released_ones(owner, planned):
    plan = planned(TRAINING)
    released = yaml.load((DATA / "releases" / "0.1.0.yaml").read_bytes(), yaml.CSafeLoader)["report_columns"]
    sweep = owner.create("sweeps/", {"scenario": plan.scenario_id, "vary": {"gpus": [8]}})
    owner.create("requests/", {"plan": plan.pk})
    run_jobs()
    for recorded, route in {
        "reports/plans/": "reports/plans/",
        "reports/requests/": "reports/requests/",
        "reports/comparison/?scenarios=1,2": f"reports/comparison/?plans={plan.pk}",
        "sweeps/1/points/": f"sweeps/{sweep['id']}/points/",
    }.items():
        columns = released[f"/api/v1/{recorded}"]
        assert list(owner.read(route)[0])[: len(columns)] == columns
