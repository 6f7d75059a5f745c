"""A layout as the command that starts one instance of it: SGLang's where that is the stack, and otherwise vLLM's."""

import shlex

from costmodel.inference.engine import MEMORY_SHARE, STEP_TOKENS
from costmodel.inference.layouts import ServingLayoutFields
from costmodel.inference.workload import Workload

Flags = dict[str, str | int | float | bool]


def launch_command(workload: Workload, layout: ServingLayoutFields, max_batch: int) -> str:
    """The checkpoint is left as $MODEL. fp8 can be made on loading; other narrow formats need their own checkpoint."""
    sglang = workload.engine.name == "sglang"
    flags = (_sglang_flags if sglang else _vllm_flags)(workload, layout, max_batch)
    if workload.precisions.weights == "fp8" and workload.model.quantization is None:
        flags["quantization"] = "fp8"
    if workload.precisions.kv == "fp8":
        flags["kv-cache-dtype"] = "fp8_e4m3"
    words = [
        word
        for name, value in flags.items()
        if value
        for word in (f"--{name}", str(value))[: 1 if value is True else 2]
    ]
    program = 'python -m sglang.launch_server --model-path "$MODEL"' if sglang else 'vllm serve "$MODEL"'
    return f"{program} {shlex.join(words)}"


def _attention_replicas(layout: ServingLayoutFields) -> int:
    return max(layout["ep"] // layout["tp"], 1)


def _vllm_flags(workload: Workload, layout: ServingLayoutFields, max_batch: int) -> Flags:
    replicas = _attention_replicas(layout)
    return {
        "tensor-parallel-size": layout["tp"],
        "pipeline-parallel-size": layout["pp"] > 1 and layout["pp"],
        "data-parallel-size": replicas > 1 and replicas,
        "enable-expert-parallel": layout["ep"] > 1,
        "max-model-len": int(workload.longest_tokens),
        "max-num-seqs": max_batch,
        "max-num-batched-tokens": STEP_TOKENS,
        "gpu-memory-utilization": MEMORY_SHARE,
    }


def _sglang_flags(workload: Workload, layout: ServingLayoutFields, max_batch: int) -> Flags:
    """SGLang's `tp-size` counts all of a stage's GPUs, also those over which attention is data-parallel."""
    replicas = _attention_replicas(layout)
    return {
        "tp-size": layout["tp"] * replicas,
        "pp-size": layout["pp"] > 1 and layout["pp"],
        "dp-size": replicas > 1 and replicas,
        "enable-dp-attention": replicas > 1,
        "ep-size": layout["ep"] > 1 and layout["ep"],
        "context-length": int(workload.longest_tokens),
        "max-running-requests": max_batch * replicas * layout["pp"],
        "chunked-prefill-size": STEP_TOKENS * replicas,
    }
