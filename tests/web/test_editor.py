import json
from pathlib import Path

import pytest
import yaml

from planner.scenarios.models import Plan, Scenario
from tests.support.client import run_jobs
from tests.support.hub import hub  # noqa: F401
from tests.support.pages import submit
from tests.support.specs import CHAIN, FINE_TUNE, POOLS, SERVING, SIZED, TINY_CONFIG, TRAINING

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.yaml"))
SMALL = {"model_catalog": "llama-3.2-1b", "gpus": "8"}
SHAPE = {"layers": 4, "hidden": 512, "heads": 8}
DATASHEET = {"memory_gb": 80, "memory_bandwidth_gb_s": 3000, "bf16_tflops": 900}
BEYOND_THE_FORM = TRAINING | {
    "model": {"shape": SHAPE},
    "hardware": {"accelerator": DATASHEET, "usd_per_gpu_hour": 2.5},
    "layout": {"tp": 1, "sequence_parallel": False},
    "reliability": {"restart_s": 60},
    "compare_hardware": ["a100-sxm-80gb"],
}
EVERY_SERVING_INPUT = SIZED | {
    "input_tokens_stdev": 100,
    "output_tokens_stdev": 50,
    "shared_prefix_tokens": 200,
    "load": {"requests_per_s": 5, "arrivals": "even"},
    "speculative": {"drafter": "eagle", "draft_tokens": 3, "accepted_per_step": 2.5},
    "prefill": {"gpus": 4, "layout": {"tp": 2, "pp": 1, "ep": 1}},
    "engine": {"memory_share": 0.8, "max_context": "8k", "max_requests": 64, "max_batch_tokens": 2048},
}
ROUND_TRIPS = [
    EVERY_SERVING_INPUT,
    SIZED | {"prefill": {}, "traffic": {}},
    SERVING | {"load": {"requests": "1M"}, "deadline_days": 2, "speculative": {"drafter": {"hf_config": TINY_CONFIG}}},
]


def new(site, tab, to=None, **typed):
    return submit(site, site.get(f"/scenarios/new/{tab}/"), to, **typed)


def edit(site, scenario, to=None, **typed):
    return submit(site, site.get(f"/scenarios/{scenario['id']}/edit/"), to, **typed)


def test_the_form_saves_what_was_typed_and_nothing_else_under_a_name_of_its_own(site):
    new(site, "training", **SMALL, tokens="1.5T", deadline_days="", hardware__usd_per_gpu_hour="2.25")
    scenario = Scenario.objects.get()
    assert scenario.name == "Train Llama 3.2 1B on NVIDIA H100 SXM5 80GB"
    assert scenario.spec == {
        "kind": "training",
        "model": "llama-3.2-1b",
        "hardware": {"accelerator": "h100-sxm", "usd_per_gpu_hour": 2.25},
        "tokens": "1.5T",
        "gpus": 8,
    }


def test_the_form_writes_a_dataset_a_recipe_and_a_mixture_and_opens_them_again(site):
    typed = {
        **{"source": "params", "model_params": "8B", "model_active": "1B", "dataset__epochs": ""},
        **{"dataset__examples": "52k", "dataset__mean_tokens": "300", "dataset__packed": "false", "gpus": "8"},
        **{"recipe__fused_loss": "true", "recipe__offload": "optimizer, params", "stack__name": "deepspeed"},
        **{"method": "lora", "lora_targets": "qv", "hardware__host_memory_gib": "512"},
    }
    new(site, "fine-tune", **typed)
    scenario = Scenario.objects.get()
    assert scenario.spec == {
        "kind": "training",
        "model": {"params": "8B", "active": "1B"},
        "hardware": {"accelerator": "h100-sxm", "host_memory_gib": 512},
        "dataset": {"examples": "52k", "mean_tokens": 300, "packed": False},
        "recipe": {"fused_loss": True, "offload": ["optimizer", "params"]},
        **{"stack": "deepspeed", "method": "lora", "lora_targets": "qv", "gpus": 8},
    }
    form = site.get(f"/scenarios/{scenario.pk}/edit/").context["form"]
    assert ({name: form[name].value() for name in typed}, form.only_in_yaml()) == (typed, [])


def test_an_edit_keeps_a_stacks_alias_and_a_recipe_as_they_were_written(site, owner):
    spec = FINE_TUNE | {"recipe": {"offload": "activations", "compiled": False}}
    edit(site, owner.save("Tune", spec), gpus="2")
    assert Scenario.objects.get().spec == spec | {"gpus": 2}


def test_the_serving_form_writes_its_traffic_and_targets_into_the_spec(site):
    new(site, "serving", load__requests_per_s="5", slo__ttft_ms="500", slo__tpot_ms="", stack__name="vllm")
    spec = Scenario.objects.get().spec
    assert (spec["load"], spec["slo"], spec["stack"]) == ({"requests_per_s": 5}, {"ttft_ms": 500}, "vllm")


def test_the_serving_form_has_a_field_for_each_input_and_writes_it_back(site, owner):
    form = site.get(f"/scenarios/{owner.save('All', EVERY_SERVING_INPUT)['id']}/edit/").context["form"]
    assert form.only_in_yaml() == []
    new(site, "serving", name="Typed", **{name: form[name].value() for name in ("model_catalog", *form.spec_fields())})
    assert Scenario.objects.get(name="Typed").spec == EVERY_SERVING_INPUT


@pytest.mark.parametrize("spec", ROUND_TRIPS)
def test_an_edit_to_a_serving_spec_keeps_its_other_keys(site, owner, spec):
    edit(site, owner.save("Any", spec), output_tokens="77")
    assert Scenario.objects.get().spec == spec | {"output_tokens": 77}


@pytest.mark.parametrize(
    ("before", "typed", "after"),
    [
        ({}, {"prefill": "on"}, {"prefill": {}}),
        ({}, {"prefill__gpus": "2", "speculative__draft_tokens": "2"}, {}),
        ({"prefill": {"layout": {"tp": 2}}}, {"prefill__layout__tp": ""}, {"prefill": {}}),
        ({"prefill": {"gpus": 2}}, {"prefill": "", "prefill__gpus": "3"}, {}),
        ({"speculative": {"drafter": "mtp", "draft_tokens": 2}}, {"speculative__drafter": ""}, {}),
    ],
)
def test_pools_and_speculation_are_switched_by_one_field_each(site, owner, before, typed, after):
    assert edit(site, owner.save("Any", SIZED | before), **typed).status_code == 302
    assert Scenario.objects.get().spec == SIZED | after


def test_a_stored_config_can_be_chosen_as_the_drafter_and_is_frozen_with_the_plan(site, owner):
    owner.create("models/", {"key": "123", "name": "Tiny", "hf_config": TINY_CONFIG})
    assert site.get("/scenarios/new/serving/").text.count('<option value="123">Tiny') == 1
    new(site, "serving", **SMALL, speculative__drafter="123")
    assert owner.delete("models/123/").status_code == 204
    run_jobs()
    assert Plan.objects.get().result["speculation"]["drafter"] == "Tiny"


@pytest.mark.parametrize(
    ("tab", "typed", "field", "words"),
    [
        ("training", {"tokens": "lots"}, "tokens", "Cannot read"),
        ("training", {"deadline_days": ""}, "gpus", "deadline"),
        ("fine-tune", {"tokens": "1M"}, "dataset__examples", "not both"),
        ("training", {"source": "params", "model_params": "8B", "model_active": "9B"}, "model_active", "at most"),
        ("training", {"name": "x" * 201}, "name", "200"),
        ("training", {"team": "absent"}, "team", "Unknown team"),
        ("training", {"hardware__accelerator": "h1000"}, "hardware__accelerator", "Unknown hardware"),
        ("training", {"hardware__price": "123"}, "hardware__price", "Unknown price"),
        ("training", {"layout__tp": "7", "gpus": "8"}, "layout__tp", "attention heads"),
        ("training", {"source": "params", "model_params": "7"}, "model_params", "at least"),
        ("training", {"source": "params"}, "model_params", "required"),
        ("training", {"source": "config", "model_config": "{"}, "model_config", "Not valid JSON"),
        ("training", {"source": "config", "model_config": "{}"}, "model_config", "model_type"),
        ("training", {"source": "hub", "model_hub": "not an id"}, "model_hub", "not a Hugging Face id"),
        ("serving", {"load__concurrency": "1"}, "load__requests_per_s", "one of"),
        ("offline", {"deadline_days": ""}, "gpus", "or a deadline"),
        ("serving", {"load__requests_per_s": "", "load__arrivals": "even"}, "load__arrivals", "only beside"),
        ("serving", {"shared_prefix_tokens": "9000"}, "shared_prefix_tokens", "at most"),
        ("serving", {"engine__max_context": "100"}, "engine__max_context", "at least"),
        ("serving", {"speculative__drafter": "llama-3.1-405b"}, "speculative__drafter", "smaller"),
        (
            "serving",
            {"speculative__drafter": "mtp", "speculative__draft_tokens": "1", "speculative__accepted_per_step": "3"},
            "speculative__accepted_per_step",
            "at most 2",
        ),
        ("serving", {"prefill": "on", "output_tokens": "1"}, "prefill", "one token"),
        ("serving", {"prefill": "on", "prefill__gpus": "8", "gpus": "8"}, "prefill__gpus", "total"),
        ("serving", {"prefill": "on", "prefill__layout__pp": "999"}, "prefill__layout__pp", "layers"),
        (
            "serving",
            {"prefill": "on", "prefill__gpus": "2", "prefill__layout__tp": "4"},
            "prefill__layout__tp",
            "4 GPUs",
        ),
        ("yaml", {"text": "kind: [chain"}, "text", "Not valid YAML"),
        ("yaml", {"text": "kind: chain\nname: x"}, "text", "name: Unknown key"),
        ("yaml", {"text": '{"kind": NaN}'}, "text", "kind: Give a finite"),
    ],
)
def test_an_error_is_shown_beside_its_field(site, tab, typed, field, words):
    page = new(site, tab, **typed)
    assert page.status_code == 400
    assert list(page.context["form"].errors) == [field]
    assert words in page.context["form"].errors[field][0]
    assert not Scenario.objects.exists()


def test_the_live_estimate_gives_the_apis_answer_and_saves_nothing(site, owner):
    shown = new(site, "training", "/scenarios/estimate/training/", **SMALL, tokens="1T", deadline_days="")
    spec = {"kind": "training", "model": "llama-3.2-1b", "hardware": "h100-sxm", "tokens": 10**12, "gpus": 8}
    assert f"takes {owner.post('estimates/', spec).json()['days']:.3g} days" in shown.text
    assert not Scenario.objects.exists()


def test_the_live_estimate_names_what_stands_in_its_way(site):
    shown = new(site, "training", "/scenarios/estimate/training/", seq_len="long")
    assert shown.status_code == 200
    assert '<a href="#id_seq_len">Sequence length</a>: Cannot read' in shown.text


def test_a_pasted_config_is_the_model(site):
    new(site, "training", gpus="1", source="config", model_config="\ufeff" + json.dumps(TINY_CONFIG, indent=2))
    assert Scenario.objects.get().spec["model"] == {"hf_config": TINY_CONFIG}


def test_a_hugging_face_model_is_fetched_once_and_never_while_typing(site, hub):  # noqa: F811
    hub.configs["lab/tiny"] = json.dumps(TINY_CONFIG).encode()
    typed = {"source": "hub", "model_hub": "lab/tiny", "gpus": "1"}
    assert "Fetch the config of lab/tiny" in new(site, "training", "/scenarios/estimate/training/", **typed).text
    assert hub.paths == []
    submit(site, new(site, "training", leaving="training", **typed))
    scenario = Scenario.objects.get()
    assert (scenario.spec["model"], len(hub.paths)) == ({"hf_config": TINY_CONFIG | {"_name_or_path": "lab/tiny"}}, 2)
    assert scenario.name.startswith("Train tiny on")


@pytest.mark.parametrize(
    "spec",
    [
        *(yaml.safe_load(path.read_text(encoding="utf-8")) for path in EXAMPLES),
        BEYOND_THE_FORM,
        TRAINING | {"model": {"hf_config": TINY_CONFIG}, "tokens": 1e9, "stack": {"Name": "FSDP"}, "budget_usd": None},
        {key.upper(): value for key, value in TRAINING.items()} | {"HARDWARE": " H100-SXM", "MODEL": {"params": 1e9}},
        SERVING | {"precision": "fp8", "load": {"saturated": True}},
        POOLS | {"kind": "Serving", "prefill": {"Layout": {"TP": 2}}, "speculative": {"drafter": "MTP"}},
        *ROUND_TRIPS,
    ],
    ids=lambda spec: spec.get("kind"),
)
def test_saving_an_untouched_editor_changes_nothing_in_the_spec(site, owner, spec):
    assert edit(site, owner.save("Any", spec), name="Renamed").status_code == 302
    scenario = Scenario.objects.get()
    assert (scenario.name, scenario.spec, Plan.objects.count()) == ("Renamed", spec, 1)


def test_an_edit_keeps_what_the_form_cannot_show_and_the_earlier_plan(site, owner):
    scenario = owner.save("Custom", BEYOND_THE_FORM, tags=["kept"])
    assert "Restart time in seconds" in site.get(f"/scenarios/{scenario['id']}/edit/").text
    edit(site, scenario, gpus="4", layout__tp="")
    saved = owner.read(f"scenarios/{scenario['id']}/")
    assert saved["spec"] == BEYOND_THE_FORM | {"gpus": 4, "layout": {"sequence_parallel": False}}
    assert saved["tags"] == ["kept"]
    assert owner.plan_of(scenario)["spec"] == BEYOND_THE_FORM


def test_a_precision_in_one_word_keeps_its_meaning_beside_a_new_cache_format(site, owner):
    edit(site, owner.save("Narrow", SERVING | {"precision": "fp8"}), precision__kv="fp8")
    assert Scenario.objects.get().spec["precision"] == {"weights": "fp8", "activations": "fp8", "kv": "fp8"}


def test_unsaved_work_moves_to_yaml_and_back(site):
    as_yaml = new(site, "training", "/scenarios/new/yaml/", leaving="training", **SMALL, tokens="2T", name="Moved")
    text = as_yaml.context["form"]["text"].value() + "reliability: {restart_s: 5}\n"
    submit(site, submit(site, as_yaml, "/scenarios/new/training/", leaving="yaml", text=text), gpus="16")
    spec = Scenario.objects.get(name="Moved").spec
    assert (spec["tokens"], spec["gpus"], spec["reliability"]) == ("2T", 16, {"restart_s": 5})


def test_the_model_and_hardware_move_from_training_to_serving(site):
    typed = {"leaving": "training", "hardware__accelerator": "l4", **SMALL}
    submit(site, new(site, "training", "/scenarios/new/serving/", **typed))
    spec = Scenario.objects.get().spec
    assert (spec["kind"], spec["model"], spec["hardware"]) == ("inference", "llama-3.2-1b", "l4")
    assert "tokens" not in spec


@pytest.mark.parametrize(
    "text",
    [
        yaml.safe_dump(CHAIN),
        "kind: [training",
        "- a list",
        "kind: training\nKIND: x",
        '{"kind": "training", "tokens": "\\ud800"}',
    ],
)
def test_yaml_that_no_form_can_show_stays_in_its_tab(site, text):
    page = new(site, "yaml", "/scenarios/new/training/", leaving="yaml", text=text)
    assert (page.context["tab"], page.context["form"]["text"].value()) == ("yaml", text)
    assert list(page.context["form"].errors) == ["text"]


def test_one_editor_is_warned_before_undoing_anothers_work(site, scenario, teammate):
    opened = site.get(f"/scenarios/{scenario['id']}/edit/")
    teammate.patch(f"scenarios/{scenario['id']}/", {"spec": TRAINING | {"gpus": 16}})
    warned = submit(site, opened, gpus="4")
    assert "changed after you opened it" in warned.text
    assert Scenario.objects.get().spec["gpus"] == 16
    submit(site, warned)
    assert Scenario.objects.get().spec["gpus"] == 4


def test_a_copy_starts_from_the_plans_spec(site, scenario):
    submit(site, site.get(f"/plans/{scenario['plan']['id']}/copy/"))
    assert Scenario.objects.get(name="Baseline (copy)").spec == TRAINING


@pytest.mark.parametrize(("who", "status"), [("teammate", 302), ("outsider", 403), ("viewer", 403)])
def test_the_editor_keeps_the_apis_rules_on_who_may_write(request, site, scenario, team, who, status):
    blank, opened = site.get("/scenarios/new/training/"), site.get(f"/scenarios/{scenario['id']}/edit/")
    site.force_login(request.getfixturevalue(who).user)
    assert submit(site, blank, team=team.slug).status_code == status
    assert submit(site, opened, gpus="4").status_code == status
