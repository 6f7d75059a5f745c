"""Why one plan costs less than another: the price of a GPU-hour, the GPU-hours, and what sets those."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from costmodel.catalog.prices import Rate
from costmodel.core.errors import joined
from costmodel.core.units import HOUR_S, MEGA, TERA
from costmodel.kinds.base import Figures, rounded
from planner.comparisons.candidate import Candidate
from planner.comparisons.changes import share_in_words
from planner.comparisons.group import Group
from planner.presentation import words
from planner.presentation.side_by_side import PRICE, shown_value

GIVEN = Rate(given_usd=0).name
"""What a result calls a price that was typed in its spec."""
LEAST_CAUSE = 0.02
"""The least that a cause must move the GPU-hours, as a log ratio, to be worth naming."""


@dataclass(frozen=True)
class Factor:
    """A figure that the GPU-hours are in proportion to, or in inverse proportion to."""

    more: str
    less: str
    value: Callable[[Figures], float]
    write: Callable[[float], str]
    unit: str = ""
    adds_hours: bool = False

    def effect(self, ours: Figures, theirs: Figures) -> float:
        """Its part of the log of our GPU-hours over theirs."""
        return math.log(self.value(ours) / self.value(theirs)) * (1 if self.adds_hours else -1)

    def in_words(self, ours: Figures, theirs: Figures) -> str:
        one, other = self.value(ours), self.value(theirs)
        return f"{self.more if one > other else self.less} ({self.write(one)}{self.unit} against {self.write(other)})"


def _peak_tflops(plan: Figures) -> float:
    """The peak that the plan's MFU is a share of."""
    return float(plan["flops_total"] / (plan["gpu_hours"] * HOUR_S * plan["goodput"] * plan["mfu"]) / TERA)


_GOODPUT = Factor(
    "less time lost to failures",
    "more time lost to failures",
    lambda plan: plan["goodput"],
    words.percent,
    " goodput",
)
_WORK = ("more work", "less work")
TRAINING_FACTORS = (
    Factor(*_WORK, lambda plan: plan["flops_total"], words.number, " FLOPs", adds_hours=True),
    Factor("faster GPUs", "slower GPUs", _peak_tflops, words.number, " TFLOP/s at peak"),
    Factor("using more of the peak", "using less of the peak", lambda plan: plan["mfu"], words.percent, " MFU"),
    _GOODPUT,
)
_FROM_EACH_GPU = ("more tokens a second from each GPU", "fewer tokens a second from each GPU")
RL_FACTORS = (
    Factor(*_WORK, lambda plan: plan["tokens"], words.count, " tokens", adds_hours=True),
    Factor(*_FROM_EACH_GPU, lambda plan: plan["tokens_per_s_per_gpu"], words.number),
    _GOODPUT,
)
OFFLINE_FACTORS = (
    Factor(*_WORK, lambda plan: plan["requests"] * plan["output_tokens"], words.count, " tokens", adds_hours=True),
    Factor(*_FROM_EACH_GPU, lambda plan: plan["output_tokens_per_s"] / plan["gpus"], words.number),
)
SERVICE_FACTORS = (
    Factor("more GPUs", "fewer GPUs", lambda plan: plan["gpus"], words.whole, adds_hours=True),
    Factor("serving more", "serving less", lambda plan: plan["output_tokens_per_s"], words.number, " tokens a second"),
)
_FACTORS = {"flops_total": TRAINING_FACTORS, "tokens": RL_FACTORS, "requests": OFFLINE_FACTORS}
"""The factors of a whole job's GPU-hours, by the first of these figures that its result has."""


def why_cheaper(group: Group, plan: Candidate, other: Candidate) -> str:
    """Explains the gap from a plan to one that costs at least as much. Both have `positions` in the group."""
    gap = group.positions[other][1] - group.positions[plan][1]
    if not gap:
        return f"It costs the same as {other}."
    traded = group.tradeoff_words
    sentences = [
        f"It costs {traded.cost.write(gap)} less than {other}{f' for {traded.cost_per}' * bool(traded.cost_per)}.",
        _price_against_hours(group, plan, other),
        _largest_stage(group, plan, other) if group.stages else _causes(group, plan, other),
        _price_sources(plan, other),
    ]
    return " ".join(filter(None, sentences))


def _gpu_hours(group: Group, plan: Candidate) -> float:
    """The GPU-hours that the group's cost pays for: a whole job's, or those of a million output tokens."""
    result = plan.result
    if group.tradeoff_words.cost_per:
        return float(result["gpus"] * MEGA / result["output_tokens_per_s"] / HOUR_S)
    return float(result["gpu_hours"])


def _price_against_hours(group: Group, plan: Candidate, other: Candidate) -> str:
    price, their_price = (rounded(shown_value(PRICE, each.result)) for each in (plan, other))
    hours, their_hours = (rounded(_gpu_hours(group, each)) for each in (plan, other))
    prices, both_hours = _against(words.usd, price, their_price), _against(words.count, hours, their_hours)
    an_hour = "a GPU-hour on average" if group.stages else "a GPU-hour"
    savings = []
    if price < their_price:
        savings.append(f"pays {share_in_words(1 - price / their_price)} less for {an_hour} {prices}")
    if hours < their_hours:
        savings.append(f"needs {share_in_words(1 - hours / their_hours)} fewer GPU-hours {both_hours}")
    saves = ", and ".join(savings)
    if price == their_price:
        return f"At the same {words.usd(price)} {an_hour}, it {saves}."
    if hours == their_hours:
        return f"For the same GPU-hours, it {saves}."
    if len(savings) == 1:
        setback = f"a higher price for each {prices}" if price > their_price else f"more GPU-hours {both_hours}"
        return f"It {saves}, which more than makes up for {setback}."
    return f"It {saves}."


def _causes(group: Group, plan: Candidate, other: Candidate) -> str:
    """The factors that move the GPU-hours the way they go, largest first, and then those that pull the other way."""
    ours, theirs = plan.result, other.result
    if group.tradeoff_words.cost_per:
        factors: Iterable[Factor] = SERVICE_FACTORS
    else:
        factors = next(factors for figure, factors in _FACTORS.items() if ours.get(figure))
    direction = math.log(_gpu_hours(group, plan) / _gpu_hours(group, other))
    if abs(direction) < LEAST_CAUSE:
        return ""
    effects = {factor: factor.effect(ours, theirs) * math.copysign(1, direction) for factor in factors}
    named = sorted(
        (each for each in effects if abs(effects[each]) >= LEAST_CAUSE), key=lambda each: -abs(effects[each])
    )
    causes, despite = (
        joined(factor.in_words(ours, theirs) for factor in named if (effects[factor] > 0) is helps)
        for helps in (True, False)
    )
    subject = "The saving in GPU-hours comes" if direction < 0 else "The extra GPU-hours come"
    return causes and f"{subject} from {causes}{f', despite {despite}' * bool(despite)}."


def _largest_stage(group: Group, plan: Candidate, other: Candidate) -> str:
    places = group.plans.index(plan), group.plans.index(other)
    costs = {
        name: [(stages[place] or {}).get("cost_usd", 0) for place in places] for name, stages in group.stages.items()
    }
    name = min(costs, key=lambda name: costs[name][0] - costs[name][1])
    if group.stages[name][places[0]] is None:
        return f"It saves most by leaving out the stage “{name}”, which costs {words.usd(costs[name][1])}."
    return f"It saves most in the stage “{name}” {_against(words.usd, *costs[name])}."


def _price_sources(plan: Candidate, other: Candidate) -> str:
    """A price that someone typed may not be on the same terms as one from the catalog."""
    is_typed = ["hardware" in each.result and each.result["hardware"]["price"] == GIVEN for each in (plan, other)]
    if is_typed[0] == is_typed[1]:
        return ""
    ours, theirs = ("was typed into its spec" if typed else "is the catalog’s" for typed in is_typed)
    return f"Its price {ours}, and the other one {theirs}."


def _against(write: Callable[[float], str], value: float, other: float) -> str:
    return f"({write(value)} against {write(other)})"
