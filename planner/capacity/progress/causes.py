"""Why a run may be slower than its plan: each usual fault is priced, and those that come nearest are named."""

import math
from collections.abc import Iterator
from contextlib import suppress

from costmodel.core.errors import SpecError
from costmodel.kinds import KINDS, prepare
from costmodel.kinds.base import Figures, RunDemand
from planner.capacity.workload.on_pool import JobOnPool
from planner.presentation import words
from planner.presentation.kinds import words_for

MOST_CAUSES = 3
EXPLAINED = (0.25, 1.5)
"""The least and the most of the lost time that a fault may account for, to be named."""
MOST_GROWTH = 5
"""No part of the step is suspected of taking more than this many times as long as planned."""
_NOT_SUSPECTS = ("6nd_at_peak", "exact_count", "failures")
"""Parts of a plan's time that are arithmetic, or that no step's time includes."""
UNMODELLED = "A data loader that falls behind, or one throttled GPU, slows every step, and no plan shows either."


def likely_causes(job: JobOnPool, plan: Figures, slowdown: float) -> list[str]:
    """`slowdown` is the planned speed over the achieved one. The likeliest is first."""
    return [*[*_priced_faults(job, plan, slowdown), *_grown_parts(plan, slowdown)][:MOST_CAUSES], UNMODELLED]


def _priced_faults(job: JobOnPool, plan: Figures, slowdown: float) -> list[str]:
    assert isinstance(job.demand, RunDemand)
    assert job.demand.slowdowns is not None
    spec, found = job.demand.on_gpus(job.spec, job.planned, plan["gpus"]), []
    for fault in job.demand.slowdowns(spec, plan):
        with suppress(SpecError):
            result = prepare(fault.spec, job.catalog).run()
            ratio = result["step_time_s"] / plan["step_time_s"]
            explained = (ratio - 1) / (slowdown - 1)
            if result["fits"] and EXPLAINED[0] <= explained <= EXPLAINED[1]:
                sentence = f"{fault.words}: that alone would give {1 / ratio:.0%} of the planned speed."
                found.append((abs(math.log(ratio / slowdown)), fault.name, sentence))
    nearest: dict[str, str] = {}
    for _, name, sentence in sorted(found):
        nearest.setdefault(name, sentence)
    return list(nearest.values())


def _grown_parts(plan: Figures, slowdown: float) -> Iterator[str]:
    """The parts of the planned step that would have to be least wrong."""
    tradeoff, labels = KINDS[plan["kind"]].tradeoff, words_for(plan["kind"]).tradeoff
    assert tradeoff is not None
    assert labels is not None
    parts = {name: days for name, days in tradeoff.time_parts(plan).items() if name not in _NOT_SUSPECTS and days > 0}
    for name in sorted(parts, key=parts.__getitem__, reverse=True):
        share = parts[name] / (plan["days"] * plan["goodput"])
        if (growth := 1 + (slowdown - 1) / share) <= MOST_GROWTH:
            yield (
                f"{labels.part_label(name)}: this is {words.percent(share)} of the planned step, "
                f"and would explain it all at {growth:.1f} times that."
            )
