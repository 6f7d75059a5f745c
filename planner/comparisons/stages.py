"""The stages of compared plans, matched by name."""

from collections.abc import Sequence

from costmodel.kinds import KINDS
from costmodel.kinds.base import Figures
from planner.scenarios.models import Plan


def stages_by_name(plans: Sequence[Plan]) -> dict[str, list[Figures | None]]:
    """Each stage's result in each plan, or None where the plan has no such stage or no result.

    It is empty for a kind that has no stages, whose plans' whole results are then never read.
    """
    if KINDS[plans[0].kind].stages is None:
        return {}
    found = [{stage["name"]: stage for stage in plan.result["stages"]} if plan.result else {} for plan in plans]
    return {name: [stages.get(name) for stages in found] for stages in found for name in stages}
