"""SGLang's parser, the resolution and checks of its arguments on a CUDA platform, and sglang-router's parser."""
# ruff: noqa: E402

import logging
from unittest import mock

import torch

from tests.launchers.mock_gpu import GPU, forget_cached, mock_cuda, mock_kernels

logging.disable(logging.WARNING)
mock_cuda()
mock_kernels("sgl_kernel")

from sglang.srt.arg_groups.model_override_base import resolved_view
from sglang.srt.configs.model_config import ModelConfig
from sglang.srt.environ import envs
from sglang.srt.runtime_context import override_platform
from sglang.srt.server_args import prepare_server_args
from sglang.srt.utils import device
from sglang_router.launch_router import parse_router_args

REFUSED_FLAGS = ["--enable-dp-attention", "--kv-cache-dtype nvfp4", "--context-length 200000", "--enable-eplb"]


def check(call, pool, servers):
    forget_cached(vars(device))
    with mock.patch.object(torch.cuda, "is_available", return_value=True), override_platform(has_flashinfer=True):
        args = prepare_server_args(call.words[3:])
        args.resolve_once()
        args.check_server_args()
        view = resolved_view(args)
        if drafter := view.speculative_draft_model_path:
            ModelConfig.from_server_args(args, model_path=drafter, is_draft_model=True)
    assert view.tp_size * view.pp_size == servers["gpus"]
    assert view.pp_size % view.nnodes == 0 or view.nnodes % view.pp_size == 0
    assert servers["gpus"] / view.nnodes <= GPU.count
    assert (view.tp_size // view.attn_dp_size, view.ep_size) == (pool.layout.tp[0], pool.layout.ep[0])
    assert view.chunked_prefill_size >= pool.workload.step_tokens
    if view.ep_size > 1:
        assert (pool.workload.model.experts.count + view.ep_num_redundant_experts) % view.ep_size == 0
    if view.moe_a2a_backend == "deepep" and view.deepep_mode != "normal":
        requests = max(view.cuda_graph_config.decode.max_bs, view.max_running_requests / view.attn_dp_size)
        sent = requests * (view.speculative_num_draft_tokens or 1) / pool.layout.tp[0]
        assert sent <= envs.SGLANG_DEEPEP_NUM_MAX_DISPATCH_TOKENS_PER_RANK.get() <= 1024


def check_router(call):
    args = parse_router_args(call.words[3:])
    args._validate_router_args()
    assert args.pd_disaggregation
    assert (len(args.prefill_urls), len(args.decode_urls)) == (2, 1)
