"""The plans and comparison reports. Their columns are the same whatever the rows."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from django.conf import settings
from django.db.models import QuerySet

from costmodel.errors import SpecError
from planner.scenarios.access import listed_plans, readable_scenarios
from planner.scenarios.models import Plan

IDENTITY = (
    *("scenario_id", "scenario", "team", "author", "plan_id", "kind", "status"),
    *("created_at", "finished_at", "cost_model_version"),
)
# Each column's path in a result. One that a kind of result lacks is null.
FIGURES: dict[str, tuple[str, ...]] = {
    "model": ("model", "name"),
    "params_total": ("model", "params_total"),
    "accelerator": ("hardware", "accelerator"),
    "usd_per_gpu_hour": ("hardware", "usd_per_gpu_hour"),
    **{name: (name,) for name in ("gpus", "fits", "meets_target", "memory_gib", "mfu", "bottleneck")},
    **{name: ("layout", name) for name in ("tp", "pp", "cp", "ep")},
    **{name: (name,) for name in ("tokens", "seq_len", "global_batch", "days", "gpu_hours", "cost_usd")},
    **{f"{name}_{end}": ("ranges", name, end) for name in ("days", "cost_usd") for end in ("low", "high")},
    **{name: (name,) for name in ("step_time_s", "tokens_per_s_per_gpu", "goodput", "flops_total")},
    **{name: (name,) for name in ("input_tokens", "output_tokens", "replicas", "ttft_ms", "tpot_ms")},
    **{name: (name,) for name in ("output_tokens_per_s", "requests_per_s", "usd_per_million_output_tokens")},
}
COMPARED = ("days", "gpu_hours", "cost_usd", "ttft_ms", "tpot_ms", "usd_per_million_output_tokens")


def plans_report(*, plans: QuerySet[Plan]) -> pd.DataFrame:
    """A row a plan. Too many is an error, since a cut-off table would pass for the whole."""
    most = settings.REPORT_MAX_ROWS
    if plans[: most + 1].count() > most:
        raise SpecError.at("", f"This report has over {most:,} rows. Narrow it with from, to, team or scenario.")
    return _table(plans)


def comparison_report(*, scenario_ids: list[int]) -> pd.DataFrame:
    """A row a scenario, from its newest plan, in the order asked for.

    Each `_ratio` is over the first row that has the figure, so training and serving each get a baseline.
    """
    newest = dict(readable_scenarios().filter(pk__in=scenario_ids).values_list("id", "plan"))
    if missing := [str(wanted) for wanted in scenario_ids if wanted not in newest]:
        raise SpecError.at("scenarios", f"There is no scenario {', '.join(missing)}. Give ids from scenarios/.")
    plans = {plan.scenario_id: plan for plan in listed_plans().filter(pk__in=newest.values())}
    table = _table(plans[wanted] for wanted in dict.fromkeys(scenario_ids) if wanted in plans)
    figures = table[list(COMPARED)].astype(float)
    baseline = figures.bfill().head(1).max()
    return table.join((figures / baseline.where(baseline > 0)).add_suffix("_ratio"))


def _table(plans: Iterable[Plan]) -> pd.DataFrame:
    # As objects, whole numbers stay whole beside a null, and none overflows int64.
    return pd.DataFrame([_row(plan) for plan in plans], columns=[*IDENTITY, *FIGURES], dtype=object)


def _row(plan: Plan) -> list[object]:
    scenario, job = plan.scenario, plan.job
    return [
        *(scenario.pk, scenario.name, scenario.team and scenario.team.slug, scenario.author.username),
        *(plan.pk, plan.kind, job.status, plan.created_at, job.finished_at, plan.cost_model_version),
        *(_at(plan.headline, path) for path in FIGURES.values()),
    ]


def _at(value: Any, path: tuple[str, ...]) -> object:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
