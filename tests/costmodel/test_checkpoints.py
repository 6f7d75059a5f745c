"""Quantized checkpoints: each module's format, its bytes, and the shards that an engine can load."""

import time
from dataclasses import replace

import numpy as np
import pytest

from costmodel.catalog.builtin import builtin_catalog
from costmodel.inference.spec import ServingPrecision
from costmodel.inference.weights import Checkpoint, loads, weight_bytes, why_it_will_not_load
from costmodel.models.hf.config import model_from_config
from costmodel.models.work import UNSPLIT, Split
from tests.costmodel.specs import serve, train
from tests.costmodel.test_models import config, counts

DENSE = {
    "model_type": "llama",
    "hidden_size": 1024,
    "intermediate_size": 3072,
    "num_hidden_layers": 12,
    "num_attention_heads": 8,
    "num_key_value_heads": 8,
    "vocab_size": 8000,
    "tie_word_embeddings": False,
}
MIXTURE = DENSE | {
    "model_type": "qwen2_moe",
    "num_experts": 8,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 384,
    "shared_expert_intermediate_size": 1024,
}
# The weights of one block's modules, and of the head.
ATTENTION, MLP, DOWN, HEAD = 4 * 1024 * 1024, 3 * 1024 * 3072, 1024 * 3072, 1024 * 8000
EXPERTS, SHARED = 8 * 3 * 1024 * 384, 3 * 1024 * 1024
MATRICES = 12 * (ATTENTION + MLP)

FP8 = {"quant_method": "fp8"}
BLOCK_FP8 = FP8 | {"weight_block_size": [128, 128]}
AWQ = {"quant_method": "awq", "bits": 4, "group_size": 128}
GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 128}
NF4 = {"quant_method": "bitsandbytes", "load_in_4bit": True}
FLOAT8 = {"type": "float", "num_bits": 8}
FLOAT4 = {"type": "float", "num_bits": 4, "group_size": 16}
INT4 = {"type": "int", "num_bits": 4, "group_size": 128, "symmetric": True}


def groups(*each, **more):
    named = {f"group_{index}": group for index, group in enumerate(each)}
    return {"quant_method": "compressed-tensors", "config_groups": named} | more


def group(weights, *targets, inputs=None):
    return {"weights": weights, "input_activations": inputs, "targets": list(targets) or ["Linear"]}


def checkpoint(quantization, base=DENSE, **given):
    model = model_from_config(base | {"quantization_config": quantization})
    return Checkpoint.of(model, ServingPrecision(**given))


def saved_bytes(quantization, base=DENSE, **given):
    """Against the same model in bf16."""
    served = checkpoint(quantization, base, **given)
    return 2 * served.model.params_total - weight_bytes(served.model, served.precisions, UNSPLIT, 1)


def plan(quantization, base=DENSE, **more):
    model = {"hf_config": base | {"quantization_config": quantization}}
    return serve(model=model, gpus=1, load={"batch": 1}, **more)


@pytest.mark.parametrize(
    ("quantization", "bytes_per_weight", "activations"),
    [
        (FP8, 1, "fp8"),
        (BLOCK_FP8, 1 + 4 / 128**2, "fp8"),
        ({"quant_method": "fbgemm_fp8"}, 1, "fp8"),
        ({"quant_method": "mxfp8"}, 1 + 1 / 32, "fp8"),
        (AWQ, 0.5 + 2.5 / 128, "bf16"),
        (AWQ | {"group_size": 32, "zero_point": False}, 0.5 + 2 / 32, "bf16"),
        (GPTQ | {"bits": 8}, 1 + 3 / 128, "bf16"),
        (GPTQ | {"group_size": -1}, 0.5, "bf16"),
        (NF4, 0.5 + 4 / 64, "bf16"),
        (NF4 | {"bnb_4bit_use_double_quant": True}, 0.5 + 1 / 64 + 4 / (64 * 256), "bf16"),
        ({"quant_method": "bitsandbytes", "load_in_8bit": True}, 1, "bf16"),
        (groups(group(INT4)), 0.5 + 2 / 128, "bf16"),
        (groups(group(INT4 | {"symmetric": False}, inputs=FLOAT8)), 0.5 + 2.5 / 128, "fp8"),
        (groups(group(FLOAT4, inputs=FLOAT4)), 0.5 + 1 / 16, "fp4"),
        (groups(group(FLOAT4 | {"group_size": 32})), 0.5 + 1 / 32, "bf16"),
        (groups(group(FLOAT8 | {"block_structure": [64, 128]}, inputs=FLOAT8)), 1 + 4 / (64 * 128), "fp8"),
        ({"quantization": {"quant_algo": "NVFP4", "group_size": 16}}, 0.5 + 1 / 16, "fp4"),
        ({"quant_method": "modelopt", "quant_algo": "W4A16_NVFP4"}, 0.5 + 1 / 16, "bf16"),
        ({"quant_algo": "fp8_pb_wo"}, 1 + 4 / 128**2, "fp8"),
        ({"quant_algo": "FP8", "group_size": 128}, 1, "fp8"),
        (
            {
                "quant_method": "quark",
                "global_quant_config": {
                    "weight": {"dtype": "fp4", "group_size": 32},
                    "input_tensors": {"dtype": "fp8_e4m3"},
                },
            },
            0.5 + 1 / 32,
            "fp8",
        ),
    ],
)
def test_each_method_has_its_own_scales(quantization, bytes_per_weight, activations):
    served = checkpoint(quantization)
    assert saved_bytes(quantization) == pytest.approx(MATRICES * (2 - bytes_per_weight), rel=1e-12)
    assert (served.precisions.activations, served.warnings) == (activations, ())


@pytest.mark.parametrize(
    ("names", "spared"),
    [
        (["lm_head", "model.embed_tokens", "gate", "model.visual*", "re:mtp.*", "model.layers.12*"], 0),
        (["self_attn"], 12 * ATTENTION),
        ("down_proj", 12 * DOWN),
        (["model.layers.1"], ATTENTION + MLP),
        (["model.layers.1."], ATTENTION + MLP),
        (["model.layers.1*"], 3 * (ATTENTION + MLP)),
        (["model.layers.*.self_attn"], 12 * ATTENTION),
        (["model.layers.0.mlp.down_proj", "model.layers.11.mlp"], DOWN + MLP),
        (["model.language_model.layers.3.self_attn*", "language_model.model.layers.4.self_attn"], 2 * ATTENTION),
        ([r"re:.*layers\.(0|1\d)\.mlp\.\w+_proj$"], 3 * MLP),
        ([r"re:model\.layers\.\d{2}\.mlp"], 2 * MLP),
        (["re:.*mlp.gate$"], 0),
    ],
)
def test_an_ignore_list_spares_the_modules_that_it_names(names, spared):
    quantization = FP8 | {"modules_to_not_convert": names}
    assert saved_bytes(quantization) == MATRICES - spared
    assert checkpoint(quantization).warnings == ()


@pytest.mark.parametrize(
    ("base", "names", "quantized"),
    [
        (MIXTURE, ["re:.*shared_expert.*", "self_attn", "mlp.gate"], 12 * EXPERTS),
        (MIXTURE, [f"model.layers.{n}.mlp.experts.7" for n in range(12)], 12 * (ATTENTION + SHARED)),
        (DENSE | {"model_type": "mixtral"}, ["re:.*block_sparse_moe.*w[123]"], 12 * ATTENTION),
        (DENSE | {"model_type": "gpt_neox"}, ["gpt_neox.layers.*.mlp", "re:.*fc1"], 12 * ATTENTION),
    ],
)
def test_each_family_has_its_own_module_names(base, names, quantized):
    assert saved_bytes(FP8 | {"ignored_layers": names}, base) == quantized


@pytest.mark.parametrize("key", builtin_catalog().models)
def test_every_familys_matrices_have_names(key):
    document = builtin_catalog().models[key].hf_config
    quantization = groups(group(FLOAT8, "re:.*"))
    assert checkpoint(quantization, document).warnings == ()
    assert saved_bytes(quantization, document) == saved_bytes(None, document, weights="fp8")


def test_groups_give_their_targets_different_formats_and_may_quantize_the_head():
    mixed = groups(
        group(FLOAT8, "re:.*self_attn.[qkvo]_proj", inputs=FLOAT8), group(FLOAT4, "lm_head", "re:.*mlp.experts")
    )
    assert saved_bytes(mixed, MIXTURE) == 12 * ATTENTION + (12 * EXPERTS + HEAD) * (1.5 - 1 / 16)
    assert plan(mixed, MIXTURE)["precision"] == {"weights": "fp4", "activations": "bf16", "kv": "bf16"}


def test_a_name_outranks_a_pattern_and_that_the_class_of_linear_layers():
    mixed = groups(group(FLOAT8), group(INT4, "re:.*down_proj"), group(FLOAT4, "model.layers.2.mlp.down_proj"))
    assert saved_bytes(mixed) == MATRICES + 11 * DOWN * (0.5 - 2 / 128) + DOWN * (0.5 - 1 / 16)


def test_modelopt_lists_each_quantized_layer():
    layers = {"model.layers.0.mlp.experts": {"quant_algo": "NVFP4"}, "model.layers.1.self_attn": {"quant_algo": "FP8"}}
    mixed = {"quantization": {"quant_algo": "MIXED_PRECISION", "quantized_layers": layers}}
    assert saved_bytes(mixed, MIXTURE) == EXPERTS * (1.5 - 1 / 16) + ATTENTION


def test_gptq_has_dynamic_overrides_and_a_flag_for_the_head():
    dynamic = {"-:.*attn.*": {}, r"+:.*\.(?:10|11)\..*": {"bits": 8, "group_size": 64}}
    four, eight = (10 * MLP + HEAD) * (1.5 - 2.5 / 128), 2 * MLP * (1 - 3 / 64)
    assert saved_bytes(GPTQ | {"dynamic": dynamic, "lm_head": True}) == four + eight


def test_mxfp4_covers_only_routed_experts():
    assert saved_bytes({"quant_method": "mxfp4"}, MIXTURE) == 12 * EXPERTS * (1.5 - 1 / 32)


@pytest.mark.parametrize(
    ("quantization", "given", "value_bytes"),
    [
        ({"quant_algo": "FP8", "kv_cache_quant_algo": "FP8"}, None, 1),
        ({"quant_algo": None, "kv_cache_quant_algo": "FP8"}, None, 1),
        (groups(group(FLOAT8), kv_cache_scheme=FLOAT8), "fp8", 1),
        (groups(group(FLOAT8), kv_cache_scheme=FLOAT8), {"kv": "bf16"}, 2),
        (groups(group(FLOAT8), kv_cache_scheme=None), None, 2),
    ],
)
def test_the_kv_cache_is_as_the_checkpoint_asks_unless_the_spec_says(quantization, given, value_bytes):
    assert plan(quantization, precision=given)["kv_bytes_per_token_per_gpu"] == 12 * 2 * 1024 * value_bytes


@pytest.mark.parametrize(
    ("base", "weights", "saved"),
    [
        (DENSE, "fp8", MATRICES),
        (DENSE, "fp4", MATRICES * (1.5 - 1 / 16)),
        (DENSE, "int4", MATRICES * (1.5 - 2.5 / 128)),
        (MIXTURE, "fp4", 12 * EXPERTS * (1.5 - 1 / 16)),
        (config("gpt-oss-20b")["hf_config"], "fp4", 24 * 32 * 3 * 2880 * 2880 * (1.5 - 1 / 32)),
    ],
)
def test_a_precision_for_an_unquantized_config_takes_its_usual_form(base, weights, saved):
    assert saved_bytes(None, base, weights=weights) == saved


def test_a_precision_keeps_the_checkpoints_details_only_if_it_is_the_checkpoints():
    spared = FP8 | {"ignored_layers": ["self_attn"]}
    assert saved_bytes(spared, weights="fp8", activations="bf16") == 12 * MLP
    assert saved_bytes(spared, weights="int8") == MATRICES


@pytest.mark.parametrize("base", [DENSE, MIXTURE])
def test_a_step_follows_each_modules_format(base):
    def times(*names):
        result = plan(GPTQ | {"modules_to_not_convert": list(names)}, base)
        return np.array([result["prefill_ms"], result["tpot_ms"]])

    whole, unquantized = times(), plan(None, base)
    even, odd = (times(*(f"model.layers.{n}" for n in range(first, 12, 2))) for first in (0, 1))
    assert even == pytest.approx(odd)
    assert even[1] == pytest.approx((whole[1] + unquantized["tpot_ms"]) / 2)
    assert whole[1] < times("mlp")[1] < unquantized["tpot_ms"]


def test_blocks_of_the_same_formats_are_priced_once():
    served = checkpoint(FP8 | {"ignored_layers": [f"model.layers.{n}.mlp" for n in (0, 5, 11)]})
    assert sorted(served.model.distinct_blocks.values()) == [3, 9]


def test_training_takes_no_notice():
    quantized = config("llama-3.1-8b", quantization_config=AWQ | {"modules_to_not_convert": ["model.layers.0"]})
    first, second = (train(model=model, gpus=8) for model in (quantized, config("llama-3.1-8b")))
    assert first == second


def test_the_roofline_reads_attention_and_the_head_in_bf16():
    result = serve(model="gpt-oss-120b", gpus=1, input_tokens=1, output_tokens=2, load={"batch": 1})
    attention, head, experts = 36 * 2880 * (2 * 4096 + 2 * 512 + 128), 201_088 * 2880, 36 * 4 * 3 * 2880 * 2880
    read_bytes = 2 * (attention + head) + experts / 2
    assert result["roofline"]["decode_step_ms"] == pytest.approx(read_bytes / 3350e6, rel=0.001)


def test_the_rooflines_maths_takes_each_modules_own_peak():
    """An fp8 matrix has half the bytes and twice the peak, so the critical batch is the device's ridge point."""
    result = plan(FP8 | {"ignored_layers": ["self_attn"]})
    assert result["roofline"]["critical_batch"] == pytest.approx(989.4e12 / 3350e9, rel=0.001)


def test_the_first_stage_holds_its_share_of_the_encoders():
    served = checkpoint(FP8)
    split, pp = Split(tp=np.array([1, 2, 2])), np.array([1, 1, 2])
    with_encoder, without = (
        weight_bytes(replace(served.model, encoder_params=params), served.precisions, split, pp)
        for params in (10**8, 0)
    )
    final_norm = 2 * 1024  # which made the last stage the fuller one
    assert list(with_encoder - without) == [2e8, 1e8, 1e8 - final_norm]


@pytest.mark.parametrize(
    ("quantization", "named"),
    [
        ({"quant_method": "aqlm"}, "quant_method 'aqlm'"),
        ("fp8", "quantization_config 'fp8'"),
        ({"quant_method": "hqq", "bits": 4}, "taken for GPTQ"),
        (GPTQ | {"bits": 3}, "3 bits"),
        (AWQ | {"group_size": "large"}, "group_size 'large'"),
        (FP8 | {"weight_block_size": [128]}, "weight_block_size [128]"),
        (FP8 | {"expert_dtype": "fp4"}, "'expert_dtype'"),
        (FP8 | {"ignored_layers": ["decoder.ffn"]}, "'decoder.ffn', which names no matrix"),
        (FP8 | {"ignored_layers": [3]}, "ignored_layers [3]"),
        (FP8 | {"ignored_layers": ["q_proj"]}, "attention qkv matrix differ"),
        (FP8 | {"ignored_layers": ["re:("]}, "'re:(', which is invalid"),
        (FP8 | {"ignored_layers": ["re:(?!.*mlp).*"]}, "too complex"),
        (FP8 | {"ignored_layers": ["*"]}, "quantizes none"),
        ({"quant_algo": "W2A2"}, "quant_algo 'W2A2'"),
        ({"quant_algo": "FP8", "kv_cache_quant_algo": "INT8"}, "KV cache's type 'INT8'"),
        (groups(group(FLOAT8), group({"type": "int", "num_bits": 2}, "mlp")), "2 bits"),
        (groups(group(FLOAT8), group(INT4, "Embedding")), "'Embedding'"),
        (groups(group(FLOAT8), sparsity_config={"sparsity_structure": "2:4"}), "'sparsity_config'"),
    ],
)
def test_a_plan_warns_of_what_is_not_understood(quantization, named):
    assert any(named in warning for warning in plan(quantization)["warnings"])


def test_a_quantization_that_is_passed_over_is_named():
    assumptions = counts(config("llama-2-7b", quantization_config={"quant_method": "aqlm"}))["assumptions"]
    assert any("quantization is not recognised" in sentence for sentence in assumptions)


@pytest.mark.parametrize(
    "patterns",
    [
        ["re:(.*)*(.*)*(.*)*!", "re:(.+)+(.|..)+!", "*?" * 90 + "!", "[" * 20_000],
        [rf"re:((\pL{{99}}){{99}}){n}" for n in range(1000)],
        [f"re:.*{n}x.*" for n in range(20_000)],
    ],
    ids=["backtracking", "large", "many"],
)
def test_no_pattern_takes_long(patterns):
    began = time.process_time()
    assert saved_bytes(FP8 | {"ignored_layers": patterns}) == MATRICES
    assert time.process_time() - began < 3


def loading(quantization, base, split, **given):
    served = checkpoint(quantization, base, **given)
    return np.broadcast_to(loads(served.model, split), np.shape(split.tp)).tolist()


TP = np.array([1.0, 2, 4, 8])


@pytest.mark.parametrize(
    ("quantization", "width", "expected"),
    [
        (BLOCK_FP8, 6 * 128, [True, True, False, False]),
        (BLOCK_FP8 | {"ignored_layers": ["mlp"]}, 6 * 128, [True] * 4),
        (FP8 | {"weight_block_size": [128, 32]}, 6 * 128, [True, True, False, False]),
        (FP8, 6 * 128, [True] * 4),
        (AWQ, 231 * 128, [True, False, False, False]),
        (AWQ | {"group_size": 32}, 231 * 128, [True, True, True, False]),
        (GPTQ | {"group_size": -1}, 231 * 128, [True] * 4),
        (NF4, 3072, [True, False, False, False]),
    ],
)
def test_a_shard_is_whole_blocks_or_groups(quantization, width, expected):
    assert loading(quantization, DENSE | {"intermediate_size": width}, Split(TP, expert_tp=TP)) == expected


@pytest.mark.parametrize(
    ("quantization", "expected"),
    [
        (BLOCK_FP8, [True, False, False, False]),
        (groups(group(INT4)), [True, False, False, False]),
        (AWQ, [True, True, True, False]),  # 384 / 4 is three groups of 32
        ({"quant_method": "mxfp4"}, [True] * 4),
    ],
)
def test_routed_experts_are_cut_only_by_their_own_tp(quantization, expected):
    assert loading(quantization, MIXTURE, Split(TP, expert_tp=TP)) == expected
    assert loading(quantization, MIXTURE, Split(TP, ep=TP)) == [True] * 4


def test_a_group_size_that_is_only_assumed_rules_nothing_out():
    """Qwen's own int4 checkpoints of this width are padded, and are served on 2 GPUs."""
    assert loading(None, DENSE | {"intermediate_size": 231 * 128}, Split(TP), weights="int4") == [True] * 4


@pytest.mark.parametrize(
    ("key", "tp", "said"),
    [
        ("minimax-m2.7", 8, "shards of 192, but its fp8 scales need whole blocks of 128. Give an ep of 8"),
        (
            "deepseek-v3",
            32,
            "shards of 576, but its fp8 scales need whole blocks of 128. Give a tp of 1, 2, 4, 8 or 16",
        ),
        ("llama-2-7b-awq", 4, "shards of 2,752, but its int4 scales need whole groups of 128. Give a tp of 1 or 2"),
        ("phi-4", 4, "10 KV heads do not divide"),
    ],
)
def test_a_layout_that_will_not_load_has_a_cause_and_a_fix(key, tp, said):
    served = Checkpoint.of(model_from_config(builtin_catalog().models[key].hf_config), ServingPrecision())
    assert said in why_it_will_not_load(served.model, served.precisions, Split(tp, expert_tp=tp))
    assert why_it_will_not_load(served.model, served.precisions, Split(2, expert_tp=2)) is None


def test_a_plans_weights_are_those_that_vllm_logged():
    """Llama 3.3 70B in fp8 on two H100s, as llm-d-planner published it."""
    model = config("llama-3.1-70b", quantization_config=groups(group(FLOAT8, inputs=FLOAT8), ignore=["lm_head"]))
    result = serve(model=model, gpus=2, layout={"tp": 2})
    assert result["memory_breakdown_gib"]["weights"] == pytest.approx(33.88, rel=0.002)
