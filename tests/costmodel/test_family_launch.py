"""Training commands for the families and wrappers that no built-in model has."""

import pytest

from tests.costmodel.test_models import config
from tests.costmodel.test_training_launch import line_of, plan_of
from tests.support.launch_plans import FINE_TUNE

SMALL = {"num_hidden_layers": 4}
QWEN3_8B = {"num_hidden_layers": 36, "intermediate_size": 12288, "num_key_value_heads": 8}
QWEN3_VL = {"hf_config": {"model_type": "qwen3_vl", "text_config": QWEN3_8B, "vision_config": {}}}


def family(model_type):
    return {"hf_config": {"model_type": model_type, **SMALL}}


def wrapped(model):
    return {"hf_config": {"model_type": "brand_new", "text_config": model["hf_config"] | SMALL}}


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        *((family(name), "norms") for name in ("cohere", "cohere2", "phi", "glm4", "olmoe", "gemma")),
        (family("granitemoehybrid"), "both Mamba-2 and an MLP"),
        (wrapped(family("gemma")), "Gemma's"),
        (wrapped(config("pythia-12b-h2ogpt")), "attention beside the MLP"),
    ],
)
def test_megatron_gets_no_command_for_a_model_that_its_flags_would_build_wrongly(model, cause):
    launch = plan_of(model=model, stack="megatron")["launch"]
    assert launch["command"] is None
    assert cause in launch["note"]


@pytest.mark.parametrize(("stack", "program"), [("megatron", "pretrain_gpt.py"), ("fsdp", "torchtitan.train")])
def test_a_command_that_builds_only_the_decoder_says_so(stack, program):
    launch = plan_of(model=QWEN3_VL, stack=stack)["launch"]
    assert program in launch["command"]
    assert "text decoder alone" in launch["note"]


@pytest.mark.parametrize(
    ("model", "targets", "modules"),
    [
        (family("phi"), "attention", "q_proj k_proj v_proj dense"),
        (wrapped(family("phi3")), "attention", "qkv_proj o_proj"),
        (family("phimoe"), "all", "q_proj k_proj v_proj o_proj"),
    ],
)
def test_adapters_name_the_decoders_own_modules(model, targets, modules):
    line = line_of(**FINE_TUNE, model=model, method="lora", lora_targets=targets)
    assert f"--lora_target_modules {modules} --" in " ".join(line.arguments)


@pytest.mark.parametrize("model", [family("granitemoe"), family("phimoe"), wrapped(family("olmoe"))])
def test_experts_that_peft_would_pass_over_are_named(model):
    assert "experts.gate_up_proj" in line_of(**FINE_TUNE, model=model, method="lora", lora_targets="all").arguments
