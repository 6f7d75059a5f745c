import altair as alt
import pytest
from django.utils.html import escape

import costmodel
from hardware_catalog.models import Accelerator, Price
from planner.jobs.claims import claim_job
from planner.jobs.models import Job
from planner.presentation.kinds import summarise
from planner.presentation.words import usd
from planner.scenarios.models import Plan
from tests.support.client import run_jobs
from tests.support.pages import broken_links, charts_in, rows_in, worked_out
from tests.support.results import as_first_released
from tests.support.specs import EVERY_KIND, FINE_TUNE, OFFLINE, POOLS, SERVING, SIZED, TRAINING

UNPRICED = {"accelerator": {"memory_gb": 80, "memory_bandwidth_gb_s": 3000, "bf16_tflops": 900}}
EXPERTS = SERVING | {"model": "deepseek-v2-lite", "gpus": 4, "layout": {"tp": 1, "ep": 4}, "load": {"concurrency": 8}}
HYBRID = SERVING | {"model": "qwen3.5-27b"}
# Beside 2.3 GiB of weights and the runtime, 12 GiB hold one request's 4 GiB, and not the same again for a cached one.
NO_ROOM_TO_CACHE = SERVING | {"input_tokens": 131000, "output_tokens": 50, "prefix_cache_hit_rate": 0.99}
NO_ROOM_TO_CACHE |= {"engine": {"memory_share": 0.15}}
ODD_ONES = [
    POOLS,
    POOLS | {"load": {"concurrency": 16}, "speculative": {"drafter": "eagle"}},
    POOLS | {"model": "llama-3.1-405b"},
    SIZED | {"prefill": {}, "hardware": UNPRICED},
    OFFLINE | {"hardware": UNPRICED, "prefill": {}, "gpus": 2},
    SERVING | {"kind": "serving", "output_tokens": 1, "speculative": {"drafter": "mtp"}},
    SIZED,
    EXPERTS,
    TRAINING | {"model": "llama-3.1-405b"},
    SERVING | {"model": "llama-3.1-405b"},
    TRAINING | {"hardware": UNPRICED, "method": "lora"},
    SERVING | {"hardware": UNPRICED, "output_tokens": 1},
    SERVING | {"hardware": {"accelerator": "h100-sxm", "usd_per_gpu_hour": 0}},
]


@pytest.fixture
def planned(owner):
    def path_of_a_finished_plan(spec):
        scenario = owner.save("Any", spec)
        run_jobs()
        return f"/plans/{scenario['plan']['id']}/"

    return path_of_a_finished_plan


def all_charts(site, path):
    page = site.get(path)
    return charts_in(page) | (charts_in(site.get(f"{path}neighbours/")) if "neighbours/" in page.text else {})


def marked(spec):
    return next(row for row in rows_in(spec) if row.get("label") == "This plan")


@pytest.mark.parametrize("spec", [*EVERY_KIND, *ODD_ONES], ids=lambda spec: spec["kind"])
def test_a_plan_of_any_kind_waits_and_then_gives_its_answer(site, owner, spec):
    path = f"/plans/{owner.save('Any', spec)['plan']['id']}/"
    assert "This plan is queued" in site.get(path).text
    assert "HX-Refresh" not in site.get(f"{path}progress/")
    run_jobs()
    assert site.get(f"{path}progress/")["HX-Refresh"] == "true"
    page = site.get(path)
    assert escape(summarise(page.context["plan"].result).answer) in page.text
    assert page.context["changes"] == []
    assert site.get(f"{path}neighbours/").status_code == 200


def test_a_training_plans_charts_agree_with_its_figures(site, planned):
    charts, result = all_charts(site, planned(TRAINING)), Plan.objects.get().result
    *parts, total = (row for row in rows_in(charts["From 6ND to the planned days"]) if "start" in row)
    assert parts[0]["end"] == pytest.approx(6 * result["model"]["params_active"] * 1e12 / (8 * 989e12) / 86400, 1e-3)
    assert parts[-1]["end"] == pytest.approx(result["days"], 0.005) == total["end"]
    assert {"label": "Capacity 79.6", "at": 81559 / 1024} in rows_in(charts["Memory on the fullest GPU"])
    assert (marked(charts["Days against GPUs"])["gpus"], marked(charts["Attention against context"])["tokens"]) == (
        8,
        2048,
    )
    assert marked(charts["Cost against GPUs"])["cost_usd"] == result["cost_usd"]
    assert {"MLP up", "Attention"} <= {row.get("Operator") for row in rows_in(charts["Operators on the roofline"])}
    alt.LayerChart.from_dict(charts["Days against GPUs"] | {"config": {}})


def test_a_serving_plan_marks_the_critical_batch_the_kv_limit_and_itself(site, planned):
    charts, result = all_charts(site, planned(SERVING | {"engine": {"max_requests": 100}})), Plan.objects.get().result
    held = result["memory_breakdown_gib"]["kv_cache"] * 2**30 // (1100 * 2 * 16 * 8 * 64 * 2)
    rules = {
        row["label"].split()[0]: row["batch"]
        for row in rows_in(charts["Decoding against batch size"])
        if "label" in row
    }
    assert rules == {"Critical": pytest.approx(989e12 / 3350e9, 0.01), "KV": held, "Engine": 100}
    assert marked(charts["Latency against cost"])["cost"] == result["usd_per_million_output_tokens"]


def test_a_plan_with_speculation_charts_its_speed_up_and_marks_itself(site, planned):
    path = planned(SERVING | {"speculative": {"drafter": "eagle", "draft_tokens": 3, "accepted_per_step": 2}})
    result = Plan.objects.get().result
    drafts = result["speculation"] | {"break_even_batch": 48}
    Plan.objects.update(result=result | {"speculation": drafts})
    page = site.get(path)
    chart = charts_in(page)["Speculation against batch size"]
    assert (marked(chart)["batch"], marked(chart)["speedup"]) == (result["decode_batch"], drafts["speedup"])
    assert "Stops paying at 48" in {row.get("label") for row in rows_in(chart)}
    assert "Each step gives a request 2 tokens on average" in page.text


def test_each_pools_operators_are_drawn_at_its_own_layout(site, planned):
    def passes(spec):
        rows = [
            row for row in rows_in(charts_in(site.get(planned(spec)))["Operators on the roofline"]) if "Pass" in row
        ]
        return [sorted(map(str, (row for row in rows if row["Pass"] == name))) for name in ("prefill", "decode")]

    one_user = {"load": {"concurrency": 1}}
    narrow, wide = (passes(SERVING | one_user | {"gpus": tp, "layout": {"tp": tp}}) for tp in (1, 2))
    assert passes(POOLS | one_user) == [wide[0], narrow[1]]
    assert narrow[0] != wide[0]


def test_a_serving_plan_from_an_earlier_release_opens_with_its_monthly_cost(site, planned):
    path = planned(SIZED | {"hardware": {"accelerator": "h100-sxm", "usd_per_gpu_hour": 2}})
    old = as_first_released(Plan.objects.get().result)
    Plan.objects.update(cost_model_version="0.1.0", result=old)
    page = site.get(path)
    assert f"at {usd(old['gpus'] * 2 * 730)} a month (80% range: " in page.text
    assert [formula.name for formula in page.context["display"].exhibits.formulas][-1] == "Cost of a month"
    assert escape(old["launch_command"]) in page.text


def test_a_sizing_is_marked_on_its_frontier_though_it_has_headroom(site, planned):
    page, result = site.get(planned(SIZED)), Plan.objects.get().result
    assert marked(charts_in(page)["Latency against cost"])["latency"] == result["tpot_percentile_ms"]
    table = next(section for section in summarise(result).sections if section.title == "Latency against cost")
    assert [row.cells[1] for row in table.rows if row.marked] == [str(result["gpus"])]


@pytest.mark.parametrize(
    "spec",
    [
        TRAINING,
        FINE_TUNE,
        SIZED,
        EXPERTS,
        HYBRID,
        SERVING | {"gpus": 4, "layout": {"tp": 2, "pp": 2}, "precision": "fp8"},
        SERVING | {"input_tokens": 20000, "shared_prefix_tokens": 15000, "output_tokens_stdev": 200},
        SERVING | {"input_tokens": 100000, "prefix_cache_hit_rate": 0.5},
        SERVING | {"engine": {"max_requests": 7}, "speculative": {"drafter": "eagle"}},
        NO_ROOM_TO_CACHE,
        POOLS | {"input_tokens": 20000, "prefix_cache_hit_rate": 0.5},
        OFFLINE,
        OFFLINE | {"load": {"requests": 500}, "output_tokens_stdev": 200},
    ],
)
def test_each_formula_comes_to_its_answer_by_the_numbers_that_it_shows(site, planned, spec):
    formulas = site.get(planned(spec)).context["display"].exhibits.formulas
    assert len(formulas) == (11 if spec["kind"] == "training" or "requests" in spec.get("load", {}) else 9)
    for formula in formulas:
        # Each number shown is rounded to three digits.
        assert worked_out(formula.worked) == pytest.approx(formula.value, rel=0.015), formula


def test_a_plan_names_its_price_and_calibration(site, planned):
    page = site.get(planned(TRAINING | {"hardware": {"accelerator": "h100-sxm", "usd_per_gpu_hour": 2}}))
    assert "Price: $2.00 a GPU-hour (given in the spec). Calibration: built in" in page.text


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda: Accelerator.objects.filter(key="h100-sxm").update(tdp_w=500), "in W from 700 to 500"),
        (lambda: Price.objects.filter(accelerator="h100-sxm").update(usd_per_gpu_hour=1), "to $1.00."),
        (lambda: Price.objects.filter(accelerator="h100-sxm").update(basis="spot"), "to no price."),
        (lambda: Plan.objects.update(cost_model_version="0.0.1"), f"0.0.1, and is now {costmodel.__version__}"),
    ],
)
def test_a_plan_says_what_has_changed_under_it_and_a_rerun_leaves_it_be(site, planned, change, words):
    path = planned(TRAINING)
    before = Plan.objects.get()
    change()
    page = site.get(path)
    assert words in page.text
    assert "Run it again" in page.text
    newer = site.post(f"/scenarios/{before.scenario_id}/rerun/").url
    run_jobs()
    assert site.get(newer).context["changes"] == []
    assert f'href="{path}"' in site.get(newer).text
    assert "This is an earlier plan" in site.get(path).text
    assert Plan.objects.get(pk=before.pk).result == before.result


def test_changes_that_move_no_figure_leave_a_plan_fresh(site, planned):
    path = planned(TRAINING)
    Accelerator.objects.filter(key="h100-sxm").update(notes="Checked again.")
    Accelerator.objects.filter(key="l4").update(tdp_w=1)
    assert site.get(path).context["changes"] == []


def test_another_versions_plan_opens_with_only_its_stored_figures_even_if_its_spec_is_now_refused(site, planned):
    path = planned(TRAINING)
    Plan.objects.update(cost_model_version="0.0.1", spec=TRAINING | {"retired_key": 1})
    assert list(all_charts(site, path)) == ["From 6ND to the planned days", "Memory on the fullest GPU"]
    assert "needs an edit" in site.get(path).text


@pytest.mark.parametrize(("who", "may_request"), [("owner", True), ("viewer", False)])
def test_a_plan_links_only_to_what_its_reader_may_open(request, client, planned, who, may_request):
    client.force_login(request.getfixturevalue(who).user)
    page = client.get(planned(TRAINING))
    assert ("Request GPUs" in page.text, "When can I have it?" in page.text) == (may_request, True)
    assert broken_links(client, page) == []


def test_a_failed_plan_says_why(site, scenario):
    claim_job(Job.objects.get().pk).fail("It ran out of memory.")
    assert "It ran out of memory." in site.get(f"/scenarios/{scenario['id']}/", follow=True).text


@pytest.mark.parametrize(("who", "status", "plans"), [("teammate", "cancelled", 2), ("outsider", "queued", 1)])
def test_only_those_who_may_change_a_scenario_cancel_or_rerun_it(request, client, scenario, who, status, plans):
    client.force_login(request.getfixturevalue(who).user)
    client.post(f"/plans/{scenario['plan']['id']}/cancel/")
    assert Job.objects.get().status == status
    client.post(f"/scenarios/{scenario['id']}/rerun/")
    assert Plan.objects.count() == plans


def test_cancelling_too_late_shows_the_finished_plan(site, planned):
    page = site.post(f"{planned(SERVING)}cancel/", follow=True)
    assert "already done" in page.text
    assert page.context["display"]
