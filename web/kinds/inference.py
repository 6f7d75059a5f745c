"""A serving plan's page, and the form that writes its spec."""

from typing import ClassVar, get_args

from costmodel.core.formats import Format
from costmodel.hardware.device import Roof
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import Layouts
from costmodel.inference.plan import options_by_users
from costmodel.inference.result import InferenceResult
from costmodel.inference.roofline import decode_terms, serving_points
from costmodel.inference.spec import EngineName
from costmodel.kinds.base import Figures
from planner.presentation.kinds.inference import serving_formulas
from web.charts.attention import attention_chart
from web.charts.roofline import operators_chart
from web.charts.serving import decode_charts, frontier_chart, loads_chart, memory_chart, step_chart
from web.kinds.base import Exhibits, KindPage, Neighbours, PlanInputs
from web.spec_forms.fields import choice, text
from web.spec_forms.job import PRICE_AND_NODES, SOFTWARE_AND_LAYOUT, JobForm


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
    stack__name = choice("Engine", get_args(EngineName), blank="A typical well-tuned one")


def _exhibits(plan: InferenceResult, inputs: PlanInputs | None) -> Exhibits:
    if not plan["fits"]:
        return Exhibits([memory_chart(plan)])
    charts = [*decode_charts(plan), step_chart(plan), memory_chart(plan)]
    if plan["frontier"]:
        charts.append(frontier_chart(plan))
    if inputs is None:
        return Exhibits(charts, formulas=serving_formulas(plan, None, None))
    job: ServingJob = inputs.job
    workload, layout, batch = job.workload, Layouts.of(plan["layout"]), plan["decode_batch"]
    roof, points = Roof.of(workload.device, job.precisions.compute), serving_points(workload, layout, batch)
    model_charts = [
        operators_chart(roof, points, "Filled marks read one prompt, and hollow ones decode a step."),
        attention_chart(job.model, int(workload.longest_tokens)),
    ]
    formulas = serving_formulas(plan, roof, decode_terms(workload, layout, batch))
    return Exhibits(charts, model_charts, formulas)


def _neighbours(plan: InferenceResult, inputs: PlanInputs) -> Neighbours | None:
    """A sized service has its frontier instead."""
    if plan["frontier"] or not plan["fits"]:
        return None
    return Neighbours("numbers of users", lambda: [loads_chart(plan, options_by_users(inputs.job, plan))])


def _first_sweep(headline: Figures) -> tuple[str, str] | None:
    return ("load.concurrency", "1 to 256 x2") if headline.get("percentile") is None else None


PAGE = KindPage(_exhibits, ServingForm, _neighbours, _first_sweep)
