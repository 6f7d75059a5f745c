"""The one caveat that matters most to someone who is about to book a plan.

It is the first of these that the plan has:

1. It misses its target.
2. It may not run at all.
3. It meets its target only if all goes well.
4. Any other warning, in the cost model's own order.
5. No measurement covers some part of it.
6. Its price is a median of list prices.
7. It leans on a constant that few sources support.
8. Real runs can fall outside its range, which is true of every plan.

Warnings are stored as sentences, so they are known by their words.
"""

from collections.abc import Mapping
from typing import Any

from planner.presentation.summary import Summary
from planner.presentation.words import usd

MAY_NOT_RUN = ("may still run out", "may run out of memory", "will not start", "beyond the model's", "tokenizer")
MAY_MISS = "misses the deadline"
UNMEASURED = "No measurement behind the model covers"
THIN = "The plan leans on a figure"
OUTSIDE_THE_RANGE = "One real run in five falls outside its range, and half of those on the slow side."


def main_caveat(summary: Summary, result: Mapping[str, Any]) -> str:
    jobs = [stage["plan"] for stage in result.get("stages", ())] or [result]
    # A rule of the framework that a layout breaks is both a warning and a reason that there is no command.
    refusals = [each for job in jobs for each in job["warnings"] if each in job.get("launch", {}).get("note", "")]

    def saying(*phrases: str) -> list[str]:
        return [warning for warning in result["warnings"] if any(phrase in warning for phrase in phrases)]

    lesser = saying(UNMEASURED, THIN)
    in_order = [
        summary.problem,
        *saying(*refusals, *MAY_NOT_RUN),
        summary.overrun,
        *saying(MAY_MISS),
        *(warning for warning in result["warnings"] if warning not in lesser),
        *saying(UNMEASURED),
        *(_list_price(job["hardware"]) for job in jobs),
        *saying(THIN),
    ]
    return next(filter(None, in_order), OUTSIDE_THE_RANGE)


def _list_price(hardware: Mapping[str, Any]) -> str | None:
    if not (hardware.get("price") or "").startswith("median of "):
        return None
    return (
        f"The cost rests on a list price of {usd(hardware['usd_per_gpu_hour'])} an hour for each {hardware['name']}, "
        f"the {hardware['price']}. Yours may be far from it, so give your own."
    )
