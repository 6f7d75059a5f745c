"""vLLM's commands. Separate pools pass their caches through NIXL, and are joined by vllm-router."""

from costmodel.core.formats import Format
from costmodel.core.shell import Flags, assignments, shell_word, shell_words
from costmodel.inference.servers.server import (
    DRAFTER,
    DTYPES,
    MASTER_ADDR,
    MODEL,
    NODE_ADDR,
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
    nested,
    no_overlap_note,
    router_workers,
    said,
)
from costmodel.inference.workload import Role
from costmodel.models.recurrent import Recurrent

_METHODS = {"mtp": "mtp", "eagle": "eagle3", "model": "draft_model"}
_NVFP4_FAMILIES = ("ampere", "ada", "hopper", "blackwell")
_KV_ROLES: dict[Role, str] = {"prefill": "kv_producer", "decode": "kv_consumer"}
_SIDE_CHANNEL_PORTS: dict[Role, int] = {"prefill": 5600, "decode": 5800}
"""Each replica of a server listens at this port plus its rank."""


def _start(server: Server) -> Start:
    workload, nodes = server.workload, server.nodes(server.tp, server.tp * server.pp)
    kv_type, kv_notes = kv_cache_type(server, _kv_types(server))
    expert_flags, expert_notes = _expert_flags(server, nodes)
    # The low-latency kernels keep a buffer for a whole step from every rank, so a step holds only its decodes.
    low_latency = expert_flags.get("all2all-backend") == "deepep_low_latency"
    decode_tokens = server.pool.max_requests * server.tokens_per_decode
    step_tokens = max(decode_tokens, 256 if low_latency else workload.step_tokens, 2 * server.tokens_per_decode)
    flags: Flags = {
        "tensor-parallel-size": server.tp,
        "pipeline-parallel-size": server.pp > 1 and server.pp,
        "data-parallel-size": server.dp > 1 and server.dp,
        **expert_flags,
        "max-model-len": server.context_tokens(),
        "max-num-seqs": server.pool.max_requests,
        "max-num-batched-tokens": step_tokens,
        "gpu-memory-utilization": workload.memory_share,
        "enable-prefix-caching": server.caches_prefixes,
        "dtype": DTYPES.get(workload.precisions.unquantized),
        "quantization": server.quantizes_on_loading and "fp8_per_tensor",
        "kv-cache-dtype": kv_type,
        "speculative-config": _speculative_config(server),
    }
    environment: dict[str, object] = {"NVSHMEM_QP_DEPTH": deepep_queue_depth(step_tokens) if low_latency else None}
    if server.role != "both":
        flags["kv-transfer-config"] = {"kv_connector": "NixlConnector", "kv_role": _KV_ROLES[server.role]}
        environment["VLLM_NIXL_SIDE_CHANNEL_HOST"] = NODE_ADDR
        environment["VLLM_NIXL_SIDE_CHANNEL_PORT"] = _SIDE_CHANNEL_PORTS[server.role]

    def line(node_flags: Flags) -> str:
        return " ".join([*assignments(environment), "vllm serve", shell_word(MODEL), shell_words(flags | node_flags)])

    notes = [checkpoint_note(server, quantizes=server.quantizes_on_loading), *kv_notes, *expert_notes]
    if nodes == 1:
        return Start(1, {"": line(server.address_flags)}, notes)
    joined: Flags = {"nnodes": nodes, "master-addr": MASTER_ADDR}
    commands = {
        "On its first node": line(joined | {"node-rank": 0} | server.address_flags),
        "On each of its other nodes": line(joined | {"node-rank": NODE_RANK, "headless": True}),
    }
    return Start(nodes, commands, notes)


def _kv_types(server: Server) -> dict[Format, str]:
    types: dict[Format, str] = {"bf16": "bfloat16", "fp8": "fp8"}
    if server.has_latent_attention:
        return types
    types |= {"int8": "int8_per_token_head", "int4": "int4_per_token_head"}
    return types | {"fp4": "nvfp4" if server.family in _NVFP4_FAMILIES else types["int4"]}


def _expert_flags(server: Server, nodes: int) -> tuple[Flags, list[str]]:
    """Expert parallelism is a switch: the experts are spread over all of a stage's GPUs, or each is split over them."""
    no_deepep = "vLLM's pipelines do not keep DeepEP's ranks together" if server.pp > 1 else server.why_no_deepep(nodes)
    deepep = server.needs_all_to_all and not no_deepep
    no_overlap = server.pool.overlap and _why_no_overlap(server, deepep=deepep)
    overlap = server.pool.overlap and not no_overlap
    backend = {
        "prefill": "deepep_high_throughput",
        "decode": "deepep_low_latency",
        "both": "deepep_high_throughput" if overlap else "deepep_v2",
    }[server.role]
    redundant = server.redundant_experts
    flags: Flags = {
        "enable-expert-parallel": server.ep > 1,
        "all2all-backend": deepep and backend,
        "enable-dbo": overlap,
        "enable-eplb": redundant > 0,
        "eplb-config": redundant > 0 and server.ep >= server.tp and {"num_redundant_experts": redundant},
    }
    return flags, said(
        (
            1 < server.ep < server.tp,
            f"vLLM spreads experts over all of a stage's GPUs, so the command runs ep {server.tp}, not {server.ep}. "
            f"Plan with ep 1 or {server.tp}, or with SGLang.",
        ),
        (server.needs_all_to_all and no_deepep, all_gather_note(f"{no_deepep}")),
        (deepep, "Install DeepEP 2 and NCCL 2.30.4 or later." if backend == "deepep_v2" else "Install DeepEP."),
        (
            overlap and server.role == "both",
            "vLLM overlaps prompts only without CUDA graphs, so decoding is slower than priced in one pool.",
        ),
        (no_overlap, no_overlap_note(f"{no_overlap}")),
    )


def _why_no_overlap(server: Server, *, deepep: bool) -> str | None:
    model = server.workload.model
    if not deepep:
        return "vLLM's dual batch overlap needs DeepEP"
    if model.encoder_params or any(isinstance(layer, Recurrent) for layer in model.block_layers):
        return "vLLM's dual batch overlap takes no multimodal or hybrid model"
    return None


def _speculative_config(server: Server) -> dict[str, object] | None:
    if (speculation := server.speculation) is None:
        return None
    checkpoint = {} if speculation.method == "mtp" else {"model": DRAFTER}
    return {"method": _METHODS[speculation.method], **checkpoint, "num_speculative_tokens": speculation.draft_tokens}


def _router(prefill: Server, decode: Server) -> Router:
    notes = said(
        (True, "Install nixl beside vLLM, and vllm-router for the router."),
        (decode.pp > 1, "NIXL sends no cache to a pipeline, so the decode servers will not start. Give layout.pp 1."),
        (
            not nested(prefill.tp, decode.tp),
            f"NIXL cannot send a cache from tp {prefill.tp} to tp {decode.tp}. Give one that divides the other.",
        ),
    )
    return Router(f"vllm-router --vllm-pd-disaggregation {router_workers()} --port {ROUTER_PORT}", notes)


_OWN_PORTS = "--port and VLLM_NIXL_SIDE_CHANNEL_PORT"
LAUNCHER = Launcher("vLLM", "0.36.0", _start, _router, lambda _: None, {"prefill": _OWN_PORTS, "decode": _OWN_PORTS})
