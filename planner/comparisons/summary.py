"""One group of compared plans laid out for people. The terminal, the page and its downloads all draw this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from costmodel.catalog import Catalog
from costmodel.kinds.base import Figures
from planner.comparisons import verdicts
from planner.comparisons.candidate import Candidate
from planner.comparisons.group import Group, grouped
from planner.presentation.figures import shortfall
from planner.presentation.kinds import words_for
from planner.presentation.kinds.base import Column
from planner.presentation.side_by_side import PRICE, shown_value
from planner.presentation.summary import Row, Section


@dataclass(frozen=True)
class GroupSummary:
    """The fields are in the order in which they are shown."""

    answer: str
    caveats: list[str]
    budget: str
    table: Section
    why_title: str
    why: list[str]
    """For each dearer plan, why the cheapest costs less."""


def compare_results(named: Sequence[tuple[str, Mapping[str, Any], Figures]], catalog: Catalog) -> list[GroupSummary]:
    """Compares results that are not stored, each given with its name and its spec. There is a summary for each kind."""
    plans = [
        Candidate(name=name, kind=result["kind"], spec=spec, result=result, catalog=catalog)
        for name, spec, result in named
    ]
    return [summarise_group(group) for group in grouped(plans).values()]


def summarise_group(group: Group) -> GroupSummary:
    columns, reasons = columns_of(group), verdicts.cost_reasons(group)
    rows = [
        Row(
            [
                f"{plan.name} ({problem.lower()})" if (problem := shortfall(plan.result)) else plan.name,
                *(column.write(shown_value(column, plan.result)) for column in columns),
            ]
        )
        for plan in group.plans
    ]
    return GroupSummary(
        answer=verdicts.answer(group),
        caveats=verdicts.caveats(group),
        budget=verdicts.budget(group),
        table=Section(words_for(group.baseline.kind).label, ["", *(column.label for column in columns)], rows),
        why_title=f"Why {group.by_cost[0]} is the cheapest" if reasons else "",
        why=list(reasons.values()),
    )


def columns_of(group: Group) -> tuple[Column, ...]:
    """The kind's own columns and, where it has a cost, the price that the cost rests on."""
    words = words_for(group.baseline.kind)
    columns = words.columns_for([plan.result for plan in group.plans])
    return (*columns, PRICE) if words.tradeoff else columns
