"""The form that writes a serving spec."""

from typing import ClassVar, get_args

from costmodel.core.formats import Format
from costmodel.inference.spec import EngineName
from web.spec_forms.fields import choice, labelled_choice, text
from web.spec_forms.job import ON, PRICE_AND_NODES, SOFTWARE_AND_LAYOUT, JobForm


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
        "An offline job, in place of a rate": ("load__requests", "deadline_days"),
        "Lengths, prefixes and arrivals": (
            *("input_tokens_stdev", "output_tokens_stdev", "shared_prefix_tokens", "prefix_cache_hit_rate"),
            "load__arrivals",
        ),
        "Precision": ("precision__weights", "precision__activations", "precision__kv"),
        "Speculation": ("speculative__drafter", "speculative__draft_tokens", "speculative__accepted_per_step"),
        "Prefill and decode": (
            *("prefill", "prefill__gpus", "prefill__layout__tp", "prefill__layout__pp", "prefill__layout__ep"),
        ),
        "Growth and headroom": ("traffic__monthly_growth", "traffic__months", "headroom__burst_ratio"),
        "Price and nodes": PRICE_AND_NODES,
        "Software and layout": SOFTWARE_AND_LAYOUT,
        "The engine’s limits": (
            *("engine__memory_share", "engine__max_context", "engine__max_requests", "engine__max_batch_tokens"),
        ),
    }
    switches: ClassVar = {"prefill": "prefill", "speculative": "speculative__drafter"}
    error_fields: ClassVar = {"prefill.layout": "prefill__layout__tp"}

    gpus = text("GPUs", blank="Found for you")
    load__requests_per_s = text("Requests a second", "The mean rate.")
    load__concurrency = text("Or concurrent users", "With neither, as much as fits.")
    input_tokens = text("Input tokens", "In a typical request.")
    output_tokens = text("Output tokens", "In a typical answer.")
    load__requests = text("Requests in all", "Like 10M. Leave Requests a second empty.")
    deadline_days = text("Deadline in days", "Without GPUs, it finds those that you need.", blank="None")
    input_tokens_stdev = text("Spread of input tokens", "Their standard deviation.", blank="0")
    output_tokens_stdev = text("Spread of output tokens", "Their standard deviation.", blank="0")
    shared_prefix_tokens = text("Shared prefix", "The input tokens that all requests begin with.", blank="0")
    load__arrivals = choice("Arrivals", ("random", "even"), "For requests a second.", blank="The default, random")
    slo__ttft_ms = text("First token within, in ms", blank="No target")
    slo__tpot_ms = text("Each later token within, in ms", blank="No target")
    slo__percentile = text("At percentile", "Such as 95 or 99.")
    precision__weights = choice("Weights", get_args(Format), blank="As published")
    precision__activations = choice(
        "Activations", get_args(Format), "For fp8 maths, set both this and the weights.", blank="As published"
    )
    precision__kv = choice("KV cache", get_args(Format), blank="The default, 16-bit")
    prefix_cache_hit_rate = text("Prefix cache hit rate", "The share of prompt tokens already cached.", blank="0")
    speculative__drafter = choice("Drafter")
    speculative__draft_tokens = text("Drafts in a step", "Without the bonus token.", blank="The usual")
    speculative__accepted_per_step = text(
        "Tokens that a step gives", "On average, with the bonus token.", blank="As others have measured"
    )
    prefill = labelled_choice("Separate pools", {"": "Off: one pool does both", ON: "On: a pool for each"})
    prefill__gpus = text(
        "Prefill GPUs", "GPUs is then the total, and the layout the decode pool’s.", blank="Found for you"
    )
    prefill__layout__tp = text("Prefill tp", blank="Searched")
    prefill__layout__pp = text("Prefill pp", blank="Searched")
    prefill__layout__ep = text("Prefill ep", blank="Searched")
    traffic__monthly_growth = text("Growth a month", "As a fraction: 0.1 is 10%.", blank="None")
    traffic__months = text("Months to forecast")
    headroom__burst_ratio = text("A burst's rate over the usual one", "Such as 1.5.")
    stack__name = choice("Engine", get_args(EngineName), blank="The default, vllm")
    engine__memory_share = text("Share of a GPU’s memory", "As a fraction, such as 0.9.", blank="The usual")
    engine__max_context = text("Longest request", "In tokens, with its answer.", blank="Chosen for you")
    engine__max_requests = text("Requests at once", "On each replica.", blank="The usual")
    engine__max_batch_tokens = text("Prompt tokens in a step", "On each replica.", blank="The usual")

    def offer_catalog(self) -> None:
        super().offer_catalog()
        own = [("", "None"), ("mtp", "MTP, the model’s own layer"), ("eagle", "An EAGLE-3 head")]
        smaller = ("A smaller model", list(self.fields["model_catalog"].widget.choices))
        self.fields["speculative__drafter"].widget.choices = [*own, smaller]


FORMS = (ServingForm,)
