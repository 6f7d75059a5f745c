import copy

import pytest

import costmodel
from costmodel.catalog.builtin import builtin_catalog
from planner.sweeps.grid import read_values
from planner.sweeps.variation import varied
from tests.support.specs import SERVING, TRAINING


def vary(spec, values):
    return varied(spec["kind"], spec, values, builtin_catalog())


@pytest.mark.parametrize(
    ("path", "given", "values"),
    [
        ("seq_len", {"first": "2k", "last": "8k", "factor": 2}, [2048, 4096, 8192]),
        ("gpus", {"first": "2k", "last": "5k", "step": "1.5k"}, [2000, 3500, 5000]),
        ("gpus", {"first": 1, "last": 4, "factor": 1.5}, [1, 2, 3]),
        ("assumed_mfu", {"first": 0.1, "last": 0.3, "step": 0.1}, [0.1, 0.2, 0.3]),
        ("stack.year", {"first": 2022, "last": 2024, "step": 1}, [2022, 2023, 2024]),
        ("tokens", ["1.5T", 1.5e12, "lots", None], [1_500_000_000_000, "lots", None]),
        ("hardware", ["H100-SXM", "h100-sxm "], ["h100-sxm"]),
    ],
)
def test_values_are_read_in_the_fields_own_units_and_kept_once(path, given, values):
    assert read_values("training", path, given) == values


@pytest.mark.parametrize(
    ("spec", "values", "changes"),
    [
        (TRAINING, {"layout.tp": 2, "layout.pp": None}, {"layout": {"tp": 2, "cp": 1}}),
        (TRAINING | {"stack": "fsdp"}, {"stack.year": 2023}, {"stack": {"name": "fsdp", "year": 2023}}),
        (SERVING | {"prefill": {"gpus": 2}}, {"prefill.gpus": None}, {"prefill": {}}),
        (SERVING, {"prefill.gpus": None}, {}),
        (SERVING, {"prefill": {}}, {"prefill": {}}),
        (SERVING, {"speculative.drafter": None, "speculative.draft_tokens": 2}, {}),
        (TRAINING, {"model.params": 10**9}, {"model": {"params": 10**9}}),
        (TRAINING, {"model.params": 8e9, "model.active": 1e9}, {"model": {"params": 8e9, "active": 1e9}}),
        (
            TRAINING,
            {"hardware.usd_per_gpu_hour": 2, "hardware": "t4"},
            {"hardware": {"accelerator": "t4", "usd_per_gpu_hour": 2}},
        ),
        (
            TRAINING | {"hardware": {"Accelerator": "t4", "Price": "ours"}},
            {"hardware.usd_per_gpu_hour": 0},
            {"hardware": {"accelerator": "t4", "usd_per_gpu_hour": 0}},
        ),
        (SERVING | {"load": {"saturated": True}}, {"load.batch": 4}, {"load": {"batch": 4}}),
        (
            SERVING | {"precision": "int4"},
            {"precision.kv": "fp8"},
            {"precision": {"weights": "int4", "activations": "bf16", "kv": "fp8"}},
        ),
    ],
)
def test_setting_a_part_keeps_the_rest_and_drops_what_it_replaces(spec, values, changes):
    before = copy.deepcopy(spec)
    assert vary(spec, values) == spec | changes
    assert spec == before


def test_a_catalog_models_config_can_be_varied():
    spec = {"kind": "model", "model": "llama-3.2-1b"}
    layers = builtin_catalog().models["llama-3.2-1b"].hf_config["num_hidden_layers"]
    deeper = costmodel.estimate(vary(spec, {"model.hf_config.num_hidden_layers": 2 * layers}))
    assert deeper["kv_bytes_per_token"] == 2 * costmodel.estimate(spec)["kv_bytes_per_token"]


def test_a_mistyped_key_of_a_config_is_not_silently_ignored():
    with pytest.raises(costmodel.SpecError, match="Did you mean 'num_hidden_layers'"):
        vary(TRAINING, {"model.hf_config.num_hiden_layers": 2})


def test_a_catalog_datasheet_can_be_varied_and_keeps_its_price():
    bandwidth = builtin_catalog().accelerators["h100-sxm"].memory_bandwidth_gb_s
    same, faster = (
        costmodel.estimate(vary(SERVING, {"hardware.accelerator.memory_bandwidth_gb_s": times * bandwidth}))
        for times in (1, 2)
    )
    assert same["usd_per_million_output_tokens"] == costmodel.estimate(SERVING)["usd_per_million_output_tokens"]
    assert faster["tpot_ms"] < same["tpot_ms"]
