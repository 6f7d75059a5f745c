"""The forms that write an inference spec: one for a service, and one for an offline job."""

from typing import Any, ClassVar, get_args

from costmodel.core.formats import Format
from costmodel.inference.spec import EngineName
from web.spec_forms.drafts import expand_shorthand, value_at
from web.spec_forms.fields import labelled_choice, menu, text
from web.spec_forms.job import HARDWARE, ON, PRICE_AND_NODES, SOFTWARE_AND_LAYOUT, JobForm

_LENGTHS = ("input_tokens_stdev", "output_tokens_stdev", "shared_prefix_tokens", "prefix_cache_hit_rate")
_FOLDED = {
    "Precision": ("precision__weights", "precision__activations", "precision__kv"),
    "Speculation": ("speculative__drafter", "speculative__draft_tokens", "speculative__accepted_per_step"),
    "Prefill and decode": (
        *("prefill", "prefill__gpus", "prefill__layout__tp", "prefill__layout__pp", "prefill__layout__ep"),
    ),
    "Prices and nodes": PRICE_AND_NODES,
    "Software and layout": SOFTWARE_AND_LAYOUT,
    "The engine’s limits": (
        *("engine__memory_share", "engine__max_context", "engine__max_requests", "engine__max_batch_tokens"),
    ),
}


class _InferenceForm(JobForm):
    kind = "inference"
    switches: ClassVar = {"prefill": "prefill", "speculative": "speculative__drafter"}
    error_fields: ClassVar = {"prefill.layout": "prefill__layout__tp"}

    input_tokens = text(help_text="In a typical prompt.")
    output_tokens = text(help_text="In a typical answer.")
    input_tokens_stdev = text(help_text="Their standard deviation.", blank="0")
    output_tokens_stdev = text(help_text="Their standard deviation.", blank="0")
    shared_prefix_tokens = text(help_text="The input tokens that all requests begin with.", blank="0")
    prefix_cache_hit_rate = text(help_text="The share of prompt tokens already cached, such as 60%.", blank="0")
    precision__weights = menu(get_args(Format), blank="As published")
    precision__activations = menu(get_args(Format), "For fp8 maths, set this and the weights.", blank="As published")
    precision__kv = menu(get_args(Format), default="16-bit")
    speculative__drafter = labelled_choice(None, {}, "It proposes tokens, which the model checks in one step.")
    speculative__draft_tokens = text(help_text="Without the bonus token.", blank="The usual")
    speculative__accepted_per_step = text(help_text="On average, with the bonus token.", blank="As others measured")
    prefill = labelled_choice(
        None, {"": "Off: one pool does both", ON: "On: a pool for each"}, "Prefill reads prompts, and decode answers."
    )
    prefill__gpus = text(help_text="A part of the GPUs above. The rest decode.", blank="Found for you")
    prefill__layout__tp = text(blank="Searched")
    prefill__layout__pp = text(blank="Searched")
    prefill__layout__ep = text(blank="Searched")
    stack__name = menu(get_args(EngineName), default="vllm")
    engine__memory_share = text(help_text="What the engine may take, such as 90%.", blank="The usual")
    engine__max_context = text(help_text="The longest request in tokens, with its answer.", blank="Chosen for you")
    engine__max_requests = text(help_text="On each replica.", blank="The usual")
    engine__max_batch_tokens = text(help_text="On each replica.", blank="The usual")

    def offer_catalog(self) -> None:
        super().offer_catalog()
        own = [("", "None"), ("mtp", "MTP, the model’s own layer"), ("eagle", "An EAGLE-3 head")]
        smaller = [(option.key, option.name) for option in self.fields["model_catalog"].widget.options]
        self.fields["speculative__drafter"].widget.choices = [*own, ("A smaller model", smaller)]


class ServingForm(_InferenceForm):
    tab, title = "serving", "Serve"
    question = "Size a service for its traffic and its latency targets, and see what it costs a month."
    starter: ClassVar = {
        "kind": "inference",
        "model": "llama-3.1-70b",
        "hardware": "h100-sxm",
        "input_tokens": 2000,
        "output_tokens": 500,
        "load": {"requests_per_s": 20},
        "slo": {"ttft_ms": 1000, "tpot_ms": 50},
    }
    asked: ClassVar = {
        "The traffic": ("load__requests_per_s", "load__concurrency", "input_tokens", "output_tokens"),
        "Latency targets": ("slo__ttft_ms", "slo__tpot_ms"),
        "The GPUs": (*HARDWARE, "gpus"),
    }
    folded: ClassVar = {
        "Lengths, prefixes and arrivals": (*_LENGTHS, "load__arrivals", "slo__percentile"),
        "Growth and headroom": ("traffic__monthly_growth", "traffic__months", "headroom__burst_ratio"),
        **_FOLDED,
    }

    gpus = text(help_text="Give them to test a deployment that you have.", blank="Found for you")
    load__requests_per_s = text(help_text="The mean rate.")
    load__concurrency = text(help_text="In place of a rate. With neither, the GPUs run at full load.")
    load__arrivals = menu(("random", "even"), "For a rate of requests.", default="random")
    slo__ttft_ms = text(help_text="The time to first token (TTFT), such as 500 ms.", blank="No target")
    slo__tpot_ms = text(help_text="The time per output token (TPOT) after that.", blank="No target")
    slo__percentile = text(help_text="The share of requests that must meet the targets, such as 99.", blank="95")
    traffic__monthly_growth = text(help_text="Such as 10%.", blank="None")
    traffic__months = text(blank="The usual")
    headroom__burst_ratio = text(help_text="A burst’s rate over the usual one, such as 1.5.", blank="The usual")

    @classmethod
    def can_show(cls, spec: Any) -> bool:
        return value_at(expand_shorthand(spec), "load.requests") is None


class OfflineForm(_InferenceForm):
    tab, title = "offline", "Offline job"
    question = "Get through a fixed number of requests by a deadline, as for synthetic data, labels or an evaluation."
    starter: ClassVar = {
        "kind": "inference",
        "model": "qwen3-32b",
        "hardware": "h100-sxm",
        "input_tokens": 2000,
        "output_tokens": 500,
        "load": {"requests": "10M"},
        "deadline_days": 3,
    }
    asked: ClassVar = {
        "The requests": ("load__requests", "input_tokens", "output_tokens"),
        "The GPUs": (*HARDWARE, "deadline_days", "gpus"),
    }
    folded: ClassVar = {"Lengths and prefixes": _LENGTHS, **_FOLDED}
    required = ("load__requests",)

    load__requests = text(help_text="Such as 10M.")


FORMS = (ServingForm, OfflineForm)
