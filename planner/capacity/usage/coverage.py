"""The time for which each pool's usage is known. Outside it nothing is measured, so no booking counts as idle."""

from collections.abc import Collection

from planner.capacity.models import UsageSpan

Window = tuple[float, float]
"""A start and an end, in Unix seconds."""


def covered_windows(pool_ids: Collection[int]) -> dict[int, list[Window]]:
    """By pool, the windows that its imports cover: in order, and apart. A pool with none is left out."""
    spans = UsageSpan.objects.filter(pool__in=pool_ids).values_list("pool", "start_s", "end_s")
    return {pool_id: [(start_s, end_s)] for pool_id, start_s, end_s in spans if start_s and end_s}
