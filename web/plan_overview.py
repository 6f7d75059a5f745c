"""A plan's key figures, formatted for a row of a list."""

from dataclasses import dataclass

from planner.presentation import words
from planner.presentation.figures import shortfall
from planner.presentation.kinds import traded_among, words_for
from planner.scenarios.models import Plan, Scenario


@dataclass(frozen=True)
class PlanOverview:
    kind: str
    subject: str = ""
    gpus: str = ""
    time: str = ""
    time_unit: str = ""
    cost: str = ""
    cost_unit: str = ""
    problem: str = ""
    whole_run_time: str = ""
    whole_run_cost: str = ""


def scenario_overview(scenario: Scenario) -> PlanOverview:
    return plan_overview(scenario.plan or Plan(kind=scenario.kind))


def plan_overview(plan: Plan) -> PlanOverview:
    own, result = words_for(plan.kind), plan.headline
    kind = own.label
    if not result or (found := traded_among(plan.kind, [result])) is None:
        return PlanOverview(kind)
    traded = found.words
    subject, gpus = own.subject(result), own.gpus.write(own.gpus.value(result))
    problem = shortfall(result)
    if not result["fits"]:
        return PlanOverview(kind, subject, gpus, problem=problem)
    time, cost = traded.time.write(result[traded.time.name]), words.usd(result[traded.cost.name])
    whole_run = traded.time.whole_run_note(result), traded.cost.whole_run_note(result)
    return PlanOverview(kind, subject, gpus, time, traded.time_per, cost, traded.cost_per, problem, *whole_run)
