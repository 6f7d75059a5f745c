"""What is offered to a job that does not fit. Every offer is checked by planning the spec that it leads to."""

import json
from functools import cache

import pytest

import costmodel
from costmodel.core.wording import SOFTWARE_NAMES
from costmodel.training.result import TrainingOption
from tests.costmodel.specs import GIB, PLAIN

PARAMS_8B = 8_030_261_248
ONE_H100 = {"kind": "training", "model": "llama-3.1-8b", "hardware": "h100-sxm", "tokens": "1B", "gpus": 1}
BIG = ONE_H100 | {"model": "llama-3.1-70b"}
DATASET = {"tokens": None, "dataset": {"examples": 50_000, "mean_tokens": 600}}
QLORA = BIG | {"hardware": "l40s", "method": "qlora", "seq_len": 8192}
SMALL_HOST = ONE_H100 | {
    "hardware": {"accelerator": "h100-sxm", "host_memory_gib": 64},
    "recipe": {"offload": "optimizer"},
}
TOO_LARGE = {
    "one GPU": ONE_H100,
    "a dataset": ONE_H100 | DATASET | {"model": {"params": "13B"}, "gpus": 2, "global_batch": 6},
    "qlora": QLORA,
    "an odd count": ONE_H100 | {"hardware": "l40s", "gpus": 3, "stack": "fsdp"},
    "megatron in fp8": BIG | {"gpus": 8, "stack": "megatron", "precision": "fp8", "global_batch": 96},
    "a pinned layout": BIG | {"gpus": 64, "layout": {"tp": 8, "pp": 1, "micro_batch": 8, "recompute": "none"}},
    "pinned on too few": ONE_H100 | {"hardware": "l40s", "gpus": 2, "layout": PLAIN, "recipe": {"compiled": False}},
    "a deadline": ONE_H100 | {"gpus": None, "deadline_days": 1, "global_batch": 16, "layout": PLAIN},
    "a long context": ONE_H100 | {"gpus": 8, "method": "lora", "seq_len": "512k"},
    "experts": ONE_H100 | {"model": {"params": "30B", "active": "3B"}, "gpus": 4, "stack": "deepspeed"},
    "old software": ONE_H100 | {"model": "llama-3.2-1b", "seq_len": "32k", "stack": {"name": "hf", "year": 2022}},
    "a small host": SMALL_HOST | {"gpus": 2},
    "a TPU": ONE_H100 | {"hardware": "tpu-v5e", "gpus": 4},
}


@cache
def _planned(text):
    return costmodel.estimate(json.loads(text))


def estimate(spec):
    """Several tests ask about one job, which is planned once."""
    return _planned(json.dumps(spec, sort_keys=True))


def offered(spec):
    return [remedy["spec"] for remedy in estimate(spec)["remedies"]]


def recipes(spec):
    return [change["recipe"] for change in offered(spec) if "recipe" in change]


@pytest.mark.parametrize("spec", TOO_LARGE.values(), ids=TOO_LARGE)
def test_every_remedy_gives_a_plan_that_fits_with_its_figures(spec):
    result = estimate(spec)
    assert not result["fits"]
    assert result["remedies"]
    for remedy in result["remedies"]:
        plan = estimate(spec | remedy["spec"])
        assert (plan["fits"], plan["remedies"], plan["would_fit"]) == (True, [], None), remedy
        assert all(plan[name] == remedy[name] for name in TrainingOption.__annotations__), remedy
        stack = plan["stack"]["name"]
        assert stack == result["stack"]["name"] or SOFTWARE_NAMES[stack] in remedy["change"]
        assert plan["launch"]["command"] or plan["stack"]["name"] == "jax", (remedy, plan["launch"]["note"])
    if would_fit := result["would_fit"]:
        assert estimate(spec | {"gpus": would_fit["gpus"], "layout": would_fit["layout"]})["fits"]


@pytest.mark.parametrize("spec", [ONE_H100, ONE_H100 | DATASET, QLORA], ids=["full", "dataset", "qlora"])
def test_one_more_gpu_is_offered_before_a_whole_node(spec):
    """8B parameters at 18 bytes are 67 GiB on each of two H100s, and 70B at half a byte 17 GiB on each of two L40S."""
    result = estimate(spec)
    assert (result["remedies"][0]["spec"], result["would_fit"]["gpus"]) == ({"gpus": 2}, 2)
    assert "It fits on 2 GPUs" in result["reason"]


@pytest.mark.parametrize(("model", "step"), [({"params": "24B"}, 1), ({"params": "200B"}, 8)])
def test_no_fewer_gpus_or_nodes_fit_than_those_offered(model, step):
    spec = ONE_H100 | {"model": model, "stack": "hf"}
    gpus = estimate(spec)["would_fit"]["gpus"]
    assert not estimate(spec | {"gpus": gpus - step})["fits"]


def test_each_recipe_says_whether_it_changes_the_numerics_and_what_it_asks_of_the_host():
    """Pure 16-bit Adam holds 8 bytes a parameter, 60 GiB here. Offload moves 12 of states and 4 of gradients."""
    changes = {str(remedy["spec"]): remedy["change"] for remedy in estimate(ONE_H100)["remedies"]}
    offload, pure = (changes[str({"recipe": each})] for each in ({"offload": ["optimizer"]}, {"master_weights": False}))
    assert "The numerics stay the same" in offload
    assert f"{16 * PARAMS_8B / GIB:.1f} GiB of a host's memory" in offload
    assert "The numerics change with pure 16-bit training" in pure


def test_savings_are_combined_only_where_neither_is_enough():
    """At 11B, 8-bit Adam's 10 bytes and pure 16-bit's 8 pass an H100's 79.6 GiB. Together they are 6."""
    spec = ONE_H100 | {"model": {"params": "11B"}, "stack": "hf", "seq_len": 1024}
    assert {"optimizer": "adamw_8bit", "master_weights": False} in recipes(spec)
    assert not any(len(recipe) > 1 and "master_weights" in recipe for recipe in recipes(spec | {"model": "qwen2-7b"}))


def test_a_saving_that_costs_nothing_comes_first():
    """Whole fp32 logits for 128k tokens are 63 GiB, before their gradient."""
    spec = ONE_H100 | {"model": "llama-3.2-1b", "seq_len": "128k", "stack": "hf", "recipe": {"fused_loss": False}}
    assert offered(spec)[0] == {"recipe": {"fused_loss": True}}


def test_a_stack_is_offered_only_what_it_has():
    assert {"master_weights": False} in recipes(ONE_H100 | {"stack": "hf"})
    assert not any("master_weights" in recipe for recipe in recipes(ONE_H100 | {"stack": "megatron"}))
    assert {"offload": ["optimizer"]} in recipes(ONE_H100 | {"stack": "deepspeed"})
    assert {"offload": ["optimizer"]} not in recipes(ONE_H100 | {"stack": "hf"})


def test_muon_is_not_swapped_for_adam():
    """Swapping it for 8-bit Adam would fit: 12 bytes for each of 5.8B parameters, 65 GiB, against Muon's 14."""
    spec = ONE_H100 | {"model": {"params": "5.8B"}, "stack": "megatron", "recipe": {"optimizer": "muon"}}
    assert estimate(spec | {"recipe": {"optimizer": "adamw_8bit"}})["fits"]
    assert {recipe["optimizer"] for recipe in recipes(spec)} == {"muon"}


def test_a_pinned_layout_keeps_its_parallelism_where_a_smaller_micro_batch_is_enough():
    first, *_ = estimate(TOO_LARGE["a pinned layout"])["remedies"]
    assert first["spec"] == {"layout": {"tp": 8, "pp": 1, "micro_batch": None, "recompute": None}}


def test_only_a_fine_tune_is_offered_another_method_and_that_comes_last():
    """70B frozen weights are 131 GiB in bf16, and about 37 at 4 bits."""
    assert offered(BIG | {"method": "lora"})[-1] == {"method": "qlora"}
    assert not any("method" in change for change in offered(BIG))


def test_a_shorter_sequence_still_holds_the_mean_example():
    spec = ONE_H100 | {"method": "lora", "seq_len": "1024k", "tokens": None}
    assert "seq_len" in offered(spec | {"dataset": {"examples": 1000, "mean_tokens": 1000}})[-1]
    assert not any("seq_len" in change for change in offered(spec | {"dataset": {"examples": 9, "mean_tokens": 5e5}}))


def test_a_host_that_is_too_small_is_named_as_the_cause():
    result = estimate(SMALL_HOST | {"gpus": 2})
    assert (result["fits"], result["bottleneck"]) == (False, "memory")
    assert result["reason"].startswith(f"It offloads {16 * PARAMS_8B / GIB:.1f} GiB to a host that has 64.0.")
    assert result["remedies"][0]["spec"] == {"recipe": {"offload": []}}


def test_a_job_that_nothing_helps_says_so():
    result = estimate(ONE_H100 | {"model": {"params": "20T"}, "hardware": "t4", "precision": "fp16"})
    assert (result["remedies"], result["would_fit"]) == ([], None)
    assert "No change was found" in result["reason"]
