"""TensorRT-LLM's commands, for its PyTorch backend. What has no flag goes in a file, which the command writes first."""

import math

from costmodel.core.formats import Format
from costmodel.core.shell import Flags, Variable, shell_word, shell_words
from costmodel.core.units import scalar
from costmodel.inference.layouts import Layouts
from costmodel.inference.memory import serving_memory
from costmodel.inference.servers.server import (
    DRAFTER,
    DTYPES,
    MODEL,
    ROUTER_PORT,
    Launcher,
    Router,
    Server,
    Start,
    checkpoint_note,
    kv_cache_type,
    no_overlap_note,
    round_up,
    said,
)

_BLOCK_TOKENS = 32
_OPTIONS = Variable("OPTIONS")


def _start(server: Server) -> Start:
    nodes, data_parallel = server.nodes(server.stage_gpus), server.dp > 1
    # The batch is one stage's, and with data-parallel attention one GPU's.
    batch = math.ceil(server.pool.max_requests / server.pp / (server.tp if data_parallel else 1))
    kv_type, kv_notes = kv_cache_type(server, _kv_types(server))
    flags: Flags = {
        "backend": "pytorch",
        "tp_size": server.stage_gpus,
        "pp_size": server.pp > 1 and server.pp,
        "ep_size": server.workload.model.experts is not None and server.ep,
        "gpus_per_node": nodes > 1 and server.gpus // nodes,
        "max_seq_len": server.context_tokens(server.tokens_per_decode),
        "max_batch_size": batch,
        "max_num_tokens": round_up(max(server.workload.step_tokens, batch * server.tokens_per_decode), _BLOCK_TOKENS),
        "extra_llm_api_options": _OPTIONS,
        **server.address_flags,
    }
    options = {
        "dtype": DTYPES.get(server.workload.precisions.unquantized),
        "enable_attention_dp": data_parallel or None,
        "enable_chunked_prefill": True,
        "kv_cache_config": {"free_gpu_memory_fraction": _free_fraction(server), "dtype": kv_type or "auto"},
        "cuda_graph_config": {"enable_padding": True, "max_batch_size": batch},
        "moe_config": _moe_config(server),
        "speculative_config": _speculative_config(server),
        "cache_transceiver_config": None if server.role == "both" else {"backend": "DEFAULT"},
        "disable_overlap_scheduler": server.role == "prefill" or None,
    }
    ranks = f'mpirun -n {server.gpus} -N {server.gpus // nodes} --hostfile "$HOSTFILE" trtllm-llmapi-launch '
    written = shell_word({name: value for name, value in options.items() if value is not None})
    line = _with_options(
        f"echo {written}", f"{ranks * (nodes > 1)}trtllm-serve {shell_word(MODEL)} {shell_words(flags)}"
    )
    notes = said(
        (True, "TensorRT-LLM's own parser has not checked these commands."),
        (
            data_parallel and server.tp > 1,
            f"TensorRT-LLM's data-parallel attention is not also tensor-parallel, so the command runs tp 1, not "
            f"{server.tp}, and each GPU holds more weights. Plan with tp 1.",
        ),
        (server.pool.overlap, no_overlap_note("TensorRT-LLM has no two-batch overlap")),
    )
    notes = [checkpoint_note(server, quantizes=False), *kv_notes, *notes]
    return Start(nodes, {"On its first node, which starts the others" if nodes > 1 else "": line}, notes)


def _with_options(write: str, command: str) -> str:
    return f"{_OPTIONS.name}=$(mktemp --suffix .yaml) && {write} > {shell_word(_OPTIONS)} && {command}"


def _free_fraction(server: Server) -> float:
    """The KV pool's part of what is free once the weights are loaded and a step has run."""
    as_run = Layouts.of({"tp": 1, "pp": server.pp, "ep": server.ep}) if server.dp > 1 else server.layout
    memory = serving_memory(server.workload, as_run)
    pool_bytes = scalar(memory.pool_bytes)
    free_bytes = scalar(memory.capacity_bytes - memory.weight_bytes - memory.runtime_bytes)
    return round(min(pool_bytes / free_bytes, 0.99), 3) if free_bytes > 0 else 0.99


def _kv_types(server: Server) -> dict[Format, str]:
    has_fp4 = server.family == "blackwell" and not server.has_latent_attention
    return {"fp8": "fp8", "fp4": "nvfp4"} if has_fp4 else {"fp8": "fp8"}


def _moe_config(server: Server) -> dict[str, object] | None:
    """The wide backend has the all-to-all between nodes, and the slots for copies of experts."""
    experts = server.workload.model.experts
    if experts and server.redundant_experts:
        slots = experts.count + server.redundant_experts
        return {"backend": "WIDEEP", "load_balancer": {"num_slots": slots, "layer_updates_per_iter": 1}}
    return {"backend": "WIDEEP"} if server.dp > 1 and server.ep > server.workload.nodes.gpus_per_node else None


def _speculative_config(server: Server) -> dict[str, object] | None:
    if (speculation := server.speculation) is None:
        return None
    if speculation.method == "mtp":
        return {"decoding_type": "MTP", "num_nextn_predict_layers": speculation.draft_tokens}
    name = "Eagle" if speculation.method == "eagle" else "DraftTarget"
    return {"decoding_type": name, "max_draft_len": speculation.draft_tokens, "speculative_model_dir": DRAFTER}


def _why_no_speculation(server: Server) -> str | None:
    if server.pp > 1 and server.speculation and server.speculation.method != "mtp":
        return "TensorRT-LLM drafts in a pipeline only with MTP"
    return None


def _router(prefill: Server, decode: Server) -> Router:
    def servers(name: str, array: str) -> str:
        size, urls = f'"${{#{array}[@]}}"', f'"${{{array}[@]}}"'
        return f"printf '{name}:\\n  num_instances: %s\\n  urls:\\n' {size}; printf '  - \"%s\"\\n' {urls}"

    own = f"printf 'hostname: localhost\\nport: {ROUTER_PORT}\\nbackend: pytorch\\n'"
    pools = servers("context_servers", "PREFILL_SERVERS"), servers("generation_servers", "DECODE_SERVERS")
    write = f"{{ {'; '.join([own, *pools])}; }}"
    return Router(_with_options(write, f"trtllm-serve disaggregated -c {shell_word(_OPTIONS)}"), [])


LAUNCHER = Launcher("TensorRT-LLM", "1.2", _start, _router, _why_no_speculation, {})
