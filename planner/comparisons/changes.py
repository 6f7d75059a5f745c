"""How a result differs from a baseline: ratios, whether they exceed the uncertainty, and where the time went."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from costmodel.kinds import KINDS
from costmodel.kinds.base import Figures, rounded
from planner.presentation.figures import figure
from planner.presentation.words import number, percent


@dataclass(frozen=True)
class Change:
    ratio: float
    within_uncertainty: bool
    """Whether real runs could well come out the other way round. False where there is no difference."""


def change(name: str, result: Figures, baseline: Figures) -> Change | None:
    """The ratio of one figure to the baseline's, or None where either result lacks it.

    The margin is the half of each 80% range that faces the other, added in quadrature as ratios. That treats the two
    errors as unrelated, which overstates the doubt between plans that are much alike.
    """
    value, base = figure(result, name), figure(baseline, name)
    if value is None or not base:
        return None
    ratio = 1.0 if rounded(value) == rounded(base) else value / base
    if ratio == 1 or ratio <= 0 or same_speed(result, baseline):
        return Change(ratio, within_uncertainty=False)
    lower, higher = (result, baseline) if ratio < 1 else (baseline, result)
    margin = math.hypot(_log_half_range(lower, name, "high"), _log_half_range(higher, name, "low"))
    return Change(ratio, within_uncertainty=abs(math.log(ratio)) < margin)


def time_parts(result: Figures) -> dict[str, float]:
    """Parts that sum to the time that the result's kind trades for cost. Empty where it trades none."""
    tradeoff = KINDS[result["kind"]].tradeoff
    return tradeoff.time_parts(result) if tradeoff else {}


def time_changes(result: Figures, baseline: Figures) -> dict[str, float]:
    """What each part adds to the baseline's time."""
    ours, theirs = time_parts(result), time_parts(baseline)
    if not (ours and theirs):
        return {}
    return {part: rounded(ours.get(part, 0)) - rounded(theirs.get(part, 0)) for part in theirs | ours}


def main_cause(changes: Mapping[str, float]) -> str | None:
    """The part that moves furthest in the direction in which the whole moves."""
    total = sum(changes.values())
    return max(changes, key=lambda part: changes[part] * total) if total else None


def share_in_words(share: float) -> str:
    """A difference as a percentage, never rounded to 0% or to 100% unless it is just that."""
    if share < 0.001:
        return f"{number(float(f'{100 * share:.1g}'))}%"
    return f"{min(share, 0.999):.1%}" if 0.99 < share < 1 else percent(share)


def _log_half_range(result: Figures, name: str, end: str) -> float:
    limit = figure(result, f"{name}_{end}")
    return abs(math.log(limit / figure(result, name))) if limit else 0.0


def same_speed(result: Figures, baseline: Figures) -> bool:
    """Whether two plans have exactly the same speed.

    They then share its error, so a difference of price or tokens between them is certain.
    """
    return all(result.get(name) == baseline.get(name) for name in KINDS[result["kind"]].speeds)
