"""Turns a pool's new size into a dated size change, so that the past keeps its own."""

import math
from datetime import datetime

from costmodel.core.errors import SpecError
from planner.capacity.levels import Level
from planner.capacity.pools import PoolFields
from planner.capacity.terms import Terms
from planner.core.moments import now


def resized(fields: PoolFields, gpus: int, *, start: datetime | None) -> PoolFields:
    """The pool with `gpus` now, or at `start` if that is later. The difference applies from `start`.

    With no `start` it applies to all time, which corrects the past. The other size changes stay as they are.
    """
    size = Level.of([(-math.inf, math.inf, fields.gpus), *(Terms.of(each).interval for each in fields.size_changes)])
    before = int(size.at(max(start or now(), now()).timestamp()))
    if gpus == before:
        return fields
    if start:
        change = {"gpus": gpus - before, "start": start, "reason": f"Resized to {gpus:,}"}
        return PoolFields.parse(dict(fields) | {"size_changes": [*fields.size_changes, change]})
    if fields.gpus + gpus < before:
        raise SpecError.at("gpus", f"Size changes alone give it {before - fields.gpus:,}. Correct those instead.")
    return PoolFields.parse(dict(fields) | {"gpus": fields.gpus + gpus - before})
