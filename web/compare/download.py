"""A comparison as a spreadsheet, with a row for each plan and all that the page says of it."""

from collections.abc import Iterator

from planner.comparisons import verdicts
from planner.comparisons.comparison import Comparison
from planner.comparisons.summary import columns_of
from planner.presentation.kinds import words_for
from planner.presentation.side_by_side import scales_of, spreadsheet_cells
from web.compare.tables import badges, explanation


def spreadsheet_rows(compared: Comparison) -> Iterator[dict[str, object]]:
    for kind, group in compared.groups.items():
        scales = scales_of(columns_of(group), [plan.result for plan in group.plans])
        reasons = verdicts.cost_reasons(group)
        ranks = {"Fastest": group.fastest, "Cheapest": group.by_cost[0]} if len(group.positions) > 1 else {}
        for place, plan in enumerate(group.plans):
            stored = compared.plans[plan]
            marks = [
                *(rank for rank in ranks if ranks[rank] is plan),
                *(text for text, _ in badges(group, plan, stored)),
            ]
            findings = [explanation(group, plan, stored)]
            if plan in ranks.values():
                findings += verdicts.caveats(group)
            yield {
                "Scenario": plan.name,
                "Kind": words_for(kind).label,
                "Marks": "; ".join(marks) or None,
                **spreadsheet_cells(scales, plan.result),
                **{f"Input: {each.label}": each.in_words(place, plan.catalog) for each in group.inputs},
                "Findings": " ".join(filter(None, findings)) or None,
                "Why the cheapest costs less": reasons.get(plan),
                "What is out of date": " ".join(plan.changes) or None,
            }
