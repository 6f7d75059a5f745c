"""The top of a plan's page: what to book, the one caveat, and how many of each command to run."""

import re
from functools import cache

import pytest

import costmodel
from costmodel.core.wording import counted
from planner.catalog.tables import current_catalog
from planner.presentation import words
from planner.presentation.caveat import OUTSIDE_THE_RANGE
from planner.presentation.kinds import summarise
from planner.scenarios.models import Plan
from planner.scenarios.names import made_up_name
from tests.support.capacity import POOL
from tests.support.capacity_pages import text
from tests.support.client import run_jobs
from tests.support.projects import filed, hours
from tests.support.specs import FINE_TUNE, OFFLINE, POOLS, PROJECT, RL, SERVING, SIZED, TRAINING

PRICED = {"hardware": {"accelerator": "h100-sxm", "usd_per_gpu_hour": 2}}
WITH_A_SPARE = TRAINING | {"reliability": {"spare_nodes": 1}}


@pytest.fixture
def large_pool(admin):
    return admin.create("pools/", POOL | {"gpus": 1024})


@pytest.fixture
def planned(owner):
    def finished_scenario(spec):
        scenario = owner.save("Any", spec, team="pretraining")
        run_jobs()
        return scenario

    return finished_scenario


def page_of(site, scenario, **query):
    return site.get(f"/plans/{scenario['plan']['id']}/", query)


@cache
def training():
    return costmodel.estimate(TRAINING | PRICED)


def test_a_run_is_booked_whole_with_its_spares_in_whole_nodes_and_hours():
    """12 GPUs and 8 spare are 3 nodes. At $2, 24 GPUs for 10 hours cost $480, and for 7 to 13 hours $336 to $624."""
    spread = {"whole_run_days": {"low": 6.5 / 24, "high": 12.5 / 24}}
    figures = {"gpus": 12, "spare_gpus": 8, "whole_run_days": 9.1 / 24, "ranges": training()["ranges"] | spread}
    assert [(each.value, each.note) for each in summarise(training() | figures).to_book.figures] == [
        ("24 GPUs", "3 nodes of 8: 12 at work, 8 spare and 4 to fill a node"),
        ("10 hours", "the work takes 9.1 hours; 80% range: 6.5 hours to 12.5 hours"),
        ("$480", "80% range: $336 to $624"),
        ("240", "80% range: 168 to 312"),
    ]


@pytest.mark.usefixtures("large_pool")
@pytest.mark.parametrize(
    "spec",
    [
        WITH_A_SPARE,
        FINE_TUNE,
        RL,
        OFFLINE | {"gpus": 10},
        SERVING,
        SIZED | {"gpus": 12},
        SIZED | {"traffic": {"monthly_growth": 0.3, "months": 6}},
    ],
    ids=["training", "fine-tune", "rl", "offline", "service", "service on given GPUs", "growing service"],
)
def test_the_page_says_to_book_what_its_request_form_asks_for(site, planned, spec):
    page = page_of(site, planned(spec | PRICED))
    form = site.get(re.search(r'href="([^"]*)">Request GPUs', page.text)[1].replace("&amp;", "&")).context
    check, days = form["check"], form["days"]
    asked = [counted(check["gpus"], "GPU"), words.days(days) if days else "No end"]
    asked.append(words.usd(check["cost_usd"] if days else 730 * check["usd_per_hour"]))
    assert [each.value for each in page.context["display"].summary.to_book.figures[:3]] == asked


@pytest.mark.usefixtures("large_pool")
@pytest.mark.parametrize("cap", [{}, {"max_gpus": 32}])
def test_a_project_says_to_book_what_its_stages_requests_ask_for(site, owner, planned, cap):
    stages = [
        {"name": "trials", "spec": TRAINING | PRICED | {"gpus": 16}, "runs": 4, "contingency": 0.1},
        {"name": "evaluation", "spec": OFFLINE | PRICED, "runs": 2, "after": ["trials"]},
        {"name": "service", "spec": SERVING | PRICED, "days": 30, "after": ["evaluation"], "contingency": 0.5},
    ]
    scenario = planned({"kind": "project", "stages": stages, **cap})
    asked = {name: (each["gpus"], hours(each)) for name, each in filed(owner, scenario).items()}
    to_book = page_of(site, scenario).context["display"].summary.to_book
    expected = {name: [str(gpus), words.days(length / 24)] for name, (gpus, length) in asked.items()}
    assert {row.cells[0]: [row.cells[2], row.cells[4]] for row in to_book.by_stage.rows} == expected
    assert to_book.figures[0].value == f"{asked['trials'][0]} GPUs"
    assert to_book.figures[2].value == words.usd(2 * sum(gpus * length for gpus, length in asked.values()))
    trials = page_of(site, scenario, stage="trials")
    assert trials.context["display"].summary.to_book.figures[1].value == expected["trials"][1]
    assert f"each of the stage's 4 runs, {2 if cap else 4} at a time" in text(trials)


def test_nothing_is_to_be_booked_for_a_job_that_does_not_fit(site, planned):
    page = page_of(site, planned(SERVING | {"model": "llama-3.1-405b"}))
    assert ("What to book" in page.text, "Request GPUs" in page.text) == (False, False)


def test_a_stage_that_fits_has_its_booking_though_another_does_not_fit(site, planned):
    stages = [
        {"name": "rl", "spec": RL | {"deadline_days": None}, "runs": 2},
        {"name": "large", "spec": SERVING | {"model": "llama-3.1-405b"}, "days": 1},
    ]
    scenario = planned({"kind": "project", "stages": stages})
    assert "What to book" not in page_of(site, scenario).text
    assert page_of(site, scenario, stage="rl").context["display"].summary.to_book.figures[0].value == "16 GPUs"


def test_the_caveat_is_the_first_by_the_rule_whatever_the_order_of_the_warnings():
    in_order = [
        "Less than 10% of memory is free, so this may still run out.",
        "The plan uses 8 of the 12 GPUs.",
        "No measurement behind the model covers DPO, so the ranges are wider.",
        "The plan leans on a figure that no source pins down: a step's fixed cost.",
    ]
    for place, expected in enumerate([*in_order, OUTSIDE_THE_RANGE]):
        assert summarise(training() | {"warnings": in_order[place:][::-1]}).caveat == expected
    assert summarise(training() | {"warnings": in_order, "reason": "It is late."}).caveat == "It is late."
    tight = {"deadline_days": (training()["days"] + training()["whole_run_days"]) / 2}
    assert summarise(training() | {"warnings": in_order}, tight).caveat == in_order[0]
    assert summarise(training() | {"warnings": in_order[1:]}, tight).caveat.startswith("Steady training meets")


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        (TRAINING | {"stack": "fsdp", "layout": {"zero_stage": 1, "zero_group": 8}}, "FSDP cannot shard the optimizer"),
        (SERVING | {"input_tokens": 200_000}, "is beyond the model's"),
        (SERVING | {"engine": {"memory_share": 0.99}}, "may run out of memory"),
    ],
)
def test_a_warning_that_the_job_may_not_run_comes_before_an_earlier_one(spec, said):
    result = costmodel.estimate(spec)
    assert said in summarise(result | {"warnings": ["It uses too few GPUs.", *result["warnings"]]}).caveat


def test_a_list_price_is_the_caveat_unless_part_of_the_plan_is_unmeasured():
    assert summarise(costmodel.estimate(TRAINING)).caveat.startswith("The cost rests on a list price")
    assert summarise(costmodel.estimate(RL)).caveat.startswith("No measurement behind the model covers")


def test_the_caveat_is_said_once_and_the_other_warnings_follow_it(site, planned):
    scenario = planned(TRAINING)
    warnings = ["The plan uses too few GPUs.", "So this may still run out."]
    Plan.objects.update(result=Plan.objects.get().result | {"warnings": warnings})
    said = re.findall(r"(Main caveat|Warning)\. ([^.]*\.)", text(page_of(site, scenario)))
    assert said == [("Main caveat", warnings[1]), ("Warning", warnings[0])]


@pytest.mark.parametrize(
    ("spec", "places"),
    [
        (FINE_TUNE, ["once, on one node"]),
        (TRAINING | {"gpus": 32}, ["4 times: once on each node"]),
        (
            POOLS,
            [
                "once: for the prefill server of 2 GPUs",
                "3 times: once for each decode server of 1 GPU",
                "once: the router, when the servers are up",
            ],
        ),
        *(
            (SERVING | {"gpus": 64, "layout": {"tp": 8, "pp": 4}, "stack": {"name": engine}}, places)
            for engine, places in {
                "vllm": ["2 times: on the first node of each server", "6 times: on the other 3 nodes of each server"],
                "sglang": ["8 times: on all 4 nodes of each server"],
                "trtllm": ["2 times: on the first node of each server"],
            }.items()
        ),
    ],
)
def test_each_command_says_how_many_times_to_run_it(spec, places):
    summary = summarise(costmodel.estimate(spec))
    assert [command.where for command in summary.commands] == [f"Run this {place}" for place in places]
    assert all(command.line in summary.command for command in summary.commands)


def test_rl_has_no_command_and_says_what_to_start():
    note = summarise(costmodel.estimate(RL | {"gpus": 16, "rollout": {"gpus": 8, "layout": {"tp": 2}}})).command_note
    assert "1 trainer on 8 GPUs (1 node)" in note
    assert "4 replicas of the rollout engine on 8 GPUs (1 node), with tp 2." in note


@pytest.mark.parametrize(
    "spec",
    [
        TRAINING | {"hardware": "aws-p5", "layout": {}, "recipe": {"offload": ["optimizer"]}},
        TRAINING | {"model": "llama-3.1-8b", "tokens": "1B", "gpus": 1},
        SIZED | {"speculative": {"drafter": "eagle"}, "prefix_cache_hit_rate": 0.5},
        RL,
        PROJECT,
    ],
    ids=["training", "does not fit", "service", "rl", "project"],
)
def test_outside_its_spec_and_commands_a_page_has_no_key_and_no_id(site, planned, spec):
    page = page_of(site, planned(spec))
    page.content = re.sub(r"<(pre|script)\b.*?</\1>", "", page.text, flags=re.DOTALL)
    keys = r"\b[a-z]+(?:[_.][a-z]+)+\b|\baws-p5\b|\bh100-sxm\b|\bmegatron\b|\b[Pp]lan \d+\b|\de\+\d"
    assert re.findall(keys, text(page)) == []


def test_an_earlier_plan_keeps_a_true_title_and_its_mark_in_the_history(site, owner):
    scenario = owner.save(made_up_name(TRAINING, current_catalog()), TRAINING)
    run_jobs()
    owner.patch(f"scenarios/{scenario['id']}/", {"spec": TRAINING | {"hardware": "h200-sxm"}})
    run_jobs()
    Plan.objects.filter(pk=scenario["plan"]["id"]).update(cost_model_version="0.0.1")
    earlier, newest = page_of(site, scenario), site.get(f"/scenarios/{scenario['id']}/", follow=True)
    for page, hardware in ((earlier, "H100"), (newest, "H200")):
        assert [hardware in title for title in re.findall(r"<(?:title|h1)>(.*?)<", page.text)[:2]] == [True, True]
    assert newest.text.count(">Out of date<") == 1
