import json

import pytest

from costmodel import SpecError, estimate
from costmodel.catalog import Catalog
from costmodel.catalog.builtin import builtin_catalog
from costmodel.kinds import parse_spec, prepare
from tests.costmodel.specs import PLAIN, SERVING, SIZING, TRAINING, datasheet, refusal, serve


@pytest.mark.parametrize(
    ("written", "tokens"),
    [
        ("15T", 15 * 10**12),
        ("8.2B", 8_200_000_000),
        ("1.4e12", 14 * 10**11),
        ("15,000,000", 15_000_000),
        (" 2 t", 2 * 10**12),
        (1e9, 10**9),
        ("8k", 8000),
    ],
)
def test_quantities_are_read_as_people_type_them(written, tokens):
    assert parse_spec(TRAINING | {"tokens": written}).tokens == tokens


def test_k_is_1024_for_a_length_in_tokens():
    assert parse_spec(TRAINING | {"seq_len": "8k"}).seq_len == 8192


@pytest.mark.parametrize(
    "bad",
    ["nan", "inf", float("nan"), float("inf"), True, "1,5T", "0,500", "", "15X", -1, 0, 1.5, 10**400, [1], "1e999"],
)
def test_a_bad_quantity_is_refused_under_its_field(bad):
    assert refusal(TRAINING | {"tokens": bad})["field"] == "tokens"


@pytest.mark.parametrize(
    ("spec", "field", "advice"),
    [
        (TRAINING | {"seqlen": 1}, "seqlen", "'seq_len'"),
        (TRAINING | {"layout": {"microbatch": 1}}, "layout.microbatch", "'micro_batch'"),
        (TRAINING | {"kind": "trainning"}, "kind", "'training'"),
        (TRAINING | {"model": "llama-3.1-70"}, "model", "'llama-3.1-70b'"),
        (TRAINING | {"hardware": "h100-sx"}, "hardware", "'h100-sxm'"),
        (TRAINING | {"hardware": {"accelerator": "h100-sx"}}, "hardware.accelerator", "'h100-sxm'"),
        (TRAINING | {"hardware": {"accelerator": "b200", "price": "lambda-h100-sxm"}}, "hardware.price", "b200"),
        (
            TRAINING | {"hardware": {"accelerator": {"memory_gb": 1}}},
            "hardware.accelerator.memory_bandwidth_gb_s",
            "required",
        ),
        (TRAINING | {"model": {"params": "7B", "shape": {}}}, "model.shape.layers", "required"),
        (TRAINING | {"gpus": None}, "gpus", "deadline_days"),
        (TRAINING | {"assumed_mfu": 40}, "assumed_mfu", "at most 1"),
        (TRAINING | {"layout": {"tp": 3}}, "layout.tp", "64 attention heads"),
        (TRAINING | {"layout": {"tp": 8, "pp": 3}}, "layout", "must divide gpus"),
        (TRAINING | {"layout": {"pp": 128}}, "layout.pp", "80 layers"),
        (TRAINING | {"layout": {"ep": 8}}, "layout.ep", "no experts"),
        (TRAINING | {"layout": {"pp": 1, "vpp": 2}}, "layout.vpp", "pp above 1"),
        (TRAINING | {"layout": {"zero_stage": 0, "zero_group": 8}}, "layout.zero_group", "higher stage"),
        (TRAINING | {"layout": PLAIN, "global_batch": 1024}, "global_batch", "multiple of 2,048"),
        (TRAINING | {"hardware": "gaudi2", "budget_usd": 1}, "budget_usd", "usd_per_gpu_hour"),
        (TRAINING | {"hardware": "tpu-v4", "precision": "fp32"}, "precision", "no fp32"),
        (TRAINING | {"compare_hardware": ["b2000"]}, "compare_hardware.0", "'b200'"),
        (SERVING | {"precision": "fp9"}, "precision", "'fp8'"),
        (SERVING | {"load": {"batch": 1, "concurrency": 1}}, "load", "exactly one"),
        (SERVING | {"gpus": 3, "layout": {"tp": 4}}, "layout", "at least 4"),
        (SERVING | {"traffic": {}}, "traffic", "requests_per_s"),
        (SIZING | {"slo": {"ttft_ms": 1, "percentile": 100}}, "slo.percentile", "99.9"),
        (["kind"], "", "keys and values"),
    ],
)
def test_bad_input_names_the_field_and_the_fix(spec, field, advice):
    error = refusal(spec)
    assert error["field"] == field
    assert advice in error["message"]


def test_keys_and_names_match_in_any_case_and_a_null_is_as_if_absent():
    shouted = {key.upper(): value for key, value in SERVING.items()} | {"HARDWARE": "H100-SXM", "gpus": None}
    assert estimate(shouted) == serve()


@pytest.mark.parametrize(
    ("hardware", "usd"),
    [
        ("h100-sxm", (3.99 + 6.155) / 2),
        ("aws-p5", 6.88),
        ({"accelerator": "aws-p5", "price": "lambda-h100-sxm"}, 3.99),
        ({"accelerator": "h100-sxm", "usd_per_gpu_hour": 0}, 0),
        ("mi355x", None),
        (datasheet("h100-sxm"), None),
    ],
)
def test_the_price_is_the_one_given_else_the_clusters_else_the_on_demand_median(hardware, usd):
    assert serve(hardware=hardware, gpus=8)["usd_per_hour"] == (None if usd is None else pytest.approx(8 * usd))


def test_the_entries_that_a_spec_used_give_the_same_result_alone():
    spec = SERVING | {"hardware": "aws-p5", "compare_hardware": ["b200"]}
    prepared = prepare(spec, builtin_catalog())
    assert set(prepared.entries.accelerators) == {"h100-sxm", "b200"}
    assert prepare(spec, prepared.entries).run() == prepared.run()


@pytest.mark.parametrize("key", [*builtin_catalog().accelerators, *builtin_catalog().clusters])
def test_all_built_in_hardware_trains_and_serves_a_small_model(key):
    small = {"model": "llama-3.2-1b", "hardware": key, "gpus": 16}
    for spec in (TRAINING | small | {"seq_len": 2048}, SERVING | small):
        assert json.loads(json.dumps(estimate(spec), allow_nan=False))["fits"]


def test_a_stored_config_that_cannot_be_read_stops_only_the_specs_that_name_it():
    stored = builtin_catalog().model_dump(mode="json")
    stored["models"]["odd"] = {"key": "odd", "hf_config": {"model_type": "bert"}}
    catalog = Catalog.from_stored(stored)
    assert prepare({"kind": "model", "model": "llama-3.1-70b"}, catalog).run()["params_total"] == 70_553_706_496
    with pytest.raises(SpecError, match="encoder"):
        prepare({"kind": "model", "model": "odd"}, catalog)
