"""The time for which each pool's usage is known. Outside it nothing is measured, so no booking counts as idle."""

from collections import defaultdict
from collections.abc import Collection

from django.db.models import Q

from planner.capacity.models import UsageWindow

Window = tuple[float, float]
"""A start and an end, in Unix seconds."""


def covered_windows(pool_ids: Collection[int], *, only_hourly: bool = False) -> dict[int, list[Window]]:
    """By pool, the windows that its imports cover: in order, and apart. A pool with none is left out.

    A clearing takes its window from the imports before it. A file that was sent again with another time zone
    covers only what it did the last time.
    """
    live = UsageWindow.objects.filter(record__pool__in=pool_ids, record__undone_at=None).order_by("-record_id")
    if only_hourly:
        live = live.filter(Q(record__is_hourly=True) | Q(is_cleared=True))
    covered: dict[int, list[Window]] = defaultdict(list)
    cleared: dict[int, list[Window]] = defaultdict(list)
    last_zones: dict[tuple[int, str], str] = {}
    for pool_id, zone, fingerprint, is_cleared, start_s, end_s in live.values_list(
        "record__pool", "record__time_zone", "fingerprint", "is_cleared", "start_s", "end_s"
    ):
        if is_cleared:
            cleared[pool_id].append((start_s, end_s))
        elif not fingerprint or last_zones.setdefault((pool_id, fingerprint), zone) == zone:
            covered[pool_id] += without((start_s, end_s), cleared[pool_id])
    return {pool_id: merged(windows) for pool_id, windows in covered.items() if windows}


def without(window: Window, holes: list[Window]) -> list[Window]:
    pieces = [window]
    for from_s, until_s in holes:
        sides = [side for start, end in pieces for side in ((start, min(end, from_s)), (max(start, until_s), end))]
        pieces = [(start, end) for start, end in sides if start < end]
    return pieces


def merged(windows: list[Window]) -> list[Window]:
    joined: list[Window] = []
    for start_s, end_s in sorted(windows):
        if joined and start_s <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end_s)
        else:
            joined.append((start_s, end_s))
    return joined
