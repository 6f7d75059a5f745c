"""Units and names as people type them."""

from functools import reduce

import pytest

from costmodel import estimate
from costmodel.catalog import Catalog
from costmodel.catalog.builtin import builtin_catalog
from costmodel.catalog.names import USUAL_HARDWARE_NAMES, USUAL_MODEL_NAMES, aliases, find
from costmodel.kinds import parse_spec, prepare
from tests.costmodel.specs import SERVING, SIZING, TRAINING, refusal, serve

CATALOG = builtin_catalog()
HARDWARE = CATALOG.accelerators | CATALOG.clusters
ON_H100 = TRAINING | {"hardware": {"accelerator": "h100-sxm"}}


def having(spec, path, value):
    name, _, rest = path.partition(".")
    return spec | {name: having(spec.get(name, {}), rest, value) if rest else value}


@pytest.mark.parametrize(
    ("spec", "path", "written", "value"),
    [
        (TRAINING, "budget_usd", "$5M", 5e6),
        (TRAINING, "budget_usd", "US$ 1,250,000", 1.25e6),
        (TRAINING, "budget_usd", "2.5 million USD", 2.5e6),
        (ON_H100, "hardware.usd_per_gpu_hour", "$2.50", 2.5),
        (ON_H100, "hardware.usd_per_gpu_hour", "$2.50/hr", 2.5),
        (ON_H100, "hardware.usd_per_gpu_hour", "$2.50 per GPU-hour", 2.5),
        (ON_H100, "hardware.node_network_gbit_per_gpu", "400 Gb/s", 400),
        (ON_H100, "hardware.host_memory_gib", "2 TiB", 2048),
        (TRAINING, "deadline_days", "30 days", 30),
        (TRAINING, "deadline_days", "6 weeks", 42),
        (TRAINING, "deadline_days", "36h", 1.5),
        (TRAINING, "deadline_days", "12 months", 365),
        (TRAINING, "assumed_mfu", "40%", 0.4),
        (TRAINING, "reliability.restart_s", "10 min", 600),
        (SIZING, "slo.tpot_ms", "50 ms", 50),
        (SIZING, "slo.ttft_ms", "2 s", 2000),
        (SIZING, "slo.ttft_ms", "1M", 1e6),
        (SIZING, "slo.percentile", "99%", 99),
        (SERVING, "prefix_cache_hit_rate", "7 %", 0.07),
    ],
)
def test_a_unit_is_converted_to_the_fields_own(spec, path, written, value):
    assert reduce(getattr, path.split("."), parse_spec(having(spec, path, written))) == value


@pytest.mark.parametrize(
    ("spec", "path", "written", "advice"),
    [
        (TRAINING, "budget_usd", "30 days", "US dollars"),
        (TRAINING, "budget_usd", "€5M", "US dollars"),
        (TRAINING, "deadline_days", "$30", "number of days"),
        (TRAINING, "deadline_days", "3 sprints", "6 weeks"),
        (TRAINING, "gpus", "$64", "plain number"),
        (TRAINING, "tokens", "40%", "plain number"),
        (ON_H100, "hardware.usd_per_gpu_hour", "$60/day", "one hour"),
        (ON_H100, "hardware.node_network_gbit_per_gpu", "50 GB/s", "gigabits"),
        (ON_H100, "hardware.host_link_gb_s", "400 Gb/s", "gigabytes"),
        (SIZING, "slo.tpot_ms", "20 tokens/s", "milliseconds"),
    ],
)
def test_a_unit_of_something_else_is_refused_with_the_right_one(spec, path, written, advice):
    error = refusal(having(spec, path, written))
    assert error["field"] == path
    assert advice in error["message"]


@pytest.mark.parametrize(
    ("name", "key", "is_choice"),
    [
        ("h100", "h100-sxm", True),
        ("H200", "h200-sxm", True),
        ("NVIDIA H100", "h100-sxm", True),
        ("NVIDIA H100 80GB HBM3", "h100-sxm", True),
        ("a100", "a100-sxm-80gb", True),
        ("NVIDIA A100-SXM4-40GB", "a100-sxm-40gb", False),
        ("H100 PCIe", "h100-pcie", False),
        ("Tesla T4", "t4", False),
        ("DGX H100", "dgx-h100", False),
        ("deepseek-r1", "deepseek-v3", True),
        ("meta-llama/Llama-3.1-70B-Instruct", "llama-3.1-70b", True),
        ("meta-llama/Meta-Llama-3-70B", "llama-3-70b", True),
        ("Llama 3.1 70B", "llama-3.1-70b", False),
        ("llama3.1-8b", "llama-3.1-8b", False),
        ("Qwen/Qwen3-32B-FP8", "qwen3-32b-fp8", True),
    ],
)
def test_a_usual_name_finds_its_entry_and_a_choice_is_stated(name, key, is_choice):
    entry, assumptions = find(HARDWARE if key in HARDWARE else CATALOG.models, name, field="", noun="")
    assert entry.key == key
    assert [f"({key})" in sentence for sentence in assumptions] == [True] * is_choice


def test_every_alias_finds_its_own_entry():
    assert USUAL_HARDWARE_NAMES.keys() <= HARDWARE.keys()
    assert USUAL_MODEL_NAMES.keys() <= CATALOG.models.keys()
    for entries in (HARDWARE, CATALOG.models):
        for entry in entries.values():
            assert {find(entries, name, field="", noun="").entry.key for name in aliases(entry)} == {entry.key}


@pytest.mark.parametrize(
    ("field", "name", "candidates"),
    [
        ("model", "Llama 70B", "'llama-3-70b', 'llama-3.1-70b'."),
        ("model", "mixtral", "'mixtral-8x22b', 'mixtral-8x7b'."),
        ("hardware", "TPU v5", "'tpu-v5e', 'tpu-v5p'."),
    ],
)
def test_an_ambiguous_name_is_refused_with_the_candidates(field, name, candidates):
    assert refusal(SERVING | {field: name})["message"].endswith(f"Choose from {candidates}")


@pytest.mark.parametrize("name", ["gemma-2", "llama-3.1-70b-fp8", "llama-31-70b", "instruct", "/"])
def test_a_name_that_may_be_another_model_is_not_guessed(name):
    assert "Unknown model" in refusal(SERVING | {"model": name})["message"]


def test_a_key_wins_over_a_usual_name():
    ours = CATALOG.accelerators["h100-pcie"].model_copy(update={"key": "h100"})
    result = prepare(SERVING | {"hardware": "H100"}, CATALOG | Catalog(accelerators={"h100": ours})).run()
    assert result["hardware"]["accelerator"] == "h100"


def test_an_alias_changes_only_the_assumptions_and_runs_on_the_frozen_entries():
    named = {"model": "meta-llama/Llama-3.1-70B-Instruct", "hardware": "H100"}
    prepared = prepare(SERVING | named, CATALOG)
    result, by_key = prepared.run(), serve(model="llama-3.1-70b", hardware="h100-sxm")
    assert (list(prepared.entries.models), list(prepared.entries.accelerators)) == (["llama-3.1-70b"], ["h100-sxm"])
    assert prepare(SERVING | named, prepared.entries).run() == result
    assert result | {"assumptions": result["assumptions"][2:]} == by_key
    assert (
        result["assumptions"][1] == "The hardware 'h100' is taken to be the catalog's NVIDIA H100 SXM5 80GB (h100-sxm)."
    )


SMALL = {"model": "llama-3.2-1b", "hardware": "h100-sxm", "gpus": 8}
ALIAS = "Llama-3.1-8B-Instruct"
RL = {"kind": "rl", "steps": 1, "prompts_per_step": 8, "prompt_tokens": 100, "response_tokens": 100}


@pytest.mark.parametrize(
    "spec",
    [
        {"kind": "model", "model": ALIAS},
        {"kind": "collective", "hardware": "h100", "collective": "all_reduce", "gpus": 8, "message_bytes": "1MB"},
        TRAINING | SMALL | {"model": "Llama-3.2-1B-Instruct"},
        TRAINING | SMALL | {"objective": "distill", "teacher": ALIAS},
        SERVING | {"speculative": {"drafter": "Llama-3.2-1B-Instruct"}},
        SERVING | {"compare_hardware": ["h200"]},
        RL | SMALL | {"hardware": "h100"},
    ],
)
def test_a_choice_is_stated_once_wherever_the_name_is(spec):
    assert sum("is taken to be the catalog's" in sentence for sentence in estimate(spec)["assumptions"]) == 1
