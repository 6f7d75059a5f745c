"""Configs beyond the built-in ones, and what the less usual layers do to plans."""

import json
from pathlib import Path

import pytest

from costmodel import estimate
from costmodel.catalog.builtin import builtin_catalog
from costmodel.models.hf.config import model_from_config
from costmodel.models.hf.families import FAMILIES
from costmodel.models.hf.families.wrappers import WRAPPERS
from costmodel.models.work import Sequences
from tests.costmodel.specs import SIZING, refusal, size
from tests.costmodel.test_models import config, counts
from tests.costmodel.traces import at_random, replay

VARIANTS = [json.loads(line) for line in Path(__file__).with_name("config_variants.jsonl").read_text().splitlines()]
ONE_OF_EACH_FAMILY = list(
    {entry.hf_config["model_type"]: key for key, entry in builtin_catalog().models.items()}.values()
)
UNMEASURED = [
    ("nemotron-3-nano-30b-a3b", "state-space layers"),
    ("qwen3.5-27b", "linear attention"),
    ("deepseek-v3.2", "sparse attention"),
]


def served(model, input_tokens=1000, **more):
    spec = {"kind": "inference", "model": model, "hardware": "h200-sxm", "output_tokens": 24}
    return estimate(spec | {"input_tokens": input_tokens} | more)


def trained(model, **more):
    return estimate({"kind": "training", "model": model, "hardware": "h200-sxm", "tokens": "1T", "gpus": 512} | more)


def decoder(key, **changes):
    return {"hf_config": builtin_catalog().models[key].hf_config["text_config"] | changes}


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant["name"])
def test_other_configs_count_as_they_do_in_transformers(variant):
    result = counts({"hf_config": variant["config"]}, variant["counts"]["seq_len"])
    result["encoder_params"] = model_from_config(variant["config"]).encoder_params
    assert {name: result[name] for name in variant["counts"]} == variant["counts"]


@pytest.mark.parametrize("key", ONE_OF_EACH_FAMILY)
def test_every_family_can_be_trained_and_served(key):
    training, serving = trained(key), served(key)
    assert training["fits"]
    assert serving["fits"]
    assert 0 < training["mfu"] < 1
    assert 0 < serving["mbu"] < 1


def test_a_multimodal_config_counts_as_its_decoder_and_says_so():
    whole, alone = counts("gemma-3-4b"), counts(decoder("gemma-3-4b"))
    assert whole["params_total"] == alone["params_total"]
    assert any("text decoder" in sentence for sentence in whole["assumptions"])
    assert {wrapper.decoder for wrapper in WRAPPERS.values()} <= set(FAMILIES)


def test_a_decoder_takes_its_type_tying_and_quantization_from_its_wrapper():
    text = decoder("qwen3.5-27b", model_type=None)["hf_config"]
    wrapper = {"model_type": "qwen3_5", "tie_word_embeddings": True, "quantization_config": {"quant_method": "fp8"}}
    model = model_from_config(wrapper | {"text_config": text})
    assert model.params_total == counts("qwen3.5-27b")["params_total"] - 248_320 * 5120
    assert model.quantization.weights == "fp8"


@pytest.mark.parametrize(
    ("model", "field", "cause"),
    [
        (config("gemma-3-4b", "text_config"), "text_config", "whole config.json"),
        (config("gemma-3-4b", text_config={"model_type": "t5"}), "text_config.model_type", "encoder-decoder"),
        (config("gemma-3-1b", use_bidirectional_attention=True), "use_bidirectional_attention", "not a plain decoder"),
        (config("llama-2-7b", layer_types=["linear_attention"] * 32), "layer_types", "'linear_attention'"),
        (config("qwen3-next-80b-a3b", layer_types=["full_attention"]), "layer_types", "each of the 48 layers"),
        (config("nemotron-h-56b", hybrid_override_pattern="M?"), "hybrid_override_pattern", "'?'"),
        (config("nemotron-h-56b", hybrid_override_pattern="--"), "hybrid_override_pattern", "at least one"),
        (config("jamba-1.5-mini", attn_layer_offset=8), "attn_layer_offset", "from 0 to 7"),
        (config("glm-5", num_nextn_predict_layers=-1), "num_nextn_predict_layers", "from 0 to"),
        (config("glm-5", q_lora_rank=None), "q_lora_rank", "whole number"),
        (decoder("gemma-4-26b-a4b", per_layer_config={"5": {"hidden_size": 8}}), "per_layer_config", "head_dim"),
    ],
)
def test_a_config_that_cannot_be_counted_is_refused_at_its_key(model, field, cause):
    error = refusal({"kind": "model", "model": model})
    assert error["field"] == f"model.hf_config.{field}"
    assert cause in error["message"]


@pytest.mark.parametrize(
    ("model", "said"),
    [
        (config("mpt-7b", expansion_ratio=2), "expansion_ratio is ignored"),
    ],
)
def test_a_setting_that_is_passed_over_is_named(model, said):
    assert any(said in sentence for sentence in counts(model)["assumptions"])


def test_the_built_in_models_have_their_published_prediction_layers():
    layers = {key: model_from_config(entry.hf_config).mtp_layers for key, entry in builtin_catalog().models.items()}
    with_one = ("deepseek-v3", "deepseek-v3.2", "glm-4.5", "glm-5", "qwen3.5-27b", "qwen3.5-35b-a3b")
    assert {key: count for key, count in layers.items() if count} == dict.fromkeys(with_one, 1) | {"minimax-m2.7": 3}


def test_recurrent_state_is_fp32_and_its_convolution_16_bit():
    assert counts("jamba-1.5-mini")["state_bytes"] == 28 * 8192 * (16 * 4 + 4 * 2)


@pytest.mark.parametrize("tp", [2, 8])
def test_recurrent_state_takes_room_in_the_pool_and_is_divided_by_tp(tp):
    state_bytes = 54 * (256 * 64 * 256 * 4 + (256 * 64 + 2 * 8 * 256) * 4 * 2)
    setting = {"layout": {"tp": tp}, "engine": {"max_requests": 2048}}
    short, long = (served("nemotron-h-56b", tokens - 24, **setting) for tokens in (128, 8192))
    held_bytes = [state_bytes + tokens * 40_960 for tokens in (128, 8192)]
    assert short["max_concurrency"] / long["max_concurrency"] == pytest.approx(held_bytes[1] / held_bytes[0], rel=0.01)
    assert short["max_concurrency"] * state_bytes / tp < 141 * 2**30


def test_a_decode_step_reads_and_writes_each_sequences_state():
    small, large = (served("qwen3.5-27b", 100, load={"batch": batch}, gpus=1) for batch in (1, 101))
    each_s = (2 * counts("qwen3.5-27b")["state_bytes"] + 112 * 65_536) / 4.8e12
    assert large["roofline"]["decode_step_ms"] - small["roofline"]["decode_step_ms"] == pytest.approx(100e3 * each_s)
    assert large["tpot_ms"] - small["tpot_ms"] > 100e3 * each_s


def test_sparse_attention_keeps_more_than_dense_attention_but_reads_less():
    setting = {"input_tokens": "100k", "layout": {"tp": 8, "ep": 8}, "load": {"batch": 4}}
    dense, sparse = (served(key, **setting) for key in ("deepseek-v3", "deepseek-v3.2"))
    assert (
        sparse["max_concurrency"]
        <= dense["max_concurrency"] * 70_272 / (70_272 + 15_616) + 1
        < dense["max_concurrency"] + 1
    )
    assert sparse["tpot_ms"] < dense["tpot_ms"]


def test_layers_that_share_a_cache_hold_none_but_read_as_much():
    plain = decoder("gemma-4-26b-a4b", enable_moe_block=False)
    own, shared = (model_from_config(plain["hf_config"] | {"num_kv_shared_layers": n}) for n in (0, 18))
    assert shared.kv_values(4096) / own.kv_values(4096) == pytest.approx(12 / 30)
    assert shared.forward_flops(4096, causal=True).attention == own.forward_flops(4096, causal=True).attention


def test_chunked_attention_is_a_triangle_for_each_chunk():
    assert Sequences.training(1, 4 * 8192).chunked_pairs(8192) == 4 * 8192**2 / 2


def test_the_search_splits_recurrent_heads_evenly_too():
    model = model_from_config(builtin_catalog().models["qwen3.5-27b"].hf_config)
    assert [tp for tp in range(1, 25) if model.splits_evenly(tp)] == [1, 2, 4, 8]


def test_context_parallelism_costs_traffic_in_recurrent_layers():
    model = config("nemotron-h-56b", hybrid_override_pattern="M-" * 8)
    alone, shared = (trained(model, gpus=8, layout={"cp": cp, "tp": 1, "pp": 1}) for cp in (1, 2))
    assert alone["days_breakdown"]["context_traffic"] == 0 < shared["days_breakdown"]["context_traffic"]


def test_a_model_with_no_attention_has_no_cache_and_no_crossover():
    model = config("nemotron-h-56b", hybrid_override_pattern="M-M-")
    assert (counts(model)["kv_bytes"], counts(model)["attention_crossover_tokens"]) == (0, None)
    assert served(model, 100)["max_concurrency"] == served(model, 8000)["max_concurrency"]


@pytest.mark.parametrize(("key", "layers"), UNMEASURED)
@pytest.mark.parametrize("plan", [served, trained])
def test_a_plan_warns_of_layers_that_no_measurement_covers(plan, key, layers):
    assert any(layers in warning for warning in plan(key)["warnings"])
    assert not any(layers in warning for warning in plan("qwen3-32b")["warnings"])


@pytest.mark.parametrize("key", ["jamba-1.5-mini", "qwen3.5-35b-a3b", "deepseek-v3.2", "llama-4-scout"])
def test_a_sized_service_meets_its_target_in_a_replay(key):
    setting = {"model": key, "hardware": "h200-sxm"}
    sized = size(**setting)
    trace = at_random(SIZING["load"]["requests_per_s"], 600, SIZING["input_tokens"], SIZING["output_tokens"])
    assert sized["meets_target"]
    assert replay(trace, **setting, gpus=sized["gpus"], layout=sized["layout"])["meets_target"]
