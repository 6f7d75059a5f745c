"""`model_counts.csv` holds the counts of each model as built in transformers 5.27.1, less Llama 4's idle experts."""

import csv
from pathlib import Path

import pytest

from costmodel import estimate
from costmodel.catalog.builtin import builtin_catalog
from costmodel.models.hf.config import model_from_config
from tests.costmodel.specs import TRAINING, job_of, refusal, train

COUNTS = list(csv.DictReader(Path(__file__).with_name("model_counts.csv").read_text().splitlines()))


def counts(model, seq_len=1024):
    return estimate({"kind": "model", "model": model, "seq_len": seq_len})


def config(key, *absent, **changes):
    published = builtin_catalog().models[key].hf_config
    return {"hf_config": {name: value for name, value in published.items() if name not in absent} | changes}


@pytest.mark.parametrize("row", COUNTS, ids=lambda row: row["key"])
def test_counts_are_exact(row):
    result = counts(row["key"]) | {"kv_bytes_at_32k": counts(row["key"], "32k")["kv_bytes"]}
    exact = ("params_total", "params_embedding", "params_active", "kv_bytes_per_token", "kv_bytes_at_32k")
    exact += ("state_values", "index_bytes_per_token", "encoder_params")
    result["encoder_params"] = model_from_config(config(row["key"])["hf_config"]).encoder_params
    assert {name: result[name] for name in exact} == {name: int(row[name]) for name in exact}
    # The traced FLOPs of a hybrid are those of transformers' own scan, and hold to about 2%.
    tolerance = 0.02 if result["state_values"] else 1e-6
    assert result["forward_flops"] == pytest.approx(int(row["forward_flops_at_1024"]), rel=tolerance)


def test_every_built_in_model_has_published_counts():
    assert set(builtin_catalog().models) == {row["key"] for row in COUNTS}


def test_llama_3_8b_costs_45_gflop_a_token_in_matmuls_and_more_with_attention():
    result = counts("llama-3.1-8b", 8192)
    per_token = [3 * result[f"forward_flops{part}"] / 8192 / 1e9 for part in ("_matmuls", "_causal", "")]
    assert per_token == pytest.approx([45.03, 51.47, 57.91], abs=0.005)


@pytest.mark.parametrize(("hidden", "crossover"), [(4096, 32768), (8192, 65536)])
def test_t_over_8d_is_exact_for_the_shape_that_it_assumes(hidden, crossover):
    result = counts({"shape": {"layers": 4, "hidden": hidden, "heads": 32}}, 8192)
    assert result["attention_ratio"] == result["attention_ratio_rule"] == 8192 / (8 * hidden)
    assert result["attention_crossover_tokens"] == crossover


def test_a_two_matrix_mlp_with_a_causal_mask_gives_t_over_12d():
    result = counts({"shape": {"layers": 4, "hidden": 1024, "heads": 8, "gated": False, "vocab": 1}}, 12 * 1024)
    assert result["forward_flops_causal"] == pytest.approx(2 * result["forward_flops_matmuls"], rel=1e-4)


def test_attention_catches_up_sooner_in_llama_3_70b_than_the_rule_says():
    assert counts("llama-3-70b")["attention_crossover_tokens"] == pytest.approx(52224)
    assert [round(counts("llama-3-70b", length)["attention_ratio"], 2) for length in ("8k", "32k")] == [0.16, 0.63]


def test_an_absent_window_takes_the_default_and_a_null_one_is_none():
    absent, null = config("mistral-7b-v0.1", "sliding_window"), config("mistral-7b-v0.1", sliding_window=None)
    assert [counts(model, "32k")["kv_bytes"] for model in (absent, null)] == [4096 * 131072, 32768 * 131072]
    assert "sliding_window 4,096" in counts(absent)["assumptions"][0]


def test_a_null_query_rank_is_a_plain_projection():
    low_rank = 7168 * 1536 + 1536 + 1536 * 128 * 192
    difference = counts(config("deepseek-v3", q_lora_rank=None))["params_total"] - counts("deepseek-v3")["params_total"]
    assert difference == 61 * (7168 * 128 * 192 - low_rank)


def test_qwens_window_is_inert_until_switched_on_and_then_covers_the_later_layers():
    off, on = (
        config("qwen2-7b", sliding_window=1024, max_window_layers=20, use_sliding_window=on) for on in (False, True)
    )
    assert [counts(model, 4096)["kv_bytes"] // 2048 for model in (off, on)] == [28 * 4096, 20 * 4096 + 8 * 1024]


def test_the_expert_count_is_read_under_any_of_its_names():
    renamed = config("qwen3-30b-a3b", "num_experts", num_local_experts=64)
    assert counts(renamed)["params_total"] == counts(config("qwen3-30b-a3b", num_experts=64))["params_total"] < 17e9


@pytest.mark.parametrize("params", [10**6, 125_000_000, 8_200_000_000, 70 * 10**9, 10**12, 2 * 10**13])
def test_a_bare_size_gets_a_shape_of_exactly_that_size_and_shows_it(params):
    result = counts({"params": params})
    assert result["params_total"] == params
    assert f"{result['layers']} layers" in result["assumptions"][0]


@pytest.mark.parametrize("active", [10**7, 123_456_789, 3 * 10**9, 37 * 10**9, 10**11])
@pytest.mark.parametrize("ratio", [1.112, 2, 3.6, 18, 199])
def test_two_sizes_get_a_mixture_of_exactly_those_sizes_whose_experts_divide_over_a_node(active, ratio):
    sizes = {"params": round(active * ratio), "active": active}
    result, experts = counts(sizes), job_of(TRAINING | {"model": sizes}).model.experts
    assert (result["params_total"], result["params_active"]) == (sizes["params"], active)
    assert experts.count % 8 == 0
    assert min(experts.expert.width, experts.shared.width) > experts.hidden / 8
    assert f"{experts.count:,} experts ({experts.per_token} a token)" in result["assumptions"][0]


@pytest.mark.parametrize("key", ["deepseek-v3", "qwen3-235b-a22b", "qwen3-30b-a3b", "mixtral-8x7b", "gpt-oss-120b"])
def test_a_typical_mixture_trains_about_as_fast_as_a_real_one_of_its_sizes(key):
    job = {"gpus": 512, "global_batch": 2048, "layout": {"tp": 1, "pp": 8, "cp": 1, "ep": 8, "micro_batch": 1}}
    real = train(model=key, **job)
    typical = train(model={"params": real["model"]["params_total"], "active": real["model"]["params_active"]}, **job)
    assert 2 / 3 < typical["days"] / real["days"] < 3 / 2


def test_a_model_whose_parameters_are_all_active_is_dense():
    assert counts({"params": "8B", "active": "8B"}) == counts({"params": "8B"})


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ({"active": "3B"}, "only beside params"),
        ({"shape": {"layers": 2, "hidden": 64, "heads": 2}, "active": "3B"}, "only beside params"),
        ({"params": "3B", "active": "30B"}, "at most params"),
        ({"params": "30B", "active": "29.9B"}, "as good as dense"),
        ({"params": "1T", "active": "1B"}, "this sparse"),
        ({"params": "30B", "active": 3}, "at least 10,000,000"),
    ],
)
def test_an_active_size_that_no_mixture_has_is_refused_with_the_cause(model, cause):
    error = refusal({"kind": "model", "model": model})
    assert error["field"] == "model.active"
    assert cause in error["message"]


@pytest.mark.parametrize("model_type", ["bert", "t5", "vit", "deepseek_v4", "brand_new"])
def test_another_kind_of_model_is_refused_by_name_with_the_way_round(model_type):
    error = refusal({"kind": "model", "model": config("llama-2-7b", model_type=model_type)})
    assert error["field"] == "model.hf_config.model_type"
    assert model_type in error["message"]
    assert "shape" in error["message"]


@pytest.mark.parametrize("bad", [0, -1, 1.5, "many", True, None, [], 10**9, float("nan")])
def test_a_bad_size_in_a_config_is_refused_under_its_own_key(bad):
    assert refusal({"kind": "model", "model": config("gpt2", n_embd=bad)})["field"] == "model.hf_config.n_embd"
