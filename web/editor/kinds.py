"""The training and serving forms: the few things that they ask, and the rest, folded away."""

from typing import ClassVar, get_args

from costmodel.core.formats import Format
from costmodel.inference.spec import EngineName
from costmodel.training.spec import Method, Recompute, TrainingStackName
from web.editor.job_form import JobForm
from web.spec_fields import choice, text

PRICE_AND_NODES = (
    "hardware__usd_per_gpu_hour",
    "hardware__price",
    "hardware__gpus_per_node",
    "hardware__node_network_gbit_per_gpu",
)
SOFTWARE_AND_LAYOUT = ("stack__name", "stack__year", "layout__tp", "layout__pp", "layout__ep")
WELL_TUNED = "A typical well-tuned one"


class TrainingForm(JobForm):
    title, kind, verb = "Training", "training", "Train"
    starter: ClassVar = {
        "kind": kind,
        "model": "llama-3.1-70b",
        "hardware": "h100-sxm",
        "tokens": "15T",
        "deadline_days": 30,
    }
    asked: ClassVar = {
        "The run": ("hardware__accelerator", "tokens", "deadline_days", "gpus"),
    }
    folded: ClassVar = {
        "Batch, precision and method": ("seq_len", "global_batch", "precision", "method", "lora_rank"),
        "Budget, price and nodes": ("budget_usd", "assumed_mfu", *PRICE_AND_NODES),
        "Software and layout": (
            *SOFTWARE_AND_LAYOUT,
            *("layout__cp", "layout__vpp", "layout__micro_batch", "layout__zero_stage", "layout__recompute"),
        ),
    }

    tokens = text("Tokens", "Like 15T, 300B or 1.4e12.")
    deadline_days = text("Deadline in days", "Alone, it finds the GPUs that you need.", blank="None")
    gpus = text("GPUs", "Or say how many you have.", blank="Found for you")
    seq_len = text("Sequence length", "8k is 8,192 tokens.", blank="Chosen for you")
    global_batch = text("Global batch", "Sequences in one step.", blank="Chosen for you")
    precision = choice("Precision", ("bf16", "fp16", "fp8", "fp4", "tf32", "fp32"), blank="The default, bf16")
    method = choice("Method", get_args(Method), blank="The default, full")
    lora_rank = text("Adapter rank", "For lora and qlora.")
    budget_usd = text("Budget in dollars", "Alone, it finds the fastest run that it pays for.", blank="None")
    assumed_mfu = text("MFU on the napkin", "As a fraction. It changes only the napkin estimate.")
    stack__name = choice("Training stack", get_args(TrainingStackName), blank=WELL_TUNED)
    layout__cp = text("Context parallel, cp", blank="Searched")
    layout__vpp = text("Chunks on a stage, vpp", blank="Searched")
    layout__micro_batch = text("Micro-batch", blank="Searched")
    layout__zero_stage = choice("ZeRO stage", range(4), blank="Searched")
    layout__recompute = choice("Recomputation", get_args(Recompute), blank="Searched")


class ServingForm(JobForm):
    title, kind, verb = "Serving", "inference", "Serve"
    starter: ClassVar = {
        "kind": kind,
        "model": "llama-3.1-70b",
        "hardware": "h100-sxm",
        "input_tokens": 2000,
        "output_tokens": 500,
        "load": {"requests_per_s": 20},
    }
    asked: ClassVar = {
        "The service": (
            *("hardware__accelerator", "gpus", "load__requests_per_s", "load__concurrency"),
            *("input_tokens", "output_tokens"),
        ),
    }
    folded: ClassVar = {
        "Latency targets": ("slo__ttft_ms", "slo__tpot_ms", "slo__percentile"),
        "Precision and caching": (
            *("precision__weights", "precision__activations", "precision__kv", "prefix_cache_hit_rate"),
        ),
        "Growth and headroom": ("traffic__monthly_growth", "traffic__months", "headroom__burst_ratio"),
        "Price and nodes": PRICE_AND_NODES,
        "Software and layout": SOFTWARE_AND_LAYOUT,
    }

    gpus = text("GPUs", blank="Found for you")
    load__requests_per_s = text("Requests a second", "Arriving at random.")
    load__concurrency = text("Or concurrent users", "With neither, as much as fits.")
    input_tokens = text("Input tokens", "In a typical request.")
    output_tokens = text("Output tokens", "In a typical answer.")
    slo__ttft_ms = text("First token within, in ms", blank="No target")
    slo__tpot_ms = text("Each later token within, in ms", blank="No target")
    slo__percentile = text("At percentile", "Such as 95 or 99.")
    precision__weights = choice("Weights", get_args(Format), blank="As published")
    precision__activations = choice(
        "Activations", get_args(Format), "For fp8 maths, set both this and the weights.", blank="As published"
    )
    precision__kv = choice("KV cache", get_args(Format), blank="The default, 16-bit")
    prefix_cache_hit_rate = text("Prefix cache hit rate", "The share of prompt tokens already cached.", blank="0")
    traffic__monthly_growth = text("Growth a month", "As a fraction: 0.1 is 10%.", blank="None")
    traffic__months = text("Months to forecast")
    headroom__burst_ratio = text("A burst's rate over the usual one", "Such as 1.5.")
    stack__name = choice("Engine", get_args(EngineName), blank=WELL_TUNED)
