"""A serving plan's page."""

from costmodel.hardware.device import Roof
from costmodel.inference.job import ServingJob
from costmodel.inference.plan import NO_ROOM_TO_CACHE, layouts_of, options_by_users
from costmodel.inference.result import InferenceResult
from costmodel.inference.roofline import serving_points
from costmodel.kinds.base import Figures
from costmodel.models.work import Phase
from planner.presentation.kinds.inference.formulas import serving_formulas
from web.charts.attention import attention_chart
from web.charts.roofline import operators_chart
from web.charts.serving import decode_charts, frontier_chart, loads_chart, memory_chart, speculation_chart, step_chart
from web.kinds.base import Exhibits, KindPage, Neighbours, PlanInputs
from web.spec_forms.serving import FORMS


def _job(plan: InferenceResult, inputs: PlanInputs) -> ServingJob:
    """As it was planned, which is without cache hits if a replica has no room for them."""
    job: ServingJob = inputs.job
    return job.changed(prefix_cache_hit_rate=0) if NO_ROOM_TO_CACHE in plan["warnings"] else job


def _exhibits(plan: InferenceResult, inputs: PlanInputs | None) -> Exhibits:
    if not plan["fits"]:
        return Exhibits([memory_chart(plan)])
    charts = [*decode_charts(plan), step_chart(plan), memory_chart(plan)]
    if drafts := plan.get("speculation"):
        charts.append(speculation_chart(drafts, plan["decode_batch"]))
    if plan["frontier"]:
        charts.append(frontier_chart(plan))
    if inputs is None:
        return Exhibits(charts, formulas=serving_formulas(plan, None))
    job, (decode, prefill) = _job(plan, inputs), layouts_of(plan)
    workload = job.workload
    points = [
        point
        for phase, layout in ((Phase.PREFILL, prefill or decode), (Phase.DECODE, decode))
        for point in serving_points(workload, layout, plan["decode_batch"])
        if point.phase is phase
    ]
    roof = Roof.of(workload.device, job.precisions.compute)
    model_charts = [
        operators_chart(roof, points, "Filled marks read one prompt, and hollow ones decode a step."),
        attention_chart(job.model, int(workload.longest_tokens)),
    ]
    return Exhibits(charts, model_charts, serving_formulas(plan, workload.in_pool("decode" if prefill else "both")))


def _neighbours(plan: InferenceResult, inputs: PlanInputs) -> Neighbours | None:
    """A sized service has its frontier instead, and an offline job has no users."""
    if plan["frontier"] or plan.get("requests") or not plan["fits"]:
        return None
    return Neighbours("numbers of users", lambda: [loads_chart(plan, options_by_users(_job(plan, inputs), plan))])


def _first_sweep(headline: Figures) -> tuple[str, str] | None:
    if headline.get("requests"):
        return "gpus", f"{headline['gpus']} to {headline['gpus'] * 8} x2"
    return ("load.concurrency", "1 to 256 x2") if headline.get("percentile") is None else None


PAGE = KindPage(_exhibits, FORMS, _neighbours, _first_sweep)
