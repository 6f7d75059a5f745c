"""DPO and distillation."""

import pytest

from costmodel import estimate
from tests.costmodel.specs import GIB, PLAIN, refusal
from tests.support.launch_plans import Line

PARAMS_1B, PARAMS_8B, PARAMS_70B = 1_235_814_400, 8_030_261_248, 70_553_706_496
JOB = {
    "kind": "training",
    "model": "llama-3.2-1b",
    "hardware": "h100-sxm",
    "tokens": "10B",
    "seq_len": 2048,
    "global_batch": 256,
    "gpus": 8,
    "stack": "megatron",
    "layout": PLAIN | {"micro_batch": 4},
}
PAIRS = {
    "kind": "training",
    "objective": "dpo",
    "model": "llama-3.1-8b",
    "hardware": "h100-sxm",
    "dataset": {"examples": "60k", "mean_tokens": 600},
    "gpus": 8,
}
DISTILL = JOB | {"objective": "distill", "teacher": "llama-3.1-8b"}


def test_dpo_adds_one_forward_pass_to_three_and_a_copy_of_the_weights():
    """Two pairs are the same micro-batch as four sequences."""
    causal = estimate(JOB)
    dpo = estimate(JOB | {"objective": "dpo", "global_batch": 128, "layout": PLAIN | {"micro_batch": 2}})
    assert dpo["flops_total"] / causal["flops_total"] == pytest.approx(4 / 3)
    assert dpo["days"] / causal["days"] == pytest.approx(4 / 3, rel=0.05)
    assert dpo["memory_gib"] - causal["memory_gib"] == pytest.approx(2 * PARAMS_1B / GIB, abs=0.001)
    assert sum(dpo["days_breakdown"].values()) == pytest.approx(dpo["days"])
    assert dpo["tokens_per_s_per_gpu"] * 8 * dpo["step_time_s"] == pytest.approx(256 * 2048)


def test_a_dataset_of_pairs_has_twice_the_tokens():
    assert estimate(PAIRS)["tokens"] == 2 * 60_000 * 600


@pytest.mark.parametrize(("changes", "bytes_a_param"), [({}, 4), ({"stack": "deepspeed"}, 2), ({"method": "lora"}, 0)])
def test_the_reference_is_sharded_in_the_format_that_trl_loads_and_adapters_need_none(changes, bytes_a_param):
    found = estimate(PAIRS | changes | {"layout": {"zero_stage": 3}})
    assert found["memory_breakdown_gib"]["frozen_model"] == pytest.approx(bytes_a_param * PARAMS_8B / 8 / GIB)
    assert found["days_breakdown"]["frozen_model"] > 0.15 * found["days"]


@pytest.mark.parametrize("changes", [{}, {"stack": "deepspeed"}, {"stack": "fsdp"}, {"dataset": None, "tokens": "1B"}])
def test_dpos_command_runs_trls_dpo_script_on_batches_of_pairs(changes):
    found = estimate(PAIRS | changes)
    line = Line.of(found["launch"]["command"])
    each, steps = (
        int(line.arguments[line.arguments.index(flag) + 1])
        for flag in ("--per_device_train_batch_size", "--gradient_accumulation_steps")
    )
    assert (line.program, each * steps * found["data_parallel"]) == ("trl.scripts.dpo", found["global_batch"])
    assert not any(word.startswith("--packing") for word in line.arguments)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (PAIRS | {"stack": "megatron"}, "Give the stack hf"),
        (PAIRS | {"dataset": PAIRS["dataset"] | {"packed": True}}, "packing for DPO"),
        (DISTILL, "No command is known"),
    ],
)
def test_there_is_no_command_that_would_run_something_else(spec, words):
    launch = estimate(spec)["launch"]
    assert (launch["command"], words in launch["note"]) == (None, True)


def test_a_teacher_adds_its_own_forward_pass_its_weights_and_its_logits():
    causal, distilled = estimate(JOB), estimate(DISTILL)
    # Two FLOPs a parameter outside the embedding, and causal attention's 2 × layers × width × length.
    per_token = 2 * (PARAMS_8B - 128_256 * 4096) + 2 * 32 * 4096 * 2048
    assert distilled["flops_total"] - causal["flops_total"] == pytest.approx(10e9 * per_token, rel=0.001)
    assert 1 < distilled["days_breakdown"]["frozen_model"] / (10e9 * per_token / (8 * 989e12) / 86_400) < 2
    assert distilled["memory_breakdown_gib"]["frozen_model"] == pytest.approx(2 * PARAMS_8B / GIB)
    assert distilled["memory_breakdown_gib"]["workspace"] > 1.9 * causal["memory_breakdown_gib"]["workspace"]
    assert distilled["teacher"]["params_total"] == PARAMS_8B


def test_the_search_splits_a_small_student_so_that_a_large_teacher_fits():
    found = estimate(DISTILL | {"teacher": "llama-3.1-70b", "layout": None})
    split = found["layout"]["tp"] * found["layout"]["pp"]
    assert (found["fits"], split > 1) == (True, True)
    assert found["memory_breakdown_gib"]["frozen_model"] == pytest.approx(2 * PARAMS_70B / split / GIB, rel=0.01)
    assert estimate(DISTILL | {"teacher": "llama-3.1-70b"})["fits"] is False


def test_a_teacher_may_be_any_model_and_one_of_another_vocabulary_is_a_warning():
    mixture = estimate(DISTILL | {"teacher": {"params": "20B", "active": "3B"}})
    assert mixture["memory_breakdown_gib"]["frozen_model"] == pytest.approx(2 * 20e9 / GIB, rel=0.02)
    warned = [
        any("vocabulary" in each for each in estimate(DISTILL | {"teacher": name})["warnings"])
        for name in ("qwen2-7b", "llama-3.1-8b")
    ]
    assert warned == [True, False]


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"teacher": None}, "teacher"),
        ({"objective": "dpo"}, "teacher"),
        ({"teacher": "lama"}, "teacher"),
        ({"teacher": {"hf_config": {"model_type": "nope"}}}, "teacher.hf_config"),
        ({"teacher": "qwen2-7b", "layout": {"tp": 8}}, "layout.tp"),
    ],
)
def test_a_missing_or_impossible_teacher_is_refused(changes, field):
    assert refusal(DISTILL | changes)["field"].startswith(field)
