"""vLLM's parser, the whole of its engine's config as a CUDA platform builds it, and vllm-router's parser."""
# ruff: noqa: E402

import importlib
import logging
from unittest import mock

import torch

from tests.launchers.mock_gpu import GPU, forget_cached, mock_cuda, mock_kernels

logging.disable(logging.WARNING)
mock_cuda()
mock_kernels(
    "flashinfer", "vllm._C_stable_libtorch", "vllm.vllm_flash_attn._vllm_fa2_C", "vllm.vllm_flash_attn._vllm_fa3_C"
)
for kernel in ("scaled_mm_supports_fp8", "scaled_mm_supports_block_fp8", "scaled_mm_supports_fp4"):
    setattr(torch.ops._C, f"cutlass_{kernel}", lambda _: True)

import vllm.platforms
from vllm.platforms.cuda import NonNvmlCudaPlatform

vllm.platforms.current_platform = NonNvmlCudaPlatform()
NonNvmlCudaPlatform.device_count = classmethod(lambda _: GPU.count)

from vllm.config import set_current_vllm_config
from vllm.engine.arg_utils import AsyncEngineArgs
from vllm.entrypoints.cli.serve import ServeSubcommand
from vllm.model_executor.models import registry
from vllm.usage.usage_lib import UsageContext
from vllm.utils.argparse_utils import FlexibleArgumentParser
from vllm.v1.attention import selector
from vllm_router.launch_router import parse_router_args

with mock.patch.object(torch, "empty"):  # This backend takes the GPU's memory as it is imported.
    importlib.import_module("vllm.v1.attention.backends.mla.cutlass_mla")
registry._run_in_subprocess = lambda inspect: inspect()  # Another process would lack the mocks.
REFUSED_FLAGS = ["--kv-cache-dtype int8", "--kv-cache-dtype mxfp4_mla", "--max-model-len 200000", "--enable-eplb"]

SERVE, PARSER = ServeSubcommand(), FlexibleArgumentParser()
SERVE.subparser_init(PARSER.add_subparsers(dest="subparser"))


def check(call, pool, servers):
    forget_cached(vars(NonNvmlCudaPlatform))
    args = PARSER.parse_args(call.words[1:])
    SERVE.validate(args)
    args.model = args.model_tag
    config = AsyncEngineArgs.from_cli_args(args).create_engine_config(UsageContext.OPENAI_API_SERVER, args.headless)
    parallel, scheduler = config.parallel_config, config.scheduler_config
    assert parallel.world_size_across_dp == servers["gpus"]
    assert parallel.local_world_size * parallel.data_parallel_size_local * servers["nodes"] == servers["gpus"]
    assert servers["gpus"] / servers["nodes"] <= GPU.count
    assert (scheduler.max_num_active_seqs or scheduler.max_num_seqs) == pool.max_requests
    assert config.model_config.max_model_len >= pool.workload.input_tokens + pool.workload.output_tokens
    if parallel.enable_expert_parallel:
        slots = pool.workload.model.experts.count + parallel.eplb_config.num_redundant_experts
        assert slots % (parallel.tensor_parallel_size * parallel.data_parallel_size) == 0
    if config.cache_config.cache_dtype != "auto":
        check_attention(config)


def check_attention(config):
    """Some kernel must read the cache's format on this GPU."""
    model = config.model_config
    forget_cached(vars(selector))
    with set_current_vllm_config(config):
        selector.get_attn_backend(model.get_head_size(), model.dtype, config.cache_config.cache_dtype, model.use_mla)


def check_router(call):
    args = parse_router_args(call.words[1:])
    args._validate_router_args()
    assert args.vllm_pd_disaggregation
    assert (len(args.prefill_urls), len(args.decode_urls)) == (2, 1)
