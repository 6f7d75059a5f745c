"""The list of scenarios as a spreadsheet, with a row for each one's newest plan."""

from collections.abc import Iterator

from django.conf import settings
from django.db.models import QuerySet

from planner.core.errors import Conflict
from planner.presentation.kinds import words_for
from planner.presentation.side_by_side import scales_of, spreadsheet_cells
from planner.scenarios.models import Scenario
from planner.scenarios.staleness import out_of_date
from web.plan_overview import scenario_overview


def spreadsheet_rows(scenarios: QuerySet[Scenario]) -> Iterator[dict[str, object]]:
    if scenarios.count() > settings.REPORT_MAX_ROWS:
        raise Conflict(f"That is over {settings.REPORT_MAX_ROWS:,} scenarios. Search or filter the list first.")
    stale = out_of_date(scenarios.values_list("plan", flat=True))
    plans = {scenario: scenario.plan for scenario in scenarios if scenario.plan}
    results = [plan.headline for plan in plans.values()]
    scales = {kind: scales_of(words_for(kind).columns, results) for kind in {scenario.kind for scenario in plans}}
    for scenario, plan in plans.items():
        overview = scenario_overview(scenario)
        marks = [
            "" if plan.headline else plan.job.status.capitalize(),
            "Out of date" * (plan.pk in stale),
            overview.problem,
        ]
        yield {
            "Scenario": scenario.name,
            "Kind": overview.kind,
            "Description": overview.subject or None,
            "Marks": "; ".join(filter(None, marks)) or None,
            "Tags": ", ".join(tag.name for tag in scenario.tags.all()) or None,
            "Owner": scenario.team.name if scenario.team else scenario.author.username,
            "Changed": scenario.updated_at,
            "What is out of date": " ".join(stale.get(plan.pk, ())) or None,
            **spreadsheet_cells(scales[plan.kind], plan.headline),
        }
