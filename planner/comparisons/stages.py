"""The stages of compared plans, matched by name."""

import math
from collections.abc import Sequence

from costmodel.kinds import KINDS
from costmodel.kinds.base import Figures
from planner.comparisons.candidate import Candidate
from planner.comparisons.changes import same_speed


def stages_by_name(plans: Sequence[Candidate]) -> dict[str, list[Figures | None]]:
    """Each stage's result in each plan, or None where the plan has no such stage or no result.

    It is empty for a kind that has no stages.
    """
    if KINDS[plans[0].kind].stages is None:
        return {}
    found = [{stage["name"]: stage for stage in plan.result["stages"]} if plan.result else {} for plan in plans]
    return {name: [stages.get(name) for stages in found] for stages in found for name in stages}


def is_within_the_stages_uncertainty(name: str, one: Figures, other: Figures) -> bool:
    """Whether two plans differ in a total by less than the doubt in the stages that set them apart.

    A stage that runs at the same speed in both has the same error in both, however large it is beside the difference.
    """
    lower, higher = sorted((one, other), key=lambda result: result[name])
    margin = math.hypot(_doubt(name, lower, higher, "high"), _doubt(name, higher, lower, "low"))
    return bool(higher[name] - lower[name] < margin)


def _doubt(name: str, result: Figures, other: Figures, end: str) -> float:
    theirs = {stage["name"]: stage["plan"] for stage in other["stages"]}
    return math.fsum(
        abs(stage["ranges"][name][end] - stage[name])
        for stage in result["stages"]
        if not (stage["name"] in theirs and same_speed(stage["plan"], theirs[stage["name"]]))
        and (name != "days" or stage["name"] in result["critical_path"])
    )
