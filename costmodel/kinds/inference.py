"""`kind: inference`: a service that holds GPUs for as long as it has traffic."""

from dataclasses import replace

from costmodel.catalog import Catalog
from costmodel.core.constants import Constants
from costmodel.core.units import HOUR_S, MILLI, Array, scalar
from costmodel.inference.forecast import HOURS_PER_MONTH
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import candidates
from costmodel.inference.loads import serve
from costmodel.inference.plan import plan_inference
from costmodel.inference.result import InferenceResult
from costmodel.inference.search import best_layouts
from costmodel.inference.spec import InferenceSpec
from costmodel.kinds.base import Figures, Kind, Predictor, Prepared, ServiceDemand, SpecKeys, Tradeoff
from costmodel.kinds.ranking import prepare_with_ranking

BETWEEN_STEPS = "between_steps"
"""The part of a token's time that lies outside its own decode step."""


def _prepare(spec: InferenceSpec, catalog: Catalog, constants: Constants) -> Prepared:
    job = ServingJob.of(spec, catalog, constants)
    return prepare_with_ranking(job, catalog, check=_check, plan=plan_inference, cost=TRADEOFF.cost)


def _check(job: ServingJob) -> None:
    job.workload.device.compute_format(job.precisions.compute)
    candidates(job.workload, job.spec.layout, job.spec.gpus)


def _time_parts_ms(plan: Figures) -> dict[str, float]:
    """Empty for one-token answers, which have no time between tokens."""
    step = plan["decode_step_breakdown_ms"]
    return {} if plan["tpot_ms"] is None else {**step, BETWEEN_STEPS: plan["tpot_ms"] - sum(step.values())}


def _on_gpus(spec: SpecKeys, _planned: Figures, gpus: int) -> SpecKeys:
    """Headroom and traffic apply only where the GPUs are to be found."""
    return {name: value for name, value in spec.items() if name not in ("headroom", "traffic")} | {"gpus": gpus}


def _peak_gpus(sized: Figures, duration_s: float) -> int:
    """For the busiest hour of the forecast's months that the time covers."""
    months = [month for month in sized["forecast"] if (month["month"] - 1) * HOURS_PER_MONTH * HOUR_S < duration_s]
    return int(max((month["gpus"] for month in months), default=sized["gpus"]))


def _predictor(spec: InferenceSpec, catalog: Catalog, constants: Constants) -> Predictor:
    job = ServingJob.of(spec, catalog, constants)
    layout = best_layouts(job.service)[:1]

    def predict(trial: Constants) -> dict[str, Array]:
        metrics = serve(replace(job.workload, constants=trial), layout, spec.load)
        return {
            "output_tokens_per_s": metrics.requests_per_s * spec.output_tokens,
            "tpot_ms": metrics.tpot_s / MILLI,
            "ttft_ms": metrics.ttft_s / MILLI,
        }

    return Predictor(predict, job.features(scalar(layout.instance_gpus), scalar(layout.batch)))


TRADEOFF = Tradeoff(
    time="tpot_ms",
    cost="usd_per_million_output_tokens",
    work=("model", "input_tokens", "output_tokens"),
    time_parts=_time_parts_ms,
)
KIND = Kind(
    spec=InferenceSpec,
    result=InferenceResult,
    prepare=_prepare,
    speeds=("ttft_ms", "tpot_ms"),
    tradeoff=TRADEOFF,
    demand=ServiceDemand(
        targets=("gpus", "compare_hardware"),
        on_gpus=_on_gpus,
        has_traffic=lambda plan: plan["percentile"] is not None,
        peak_gpus=_peak_gpus,
    ),
    predictor=_predictor,
)
