"""TRL's parser, DeepSpeed's config, and the model with its adapters, built without weights."""

import importlib
import os
from unittest import mock

import peft
import torch
import transformers
from deepspeed.runtime.config import DeepSpeedConfig
from transformers.integrations.deepspeed import unset_hf_deepspeed_config
from trl import get_peft_config, get_quantization_config

from costmodel.catalog.builtin import builtin_catalog
from costmodel.models.work import UNSPLIT
from costmodel.training.layer_costs import adapter_params
from tests.costmodel.specs import job_of


def check(spec, plan, line):
    arguments, make_parser = list(line.arguments), importlib.import_module(line.program).make_parser
    with (
        mock.patch("transformers.training_args.is_torch_bf16_gpu_available", return_value=True),
        mock.patch("transformers.training_args.is_torch_tf32_available", return_value=True),
        mock.patch("transformers.TrainingArguments._setup_devices", torch.device("cpu")),
        mock.patch("transformers.TrainingArguments.distributed_state", None, create=True),
        mock.patch.dict(os.environ),
    ):
        _, training, model_args, _ = make_parser().parse_args_and_config(arguments, fail_with_unknown_args=True)
    unset_hf_deepspeed_config()
    sequences = training.per_device_train_batch_size * training.gradient_accumulation_steps
    assert sequences * plan["data_parallel"] == plan["global_batch"]
    assert training.activation_checkpointing == (plan["layout"]["recompute"] != "none")
    assert (get_quantization_config(model_args) is not None) == (plan["method"] == "qlora")
    if training.deepspeed:
        training.distributed_state = None
        training.hf_deepspeed_config.trainer_config_process(training)
        config = training.hf_deepspeed_config.config
        assert DeepSpeedConfig(config).zero_optimization_stage == plan["layout"]["zero_stage"]
    model = _model(builtin_catalog().models[spec["model"]].hf_config)
    kernels = {
        None: model._supports_sdpa,
        "flash_attention_2": model._supports_flash_attn,
        "flex_attention": model._supports_flex_attn,
        "eager": True,
    }
    assert kernels[model_args.attn_implementation], model_args.attn_implementation
    if adapters := get_peft_config(model_args):
        _check_adapters(job_of(spec), model, adapters)


def _model(hf_config):
    hf_config = {key: value for key, value in hf_config.items() if key != "quantization_config"}
    model_type = {"kimi_k2": "deepseek_v3"}.get(hf_config["model_type"], hf_config["model_type"])
    config = transformers.AutoConfig.for_model(**hf_config | {"model_type": model_type}).get_text_config()
    with torch.device("meta"):
        return transformers.AutoModelForCausalLM.from_config(config)


def _check_adapters(job, model, adapters):
    """Families fuse their matrices in different ways, so only Llama's count is exact."""
    with torch.device("meta"):
        trained = peft.get_peft_model(model, adapters).get_nb_trainable_parameters()[0]
    priced = job.model.sum_over_blocks(lambda layer: adapter_params(job.recipe, layer.linears(UNSPLIT)))
    assert abs(trained / priced - 1) <= (0 if model.config.model_type == "llama" else 0.5), (trained, priced)
