"""A training plan's page."""

from costmodel.hardware.device import Roof
from costmodel.kinds.base import Figures
from costmodel.training.job import TrainingJob
from costmodel.training.layer_costs import forward_points
from costmodel.training.layouts import Layouts
from costmodel.training.plan import options_around
from costmodel.training.result import TrainingResult
from planner.presentation.kinds.training_formulas import training_formulas
from web.charts import Chart
from web.charts.attention import attention_chart
from web.charts.roofline import operators_chart
from web.charts.training import days_chart, memory_chart, scaling_charts
from web.kinds.base import Exhibits, KindPage, Neighbours, PlanInputs
from web.spec_forms.training import FORMS


def _exhibits(plan: TrainingResult, inputs: PlanInputs | None) -> Exhibits:
    if not plan["fits"]:
        return Exhibits([memory_chart(plan)])
    charts = [days_chart(plan), memory_chart(plan)]
    if inputs is None:
        return Exhibits(charts, formulas=training_formulas(plan, None))
    job: TrainingJob = inputs.job
    workload = job.run_with(plan["global_batch"]).workload
    roof = Roof.of(workload.device, job.spec.precision)
    points = forward_points(workload, Layouts.of(plan["layout"], plan["data_parallel"]))
    model_charts = [
        operators_chart(roof, points, "The forward pass of one micro-batch, on one GPU."),
        attention_chart(job.model, plan["seq_len"]),
    ]
    return Exhibits(charts, model_charts, training_formulas(plan, roof))


def _neighbours(plan: TrainingResult, inputs: PlanInputs) -> Neighbours | None:
    def charts() -> list[Chart]:
        return scaling_charts(plan, options_around(inputs.job, plan), inputs.job.spec.deadline_days)

    return Neighbours("numbers of GPUs", charts, is_wide=True) if plan["fits"] else None


def first_sweep(headline: Figures) -> tuple[str, str] | None:
    if not headline:
        return None
    gpus = headline["gpus"]
    return "gpus", f"{gpus // 4 if gpus % 4 == 0 else gpus} to {gpus * 4} x2"


PAGE = KindPage(_exhibits, FORMS, _neighbours, first_sweep)
