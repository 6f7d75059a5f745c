"""What pages call the fields of a spec and of a catalog entry. Forms, tables and messages all use these names."""

import re

_LABELS = {
    "model": "Model",
    "hf_config": "config.json",
    "shape": "Shape",
    "layers": "Layers",
    "hidden": "Hidden size",
    "heads": "Attention heads",
    "kv_heads": "KV heads",
    "head_dim": "Head size",
    "intermediate": "MLP width",
    "gated": "Gated MLP",
    "vocab": "Vocabulary",
    "tied": "Tied embeddings",
    "window": "Attention window",
    "experts": "Experts",
    "experts_per_token": "Experts per token",
    "params": "Parameters",
    "active": "Active parameters",
    # Hardware and prices
    "hardware": "Hardware",
    "hardware.accelerator": "Hardware",
    "accelerator": "Accelerator",
    "compare_hardware": "Other hardware to rank",
    "gpus_per_node": "GPUs per node",
    "node_network_gbit_per_gpu": "Network per GPU in Gbit/s",
    "host_memory_gib": "Host memory per node in GiB",
    "host_link_gb_s": "Host link per GPU in GB/s",
    "price": "Catalog price",
    "usd_per_gpu_hour": "Price per GPU-hour",
    "sources": "Sources",
    "as_of": "Date",
    "notes": "Notes",
    "key": "Key",
    "name": "Name",
    "vendor": "Vendor",
    "year": "Year",
    "family": "Architecture",
    "memory_gb": "Memory in GB",
    "memory_mib_reported": "Reported memory in MiB",
    "memory_bandwidth_gb_s": "Memory bandwidth in GB/s",
    **{f"{name}_tflops": f"{name.upper()} peak in TFLOP/s" for name in ("fp32", "tf32", "fp16", "bf16", "fp8", "fp4")},
    "int8_tops": "INT8 peak in TOP/s",
    "measured_max_bf16_tflops": "Best measured BF16 rate in TFLOP/s",
    "structured_sparsity": "Structured sparsity",
    "compute_units": "Compute units",
    "l2_mb": "L2 cache in MB",
    "tdp_w": "Power limit in W",
    "scale_up_link": "Scale-up link",
    "scale_up_topology": "Scale-up topology",
    "scale_up_gb_s_per_direction": "One-way scale-up bandwidth in GB/s",
    "scale_up_domain": "GPUs per scale-up domain",
    "usual_gpus_per_node": "Usual GPUs per node",
    "usual_node_network_gbit_per_gpu": "Usual network per GPU in Gbit/s",
    "basis": "Price basis",
    "provider": "Provider",
    "instance_type": "Instance type",
    "region": "Region",
    "purchase_usd_per_gpu": "Purchase price per GPU",
    "lifetime_years": "Lifetime in years",
    "power_w_per_gpu": "Power per GPU in W",
    "usd_per_kwh": "Price per kWh",
    "upkeep_usd_per_gpu_year": "Yearly upkeep per GPU",
    "utilization": "Utilization",
    # Any job
    "gpus": "GPUs",
    "deadline_days": "Deadline in days",
    "budget_usd": "Budget in dollars",
    "precision": "Precision",
    "stack": "Software stack",
    "stack.name": "Software stack",
    "stack.year": "Year of the software",
    "flash_attention": "FlashAttention",
    "layout": "Layout",
    "tp": "Tensor parallel size (tp)",
    "pp": "Pipeline stages (pp)",
    "vpp": "Chunks per pipeline stage (vpp)",
    "cp": "Context parallel size (cp)",
    "ep": "Expert parallel size (ep)",
    # Training
    "tokens": "Tokens",
    "dataset": "Dataset",
    "examples": "Examples",
    "mean_tokens": "Mean example length",
    "epochs": "Epochs",
    "packed": "Packing",
    "seq_len": "Sequence length",
    "document_tokens": "Mean document length",
    "global_batch": "Global batch",
    "objective": "Objective",
    "teacher": "Teacher",
    "method": "Method",
    "lora_rank": "Adapter rank",
    "lora_targets": "Adapter targets",
    "recipe": "Recipe",
    "optimizer": "Optimizer",
    "master_weights": "Master weights in fp32",
    "gradient_precision": "Gradient precision",
    "fused_loss": "Fused loss",
    "compiled": "Compiled kernels",
    "offload": "Offload",
    "assumed_mfu": "MFU for the napkin estimate",
    "micro_batch": "Micro-batch",
    "zero_stage": "ZeRO stage",
    "zero_group": "ZeRO group",
    "sequence_parallel": "Sequence parallelism",
    "recompute": "Recomputation",
    "reliability": "Reliability",
    "failures_per_gpu_day": "Failures per GPU-day",
    "restart_s": "Restart time in seconds",
    "checkpoint_s": "Checkpoint pause in seconds",
    "checkpoint_interval_s": "Checkpoint interval in seconds",
    "repair_days": "Repair time in days",
    "spare_nodes": "Spare nodes",
    # Serving
    "input_tokens": "Input tokens",
    "output_tokens": "Output tokens",
    "input_tokens_stdev": "Spread of input tokens",
    "output_tokens_stdev": "Spread of output tokens",
    "weights": "Weight precision",
    "activations": "Activation precision",
    "kv": "KV cache precision",
    "load": "Load",
    "batch": "Batch",
    "concurrency": "Concurrent users",
    "saturated": "Full load",
    "requests_per_s": "Requests a second",
    "arrivals": "Arrivals",
    "requests": "Requests in all",
    "engine": "Engine limits",
    "memory_share": "Share of GPU memory",
    "max_context": "Context limit",
    "max_requests": "Limit on requests at once",
    "max_batch_tokens": "Prompt tokens per step",
    "speculative": "Speculation",
    "drafter": "Drafter",
    "draft_tokens": "Drafts per step",
    "accepted_per_step": "Tokens accepted per step",
    "prefill": "Separate prefill pool",
    "prefill.gpus": "Prefill GPUs",
    "slo": "Latency target",
    "ttft_ms": "First-token target in ms",
    "tpot_ms": "Per-token target in ms",
    "percentile": "Latency percentile",
    "prefix_cache_hit_rate": "Prefix cache hit rate",
    "shared_prefix_tokens": "Shared prefix",
    "headroom": "Headroom",
    "bursts": "Headroom for bursts",
    "burst_ratio": "Burst ratio",
    "lost_replica": "Headroom for a lost replica",
    "traffic": "Traffic",
    "daily_profile": "Daily traffic profile",
    "monthly_growth": "Monthly growth",
    "months": "Months to forecast",
    # RL
    "algorithm": "Algorithm",
    "steps": "Steps",
    "prompts_per_step": "Prompts per step",
    "group_size": "Answers per prompt",
    "samples_per_update": "Answers per update",
    "prompt_tokens": "Mean prompt length",
    "response_tokens": "Mean answer length",
    "max_tokens": "Length cap",
    "rollout": "Rollout",
    "rollout.gpus": "Rollout GPUs",
    "trainer": "Trainer",
    # Projects
    "stages": "Stages",
    "max_gpus": "GPU cap",
    "spec": "Job",
    "runs": "Runs",
    "after": "Starts after",
    "contingency": "Contingency",
    "days": "Days kept up",
    # Matmuls, chains, collectives and number formats
    "m": "Rows (m)",
    "n": "Columns (n)",
    "k": "Inner size (k)",
    "output_precision": "Output precision",
    "sparse": "Structured sparsity",
    "tile": "Tile",
    "measured_us": "Measured time in µs",
    "dims": "Dimensions",
    "collective": "Collective",
    "message_bytes": "Message size in bytes",
    "values": "Values",
}
_OWNERS = ("teacher", "drafter", "prefill", "rollout", "trainer")
"""The parts of a spec that repeat fields which it also has at the top."""
_IN_SENTENCES = {"gpus": "number of GPUs", "rollout.gpus": "number of rollout GPUs"}
_NO_WORDS = ("gpus", "slo")
"""The keys with no underscore or dot that a sentence would not otherwise hold."""

_STAGE = re.compile(r"stages\.(\d+)(?:\.spec)?(?:\.|$)(.*)")
_QUOTED_OR_PATH = re.compile(
    r"""(?<!\w)(?:'[^']*'|"[^"]*"|“[^”]*”)|(?<![\w./=-])(?P<path>[a-z]\w*(?:\.\w+)*)(?![\w/=-])"""
)
_UNIT = re.compile(r" in (?:days|dollars|seconds|ms|GiB|GB/s|Gbit/s|TFLOP/s)$")
_TAKES_NO_ARTICLE = re.compile(r"(?i)\b(?:an?|the|no|its|own|smaller|larger|higher|fewer|more) $|\{$")
_VALUE_FOLLOWS = re.compile(r":| \d| lora\b| on\.")


def label(path: str) -> str:
    """The name of a field, from its dotted path in a spec or its name in a catalog entry."""
    if stage := _STAGE.fullmatch(path):
        number = f"Stage {int(stage[1]) + 1}"
        return f"{number}: {mid_sentence(label(stage[2]))}" if stage[2] else number
    if path in _LABELS:
        return _LABELS[path]
    *parents, last = path.split(".")
    if last.isdecimal() and parents:
        return f"{label('.'.join(parents))}, item {int(last) + 1}"
    own = _LABELS.get(".".join([*parents[-1:], last])) or _LABELS.get(last) or last.replace("_", " ").capitalize()
    owners = [parent for parent in parents if parent in _OWNERS]
    return f"{' '.join(owners).capitalize()} {mid_sentence(own)}" if owners else own


def in_words(message: str) -> str:
    """A message of the cost model, with labels in place of the spec's keys. What it quotes is the user's, and stays."""
    return _QUOTED_OR_PATH.sub(_phrase, message)


def is_labelled(path: str) -> bool:
    return all(part in _LABELS or part.isdecimal() for part in path.split("."))


def _phrase(found: re.Match[str]) -> str:
    path = found["path"]
    if not (path and is_labelled(path)):
        return found[0]
    before, after = found.string[: found.start()], found.string[found.end() :]
    starts_sentence = not before or before.endswith(". ")
    if starts_sentence and after.startswith(": "):  # As a `SpecError` names the field at fault.
        return label(path)
    if not ("_" in path or "." in path or path in _NO_WORDS):
        return path
    phrase = _IN_SENTENCES.get(path) or _UNIT.sub("", mid_sentence(label(path)))
    if not (_TAKES_NO_ARTICLE.search(before) or _VALUE_FOLLOWS.match(after)):
        phrase = f"the {phrase}"
    return phrase[0].upper() + phrase[1:] if starts_sentence else phrase


def mid_sentence(name: str) -> str:
    """Lowers the first letter, unless the word is a name such as ZeRO."""
    return name[:1].lower() + name[1:] if name.partition(" ")[0][1:].islower() else name
