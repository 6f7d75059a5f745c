"""Megatron's parser, `validate_args` and config classes. Only the GPU and Transformer Engine are mocked."""

import contextlib
import os
import sys
import typing
from unittest import mock

import torch
import typing_extensions
from packaging.version import Version

typing.override = typing_extensions.override  # all that it needs of Python 3.12 here

from megatron.core import utils  # noqa: E402
from megatron.training import argument_utils, arguments  # noqa: E402

TRANSFORMER_ENGINE = Version("2.19.0")
FUSED_ADAM = dict.fromkeys(
    ("transformer_engine", "transformer_engine.pytorch", "transformer_engine.pytorch.optimizers"),
    mock.Mock(FusedAdam=lambda master_weight_dtype, exp_avg_dtype, exp_avg_sq_dtype, use_decoupled_grad: None),
)
COMPUTE_CAPABILITY = {"a100-sxm-80gb": 8, "h100-sxm": 9, "b200": 10, "b300": 10}


def check(spec, plan, line):
    major = COMPUTE_CAPABILITY[spec["hardware"]]
    with (
        mock.patch.object(sys, "argv", [line.program, *line.arguments]),
        mock.patch.dict(os.environ, WORLD_SIZE=str(plan["gpus"])),
        mock.patch.object(utils, "_te_version", TRANSFORMER_ENGINE),
        mock.patch.object(arguments, "get_device_arch_version", return_value=major),
        mock.patch("megatron.core.models.common.embeddings.rope_utils.fused_apply_rotary_pos_emb"),
        mock.patch.dict(sys.modules, FUSED_ADAM) if "exp-avg-dtype" in line.flags else contextlib.nullcontext(),
        mock.patch.object(torch.cuda, "get_device_capability", return_value=(major, 0)),
    ):
        args = arguments.validate_args(arguments.parse_args())
        data = argument_utils.gpt_data_config_from_args(args)
        config = argument_utils.pretrain_cfg_container_from_args(args, data_cfg=data)
        config.validate()
    layout, transformer = plan["layout"], config.model.transformer
    assert args.data_parallel_size == plan["data_parallel"]
    assert (transformer.virtual_pipeline_model_parallel_size or 1) == layout["vpp"]
    if args.bf16 or args.fp16:
        assert args.accumulate_allreduce_grads_in_fp32 == (plan["recipe"]["gradient_precision"] == "fp32")
