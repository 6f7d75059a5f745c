"""A comparison's findings in words, with each plan called by its name."""

from costmodel.core.errors import joined
from planner.comparisons.candidate import Candidate
from planner.comparisons.changes import Change, main_cause, share_in_words
from planner.comparisons.costs import why_cheaper
from planner.comparisons.group import Dominance, Group
from planner.presentation import words
from planner.presentation.kinds import words_for
from planner.presentation.kinds.base import MICROSECONDS

UNCERTAIN_SIGN = "≈"
DOUBLE = 2


def brief_change(found: Change | None) -> str:
    if found is None:
        return ""
    if found.ratio == 1:
        return "same"
    share = share_in_words(abs(found.ratio - 1))
    text = f"{words.number(found.ratio)}×" if found.ratio >= DOUBLE else f"{'−' if found.ratio < 1 else '+'}{share}"
    return f"{UNCERTAIN_SIGN} {text}" if found.within_uncertainty else text


def answer(group: Group) -> str:
    """Says which plan is fastest and which cheapest, of those that fit, meet their target and have a price."""
    if len(group.positions) < 2:
        return _fastest_operation(group)
    if len(set(group.positions.values())) == 1:
        return "Time and cost come out the same."
    traded, fastest, cheapest = group.tradeoff_words, group.fastest, group.by_cost[0]
    time, cost = traded.write_time(group.positions[fastest][0]), traded.write_cost(group.positions[cheapest][1])
    if fastest is cheapest:
        return f"{fastest} is both the fastest, at {time}, and the cheapest, at {cost}."
    return f"{fastest} is the fastest, at {time}. {cheapest} is the cheapest, at {cost}."


def caveats(group: Group) -> list[str]:
    """What a reader must know before acting on the answer."""
    sentences = []
    if stale := [str(plan) for plan in group.plans if plan.changes]:
        whose = "All of these figures" if len(stale) == len(group.plans) else f"The figures of {joined(stale)}"
        sentences.append(f"{whose} are out of date, so the order may be different today.")
    if len(group.positions) > 1:
        leads = {"time": (group.tradeoff.time, group.fastest), "cost": (group.tradeoff.cost, group.by_cost[0])}
        if close := [what for what, (name, best) in leads.items() if _is_close(group, best, name)]:
            sentences.append(f"The lead on {' and on '.join(close)} is smaller than the uncertainty.")
        if not all(group.do_the_same_work(plan, group.fastest) for plan in group.positions):
            sentences.append("They do not all do the same work.")
    if words_for(group.baseline.kind).tradeoff:
        sentences += [_why_left_out(plan) for plan in group.plans if plan.result and plan not in group.positions]
    return sentences if len(group.plans) > 1 else []


def budget(group: Group) -> str:
    """The whole runs of the plans that the answer names, where they have such figures."""
    if len(group.positions) < 2:
        return ""
    runs = [
        f"{whole_run} for {plan}"
        for plan in dict.fromkeys((group.fastest, group.by_cost[0]))
        if (whole_run := group.tradeoff_words.write_whole_run(plan.result))
    ]
    return f"Budget for the whole run: {'; '.join(runs)}." if runs else ""


def cost_reasons(group: Group) -> dict[Candidate, str]:
    """Why the cheapest plan costs less than each of the others, nearest first. It is empty if all cost the same."""
    if len({cost for _, cost in group.positions.values()}) < 2:
        return {}
    cheapest, *others = group.by_cost
    return {other: why_cheaper(group, cheapest, other) for other in others}


def verdict(group: Group, plan: Candidate) -> str:
    """What sets the plan apart from the baseline in time, and which plan beats it."""
    dominance = group.dominance(plan)
    return f"{_cause(group, plan)} {_dominance(dominance) if dominance else ''}".strip()


def _fastest_operation(group: Group) -> str:
    """A matmul or a collective has a time and no cost."""
    times = {plan: time for plan in group.plans if (time := MICROSECONDS.value(plan.result)) is not None}
    if len(set(times.values())) < 2:
        return ""
    fastest = min(times, key=times.__getitem__)
    return f"{fastest} is the fastest, at {MICROSECONDS.write(times[fastest])}. A single operation has no cost."


def _is_close(group: Group, best: Candidate, name: str) -> bool:
    return any((found := group.change_from(best, plan, name)) and found.within_uncertainty for plan in group.positions)


def _why_left_out(plan: Candidate) -> str:
    if not plan.fits:
        cause = "does not fit"
    elif plan.result.get("meets_target") is False:
        cause = "misses its target"
    else:
        cause = "has no time per token" if plan.result.get("tpot_ms", 0) is None else "has no price"
    return f"{plan} {cause}, so it is not ranked."


def _cause(group: Group, plan: Candidate) -> str:
    changes = group.time_changes(plan)
    part = main_cause(changes)
    if part is None:
        return ""
    traded, total = group.tradeoff_words, sum(changes.values())
    return (
        f"{traded.write_time(abs(total))} {'faster' if total < 0 else 'slower'} than {group.baseline}. "
        f"The largest part is “{traded.part_label(part)}”, at {traded.time.write(abs(changes[part]))}."
    )


def _dominance(dominance: Dominance) -> str:
    doubts = [
        *([] if dominance.same_work else ["it does different work"]),
        *(["by less than the uncertainty"] if dominance.within_uncertainty else []),
    ]
    return f"{dominance.by} is faster and cheaper{', though ' if doubts else ''}{', and '.join(doubts)}."
