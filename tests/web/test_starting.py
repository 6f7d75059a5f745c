"""Starting a scenario from the job that someone wants to plan, and picking its model and hardware."""

import re

import pytest

from planner.scenarios.models import Plan, Scenario
from tests.support.client import run_jobs
from tests.support.forms import errors, filled
from tests.support.pages import submit
from tests.support.specs import FINE_TUNE, OFFLINE, SIZED, TRAINING

JOBS = ["training", "fine-tune", "serving", "offline", "rl"]
SMALL = {"model_catalog": "Llama 3.2 1B"}


def new(site, tab, to=None, **typed):
    return submit(site, site.get(f"/scenarios/new/{tab}/"), to, **typed)


def go(site, page, tab, **typed):
    return submit(site, page, f"/scenarios/new/{tab}/", leaving=page.context["tab"], **typed)


def shown(page, *names):
    return [filled(page)[name][0] for name in names]


def test_the_first_page_offers_each_job_and_passes_on_a_model(site):
    page = site.get("/scenarios/new/?model=qwen3-32b")
    assert re.findall(r'href="/scenarios/new/([\w-]+)/\?model=qwen3-32b"', page.text) == [*JOBS, "project"]


@pytest.mark.parametrize(
    ("tab", "asked", "absent"),
    [
        ("training", ["tokens", "deadline_days"], ["method", "dataset__examples"]),
        ("fine-tune", ["method", "dataset__examples", "dataset__mean_tokens"], ["slo__ttft_ms"]),
        ("serving", ["load__requests_per_s", "slo__ttft_ms", "slo__tpot_ms"], ["load__requests", "deadline_days"]),
        ("offline", ["load__requests", "deadline_days"], ["load__requests_per_s", "slo__ttft_ms"]),
    ],
)
def test_a_form_asks_up_front_for_what_its_job_needs(site, tab, asked, absent):
    page = site.get(f"/scenarios/new/{tab}/")
    up_front = page.text.partition("<details")[0]
    assert [name for name in asked if f'name="{name}"' not in up_front] == []
    assert [name for name in absent if name in filled(page)] == []


@pytest.mark.long
@pytest.mark.parametrize("tab", JOBS)
def test_each_forms_example_fits_and_meets_its_targets(site, tab):
    new(site, tab)
    run_jobs()
    result = Plan.objects.get().result
    assert result["fits"]
    assert result.get("meets_target") is not False


@pytest.mark.parametrize(
    ("spec", "tab"),
    [
        (TRAINING, "training"),
        (TRAINING | {"Method": "LoRA"}, "fine-tune"),
        (FINE_TUNE, "fine-tune"),
        (SIZED, "serving"),
        (OFFLINE, "offline"),
    ],
)
def test_a_saved_scenario_opens_in_its_own_jobs_form(site, owner, spec, tab):
    assert site.get(f"/scenarios/{owner.save('Any', spec)['id']}/edit/").context["tab"] == tab


def test_an_offline_job_without_its_requests_is_not_saved_as_a_service(site):
    refused = new(site, "offline", load__requests="", deadline_days="", gpus="8")
    assert errors(refused) == {"load__requests": "This is required."}


def test_a_picked_name_is_saved_as_its_key_and_shown_by_name(site):
    new(site, "training", **SMALL, hardware__accelerator="NVIDIA L4")
    scenario = Scenario.objects.get()
    assert (scenario.spec["model"], scenario.spec["hardware"]) == ("llama-3.2-1b", "l4")
    page = site.get(f"/scenarios/{scenario.pk}/edit/")
    assert shown(page, "model_catalog", "hardware__accelerator") == ["Llama 3.2 1B", "NVIDIA L4"]


def test_two_entries_of_one_name_are_told_apart(site, owner):
    config = owner.read("models/llama-3.2-1b/")["hf_config"]
    owner.create("models/", {"key": "ours", "name": "Llama 3.2 1B", "hf_config": config})
    new(site, "training", model_catalog="Llama 3.2 1B (ours)")
    assert Scenario.objects.get().spec["model"] == "ours"


def test_aliases_prices_and_units_are_read_as_people_type_them(site):
    typed = {"model_catalog": "deepseek-r1", "hardware__accelerator": "h100", "hardware__usd_per_gpu_hour": "$2.50"}
    page = new(site, "serving", **typed, slo__tpot_ms="50 ms", slo__ttft_ms="2 s")
    assert page.status_code == 302
    frozen = Plan.objects.get().catalog
    assert (list(frozen["models"]), list(frozen["accelerators"])) == (["deepseek-v3"], ["h100-sxm"])


@pytest.fixture
def priced_pool(admin):
    cluster = {"key": "east", "accelerator": "h100-sxm", "gpus_per_node": 4, "node_network_gbit_per_gpu": 200}
    admin.create("clusters/", cluster)
    return admin.create(
        "pools/", {"slug": "east", "name": "East", "accelerator": "east", "gpus": 64, "usd_per_gpu_hour": 1.75}
    )


ON_THE_POOL = {"accelerator": "east", "gpus_per_node": 4, "node_network_gbit_per_gpu": 200, "usd_per_gpu_hour": 1.75}


def test_a_pool_brings_its_cluster_and_price_and_takes_them_away_again(site, priced_pool):
    new(site, "training", **SMALL, hardware__accelerator="Pool: East")
    scenario = Scenario.objects.get()
    assert scenario.spec["hardware"] == ON_THE_POOL
    page = site.get(f"/scenarios/{scenario.pk}/edit/")
    assert shown(page, "hardware__accelerator", "hardware__usd_per_gpu_hour") == ["Pool: East", ""]
    submit(site, page, tokens="1T")
    assert Scenario.objects.get().spec["hardware"] == ON_THE_POOL
    submit(site, site.get(f"/scenarios/{scenario.pk}/edit/"), hardware__accelerator="NVIDIA L4")
    assert Scenario.objects.get().spec["hardware"] == "l4"


def test_a_price_that_is_typed_beside_a_pool_replaces_the_pools(site, priced_pool):
    new(site, "training", hardware__accelerator="Pool: East", hardware__usd_per_gpu_hour="3")
    assert Scenario.objects.get().spec["hardware"] == ON_THE_POOL | {"usd_per_gpu_hour": 3}


def test_a_pool_is_planned_at_todays_rate_and_not_one_announced_for_later(site, admin, priced_pool):
    assert admin.patch("pools/east/", {"usd_per_gpu_hour": 9, "rate_from": "2099-01-01"}).status_code == 200
    new(site, "training", hardware__accelerator="Pool: East")
    assert Scenario.objects.get().spec["hardware"] == ON_THE_POOL


def test_what_was_typed_in_each_tab_is_there_on_coming_back(site):
    training = site.get("/scenarios/new/training/")
    serving = go(site, training, "serving", **SMALL, tokens="3T", seq_len="half typ", name="Mine")
    assert shown(serving, "model_catalog", "name") == ["Llama 3.2 1B", "Mine"]
    project = go(site, serving, "project", slo__ttft_ms="123")
    training = go(site, project, "training", max_gpus="64")
    assert shown(training, "tokens", "seq_len", "name") == ["3T", "half typ", "Mine"]
    serving = go(site, training, "serving")
    assert shown(serving, "slo__ttft_ms") == ["123"]
    assert shown(go(site, serving, "project"), "max_gpus") == ["64"]


def test_an_example_that_was_left_alone_does_not_replace_another_forms(site):
    assert shown(go(site, site.get("/scenarios/new/training/"), "fine-tune"), "model_catalog") == ["Llama 3.1 8B"]


def test_yaml_opens_in_the_form_that_suits_it_and_keeps_its_comments(site):
    text = "# Agreed on Monday\nkind: training\nmodel: llama-3.2-1b\nhardware: l4\nmethod: lora\ntokens: 1M\ngpus: 1\n"
    form = go(site, site.get("/scenarios/new/yaml/"), "training", text=text)
    assert form.context["tab"] == "fine-tune"
    assert go(site, form, "yaml").context["form"]["text"].value() == text
    assert "gpus: 2" in go(site, form, "yaml", gpus="2").context["form"]["text"].value()


def test_an_error_calls_other_fields_by_their_labels_except_in_yaml(site):
    assert errors(new(site, "training", deadline_days=""))["gpus"].startswith("Give the number of GPUs, or a deadline ")
    assert "deadline_days" in errors(new(site, "yaml", text="{kind: training, model: x, hardware: y}"))["text"]
