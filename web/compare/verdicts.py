"""A comparison's findings in words."""

from dataclasses import dataclass
from string import ascii_uppercase

from planner.comparisons.changes import Change, main_cause
from planner.comparisons.comparison import Dominance, Group
from planner.presentation import words
from planner.scenarios.models import Plan

UNCERTAIN_SIGN = "≈"
DOUBLE = 2


@dataclass(frozen=True)
class Labels:
    """Each plan has a letter, which stands for it in sentences, narrow tables and the chart."""

    plans: list[Plan]

    def letter(self, plan: Plan) -> str:
        return ascii_uppercase[self.plans.index(plan)]

    def name(self, plan: Plan) -> str:
        if sum(other.scenario_id == plan.scenario_id for other in self.plans) == 1:
            return plan.scenario.name
        return f"{plan.scenario.name}, plan {plan.pk} of {plan.created_at.day} {plan.created_at:%b %Y}"


def brief_change(found: Change | None) -> str:
    if found is None:
        return ""
    if found.ratio == 1:
        return "same"
    share = _share(abs(found.ratio - 1))
    text = f"{words.number(found.ratio)}×" if found.ratio >= DOUBLE else f"{'−' if found.ratio < 1 else '+'}{share}"
    return f"{UNCERTAIN_SIGN} {text}" if found.within_uncertainty else text


def answer(group: Group, labels: Labels) -> str:
    """Says which plan is fastest and which cheapest, of those that fit, meet their target and have a price."""
    options = group.positions
    if len(options) < 2:
        return ""
    tradeoff, traded = group.tradeoff, group.tradeoff_words
    fastest, cheapest = _fastest_and_cheapest(group)
    if len(set(options.values())) == 1:
        return "Time and cost come out the same."
    time, cost = traded.write_time(options[fastest][0]), traded.write_cost(options[cheapest][1])
    if fastest == cheapest:
        lead = f"{labels.letter(fastest)} is both the fastest, at {time}, and the cheapest, at {cost}."
    else:
        lead = (
            f"{labels.letter(fastest)} is the fastest, at {time}. {labels.letter(cheapest)} is the cheapest, at {cost}."
        )
    leads = {"time": (tradeoff.time, fastest), "cost": (tradeoff.cost, cheapest)}
    close = [
        what
        for what, (name, best) in leads.items()
        if any((found := group.change_from(best, plan, name)) and found.within_uncertainty for plan in options)
    ]
    if close:
        lead += f" The lead on {' and on '.join(close)} is smaller than the uncertainty."
    is_like_for_like = all(group.do_the_same_work(plan, fastest) for plan in options)
    return lead if is_like_for_like else f"{lead} They do not all do the same work."


def budget(group: Group, labels: Labels) -> str:
    """The whole runs of the plans that the answer names, where they have such figures."""
    if len(group.positions) < 2:
        return ""
    traded = group.tradeoff_words
    runs = [
        f"{whole_run} for {labels.letter(plan)}"
        for plan in dict.fromkeys(_fastest_and_cheapest(group))
        if (whole_run := traded.write_whole_run(plan.headline))
    ]
    return f"Budget for the whole run: {'; '.join(runs)}." if runs else ""


def _fastest_and_cheapest(group: Group) -> tuple[Plan, Plan]:
    options = group.positions
    return min(options, key=options.__getitem__), min(options, key=lambda plan: options[plan][::-1])


def verdict(group: Group, plan: Plan, labels: Labels) -> str:
    """What sets the plan apart, in a sentence or three."""
    if not plan.headline:
        return plan.job.error
    dominance = group.dominance(plan)
    sentences = [plan.headline.get("reason"), _cause(group, plan, labels), dominance and _dominance(dominance, labels)]
    return " ".join(sentence for sentence in sentences if sentence)


def _cause(group: Group, plan: Plan, labels: Labels) -> str:
    changes = group.time_changes(plan)
    part = main_cause(changes)
    if part is None:
        return ""
    traded, total = group.tradeoff_words, sum(changes.values())
    return (
        f"{traded.write_time(abs(total))} {'faster' if total < 0 else 'slower'} "
        f"than {labels.letter(group.baseline)}. The largest part is “{traded.part_label(part)}”, "
        f"at {traded.time.write(abs(changes[part]))}."
    )


def _dominance(dominance: Dominance, labels: Labels) -> str:
    caveats = [
        *([] if dominance.same_work else ["it does different work"]),
        *(["by less than the uncertainty"] if dominance.within_uncertainty else []),
    ]
    return (
        f"{labels.letter(dominance.by)} is faster and cheaper{', though ' if caveats else ''}{', and '.join(caveats)}."
    )


def _share(share: float) -> str:
    """A fraction as a percentage, never rounded to 0% or to 100%."""
    if share < 0.001:
        return f"{100 * share:.1g}%"
    return f"{min(share, 0.999):.1%}" if 0.99 < share < 1 else words.percent(share)
