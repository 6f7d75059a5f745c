"""The plans and comparison reports. Their columns are the same whatever the rows."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import pandas as pd
from django.conf import settings
from django.db.models import QuerySet

from costmodel.kinds import KINDS
from planner.comparisons.candidate import Candidate
from planner.comparisons.changes import main_cause
from planner.comparisons.comparison import Comparison, compare
from planner.presentation.figures import figure
from planner.presentation.inputs import describe_values
from planner.presentation.kinds import words_for
from planner.reports.limits import check_row_limit
from planner.scenarios.models import Plan
from planner.scenarios.staleness import out_of_date

IDENTITY = {
    "scenario_id": "scenario_id",
    "scenario": "scenario__name",
    "team": "scenario__team__slug",
    "author": "scenario__author__username",
    "plan_id": "id",
    "kind": "kind",
    "status": "job__status",
    "created_at": "created_at",
    "finished_at": "job__finished_at",
    "cost_model_version": "cost_model_version",
}
"""The first columns, each with the plan's field that fills it."""
_FIELDS = (*IDENTITY.values(), "headline")
FIGURES = tuple(dict.fromkeys(name for kind in KINDS for name in words_for(kind).reported))
APPENDED = tuple(dict.fromkeys(name for kind in KINDS for name in words_for(kind).appended if name not in FIGURES))
COMPARED = tuple(dict.fromkeys(name for kind in KINDS for name in words_for(kind).compared))
FINDINGS = (
    *("baseline_plan_id", "changed_inputs"),
    *(f"{name}_ratio" for name in COMPARED),
    *(f"{name}_within_uncertainty" for name in COMPARED),
    *("time_explained_by", "beaten_by_plan_id"),
)


def plans_report(*, plans: QuerySet[Plan]) -> pd.DataFrame:
    """A row for each plan."""
    check_row_limit(plans[: settings.REPORT_MAX_ROWS + 1].count(), "Narrow it with from, to, team or scenario.")
    table = _table(plans.values_list(*_FIELDS).iterator(chunk_size=500))
    return table.assign(out_of_date=table["plan_id"].isin(out_of_date(plans.values_list("pk", flat=True))))


def comparison_report(
    *, scenario_ids: Sequence[int] = (), plan_ids: Sequence[int] = (), baseline_ids: Sequence[int] = ()
) -> pd.DataFrame:
    """A row for each plan, in the order asked for, with how it differs from the baseline of its kind."""
    comparison = compare(scenario_ids=scenario_ids, plan_ids=plan_ids, baseline_ids=baseline_ids)
    findings = pd.DataFrame([_findings(comparison, each) for each in comparison.plans], columns=FINDINGS, dtype=object)
    table = _table(map(_values, comparison.plans.values())).join(findings)
    table["out_of_date"] = [bool(each.changes) for each in comparison.plans]
    return table[[*IDENTITY, *FIGURES, *FINDINGS, *APPENDED, "out_of_date"]]


def _findings(comparison: Comparison, plan: Candidate) -> list[object]:
    group = comparison.groups[plan.kind]
    changes, dominance = [group.change(plan, name) for name in COMPARED], group.dominance(plan)
    place = group.plans.index(plan)
    changed = {each.path: each.values[place] for each in group.changed_inputs(plan, group.baseline)}
    return [
        *(comparison.plans[group.baseline].pk, describe_values(changed) or None),
        *(change and change.ratio for change in changes),
        *(change and change.within_uncertainty for change in changes),
        *(main_cause(group.time_changes(plan)), dominance and comparison.plans[dominance.by].pk),
    ]


def _table(plans: Iterable[Sequence[Any]]) -> pd.DataFrame:
    """The table for the values of `_FIELDS`."""
    rows = [[*identity, *(figure(headline, name) for name in FIGURES + APPENDED)] for *identity, headline in plans]
    # With dtype=object, integers stay integers beside a null, and none overflows int64.
    return pd.DataFrame(rows, columns=[*IDENTITY, *FIGURES, *APPENDED], dtype=object)


def _values(plan: Plan) -> list[object]:
    """What `values_list` would give for a plan that is already loaded."""
    return [reduce(lambda row, name: row and getattr(row, name), field.split("__"), plan) for field in _FIELDS]
