"""`kind: inference`: a service that holds GPUs for as long as it has traffic, or an offline job."""

from costmodel.catalog import Catalog
from costmodel.core.constants import Constants
from costmodel.core.documents import part_of
from costmodel.core.units import HOUR_S
from costmodel.inference.deployment import check
from costmodel.inference.forecast import HOURS_PER_MONTH
from costmodel.inference.job import ServingJob
from costmodel.inference.offline import days_by_nodes
from costmodel.inference.plan import plan_inference
from costmodel.inference.result import InferenceResult
from costmodel.inference.spec import InferenceSpec
from costmodel.kinds.base import Figures, Kind, Prepared, RunDemand, ServiceDemand, SpecKeys, Tradeoff, without
from costmodel.kinds.inference_predictor import predictor
from costmodel.kinds.ranking import prepare_with_ranking

BETWEEN_STEPS = "between_steps"
"""The part of a token's time that lies outside its own decode step."""


def _prepare(spec: InferenceSpec, catalog: Catalog, constants: Constants) -> Prepared:
    job = ServingJob.of(spec, catalog, constants)
    return prepare_with_ranking(job, catalog, check=check, plan=plan_inference, cost=TRADEOFF.cost)


def _time_parts_ms(plan: Figures) -> dict[str, float]:
    """Empty for one-token answers, which have no time between tokens."""
    tokens_per_step = (plan.get("speculation") or {}).get("accepted_per_step", 1)
    step = {name: part_ms / tokens_per_step for name, part_ms in plan["decode_step_breakdown_ms"].items()}
    return {} if plan["tpot_ms"] is None else {**step, BETWEEN_STEPS: plan["tpot_ms"] - sum(step.values())}


def _on_gpus(spec: SpecKeys, planned: Figures, gpus: int) -> SpecKeys:
    """Headroom and traffic apply only where the GPUs are to be found.

    A prefill pool keeps its size on the plan's own GPUs. Any other total is divided afresh.
    """
    spec = without(spec, "headroom", "traffic") | {"gpus": gpus}
    if not (pool := planned.get("prefill")):
        return spec
    as_planned = planned["gpus"] <= gpus <= planned["gpus"] + planned["idle_gpus"]
    return spec | {
        "prefill": without(part_of(spec, "prefill"), "gpus") | ({"gpus": pool["gpus"]} if as_planned else {})
    }


def _unpinned(spec: SpecKeys) -> SpecKeys:
    pool = {"prefill": without(part_of(spec, "prefill"), "layout")} if "prefill" in spec else {}
    return without(spec, "layout") | pool


def _days_by_gpus(spec: SpecKeys, catalog: Catalog, most_gpus: int) -> dict[int, float]:
    pool: SpecKeys = {"prefill": {}} if "prefill" in spec else {}
    job = ServingJob.of(InferenceSpec.parse(_unpinned(spec) | pool | {"deadline_days": 1}), catalog)
    check(job)
    return days_by_nodes(job.service, job.spec.prefill, most_gpus)


def _peak_gpus(sized: Figures, duration_s: float) -> int:
    """For the busiest hour of the forecast's months that the time covers."""
    months = [month for month in sized["forecast"] if (month["month"] - 1) * HOURS_PER_MONTH * HOUR_S < duration_s]
    return int(max((month["gpus"] for month in months), default=sized["gpus"]))


TRADEOFF = Tradeoff(
    time="tpot_ms",
    cost="usd_per_million_output_tokens",
    work=("model", "input_tokens", "output_tokens", "input_tokens_stdev", "output_tokens_stdev"),
    time_parts=_time_parts_ms,
)
KIND = Kind(
    spec=InferenceSpec,
    result=InferenceResult,
    prepare=_prepare,
    speeds=("ttft_ms", "tpot_ms"),
    tradeoff=TRADEOFF,
    demands=(
        RunDemand(
            name="offline serving",
            applies=lambda spec: "requests" in part_of(spec, "load"),
            targets=("gpus", "deadline_days", "compare_hardware"),
            on_gpus=_on_gpus,
            unpinned=_unpinned,
            days_by_gpus=_days_by_gpus,
        ),
        ServiceDemand(
            targets=("gpus", "compare_hardware"),
            on_gpus=_on_gpus,
            unpinned=_unpinned,
            has_traffic=lambda plan: plan["percentile"] is not None,
            peak_gpus=_peak_gpus,
        ),
    ),
    predictor=predictor,
)
