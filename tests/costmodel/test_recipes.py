"""Recipes, adapters, datasets and offloading, against counts made by hand."""

import numpy as np
import pytest

from tests.costmodel.specs import GIB, PLAIN, TRAINING, job_of, refusal, train

PARAMS_8B = 8_030_261_248
SMALL = {"model": "llama-3.1-8b", "gpus": 8, "global_batch": 64, "seq_len": 2048, "tokens": "1B"}
DATASET = {"examples": "50k", "mean_tokens": 600, "epochs": 3}
FINE_TUNE = {"model": "llama-3.1-8b", "gpus": 1, "method": "lora", "tokens": None, "global_batch": 64}


def laid_out(layout=None, **changes):
    return train(**SMALL | changes, layout=PLAIN | (layout or {}))


def bytes_per_param(plan, *parts):
    return [plan["memory_breakdown_gib"][part] * GIB / PARAMS_8B for part in parts]


@pytest.mark.parametrize(
    ("recipe", "weights_gradients_optimizer"),
    [
        ({}, [2, 4, 4 + 8]),
        ({"gradient_precision": "bf16"}, [2, 2, 4 + 8]),
        ({"optimizer": "adamw_8bit"}, [2, 4, 4 + 2]),
        ({"optimizer": "muon"}, [2, 4, 4 + 4]),
        ({"master_weights": False}, [2, 2, 2 + 2]),
        ({"master_weights": False, "optimizer": "adamw_8bit"}, [2, 2, 2]),
    ],
)
def test_the_recipe_sets_the_bytes_of_a_parameter(recipe, weights_gradients_optimizer):
    plan = laid_out(stack="megatron", recipe=recipe)
    assert bytes_per_param(plan, "weights", "gradients", "optimizer") == pytest.approx(weights_gradients_optimizer)


def test_fsdp_holds_16_bytes_a_parameter_since_its_master_weights_are_the_weights():
    on_8, on_16 = (laid_out({"zero_stage": 3, "zero_group": gpus}, gpus=gpus, stack="fsdp") for gpus in (8, 16))
    states = [sum(bytes_per_param(plan, "weights", "gradients", "optimizer")) for plan in (on_8, on_16)]
    assert states[0] - states[1] == pytest.approx(16 / 8 - 16 / 16)


def test_a_zero_group_at_stage_1_shards_within_it_and_all_reduces_between_groups():
    plan = laid_out({"zero_stage": 1, "zero_group": 8}, gpus=64)
    assert bytes_per_param(plan, "optimizer") == pytest.approx([12 / 8])
    scattered_and_gathered, between_groups = 7 / 8 * (4 + 2), 2 * 7 / 8 * 4 / 8
    sent = plan["traffic_bytes_per_step_per_gpu"]["data"]
    assert sent == pytest.approx((scattered_and_gathered + between_groups) * PARAMS_8B)


def test_a_fused_loss_spares_the_trainer_its_fp32_logits():
    fused, whole = (laid_out({"micro_batch": 8}, stack="hf", recipe={"fused_loss": on}) for on in (True, False))
    fp32_logits_gib = 8 * 2048 * 128_256 * 4 / GIB
    assert whole["memory_breakdown_gib"]["workspace"] > fp32_logits_gib > fused["memory_breakdown_gib"]["workspace"]
    assert fused["step_time_s"] < whole["step_time_s"]


def test_compiling_saves_time_and_activations():
    compiled, eager = (laid_out(stack="hf", recipe={"compiled": on}) for on in (True, False))
    assert compiled["step_time_s"] < eager["step_time_s"]
    assert compiled["memory_breakdown_gib"]["activations"] < eager["memory_breakdown_gib"]["activations"]


@pytest.mark.parametrize(
    ("targets", "inputs_and_outputs"),
    [
        ("qv", 8192 + 5120),
        ("attention", 2 * 8192 + 2 * 5120),
        ("all", 2 * 8192 + 2 * 5120 + 3 * 18432),
    ],
)
def test_each_targeted_matrix_of_the_checkpoint_gets_its_own_adapter(targets, inputs_and_outputs):
    plan = laid_out(method="lora", lora_rank=16, lora_targets=targets)
    assert plan["memory_breakdown_gib"]["optimizer"] == pytest.approx(12 * 32 * 16 * inputs_and_outputs / GIB)


def test_targets_that_the_model_lacks_are_refused():
    mamba = {"hf_config": {"model_type": "nemotron_h", "hybrid_override_pattern": "M-M-"}}
    assert refusal(TRAINING | {"model": mamba, "method": "lora", "lora_targets": "qv"})["field"] == "lora_targets"


@pytest.mark.parametrize(("method", "weight_bytes"), [("lora", 2), ("qlora", 0.5)])
@pytest.mark.parametrize("layout", [{}, {"ep": 8, "zero_stage": 3}])
def test_frozen_experts_are_divided_between_the_gpus_only_once(method, weight_bytes, layout):
    plan = train(model="deepseek-v3", gpus=8, global_batch=8, seq_len=1024, method=method, layout=layout)
    assert plan["memory_breakdown_gib"]["weights"] >= 671e9 * weight_bytes / 8 / GIB


def test_attention_stops_at_the_ends_of_packed_documents():
    """45.03 GFLOP of matmuls a token, and an eighth of the 6.44 that attention takes over 8,192."""
    packed, whole = (laid_out(seq_len=8192, document_tokens=tokens) for tokens in (1024, None))
    assert packed["flops_total"] / 1e9 == pytest.approx(45.83e9, rel=1e-3)
    assert packed["step_time_s"] < whole["step_time_s"]
    assert packed["memory_gib"] == pytest.approx(whole["memory_gib"])
    assert laid_out(seq_len=8192, document_tokens="1M")["days"] == whole["days"]


def test_a_packed_dataset_is_its_tokens_in_documents_of_the_mean_example():
    plan = train(**FINE_TUNE, dataset=DATASET)
    same = train(**FINE_TUNE | {"tokens": 50_000 * 600 * 3}, document_tokens=600)
    assert (plan["tokens"], plan["days"]) == (90_000_000, same["days"])


def test_unpacked_examples_take_a_step_for_each_batch_and_pay_for_padding():
    plans = [
        train(**FINE_TUNE, dataset=DATASET | {"packed": False}, seq_len=2048, layout=PLAIN | {"micro_batch": size})
        for size in (4, 16)
    ]
    for plan in plans:
        assert plan["days"] * 86400 * plan["goodput"] / plan["step_time_s"] == pytest.approx(3 * 50_000 / 64)
    assert plans[1]["days"] > plans[0]["days"]


def test_the_padded_length_is_the_mean_longest_of_gumbel_lengths():
    workload = job_of(TRAINING | FINE_TUNE | {"dataset": DATASET | {"packed": False}}).run.workload
    scale = 300 * np.sqrt(6) / np.pi
    lengths = np.random.default_rng(0).gumbel(600 - np.euler_gamma * scale, scale, (100_000, 8))
    assert workload.padded_tokens(8.0) == pytest.approx(lengths.max(axis=1).mean(), rel=0.01)


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"dataset": DATASET}, "dataset"),
        ({"tokens": None}, "tokens"),
        ({"tokens": None, "dataset": DATASET | {"packed": False}, "seq_len": 512}, "seq_len"),
        ({"tokens": None, "dataset": DATASET | {"packed": False}, "document_tokens": 100}, "document_tokens"),
        ({"lora_targets": "qv"}, "lora_targets"),
        ({"recipe": {"offload": ["disk"]}}, "recipe.offload.0"),
    ],
)
def test_inputs_that_disagree_are_refused_by_name(changes, field):
    assert refusal(TRAINING | changes)["field"] == field


OFFLOADED = {"gpus": 2, "stack": "deepspeed", "recipe": {"offload": ["optimizer", "params"]}}
STAGE_3 = {"zero_stage": 3, "recompute": "full"}


def test_offloading_moves_the_states_of_a_nodes_gpus_to_its_host():
    plan = laid_out(STAGE_3, **OFFLOADED)
    assert plan["memory_breakdown_gib"]["optimizer"] == 0
    assert plan["host_memory_gib"] == pytest.approx((2 + 4 + 12) * PARAMS_8B / GIB)
    assert laid_out(STAGE_3, **OFFLOADED | {"recipe": None})["host_memory_gib"] == 0


def test_offloaded_activations_are_what_the_gpu_no_longer_holds():
    kept, moved = (laid_out(STAGE_3, gpus=2, stack="hf", recipe={"offload": parts}) for parts in ([], ["activations"]))
    freed_gib = kept["memory_breakdown_gib"]["activations"] - moved["memory_breakdown_gib"]["activations"]
    assert moved["host_memory_gib"] == pytest.approx(2 * freed_gib)
    assert freed_gib == pytest.approx(30 * 2048 * 4096 * 2 / GIB)


def test_an_offloaded_step_takes_at_least_its_bytes_over_the_hosts_link():
    plan = laid_out(STAGE_3, **OFFLOADED, hardware={"accelerator": "h100-sxm", "host_link_gb_s": 2})
    micro_batches, fetched_bytes = 64 / 2, 2 * 2 * PARAMS_8B / 2
    assert plan["step_time_s"] > micro_batches * fetched_bytes / 2e9
    assert plan["bottleneck"] == "offload"


@pytest.mark.parametrize(("host_gib", "fits"), [(128, False), (144, True)])
def test_what_is_offloaded_must_fit_in_the_host(host_gib, fits):
    plan = laid_out(STAGE_3, **OFFLOADED, hardware={"accelerator": "h100-sxm", "host_memory_gib": host_gib})
    assert plan["fits"] is fits


@pytest.mark.parametrize(
    ("changes", "stack"),
    [
        ({}, "megatron"),
        ({"hardware": "tpu-v5p"}, "jax"),
        ({"method": "qlora"}, "hf"),
        ({"tokens": None, "dataset": DATASET}, "hf"),
        ({"recipe": {"offload": "optimizer"}}, "deepspeed"),
        ({"layout": {"zero_stage": 3}}, "fsdp"),
        ({"stack": "Axolotl"}, "hf"),
        ({"stack": "torchtune"}, "fsdp"),
    ],
)
def test_a_plan_is_for_one_real_stack_and_is_the_same_with_its_choices_given_back(changes, stack):
    plan = train(**SMALL | changes)
    assert plan["stack"]["name"] == stack
    given = train(**SMALL | changes | {name: plan[name] for name in ("stack", "recipe", "layout")})
    assert (given["days"], given["memory_gib"]) == pytest.approx((plan["days"], plan["memory_gib"]))


def test_a_model_that_megatron_cannot_describe_is_planned_on_a_stack_that_starts_it():
    plan = train(model="gemma-3-27b", gpus=64, global_batch=None, seq_len=4096)
    assert plan["stack"]["name"] == "fsdp"
    assert "--fsdp" in plan["launch"]["command"]


def test_a_fine_tune_gets_only_data_parallelism():
    layout = train(**FINE_TUNE | {"model": "llama-3.1-70b", "gpus": 4}, dataset=DATASET)["layout"]
    assert [layout[name] for name in ("tp", "pp", "vpp", "cp", "ep", "zero_stage")] == [1, 1, 1, 1, 1, 3]
