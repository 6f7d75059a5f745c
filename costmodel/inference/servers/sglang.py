"""SGLang's commands. Its sizes count the whole server, where a plan's count one replica."""

import math

from costmodel.core.formats import Format
from costmodel.core.shell import Flags, Variable, assignments, shell_words
from costmodel.core.units import scalar
from costmodel.inference.memory import context_bytes, serving_memory
from costmodel.inference.servers.server import (
    DRAFTER,
    DTYPES,
    MASTER_ADDR,
    MODEL,
    NODE_RANK,
    ROUTER_PORT,
    Launcher,
    Router,
    Server,
    Start,
    all_gather_note,
    checkpoint_note,
    deepep_queue_depth,
    kv_cache_type,
    no_overlap_note,
    round_up,
    router_workers,
    said,
)
from costmodel.inference.workload import Role
from costmodel.models.attention import GroupedAttention

_ALGORITHMS = {"mtp": "EAGLE", "eagle": "EAGLE3", "model": "STANDALONE"}
_DEEPEP_MODES: dict[Role, str] = {"both": "auto", "prefill": "normal", "decode": "low_latency"}
_RESERVED_TOKENS = 6
"""A prompt must be this much shorter than the context."""
_PAGE_TOKENS = 64
"""A chunk of a prompt must be whole pages, and this is the largest page that an attention backend picks."""
_DEFAULT_PREFILL_TOKENS = 16_384
_DEFAULT_DISPATCH_TOKENS, _MAX_DISPATCH_TOKENS = 128, 1024
"""What one GPU may send in a step through DeepEP's low-latency kernels."""
_RENDEZVOUS = Variable(MASTER_ADDR.name, ":20000")


def _start(server: Server) -> Start:
    workload, nodes = server.workload, server.nodes(server.stage_gpus)
    expert_kernels = _deepep_expert_kernels(server)
    no_kernels = f"SGLang does not join DeepEP to experts in {workload.precisions.weights} here"
    no_deepep = server.why_no_deepep(nodes) or (None if expert_kernels else no_kernels)
    deepep = server.needs_all_to_all and not no_deepep
    low_latency = deepep and server.role != "prefill"
    no_overlap = server.pool.overlap and _why_no_overlap(server, deepep=deepep)
    requests = min(server.pool.max_requests, _most_dispatched(server)) if low_latency else server.pool.max_requests
    chunk_tokens = round_up(workload.step_tokens, _PAGE_TOKENS)
    kv_type, kv_notes = kv_cache_type(server, _kv_types(server))
    flags: Flags = {
        "model-path": MODEL,
        **_parallel_flags(server),
        "moe-a2a-backend": deepep and "deepep",
        "deepep-mode": deepep and _DEEPEP_MODES[server.role],
        "moe-runner-backend": deepep and expert_kernels,
        "enable-two-batch-overlap": server.pool.overlap and not no_overlap,
        "context-length": server.context_tokens(_RESERVED_TOKENS + server.tokens_per_decode),
        "max-running-requests": requests * server.dp,
        "cuda-graph-max-bs-decode": low_latency and _graph_requests(server, requests),
        "chunked-prefill-size": chunk_tokens * server.dp,
        "max-prefill-tokens": chunk_tokens > _DEFAULT_PREFILL_TOKENS and chunk_tokens,
        "mem-fraction-static": _static_fraction(server),
        "dtype": DTYPES.get(workload.precisions.unquantized),
        "quantization": server.quantizes_on_loading and "fp8",
        "kv-cache-dtype": kv_type,
        **_speculative_flags(server),
        "disaggregation-mode": server.role != "both" and server.role,
        "disaggregation-decode-enable-radix-cache": server.role == "decode" and workload.shared_prefix_tokens > 0,
        **({"nnodes": nodes, "dist-init-addr": _RENDEZVOUS, "node-rank": NODE_RANK} if nodes > 1 else {}),
        **server.address_flags,
    }
    environment = _dispatch_environment(server, requests) if low_latency else {}
    environment |= _speculative_environment(server)
    line = " ".join([*assignments(environment), "python -m sglang.launch_server", shell_words(flags)])
    notes = said(
        (server.needs_all_to_all and no_deepep, all_gather_note(f"{no_deepep}")),
        (no_overlap, no_overlap_note(f"{no_overlap}")),
        (
            requests < server.pool.max_requests,
            f"DeepEP sends at most {_MAX_DISPATCH_TOKENS:,} tokens a step from a GPU, so the command lets a replica "
            f"run {requests:,} requests, not {server.pool.max_requests:,}.",
        ),
    )
    notes = [checkpoint_note(server, quantizes=server.quantizes_on_loading), *kv_notes, *notes]
    return Start(nodes, {"On each of its nodes" if nodes > 1 else "": line}, notes)


def _parallel_flags(server: Server) -> Flags:
    """`tp-size` is all of a stage's GPUs. The dense MLPs and the head would otherwise be split over them all."""
    data_parallel = server.dp > 1
    return {
        "tp-size": server.stage_gpus,
        "pp-size": server.pp > 1 and server.pp,
        "attn-dp-size": data_parallel and server.dp,
        "ep-size": server.ep > 1 and server.ep,
        "moe-dense-tp-size": data_parallel and 1,
        "enable-dp-lm-head": data_parallel,
        "enable-eplb": server.redundant_experts > 0,
        "ep-num-redundant-experts": server.redundant_experts or None,
    }


def _deepep_expert_kernels(server: Server) -> str | None:
    """The kernels that read DeepEP's layout. Those for NVFP4 take no prompts."""
    precisions = server.workload.precisions
    if precisions.weights in ("bf16", "fp8"):
        return "deep_gemm"
    is_nvfp4 = precisions.weights == precisions.activations == "fp4" and server.family == "blackwell"
    return "flashinfer_cutedsl" if is_nvfp4 and server.role == "decode" else None


def _static_fraction(server: Server) -> float:
    """The weights and the KV pool, over what is free before the weights load. vLLM's share counts activations too."""
    memory = serving_memory(server.workload, server.layout)
    free_bytes = memory.capacity_bytes - context_bytes(server.workload, server.layout)
    fraction = scalar((memory.weight_bytes + memory.pool_bytes) / free_bytes)
    return min(round(fraction, 3), 0.99)


def _kv_types(server: Server) -> dict[Format, str]:
    """A cache in nvfp4 cannot be sent to another pool."""
    types: dict[Format, str] = {"bf16": "bfloat16", "fp8": "fp8_e4m3"}
    has_fp4 = server.family == "blackwell" and server.role == "both" and not server.has_latent_attention
    return types | {"fp4": "nvfp4"} if has_fp4 else types


def _graph_requests(server: Server, requests: int) -> int:
    """A CUDA graph's batch is padded until each half of it divides between a replica's GPUs."""
    return round_up(requests, 2 * server.tp)


def _most_dispatched(server: Server) -> int:
    return _MAX_DISPATCH_TOKENS // (2 * server.tokens_per_decode) * 2 * server.tp


def _dispatch_environment(server: Server, requests: int) -> dict[str, object]:
    sent = math.ceil(_graph_requests(server, requests) * server.tokens_per_decode / server.tp)
    tokens = round_up(sent, _DEFAULT_DISPATCH_TOKENS)
    return {
        "SGLANG_DEEPEP_NUM_MAX_DISPATCH_TOKENS_PER_RANK": tokens if tokens > _DEFAULT_DISPATCH_TOKENS else None,
        "NVSHMEM_QP_DEPTH": deepep_queue_depth(tokens),
    }


def _why_no_overlap(server: Server, *, deepep: bool) -> str | None:
    if not deepep:
        return "SGLang's two-batch overlap needs DeepEP"
    model = server.workload.model
    is_qwen3 = not (model.experts and model.experts.shared) and any(
        isinstance(layer, GroupedAttention) and layer.qk_norm == "per_head" and not layer.window
        for layer in model.block_layers
    )
    if not (server.has_latent_attention or is_qwen3):
        return "SGLang's two-batch overlap is written for DeepSeek's and Qwen3's layers"
    return None


def _speculative_flags(server: Server) -> Flags:
    """One chain of drafts, not a tree. The count of draft tokens includes the bonus token."""
    if (speculation := server.speculation) is None:
        return {}
    is_separate = speculation.method != "mtp"
    return {
        "speculative-algorithm": _ALGORITHMS[speculation.method],
        "speculative-draft-model-path": is_separate and DRAFTER,
        "speculative-draft-model-quantization": is_separate and server.quantizes_on_loading and "unquant",
        "speculative-num-steps": speculation.draft_tokens,
        "speculative-eagle-topk": 1,
        "speculative-num-draft-tokens": server.tokens_per_decode,
    }


def _speculative_environment(server: Server) -> dict[str, object]:
    """A drafter's config often names a shorter context than its model's, which SGLang otherwise refuses."""
    if server.speculation is None:
        return {}
    if server.speculation.method != "mtp":
        return {} if server.is_beyond_model else {"SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN": 1}
    return {"SGLANG_ENABLE_PP_SPEC": 1} if server.pp > 1 and server.role == "both" else {}


def _why_no_speculation(server: Server) -> str | None:
    method = server.speculation and server.speculation.method
    if method == "model" and server.dp > 1:
        return "SGLang runs no draft model beside data-parallel attention"
    if server.pp > 1 and method != "mtp":
        return "SGLang drafts in a pipeline only with MTP"
    if server.pp > 1 and (server.role == "decode" or (server.role == "both" and server.dp > 1)):
        return "SGLang does not draft in a pipeline that only decodes, or that has data-parallel attention"
    return None


def _router(prefill: Server, decode: Server) -> Router:
    notes = said(
        (True, "Install mooncake-transfer-engine beside SGLang, and sglang-router for the router."),
        (
            decode.pp not in (1, prefill.pp),
            f"SGLang cannot send a cache from pp {prefill.pp} to pp {decode.pp}. Give the decode pool the same, or 1.",
        ),
    )
    program = "python -m sglang_router.launch_router --pd-disaggregation"
    return Router(f"{program} {router_workers()} --host 127.0.0.1 --port {ROUTER_PORT}", notes)


_PREFILL_PORTS = "--port and --disaggregation-bootstrap-port, which the router takes as --prefill URL PORT"
LAUNCHER = Launcher("SGLang", "1.0.1", _start, _router, _why_no_speculation, {"prefill": _PREFILL_PORTS})
