"""What a finished plan's page shows: its summary, with charts and formulas.

The stored result gives most of it. The rest is worked out from the plan's own spec and catalog entries, and only by
the version of the cost model that made the plan, so that a page never mixes two versions' figures.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import costmodel
from costmodel.catalog import Catalog
from costmodel.catalog.resolve import resolve_model
from costmodel.curves.roofline import decode_terms, serving_points, training_points
from costmodel.curves.scaling import loads_around, sizes_around
from costmodel.dispatch import prepare
from costmodel.hardware.device import Roof
from costmodel.inference.job import ServingJob
from costmodel.inference.result import InferenceResult
from costmodel.spec.explore import MatmulSpec, ModelSpec
from costmodel.training.job import TrainingJob
from costmodel.training.result import TrainingResult
from planner.presentation import summarise
from planner.presentation.formulas import Formula, serving_formulas, training_formulas
from planner.presentation.summary import Section, Summary
from planner.scenarios.models import Plan
from web.charts import Chart, serving, training
from web.charts.attention import attention_chart
from web.charts.matmul import matmul_charts
from web.charts.roofline import operators_chart


@dataclass(frozen=True)
class Reading:
    summary: Summary
    charts: list[Chart] = field(default_factory=list)
    has_neighbours: bool = False
    """Whether `neighbour_charts` has any. They take a search, so the page fetches them afterwards."""
    model_charts: list[Chart] = field(default_factory=list)
    formulas: list[Formula] = field(default_factory=list)

    @property
    def tables(self) -> list[Section]:
        """Those that no chart shows."""
        charted = {chart.table.title for chart in self.charts if chart.table}
        return [section for section in self.summary.sections if section.title not in charted]


def read_plan(plan: Plan) -> Reading:
    result: Any = plan.result
    summary, job = summarise(result), _job(plan)
    if plan.kind == "training":
        return _training(summary, result, job if isinstance(job, TrainingJob) else None)
    if plan.kind == "inference":
        return _serving(summary, result, job if isinstance(job, ServingJob) else None)
    if plan.kind == "matmul" and _is_current(plan):
        return Reading(summary, matmul_charts(MatmulSpec.parse(plan.spec), result, _catalog(plan)))
    if plan.kind == "model" and _is_current(plan):
        model = resolve_model(ModelSpec.parse(plan.spec).model, _catalog(plan)).model
        return Reading(summary, [attention_chart(model, result["seq_len"])])
    return Reading(summary)


def neighbour_charts(plan: Plan) -> list[Chart]:
    result: Any = plan.result
    job = _job(plan) if result and result.get("fits") else None
    if isinstance(job, TrainingJob):
        same_batch = replace(job, spec=job.spec.model_copy(update={"global_batch": result["global_batch"]}))
        return training.scaling_charts(result, sizes_around(same_batch, result["gpus"]), job.spec.deadline_days)
    if isinstance(job, ServingJob):
        return [serving.loads_chart(result, loads_around(job, result))]
    return []


def _training(summary: Summary, plan: TrainingResult, job: TrainingJob | None) -> Reading:
    if not plan["fits"]:
        return Reading(summary, [training.memory_chart(plan)])
    charts = [training.days_chart(plan), training.memory_chart(plan)]
    if job is None:
        return Reading(summary, charts, formulas=training_formulas(plan, None))
    roof, points = Roof.of(job.device, job.spec.precision), training_points(job, plan["layout"], plan["data_parallel"])
    model_charts = [
        operators_chart(roof, points, "The forward pass of one micro-batch, on one GPU."),
        attention_chart(job.model, plan["seq_len"]),
    ]
    return Reading(summary, charts, True, model_charts, training_formulas(plan, roof))


def _serving(summary: Summary, plan: InferenceResult, job: ServingJob | None) -> Reading:
    if not plan["fits"]:
        return Reading(summary, [serving.memory_chart(plan)])
    charts = [*serving.decode_charts(plan), serving.step_chart(plan), serving.memory_chart(plan)]
    if plan["frontier"]:
        charts.append(serving.frontier_chart(plan))
    if job is None:
        return Reading(summary, charts, formulas=serving_formulas(plan, None, None))
    roof, layout, batch = Roof.of(job.device, job.precisions.maths), plan["layout"], plan["decode_batch"]
    model_charts = [
        operators_chart(
            roof, serving_points(job, layout, batch), "Filled marks read one prompt, and hollow ones decode a step."
        ),
        attention_chart(job.model, int(job.longest_tokens)),
    ]
    formulas = serving_formulas(plan, roof, decode_terms(job, layout, batch))
    return Reading(summary, charts, not plan["frontier"], model_charts, formulas)


def _is_current(plan: Plan) -> bool:
    return plan.cost_model_version == costmodel.__version__


def _catalog(plan: Plan) -> Catalog:
    return Catalog.from_stored(plan.catalog)


def _job(plan: Plan) -> TrainingJob | ServingJob | None:
    return prepare(plan.spec, _catalog(plan)).job if _is_current(plan) else None
