"""A result in the few words that fit a list."""

from dataclasses import dataclass

from planner.presentation import words
from planner.presentation.columns import kind_label, shortfall
from planner.scenarios.models import Plan, Scenario


@dataclass(frozen=True)
class Glance:
    kind: str
    subject: str = ""
    gpus: str = ""
    time: str = ""
    time_unit: str = ""
    cost: str = ""
    cost_unit: str = ""
    problem: str = ""


def glance(scenario: Scenario) -> Glance:
    return glance_at(scenario.plan or Plan(kind=scenario.kind))


def glance_at(plan: Plan) -> Glance:
    kind, result = kind_label(plan.kind), plan.headline
    if not result or plan.kind not in ("training", "inference"):
        return Glance(kind)
    subject, gpus = f"{result['model']['name']} on {result['hardware']['name']}", f"{result['gpus']:,}"
    problem = shortfall(result)
    if not result["fits"]:
        return Glance(kind, subject, gpus, problem=problem)
    if plan.kind == "training":
        return Glance(kind, subject, gpus, words.days(result["days"]), "", words.usd(result["cost_usd"]), "", problem)
    time, cost = words.in_unit("ms")(result["tpot_ms"]), words.usd(result["usd_per_million_output_tokens"])
    return Glance(kind, subject, gpus, time, "a token", cost, "a million tokens", problem)
